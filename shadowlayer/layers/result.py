"""All that is known of a parsed scan."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from shadowlayer.bundle import ModelIdentity
from shadowlayer.core.geometry import Box
from shadowlayer.corrections.edits import paint_from_edits
from shadowlayer.corrections.pins import Pin, check_inside
from shadowlayer.corrections.record import Corrections
from shadowlayer.inference.grid import WorkingScan
from shadowlayer.inference.shadowing import Transmission
from shadowlayer.inference.surfaces import Surfaces
from shadowlayer.layers import labelmaps
from shadowlayer.layers.column_volumes import ColumnVolumes, DepthIntegrator
from shadowlayer.layers.measurements import (
    Measurements,
    measurable_lines,
    measure,
    noting_corrections,
    noting_exclusion,
)

if TYPE_CHECKING:
    from shadowlayer.corrections.solver import Solver


@dataclass(frozen=True, eq=False)
class Result:
    """A parsed scan, on the working grid. Label maps and measurements are derived from it.

    A result never changes. Each correction gives a new one that shares the large arrays, so to undo is to keep the old.

    Attributes:
        evidence: `uint8`, (3, sweep, depth, lateral): -log of the probability that a boundary lies at the top edge
            of each voxel, averaged over the views, as `shadowlayer.inference.nll` stores it.
        fibroglandular: `uint8`, (sweep, depth, lateral): a probability, with 255 for 1.
        trusted: (sweep, lateral): the columns that density is measured in: seen whole, and not deeply shadowed.
        corrections: `surfaces` and `trusted` already follow its pins.
        parent: Of a corrected result, the one without corrections. See `automatic`.
    """

    scan: WorkingScan
    surfaces: Surfaces
    depth_nll: np.ndarray
    fibroglandular: np.ndarray
    measured_lines: np.ndarray
    transmission: Transmission
    model: ModelIdentity
    corrections: Corrections = field(default_factory=Corrections)
    parent: "Result | None" = None

    @property
    def automatic(self) -> "Result":
        """This result as the networks gave it."""
        return self.parent or self

    @cached_property
    def column_volumes(self) -> ColumnVolumes:
        """What each column adds to the volumes, after all corrections."""
        return self._all_tissue - self._excluded if self.corrections.paint.exclusion else self._all_tissue

    @property
    def fibroglandular_mm(self) -> np.ndarray:
        return self.column_volumes.fibroglandular_mm

    @cached_property
    def measurements(self) -> Measurements:
        measured = measure(self.scan, self.surfaces, self.column_volumes, self.measured_lines)
        if self.corrections:
            measured = noting_corrections(measured, self.corrections, self.automatic.measurements)
        if self.corrections.paint.exclusion:
            before = measure(self.scan, self.surfaces, self._all_tissue, self.measured_lines)
            measured = noting_exclusion(measured, before, self._excluded, self.scan)
        return measured

    def labels(self) -> np.ndarray:
        """The layers, 0 to 4, on the input's own grid and in its own axis order, slowest axis first."""
        labels = labelmaps.layer_map(self.scan, self.surfaces)
        self.corrections.paint.apply_to_layers(*self._whole(labels))
        return labels

    def fibroglandular_mask(self) -> np.ndarray:
        """1 for fibroglandular tissue, which lies only in layer 2; on the same grid as `labels`."""
        mask = labelmaps.fibroglandular_map(self.scan, self.surfaces, self.fibroglandular)
        self.corrections.paint.apply_to_fibroglandular(*self._whole(mask))
        return mask

    def excluded_mask(self) -> np.ndarray:
        """1 where a person painted a region out of the figures; on the same grid. The other two maps ignore it."""
        mask = np.zeros(self.scan.geometry.grid.size[::-1], np.uint8)
        self.corrections.paint.apply_to_excluded(*self._whole(mask))
        return mask

    def pinned(self, boundary: int, points_mm: ArrayLike) -> "Result":
        """With boundary 1, 2 or 3 passing through one more point, or along a stroke through several. See `Pin`.

        Example:
            >>> result.pinned(1, (80.0, 12.5, 40.0)).measurements.density_percent
        """
        return self.with_pins((*self.corrections.pins, Pin.at(boundary, points_mm)))

    def with_pins(self, pins: Iterable[Pin]) -> "Result":
        """With these pins in place of its own, and with its paint."""
        return self.with_corrections(replace(self.corrections, pins=tuple(pins)))

    def painted(
        self,
        *,
        labels: np.ndarray | None = None,
        fibroglandular: np.ndarray | None = None,
        excluded: np.ndarray | None = None,
    ) -> "Result":
        """Take in edited copies of `labels()`, `fibroglandular_mask()` or `excluded_mask()`, voxel for voxel."""
        paint = paint_from_edits(self, labels, fibroglandular, excluded)
        return self.with_corrections(replace(self.corrections, paint=paint))

    def with_corrections(self, corrections: Corrections) -> "Result":
        """With these corrections in place of its own."""
        automatic = self.automatic
        if not corrections:
            return automatic
        surfaces, measured_lines = self.surfaces, self.measured_lines
        if corrections.pins != self.corrections.pins:
            check_inside(corrections.pins, self.scan)
            surfaces = automatic._solver.solve(corrections.pins)
            moved = surfaces.depth_mm[1] != automatic.surfaces.depth_mm[1]
            lit = measurable_lines(surfaces, self.transmission, row_mm=self.scan.row_mm)
            measured_lines = np.where(moved, lit, automatic.measured_lines)
        return replace(
            self, surfaces=surfaces, measured_lines=measured_lines, corrections=corrections, parent=automatic
        )

    def with_corrections_of(self, earlier: "Result") -> "Result":
        """With the corrections of an earlier result of the same image, in place of its own.

        Raises:
            InputError: If they were made on another image.
        """
        return self.with_corrections(earlier.corrections.carried(earlier.scan, self.scan))

    def save(self, folder: str | Path, *, nifti: bool = False, dicom: str | Path | None = None) -> Path:
        """Write the label maps, the measurements, the report and this result into `folder`, whole or not at all.

        Args:
            nifti: Also write the label maps as NIfTI.
            dicom: The DICOM file or folder that was parsed. Also write Segmentations and a measurement report of it.
        """
        from shadowlayer.io.result_folder import save_result  # It imports this module.

        save_result(self, Path(folder), nifti=nifti, dicom=dicom)
        return Path(folder)

    @cached_property
    def _solver(self) -> "Solver":
        from shadowlayer.corrections.solver import Solver  # It loads SciPy, which parsing does without.

        return Solver(self.scan, self.surfaces, self.depth_nll)

    @cached_property
    def _integrator(self) -> DepthIntegrator:
        return DepthIntegrator(self.scan, self.fibroglandular)

    @cached_property
    def _all_tissue(self) -> ColumnVolumes:
        return self.automatic._integrator.column_volumes(self.surfaces, self.corrections.paint)

    @cached_property
    def _excluded(self) -> ColumnVolumes:
        return self.automatic._integrator.excluded(self.surfaces, self.corrections.paint)

    def _whole(self, file_array: np.ndarray) -> tuple[np.ndarray, Box]:
        frames, rows, columns = self.scan.geometry.shape
        return self.scan.geometry.beam_view(file_array), (slice(0, frames), slice(0, rows), slice(0, columns))
