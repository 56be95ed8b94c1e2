"""Where a result lies in Slicer's world."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

import slicer
from shadowlayer.inference.grid import WorkingScan
from ShadowLayerLib.matrices import affine, applied, flip_matrix
from ShadowLayerLib.node_facts import ijk_to_ras, transformed


@dataclass(frozen=True, eq=False)
class Placement:
    """A result belongs to its volume voxel by voxel, whatever either header says, and lies under the same transform.

    Points in mm are the result's own: (sweep, depth, lateral) from the scan's first corner.

    Attributes:
        is_flipped: Whether the volume has its slices in the reverse of the file's order.
    """

    scan: WorkingScan
    is_flipped: bool
    ijk_to_ras: np.ndarray
    transform_id: str | None

    @classmethod
    def of(cls, volume: Any, scan: WorkingScan, is_flipped: bool) -> "Placement":
        return cls(scan, is_flipped, ijk_to_ras(volume), volume.GetTransformNodeID())

    @property
    def dimensions(self) -> tuple[int, ...]:
        return (*self.scan.geometry.grid.size, 1)[:3]

    def fits(self, volume: Any) -> bool:
        return volume.GetImageData() is not None and volume.GetImageData().GetDimensions() == self.dimensions

    def is_where(self, volume: Any) -> bool:
        return self.transform_id == volume.GetTransformNodeID() and np.array_equal(self.ijk_to_ras, ijk_to_ras(volume))

    def in_file_order(self, node_array: np.ndarray) -> np.ndarray:
        """A view of a (k, j, i) array, shaped like the result's label maps."""
        array = node_array[::-1] if self.is_flipped else node_array
        return array[0] if len(self.scan.geometry.grid.size) == 2 else array

    @cached_property
    def mm_to_ras(self) -> np.ndarray:
        geometry = self.scan.geometry
        file_to_ijk = flip_matrix(self.dimensions[2]) if self.is_flipped else np.eye(4)
        mm_to_beam = affine(geometry.shape / self.scan.extent_mm, -0.5)
        return self.ijk_to_ras @ file_to_ijk @ geometry.beam_to_file @ mm_to_beam

    def covering(self, shape: tuple[int, ...]) -> np.ndarray:
        """The IJK to RAS matrix of a (sweep, depth, lateral) array of any shape that covers the scan."""
        step_mm = self.scan.extent_mm / shape
        return (self.mm_to_ras @ affine(step_mm, step_mm / 2))[:, [2, 1, 0, 3]]

    def to_world(self, points_mm: ArrayLike) -> np.ndarray:
        return transformed(applied(self.mm_to_ras, np.atleast_2d(points_mm)), self._transform, None)

    def from_world(self, points: ArrayLike) -> np.ndarray:
        return applied(np.linalg.inv(self.mm_to_ras), transformed(np.atleast_2d(points), None, self._transform))

    def holds(self, points_mm: np.ndarray) -> np.ndarray:
        return np.asarray(((points_mm >= 0) & (points_mm <= self.scan.extent_mm)).all(axis=1))

    @property
    def _transform(self) -> Any:
        return slicer.mrmlScene.GetNodeByID(self.transform_id) if self.transform_id else None
