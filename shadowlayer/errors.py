"""The one exception family whose messages are written for users."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Self


@dataclass(frozen=True)
class Option:
    """A setting that a message refers to. Each interface has its own name for it.

    Attributes:
        name: The Python keyword, such as `"depth_axis"`.
        value: A value to suggest, as a user would type it.
    """

    name: str
    value: str | None = None

    def __str__(self) -> str:
        return f"`{self.name}`" if self.value is None else f'`{self.name}="{self.value}"`'


class ShadowLayerError(Exception):
    """Something that the user can mend. The message is one line that names the cause.

    Args:
        *parts: The pieces of the message, in order: text, and the options that would mend it.

    Example:
        >>> error = ShadowLayerError("the spacing is unknown; give ", Option("spacing", "0.08"))
        >>> print(error)
        the spacing is unknown; give `spacing="0.08"`
        >>> error.worded(lambda option: f"--{option.name} {option.value}")
        'the spacing is unknown; give --spacing 0.08'
    """

    def __init__(self, *parts: str | Option) -> None:
        super().__init__(*parts)

    def __str__(self) -> str:
        return self.worded(str)

    @property
    def options(self) -> tuple[Option, ...]:
        """The settings that would mend it."""
        return tuple(part for part in self.args if isinstance(part, Option))

    def worded(self, name_of: Callable[[Option], str]) -> str:
        """Word the message for one interface.

        Args:
            name_of: Gives that interface's words for an option.

        Returns:
            The message.
        """
        return "".join(name_of(part) if isinstance(part, Option) else part for part in self.args)

    def about(self, subject: object) -> Self:
        """Say which of many inputs the error is about.

        Args:
            subject: A path or a name.

        Returns:
            An error of the same type, whose message begins with `subject`.
        """
        return type(self)(f"{subject}: ", *self.args)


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


def command_line_option(option: Option) -> str:
    """Word an option as the command line does.

    Args:
        option: The setting.

    Returns:
        Its flag, with the value if it has one.
    """
    flag = "--" + option.name.replace("_", "-")
    if option.value is None:
        return flag
    # After a space, a value that begins with a sign would be taken for another flag.
    return f"{flag}={option.value}" if option.value.startswith(("+", "-")) else f"{flag} {option.value}"


@contextmanager
def naming(source: Path) -> Iterator[None]:
    """Begin the message of any `InputError` with the file that it is about.

    Args:
        source: The file that the caller is working on.
    """
    try:
        yield
    except InputError as error:
        raise error.about(source) from error
