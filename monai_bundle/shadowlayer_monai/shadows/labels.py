"""From an outline, which says where a shadow is, to a label that says how dark."""

import numpy as np
from scipy import ndimage

FLUID_GREY = 0.05
"""The paper's T. Its value is our choice."""


def shadow_free_brightness(image: np.ndarray, mask: np.ndarray, fluid_grey: float = FLUID_GREY) -> float:
    """Eqs. 9 and 10: the mean of what is neither shadow nor black. `mask` is True in a shadow, unlike the paper's l."""
    tissue = ~mask & (image > fluid_grey)
    return float(image[tissue].mean()) if tissue.any() else 1.0


def constant_label(image: np.ndarray, mask: np.ndarray, fluid_grey: float = FLUID_GREY) -> np.ndarray:
    """Algorithm 1 (Eq. 11): each connected shadow's mean brightness over that of the rest, capped at 1."""
    parts, _ = ndimage.label(mask)
    means = np.bincount(parts.ravel(), image.ravel())[1:] / np.bincount(parts.ravel())[1:]
    levels = np.minimum(means / shadow_free_brightness(image, mask, fluid_grey), 1)
    return np.r_[1, levels].astype(np.float32)[parts]


def local_label(image: np.ndarray, mask: np.ndarray) -> np.ndarray:
    """Eq. 8 with local means, so that a shadow may have a core and a rim. A shadow takes at least a quarter."""
    inside = mask.astype(np.float32)
    local = ndimage.uniform_filter(image * inside, 9) / ndimage.uniform_filter(inside, 9).clip(1e-3)
    return np.where(mask, (local / shadow_free_brightness(image, mask)).clip(0, 0.75), 1).astype(np.float32)
