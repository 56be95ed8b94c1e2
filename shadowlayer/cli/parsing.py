"""The work of `parse`: each scan into a folder of its own, and a table of them all."""

import os
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any

from shadowlayer.cli.batches import tell_found, tell_no_gpu, tell_outcome
from shadowlayer.cli.console import progress_bar, say
from shadowlayer.cohort import cluster
from shadowlayer.cohort.index import write_cohort
from shadowlayer.cohort.jobs import ParseJob
from shadowlayer.cohort.manifest import Manifest, ManifestEntry
from shadowlayer.cohort.outcomes import Outcome
from shadowlayer.core.file_names import INDEX_FILE, TABLE_FILE
from shadowlayer.errors import OptionError, OutputError
from shadowlayer.io.folders import mark_stale, read_record, result_folders
from shadowlayer.io.staging import remove_leftovers
from shadowlayer.networks import Networks
from shadowlayer.readers.reader import count_given_steps, parse_options
from shadowlayer.readers.sources import Found, Source, find_scans


def parse_all(
    inputs: list[Path],
    output_dir: Path,
    read_options: dict[str, Any],
    *,
    table: Path | None,
    bundle: Path | None,
    device: str,
    nifti: bool,
    dicom: bool,
    scheduler: str | None,
) -> bool:
    """Returns whether every input was finished. One file that is named alone is always parsed anew."""
    # Wrong usage and a wrong bundle must stop the run before it marks anything stale.
    parse_options(**read_options)
    networks = Networks(bundle, device=device)
    if bundle:
        _ = networks.layers, networks.shadows
    found, entries = _scans(inputs, output_dir, read_options, table)
    is_cohort = table is not None or any(map(os.path.isdir, inputs))
    jobs = []
    for source, folder in result_folders(found.scans, output_dir).items():
        entry = entries.get(source, ManifestEntry())
        options = {**read_options, "spacing": entry.spacing or read_options["spacing"]}
        jobs.append(ParseJob(source, folder, options, nifti, dicom, is_cohort or len(inputs) > 1, entry.identity))
    named = set(inputs)
    outcomes = {job.folder: job.finished(networks) for job in jobs}
    to_do = [job for job in jobs if outcomes[job.folder] is None]

    def tell(job: ParseJob, outcome: Outcome) -> None:
        # Archives name folders after patients, so the path of a file that was found stays in the table.
        found_as = job.source.path.name if job.folder.name == job.source.name else job.folder.name
        tell_outcome(found_as if is_cohort and job.source.path not in named else job.source, job.folder, outcome)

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
                tell_no_gpu("on a worker")
            outcomes[job.folder] = outcome
            tell(job, outcome)
    remove_leftovers([*outcomes, output_dir])
    write_index()
    errors = [outcome.error for outcome in outcomes.values() if outcome and outcome.error]
    if is_cohort:
        _sum_up(len(jobs), errors, output_dir)
    return not errors


def _scans(
    inputs: list[Path], output_dir: Path, read_options: dict[str, Any], table: Path | None
) -> tuple[Found, dict[Source, ManifestEntry]]:
    """The scans to parse, and what the user's table says of each."""
    given_steps = count_given_steps(spacing=read_options["spacing"], scanner=read_options["scanner"])
    if read_options["spacing"] and (strays := [str(path) for path in inputs if _is_stray_number(path)]):
        spacing = ",".join(part.strip(",") for part in (read_options["spacing"], *strays))
        raise OptionError(f"--spacing takes its numbers with commas between them: {spacing}")
    if table and table.resolve() == (output_dir / TABLE_FILE).resolve():
        raise OptionError(f"this run would overwrite {table}; give your table another name")
    manifest = table and Manifest(table)
    steps = {given_steps, *(manifest.given_steps if manifest else ())} - {0}
    # The fewest, so that the search keeps the pictures.
    found = find_scans(inputs, given_steps=min(steps, default=0), exclude=output_dir)
    found, entries = manifest.choose(found) if manifest and found.scans else (found, {})
    tell_found(found, inputs)
    return found, entries


def _is_stray_number(path: Path) -> bool:
    """As `--spacing 0.1 0.2` leaves one, and would then measure with square pixels."""
    return str(path).strip(",").replace(".", "", 1).isdecimal() and not os.path.lexists(path)


def _run_here(jobs: Sequence[ParseJob], networks: Networks) -> Iterator[tuple[ParseJob, Outcome]]:
    if jobs and networks.device != "cpu" and not networks.layers.is_on_gpu:
        tell_no_gpu("here")
    for number, job in enumerate(jobs, start=1):
        with progress_bar(f"Scan {number} of {len(jobs)}") as progress:
            outcome = job.run(networks, progress)
        yield job, outcome


def _sum_up(count: int, errors: Sequence[str], output_dir: Path) -> None:
    if count > 1 and any("--spacing" in error for error in errors):
        say("note: --spacing holds for every scan of a run. To give each its own, list them in a --table.")
    failed = f" and {len(errors)} failed" if errors else ""
    say(f"{count - len(errors)} of {count} scans are done{failed}; see {output_dir / INDEX_FILE}")
