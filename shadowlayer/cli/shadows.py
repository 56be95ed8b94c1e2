"""The work of `shadows`: each input into a folder of its own, and a page that ranks them."""

import os
from collections.abc import Collection
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from pathlib import Path

from shadowlayer.cli.batches import tell_found, tell_no_gpu, tell_outcome
from shadowlayer.cli.console import progress_bar, say
from shadowlayer.cohort.claims import Claim
from shadowlayer.cohort.fingerprints import content_of
from shadowlayer.cohort.folder_matching import Wish, claim_folders
from shadowlayer.cohort.outcomes import Outcome, attempt
from shadowlayer.core.file_names import SHADOW_RANKING_FILE
from shadowlayer.io.folders import folder_names, locked, survey
from shadowlayer.io.records import Origin, Record
from shadowlayer.io.shadow_folder import publish_shadows
from shadowlayer.io.staging import staged
from shadowlayer.networks import Networks
from shadowlayer.progress import Progress
from shadowlayer.readers.reader import parse_options, read
from shadowlayer.readers.sources import find_scans
from shadowlayer.report.shadows import RANKING_MARK, render_shadow_ranking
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

    failed = []
    for number, claim in enumerate(claims, start=1):
        with progress_bar(f"Scan {number} of {len(claims)}") as progress:
            outcome = attempt(partial(work, claim, progress), claim)
        tell_outcome(claim.source, outcome)
        if outcome.error:
            failed.append(outcome.folder.name)
    if page := _renew_ranking(output_dir, failed):
        say(f"The scans are ranked in {page}")
    return not failed


def _renew_ranking(output_dir: Path, failed: Collection[str]) -> Path | None:
    """Rank all of the folder's results, those of earlier runs too. A lone one needs no such page."""

    def results() -> dict[str, Record]:
        return {folder.name: record for folder, record in survey(output_dir).items() if record["command"] == "shadows"}

    if not _is_ranking(_ranking_page(output_dir)) and not ((found := results()) and len({*found, *failed}) > 1):
        return None
    with locked(output_dir), staged(output_dir) as stage:
        records = results()  # Another run may have added some before the lock was free.
        current = {name: record for name, record in records.items() if not record.get("stale")}
        page = _ranking_page(output_dir)
        text = render_shadow_ranking(current, {*records, *failed} - set(current))
        (stage / page.name).write_bytes(text.encode(errors="replace"))
    return page


def _ranking_page(output_dir: Path) -> Path:
    """`shadows.html`, or where that is the user's own, `shadows-2.html` and so on."""
    name = Path(SHADOW_RANKING_FILE)
    pages = (output_dir / name.with_stem(stem) for stem in folder_names(name.stem))
    return next(page for page in pages if not os.path.lexists(page) or _is_ranking(page))


def _is_ranking(page: Path) -> bool:
    with suppress(OSError):
        return page.is_file() and not page.is_symlink() and RANKING_MARK.encode() in page.read_bytes()
    return False
