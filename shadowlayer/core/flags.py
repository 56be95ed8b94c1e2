"""Cautions about a result."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Flag:
    """One caution, as a code for programs and a sentence for people.

    Attributes:
        code: Lower-case words with underscores, such as `"unit_spacing"`. Tables filter on it, so it never changes.
        message: Whole sentences. They are stored with the result and shown in every interface, so they name no option.
    """

    code: str
    message: str
