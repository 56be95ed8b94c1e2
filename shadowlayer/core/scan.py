"""A scan in beam order, and the way back to the grid of its file."""

from dataclasses import dataclass, field

import numpy as np

from shadowlayer.core.acquisition import Acquisition
from shadowlayer.core.flags import Flag
from shadowlayer.core.geometry import FileGrid, Geometry, Triple
from shadowlayer.errors import InputError, SpacingError


@dataclass(frozen=True, eq=False)
class Scan:
    """A B-mode image whose second axis runs along the scan lines. `read` and `Scan.from_array` make one.

    Attributes:
        voxels: Finite grey values in any range, of shape (sweep, depth, lateral), with the skin at depth 0.
            A 2D image has one frame.
        spacing_mm: In the same order, or None when unknown. A 2D image's sweep spacing means nothing.
        geometry: Where the voxels lie in their file.
        name: The file's name less its image suffix.
        spacing_problem: Why `spacing_mm` is None.
        flags: Cautions about the file that belong in the result.
        is_clip: Whether the frames follow each other in time, or may: nothing says how far apart they lie.
        acquisition: What the file says of how the scan was taken.
        top_is_assumed: Whether this is a 2D image whose skin is at depth 0 only because that is the custom.
        colour_samples: If the file is in colour, a few of its whole frames as RGB, of shape (samples, y, x, 3).
    """

    voxels: np.ndarray
    spacing_mm: Triple | None
    geometry: Geometry
    name: str = "scan"
    spacing_problem: SpacingError = field(default_factory=lambda: SpacingError("the spacing is unknown"))
    flags: tuple[Flag, ...] = ()
    is_clip: bool = False
    acquisition: Acquisition = field(default_factory=Acquisition)
    top_is_assumed: bool = False
    colour_samples: np.ndarray | None = None

    @classmethod
    def from_array(cls, voxels: np.ndarray, spacing_mm: Triple, *, name: str = "scan") -> "Scan":
        """Wrap an array that is already in beam order.

        Args:
            voxels: Shape (sweep, depth, lateral), with the skin at depth 0. A 2D image is `pixels[None]`.
                NaN counts as black, as it does in files.
            spacing_mm: In the same order.
            name: What the report calls it.

        Returns:
            The scan, on an upright grid at the origin.

        Raises:
            InputError: If there are not three axes and three spacings.

        Example:
            >>> image = Scan.from_array(np.zeros((1, 400, 500)), (1.0, 0.1, 0.08))
            >>> image.is_2d, image.geometry.grid.size
            (True, (500, 400, 1))
        """
        if voxels.ndim != 3 or np.shape(spacing_mm) != (3,):
            raise InputError(f"a scan has three axes and three spacings, not {voxels.ndim} and {np.size(spacing_mm)}")
        grid = FileGrid.upright(voxels.shape[::-1], spacing_mm[::-1])
        return cls(fill_non_finite(voxels), spacing_mm, Geometry(grid), name)

    @property
    def is_2d(self) -> bool:
        """Whether it has a single frame."""
        return len(self.voxels) == 1


def fill_non_finite(array: np.ndarray) -> np.ndarray:
    """Make NaN and infinity black. Some tools store the space outside the scan so.

    Args:
        array: Grey values of any shape. It is not changed.

    Returns:
        A copy that has the lowest finite value in their place, or `array` itself if there are none.

    Example:
        >>> fill_non_finite(np.array([5.0, np.nan, 2.0])).tolist()
        [5.0, 2.0, 2.0]
    """
    with np.errstate(all="ignore"):
        if array.dtype.kind != "f" or np.isfinite(array.sum()):
            return array
    finite = np.isfinite(array)
    black = array.min(where=finite, initial=np.inf) if finite.any() else 0
    return np.where(finite, array, black)
