"""One real picture as a whole-breast slice: folded back and forth to full width, arched, and set in haze."""

import numpy as np

from shadowlayer.inference.grid import COLUMN_MM, ROW_MM, SLICE_SIZE
from shadowlayer.phantom.noise import smoothstep
from shadowlayer_monai.data.cases import Case
from shadowlayer_monai.transforms.slices import ROWS, Slice, random_warp

_FROM_MIDDLE = np.linspace(-1, 1, SLICE_SIZE, dtype=np.float32)
_FADE_ROWS = 8


def panorama(rng: np.random.RandomState, picture: Case, *, stretch: float) -> Slice:
    """Unlike a graft it has no simulated tissue, whose cues would otherwise be all that a wide slice is read by."""
    arch = rng.uniform(-0.1, 0.2) + rng.uniform(0, 0.4) * (_FROM_MIDDLE - rng.uniform(-0.3, 0.3)) ** 2
    piece = random_warp(rng, picture, _folded_columns(rng, picture, stretch), stretch=stretch, swell=arch)
    _set_in_haze(rng, piece)
    if rng.uniform() < 0.7:
        piece.image *= np.abs(_FROM_MIDDLE) <= 1 - rng.uniform(0.09, 0.13) * (1 - ROWS * ROW_MM / rng.uniform(18, 25))
    return piece


def _folded_columns(rng: np.random.RandomState, picture: Case, stretch: float) -> np.ndarray:
    """Places in mm that run to and fro where the picture shows skin, turning and changing pace at random."""
    with_skin = np.flatnonzero(picture.image[0, : round(4 / picture.spacing_mm[1])].any(axis=0))
    ends = with_skin[[0, -1]] if len(with_skin) > 1 else np.array([0, picture.image.shape[2]])
    turns = 2 * SLICE_SIZE
    inset = rng.uniform(0.02, 0.25, turns)
    turns_mm = np.interp(
        np.where((np.arange(turns) + rng.randint(2)) % 2, inset, 1 - inset), (0, 1), ends * picture.spacing_mm[2]
    )
    pitch_mm = COLUMN_MM * np.exp(rng.uniform(-stretch, stretch, turns))
    at_column = np.cumsum(np.abs(np.diff(turns_mm, prepend=turns_mm[0])) / pitch_mm)
    return np.interp(np.arange(SLICE_SIZE) + rng.uniform(0, at_column[1]), at_column, turns_mm).astype(np.float32)


def _set_in_haze(rng: np.random.RandomState, piece: Slice) -> None:
    """Fade the picture out above its floor, or sooner under the chest wall. What lay beneath that is now unknown."""
    wall = piece.boundaries[2][np.isfinite(piece.boundaries[2])]
    end = np.minimum(piece.floor, wall.max() + rng.uniform(20, 70)) if len(wall) else piece.floor
    haze = rng.uniform(0.05, 0.3) * (1 + rng.uniform(0, 0.1) * rng.standard_normal(piece.image.shape))
    piece.image = np.hypot(piece.image * ((end - ROWS) / rng.uniform(_FADE_ROWS, 24)).clip(0, 1), haze)
    piece.boundaries[piece.boundaries > end - _FADE_ROWS / 2] = np.nan
    piece.fibroglandular_weight *= smoothstep((end - ROWS) / _FADE_ROWS - 1)
    piece.floor[:] = SLICE_SIZE
