"""What every format's decoder returns."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from shadowlayer.core.acquisition import Acquisition
from shadowlayer.core.flags import Flag
from shadowlayer.core.geometry import FileGrid
from shadowlayer.errors import InputError, SpacingError

MAX_VALUES = 1_000_000_000
_LUMA = np.array([0.299, 0.587, 0.114], np.float32)


@dataclass(frozen=True, eq=False)
class Decoded:
    """Attributes:
    array: Grey values, slowest axis first.
    spacing_mm: As the header states it, fastest axis first; None where it states none.
    top: The file axis that runs down the screen and whether it is reversed, where the format says so.
    top_is_certain: Whether the scanner is known to store the skin there.
    is_clip: Whether the file says that its slowest axis is time.
    before, after: The voxels along each file axis that the file says are no part of the scan.
    states_grid: Whether other programs place the file by `grid`. If not, it takes the spacing that is measured with.
    spacing_problem: Why `spacing_mm` is None and the mend, where the format has more to say than others.
    """

    array: np.ndarray
    grid: FileGrid
    spacing_mm: tuple[float, ...] | None
    top: tuple[int, bool] | None = None
    is_clip: bool = False
    is_dicom: bool = False
    top_is_certain: bool = False
    before: tuple[int, ...] = (0, 0, 0)
    after: tuple[int, ...] = (0, 0, 0)
    states_grid: bool = True
    spacing_problem: SpacingError | None = None
    flags: tuple[Flag, ...] = ()
    acquisition: Acquisition = field(default_factory=Acquisition)


def check_size(size: Sequence[int], *, channels: int = 1) -> None:
    """Refuse from the header alone what is too large, or is no single picture or volume."""
    text = " x ".join(map(str, size))
    if math.prod(size[3:]) > 1 or channels > 4:
        raise InputError(f"it holds a series of {text} images, not one picture or volume")
    if sum(length > 1 for length in size) < 2:
        raise InputError(f"its size, {text}, is not that of an image")
    if math.prod(size) * channels > MAX_VALUES:
        raise InputError(f"its size, {text}, is above the limit of {MAX_VALUES:,} values")


def one_of_copies(volumes: np.ndarray) -> np.ndarray:
    """Grey that was stored as colour along a first axis which the header does not explain."""
    if any(not np.array_equal(volumes[0], other) for other in volumes[1:3]):
        raise InputError(f"it holds a series of {len(volumes)} images, not one picture or volume")
    return volumes[0].copy() if len(volumes) > 1 else volumes[0]


def to_grey(colour: np.ndarray) -> np.ndarray:
    """Drop a trailing axis of grey, grey and alpha, RGB or RGBA. Grey that was stored as colour is unchanged."""
    if colour.shape[-1] < 3:
        return colour[..., 0].copy()
    if colour.ndim == 3:
        return to_grey(colour[None])[0]
    grey = np.empty(colour.shape[:-1], colour.dtype)
    for target, plane in zip(grey, colour, strict=True):
        luma = plane[..., :3] @ _LUMA
        target[...] = luma if colour.dtype.kind == "f" else np.rint(luma)
    return grey
