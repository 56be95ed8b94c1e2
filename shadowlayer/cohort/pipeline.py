"""Running jobs in this process, so that one scan is read while another is in the networks or being written."""

import threading
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, suppress
from functools import partial
from pathlib import Path

from shadowlayer.cohort.jobs import ParseJob
from shadowlayer.cohort.outcomes import Outcome
from shadowlayer.cpus import usable_cpus
from shadowlayer.errors import ShadowLayerError
from shadowlayer.networks import Networks
from shadowlayer.progress import Progress, silent
from shadowlayer.readers import screening_network
from shadowlayer.readers.formats import decoder_of
from shadowlayer.report.page import compile_templates

_JOBS_AT_ONCE = min(usable_cpus(), 2)

_SLOW_TO_READ_BYTES = 20_000_000
"""Set by eye. Reading a smaller file leaves no time to load anything else."""


def run_here(
    jobs: Sequence[ParseJob], networks: Networks, progress_of: Callable[[int], AbstractContextManager[Progress]]
) -> Generator[tuple[ParseJob, Outcome], None, None]:
    """Run two jobs at a time. Only one of them holds a scan at its full size.

    Args:
        jobs: Jobs that have begun.
        networks: The models to apply.
        progress_of: Opens the progress bar of a job, by its index. It is open while that job is the next to end.

    Yields:
        Each job with its outcome, in their order.
    """
    reading = threading.Lock()
    stopping = threading.Event()
    bars: dict[int, Progress] = {}

    def report(index: int, step: str, done: float) -> None:
        if stopping.is_set():
            raise KeyboardInterrupt  # Only the main thread gets the user's own.
        bars.get(index, silent)(step, done)

    pool = ThreadPoolExecutor(_JOBS_AT_ONCE)
    try:
        futures = [
            pool.submit(job.run, networks, partial(report, index), reading=reading) for index, job in enumerate(jobs)
        ]
        if jobs and jobs[0].claim.stamp and jobs[0].claim.stamp[0] > _SLOW_TO_READ_BYTES:
            _load_ahead(jobs[0].claim.source.files[0], networks)
        for index, (job, future) in enumerate(zip(jobs, futures, strict=True)):
            with progress_of(index) as bars[index]:
                outcome = future.result()
            del bars[index]
            yield job, outcome
    finally:
        stopping.set()
        pool.shutdown(cancel_futures=True)


def _load_ahead(file: Path, networks: Networks) -> None:
    """Load, in the order of their use, what the first scan will need. It meets any error itself."""
    with suppress(ShadowLayerError):
        decoder_of(file)  # Other imports would hold this one up, and the reading with it.
        screening_network.network()
        _ = networks.layers.for_volumes, networks.shadows
        compile_templates("layers.html", "page.html", "scan_figures.html")
