"""What `parse` and `shadows` tell their user as they work through files and folders."""

from collections import Counter
from pathlib import Path

from shadowlayer.cli.console import say
from shadowlayer.cohort.outcomes import Outcome
from shadowlayer.core.file_names import REPORT_FILE
from shadowlayer.errors import InputError, command_line_option
from shadowlayer.readers.sources import Found, Source


def tell_found(found: Found, inputs: list[Path]) -> None:
    """Say what a search left out.

    Args:
        found: What it found.
        inputs: What it searched.

    Raises:
        InputError: If it found no scan.
    """
    skips = [f"{count} left out because {reason}" for reason, count in Counter(found.skipped.values()).items()]
    if not found.scans:
        raise InputError("; ".join([f"there is no scan in {', '.join(map(str, inputs))}", *skips]))
    for skip in skips:
        say(f"note: {skip}")


def tell_no_gpu(place: str) -> None:
    """Say that the GPU which was asked for is not used.

    Args:
        place: Where, such as `"here"`.
    """
    say(
        f"note: ONNX Runtime has no GPU {place}, so this runs on the CPU. "
        "For an NVIDIA card, install onnxruntime-gpu[cuda,cudnn] in place of onnxruntime."
    )


def tell_outcome(source: Source | str, outcome: Outcome) -> None:
    """Say how the work on one input ended.

    Args:
        source: The input, or what to call it.
        outcome: Its outcome.
    """
    if outcome.error:
        say(f"error: {source}: {outcome.error.worded(command_line_option)}", err=True)
        return
    say(f"{source}: {outcome.summary}; see {outcome.folder / REPORT_FILE}")
    for note in outcome.notes:
        say(f"  note: {note}")
