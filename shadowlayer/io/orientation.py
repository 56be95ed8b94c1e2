"""Which way the beam runs through a file. Headers are often wrong about it, so the image decides."""

import re
from dataclasses import dataclass

import numpy as np

from shadowlayer.errors import InputError, OptionError
from shadowlayer.io.scan import FileGrid, Geometry
from shadowlayer.resampling import resize_volume

_SAMPLE_MM = 1.0
_CLEAR_LAYERING = 1.15
_SKIN_MM = 3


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
    array: np.ndarray, grid: FileGrid, spacing_mm: tuple[float, ...] | None, given: DepthAxis | None
) -> Geometry:
    """Find the sweep, depth and lateral axes of `array`, which is in the file's order, slowest axis first.

    A picture has the skin in its first row unless `given` says otherwise.
    """
    size = (*grid.size, 1)[:3]
    long_axes = [axis for axis in range(3) if size[axis] > 1]
    if given and given.axis not in long_axes:
        raise InputError(f"--depth-axis names axis {given.axis}, but the picture lies along axes {long_axes}")
    depth, is_reversed = (given.axis, given.reversed) if given else (long_axes[1], None)
    if len(long_axes) == 3 and spacing_mm and is_reversed is None:
        sample = _isotropic_sample(array, spacing_mm)
        depth = given.axis if given else _most_layered_axis(sample)
        is_reversed = _skin_is_last(np.moveaxis(sample, depth, 0))
    steps = (*(spacing_mm or grid.spacing), 1.0)
    lateral, sweep = sorted(
        (axis for axis in range(3) if axis != depth), key=lambda axis: (size[axis] == 1, steps[axis])
    )
    return Geometry(grid, (sweep, depth, lateral), bool(is_reversed))


def _isotropic_sample(array: np.ndarray, spacing_mm: tuple[float, ...]) -> np.ndarray:
    """A coarse copy with cubic voxels, fastest axis first. Skipping voxels first keeps it quick."""
    steps_mm = np.array(spacing_mm[::-1])
    shape = np.clip(np.rint(array.shape * steps_mm / _SAMPLE_MM), 2, 256).astype(int)
    skips = np.maximum(1, np.array(array.shape) // (2 * shape))
    return resize_volume(array[tuple(slice(None, None, skip) for skip in skips)], tuple(shape)).T.astype(np.float32)


def _most_layered_axis(sample: np.ndarray) -> int:
    """Tissue lies in sheets across the beam, so brightness changes fastest along it."""
    if sample.max() == sample.min():
        raise InputError("the image is blank")
    lag = 2 if min(sample.shape) > 2 else 1
    lines = (np.moveaxis(sample, axis, 0) for axis in range(3))
    change = np.array([np.abs(line[lag:] - line[:-lag]).mean() for line in lines])
    second, first = np.argsort(change)[1:]
    if change[first] < _CLEAR_LAYERING * change[second]:
        raise InputError(
            "no axis shows layers of tissue; if this is breast ultrasound, name the axis with --depth-axis"
        )
    return int(first)


def _skin_is_last(sample: np.ndarray) -> bool:
    """The skin is bright and the same in every column, while the far end fades. `sample` has depth first."""
    lit = sample[sample.max(axis=(1, 2)) > sample.min()] - sample.min()
    if len(lit) < 4 * _SKIN_MM:
        return False

    def evidence(rows: np.ndarray) -> float:
        profile = np.median(rows[: 2 * _SKIN_MM], axis=(1, 2))
        return float((profile[:_SKIN_MM].max() - profile[_SKIN_MM:].mean()) + 0.3 * rows[: len(rows) // 3].mean())

    return evidence(lit[::-1]) > evidence(lit)
