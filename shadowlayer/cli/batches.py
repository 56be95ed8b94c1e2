"""Working through files and folders, each scan into a folder of its own."""

import os
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, suppress
from functools import partial
from pathlib import Path
from typing import Any

from shadowlayer.cli.console import progress_bar, say
from shadowlayer.cohort import cluster
from shadowlayer.cohort.index import write_cohort
from shadowlayer.cohort.jobs import Outcome, ParseJob, attempt
from shadowlayer.errors import BundleError, InputError, OutputError
from shadowlayer.io.folders import INDEX_FILE, REPORT_FILE, mark_stale, read_record, result_folders
from shadowlayer.io.reader import count_given_steps, parse_options, read
from shadowlayer.io.sources import Found, Source, find_scans
from shadowlayer.io.staging import remove_leftovers
from shadowlayer.networks import Networks
from shadowlayer.progress import Progress
from shadowlayer.shadows.estimate import check_method, estimate_shadows

_NO_GPU = (
    "ONNX Runtime has no GPU {place}, so this runs on the processor. "
    "For an NVIDIA card, install onnxruntime-gpu in place of onnxruntime."
)


def parse_all(
    inputs: list[Path],
    output_dir: Path,
    read_options: dict[str, Any],
    *,
    bundle: Path | None,
    device: str,
    nifti: bool,
    dicom: bool,
    scheduler: str | None,
) -> bool:
    """Returns whether every input was finished. One file that is named alone is always parsed anew."""
    parse_options(**read_options)  # Wrong usage must stop the run before it marks anything stale.
    networks = Networks(bundle, device=device)
    given_steps = count_given_steps(spacing=read_options["spacing"], scanner=read_options["scanner"])
    found = _found(inputs, given_steps=given_steps, exclude=output_dir)
    is_cohort = any(map(os.path.isdir, inputs))
    jobs = [
        ParseJob(source, folder, read_options, nifti, dicom, may_reuse=is_cohort or len(inputs) > 1)
        for source, folder in result_folders(found.scans, output_dir).items()
    ]
    named = set(inputs)
    outcomes = {job.folder: job.finished(networks) for job in jobs}
    to_do = [job for job in jobs if outcomes[job.folder] is None]

    def tell(job: ParseJob, outcome: Outcome) -> None:
        # Archives name folders after patients, so the path of a file that was found stays in the table.
        found_as = job.source.path.name if job.folder.name == job.source.name else job.folder.name
        _tell(found_as if is_cohort and job.source.path not in named else job.source, job.folder, outcome)

    def write_index() -> None:
        if is_cohort:
            write_cohort(output_dir, ((job, outcomes[job.folder]) for job in jobs), found.skipped)

    with ExitStack() as stack:
        client = None if scheduler is None else stack.enter_context(cluster.connected(scheduler))
        for job in jobs:
            if outcome := outcomes[job.folder]:
                tell(job, outcome)
            elif not (read_record(job.folder).get("corrected") or job.is_current(networks)):
                mark_stale(job.folder)
        with suppress(OutputError):
            write_index()  # So that a killed run leaves no table of outdated figures.
        if client and to_do and not client.nthreads():
            say(f"Waiting for a worker to join {scheduler}.", err=True)
        done = cluster.run_on(client, to_do, bundle, device) if client else _run_here(to_do, networks)
        for job, outcome in done:
            if outcome.missed_gpu and not any(other and other.missed_gpu for other in outcomes.values()):
                say(f"note: {_NO_GPU.format(place='on a worker')}")
            outcomes[job.folder] = outcome
            tell(job, outcome)
    remove_leftovers([*outcomes, output_dir])
    write_index()
    failures = sum(outcome is None or outcome.error is not None for outcome in outcomes.values())
    if is_cohort:
        say(f"{len(jobs) - failures} of {len(jobs)} scans are done; see {output_dir / INDEX_FILE}")
    return not failures


def estimate_all_shadows(
    inputs: list[Path], output_dir: Path, *, method: str, bundle: Path | None, device: str, depth_axis: str | None
) -> bool:
    """Returns whether every input was finished."""
    check_method(method)
    parse_options(depth_axis=depth_axis)
    networks = Networks(bundle, device=device)
    folders = result_folders(_found(inputs, to_parse=False, exclude=output_dir).scans, output_dir, command="shadows")
    for folder in folders.values():
        mark_stale(folder)

    if method == "network":
        _note_missing_gpu(networks, "shadows")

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
        _tell(source, folder, outcome)
        is_all_done &= outcome.error is None
    return is_all_done


def _found(inputs: list[Path], **options: Any) -> Found:
    found = find_scans(inputs, **options)
    reasons = list(found.skipped.values())
    skips = [f"{reasons.count(reason)} left out because {reason}" for reason in dict.fromkeys(reasons)]
    if not found.scans:
        raise InputError("; ".join([f"there is no scan in {', '.join(map(str, inputs))}", *skips]))
    for skip in skips:
        say(f"note: {skip}")
    return found


def _run_here(jobs: Sequence[ParseJob], networks: Networks) -> Iterator[tuple[ParseJob, Outcome]]:
    if jobs:
        _note_missing_gpu(networks, "layers")
    for number, job in enumerate(jobs, start=1):
        with progress_bar(f"Scan {number} of {len(jobs)}") as progress:
            outcome = job.run(networks, progress)
        yield job, outcome


def _note_missing_gpu(networks: Networks, kind: str) -> None:
    with suppress(BundleError):  # Each scan will fail with it.
        if networks.device != "cpu" and not getattr(networks, kind).is_on_gpu:
            say(f"note: {_NO_GPU.format(place='here')}")


def _tell(source: Source | str, folder: Path, outcome: Outcome) -> None:
    if outcome.error:
        say(f"error: {source}: {outcome.error}", err=True)
        return
    say(f"{source}: {outcome.summary}; see {folder / REPORT_FILE}")
    for note in outcome.notes:
        say(f"  note: {note}")
