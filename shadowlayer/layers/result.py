"""All that is known of a parsed scan."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from shadowlayer.bundle import ModelIdentity
from shadowlayer.core.slabs import whole
from shadowlayer.corrections.edits import paint_from_edits
from shadowlayer.corrections.pins import Pin, check_inside
from shadowlayer.corrections.record import Corrections
from shadowlayer.inference.grid import WorkingScan
from shadowlayer.inference.shadowing import Transmission
from shadowlayer.inference.surfaces import Surfaces
from shadowlayer.layers.column_volumes import ColumnVolumes, DepthIntegrator
from shadowlayer.layers.interval import DensityDoubt, density_doubt
from shadowlayer.layers.map_blocks import MapBlocks
from shadowlayer.layers.measurements import (
    Measurements,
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
        scan: The image on the working grid, and the way back to its file.
        surfaces: The three boundaries, which already follow any pins.
        depth_nll: `uint8`, (3, sweep, depth, lateral): -log of the probability that a boundary lies at the top edge
            of each voxel, averaged over the views, as `shadowlayer.inference.nll` stores it.
        fibroglandular: `uint8`, (sweep, depth, lateral): a probability, with 255 for 1.
        measured_lines: `bool`, (sweep, lateral): the scan lines that density is measured in. They are those with
            contact, except in a result of release 0.4.0, which left out wedges and shadows.
        transmission: The acoustic shadows.
        model: The layer model that made it.
        corrections: What a person pinned and painted.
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
        """What each scan line adds to the volumes, after all corrections."""
        return self._all_tissue - self._excluded if self.corrections.paint.exclusion else self._all_tissue

    @cached_property
    def measurements(self) -> Measurements:
        """The density, volumes, thicknesses and warnings, after all corrections."""
        measured = self._measure(self.column_volumes)
        if self.corrections:
            measured = noting_corrections(measured, self.corrections, self.automatic.measurements)
        if self.corrections.paint.exclusion:
            before = self._measure(self._all_tissue)
            measured = noting_exclusion(measured, before, self._excluded, self.scan)
        return measured

    def labels(self) -> np.ndarray:
        """Draw the layers.

        Returns:
            `uint8`, on the input's own grid and in its own axis order, slowest axis first: 1 for fat, 2 for
            parenchyma, 3 for muscle, 4 for chest wall, and 0 where no tissue is seen.
        """
        return whole(self.scan.geometry, self.map_blocks().layers)

    def fibroglandular_mask(self) -> np.ndarray:
        """Draw the fibroglandular tissue, which lies only in layer 2.

        Returns:
            `uint8`, with the shape of `labels()`: 0 or 1.
        """
        return whole(self.scan.geometry, self.map_blocks().fibroglandular)

    def excluded_mask(self) -> np.ndarray:
        """Draw the regions that a person painted out of the figures. The other two maps ignore them.

        Returns:
            `uint8`, with the shape of `labels()`: 0 or 1.
        """
        geometry = self.scan.geometry
        mask = np.zeros(geometry.grid.size[::-1], np.uint8)
        frames, rows, lines = (slice(0, count) for count in geometry.shape)
        self.corrections.paint.apply_to_excluded(geometry.beam_view(mask), (frames, rows, lines))
        return mask

    def map_blocks(self, *, like: MapBlocks | None = None) -> MapBlocks:
        """Prepare to draw the three label maps a block at a time.

        Args:
            like: The blocks of another correction of the same parse, which spares the slow part.

        Returns:
            What draws them.
        """
        return MapBlocks(self, like=like)

    def pinned(self, boundary: int, points_mm: ArrayLike) -> "Result":
        """Make a boundary pass through one more point, or along a stroke.

        Args:
            boundary: 1, 2 or 3: the bottom of the fat, of the parenchyma or of the muscle.
            points_mm: (3,) or (n, 3): (sweep, depth, lateral) from the scan's first corner.

        Returns:
            The corrected result.

        Raises:
            ShadowLayerError: If there is no such boundary, or a point lies outside the scan.

        Example:
            >>> corrected = result.pinned(1, (20.0, 6.0, 48.0))
            >>> corrected.measurements.corrected, corrected.automatic is result
            (True, True)
        """
        return self.with_pins((*self.corrections.pins, Pin.at(boundary, points_mm)))

    def with_pins(self, pins: Iterable[Pin]) -> "Result":
        """Replace the pins, and keep the paint.

        Args:
            pins: In the order in which they were set. Where two contradict each other, the later one stands.

        Returns:
            The corrected result.
        """
        return self.with_corrections(replace(self.corrections, pins=tuple(pins)))

    def painted(
        self,
        *,
        labels: np.ndarray | None = None,
        fibroglandular: np.ndarray | None = None,
        excluded: np.ndarray | None = None,
    ) -> "Result":
        """Take in edited label maps, voxel for voxel.

        Args:
            labels: An edited copy of `labels()`.
            fibroglandular: An edited copy of `fibroglandular_mask()`.
            excluded: An edited copy of `excluded_mask()`.

        Returns:
            The corrected result.

        Raises:
            InputError: If a map has another shape, or `labels` has a value that is no layer.

        Example:
            >>> excluded = result.excluded_mask()
            >>> excluded[10:20, 40:80, 60:100] = 1
            >>> int(result.painted(excluded=excluded).excluded_mask().sum())
            16000
        """
        paint = paint_from_edits(self, labels, fibroglandular, excluded)
        return self.with_corrections(replace(self.corrections, paint=paint))

    def with_corrections(self, corrections: Corrections) -> "Result":
        """Replace all corrections. The surfaces are solved again only if the pins differ.

        Args:
            corrections: Pins and paint that were made on this scan.

        Returns:
            The corrected result, or `automatic` if there are none.

        Raises:
            InputError: If a pin lies outside the scan.
        """
        automatic = self.automatic
        if not corrections:
            return automatic
        surfaces = self.surfaces
        if corrections.pins != self.corrections.pins:
            check_inside(corrections.pins, self.scan)
            surfaces = automatic._solver.solve(corrections.pins)
        return replace(self, surfaces=surfaces, corrections=corrections, parent=automatic)

    def with_corrections_of(self, earlier: "Result") -> "Result":
        """Replace all corrections by those of another parse of the same image.

        The pins are solved on this parse, so between them the surfaces and the figures can differ from the earlier.

        Args:
            earlier: A result that may have another model or spacing.

        Returns:
            The corrected result.

        Raises:
            InputError: If they were made on another image.
        """
        return self.with_corrections(earlier.corrections.carried(earlier.scan, self.scan))

    def save(self, folder: str | Path, *, nifti: bool = False, dicom: str | Path | None = None) -> Path:
        """Write the label maps, the measurements, the report and this result, whole or not at all.

        Args:
            folder: Where to write them. A person's work that is replaced there stays in its history.
            nifti: Also write the label maps as NIfTI.
            dicom: The DICOM file or folder that was parsed. Also write Segmentations and a measurement report of it.

        Returns:
            The folder.
        """
        from shadowlayer.cohort.saving import save_result  # It imports this module.

        save_result(self, Path(folder), nifti=nifti, dicom=dicom)
        return Path(folder)

    @cached_property
    def density_doubt(self) -> DensityDoubt:
        """The errors that the network expects in its own fibroglandular tissue."""
        if self.parent:
            return self.parent.density_doubt
        breast_rows = self.surfaces.thickness_mm[:2].sum(axis=0) * self.measured_lines / self.scan.row_mm
        return density_doubt(self.depth_nll, self.fibroglandular, breast_rows)

    def _measure(self, volumes: ColumnVolumes) -> Measurements:
        return measure(self.scan, self.surfaces, volumes, self.measured_lines, self.transmission, self.density_doubt)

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
