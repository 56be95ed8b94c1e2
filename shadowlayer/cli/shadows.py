"""The work of `shadows`: each input into a folder of its own."""

from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

from shadowlayer.cli.batches import tell_found, tell_no_gpu, tell_outcome
from shadowlayer.cli.console import progress_bar
from shadowlayer.cohort.claims import Claim, Wish, claim_folders
from shadowlayer.cohort.fingerprints import content_of
from shadowlayer.cohort.outcomes import Outcome, attempt
from shadowlayer.io.folders import locked
from shadowlayer.io.records import Origin
from shadowlayer.io.shadow_folder import publish_shadows
from shadowlayer.networks import Networks
from shadowlayer.progress import Progress
from shadowlayer.readers.reader import parse_options, read
from shadowlayer.readers.sources import find_scans
from shadowlayer.shadows.estimate import check_method, estimate_shadows


def estimate_all_shadows(
    inputs: list[Path], output_dir: Path, *, method: str, bundle: Path | None, device: str, depth_axis: str | None
) -> bool:
    """Find the shadows in files and folders, and tell the user how each input ended.

    Args:
        inputs: Files, and folders to search.
        output_dir: Where to write.
        method: As for `estimate_shadows`.
        bundle: A trained bundle's folder, or None for the shipped one.
        device: Where the network runs.
        depth_axis: As for `read`.

    Returns:
        Whether every input was finished.
    """
    check_method(method)
    parse_options(depth_axis=depth_axis)
    networks = Networks(bundle, device=device)
    # This loads the network, so a wrong bundle stops the run before it marks anything stale.
    if method == "network" and not networks.shadows.is_on_gpu and networks.device != "cpu":
        tell_no_gpu("here")
    found = find_scans(inputs, to_parse=False, exclude=output_dir)
    tell_found(found, inputs)
    wishes = {source: Wish(is_named=source.path in inputs) for source in found.scans}
    claims = claim_folders(wishes, output_dir, command="shadows")
    for claim in claims:
        claim.take(is_stale=True)

    def work(claim: Claim, progress: Progress) -> Outcome:
        progress("Reading", 0.0)
        with ThreadPoolExecutor(1) as pool:
            content = pool.submit(lambda: claim.content or content_of(claim.source))
            scan = read(claim.source, depth_axis=depth_axis)
        shadows = estimate_shadows(scan, method=method, bundle=networks, progress=progress)
        progress("Saving", 1.0)
        for folder in claim.folders():
            with locked(folder):
                if claim.may_write(folder):
                    publish_shadows(shadows, folder, Origin(content.result(), claim.place, stamp=claim.stamp))
                    break
        notes = tuple(flag.message for flag in shadows.flags)
        return Outcome(folder, f"{shadows.measurements.shadowed_percent:.1f}% in shadow", notes)

    is_all_done = True
    for number, claim in enumerate(claims, start=1):
        with progress_bar(f"Scan {number} of {len(claims)}") as progress:
            outcome = attempt(partial(work, claim, progress), claim)
        tell_outcome(claim.source, outcome)
        is_all_done &= outcome.error is None
    return is_all_done
