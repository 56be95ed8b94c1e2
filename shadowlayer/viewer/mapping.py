"""How a result's arrays and points map to the voxels of the image that a viewer holds."""

from dataclasses import dataclass

import numpy as np

from shadowlayer.corrections import solver  # noqa: F401  Clicks come through here, and loading it would slow the first.
from shadowlayer.corrections.edits import marks_margin
from shadowlayer.inference.grid import WorkingScan
from shadowlayer.viewer.image import file_to_ijk, scaling


@dataclass(frozen=True, eq=False)
class VoxelMapping:
    """A result belongs to its image voxel by voxel, whatever either header says.

    Points in mm are the result's own: (sweep, depth, lateral) from the scan's first corner.

    Attributes:
        scan: The result's scan.
        is_flipped: Whether the viewer has its slices in the reverse of the file's order.

    Example:
        >>> mapping = VoxelMapping(result.scan, is_flipped=False)
        >>> (mapping.mm_to_ijk @ (20, 23, 48, 1)).round(1).tolist()
        [89.5, 104.5, 21.5, 1.0]
    """

    scan: WorkingScan
    is_flipped: bool

    @property
    def dimensions(self) -> tuple[int, ...]:
        """The image's size along i, j and k."""
        return (*self.scan.geometry.grid.size, 1)[:3]

    @property
    def mm_to_ijk(self) -> np.ndarray:
        """4 x 4: from a point of the result to the viewer's (i, j, k, 1) index."""
        geometry = self.scan.geometry
        mm_to_voxels = scaling(geometry.shape / self.scan.extent_mm, -0.5)
        return file_to_ijk(self.dimensions[2], self.is_flipped) @ geometry.beam_to_file @ mm_to_voxels

    def covering(self, shape: tuple[int, ...]) -> np.ndarray:
        """Place an array that covers the scan at any resolution.

        Args:
            shape: Its (sweep, depth, lateral) size.

        Returns:
            4 x 4: from its (lateral, depth, sweep, 1) index to the image's (i, j, k, 1).
        """
        step_mm = self.scan.extent_mm / shape
        return (self.mm_to_ijk @ scaling(step_mm, step_mm / 2))[:, [2, 1, 0, 3]]

    def in_file_order(self, array: np.ndarray) -> np.ndarray:
        """View one of the viewer's arrays as the result's label maps lie.

        Args:
            array: (k, j, i).

        Returns:
            A view of it, with the shape of `result.labels()`.
        """
        array = array[::-1] if self.is_flipped else array
        return array[0] if len(self.scan.geometry.grid.size) == 2 else array

    def holds(self, points_mm: np.ndarray) -> np.ndarray:
        """Say which points lie in the scan. A 2D image is one voxel thick.

        Args:
            points_mm: (n, 3).

        Returns:
            `bool`, (n,).
        """
        return np.asarray(((points_mm >= 0) & (points_mm <= self.scan.extent_mm)).all(axis=1))

    def marks_margin(self, labels: np.ndarray) -> bool:
        """Say whether an edited map has paint on the margin around the scan, which `Result.painted` drops.

        Args:
            labels: With the shape of `result.labels()`.

        Returns:
            True if it has.
        """
        return marks_margin(labels, self.scan.geometry)
