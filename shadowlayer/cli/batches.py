"""What `parse` and `shadows` tell their user as they work through files and folders."""

from collections import Counter
from pathlib import Path

from shadowlayer.cli.console import say
from shadowlayer.cohort.outcomes import Outcome
from shadowlayer.core.file_names import REPORT_FILE
from shadowlayer.errors import InputError
from shadowlayer.readers.sources import Found, Source


def tell_found(found: Found, inputs: list[Path]) -> None:
    """Say what was left out, and stop if that is everything."""
    skips = [f"{count} left out because {reason}" for reason, count in Counter(found.skipped.values()).items()]
    if not found.scans:
        raise InputError("; ".join([f"there is no scan in {', '.join(map(str, inputs))}", *skips]))
    for skip in skips:
        say(f"note: {skip}")


def tell_no_gpu(place: str) -> None:
    say(
        f"note: ONNX Runtime has no GPU {place}, so this runs on the processor. "
        "For an NVIDIA card, install onnxruntime-gpu in place of onnxruntime."
    )


def tell_outcome(source: Source | str, folder: Path, outcome: Outcome) -> None:
    if outcome.error:
        say(f"error: {source}: {outcome.error}", err=True)
        return
    say(f"{source}: {outcome.summary}; see {folder / REPORT_FILE}")
    for note in outcome.notes:
        say(f"  note: {note}")
