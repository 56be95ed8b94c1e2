"""A scan in beam order, and the way back to the grid of its file."""

from dataclasses import dataclass, field, replace

import numpy as np

from shadowlayer.io.acquisition import Acquisition

Triple = tuple[float, float, float]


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


@dataclass(frozen=True)
class Geometry:
    """How a file's axes map to a scan's.

    Attributes:
        axes: The file axes (0 is the fastest) along the sweep, the depth and the probe. A 2D file sweeps along 2.
        depth_reversed: Whether the file has the skin at the last index.
    """

    grid: FileGrid
    axes: tuple[int, int, int] = (2, 1, 0)
    depth_reversed: bool = False

    @property
    def shape(self) -> tuple[int, int, int]:
        """Voxels along (sweep, depth, lateral)."""
        sweep, depth, lateral = ((*self.grid.size, 1)[axis] for axis in self.axes)
        return sweep, depth, lateral

    def beam_view(self, file_array: np.ndarray) -> np.ndarray:
        """A (sweep, depth, lateral) view of an array in the file's order. Writing to it writes to that array."""
        volume = file_array if file_array.ndim == 3 else file_array[None]
        view = volume.transpose([2 - axis for axis in self.axes])
        return view[:, ::-1] if self.depth_reversed else view

    def resized(self, shape: tuple[int, ...]) -> "Geometry":
        """The same space, divided into (sweep, depth, lateral) = `shape` voxels."""
        grid = self.grid
        size = tuple(shape[self.axes.index(axis)] for axis in range(len(grid.size)))
        spacing = np.multiply(grid.spacing, grid.size) / size
        origin = grid.origin + np.reshape(grid.direction, (len(size), -1)) @ (spacing - grid.spacing) / 2
        return replace(self, grid=FileGrid(size, tuple(spacing.tolist()), tuple(origin.tolist()), grid.direction))


@dataclass(frozen=True, eq=False)
class Scan:
    """Grey values whose columns are beams.

    Attributes:
        voxels: Shape (sweep, depth, lateral), with the skin at depth 0. A picture has one frame.
        spacing_mm: In the same order, or None when unknown. A picture's sweep spacing means nothing.
        name: The file's name less its image suffix.
        source_key: A digest of the file's path, which tells two files of one name apart.
        spacing_problem: Why `spacing_mm` is None.
        warnings: Doubts about the file that belong in the result.
        is_clip: Whether the frames follow each other in time, or may: nothing says how far apart they lie.
    """

    voxels: np.ndarray
    spacing_mm: Triple | None
    geometry: Geometry
    name: str = "scan"
    source_key: str | None = None
    spacing_problem: str = "the spacing is unknown"
    warnings: tuple[str, ...] = ()
    is_clip: bool = False
    acquisition: Acquisition = field(default_factory=Acquisition)

    @classmethod
    def from_array(cls, voxels: np.ndarray, spacing_mm: Triple, *, name: str = "scan") -> "Scan":
        """Wrap a (sweep, depth, lateral) array that has the skin at depth 0."""
        return cls(voxels, spacing_mm, Geometry(FileGrid.upright(voxels.shape[::-1], spacing_mm[::-1])), name)

    @property
    def is_picture(self) -> bool:
        return len(self.voxels) == 1
