"""Real texture in whole-breast geometry: traced hand-held images, warped layer by layer into a wide slice."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from monai.config import KeysCollection
from scipy import ndimage

from shadowlayer.training_api import ROW_MM, WHOLE_BREAST_WIDTH_MM, smoothstep
from shadowlayer_monai.data.cases import Case
from shadowlayer_monai.transforms.anatomy import gland_disc
from shadowlayer_monai.transforms.crops import boundaries_at, cut, random_lines
from shadowlayer_monai.transforms.slices import RandSliceTransform, Slice, filled

# All set by eye.
_SEAM_LINES = 5
_CANDIDATES = 10
_WORST_STRETCH = np.log(2.3)
_SHORTEST_DONOR_MM = 25.0
_FEWEST_HOST_LINES = 20


@dataclass(frozen=True, eq=False)
class _Donor:
    """The stretch of an image in which its first two or all three boundaries are traced, and its layers' thickness."""

    case: Case
    span_mm: tuple[float, float]
    thickness_mm: np.ndarray


class RandGraftd(RandSliceTransform):
    """Cover a slice's parenchyma, and at random the layers around it, with hand-held images of about its thickness.

    Args:
        keys: The key of the image.
        pictures: The labelled 2D images to take tissue from.
        new_gland: The probability of first widening the parenchyma to a random disc, which reaches into the fat.
        **kwargs: For `RandSliceTransform`.
    """

    def __init__(self, keys: KeysCollection, pictures: Sequence[Case], new_gland: float = 0.0, **kwargs: Any) -> None:
        super().__init__(keys, **kwargs)
        self.donors = [
            donor for case in pictures if case.width_mm < WHOLE_BREAST_WIDTH_MM and (donor := _as_donor(case))
        ]
        self.new_gland = new_gland

    def _alter(self, piece: Slice) -> None:
        usable = np.isfinite(piece.boundaries[:2]).all(axis=0)
        # A donor has its skin at the probe and its chest wall under the muscle.
        is_altered = (piece.skin > 2) | (piece.implant == 1)
        if not self.donors or usable.sum() < _FEWEST_HOST_LINES or is_altered.mean() > 0.3:
            return
        surfaces = filled(piece.boundaries[:2], usable)
        if self.R.uniform() < self.new_gland:
            height = gland_disc(self, piece) * self.R.uniform(0.15, 0.8) * (surfaces[1] - 8)
            surfaces[0] = np.minimum(surfaces[0], surfaces[1] - height)
        has_wall = np.isfinite(piece.boundaries[2])
        wall = filled(piece.boundaries[2:], has_wall) if has_wall.any() else surfaces[1:] + 6 / ROW_MM
        surfaces = np.vstack([surfaces, wall])
        cover = smoothstep((surfaces[1] - surfaces[0] - 4) / 2) * ~is_altered
        left = int(np.argmax(cover > 0))
        while left < piece.lines - 2 * _SEAM_LINES and cover[left:].any():
            lines = self._graft_one(piece, surfaces, cover, left)
            left += max(_SEAM_LINES, lines - _SEAM_LINES)

    def _graft_one(self, host: Slice, surfaces: np.ndarray, cover: np.ndarray, left: int) -> int:
        """Graft the donor that fits best from the scan line `left` on, and return its width."""
        ahead = np.s_[left : left + 36]
        wanted_mm = np.diff(np.average(surfaces[:, ahead], 1, cover[ahead] + 1e-3), prepend=0).clip(0) * ROW_MM

        def misfit(donor: _Donor) -> float:
            return np.abs(np.log((donor.thickness_mm + 1) / (wanted_mm[: len(donor.thickness_mm)] + 1))).max()

        donor = min((self.donors[index] for index in self.R.randint(len(self.donors), size=_CANDIDATES)), key=misfit)
        lateral_mm = random_lines(self.R, donor.span_mm, max_lines=host.lines - left, stretch=0.3)
        if misfit(donor) < _WORST_STRETCH:
            window = np.s_[left : left + len(lateral_mm)]
            count = len(donor.thickness_mm) if self.R.uniform() < 0.6 else 2
            knots_mm = _knots(boundaries_at(donor.case, lateral_mm)[:count], mm=1)
            knot_rows = _knots(surfaces[:count, window], mm=1 / ROW_MM)
            piece = cut(donor.case, lateral_mm, knots_mm, knot_rows, height=len(host.image))
            self._blend(host, piece, window, cover[window], count)
        return len(lateral_mm)

    def _blend(self, host: Slice, piece: Slice, window: slice, cover: np.ndarray, count: int) -> None:
        """Fade `piece` in. The host keeps its wedges, its lost contact and, at random, its skin or its fat."""
        first, second, last = piece.boundaries[[0, 1, count - 1]]
        rows = host.rows
        from_edge = np.minimum(np.arange(piece.lines), np.arange(piece.lines)[::-1])
        touching = ndimage.gaussian_filter1d(np.nan_to_num(host.contact), 1.0)[window]
        across = cover * smoothstep((from_edge + 0.5) / (_SEAM_LINES / 2) - 1) * smoothstep(4 * touching - 3)
        top = [-9, 7, first - 5][self.R.choice(3, p=[0.25, 0.3, 0.45])]
        bottom = np.minimum(last + (self.R.uniform(12, 60) if count == 3 else 4), piece.floor - 3)
        alpha = across * smoothstep((rows - top) / 3) * smoothstep((bottom - rows) / (9 if count == 3 else 3))
        alpha *= host.field_of_view[:, window] * (piece.floor > rows)
        image = host.image[:, window]
        # The fat is matched, so that the donor's gland keeps its contrast against it.
        fat = across * (rows > 6) * (rows < np.minimum(first, np.nan_to_num(host.boundaries[0, window])))
        gain = np.clip(((image * fat).sum() + 3) / ((piece.image * fat).sum() + 3), 0.7, 1.5) ** self.R.uniform(0.3, 1)
        # Whole-breast scanners show muscle brighter than hand-held ones do.
        lift = self.R.uniform(0, 0.2) * smoothstep((rows - second) / 6) * smoothstep((last + 3 - rows) / 6)
        image += alpha * (piece.image * gain + lift - image)
        for name in ("fibroglandular", "fibroglandular_weight"):
            plane = getattr(host, name)[:, window]
            plane += alpha * (getattr(piece, name) - plane)
        lines = host.boundaries[:count, window]
        # Half-way between two lines there is neither, so where they are far apart the stronger one stands.
        share = np.where(np.abs(lines - piece.boundaries[:count]) > 6, across > 0.5, across)
        lines[:] = np.where(
            np.isfinite(lines), np.nan_to_num(lines) * (1 - share) + share * piece.boundaries[:count], lines
        )
        host.weights[:count, window] += across * (piece.weights[:count] - host.weights[:count, window])


def _as_donor(case: Case) -> _Donor | None:
    lines = case.boundaries_mm[:, 0]
    has_skin = case.image[0, :6].any(axis=0)
    _, row_mm, line_mm = case.spacing_mm
    for count in (3, 2):
        traced = np.flatnonzero((lines[:count] < case.image.shape[1] * row_mm).all(axis=0) & has_skin)
        if len(traced) * line_mm > _SHORTEST_DONOR_MM and np.ptp(traced) < len(traced):
            thickness_mm = np.diff(lines[:count, traced].mean(axis=1), prepend=0)
            span_mm = ((traced[0] + 1) * line_mm, traced[-1] * line_mm)
            return _Donor(case, span_mm, thickness_mm) if thickness_mm[1] > 1 else None
    return None


def _knots(lines: np.ndarray, *, mm: float) -> np.ndarray:
    """The skin, the smoothed lines at least 1 mm apart, and a knot beneath. Smoothing spares an image's own peaks."""
    knots = [np.zeros_like(lines[0]), np.full_like(lines[0], 1.5 * mm)]
    for line in ndimage.gaussian_filter1d(lines, 4, axis=1, mode="nearest"):
        knots.append(np.maximum(line, knots[-1] + mm))
    return np.array([*knots, knots[-1] + 10 * mm])
