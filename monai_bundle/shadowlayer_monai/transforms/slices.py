"""Cutting a warped training slice, with its labels, out of a case."""

from dataclasses import dataclass, fields

import numpy as np
import torch
from torch.nn import functional

from shadowlayer.core.labels import BOUNDARIES
from shadowlayer.inference.grid import COLUMN_MM, ROW_MM, SLICE_SIZE
from shadowlayer_monai.data.cases import UNKNOWN_GLAND, Case

ROWS = np.arange(SLICE_SIZE, dtype=np.float32)[:, None] + 0.5


@dataclass(eq=False)
class Slice:
    """`SLICE_SIZE` rows of any number of columns. Every field is `float32`, with the columns last.

    Attributes:
        boundaries: (3, columns) in rows; NaN where unknown. One at or past `floor` is only known to be below it.
        weights: (3, columns); how much to believe each.
        floor: How many rows of each column show the scan.
        contact: 1, 0, or NaN where unknown.
    """

    image: np.ndarray
    boundaries: np.ndarray
    weights: np.ndarray
    floor: np.ndarray
    contact: np.ndarray
    fibroglandular: np.ndarray
    fibroglandular_weight: np.ndarray

    @classmethod
    def black(cls, columns: int) -> "Slice":
        pixels, lines = (SLICE_SIZE, columns), (BOUNDARIES, columns)
        values = [
            (pixels, 0),
            (lines, np.nan),
            (lines, 0),
            (columns, SLICE_SIZE),
            (columns, 0),
            (pixels, 0),
            (pixels, 0),
        ]
        return cls(*(np.full(shape, value, np.float32) for shape, value in values))

    @property
    def columns(self) -> int:
        return len(self.floor)

    def paste(self, other: "Slice", left: int) -> None:
        """Copy `other` in from column `left`, as far as it fits."""
        count = min(other.columns, self.columns - left)
        for field in fields(self):
            getattr(self, field.name)[..., left : left + count] = getattr(other, field.name)[..., :count]


def piecewise(values: np.ndarray, knots: np.ndarray, mapped_knots: np.ndarray) -> np.ndarray:
    """Map depths through a different rising polyline in each column, which goes on straight past its last knot.

    The knots have shape (knots, columns); `values` has shape (any, columns) or (any, 1).
    """
    spans = np.diff(knots, axis=0)
    slopes = np.diff(mapped_knots, axis=0) / spans
    spans[-1] = np.inf
    return mapped_knots[0] + sum(
        slope * np.clip(values - start, 0, span) for start, span, slope in zip(knots, spans, slopes, strict=False)
    )


def boundaries_at(case: Case, lateral_mm: np.ndarray) -> np.ndarray:
    """(3, columns) in mm, for a case of one frame."""
    centres = (np.arange(case.image.shape[2]) + 0.5) * case.spacing_mm[2]
    lines = case.boundaries_mm[:, 0]
    smooth = np.array([np.interp(lateral_mm, centres, line) for line in lines], np.float32)
    return np.where(np.isfinite(smooth), smooth, lines[:, _nearest(case, lateral_mm)])


def _nearest(case: Case, lateral_mm: np.ndarray) -> np.ndarray:
    return np.clip((lateral_mm / case.spacing_mm[2]).astype(int), 0, case.image.shape[2] - 1)


def cut(case: Case, lateral_mm: np.ndarray, knots_mm: np.ndarray, knot_rows: np.ndarray) -> Slice:
    """Sample a case of one frame at the columns `lateral_mm`, bringing the depths `knots_mm` to `knot_rows`."""
    _, depth_mm, width_mm = np.multiply(case.image.shape, case.spacing_mm).astype(np.float32)
    source_mm = piecewise(ROWS, knot_rows, knots_mm)
    grid = np.stack(np.broadcast_arrays(lateral_mm / width_mm, source_mm / depth_mm), axis=-1, dtype=np.float32) * 2 - 1
    known = case.fibroglandular[0] != UNKNOWN_GLAND
    image = _sample([case.image[0] / np.float32(255)], grid, "bicubic")[0]
    gland, gland_known = _sample(
        [case.fibroglandular[0] * known / np.float32(UNKNOWN_GLAND - 1), known], grid, "nearest"
    )
    floor = np.minimum(piecewise(np.full((1, 1), depth_mm), knots_mm, knot_rows)[0], SLICE_SIZE)
    seen = (floor > ROWS) & (knot_rows[0] < ROWS)
    contact = case.contact[0, _nearest(case, lateral_mm)]
    return Slice(
        image=image.clip(0, 1) * seen,
        boundaries=piecewise(boundaries_at(case, lateral_mm), knots_mm, knot_rows),
        weights=np.repeat(np.array(case.weights[:BOUNDARIES], np.float32)[:, None], len(lateral_mm), axis=1),
        floor=floor,
        contact=contact,
        fibroglandular=gland,
        fibroglandular_weight=gland_known * seen * (contact == 1) * case.weights[-1],
    )


def _sample(planes: list[np.ndarray], grid: np.ndarray, mode: str) -> np.ndarray:
    stack = torch.from_numpy(np.array([planes], np.float32))
    return functional.grid_sample(stack, torch.from_numpy(grid)[None], mode, "border", align_corners=False)[0].numpy()


def random_columns(
    rng: np.random.RandomState, start_mm: float, stop_mm: float, *, most: int, stretch: float
) -> np.ndarray:
    """The centres of at most `most` columns in a random window, at a pitch near the working one, either way round."""
    pitch_mm = COLUMN_MM * np.exp(rng.uniform(-stretch, stretch))
    count = int(np.clip((stop_mm - start_mm) / pitch_mm - 0.5, 1, most))
    first_mm = start_mm + rng.uniform(0, max(0, stop_mm - start_mm - count * pitch_mm))
    return (first_mm + (np.arange(count) + 0.5) * pitch_mm).astype(np.float32)[:: rng.choice([1, -1])]


def random_crop(rng: np.random.RandomState, case: Case, *, most: int, stretch: float) -> Slice:
    """Crop and resize at about the true scale.

    Args:
        stretch: The natural logarithm of the largest change of scale.
    """
    lateral_mm = random_columns(rng, 0, case.image.shape[2] * case.spacing_mm[2], most=most, stretch=stretch)
    return random_warp(rng, case, lateral_mm, stretch=stretch)


def random_warp(
    rng: np.random.RandomState, case: Case, lateral_mm: np.ndarray, *, stretch: float, swell: np.ndarray | float = 0
) -> Slice:
    """Give each depth band a thickness of its own that drifts sideways.

    Args:
        swell: For each column, the logarithm of a further scale of all that is under the skin.
    """
    bands_mm = np.array([2, *rng.uniform(4, 14, 3), 30], np.float32)[:, None]
    phase = np.arange(len(lateral_mm)) * rng.uniform(0.02, 0.1, (5, 1)) + rng.uniform(0, 7, (5, 1))
    log_scale = rng.uniform(-0.7, 0.7) + rng.uniform(-0.8, 0.8, (5, 1)) + rng.uniform(0, 0.7, (5, 1)) * np.sin(phase)
    log_scale[0] = rng.uniform(-0.5, 0.5)
    band_rows = bands_mm / ROW_MM * np.exp(stretch * log_scale)
    band_rows[1:] *= np.exp(swell)
    margin = rng.uniform(0, 10) if rng.uniform() < 0.05 else 0
    knots_mm, knot_rows = (
        np.cumsum(np.pad(np.broadcast_to(bands, phase.shape), ((1, 0), (0, 0))), axis=0, dtype=np.float32)
        for bands in (bands_mm, band_rows)
    )
    return cut(case, lateral_mm, knots_mm, knot_rows + np.float32(margin))
