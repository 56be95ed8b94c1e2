"""Synthetic shadows: maps from 0 to 1 that are exactly 1 outside the shadow."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from monai.transforms import Randomizable, Transform

from shadowlayer.shadows.frames import FRAME_SIZE

Y, X = (np.mgrid[:FRAME_SIZE, :FRAME_SIZE].astype(np.float32) + 0.5) / FRAME_SIZE


def _within(distance: np.ndarray, half_width: float, soft: float) -> np.ndarray:
    return np.clip((half_width - np.abs(distance)) / max(soft, 1e-4), 0, 1)


def annular_sector(inner: float, length: float, direction: float, width: float) -> np.ndarray:
    """The share of a full shadow in a sector about the middle of the top edge, with sides softened over a tenth.

    Radii are in frame heights; angles are in radians from straight down.
    """
    radius = np.hypot(Y, X - 0.5)
    return _within(np.arctan2(X - 0.5, Y) - direction, width / 2, width / 10) * (
        (radius >= inner) & (radius <= inner + length)
    )


class RandSyntheticShadow(Randomizable, Transform):
    """Eq. 4: multiply a (128, 128) image by a random shadow. Returns the new image and the shadow.

    Args:
        shapes: One is drawn each time: the paper's `sector`; a linear probe's `band`; or a `beam`, which starts
            softly, at a bright reflector half of the time, and fans out from above the frame to its bottom.
        core: The range of the transmission in the core. Its lower end is the paper's v_min.
    """

    def __init__(self, shapes: Sequence[str] = ("sector",), core: tuple[float, float] = (0.1, 0.5)) -> None:
        self.shapes, self.core = shapes, core

    def __call__(self, data: Any) -> tuple[np.ndarray, np.ndarray]:
        uniform, shape = self.R.uniform, self.R.choice(self.shapes)
        if shape == "sector":
            share = annular_sector(
                uniform(0, 1), uniform(0.2, 1), uniform(-np.pi / 4, np.pi / 4), uniform(0, np.pi / 2)
            )
        elif shape == "band":
            width = uniform(0.04, 0.4)
            share = _within(X - uniform(0.05, 0.95), width / 2, width * uniform(0.02, 0.3)) * np.clip(
                (Y - uniform(-0.1, 0.7)) / uniform(0.01, 0.1), 0, 1
            )
        else:
            share, data = self._beam(data)
        shadow = (1 - (1 - uniform(*self.core)) * share).astype(np.float32)
        return data * shadow, shadow

    def _beam(self, image: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        uniform = self.R.uniform
        height, start, width = np.exp(uniform(-2, 1.5)), uniform(0.1, 0.7), uniform(0.04, 0.35)
        across = (X - 0.5) * (height + start) / (height + Y) - uniform(-0.35, 0.35)
        under = Y - start - uniform(-0.6, 0.6) * across - uniform(0, 3) * across**2
        sides = _within(across, width / 2, width * uniform(0.05, 0.35))
        reflector = (uniform() < 0.5) * uniform(0.2, 0.7) * sides * _within(under + 0.015, uniform(0.01, 0.03), 0.01)
        return sides * np.clip(under / uniform(0.02, 0.12), 0, 1), np.minimum(
            image + reflector * (image > 0.02), 1
        ).astype(np.float32)
