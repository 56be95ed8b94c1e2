"""For the modules that still end a run themselves. Raise a `ShadowLayerError` instead."""

from collections.abc import Iterator
from contextlib import contextmanager

from shadowlayer.errors import ShadowLayerError, command_line_option
from shadowlayer_monai.errors import users_error


@contextmanager
def errors_as_exit() -> Iterator[None]:
    """Turn a user's error into an exit. This also works as a decorator."""
    try:
        yield
    except (RuntimeError, ShadowLayerError) as error:
        if (cause := users_error(error)) is None:
            raise
        raise SystemExit(f"error: {cause.worded(command_line_option)}") from error
