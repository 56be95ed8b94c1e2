"""Changes to how a slice looks that leave its anatomy where it is."""

import numpy as np
from scipy import ndimage

from shadowlayer.inference.grid import SLICE_SIZE, TISSUE_GREY
from shadowlayer.phantom.noise import smoothstep
from shadowlayer.resampling import resize_plane
from shadowlayer_monai.transforms import artefacts
from shadowlayer_monai.transforms.artefacts import wave
from shadowlayer_monai.transforms.slices import ROWS, Slice

_BLACK = 0.004


def vary_appearance(rng: np.random.RandomState, piece: Slice) -> None:
    """Another scanner, other settings and other obstacles, in place. Black margins stay black."""
    lit = piece.image > _BLACK
    for chance, change in (
        (0.25, _even_out),
        (0.3, _change_layers_gain),
        (0.35, artefacts.add_fascia),
        (0.3, artefacts.add_shadow),
        (0.25, artefacts.add_streaks),
        (0.3, artefacts.add_skin_lines),
        (piece.columns / 1100, artefacts.lose_contact),
        (0.2, artefacts.add_ghost),
        (0.08, artefacts.add_calipers),
        (0.7, _change_sharpness),
        (0.3, _change_grey_map),
        (1, _change_gain),
        (0.3, _add_speckle),
        (0.4, _add_noise),
    ):
        if rng.uniform() < chance:
            change(rng, piece)
    if rng.uniform() < 0.2:
        cut_short(rng, piece)
    seen = piece.floor > ROWS
    piece.image = (piece.image.clip(0, 1) * (lit & seen)).astype(np.float32)
    piece.fibroglandular_weight = piece.fibroglandular_weight * seen


def cut_short(rng: np.random.RandomState, piece: Slice) -> None:
    """End the scan at a shallower depth. `vary_appearance` blacks out what lies beneath."""
    piece.floor = np.minimum(piece.floor, np.float32(rng.uniform(0.4, 1) * SLICE_SIZE))


def _even_out(rng: np.random.RandomState, piece: Slice) -> None:
    """A gain that adapts to the tissue, which makes fat grey and muscle bright."""
    cells = (rng.randint(6, 20), max(1, piece.columns // rng.randint(8, 60)))
    lit = ((piece.image > _BLACK) & (piece.floor > ROWS)).astype(np.float32)
    total, count = (resize_plane(resize_plane(plane, cells), lit.shape) for plane in (piece.image * lit, lit))
    local_grey = (total / (count + 1e-3)).clip(0)
    piece.image = piece.image * (0.5 / (local_grey + rng.uniform(0.05, 0.15))) ** rng.uniform(0.2, 0.8)


def _change_layers_gain(rng: np.random.RandomState, piece: Slice) -> None:
    """Each step is soft and a little beside its boundary, or it would give the boundary away."""
    columns = np.arange(piece.columns)
    for line in piece.boundaries:
        if (seen := line < piece.floor).sum() > 5:
            row = ndimage.uniform_filter1d(np.interp(columns, columns[seen], line[seen]), 9) + rng.uniform(-4, 4)
            piece.image = piece.image * np.exp(rng.uniform(-0.25, 0.25) * smoothstep((ROWS - row) / rng.uniform(4, 10)))


def _change_grey_map(rng: np.random.RandomState, piece: Slice) -> None:
    """Any rising curve that keeps the standard tissue grey."""
    greys, rises = np.linspace(0, 1, 6), np.cumsum([0, *np.exp(0.4 * rng.standard_normal(5))])
    curve = rises / rises[-1]
    gamma = np.log(TISSUE_GREY) / np.log(np.interp(TISSUE_GREY, greys, curve))
    piece.image = np.interp(piece.image, greys, curve**gamma)


def _change_sharpness(rng: np.random.RandomState, piece: Slice) -> None:
    blurred = ndimage.gaussian_filter(piece.image, rng.uniform(0.3, 1.2, 2), truncate=2.5)
    piece.image = piece.image + rng.uniform(-0.8, 1) * (blurred - piece.image)


def _change_gain(rng: np.random.RandomState, piece: Slice) -> None:
    """Gamma about the standard tissue grey, depth gain, uneven coupling and haze."""
    shape = piece.image.shape
    log_gain = (
        rng.uniform(-0.2, 0.2)
        + 0.15 * wave(rng, (shape[0], 1), (4, 1))
        + 0.08 * wave(rng, shape, (6, shape[1] // 20 + 2))
    )
    gamma = np.float32(np.exp(rng.uniform(-0.45, 0.35)))
    image = TISSUE_GREY * (piece.image.clip(1e-3) / TISSUE_GREY) ** gamma * np.exp(log_gain)
    piece.image = np.hypot(image, rng.uniform(0, 0.3)) if rng.uniform() < 0.3 else image


def _add_speckle(rng: np.random.RandomState, piece: Slice) -> None:
    """The coarse grain of a wide beam. Without it, grain anywhere passes for parenchyma, and the muscle is missed."""
    sizes = rng.uniform([0.4, 0.3], [1.3, 1.0])
    grain = ndimage.gaussian_filter(rng.standard_normal(piece.image.shape), sizes, truncate=2.5)
    softened = ndimage.gaussian_filter(piece.image, rng.uniform(0, 1) * sizes, truncate=2.5)
    contrast = rng.uniform(0.04, 0.24) * grain / grain.std()
    piece.image = softened + contrast * (softened + rng.uniform(0, 1) * (TISSUE_GREY - softened))


def _add_noise(rng: np.random.RandomState, piece: Slice) -> None:
    piece.image = piece.image * (1 + rng.uniform(0.05, 0.3) * (rng.random_sample(piece.image.shape) - 0.5))
