"""How much tissue each column holds, allowing for a curved probe.

An amount is a volume over the column's area at the probe, in mm. Under a flat probe that is a thickness. The beams of
a concave probe of radius R draw together, so a slab at depth z counts for (R - z) / R of its thickness.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from shadowlayer.core.labels import HALF, Layer
from shadowlayer.corrections.paint import AS_SOLVED, GLAND, LABEL_OF_CODE, TISSUE_BITS, Paint
from shadowlayer.inference.grid import WorkingScan
from shadowlayer.inference.surfaces import Surfaces


@dataclass(frozen=True, eq=False)
class ColumnVolumes:
    """Attributes:
    layers_mm: (4, sweep, lateral).
    fibroglandular_mm: (sweep, lateral); a part of layer 2.
    """

    layers_mm: np.ndarray
    fibroglandular_mm: np.ndarray

    @property
    def breast_mm(self) -> np.ndarray:
        return self.layers_mm[0] + self.layers_mm[1]

    def __sub__(self, other: "ColumnVolumes") -> "ColumnVolumes":
        return ColumnVolumes(self.layers_mm - other.layers_mm, self.fibroglandular_mm - other.fibroglandular_mm)


class DepthIntegrator:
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

    def column_volumes(self, surfaces: Surfaces, paint: Paint) -> ColumnVolumes:
        """All tissue, whether or not it is excluded."""
        edges_mm = surfaces.edges_mm
        frame, column = np.ix_(*map(np.arange, surfaces.contact.shape))
        solved = ColumnVolumes(*self._between(edges_mm, frame, column))
        if not paint.tissue:
            return solved
        overpainted, painted = self._in_runs(edges_mm, paint.tissue)
        return solved - (overpainted - painted)

    def excluded(self, surfaces: Surfaces, paint: Paint) -> ColumnVolumes:
        """The part of `amounts` that is painted out."""
        return self._in_runs(surfaces.edges_mm, paint.exclusion)[1]

    def _in_runs(self, edges_mm: np.ndarray, paint: Paint) -> tuple[ColumnVolumes, ColumnVolumes]:
        """What the painted voxels hold as solved, and as painted."""
        fine_frame, fine_column, first, stop, code = paint.runs.T
        (frames, columns), fine = edges_mm.shape[1:], self._scan.geometry.shape
        frame, column = (2 * fine_frame + 1) * frames // (2 * fine[0]), (2 * fine_column + 1) * columns // (2 * fine[2])
        top_mm, bottom_mm = np.array([first, stop]) * (self._scan.extent_mm[1] / fine[1])
        solved, solved_gland = self._between(edges_mm[:, frame, column].clip(top_mm, bottom_mm), frame, column)
        label, tissue, whole = LABEL_OF_CODE[code], code & TISSUE_BITS, self.above(bottom_mm) - self.above(top_mm)
        painted = np.where(label == AS_SOLVED, solved, whole * (label == np.array(Layer)[:, None]))
        painted_gland = np.where(tissue == 0, solved_gland, whole * (tissue == GLAND))
        shares = self._shares[:, fine_frame * fine[2] + fine_column]

        def gathered(layers_mm: np.ndarray, gland_mm: np.ndarray) -> ColumnVolumes:
            maps = (shares @ np.vstack([layers_mm, gland_mm]).T).T.reshape(-1, frames, columns)
            return ColumnVolumes(maps[:-1], maps[-1])

        return gathered(solved, solved_gland), gathered(painted, painted_gland)

    @cached_property
    def _shares(self) -> Any:
        """A sparse (columns, beams) matrix: how much of each column's area each beam of the input covers."""
        from scipy import sparse  # Only paint needs it.

        counts = zip(self._scan.image.shape[::2], self._scan.geometry.shape[::2], strict=True)
        return sparse.kron(*(sparse.csc_array(_overlaps(*pair)) for pair in counts), format="csc")

    def _between(self, edges_mm: np.ndarray, frame: np.ndarray, column: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each layer between five edges, and the fibroglandular voxels, each by the part of it that lies in layer 2."""
        rows = edges_mm[1:3] / self._scan.row_mm
        row = rows.astype(int).clip(0, len(self._gland_above_mm) - 2)
        upper, lower = self._gland_above_mm[row, frame, column], self._gland_above_mm[row + 1, frame, column]
        top, bottom = upper + (rows - row) * (lower - upper)
        return np.diff(self.above(edges_mm.astype(float)), axis=0), bottom - top


def _overlaps(columns: int, beams: int) -> np.ndarray:
    """(columns, beams) along one axis: the share of each column that each beam covers."""
    return np.diff(np.clip(np.linspace(0, columns, beams + 1) - np.arange(columns)[:, None], 0, 1))
