"""What every format's decoder returns."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from shadowlayer.errors import InputError
from shadowlayer.io.scan import FileGrid

MAX_VALUES = 1_000_000_000
_LUMA = np.array([0.299, 0.587, 0.114], np.float32)


@dataclass(frozen=True, eq=False)
class Decoded:
    """Attributes:
    array: Grey values, slowest axis first.
    spacing_mm: As the header states it, fastest axis first; None where it states none.
    top: The file axis that runs down the screen and whether it is reversed, where the format says so.
    is_clip: Whether the file says that its slowest axis is time.
    """

    array: np.ndarray
    grid: FileGrid
    spacing_mm: tuple[float, ...] | None
    top: tuple[int, bool] | None = None
    is_clip: bool = False


def check_size(size: Sequence[int], *, channels: int = 1) -> None:
    """Refuse from the header alone what is too large, or is no single picture or volume."""
    text = " x ".join(map(str, size))
    if math.prod(size[3:]) > 1 or channels > 4:
        raise InputError(f"it holds a series of {text} images, not one picture or volume")
    if sum(length > 1 for length in size) < 2:
        raise InputError(f"its size, {text}, is not that of an image")
    if math.prod(size) * channels > MAX_VALUES:
        raise InputError(f"its size, {text}, is above the limit of {MAX_VALUES:,} values")


def to_grey(colour: np.ndarray) -> np.ndarray:
    """Drop a trailing axis of grey, grey and alpha, RGB or RGBA. Grey that was stored as colour is unchanged."""
    if colour.shape[-1] < 3:
        return np.ascontiguousarray(colour[..., 0])
    grey = np.empty(colour.shape[:-1], colour.dtype)
    for target, plane in zip(grey, colour, strict=True):
        luma = plane[..., :3] @ _LUMA
        target[...] = luma if colour.dtype.kind == "f" else np.rint(luma)
    return grey
