"""Places that a boundary must pass through."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from shadowlayer.core.labels import BOUNDARIES
from shadowlayer.errors import InputError, OptionError
from shadowlayer.inference.grid import WorkingScan

_SAME_PLACE_COLUMNS = 1.5


@dataclass(frozen=True)
class Pin:
    """One click, or the points of one stroke.

    Attributes:
        boundary: 1, 2 or 3: the bottom of the fat, of the parenchyma or of the muscle.
        points_mm: Each is (sweep, depth, lateral) from the scan's first corner, so that the middle of voxel i lies at
            (i + 0.5) * spacing. A picture's sweep means nothing.
    """

    boundary: int
    points_mm: tuple[tuple[float, ...], ...]

    @classmethod
    def at(cls, boundary: int, points_mm: ArrayLike) -> "Pin":
        """From one point or several."""
        if boundary not in range(1, BOUNDARIES + 1):
            raise OptionError(f"the boundaries are 1, 2 and 3, not {boundary!r}")
        points = np.atleast_2d(np.asarray(points_mm, dtype=float))
        if points.shape[1:] != (3,) or not len(points) or not np.isfinite(points).all():
            raise OptionError("a pin is one or more points, each (sweep, depth, lateral) in mm")
        return cls(int(boundary), tuple(map(tuple, points.tolist())))


def inside(points_mm: ArrayLike, scan: WorkingScan) -> np.ndarray:
    """Which of the (n, 3) points lie in the scan."""
    within = (np.asarray(points_mm) >= 0) & (np.asarray(points_mm) <= scan.extent_mm * (1 + 1e-9))
    return within[:, scan.is_2d :].all(axis=1)


def check_inside(pins: Sequence[Pin], scan: WorkingScan) -> None:
    if not all(inside(pin.points_mm, scan).all() for pin in pins):
        size = " x ".join(f"{mm:.1f}" for mm in scan.extent_mm)
        raise InputError(f"a pin lies outside the scan, which is {size} mm in sweep, depth and width")


def column_places(points_mm: np.ndarray, scan: WorkingScan) -> np.ndarray:
    """(n, 2): where points lie among the working grid's columns, whose middles are whole numbers."""
    return np.clip(points_mm[:, ::2] / scan.spacing_mm[::2] - 0.5, 0, np.subtract(scan.image.shape[::2], 1))


def standing_points(pins: Sequence[Pin], scan: WorkingScan) -> list[np.ndarray]:
    """For each boundary, (n, 3) of frame, column and depth in mm: its points, at most about one to a column.

    The later word stands. A point gives way to a later pin of its own boundary in the same place, and to one of
    another boundary that would have to cross it there.
    """
    kept = np.empty((0, 4))
    for pin in pins:
        points = _along_stroke(np.array(pin.points_mm), scan)
        low, high = points[:, :2].min(axis=0) - _SAME_PLACE_COLUMNS, points[:, :2].max(axis=0) + _SAME_PLACE_COLUMNS
        about = np.flatnonzero(((kept[:, 1:3] > low) & (kept[:, 1:3] < high)).all(axis=1))
        boundary, frame, column, depth_mm = kept[about].T[..., None]
        near = np.maximum(np.abs(frame - points[:, 0]), np.abs(column - points[:, 1])) < _SAME_PLACE_COLUMNS
        order = np.sign(boundary - pin.boundary)
        overruled = about[(near & ((order == 0) | (order * (depth_mm - points[:, 2]) < 0))).any(axis=1)]
        kept = np.vstack([np.delete(kept, overruled, 0), np.column_stack([np.full(len(points), pin.boundary), points])])
    return [kept[kept[:, 0] == number, 1:] for number in range(1, BOUNDARIES + 1)]


def _along_stroke(points_mm: np.ndarray, scan: WorkingScan) -> np.ndarray:
    """Points one column apart along a stroke. Where it passes a column twice, the second pass stands."""
    points = np.column_stack([column_places(points_mm, scan), points_mm[:, 1]])
    travelled = np.r_[0, np.abs(np.diff(points[:, :2], axis=0)).max(axis=1).cumsum()]
    stops = np.linspace(travelled[-1], 0, int(travelled[-1]) + 1)
    spaced = np.column_stack([np.interp(stops, travelled, values) for values in points.T])
    return spaced[np.sort(first_in_each(np.floor(spaced[:, :2] + 0.5)))]


def first_in_each(cells: np.ndarray) -> np.ndarray:
    """The index of the first of each distinct pair among (n, 2) whole numbers."""
    return np.unique(cells @ (1 << 16, 1), return_index=True)[1]
