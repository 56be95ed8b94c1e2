"""How a long task reports its progress to its caller."""

from collections.abc import Callable

Progress = Callable[[str, float], None]
"""Called with the name of the current step and the share of that step that is done, from 0 to 1."""


def silent(step: str, done: float) -> None:
    """Discard a report of progress.

    Args:
        step: The name of the current step.
        done: The share of it that is done, from 0 to 1.
    """
