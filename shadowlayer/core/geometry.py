"""The grid of a file, and how its axes map to those of a scan.

Two orders of axes meet here. A file's is (x, y, z), fastest axis first, as headers list them; its array has them in
reverse. A scan's, the beam order, is (sweep, depth, lateral), with the skin at depth 0.
"""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike

WHOLE_BREAST_WIDTH_MM = 100.0
"""An image is taken for a whole-breast slice from this width up. Hand-held probes are about 60 mm wide at most."""

Triple = tuple[float, float, float]
"""One number for each of three axes."""

Box = tuple[slice, slice, slice]
"""A block of the input's voxels in beam order. Each slice has a start and a stop."""

RAS_TO_LPS = np.diag([-1.0, -1.0, 1.0, 1.0])
"""4 x 4, and its own inverse. NIfTI, MONAI and 3D Slicer work in RAS; DICOM and ITK in LPS."""


@dataclass(frozen=True)
class FileGrid:
    """A 2D or 3D grid as its header states it, in ITK's terms.

    Label maps are written with this header even when it is a placeholder, so that they overlay their input.

    Attributes:
        size: Voxels along each axis, fastest axis first.
        spacing: The step along each axis, in mm if the header can be believed.
        origin: The centre of the first voxel, in LPS.
        direction: A square matrix, row after row, whose columns are the unit vectors of the axes in LPS.

    Example:
        >>> grid = FileGrid.upright((4, 3, 2), (0.5, 0.25, 2.0))
        >>> (grid.affine @ (1, 2, 1, 1)).tolist()
        [0.5, 0.5, 2.0, 1.0]
        >>> (grid.ras_affine @ (1, 2, 1, 1)).tolist()
        [-0.5, -0.5, 2.0, 1.0]
    """

    size: tuple[int, ...]
    spacing: tuple[float, ...]
    origin: tuple[float, ...]
    direction: tuple[float, ...]

    @classmethod
    def upright(cls, size: tuple[int, ...], spacing: tuple[float, ...]) -> "FileGrid":
        """Make a grid that starts at the origin and runs along the axes of LPS.

        Args:
            size: Voxels along two or three axes, fastest axis first.
            spacing: The step along each, in mm.

        Returns:
            The grid.
        """
        return cls(size, spacing, (0.0,) * len(size), as_tuple(np.eye(len(size))))

    @classmethod
    def from_ras_affine(cls, size: tuple[int, ...], ras_affine: np.ndarray) -> "FileGrid":
        """Make a grid from a matrix as NIfTI, MONAI and 3D Slicer give it.

        Args:
            size: Voxels along two or three axes, fastest axis first.
            ras_affine: 4 x 4, from an (x, y, z, 1) index to RAS in mm.

        Returns:
            The grid. As in ITK, a step of 0 becomes 1, and axes that span no space become upright.
        """
        count = len(size)
        affine = RAS_TO_LPS @ ras_affine
        spacing = np.linalg.norm(affine[:3, :count], axis=0)
        spacing[spacing == 0] = 1
        direction = affine[:count, :count] / spacing
        if abs(np.linalg.det(direction)) < 1e-3:
            direction = np.eye(count)
        return cls(size, as_tuple(spacing), as_tuple(affine[:count, 3]), as_tuple(direction))

    @property
    def affine(self) -> np.ndarray:
        """4 x 4: from an (x, y, z, 1) index to LPS in mm."""
        count = len(self.size)
        matrix = np.eye(4)
        matrix[:count, :count] = np.reshape(self.direction, (count, count)) * self.spacing
        matrix[:count, 3] = self.origin
        return matrix

    @property
    def ras_affine(self) -> np.ndarray:
        """4 x 4: from an (x, y, z, 1) index to RAS in mm, which 3D Slicer calls IJK to RAS."""
        return RAS_TO_LPS @ self.affine


@dataclass(frozen=True)
class Geometry:
    """How a file's axes map to a scan's.

    Attributes:
        grid: The file's whole grid.
        axes: The file axes (0 is the fastest) along the sweep, the depth and the probe. A 2D file sweeps along 2.
        depth_reversed: Whether the file has the skin at the last index.
        before: How many voxels at the start of each file axis lie outside the scan: padding, or a screen's text.
        after: The same at the end of each file axis.

    Example:
        >>> upside_down = Geometry(FileGrid.upright((2, 3), (1.0, 1.0)), depth_reversed=True)
        >>> upside_down.beam_view(np.array([[1, 2], [3, 4], [5, 6]])).tolist()
        [[[5, 6], [3, 4], [1, 2]]]
    """

    grid: FileGrid
    axes: tuple[int, int, int] = (2, 1, 0)
    depth_reversed: bool = False
    before: tuple[int, ...] = (0, 0, 0)
    after: tuple[int, ...] = (0, 0, 0)

    @property
    def window(self) -> tuple[slice, ...]:
        """Where the scan lies along each of three file axes, fastest first."""
        sizes = (*self.grid.size, 1)
        return tuple(slice(self.before[axis], sizes[axis] - self.after[axis]) for axis in range(3))

    @property
    def shape(self) -> tuple[int, int, int]:
        """Voxels along (sweep, depth, lateral)."""
        sweep, depth, lateral = (self.window[axis].stop - self.window[axis].start for axis in self.axes)
        return sweep, depth, lateral

    @property
    def beam_to_file(self) -> np.ndarray:
        """4 x 4: from a (sweep, depth, lateral, 1) index of the scan to an (x, y, z, 1) index of the file."""
        matrix = np.zeros((4, 4))
        matrix[self.axes, range(3)] = 1
        matrix[:, 3] = (*self.before, 1)
        if self.depth_reversed:
            depth_axis = self.axes[1]
            matrix[depth_axis, 1] = -1
            matrix[depth_axis, 3] = self.window[depth_axis].stop - 1
        return matrix

    def beam_view(self, file_array: np.ndarray) -> np.ndarray:
        """View an array of the file's as the scan lies.

        Args:
            file_array: Shape (z, y, x) or (y, x), of the whole grid.

        Returns:
            Shape (sweep, depth, lateral), less the margins. Writing to it writes to `file_array`.
        """
        volume = file_array if file_array.ndim == 3 else file_array[None]
        view = volume[self.window[::-1]].transpose([2 - axis for axis in self.axes])
        return view[:, ::-1] if self.depth_reversed else view

    def cropped(self, box: tuple[slice, ...]) -> "Geometry":
        """Leave more of the file outside the scan.

        Args:
            box: What to keep, as three slices in beam order.

        Returns:
            The geometry of `beam_view(array)[box]`.
        """
        before = list(self.before)
        after = list(self.after)
        for axis, part, length in zip(self.axes, box, self.shape, strict=True):
            start, stop, _ = part.indices(length)
            is_reversed = axis == self.axes[1] and self.depth_reversed
            before[axis] += length - stop if is_reversed else start
            after[axis] += start if is_reversed else length - stop
        return replace(self, before=tuple(before), after=tuple(after))

    def resized(self, shape: tuple[int, ...]) -> "Geometry":
        """Divide the same space into other voxels.

        Args:
            shape: How many the scan gets along (sweep, depth, lateral).

        Returns:
            A geometry whose scan has the same corners in LPS. Its margins are rounded up to whole voxels.
        """
        count = len(self.grid.size)
        file_order = np.argsort(self.axes)
        inside = np.array(shape)[file_order]
        scale = np.array(self.shape)[file_order] / inside
        before = np.ceil(self.before / scale).astype(int)
        after = np.ceil(self.after / scale).astype(int)
        first_centre = self.before - before * scale + (scale - 1) / 2
        direction = np.reshape(self.grid.direction, (count, count))
        grid = FileGrid(
            size=as_tuple((before + inside + after)[:count]),
            spacing=as_tuple(self.grid.spacing * scale[:count]),
            origin=as_tuple(self.grid.origin + direction @ (self.grid.spacing * first_centre[:count])),
            direction=self.grid.direction,
        )
        return replace(self, grid=grid, before=as_tuple(before), after=as_tuple(after))


def as_tuple(values: ArrayLike) -> tuple:
    """Flatten an array to plain numbers, which compare as a whole and can be stored as JSON.

    Args:
        values: Of any shape.

    Returns:
        Its numbers in C order.
    """
    return tuple(np.ravel(values).tolist())
