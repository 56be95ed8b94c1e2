"""What a real slice shows besides its layers. Each function adds one such thing to a slice, in place."""

import numpy as np
from scipy import ndimage

from shadowlayer.inference.grid import ROW_MM, SLICE_SIZE
from shadowlayer.phantom.noise import smoothstep
from shadowlayer.resampling import resize_plane
from shadowlayer_monai.transforms.slices import ROWS, Slice


def wave(rng: np.random.RandomState, shape: tuple[int, int], knots: tuple[int, int]) -> np.ndarray:
    return resize_plane(rng.standard_normal(knots), shape)


def add_fascia(rng: np.random.RandomState, piece: Slice) -> None:
    """A bright wavy line in the fat: the commonest decoy for the first boundary on whole-breast scanners."""
    wobble, patches = (wave(rng, (1, piece.columns), (1, piece.columns // period + 2)) for period in (10, 7))
    row = (rng.uniform(2.5, 8) + 0.7 * wobble) / ROW_MM
    in_fat = np.nan_to_num(smoothstep((piece.boundaries[0] - row - 6) / 3))
    piece.image = piece.image + rng.uniform(0.15, 0.5) * (1 + 0.4 * patches).clip(0) * in_fat * _line(rng, row)


def add_skin_lines(rng: np.random.RandomState, piece: Slice) -> None:
    """The double band of a whole-breast scanner's membrane and the skin, and its straight reverberation."""
    for depth_mm in rng.uniform([0.2, 1.2, 3], [0.6, 2.2, 4]):
        piece.image = piece.image + rng.uniform(-0.1, 0.35) * _line(rng, depth_mm / ROW_MM)


def _line(rng: np.random.RandomState, row: np.ndarray | float) -> np.ndarray:
    return np.exp(-(((ROWS - row) / rng.uniform(0.7, 1.4)) ** 2).clip(0, 30))


def add_shadow(rng: np.random.RandomState, piece: Slice) -> None:
    """A soft vertical band that fades to haze."""
    distance = np.abs(np.arange(piece.columns) - rng.uniform(0, piece.columns))
    band = smoothstep((rng.uniform(1, 8) - distance) / rng.uniform(1, 4)) * smoothstep(
        (ROWS - rng.uniform(15, 80)) / 12
    )
    _fade_to_haze(rng, piece, rng.uniform(0.4, 0.95) * band)


def add_streaks(rng: np.random.RandomState, piece: Slice) -> None:
    """Many thin shadows, such as the ligaments cast."""
    across = (1, piece.columns)
    strength = (wave(rng, across, (1, piece.columns // rng.randint(2, 7) + 2)) - rng.uniform(0, 1)).clip(0, 1.5)
    top = rng.uniform(10, 50) + 8 * wave(rng, across, (1, piece.columns // 10 + 2))
    _fade_to_haze(rng, piece, rng.uniform(0.15, 0.55) * strength * smoothstep((ROWS - top) / 8))


def _fade_to_haze(rng: np.random.RandomState, piece: Slice, share: np.ndarray) -> None:
    piece.image = piece.image + share * np.minimum(rng.uniform(0.03, 0.25) - piece.image, 0)


def lose_contact(rng: np.random.RandomState, piece: Slice) -> None:
    """Air under one end of the probe: a ragged bright band, then haze. The only change that alters the labels."""
    from_end = np.arange(piece.columns)[:: rng.choice([1, -1])]
    air = smoothstep((rng.uniform(0.08, 0.35) * piece.columns - from_end) / rng.uniform(1, 6))
    band_rows = (rng.uniform(3, 6) + 0.5 * wave(rng, (1, piece.columns), (1, piece.columns // 12 + 2))) / ROW_MM
    in_band = smoothstep((band_rows - ROWS) / rng.uniform(3, 12))
    smeared = ndimage.uniform_filter1d(piece.image, rng.randint(1, 12), axis=1)
    haze = rng.uniform(0, 0.35) * np.exp(0.3 * wave(rng, (SLICE_SIZE, 1), (3, 1))) + rng.uniform(0, 0.06) * smeared
    piece.image = piece.image + air * (haze + in_band * (smeared + rng.uniform(0, 0.35) - haze) - piece.image)
    piece.contact = np.where(air > 0.8, 0, np.where(air > 0.4, np.nan, piece.contact))
    piece.boundaries = np.where(air > 0.6, np.nan, piece.boundaries)
    piece.fibroglandular_weight = piece.fibroglandular_weight * (air < 0.6)


def add_ghost(rng: np.random.RandomState, piece: Slice) -> None:
    """Shallow tissue again, deeper and dimmer. Texture under the chest wall does not mean that the breast goes on."""
    source = np.abs((ROWS[:, 0] - rng.uniform(0, 40)) / rng.uniform(1, 2.3)).astype(int)
    piece.image = np.hypot(piece.image, rng.uniform(0.25, 0.7) * smoothstep((ROWS - 50) / 30) * piece.image[source])


def add_calipers(rng: np.random.RandomState, piece: Slice) -> None:
    """Crosses and letters that the scanner burned in; at this scale they are bright specks."""
    for _ in range(rng.randint(2, 7)):
        row, column = rng.randint(SLICE_SIZE), rng.randint(piece.columns)
        speck = piece.image[row : row + rng.randint(2, 7), column : column + rng.randint(1, 5)]
        speck += rng.uniform(0.1, 0.5, speck.shape)
