"""A scan in beam order, and the way back to the grid of its file."""

from dataclasses import dataclass, field

import numpy as np

from shadowlayer.core.acquisition import Acquisition
from shadowlayer.core.flags import Flag
from shadowlayer.core.geometry import FileGrid, Geometry, Triple
from shadowlayer.errors import InputError, SpacingError


@dataclass(frozen=True, eq=False)
class Scan:
    """Grey values whose columns are beams.

    Attributes:
        voxels: Shape (sweep, depth, lateral), with the skin at depth 0. A picture has one frame.
        spacing_mm: In the same order, or None when unknown. A picture's sweep spacing means nothing.
        name: The file's name less its image suffix.
        source_key: A digest of the file's path, which tells two files of one name apart.
        spacing_problem: Why `spacing_mm` is None.
        flags: Doubts about the file that belong in the result.
        is_clip: Whether the frames follow each other in time, or may: nothing says how far apart they lie.
        top_is_assumed: Whether this is a picture whose skin is at depth 0 only because that is the custom.
    """

    voxels: np.ndarray
    spacing_mm: Triple | None
    geometry: Geometry
    name: str = "scan"
    source_key: str | None = None
    spacing_problem: SpacingError = field(default_factory=lambda: SpacingError("the spacing is unknown"))
    flags: tuple[Flag, ...] = ()
    is_clip: bool = False
    acquisition: Acquisition = field(default_factory=Acquisition)
    top_is_assumed: bool = False

    @classmethod
    def from_array(cls, voxels: np.ndarray, spacing_mm: Triple, *, name: str = "scan") -> "Scan":
        """Wrap a (sweep, depth, lateral) array that has the skin at depth 0. A picture is `pixels[None]`."""
        if voxels.ndim != 3 or np.shape(spacing_mm) != (3,):
            raise InputError(f"a scan has three axes and three spacings, not {voxels.ndim} and {np.size(spacing_mm)}")
        return cls(voxels, spacing_mm, Geometry(FileGrid.upright(voxels.shape[::-1], spacing_mm[::-1])), name)

    @property
    def is_2d(self) -> bool:
        return len(self.voxels) == 1
