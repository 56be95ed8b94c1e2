"""Whose result it is: the subject, study, side and view, from the file or from the user's table."""

from collections.abc import Mapping
from dataclasses import replace

from shadowlayer.core.acquisition import Acquisition
from shadowlayer.core.flags import Flag
from shadowlayer.inference.grid import WorkingScan
from shadowlayer.layers.result import Result

IDENTITY = ("subject_key", "study_key", "side", "view")
"""The fields of `Acquisition` that say whose scan it is."""

_SIDE_CONFLICT = "side_conflict"


def with_stated_identity(result: Result, own: Acquisition, stated: Mapping[str, str]) -> Result:
    """Give a result what the user's table says of its scan.

    Args:
        result: The result.
        own: What the scan's file says, which stands where the table is silent.
        stated: What the table says, by the names in `IDENTITY`.

    Returns:
        The same arrays and corrections. A side that contradicts the file's is flagged.
    """
    identity = {key: stated.get(key) or getattr(own, key) for key in IDENTITY}
    flags = []
    if own.side and own.side != identity["side"]:
        message = (
            f"The table says that this is the {identity['side']} breast, but the file's header says {own.side}. "
            "The table was followed: check that its row belongs to this scan."
        )
        flags.append(Flag(_SIDE_CONFLICT, message))
    return _with_identity(result, identity, flags)


def with_identity_of(result: Result, other: WorkingScan) -> Result:
    """Give a result the identity that another result of its image has.

    Args:
        result: The result.
        other: The other one's scan.

    Returns:
        The same arrays and corrections.
    """
    identity = {key: getattr(other.acquisition, key) for key in IDENTITY}
    return _with_identity(result, identity, [flag for flag in other.flags if flag.code == _SIDE_CONFLICT])


def _with_identity(result: Result, identity: dict, conflicts: list[Flag]) -> Result:
    acquisition = replace(result.scan.acquisition, **identity)
    flags = (*(flag for flag in result.scan.flags if flag.code != _SIDE_CONFLICT), *conflicts)
    if (acquisition, flags) == (result.scan.acquisition, result.scan.flags):
        return result
    scan = replace(result.scan, acquisition=acquisition, flags=flags)
    return replace(result, scan=scan, parent=result.parent and replace(result.parent, scan=scan))
