"""From an outline, which says where a shadow is, to a label that says how dark."""

from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np
import torch
from monai.transforms import MapTransform
from scipy import ndimage
from torch import Tensor

from shadowlayer_monai.transforms.shadow_batches import Batch, local_mean

# All set by eye.
FLUID_GREY = 0.05  # The paper's T, whose value it does not give.
_LEVEL_WINDOW = 9  # Pixels over which a shadow's level is averaged.
_LIT_WINDOW = 7  # Pixels over which tissue must be brighter than fluid for a synthetic shadow to show.
_MAX_TRANSMISSION = 0.75  # An outlined shadow takes at least the rest.
_MIN_TRANSMISSION = 0.03  # Dividing a darker shadow out would only amplify noise.


def shadow_free_brightness(image: Any, mask: Any, fluid_grey: float = FLUID_GREY) -> Any:
    """Apply Eqs. 9 and 10: the mean of what is neither shadow nor fluid.

    Args:
        image: (..., height, width) from 0 to 1, as an array or a tensor.
        mask: True in a shadow, unlike the paper's l.
        fluid_grey: The paper's T.

    Returns:
        (..., 1, 1), and 1 where a frame has no such pixel.
    """
    tissue = ~mask & (image > fluid_grey)
    total = (image * tissue).sum((-2, -1))[..., None, None]
    count = tissue.sum((-2, -1))[..., None, None]
    return (total + (count == 0)) / count.clip(1)


def constant_label(image: np.ndarray, mask: np.ndarray, fluid_grey: float = FLUID_GREY) -> np.ndarray:
    """Apply Algorithm 1 (Eq. 11): each connected shadow's mean brightness over that of the rest.

    Args:
        image: (height, width) from 0 to 1.
        mask: True in a shadow.
        fluid_grey: The paper's T.

    Returns:
        The transmission, which is 1 outside the shadows and at most 1 in them.
    """
    parts, _ = ndimage.label(mask)
    means = np.bincount(parts.ravel(), image.ravel())[1:] / np.bincount(parts.ravel())[1:]
    levels = np.minimum(means / shadow_free_brightness(image, mask, fluid_grey).item(), 1)
    return np.r_[1, levels].astype(np.float32)[parts]


def local_label(images: Tensor, masks: Tensor) -> Tensor:
    """Apply Eq. 8 with local means, so that a shadow may have a core and a rim.

    Args:
        images: (batch, 1, height, width) from 0 to 1.
        masks: True in a shadow.

    Returns:
        The transmission, which is 1 outside the shadows.
    """
    local = local_mean(images * masks, _LEVEL_WINDOW) / local_mean(masks.float(), _LEVEL_WINDOW).clamp(min=1e-3)
    return torch.where(masks, (local / shadow_free_brightness(images, masks)).clamp(0, _MAX_TRANSMISSION), 1)


class ConstantShadowLabeld(MapTransform):
    """Adds the paper's `label` to one frame: see `constant_label`.

    Args:
        keys: The image and its mask, each (1, height, width). The mask is made 0 or 1.
    """

    def __call__(self, data: Mapping[Hashable, Any]) -> dict[Hashable, Any]:
        """Label one frame.

        Args:
            data: The frame.

        Returns:
            A copy with `label`.
        """
        image_key, mask_key = self.keys
        image = np.asarray(data[image_key])
        mask = np.asarray(data[mask_key]) > 0.5
        maps = {image_key: image, mask_key: mask.astype(np.float32), "label": constant_label(image[0], mask[0])[None]}
        return {**data, **{key: torch.from_numpy(array) for key, array in maps.items()}}


class LocalShadowLabeld(MapTransform):
    """Adds what `ShadowNetLoss` needs to a batch: `label` (see `local_label`), `lit` and `clean`.

    Args:
        keys: The image and its mask. The mask is made 0 or 1.
    """

    def __call__(self, data: Batch) -> Batch:
        """Label one batch.

        Args:
            data: The batch.

        Returns:
            A copy with the three maps.
        """
        image_key, mask_key = self.keys
        image = data[image_key]
        mask = data[mask_key] > 0.5
        label = local_label(image, mask)
        return {
            **data,
            mask_key: mask.float(),
            "label": label,
            "lit": local_mean(image, _LIT_WINDOW) > FLUID_GREY,
            "clean": ((image + 0.01 * mask) / label.clamp(min=_MIN_TRANSMISSION)).clamp(max=1),
        }
