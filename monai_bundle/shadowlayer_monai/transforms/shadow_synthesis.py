"""Synthetic shadows: maps from 0 to 1 that are exactly 1 outside the shadow.

Lengths are in frame heights. The sectors' ranges follow the authors' 2019 precursor; the others are set by eye.
"""

import math
from collections.abc import Sequence

import torch
from monai.config import KeysCollection
from monai.transforms import MapTransform, Randomizable
from torch import Tensor

from shadowlayer.errors import Option, OptionError
from shadowlayer_monai.transforms.shadow_batches import Batch, BatchRandom, local_mean

Number = Tensor | float


def _within(distance: Tensor, half_width: Number, edge: Number) -> Tensor:
    """1 near the middle, falling to 0 over the last `edge` before `half_width`."""
    return ((half_width - distance.abs()) / (edge + 1e-6)).clamp(0, 1)


def annular_sector(y: Tensor, x: Tensor, inner: Number, length: Number, direction: Number, width: Number) -> Tensor:
    """Draw a sector about the middle of the top edge, with its sides softened over a tenth of its width.

    Args:
        y: The pixels' depths, from 0 to 1.
        x: Their positions across the frame, from 0 to 1.
        inner: The radius at which it begins.
        length: How far it reaches from there.
        direction: Of its middle, in radians from straight down.
        width: In radians.

    Returns:
        The share of a full shadow at each pixel.
    """
    radius = torch.hypot(y, x - 0.5)
    sides = _within(torch.atan2(x - 0.5, y) - direction, width / 2, width / 10)
    return sides * ((radius >= inner) & (radius <= inner + length))


def _sector(random: BatchRandom, image: Tensor) -> tuple[Tensor, Tensor]:
    shade = annular_sector(
        random.y,
        random.x,
        inner=random.uniform(0, 1),
        length=random.uniform(0.2, 1),
        direction=random.uniform(-math.pi / 4, math.pi / 4),
        width=random.uniform(0, math.pi / 2),
    )
    return shade, image


def _band(random: BatchRandom, image: Tensor) -> tuple[Tensor, Tensor]:
    width = random.uniform(0.04, 0.4)
    sides = _within(random.x - random.uniform(0.05, 0.95), width / 2, width * random.uniform(0.02, 0.3))
    onset = (random.y - random.uniform(-0.1, 0.7)) / random.uniform(0.01, 0.1)
    return sides * onset.clamp(0, 1), image


def _beam(random: BatchRandom, image: Tensor) -> tuple[Tensor, Tensor]:
    uniform = random.uniform
    apex_height = uniform(-2, 1.5).exp()
    start = uniform(0.1, 0.7)
    width = uniform(math.log(0.035), math.log(0.8)).exp()
    across = (random.x - 0.5) * (apex_height + start) / (apex_height + random.y) - uniform(-0.35, 0.35)
    under = random.y - start - uniform(-0.6, 0.6) * across - uniform(0, 3) * across**2
    sides = _within(across, width / 2, width * uniform(0.05, 0.35))
    reflector = random.bernoulli(0.5) * uniform(0.2, 0.7) * sides * _within(under + 0.015, uniform(0.01, 0.03), 0.01)
    onset = under / uniform(0.02, 0.12)
    return sides * onset.clamp(0, 1), (image + reflector * (image > 0.02)).clamp(max=1)


# Each gives the share of a full shadow, and the image with whatever casts it.
_SHAPES = {"sector": _sector, "band": _band, "beam": _beam}


class RandSyntheticShadowd(Randomizable, MapTransform):
    """Applies Eq. 4 to a batch: multiplies each frame by a random shadow, and adds that shadow as `synthetic`.

    Args:
        keys: The image, (batch, 1, 128, 128).
        shapes: One is drawn for each frame: the paper's `sector`; a linear probe's `band`; or a `beam`, which starts
            softly, at a bright reflector half of the time, and fans out from above the frame to its bottom.
        core: The range of the transmission in the core. Its lower end is the paper's v_min.
        prob: The probability for an unlabelled frame.
        labelled_prob: The probability for a labelled frame.
        soften: Whether to blur the edges by up to a pixel, as shrinking a frame does.
    """

    def __init__(
        self,
        keys: KeysCollection = "image",
        shapes: Sequence[str] = ("sector",),
        core: tuple[float, float] = (0.1, 0.5),
        prob: float = 1.0,
        labelled_prob: float = 0.0,
        soften: bool = False,
    ) -> None:
        MapTransform.__init__(self, keys)
        if not shapes or not set(shapes) <= set(_SHAPES):
            raise OptionError(Option("shapes"), f" takes a list of {', '.join(_SHAPES)}, not {shapes!r}")
        self.shapes = shapes
        self.core = core
        self.prob = prob
        self.labelled_prob = labelled_prob
        self.soften = soften

    def __call__(self, data: Batch) -> Batch:
        """Cast the shadows.

        Args:
            data: The batch, with `labelled`.

        Returns:
            A copy with the darker images, and with `synthetic`, which is all 1 for a frame that got no shadow.
            Shadows that were cast before are part of it.
        """
        (key,) = self.keys
        image = data[key]
        random = BatchRandom(self.R.randint(2**31), image)
        prob = torch.where(data["labelled"], self.labelled_prob, self.prob)[:, None, None, None]
        choice = torch.where(random.bernoulli(prob), random.uniform(0, len(self.shapes)).floor(), -1)
        shade = torch.zeros_like(image)
        for index, name in enumerate(self.shapes):
            shape, with_reflector = _SHAPES[name](random, image)
            shade = torch.where(choice == index, shape, shade)
            image = torch.where(choice == index, with_reflector, image)
        if self.soften:
            shade = torch.lerp(shade, local_mean(shade, 3), random.uniform(0, 1))
        synthetic = 1 - (1 - random.uniform(*self.core)) * shade
        return {**data, key: image * synthetic, "synthetic": data.get("synthetic", 1) * synthetic}
