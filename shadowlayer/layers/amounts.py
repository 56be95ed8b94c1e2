"""How much tissue each column holds, allowing for a curved probe.

An amount is a volume over the column's area at the probe, in mm. Under a flat probe that is a thickness. The beams of
a concave probe of radius R draw together, so a slab at depth z counts for (R - z) / R of its thickness.
"""

from dataclasses import dataclass

import numpy as np

from shadowlayer.layers.grid import WorkingScan
from shadowlayer.layers.labels import HALF
from shadowlayer.layers.surfaces import Surfaces


@dataclass(frozen=True, eq=False)
class Amounts:
    """Attributes:
    layers_mm: (4, sweep, lateral).
    fibroglandular_mm: (sweep, lateral); a part of layer 2.
    """

    layers_mm: np.ndarray
    fibroglandular_mm: np.ndarray

    @property
    def breast_mm(self) -> np.ndarray:
        return self.layers_mm[0] + self.layers_mm[1]


class Gauge:
    """Measures between any two depths of a scan's columns, so that moving a boundary costs no pass over its voxels."""

    def __init__(self, scan: WorkingScan, probability: np.ndarray) -> None:
        self._scan = scan
        frames, rows, columns = probability.shape
        per_row_mm = np.diff(self.above(np.arange(rows + 1) * scan.row_mm)).astype(np.float32)
        self._gland_above_mm = np.zeros((rows + 1, frames, columns), np.float32)
        for row, amount_mm in enumerate(per_row_mm):
            self._gland_above_mm[row + 1] = self._gland_above_mm[row] + amount_mm * (probability[:, row] >= HALF)

    def above(self, depth_mm: np.ndarray) -> np.ndarray:
        """The amount of everything from the probe down to each depth."""
        radius_mm = self._scan.acquisition.probe_radius_mm
        return depth_mm - depth_mm**2 / (2 * radius_mm) if radius_mm else depth_mm

    def amounts(self, surfaces: Surfaces) -> Amounts:
        return Amounts(*self._between(surfaces.edges_mm, *np.indices(surfaces.contact.shape, sparse=True)))

    def _between(self, edges_mm: np.ndarray, frame: np.ndarray, column: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each layer between five edges, and the fibroglandular voxels, each by the part of it that lies in layer 2."""
        rows = edges_mm[1:3] / self._scan.row_mm
        row = rows.astype(int).clip(0, len(self._gland_above_mm) - 2)
        upper, lower = self._gland_above_mm[row, frame, column], self._gland_above_mm[row + 1, frame, column]
        top, bottom = upper + (rows - row) * (lower - upper)
        return np.diff(self.above(edges_mm.astype(float)), axis=0), bottom - top
