"""From an outline, which says where a shadow is, to a label that says how dark."""

from typing import Any

import numpy as np
import torch
from scipy import ndimage
from torch import Tensor
from torch.nn import functional

FLUID_GREY = 0.05
"""The paper's T. Its value is our choice."""


def shadow_free_brightness(image: Any, mask: Any, fluid_grey: float = FLUID_GREY) -> Any:
    """Eqs. 9 and 10: the mean of what is neither shadow nor black. `mask` is True in a shadow, unlike the paper's l.

    It takes arrays or tensors, and keeps their last two axes at length 1.
    """
    tissue = ~mask & (image > fluid_grey)
    total, count = (planes.sum((-2, -1))[..., None, None] for planes in (image * tissue, tissue))
    return (total + (count == 0)) / count.clip(1)


def constant_label(image: np.ndarray, mask: np.ndarray, fluid_grey: float = FLUID_GREY) -> np.ndarray:
    """Algorithm 1 (Eq. 11): each connected shadow's mean brightness over that of the rest, capped at 1."""
    parts, _ = ndimage.label(mask)
    means = np.bincount(parts.ravel(), image.ravel())[1:] / np.bincount(parts.ravel())[1:]
    levels = np.minimum(means / shadow_free_brightness(image, mask, fluid_grey).item(), 1)
    return np.r_[1, levels].astype(np.float32)[parts]


def local_mean(planes: Tensor, size: int) -> Tensor:
    """Over `size` x `size` pixels of (batch, 1, H, W), one axis at a time."""
    for kernel in ((size, 1), (1, size)):
        planes = functional.avg_pool2d(planes, kernel, 1, (kernel[0] // 2, kernel[1] // 2), count_include_pad=False)
    return planes


def local_label(images: Tensor, masks: Tensor) -> Tensor:
    """Eq. 8 for a batch, with local means, so that a shadow may have a core and a rim. It takes at least a quarter."""
    local = local_mean(images * masks, 9) / local_mean(masks.float(), 9).clamp(min=1e-3)
    return torch.where(masks, (local / shadow_free_brightness(images, masks)).clamp(0, 0.75), 1)
