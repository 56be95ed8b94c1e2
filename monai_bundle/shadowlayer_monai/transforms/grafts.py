"""Real texture in whole-breast geometry: traced pictures, warped layer by layer into a slice of a volume."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from shadowlayer.inference.grid import ROW_MM
from shadowlayer.phantom.noise import smoothstep
from shadowlayer_monai.data.cases import Case
from shadowlayer_monai.transforms.slices import ROWS, Slice, boundaries_at, cut, random_columns

_SEAM_COLUMNS = 5
_CANDIDATES = 10
_WORST_STRETCH = np.log(2.3)


@dataclass(frozen=True, eq=False)
class Donor:
    """The stretch of a picture in which its first two or all three boundaries are traced, and its layers' thickness."""

    case: Case
    span_mm: tuple[float, float]
    thickness_mm: np.ndarray


def donors_among(pictures: Sequence[Case]) -> list[Donor]:
    donors = []
    for case in pictures:
        lines = case.boundaries_mm[:, 0]
        has_skin = case.image[0, :6].any(axis=0)
        for count in (3, 2):
            traced = np.flatnonzero((lines[:count] < case.image.shape[1] * case.spacing_mm[1]).all(axis=0) & has_skin)
            if len(traced) * case.spacing_mm[2] > 25 and np.ptp(traced) < len(traced):
                span_mm = ((traced[0] + 1) * case.spacing_mm[2], traced[-1] * case.spacing_mm[2])
                donors.append(Donor(case, span_mm, np.diff(lines[:count, traced].mean(axis=1), prepend=0)))
                break
    return donors


def graft(rng: np.random.RandomState, host: Slice, donors: Sequence[Donor]) -> None:
    """Cover `host` from left to right with pictures whose layers are about as thick as its own."""
    usable = np.isfinite(host.boundaries).all(axis=0)
    if usable.sum() < 20:
        return
    columns = np.arange(host.columns)
    surfaces = np.array([np.interp(columns, columns[usable], line[usable]) for line in host.boundaries], np.float32)
    left = 0
    while left < host.columns - 2 * _SEAM_COLUMNS:
        wanted_mm = np.diff(surfaces[:, left : left + 36].mean(axis=1), prepend=0) * ROW_MM
        candidates = [donors[index] for index in rng.randint(len(donors), size=_CANDIDATES)]
        misfits = [
            np.abs(np.log((d.thickness_mm + 1) / (wanted_mm[: len(d.thickness_mm)].clip(0) + 1))).max()
            for d in candidates
        ]
        donor = candidates[np.argmin(misfits)]
        lateral_mm = random_columns(rng, *donor.span_mm, most=host.columns - left, stretch=0.3)
        if min(misfits) < _WORST_STRETCH:
            window = np.s_[left : left + len(lateral_mm)]
            count = len(donor.thickness_mm)
            knots_mm = _knots(boundaries_at(donor.case, lateral_mm)[:count], mm=1)
            piece = cut(donor.case, lateral_mm, knots_mm, _knots(surfaces[:count, window], mm=1 / ROW_MM))
            _blend(rng, host, piece, window, count)
        left += max(_SEAM_COLUMNS, len(lateral_mm) - _SEAM_COLUMNS)


def _knots(lines: np.ndarray, *, mm: float) -> np.ndarray:
    """The skin, the smoothed lines at least 1 mm apart, and a knot beneath. Smoothing spares a picture's own peaks."""
    knots = [np.zeros_like(lines[0]), np.full_like(lines[0], 1.5 * mm)]
    for line in ndimage.gaussian_filter1d(lines, 5, axis=1, mode="nearest"):
        knots.append(np.maximum(line, knots[-1] + mm))
    return np.array([*knots, knots[-1] + 10 * mm])


def _blend(rng: np.random.RandomState, host: Slice, piece: Slice, window: slice, count: int) -> None:
    """Fade `piece` in. The host keeps its wedges, its lost contact, its depths and, at random, its skin or its fat."""
    first, second, last = piece.boundaries[[0, 1, count - 1]]
    from_edge = np.minimum(np.arange(piece.columns), np.arange(piece.columns)[::-1])
    touching = ndimage.gaussian_filter1d(np.nan_to_num(host.contact), 1.0)[window]
    across = smoothstep((from_edge + 0.5) / (_SEAM_COLUMNS / 2) - 1).astype(np.float32) * smoothstep(4 * touching - 3)
    top = [-9, 7, first - 5][rng.choice(3, p=[0.4, 0.35, 0.25])]
    bottom = np.minimum(last + (rng.uniform(12, 60) if count == 3 else 6), piece.floor - 3)
    image = host.image[:, window]
    alpha = across * smoothstep((ROWS - top) / 3) * smoothstep((bottom - ROWS) / (9 if count == 3 else 3)) * (image > 0)
    alpha *= piece.floor > ROWS
    breast = alpha * (second > ROWS)
    gain = np.clip(((image * breast).sum() + 1) / ((piece.image * breast).sum() + 1), 0.7, 1.4)
    # Whole-breast scanners show muscle brighter than hand-held ones do.
    lift = rng.uniform(0, 0.2) * smoothstep((ROWS - second) / 6) * smoothstep((last + 3 - ROWS) / 6)
    image += alpha * (piece.image * gain + lift - image)
    for name in ("fibroglandular", "fibroglandular_weight"):
        plane = getattr(host, name)[:, window]
        plane += alpha * (getattr(piece, name) - plane)
    lines = host.boundaries[:count, window]
    lines[:] = np.where(
        np.isfinite(lines), np.nan_to_num(lines) * (1 - across) + across * piece.boundaries[:count], lines
    )
    host.weights[:count, window] += across * (piece.weights[:count] - host.weights[:count, window])
