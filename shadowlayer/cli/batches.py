"""Working through a list of files, each into a folder of its own."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from shadowlayer.cli.console import progress_bar, say
from shadowlayer.errors import ShadowLayerError
from shadowlayer.io.folders import REPORT_FILE, mark_stale, result_folders
from shadowlayer.io.reader import parse_options, read
from shadowlayer.io.scan import Scan
from shadowlayer.layers.parser import parse
from shadowlayer.networks import Networks
from shadowlayer.progress import Progress
from shadowlayer.shadows.estimate import check_method, estimate_shadows

Work = Callable[[Scan, Path, Progress], list[str]]
"""Saves a scan's results in a folder, and returns a summary followed by any warnings."""


def parsing(bundle: Path | None) -> Work:
    networks = Networks(bundle)

    def work(scan: Scan, folder: Path, progress: Progress) -> list[str]:
        result = parse(scan, bundle=networks, progress=progress)
        progress("Saving", 1.0)
        result.save(folder)
        density = result.measurements.density_percent
        return ["density withheld" if density is None else f"density {density:.1f}%", *result.measurements.warnings]

    return work


def shadow_estimation(bundle: Path | None, method: str) -> Work:
    check_method(method)
    networks = Networks(bundle)

    def work(scan: Scan, folder: Path, progress: Progress) -> list[str]:
        shadows = estimate_shadows(scan, method=method, bundle=networks, progress=progress)
        progress("Saving", 1.0)
        shadows.save(folder)
        return [f"{shadows.measurements.shadowed_percent:.1f}% in shadow"]

    return work


def run_batch(command: str, work: Work, inputs: list[Path], output_dir: Path, **read_options: Any) -> bool:
    """Returns whether every input was finished. One that fails does not stop the rest."""
    parse_options(**read_options)  # Wrong usage must stop the run before it marks anything stale.
    folders = result_folders(inputs, output_dir, command=command)
    for folder in folders.values():
        mark_stale(folder)
    failures = 0
    for number, (path, folder) in enumerate(folders.items(), start=1):
        try:
            with progress_bar(f"Scan {number} of {len(folders)}") as progress:
                progress("Reading", 0.0)
                summary, *warnings = work(read(path, **read_options), folder, progress)
        except (ShadowLayerError, MemoryError) as error:
            reason = error if isinstance(error, ShadowLayerError) else "there is not enough memory"
            say(f"error: {path}: {reason}", err=True)
            failures += 1
            continue
        say(f"{path}: {summary}; see {folder / REPORT_FILE}")
        for warning in warnings:
            say(f"  note: {warning}")
    return not failures
