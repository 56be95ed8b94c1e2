"""How the work on one input ended."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from shadowlayer.cohort.claims import Claim
from shadowlayer.errors import ShadowLayerError


@dataclass(frozen=True)
class Outcome:
    """What to tell the user of one input.

    Attributes:
        folder: Its result's folder, or the one that was meant for it.
        summary: The main figure, in a few words.
        notes: Sentences on what to check.
        error: Why it failed.
        is_outdated: Whether a person's work was kept, although this run would have given another result.
        missed_gpu: Whether a worker lacked the GPU that was asked for.
    """

    folder: Path
    summary: str = ""
    notes: tuple[str, ...] = ()
    error: ShadowLayerError | None = None
    is_outdated: bool = False
    missed_gpu: bool = False


def attempt(work: Callable[[], Outcome], claim: Claim) -> Outcome:
    """Do the work on one input, so that whatever goes wrong does not stop the rest.

    Args:
        work: The work.
        claim: The input. If the work fails, its earlier result is marked as stale.

    Returns:
        The work's outcome, or one with its error.
    """
    try:
        return work()
    except ShadowLayerError as error:
        reason = type(error)(*error.args)  # Without its traceback, which would keep the scan in memory.
    except MemoryError:
        reason = ShadowLayerError("there is not enough memory")
    except Exception as error:  # Its text may quote the file's header.
        kind = type(error).__name__
        reason = ShadowLayerError(f"an unexpected {kind} stopped it; `shadowlayer.parse` in Python shows where")
    claim.take(is_stale=True)
    return Outcome(claim.folder, error=reason)
