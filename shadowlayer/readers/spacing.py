"""The size of a voxel: from the user, from the scanner's name or from a header that can be believed."""

import re
from collections.abc import Sequence
from enum import StrEnum

import numpy as np

from shadowlayer.errors import Option, OptionError, SpacingError

INVENIA_SPACING_MM = (0.2, 0.073, 0.475674)
INVENIA_RADIUS_MM = 442.11
_INVENIA_ROWS = (546, 682)
_PLACEHOLDERS_MM = (1.0, 25.4 / 72, 25.4 / 96)
_BETWEEN = r"\s*[,x\N{MULTIPLICATION SIGN}]\s*|\s+"
PIXEL_REMEDY = ("; give the size of a pixel in mm, as in ", Option("spacing", "0.08"))
_VOLUME_REMEDY = (
    "; give it in mm, fastest axis first, as in ",
    Option("spacing", "0.2,0.073,0.4757"),
    ", or use ",
    Option("scanner", "invenia"),
)

SpacingOption = str | float | Sequence[float]


class ScannerModel(StrEnum):
    INVENIA = "invenia"


def parse_spacing(option: SpacingOption) -> tuple[float, ...]:
    """`"0.2,0.073,0.4757"`, `"0.2 x 0.073 x 0.4757 mm"`, one number or a sequence, as numbers."""
    try:
        parts = re.split(_BETWEEN, option.strip().removesuffix("mm").strip()) if isinstance(option, str) else option
        values = np.array(parts, dtype=float).ravel()
    except ValueError:
        values = np.empty(0)
    if not 1 <= len(values) <= 3 or not np.all((values > 0) & np.isfinite(values)):
        raise OptionError(
            Option("spacing"), f" takes one to three positive numbers in mm, as in 0.2,0.073,0.4757, not {option!r}"
        )
    return tuple(values.tolist())


def given_spacing(values: tuple[float, ...], size: tuple[int, ...]) -> tuple[float, ...]:
    """The user's numbers, as one for each axis of the file."""
    long_axes = [axis for axis, length in enumerate(size) if length > 1]
    if len(values) == len(size):
        return values
    if len(long_axes) == 2 and len(values) <= 2:
        by_axis = dict(zip(long_axes, (values[0], values[-1]), strict=True))
        return tuple(by_axis.get(axis, 1.0) for axis in range(len(size)))
    wanted = "one or two numbers for a picture" if len(long_axes) == 2 else "three numbers for a volume"
    raise SpacingError(Option("spacing"), f" needs {wanted}, fastest axis first; it got {len(values)}")


def has_invenia_size(size: tuple[int, ...]) -> bool:
    columns, rows, *frames = sorted(size, reverse=True)
    return 840 <= columns <= 870 and 450 <= rows <= 750 and sum(frames) <= 400


def scanner_spacing(size: tuple[int, ...], unpadded: tuple[int, ...] = ()) -> tuple[float, ...]:
    """An Invenia's spacing in the file's axis order. It has more columns than rows, and more rows than frames."""
    for lengths in (unpadded or size, size):
        if has_invenia_size(lengths):
            ranks = np.argsort(np.argsort([-length for length in lengths], kind="stable"))
            return tuple(INVENIA_SPACING_MM[rank] for rank in ranks)
    # A part that was cut from the middle of such a volume still has all its rows.
    if len(size) == 3 and size[1] in _INVENIA_ROWS and size[0] < 840 and size[2] <= 400:
        return INVENIA_SPACING_MM
    raise SpacingError(
        f"an Invenia scan is about 865 x 682 x 348, but this one is {' x '.join(map(str, size))}, "
        "so it was resized or cropped; give its spacing with ",
        Option("spacing"),
    )


def header_problem(spacing_mm: tuple[float, ...] | None, size: tuple[int, ...]) -> SpacingError | None:
    """Why a header's spacing cannot be used, with the mend; None if it can."""
    is_2d = sum(length > 1 for length in size) == 2
    remedy = PIXEL_REMEDY if is_2d else _VOLUME_REMEDY
    steps = [step for step, length in zip(spacing_mm or (), size, strict=False) if length > 1]
    if not steps or not all(0 < step < np.inf for step in steps):
        return SpacingError("the file does not state its spacing", *remedy)
    is_default = any(np.allclose(sorted(steps)[:2], value, rtol=1e-3) for value in _PLACEHOLDERS_MM)
    # SimpleITK converts Invenia DICOM with a sweep spacing of 1, which would double every volume.
    lost_its_sweep = len(steps) == 3 and np.allclose(sorted(steps), (0.073, 0.2, 1.0), rtol=(0.2, 0.02, 1e-6))
    if is_default or lost_its_sweep:
        stated = " x ".join(f"{step:.4g}" for step in steps)
        return SpacingError(f"the file's spacing, {stated}, is a placeholder", *remedy)
    return None
