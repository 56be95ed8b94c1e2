"""Cutting a training slice out of a case: the layer paper's random crop and resize."""

import numpy as np
from monai.config import KeysCollection
from monai.transforms import MapTransform, Randomizable

from shadowlayer.training_api import BOUNDARIES, COLUMN_MM, ROW_MM, SLICE_SIZE
from shadowlayer_monai.data.cases import UNKNOWN_GLAND, Case
from shadowlayer_monai.transforms.slices import Item, Slice, sample_plane

_BLACK = 0.004
"""Just over one grey level of 255."""


class RandCropResized(Randomizable, MapTransform):
    """Crop a case at a random place, mirror it half the time, and resize it to about the working grid's scale.

    Each band of depth gets a scale of its own, which drifts sideways. A slice of the kind "panorama" folds a
    hand-held image back and forth until it is as wide as a whole-breast slice, and arches it.

    Args:
        keys: The key of a `Case` of one frame. It is replaced by an image of shape (1, spatial_size, lines), with at
            most `max_lines` scan lines if the data has that key.
        spatial_size: The height of the slice, and its greatest width.
        stretch: The natural logarithm of the largest change of scale.
        label_key: Where to put the other fields of `Slice`.
    """

    def __init__(
        self, keys: KeysCollection, spatial_size: int = SLICE_SIZE, stretch: float = 0.35, label_key: str = "label"
    ) -> None:
        MapTransform.__init__(self, keys)
        self.spatial_size = spatial_size
        self.stretch = stretch
        self.label_key = label_key

    def __call__(self, data: Item) -> Item:
        """Return `data` with the slice in the place of the case."""
        (key,) = self.keys
        case = data[key]
        swell: np.ndarray | float = 0
        if data.get("kind") == "panorama":
            lateral_mm = self._folded_lines(case)
            from_middle = np.linspace(-1, 1, self.spatial_size) - self.R.uniform(-0.3, 0.3)
            swell = self.R.uniform(-0.25, 0.2) + self.R.uniform(0, 0.4) * from_middle**2
        else:
            max_lines = data.get("max_lines", self.spatial_size)
            lateral_mm = random_lines(self.R, (0, case.width_mm), max_lines=max_lines, stretch=self.stretch)
        piece = cut(case, lateral_mm, *self._depth_knots(len(lateral_mm), swell), height=self.spatial_size)
        return {**data, key: piece.image[None], self.label_key: piece.label}

    def _folded_lines(self, case: Case) -> np.ndarray:
        """Places in mm that run to and fro where the image shows skin, turning and changing pace at random."""
        with_skin = np.flatnonzero(case.image[0, : round(4 / case.spacing_mm[1])].any(axis=0))
        ends = with_skin[[0, -1]] if len(with_skin) > 1 else np.array([0, case.image.shape[2]])
        turns = 2 * self.spatial_size
        inset = self.R.uniform(0.02, 0.25, turns)
        is_left = (np.arange(turns) + self.R.randint(2)) % 2
        turns_mm = np.interp(np.where(is_left, inset, 1 - inset), (0, 1), ends * case.spacing_mm[2])
        pitch_mm = COLUMN_MM * np.exp(self.R.uniform(-self.stretch, self.stretch, turns))
        at_line = np.cumsum(np.abs(np.diff(turns_mm, prepend=turns_mm[0])) / pitch_mm)
        lines = np.arange(self.spatial_size) + self.R.uniform(0, at_line[1])
        return np.interp(lines, at_line, turns_mm).astype(np.float32)

    def _depth_knots(self, lines: int, swell: np.ndarray | float) -> tuple[np.ndarray, np.ndarray]:
        """Five bands of depth, in mm and in rows. `swell` is the logarithm of a further scale under the skin."""
        uniform = self.R.uniform
        bands_mm = np.array([2, *uniform(4, 14, 3), 30], np.float32)[:, None].repeat(lines, axis=1)
        drift = uniform(0, 0.7, (5, 1)) * np.sin(np.arange(lines) * uniform(0.02, 0.1, (5, 1)) + uniform(0, 7, (5, 1)))
        log_scale = uniform(-0.7, 0.7) + uniform(-0.8, 0.8, (5, 1)) + drift
        log_scale[0] = uniform(-0.5, 0.5)
        band_rows = bands_mm / ROW_MM * np.exp(self.stretch * log_scale)
        band_rows[1:] *= np.exp(swell)
        return _edges(bands_mm), _edges(band_rows)


def _edges(bands: np.ndarray) -> np.ndarray:
    return np.vstack([np.zeros(bands.shape[1]), bands]).cumsum(axis=0, dtype=np.float32)


def random_lines(
    rng: np.random.RandomState, span_mm: tuple[float, float], *, max_lines: int, stretch: float
) -> np.ndarray:
    """Draw a window of scan lines at about the working grid's pitch, either way round.

    Args:
        rng: The source of randomness.
        span_mm: Where along the probe the window may lie.
        max_lines: Its greatest width.
        stretch: The natural logarithm of the largest change of pitch.

    Returns:
        The place of each scan line along the probe, in mm.
    """
    width_mm = span_mm[1] - span_mm[0]
    pitch_mm = COLUMN_MM * np.exp(rng.uniform(-stretch, stretch))
    count = int(np.clip(width_mm / pitch_mm - 0.5, 1, max_lines))
    first_mm = span_mm[0] + rng.uniform(0, max(0, width_mm - count * pitch_mm))
    return (first_mm + (np.arange(count) + 0.5) * pitch_mm).astype(np.float32)[:: rng.choice([1, -1])]


def piecewise(values: np.ndarray, knots: np.ndarray, mapped_knots: np.ndarray) -> np.ndarray:
    """Map depths through a different polyline in each scan line, which goes on straight past its last knot.

    Args:
        values: (any, lines) or (any, 1).
        knots: (knots, lines), rising.
        mapped_knots: What each knot becomes.

    Returns:
        (any, lines).
    """
    spans = np.diff(knots, axis=0)
    slopes = np.diff(mapped_knots, axis=0) / spans
    spans[-1] = np.inf
    bands = zip(knots, spans, slopes, strict=False)
    return mapped_knots[0] + sum(slope * np.clip(values - start, 0, span) for start, span, slope in bands)


def boundaries_at(case: Case, lateral_mm: np.ndarray) -> np.ndarray:
    """Interpolate the boundaries of a case of one frame.

    Args:
        case: The case.
        lateral_mm: Places along the probe.

    Returns:
        (3, places) in mm. Beside a boundary that is unknown or below the scan, the nearest scan line decides.
    """
    centres = (np.arange(case.image.shape[2]) + 0.5) * case.spacing_mm[2]
    lines = case.boundaries_mm[:, 0]
    smooth = np.array([np.interp(lateral_mm, centres, line) for line in lines], np.float32)
    return np.where(np.isfinite(smooth), smooth, lines[:, _nearest(case, lateral_mm)])


def _nearest(case: Case, lateral_mm: np.ndarray) -> np.ndarray:
    return np.clip((lateral_mm / case.spacing_mm[2]).astype(int), 0, case.image.shape[2] - 1)


def cut(case: Case, lateral_mm: np.ndarray, knots_mm: np.ndarray, knot_rows: np.ndarray, *, height: int) -> Slice:
    """Sample a case of one frame, with its labels.

    Args:
        case: The case.
        lateral_mm: The place of each scan line along the probe.
        knots_mm: (knots, lines): depths in the case.
        knot_rows: The rows that those depths are brought to.
        height: The number of rows.

    Returns:
        The slice.
    """
    rows = np.arange(height, dtype=np.float32)[:, None] + 0.5
    depth_mm = np.float32(case.image.shape[1] * case.spacing_mm[1])
    place = (piecewise(rows, knot_rows, knots_mm) / depth_mm, lateral_mm / case.width_mm)
    floor = np.minimum(piecewise(np.full((1, 1), depth_mm), knots_mm, knot_rows)[0], height)
    image = (sample_plane(case.image[0], *place, "bicubic") / 255).clip(0, 1) * (floor > rows)
    gland = sample_plane(case.fibroglandular[0], *place, "nearest")
    nearest = _nearest(case, lateral_mm)
    contact, skin_mm, implant_mm = (
        np.full(len(nearest), np.nan, np.float32) if line is None else line[0, nearest]
        for line in (case.contact, case.skin_mm, case.implant_mm)
    )
    is_known = (gland != UNKNOWN_GLAND) & (floor > rows) & (contact == 1)
    # Nothing behind an implant is breast, so the boundaries there lie on its front.
    boundaries_mm = np.minimum(boundaries_at(case, lateral_mm), np.nan_to_num(implant_mm, nan=np.inf, posinf=np.inf))
    # Users' label maps do not mark implants, but where they reach the chest wall there is none.
    is_stated = ~np.isnan(implant_mm) | np.isfinite(boundaries_mm[2])
    return Slice(
        image=image,
        field_of_view=(image > _BLACK).astype(np.float32),
        boundaries=piecewise(boundaries_mm, knots_mm, knot_rows),
        weights=np.repeat(np.array(case.weights[:BOUNDARIES], np.float32)[:, None], len(nearest), axis=1),
        floor=floor,
        contact=contact,
        skin=piecewise(skin_mm[None], knots_mm, knot_rows)[0],
        implant=np.where(is_stated, implant_mm < depth_mm, np.float32(np.nan)),
        fibroglandular=gland * is_known / np.float32(UNKNOWN_GLAND - 1),
        fibroglandular_weight=is_known * np.float32(case.weights[-1]),
    )
