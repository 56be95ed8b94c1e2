"""Where a result lies in Slicer's world."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

import slicer
from shadowlayer import Result
from shadowlayer.viewer_api import VoxelMapping
from ShadowLayerLib.volumes import applied, ijk_to_ras, transformed


@dataclass(frozen=True, eq=False)
class Placement(VoxelMapping):
    """A result on its volume node. It lies under the same transform.

    Attributes:
        ijk_to_ras: The node's 4 x 4 matrix.
        transform_id: The node's parent transform, if it has one.
    """

    ijk_to_ras: np.ndarray
    transform_id: str | None

    @classmethod
    def of(cls, volume: Any, result: Result, is_flipped: bool) -> "Placement":
        """Note where a volume lies now.

        Args:
            volume: The volume node.
            result: What was made from it.
            is_flipped: Whether the node has its slices in the reverse of the file's order.

        Returns:
            The placement.
        """
        return cls(result.scan, is_flipped, ijk_to_ras(volume), volume.GetTransformNodeID())

    def fits(self, volume: Any) -> bool:
        """Say whether a volume still has the result's size.

        Args:
            volume: A volume node.
        """
        return volume.GetImageData() is not None and volume.GetImageData().GetDimensions() == self.dimensions

    def is_where(self, volume: Any) -> bool:
        """Say whether a volume still has this matrix and this transform.

        Args:
            volume: A volume node.
        """
        return self.transform_id == volume.GetTransformNodeID() and np.array_equal(self.ijk_to_ras, ijk_to_ras(volume))

    @cached_property
    def mm_to_ras(self) -> np.ndarray:
        """4 x 4: from a point of the result to the node's own RAS, before any transform."""
        return self.ijk_to_ras @ self.mm_to_ijk

    def to_world(self, points_mm: ArrayLike) -> np.ndarray:
        """Bring points of the result into the views.

        Args:
            points_mm: (3,) or (n, 3): (sweep, depth, lateral).

        Returns:
            (n, 3) in world RAS.
        """
        return transformed(applied(self.mm_to_ras, np.atleast_2d(points_mm)), self._transform, None)

    def from_world(self, points: ArrayLike) -> np.ndarray:
        """Bring points of the views into the result.

        Args:
            points: (3,) or (n, 3) in world RAS.

        Returns:
            (n, 3) in mm: (sweep, depth, lateral). They may lie outside the scan.
        """
        return applied(np.linalg.inv(self.mm_to_ras), transformed(np.atleast_2d(points), None, self._transform))

    @property
    def _transform(self) -> Any:
        return slicer.mrmlScene.GetNodeByID(self.transform_id) if self.transform_id else None
