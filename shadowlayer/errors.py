"""The one exception family whose messages are written for users."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


class ShadowLayerError(Exception):
    """Something that the user can mend. The message is one line that names the cause."""


class InputError(ShadowLayerError):
    """A file is missing, damaged or not something that can be parsed."""


class SpacingError(InputError):
    """The size of a voxel is unknown or cannot be right."""


class OptionError(ShadowLayerError):
    """An option has a value that no input could make valid."""


class BundleError(ShadowLayerError):
    """A model bundle is missing, damaged or too new."""


class OutputError(ShadowLayerError):
    """Results could not be written."""


class ClusterError(ShadowLayerError):
    """A Dask cluster cannot be used."""


@contextmanager
def naming(source: Path) -> Iterator[None]:
    """Put `source` in front of an `InputError`'s message, where the caller works through many files."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{source}: {error}") from error
