"""Solving the three surfaces again, through a person's pins. docs/corrections.md explains the method."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from shadowlayer.corrections.boundary import Boundary, Solved
from shadowlayer.corrections.pins import Pin, standing_points
from shadowlayer.inference.grid import WorkingScan
from shadowlayer.inference.surfaces import Surfaces

_REASSURED_MM = 5.0
_HELD_COLUMNS = 1.5


class Solver:
    """The answer depends on the pins alone, and not on what was solved before."""

    def __init__(self, scan: WorkingScan, surfaces: Surfaces, depth_nll: np.ndarray) -> None:
        self._scan, self._surfaces = scan, surfaces
        self._boundaries = [
            Boundary(scan, depth_mm, uncertainty_mm, surfaces.contact, own_nll)
            for depth_mm, uncertainty_mm, own_nll in zip(
                surfaces.depth_mm, surfaces.uncertainty_mm, depth_nll, strict=True
            )
        ]
        self._latest: dict[int, tuple[bytes, Solved]] = {}

    def solve(self, pins: Sequence[Pin]) -> Surfaces:
        depth_mm, distance_mm = self._surfaces.depth_mm.copy(), np.full(self._surfaces.depth_mm.shape, 1e4)
        for index, points in enumerate(standing_points(pins, self._scan)):
            if len(points):
                depth_mm[index], distance_mm[index] = self._solved(index, points)
        # Where two boundaries cross, the one with the nearer pin pushes the other.
        firmness = ((distance_mm / max(self._scan.spacing_mm[::2]) - _HELD_COLUMNS).clip(0) + 0.01) ** -4
        doubt_left = -np.expm1(-0.5 * (distance_mm / _REASSURED_MM) ** 2)
        uncertainty_mm = (self._surfaces.uncertainty_mm * doubt_left).astype(self._surfaces.uncertainty_mm.dtype)
        return replace(self._surfaces, depth_mm=ordered(depth_mm, firmness), uncertainty_mm=uncertainty_mm)

    def _solved(self, index: int, points: np.ndarray) -> Solved:
        """A click changes the points of one boundary, so the other two need no second solving."""
        if index not in self._latest or self._latest[index][0] != points.tobytes():
            self._latest[index] = points.tobytes(), self._boundaries[index].through(points)
        return self._latest[index][1]


def ordered(depth_mm: np.ndarray, firmness: np.ndarray) -> np.ndarray:
    """The nearest depths that do not cross, by least squares with the weights `firmness`.

    This is isotonic regression: depth i is the max over j <= i of the min over k >= i of the weighted mean of j to k.
    """
    crossed = (np.diff(depth_mm, axis=0) < 0).any(axis=0)
    depths, weights, count = depth_mm[:, crossed], firmness[:, crossed], len(depth_mm)

    def mean(first: int, last: int) -> np.ndarray:
        return np.average(depths[first : last + 1], axis=0, weights=weights[first : last + 1])

    result = depth_mm.copy()
    for index, depth in enumerate(result if crossed.any() else ()):
        means = [[mean(first, last) for last in range(index, count)] for first in range(index + 1)]
        depth[crossed] = np.min(means, axis=1).max(axis=0)
    return result
