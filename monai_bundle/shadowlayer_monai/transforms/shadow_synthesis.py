"""Synthetic shadows: maps from 0 to 1 that are exactly 1 outside the shadow."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from monai.transforms import Randomizable, Transform
from torch import Tensor

from shadowlayer_monai.transforms.shadow_draws import Draw

Number = Tensor | float


def _within(distance: Tensor, half_width: Number, soft: Number) -> Tensor:
    return ((half_width - distance.abs()) / (soft + 1e-6)).clamp(0, 1)


def annular_sector(y: Tensor, x: Tensor, inner: Number, length: Number, direction: Number, width: Number) -> Tensor:
    """The share of a full shadow in a sector about the middle of the top edge, with sides softened over a tenth.

    Positions and radii are in frame heights; angles are in radians from straight down.
    """
    radius = torch.hypot(y, x - 0.5)
    sides = _within(torch.atan2(x - 0.5, y) - direction, width / 2, width / 10)
    return sides * ((radius >= inner) & (radius <= inner + length))


def _sector(draw: Draw, image: Tensor) -> tuple[Tensor, Tensor]:
    angles = draw.uniform(-math.pi / 4, math.pi / 4), draw.uniform(0, math.pi / 2)
    return annular_sector(draw.y, draw.x, draw.uniform(0, 1), draw.uniform(0.2, 1), *angles), image


def _band(draw: Draw, image: Tensor) -> tuple[Tensor, Tensor]:
    width = draw.uniform(0.04, 0.4)
    sides = _within(draw.x - draw.uniform(0.05, 0.95), width / 2, width * draw.uniform(0.02, 0.3))
    return sides * ((draw.y - draw.uniform(-0.1, 0.7)) / draw.uniform(0.01, 0.1)).clamp(0, 1), image


def _beam(draw: Draw, image: Tensor) -> tuple[Tensor, Tensor]:
    uniform = draw.uniform
    height, start, width = uniform(-2, 1.5).exp(), uniform(0.1, 0.7), uniform(0.04, 0.35)
    across = (draw.x - 0.5) * (height + start) / (height + draw.y) - uniform(-0.35, 0.35)
    under = draw.y - start - uniform(-0.6, 0.6) * across - uniform(0, 3) * across**2
    sides = _within(across, width / 2, width * uniform(0.05, 0.35))
    reflector = draw.chance(0.5) * uniform(0.2, 0.7) * sides * _within(under + 0.015, uniform(0.01, 0.03), 0.01)
    return sides * (under / uniform(0.02, 0.12)).clamp(0, 1), (image + reflector * (image > 0.02)).clamp(max=1)


_SHAPES = {"sector": _sector, "band": _band, "beam": _beam}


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
        images = torch.tensor(np.ascontiguousarray(data), dtype=torch.float32)[None, None]
        lit, shadow = self.for_batch(Draw(self.R.randint(2**31), 1, images.device), images)
        return (lit * shadow)[0, 0].numpy(), shadow[0, 0].numpy()

    def for_batch(self, draw: Draw, images: Tensor) -> tuple[Tensor, Tensor]:
        """The images with any reflector but no shadow yet, and a shadow for each; both (batch, 1, 128, 128)."""
        choice, shares, lit = (draw.uniform(0, 1) * len(self.shapes)).floor(), torch.zeros_like(images), images
        for index, name in enumerate(self.shapes):
            share, with_reflector = _SHAPES[name](draw, images)
            shares, lit = torch.where(choice == index, share, shares), torch.where(choice == index, with_reflector, lit)
        return lit, 1 - (1 - draw.uniform(*self.core)) * shares
