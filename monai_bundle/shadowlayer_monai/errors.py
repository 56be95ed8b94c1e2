"""Finding a message for the user under the exceptions that MONAI wraps around it."""

import sys
from collections.abc import Callable
from types import TracebackType

from shadowlayer.errors import Option, ShadowLayerError, command_line_option


def users_error(error: BaseException | None) -> ShadowLayerError | None:
    """Look through an exception and its causes.

    Args:
        error: What a config, an engine or a transform raised.

    Returns:
        The outermost error that is meant for the user, if there is any.
    """
    while error is not None and not isinstance(error, ShadowLayerError):
        error = error.__cause__
    return error


class _OneLineHook:
    def __init__(self, name_of: Callable[[Option], str]) -> None:
        self.name_of = name_of
        self.fallback = sys.excepthook

    def __call__(self, kind: type[BaseException], error: BaseException, traceback: TracebackType | None) -> None:
        if cause := users_error(error):
            print(f"error: {cause.worded(self.name_of)}", file=sys.stderr)
        elif not isinstance(error, KeyboardInterrupt):
            self.fallback(kind, error, traceback)


def report_in_one_line(name_of: Callable[[Option], str] = command_line_option) -> None:
    """Let a user's error that nobody catches end the program with its message, in place of MONAI's tracebacks.

    Only the first call counts, so that a program's own wording outlasts that of the configs which it runs.

    Args:
        name_of: Words the options that a message refers to.
    """
    if not isinstance(sys.excepthook, _OneLineHook):
        sys.excepthook = _OneLineHook(name_of)
