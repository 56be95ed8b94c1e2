"""Ending a config's run with a message for the user."""

from collections.abc import Iterator
from contextlib import contextmanager

from shadowlayer.errors import ShadowLayerError, command_line_option


def causes(error: BaseException | None) -> Iterator[BaseException]:
    while error is not None:
        yield error
        error = error.__cause__


def users_error(error: BaseException) -> ShadowLayerError | None:
    """The error meant for the user that MONAI has wrapped in this one, if there is any."""
    return next((cause for cause in causes(error) if isinstance(cause, ShadowLayerError)), None)


@contextmanager
def errors_as_exit() -> Iterator[None]:
    """MONAI buries any exception in tracebacks, but lets an exit through. This also works as a decorator."""
    try:
        yield
    except (RuntimeError, ShadowLayerError) as error:
        if (cause := users_error(error)) is None:
            raise
        raise SystemExit(f"error: {cause.worded(command_line_option)}") from error
