"""Solving the three surfaces again, through a person's pins."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from shadowlayer.corrections.pins import Pin, standing_points
from shadowlayer.layers.grid import WorkingScan
from shadowlayer.layers.surfaces import Surfaces

_REACH_COLUMNS = 12


class Solver:
    def __init__(self, scan: WorkingScan, surfaces: Surfaces, evidence: np.ndarray) -> None:
        self._scan, self._surfaces = scan, surfaces

    def solve(self, pins: Sequence[Pin]) -> Surfaces:
        depth_mm = self._surfaces.depth_mm.copy()
        for depth, points in zip(depth_mm, standing_points(pins, self._scan), strict=True):
            if len(points):
                frame, column = np.rint(points[:, :2]).astype(int).T
                across, along = (
                    np.exp(-np.abs(np.arange(n)[:, None] - at) / _REACH_COLUMNS)
                    for n, at in zip(depth.shape, (frame, column), strict=True)
                )
                weights = np.linalg.solve(across[frame] * along[column], points[:, 2] - depth[frame, column])
                depth += (across * weights) @ along.T
        return replace(self._surfaces, depth_mm=np.sort(depth_mm, axis=0).clip(0, self._scan.extent_mm[1]))
