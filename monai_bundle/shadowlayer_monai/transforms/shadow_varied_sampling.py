"""Batches for the shipped model: several sources, other scanners' looks, and dark things that are no shadow.

A whole batch is made at once on the training device, since loader processes could not keep a GPU busy.
"""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import torch
from monai.engines import PrepareBatch
from torch import Tensor
from torch.nn import functional

from shadowlayer.shadows.frames import FRAME_SIZE
from shadowlayer_monai.data.shadow_frames import Frame
from shadowlayer_monai.transforms.shadow_draws import Draw
from shadowlayer_monai.transforms.shadow_labels import local_label, local_mean
from shadowlayer_monai.transforms.shadow_synthesis import RandSyntheticShadow


class RandVariedBatch(PrepareBatch):
    """The trainer's `prepare_batch`. The loader gives only the numbers of the draws, and the first seeds the batch.

    Args:
        sources, shares: Frames by name, and how often each name is drawn.
        injected: The share of labelled samples that also get a synthetic shadow. All unlabelled ones do.
    """

    def __init__(
        self,
        sources: Mapping[str, Sequence[Frame]],
        shares: Mapping[str, float],
        shadow: RandSyntheticShadow,
        device: torch.device,
        injected: float = 0.7,
        seed: int = 0,
    ) -> None:
        frames = [frame for source in sources.values() for frame in source]
        planes = [(frame.image, np.zeros_like(frame.image) if frame.mask is None else frame.mask) for frame in frames]
        self.planes = torch.tensor(np.array(planes), device=device)
        self.labelled = torch.tensor([frame.mask is not None for frame in frames], device=device)
        odds = np.cumsum([shares[name] / len(source) for name, source in sources.items() for _ in source])
        self.steps = torch.tensor(odds[:-1] / odds[-1], dtype=torch.float32, device=device)
        self.shadow, self.injected, self.seed = shadow, injected, seed

    def __call__(self, batchdata: Any, *args: Any, **kwargs: Any) -> tuple[Tensor, dict[str, Tensor]]:
        draw = Draw(int(batchdata[0]) + 1_000_000_007 * self.seed, len(batchdata), self.planes.device)
        chosen = torch.bucketize(draw.uniform(0, 1).flatten(), self.steps)
        image, outline = functional.grid_sample(self.planes[chosen] / 255, _view(draw), align_corners=False).split(1, 1)
        mask, labelled = outline > 0.5, self.labelled[chosen]
        image = _with_fluid(draw, _with_other_look(draw, image), mask)
        label = local_label(image, mask)
        target = {
            "labelled": labelled,
            "label": label,
            "mask": mask.float(),
            "lit": local_mean(image, 7) > 0.05,
            "clean": ((image + 0.01 * mask) / label.clamp(min=0.03)).clamp(max=1),
        }
        is_injected = draw.chance(self.injected) | ~labelled[:, None, None, None]
        with_reflector, synthetic = self.shadow.for_batch(draw, image)
        # Shrinking a frame softens even the sharpest edge.
        synthetic = torch.where(is_injected, 1 - _softened(draw, 1 - synthetic), 1)
        image = (255 * torch.where(is_injected, with_reflector, image) * synthetic).round() / 255
        return image, {**target, "image": image, "synthetic": synthetic}


def _view(draw: Draw) -> Tensor:
    """A mirrored, cropped and slightly bent view; at times steered, fanned out or set in a black margin."""
    uniform, reframed = draw.uniform, draw.chance(0.45)
    x, y = (draw.x - 0.5) * torch.where(draw.chance(0.5), 1, -1), draw.y - 0.5
    fan, zoom = uniform(0, 1.2) * (reframed & draw.chance(0.4)), 1 + uniform(0, 0.3) * reframed
    across = (x + uniform(-0.2, 0.2) * reframed * y) * zoom * (1 + fan) / (1 + fan * draw.y)
    down = y * zoom + uniform(-0.2, 0.2) * reframed * x + 0.3 * fan * across**2
    axes = []
    for position in (across, down):
        size = uniform(0.7, 1.1).clamp(max=1)
        axes.append(size * position + uniform(-0.5, 0.5) * (1 - size) + uniform(0, 0.025) * draw.wave(4, 4))
    return 2 * torch.stack(axes, -1)[:, 0]


def _softened(draw: Draw, planes: Tensor) -> Tensor:
    return torch.lerp(planes, local_mean(planes, 3), draw.uniform(0, 1))


def _with_other_look(draw: Draw, image: Tensor) -> Tensor:
    """Sharpness, gain, gamma, depth gain, a noise floor, and the few columns of a picture on the working grid."""
    uniform, in_view = draw.uniform, image > 0
    narrow = functional.adaptive_avg_pool2d(image, (FRAME_SIZE, 48))
    image = torch.where(draw.chance(0.12), functional.interpolate(narrow, image.shape[2:], mode="bilinear"), image)
    image = torch.lerp(image, local_mean(image, 3), uniform(-0.4, 0.7)).clamp(min=0)
    image = image ** uniform(-0.45, 0.35).exp() * (uniform(-0.25, 0.25) + 0.15 * draw.wave(3, 1)).exp()
    floor = draw.chance(0.3) * uniform(0, 0.2) * uniform(0.85, 1.15, FRAME_SIZE)
    return (torch.hypot(image, floor) * in_view).clamp(0, 1)


def _with_fluid(draw: Draw, image: Tensor, mask: Tensor) -> Tensor:
    """At times a cyst or a vessel: as dark as a shadow, but with tissue beneath it that is no darker."""
    uniform, present = draw.uniform, draw.chance(0.15)
    height = uniform(0.03, 0.14)
    across, down = (draw.x - uniform(0.15, 0.85)) / (height * uniform(0.8, 2)), (draw.y - uniform(0.15, 0.7)) / height
    inside = ((1 - torch.hypot(across, down)) * uniform(4, 12)).clamp(0, 1)
    enhancement = uniform(0, 0.4) * (3 * (1 - across.abs())).clamp(0, 1) * (down > 0) * ~mask
    return (image * (1 + present * enhancement) * (1 - present * uniform(0.8, 1) * inside)).clamp(0, 1)
