"""Smooth random fields that are functions of position in mm, so that one seed is one breast on any grid."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

_PERIOD = 128
_CELLS_PER_FEATURE = 3.0


def smoothstep(value: np.ndarray) -> np.ndarray:
    """0 up to -1, 1 from 1, and smooth between."""
    unit = np.clip(0.5 * value + 0.5, 0, 1)
    return unit * unit * (3 - 2 * unit)


def power(level_db: np.ndarray | float) -> np.ndarray:
    return np.exp(np.multiply(level_db, np.log(10) / 10, dtype=np.float32))


def _neighbours(position: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    floor = np.floor(position)
    index = floor.astype(np.intp)
    return index & (_PERIOD - 1), (index + 1) & (_PERIOD - 1), (position - floor).astype(np.float32)


@dataclass(frozen=True, eq=False)
class Field:
    """Noise of mean 0 and variance about 1, with features `across_mm` wide and `down_mm` thick."""

    cube: np.ndarray
    offset: np.ndarray
    across_mm: float
    down_mm: float

    def frame(self, sweep_mm: float, depth_mm: np.ndarray, lateral_mm: np.ndarray) -> np.ndarray:
        """Values in one frame. `depth_mm` has shape (rows,), or (rows, columns) to bend the texture."""
        across, down = _CELLS_PER_FEATURE / self.across_mm, _CELLS_PER_FEATURE / self.down_mm
        near, far, share = _neighbours(np.asarray(sweep_mm * across + self.offset[0]))
        plane = self.cube[near] + share * (self.cube[far] - self.cube[near])
        near, far, share = _neighbours(lateral_mm * across + self.offset[2])
        plane = np.ascontiguousarray(plane[:, near] + share * (plane[:, far] - plane[:, near]))
        near, far, share = _neighbours(depth_mm * down + self.offset[1])
        if depth_mm.ndim == 1:
            return plane[near] + share[:, None] * (plane[far] - plane[near])
        flat = near * len(lateral_mm) + np.arange(len(lateral_mm))
        return plane.take(flat) + share * (np.roll(plane, -1, axis=0) - plane).take(flat)


class Noise:
    """A source of unrelated fields, all cut from one periodic cube."""

    def __init__(self, rng: np.random.Generator, sweep_mm: np.ndarray, lateral_mm: np.ndarray) -> None:
        cube = ndimage.gaussian_filter(rng.standard_normal((_PERIOD,) * 3, dtype=np.float32), 1.2, mode="wrap")
        self._cube = cube / cube.std()
        self._rng = rng
        self._axes_mm = (sweep_mm, lateral_mm)

    def field(self, across_mm: float, down_mm: float) -> Field:
        return Field(self._cube, self._rng.uniform(0, _PERIOD, 3).astype(np.float32), across_mm, down_mm)

    def map(self, feature_mm: float) -> np.ndarray:
        """A coronal field, shape (sweep, lateral)."""
        plane = self._cube[self._rng.integers(_PERIOD)]
        axes = [axis * _CELLS_PER_FEATURE / feature_mm + self._rng.uniform(0, _PERIOD) for axis in self._axes_mm]
        return ndimage.map_coordinates(plane, np.meshgrid(*axes, indexing="ij"), order=2, mode="grid-wrap")
