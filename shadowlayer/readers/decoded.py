"""What every format's decoder returns, and the checks that all of them make."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from shadowlayer.core.acquisition import Acquisition
from shadowlayer.core.flags import Flag
from shadowlayer.core.geometry import FileGrid
from shadowlayer.errors import InputError, SpacingError
from shadowlayer.readers.colour import sample_frames, to_grey

MAX_VALUES = 1_000_000_000
"""The most that a file may hold: about five full volumes."""

_MAX_CHANNELS = 4


@dataclass(frozen=True, eq=False)
class Decoded:
    """A file's grey values and header, before anything is decided about where the skin is.

    Attributes:
        array: Shape (z, y, x) or (y, x).
        grid: As the header states it.
        spacing_mm: As the header states it, fastest axis first; None where it states none.
        top: The file axis that runs down the screen and whether it is reversed, where the format says so.
        is_clip: Whether the file says that its slowest axis is time.
        is_dicom: Whether a scanner may have written the header itself.
        top_is_certain: Whether the skin is known to lie at `top`.
        before: The voxels at the start of each file axis that the file says are no part of the scan.
        after: The same at the end of each file axis.
        states_grid: Whether other programs place the file by `grid`. If not, it takes the spacing that is used.
        spacing_problem: Why `spacing_mm` is None and the remedy, where the format has more to say than others.
        flags: Cautions about the file.
        acquisition: What the header says of how the scan was taken.
        colour_samples: If the file is in colour, a few of its frames as RGB, of shape (samples, y, x, 3).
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
    colour_samples: np.ndarray | None = None


def check_size(size: Sequence[int], *, channels: int = 1) -> None:
    """Refuse, from the header alone, what is too large or is no single image.

    Args:
        size: Voxels along each axis, fastest axis first.
        channels: Values in each voxel.

    Raises:
        InputError: With the size and what is wrong with it.
    """
    text = " x ".join(map(str, size))
    if math.prod(size[3:]) > 1 or channels > _MAX_CHANNELS:
        raise InputError(f"it holds a series of {text} images, not one 2D image or volume")
    if sum(length > 1 for length in size) < 2:
        raise InputError(f"its size, {text}, is not that of an image")
    if math.prod(size) * channels > MAX_VALUES:
        raise InputError(f"its size, {text}, is above the limit of {MAX_VALUES:,} values")


def merge_channels(values: np.ndarray, *, is_colour: bool) -> tuple[np.ndarray, np.ndarray | None]:
    """Reduce one to four values in each voxel to one grey value.

    Args:
        values: Shape (z, y, x, channels) or (y, x, channels).
        is_colour: Whether the header allows three or four channels to be RGB. If not, they must be copies.

    Returns:
        The grey values, without the last axis, and `Decoded.colour_samples`.

    Raises:
        InputError: If the channels are different images.
    """
    first, *others = np.moveaxis(values, -1, 0)
    if is_colour and len(others) > 1:
        return to_grey(values), sample_frames(values)
    # The second of two channels, like the fourth of four, may be opacity.
    is_opaque = len(others) == 1 and others[0].min() == others[0].max()
    if not is_opaque and any(not np.array_equal(first, other, equal_nan=True) for other in others[:2]):
        raise InputError(f"it holds a series of {values.shape[-1]} different images, not one 2D image or volume")
    return first.copy() if others else first, None
