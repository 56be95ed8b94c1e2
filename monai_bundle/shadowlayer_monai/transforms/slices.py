"""A training slice with its labels, and the base of the transforms that alter one."""

from collections.abc import Collection, Hashable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from monai.config import KeysCollection
from monai.transforms import MapTransform, RandomizableTransform
from torch.nn import functional

from shadowlayer.resampling import resize_plane
from shadowlayer.training_api import BOUNDARIES

Item = dict[Hashable, Any]


@dataclass(eq=False)
class Slice:
    """An image and its labels. Every field is `float32` with the scan lines last, and depths are in rows.

    Attributes:
        image: (rows, lines), from 0 to 1.
        field_of_view: Like `image`: 0 on black margins, which stay black whatever is done to the rest.
        boundaries: (3, lines); NaN where unknown. One at or past `floor` is only known to be below it.
        weights: (3, lines): how much to believe each boundary.
        floor: (lines,): how many rows show the scan.
        contact: (lines,): 1, 0, or NaN where unknown.
        skin: (lines,): the skin's surface; NaN where unknown.
        implant: (lines,): 1 where an implant lies under the third boundary, 0 where none does, NaN where unknown.
        fibroglandular: Like `image`: the share of each pixel.
        fibroglandular_weight: Like `image`: how much to believe that share.
    """

    image: np.ndarray
    field_of_view: np.ndarray
    boundaries: np.ndarray
    weights: np.ndarray
    floor: np.ndarray
    contact: np.ndarray
    skin: np.ndarray
    implant: np.ndarray
    fibroglandular: np.ndarray
    fibroglandular_weight: np.ndarray

    @classmethod
    def black(cls, rows: int, lines: int) -> "Slice":
        """Make a slice without contact.

        Args:
            rows: Its height.
            lines: Its width.

        Returns:
            The slice.
        """
        planes = {name: np.zeros((rows, lines), np.float32) for name in _PLANES}
        return cls(
            boundaries=np.full((BOUNDARIES, lines), np.nan, np.float32),
            weights=np.zeros((BOUNDARIES, lines), np.float32),
            floor=np.full(lines, rows, np.float32),
            contact=np.zeros(lines, np.float32),
            skin=np.full(lines, np.nan, np.float32),
            implant=np.zeros(lines, np.float32),
            **planes,
        )

    @classmethod
    def from_item(cls, image: Any, label: Mapping[str, np.ndarray]) -> "Slice":
        """Join the two entries of a transform's dictionary.

        Args:
            image: (1, rows, lines), as an array or a tensor.
            label: The other fields.

        Returns:
            A slice that shares their arrays.
        """
        return cls(np.asarray(image)[0], **label)

    @property
    def label(self) -> dict[str, np.ndarray]:
        """Every field but the image."""
        return {name: value for name, value in vars(self).items() if name != "image"}

    @property
    def lines(self) -> int:
        """The number of scan lines."""
        return len(self.floor)

    @property
    def rows(self) -> np.ndarray:
        """The depth of the middle of each row, (rows, 1)."""
        return np.arange(len(self.image), dtype=np.float32)[:, None] + 0.5

    def paste(self, other: "Slice", left: int) -> None:
        """Copy another slice in, as far as it fits.

        Args:
            other: A slice of the same height.
            left: The scan line at which it begins.
        """
        count = min(other.lines, self.lines - left)
        for name, values in vars(other).items():
            getattr(self, name)[..., left : left + count] = values[..., :count]

    def shift_rows(self, source_rows: np.ndarray) -> None:
        """Move the pixels along their scan lines. The caller moves the depths.

        Args:
            source_rows: (rows, lines): the depth from which each pixel is taken.
        """
        across = (np.arange(self.lines) + 0.5) / self.lines
        self.image = sample_plane(self.image, source_rows / len(self.image), across, "bicubic").clip(0, 1)
        nearest = source_rows.astype(int).clip(0, len(self.image) - 1) * self.lines + np.arange(self.lines)
        for name in _PLANES[1:]:
            setattr(self, name, getattr(self, name).take(nearest))


_PLANES = ("image", "field_of_view", "fibroglandular", "fibroglandular_weight")


class RandSliceTransform(RandomizableTransform, MapTransform):
    """The base of the transforms that alter a training slice with some probability. Subclasses write `_alter`.

    Args:
        keys: The key of the image, which is (1, rows, lines).
        prob: The probability of altering a slice.
        kinds: The kinds of slice to alter, as `RandLayerSliced` names them. By default, all.
        label_key: The key of the dictionary that holds the other fields of `Slice`.
    """

    def __init__(
        self, keys: KeysCollection, prob: float = 0.1, kinds: Collection[str] | None = None, label_key: str = "label"
    ) -> None:
        MapTransform.__init__(self, keys)
        RandomizableTransform.__init__(self, prob)
        self.kinds = kinds
        self.label_key = label_key

    def __call__(self, data: Item) -> Item:
        """Alter the image and the labels in `data`, whose arrays may be overwritten, and return both."""
        self.randomize(None)
        if not self._do_transform or (self.kinds is not None and data["kind"] not in self.kinds):
            return data
        (key,) = self.keys
        piece = Slice.from_item(data[key], data[self.label_key])
        self._alter(piece)
        return {**data, key: piece.image[None].astype(np.float32, copy=False), self.label_key: piece.label}

    def _alter(self, piece: Slice) -> None:
        """Alter a slice in place, drawing from `self.R`.

        Args:
            piece: The slice.
        """
        raise NotImplementedError

    def wave(self, shape: tuple[int, ...], knots: tuple[int, int]) -> np.ndarray:
        """Draw smooth noise with a standard deviation of about 1.

        Args:
            shape: (rows, lines) of the result.
            knots: How many independent values it has down and across.

        Returns:
            The noise.
        """
        return resize_plane(self.R.standard_normal(knots), shape)

    def lateral_wave(self, piece: Slice, period: int) -> np.ndarray:
        """Draw smooth noise along the probe.

        Args:
            piece: The slice that it is for.
            period: The number of scan lines between independent values.

        Returns:
            (lines,).
        """
        return self.wave((1, piece.lines), (1, piece.lines // period + 2))[0]


def sample_plane(plane: np.ndarray, down: np.ndarray, across: np.ndarray, mode: str) -> np.ndarray:
    """Interpolate a 2D array, repeating its border.

    Args:
        plane: The array.
        down: (rows, lines): where to sample, as shares of its height.
        across: (lines,): likewise, of its width.
        mode: `"nearest"`, `"bilinear"` or `"bicubic"`.

    Returns:
        `float32`, (rows, lines).
    """
    grid = 2 * np.stack(np.broadcast_arrays(across, down), axis=-1, dtype=np.float32) - 1
    image = torch.from_numpy(np.array(plane, np.float32))[None, None]
    return functional.grid_sample(image, torch.from_numpy(grid)[None], mode, "border", align_corners=False)[
        0, 0
    ].numpy()


def filled(lines: np.ndarray, known: np.ndarray) -> np.ndarray:
    """Bridge the gaps in some boundaries.

    Args:
        lines: (boundaries, lines).
        known: (lines,): the scan lines to interpolate between.

    Returns:
        The boundaries without gaps.
    """
    places = np.arange(len(known))
    return np.array([np.interp(places, places[known], line[known]) for line in lines], np.float32)
