"""How the work on one input ended."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from shadowlayer.errors import ShadowLayerError, command_line_option
from shadowlayer.io.folders import mark_stale


@dataclass(frozen=True)
class Outcome:
    """What to tell the user: an `error`, or a `summary` and `notes`; and whether a worker lacked its GPU."""

    summary: str = ""
    notes: tuple[str, ...] = ()
    error: str | None = None
    missed_gpu: bool = False


def attempt(work: Callable[[], Outcome], folder: Path) -> Outcome:
    """Whatever goes wrong with one input must not stop the rest."""
    try:
        return work()
    except ShadowLayerError as error:
        reason = error.worded(command_line_option)
    except MemoryError:
        reason = "there is not enough memory"
    except Exception as error:  # Its text may quote the file's header.
        reason = f"an unexpected {type(error).__name__} stopped it; `shadowlayer.parse` in Python shows where"
    mark_stale(folder)
    return Outcome(error=reason)
