"""How much tissue lies along each scan line, allowing for a curved probe.

Each value is a volume over the area of the scan line's column at the probe, so it is in mm. Under a flat probe that is
a thickness. The scan lines of a concave probe of radius R draw together, so a slab at depth z counts for (R - z) / R
of its thickness.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from shadowlayer.core.labels import HALF, Layer
from shadowlayer.corrections.paint import AS_SOLVED, FIBROGLANDULAR, LABEL_OF_CODE, TISSUE_BITS, Paint
from shadowlayer.inference.grid import WorkingScan
from shadowlayer.inference.surfaces import Surfaces


@dataclass(frozen=True, eq=False)
class ColumnVolumes:
    """The tissue along each scan line of the working grid, as a volume over an area.

    Attributes:
        layers_mm: (4, sweep, lateral).
        fibroglandular_mm: (sweep, lateral); a part of layer 2.
    """

    layers_mm: np.ndarray
    fibroglandular_mm: np.ndarray

    @property
    def breast_mm(self) -> np.ndarray:
        """(sweep, lateral): fat and parenchyma together."""
        return self.layers_mm[0] + self.layers_mm[1]

    def __sub__(self, other: "ColumnVolumes") -> "ColumnVolumes":
        return ColumnVolumes(self.layers_mm - other.layers_mm, self.fibroglandular_mm - other.fibroglandular_mm)


class DepthIntegrator:
    """Integrates down the scan lines once, so that moving a boundary costs no pass over the voxels.

    Args:
        scan: The scan on the working grid.
        probability: `uint8`, (sweep, depth, lateral): of fibroglandular tissue, with 255 for 1.
    """

    def __init__(self, scan: WorkingScan, probability: np.ndarray) -> None:
        self._scan = scan
        frames, rows, lines = probability.shape
        per_row_mm = np.diff(self._above(np.arange(rows + 1) * scan.row_mm)).astype(np.float32)
        self._cumulative_mm = np.zeros((rows + 1, frames, lines), np.float32)  # The likely voxels above each row.
        for row, row_mm in enumerate(per_row_mm):
            self._cumulative_mm[row + 1] = self._cumulative_mm[row] + row_mm * (probability[:, row] >= HALF)

    def column_volumes(self, surfaces: Surfaces, paint: Paint) -> ColumnVolumes:
        """Measure all tissue, whether or not it is painted out.

        Args:
            surfaces: The boundaries.
            paint: What lies over them.

        Returns:
            The tissue along each scan line.
        """
        edges_mm = surfaces.edges_mm
        frame, line = np.ix_(*map(np.arange, surfaces.contact.shape))
        solved = ColumnVolumes(*self._between(edges_mm, frame, line))
        if not paint.tissue:
            return solved
        overpainted, painted = self._in_runs(edges_mm, paint.tissue)
        return solved - (overpainted - painted)

    def excluded(self, surfaces: Surfaces, paint: Paint) -> ColumnVolumes:
        """Measure the tissue that is painted out.

        Args:
            surfaces: The boundaries.
            paint: What lies over them.

        Returns:
            That part of `column_volumes`.
        """
        return self._in_runs(surfaces.edges_mm, paint.exclusion)[1]

    def _above(self, depth_mm: np.ndarray) -> np.ndarray:
        """The volume over the area, from the probe down to each depth."""
        radius_mm = self._scan.acquisition.probe_radius_mm
        return depth_mm - depth_mm**2 / (2 * radius_mm) if radius_mm else depth_mm

    def _in_runs(self, edges_mm: np.ndarray, paint: Paint) -> tuple[ColumnVolumes, ColumnVolumes]:
        """What the painted voxels hold as solved, and as painted. Runs are on the input's grid, not the working one."""
        input_frame, input_line, first, stop, code = paint.runs.T
        input_frames, input_rows, input_lines = self._scan.geometry.shape
        frames, lines = edges_mm.shape[1:]
        frame = (2 * input_frame + 1) * frames // (2 * input_frames)
        line = (2 * input_line + 1) * lines // (2 * input_lines)
        top_mm, bottom_mm = np.array([first, stop]) * (self._scan.extent_mm[1] / input_rows)
        solved_mm, solved_gland_mm = self._between(edges_mm[:, frame, line].clip(top_mm, bottom_mm), frame, line)

        label = LABEL_OF_CODE[code]
        tissue = code & TISSUE_BITS
        run_mm = self._above(bottom_mm) - self._above(top_mm)
        painted_mm = np.where(label == AS_SOLVED, solved_mm, run_mm * (label == np.array(Layer)[:, None]))
        painted_gland_mm = np.where(tissue == 0, solved_gland_mm, run_mm * (tissue == FIBROGLANDULAR))
        shares = self._shares[:, input_frame * input_lines + input_line]

        def gathered(layers_mm: np.ndarray, gland_mm: np.ndarray) -> ColumnVolumes:
            maps = (shares @ np.vstack([layers_mm, gland_mm]).T).T.reshape(-1, frames, lines)
            return ColumnVolumes(maps[:-1], maps[-1])

        return gathered(solved_mm, solved_gland_mm), gathered(painted_mm, painted_gland_mm)

    @cached_property
    def _shares(self) -> Any:
        """A sparse matrix: how much of each working scan line's area (rows) each of the input's covers (columns)."""
        from scipy import sparse  # Only paint needs it.

        counts = zip(self._scan.image.shape[::2], self._scan.geometry.shape[::2], strict=True)
        return sparse.kron(*(sparse.csc_array(_overlaps(*pair)) for pair in counts), format="csc")

    def _between(self, edges_mm: np.ndarray, frame: np.ndarray, line: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each layer between five edges, and the fibroglandular voxels, each by the part of it that lies in layer 2."""
        position = edges_mm[1:3] / self._scan.row_mm
        row = position.astype(int).clip(0, len(self._cumulative_mm) - 2)
        upper_mm = self._cumulative_mm[row, frame, line]
        lower_mm = self._cumulative_mm[row + 1, frame, line]
        top_mm, bottom_mm = upper_mm + (position - row) * (lower_mm - upper_mm)
        return np.diff(self._above(edges_mm.astype(float)), axis=0), bottom_mm - top_mm


def _overlaps(working_lines: int, input_lines: int) -> np.ndarray:
    """(working, input) along one axis: the share of each working scan line that each of the input's covers."""
    input_edges = np.linspace(0, working_lines, input_lines + 1)
    return np.diff(np.clip(input_edges - np.arange(working_lines)[:, None], 0, 1))
