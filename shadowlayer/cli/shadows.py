"""The work of `shadows`: each input into a folder of its own."""

from functools import partial
from pathlib import Path

from shadowlayer.cli.batches import tell_found, tell_no_gpu, tell_outcome
from shadowlayer.cli.console import progress_bar
from shadowlayer.cohort.outcomes import Outcome, attempt
from shadowlayer.io.folders import mark_stale, result_folders
from shadowlayer.networks import Networks
from shadowlayer.progress import Progress
from shadowlayer.readers.reader import parse_options, read
from shadowlayer.readers.sources import Source, find_scans
from shadowlayer.shadows.estimate import check_method, estimate_shadows


def estimate_all_shadows(
    inputs: list[Path], output_dir: Path, *, method: str, bundle: Path | None, device: str, depth_axis: str | None
) -> bool:
    """Returns whether every input was finished."""
    check_method(method)
    parse_options(depth_axis=depth_axis)
    networks = Networks(bundle, device=device)
    # This loads the network, so a wrong bundle stops the run before it marks anything stale.
    if method == "network" and not networks.shadows.is_on_gpu and networks.device != "cpu":
        tell_no_gpu("here")
    found = find_scans(inputs, to_parse=False, exclude=output_dir)
    tell_found(found, inputs)
    folders = result_folders(found.scans, output_dir, command="shadows")
    for folder in folders.values():
        mark_stale(folder)

    def work(source: Source, progress: Progress) -> Outcome:
        progress("Reading", 0.0)
        scan = read(source, depth_axis=depth_axis)
        shadows = estimate_shadows(scan, method=method, bundle=networks, progress=progress)
        progress("Saving", 1.0)
        shadows.save(folders[source])
        return Outcome(f"{shadows.measurements.shadowed_percent:.1f}% in shadow")

    is_all_done = True
    for number, (source, folder) in enumerate(folders.items(), start=1):
        with progress_bar(f"Scan {number} of {len(folders)}") as progress:
            outcome = attempt(partial(work, source, progress), folder)
        tell_outcome(source, folder, outcome)
        is_all_done &= outcome.error is None
    return is_all_done
