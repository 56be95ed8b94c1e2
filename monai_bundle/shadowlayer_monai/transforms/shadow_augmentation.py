"""What the shipped shadow model is shown besides: other probes, other scanner presets, and fluid that is no shadow.

Each transform takes a whole batch, and draws for each frame anew, which MONAI's do not. All ranges are set by eye.
"""

import torch
from monai.config import KeysCollection
from monai.transforms import MapTransform
from torch import Tensor
from torch.nn import functional
from typing_extensions import override

from shadowlayer.training_api import FRAME_SIZE
from shadowlayer_monai.transforms.shadow_batches import Batch, BatchRandom, RandBatchTransform, local_mean

_COARSE_SCAN_LINES = 48  # About as many as a hand-held image has on the working grid.


class RandWarpedCropd(RandBatchTransform):
    """Crops each frame at random, bends it slightly, and resizes it to 128 x 128, all in one interpolation.

    Args:
        keys: The maps, of any size.
        min_scale: The smallest share of each side that is kept.
        reframe_prob: The probability that a frame is also steered and set in a black margin.
        fan_prob: The probability that such a frame is also fanned out, as under a convex probe.
    """

    def __init__(
        self, keys: KeysCollection, min_scale: float = 0.7, reframe_prob: float = 0.45, fan_prob: float = 0.4
    ) -> None:
        super().__init__(keys)
        self.min_scale = min_scale
        self.reframe_prob = reframe_prob
        self.fan_prob = fan_prob

    @override
    def apply(self, random: BatchRandom, image: Tensor, data: Batch) -> Tensor:
        uniform = random.uniform
        is_reframed = random.bernoulli(self.reframe_prob)
        fan = uniform(0, 1.2) * (is_reframed & random.bernoulli(self.fan_prob))
        zoom = 1 + uniform(0, 0.3) * is_reframed
        x = random.x - 0.5
        y = random.y - 0.5
        across = (x + uniform(-0.2, 0.2) * is_reframed * y) * zoom * (1 + fan) / (1 + fan * random.y)
        down = y * zoom + uniform(-0.2, 0.2) * is_reframed * x + 0.3 * fan * across**2
        axes = []
        for position in (across, down):
            scale = uniform(self.min_scale, 1.1).clamp(max=1)
            shift = uniform(-0.5, 0.5) * (1 - scale)
            axes.append(scale * position + shift + uniform(0, 0.025) * random.smooth_field(4, 4))
        return functional.grid_sample(image, 2 * torch.stack(axes, -1)[:, 0], align_corners=False)


class RandCoarseScanLinesd(RandBatchTransform):
    """Gives a frame the few scan lines of a 2D image on the working grid. Black margins stay black."""

    @override
    def apply(self, random: BatchRandom, image: Tensor, data: Batch) -> Tensor:
        narrow = functional.adaptive_avg_pool2d(image, (FRAME_SIZE, _COARSE_SCAN_LINES))
        return functional.interpolate(narrow, image.shape[2:], mode="bilinear") * (image > 0)


class RandSharpnessd(RandBatchTransform):
    """Sharpens or blurs a frame. Black margins stay black."""

    @override
    def apply(self, random: BatchRandom, image: Tensor, data: Batch) -> Tensor:
        return torch.lerp(image, local_mean(image, 3), random.uniform(-0.4, 0.7)).clamp(0, 1) * (image > 0)


class RandGammad(RandBatchTransform):
    """Raises a frame to a power from 0.64 to 1.42."""

    @override
    def apply(self, random: BatchRandom, image: Tensor, data: Batch) -> Tensor:
        return image.clamp(min=0) ** random.uniform(-0.45, 0.35).exp()


class RandGaind(RandBatchTransform):
    """Changes a frame's overall gain and its time-gain compensation."""

    @override
    def apply(self, random: BatchRandom, image: Tensor, data: Batch) -> Tensor:
        log_gain = random.uniform(-0.25, 0.25) + 0.15 * random.smooth_field(3, 1)
        return (image * log_gain.exp()).clamp(max=1)


class RandNoiseFloord(RandBatchTransform):
    """Adds electronic noise, which fills the shadows in. Black margins stay black."""

    @override
    def apply(self, random: BatchRandom, image: Tensor, data: Batch) -> Tensor:
        floor = random.uniform(0, 0.2) * random.uniform(0.85, 1.15, FRAME_SIZE)
        return torch.hypot(image, floor).clamp(max=1) * (image > 0)


class RandFluidd(RandBatchTransform):
    """Adds a cyst or a vessel: as dark as a shadow, but with tissue beneath it that is brighter, outside the `mask`."""

    @override
    def apply(self, random: BatchRandom, image: Tensor, data: Batch) -> Tensor:
        uniform = random.uniform
        radius = uniform(0.03, 0.14)
        across = (random.x - uniform(0.15, 0.85)) / (radius * uniform(0.8, 2))
        down = (random.y - uniform(0.15, 0.7)) / radius
        inside = ((1 - torch.hypot(across, down)) * uniform(4, 12)).clamp(0, 1)
        enhancement = uniform(0, 0.4) * (3 * (1 - across.abs())).clamp(0, 1) * (down > 0) * (data["mask"] <= 0.5)
        return (image * (1 + enhancement) * (1 - uniform(0.8, 1) * inside)).clamp(0, 1)


class QuantizeIntensityd(MapTransform):
    """Rounds values from 0 to 1 to the 256 grey levels of a file, in which a deep shadow loses its texture."""

    @override
    def __call__(self, data: Batch) -> Batch:
        return {**data, **{key: (255 * data[key]).round() / 255 for key in self.key_iterator(data)}}
