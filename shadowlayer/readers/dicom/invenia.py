"""Automated breast scanners, and the GE Invenia's private attributes."""

import re
import struct
from contextlib import suppress

from pydicom import Dataset

from shadowlayer.errors import InputError
from shadowlayer.readers.spacing import INVENIA_RADIUS_MM

_GROUP, _CREATORS = 0x0021, ("U-Systems", "General Electric Company 01")
_PROBE_RADIUS, _TRACK_RADIUS = 0x40, 0x41
_RADIUS_LIMITS_MM = (120.0, 1e6)


def is_invenia(header: Dataset) -> bool:
    """By its private attributes or, since anonymisers remove those, by its name."""
    return states_its_radius(header) or "invenia" in _model(header)


def is_automated(header: Dataset) -> bool:
    """Whether the scanner sweeps its own probe. The standard makes such files state a frame time, like clips."""
    return is_invenia(header) or bool(re.search(r"abvs|abus|automated breast", _model(header)))


def states_its_radius(header: Dataset) -> bool:
    return _private_value(header, _PROBE_RADIUS) is not None


def probe_radius_mm(header: Dataset) -> float | None:
    """None for a flat probe."""
    if not is_invenia(header):
        return None
    if _private_number(header, _TRACK_RADIUS):
        raise InputError("its probe ran along a curved track, whose geometry is not known")
    radius_mm = _private_number(header, _PROBE_RADIUS) if states_its_radius(header) else INVENIA_RADIUS_MM
    if radius_mm and not _RADIUS_LIMITS_MM[0] < radius_mm < _RADIUS_LIMITS_MM[1]:
        raise InputError(f"its probe radius of {radius_mm:g} mm cannot be right, so its volumes would not be")
    return radius_mm or None


def _model(header: Dataset) -> str:
    return str(header.get("ManufacturerModelName") or "").lower()


def _private_value(header: Dataset, offset: int) -> object:
    for creator in _CREATORS:
        with suppress(KeyError):
            return header.get_private_item(_GROUP, offset, creator).value
    return None


def _private_number(header: Dataset, offset: int) -> float:
    value = _private_value(header, offset) or 0
    if not isinstance(value, bytes):
        return float(str(value))
    # With implicit VR nothing says whether these bytes spell the number or are a binary one.
    if re.fullmatch(rb" *[+-]?\d+\.?\d*([eE][+-]?\d+)? *\0?", value):
        return float(value.rstrip(b"\0"))
    return struct.unpack("<d" if len(value) == 8 else "<f", value)[0]
