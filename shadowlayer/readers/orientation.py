"""Which way the beam runs through a file. Headers are often wrong about it, so the image decides."""

import re
from dataclasses import dataclass, replace

import numpy as np

from shadowlayer.core.geometry import Geometry
from shadowlayer.errors import InputError, OptionError
from shadowlayer.readers.padding import content_box
from shadowlayer.resampling import resize_volume

_SHEET_MM = 4
_CLEAR_LAYERING = 1.3
_SKIN_ROW_MM, _SKIN_ROWS = 0.3, 11
_CLEAR_SKIN = 1.6


@dataclass(frozen=True)
class DepthAxis:
    """A file axis (0 is the fastest), and whether the skin is at its last index; None leaves that to the image."""

    axis: int
    reversed: bool | None = None


def parse_depth_axis(option: str | int) -> DepthAxis:
    match = re.fullmatch(r"([+-]?)([012xyz])", str(option).strip().lower())
    if not match:
        raise OptionError(f"--depth-axis takes x, y, z, 0, 1 or 2, with + or - to fix the direction, not {option!r}")
    return DepthAxis("012xyz".index(match[2]) % 3, {"": None, "+": False, "-": True}[match[1]])


def orient(
    array: np.ndarray,
    stored: Geometry,
    spacing_mm: tuple[float, ...] | None,
    given: DepthAxis | None,
    *,
    hint: DepthAxis | None = None,
) -> Geometry:
    """Find the sweep, depth and lateral axes of `array`, which is in the file's order, slowest axis first.

    A picture has the skin in its first row unless `given` says otherwise. `hint` settles a volume that is unclear.
    """
    size = (*stored.grid.size, 1)[:3]
    long_axes = [axis for axis in range(3) if size[axis] > 1]
    if given and given.axis not in long_axes:
        raise InputError(f"--depth-axis names axis {given.axis}, but the picture lies along axes {long_axes}")
    depth, is_reversed = (given.axis, given.reversed) if given else (long_axes[1], None)
    if len(long_axes) == 3 and spacing_mm and is_reversed is None:
        volume = stored.beam_view(array).T
        depth, is_reversed = _depth_axis(volume[content_box(volume)], spacing_mm, given, hint)
    steps = (*(spacing_mm or stored.grid.spacing), 1.0)
    # The frames of a file that has a top are the scanner's own, however closely they lie.
    lateral, sweep = sorted(
        (axis for axis in range(3) if axis != depth),
        key=lambda axis: (size[axis] == 1, axis if hint and hint.axis == depth else steps[axis]),
    )
    return replace(stored, axes=(sweep, depth, lateral), depth_reversed=bool(is_reversed))


def is_upright(array: np.ndarray, stored: Geometry, spacing_mm: tuple[float, ...]) -> bool:
    """Whether a volume clearly has the skin in the first row of its frames."""
    try:
        geometry = orient(array, stored, spacing_mm, None)
    except InputError:
        return False
    return geometry.axes[1] == 1 and not geometry.depth_reversed


def _depth_axis(
    volume: np.ndarray, spacing_mm: tuple[float, ...], given: DepthAxis | None, hint: DepthAxis | None
) -> tuple[int, bool]:
    axis = given.axis if given else _most_layered_axis(volume, spacing_mm)
    is_layered = axis is not None
    if axis is None:
        # Scanners sample most finely along the beam.
        axis = hint.axis if hint else int(np.argmin(spacing_mm))
    is_reversed = _skin_is_last(volume, spacing_mm, axis)
    if is_reversed is None and not (hint and hint.axis == axis):
        name = "xyz"[axis]
        raise InputError(
            f"it is unclear which end is the skin; give --depth-axis=+{name} (first) or =-{name} (last)"
            if is_layered
            else "no axis shows layers of tissue; if this is breast ultrasound, name the axis with --depth-axis"
        )
    return axis, bool(is_reversed)


def _coarse(volume: np.ndarray, spacing_mm: tuple[float, ...], pitch_mm: np.ndarray) -> np.ndarray:
    """A small copy at about `pitch_mm`. Skipping voxels first keeps it quick."""
    shape = np.clip(np.rint(np.multiply(volume.shape, spacing_mm) / pitch_mm), 3, 256).astype(int)
    skips = np.maximum(1, np.array(volume.shape) // (2 * shape))
    return resize_volume(volume[tuple(slice(None, None, skip) for skip in skips)], tuple(shape)).astype(np.float32)


def _most_layered_axis(volume: np.ndarray, spacing_mm: tuple[float, ...]) -> int | None:
    """Tissue lies in thin, wide sheets across the beam: along it, brightness bends alike in neighbouring columns."""
    sample = _coarse(volume, spacing_mm, np.ones(3))
    if sample.max() == sample.min():
        raise InputError("the image is blank")
    layering = []
    for axis in range(3):
        bends = np.diff(np.moveaxis(sample, axis, 0), 2, axis=0)
        tiles = (len(bends), *(max(1, length // _SHEET_MM) for length in bends.shape[1:]))
        layering.append(np.abs(resize_volume(bends, tiles)).mean())
    second, first = np.argsort(layering)[1:]
    return int(first) if layering[first] > _CLEAR_LAYERING * layering[second] else None


def _skin_is_last(volume: np.ndarray, spacing_mm: tuple[float, ...], axis: int) -> bool | None:
    """The skin is a set of fine lines that all columns share, and texture fades away from it."""
    sample = np.moveaxis(_coarse(volume, spacing_mm, np.where(np.arange(3) == axis, _SKIN_ROW_MM, 2.0)), axis, 0)
    rows = sample.reshape(len(sample), -1)
    rows = rows[(rows > rows.min()).mean(axis=1) > 0.5]
    if len(rows) < 2 * _SKIN_ROWS:
        return False
    faint = np.ptp(rows) / 5000

    def skin_likeness(rows: np.ndarray) -> float:
        lines = np.abs(np.diff(np.median(rows[:_SKIN_ROWS], axis=1), 2)).mean()
        texture = np.abs(np.diff(rows[: len(rows) // 4], axis=0)).mean()
        return float(lines + faint) * float(texture + faint)

    first, last = skin_likeness(rows), skin_likeness(rows[::-1])
    return last > first if max(first, last) >= _CLEAR_SKIN * min(first, last) else None
