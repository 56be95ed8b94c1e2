"""What the user's table says of a result: its subject, study, side and view, and a mask to paint out."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from shadowlayer.core.acquisition import Acquisition
from shadowlayer.core.flags import Flag
from shadowlayer.corrections.paint import Paint
from shadowlayer.inference.grid import WorkingScan
from shadowlayer.layers.result import Result

IDENTITY = ("subject_key", "study_key", "side", "view")
"""The fields of `Acquisition` that say whose scan it is."""

MASK_NOT_APPLIED = "mask_not_applied"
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


def with_mask(result: Result, mask: Paint, *, even_if_accepted: bool = False) -> Result:
    """Paint out the mask that the user's table names, in the place of any earlier one.

    Args:
        result: The result. A person's own paint stays as it is.
        mask: The mask, which may be empty.
        even_if_accepted: Change the figures of an accepted result too.

    Returns:
        The result with that mask or, if that would change accepted figures, with the flag `MASK_NOT_APPLIED`.
    """
    paint = result.corrections.paint.with_mask(mask, result.scan.geometry.shape)
    if paint == result.corrections.paint:
        return _with_flags(result, MASK_NOT_APPLIED, [])
    if result.is_accepted and not even_if_accepted:
        message = "The table's mask has changed since these figures were accepted. They stay until the scan is redone."
        return _with_flags(result, MASK_NOT_APPLIED, [Flag(MASK_NOT_APPLIED, message)])
    return _with_flags(result, MASK_NOT_APPLIED, []).with_corrections(replace(result.corrections, paint=paint))


def _with_identity(result: Result, identity: dict, conflicts: list[Flag]) -> Result:
    result = _with_flags(result, _SIDE_CONFLICT, conflicts)
    acquisition = replace(result.scan.acquisition, **identity)
    return result if acquisition == result.scan.acquisition else _with_scan(result, acquisition=acquisition)


def _with_flags(result: Result, code: str, new: list[Flag]) -> Result:
    if [flag for flag in result.scan.flags if flag.code == code] == new:
        return result
    return _with_scan(result, flags=(*(flag for flag in result.scan.flags if flag.code != code), *new))


def _with_scan(result: Result, **changes: Any) -> Result:
    scan = replace(result.scan, **changes)
    return replace(result, scan=scan, parent=result.parent and replace(result.parent, scan=scan))
