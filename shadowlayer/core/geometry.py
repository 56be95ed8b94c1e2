"""The grid of a file, and how its axes map to those of a scan."""

from dataclasses import dataclass, replace

import numpy as np

Triple = tuple[float, float, float]
Box = tuple[slice, slice, slice]
"""A block of the input's voxels in beam order. Each slice has a start and a stop."""

RAS_TO_LPS = np.diag([-1.0, -1.0, 1.0, 1.0])
"""4 x 4, and its own inverse. NIfTI, MONAI and 3D Slicer work in RAS; DICOM and ITK in LPS."""


@dataclass(frozen=True)
class FileGrid:
    """A 2D or 3D grid as its header states it, in ITK's terms: fastest axis first, LPS, row-major direction.

    Label maps are written with this header even when it is a placeholder, so that they overlay their input.
    """

    size: tuple[int, ...]
    spacing: tuple[float, ...]
    origin: tuple[float, ...]
    direction: tuple[float, ...]

    @classmethod
    def upright(cls, size: tuple[int, ...], spacing: tuple[float, ...]) -> "FileGrid":
        return cls(size, spacing, (0.0,) * len(size), tuple(np.eye(len(size)).ravel().tolist()))

    @classmethod
    def from_ras_affine(cls, size: tuple[int, ...], ras_affine: np.ndarray) -> "FileGrid":
        """The inverse of `ras_affine`, for a 3D grid."""
        affine = RAS_TO_LPS @ ras_affine
        spacing = np.linalg.norm(affine[:3, :3], axis=0)
        direction = affine[:3, :3] / spacing
        return cls(size, tuple(spacing.tolist()), tuple(affine[:3, 3].tolist()), tuple(direction.ravel().tolist()))

    @property
    def affine(self) -> np.ndarray:
        """4 x 4: from an (x, y, z, 1) index to LPS in mm."""
        count, matrix = len(self.size), np.eye(4)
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
        axes: The file axes (0 is the fastest) along the sweep, the depth and the probe. A 2D file sweeps along 2.
        depth_reversed: Whether the file has the skin at the last index.
        before, after: How many voxels along each file axis lie outside the scan: padding, or a screen's text.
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
            matrix[self.axes[1], [1, 3]] = -1, self.window[self.axes[1]].stop - 1
        return matrix

    def beam_view(self, file_array: np.ndarray) -> np.ndarray:
        """A (sweep, depth, lateral) view of an array in the file's order. Writing to it writes to that array."""
        volume = file_array if file_array.ndim == 3 else file_array[None]
        view = volume[self.window[::-1]].transpose([2 - axis for axis in self.axes])
        return view[:, ::-1] if self.depth_reversed else view

    def cropped(self, box: tuple[slice, ...]) -> "Geometry":
        """The geometry of `beam_view(array)[box]`."""
        before, after = list(self.before), list(self.after)
        for axis, part, length in zip(self.axes, box, self.shape, strict=True):
            start, stop, _ = part.indices(length)
            if axis == self.axes[1] and self.depth_reversed:
                start, stop = length - stop, length - start
            before[axis] += start
            after[axis] += length - stop
        return replace(self, before=tuple(before), after=tuple(after))

    def resized(self, shape: tuple[int, ...]) -> "Geometry":
        """The same space, with the scan divided into (sweep, depth, lateral) = `shape` voxels."""
        grid, order = self.grid, np.argsort(self.axes)
        inside = np.array(shape)[order]
        scale = np.array(self.shape)[order] / inside
        before, after = (np.ceil(margin / scale).astype(int) for margin in (self.before, self.after))
        first_centre = self.before - before * scale + (scale - 1) / 2
        count = len(grid.size)
        origin = grid.origin + np.reshape(grid.direction, (count, -1)) @ (grid.spacing * first_centre[:count])
        parts = ((before + inside + after)[:count], grid.spacing * scale[:count], origin)
        size, spacing, origin = (tuple(part.tolist()) for part in parts)
        grid = FileGrid(size, spacing, origin, grid.direction)
        return replace(self, grid=grid, before=tuple(before.tolist()), after=tuple(after.tolist()))
