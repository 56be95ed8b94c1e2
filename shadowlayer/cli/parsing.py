"""Parsing a list of files, each into a folder of its own."""

from pathlib import Path
from typing import Any

from shadowlayer.cli.console import progress_bar, say
from shadowlayer.errors import ShadowLayerError
from shadowlayer.io.reader import parse_options, read
from shadowlayer.io.result_folder import REPORT_FILE, mark_stale, result_folders
from shadowlayer.layers.measurements import Measurements
from shadowlayer.layers.network import LayerNetwork
from shadowlayer.layers.parser import parse


def parse_files(inputs: list[Path], output_dir: Path, *, bundle: Path | None = None, **read_options: Any) -> bool:
    """Returns whether every input was parsed. One that fails does not stop the rest."""
    parse_options(**read_options)  # Wrong usage must stop the run before it marks anything stale.
    folders = result_folders(inputs, output_dir)
    for folder in folders.values():
        mark_stale(folder)
    network = LayerNetwork(bundle)
    failures = 0
    for number, (path, folder) in enumerate(folders.items(), start=1):
        try:
            with progress_bar(f"Scan {number} of {len(folders)}") as progress:
                progress("Reading", 0.0)
                result = parse(read(path, **read_options), bundle=network, progress=progress)
                progress("Saving", 1.0)
                result.save(folder)
            _summarise(path, folder, result.measurements)
        except (ShadowLayerError, MemoryError) as error:
            say(
                f"error: {path}: {error if isinstance(error, ShadowLayerError) else 'there is not enough memory'}",
                err=True,
            )
            failures += 1
    return not failures


def _summarise(path: Path, folder: Path, measured: Measurements) -> None:
    density = "withheld" if measured.density_percent is None else f"{measured.density_percent:.1f}%"
    say(f"{path}: density {density}; see {folder / REPORT_FILE}")
    for warning in measured.warnings:
        say(f"  note: {warning}")
