"""Eqs. 3 to 14 of Yasutomi et al., Applied Sciences 11:1127 (2021), and the losses of the other shadow networks.

Maps are (batch, 1, height, width), from 0 to 1. A target holds, for each sample:

    image      the input, after any synthetic shadow (Eq. 4)
    synthetic  that shadow; all 1 where none was injected
    label      Algorithm 1's semi-transparent label of the real shadows
    mask       1 in a real shadow
    labelled   whether `label` and `mask` are known; shape (batch,)
"""

from collections.abc import Mapping

import torch
from torch import Tensor, nn
from torch.nn import functional
from typing_extensions import override

# Of `ShadowNetLoss`. All set by eye.
_RECONSTRUCTION_WEIGHT = 10
_INJECTED_TRANSMISSION = 0.98  # Under this, a pixel lies in a synthetic shadow.
_SHADOW_TRANSMISSION = 0.55  # Under this, a synthetic shadow must be detected.
_CLEAR_TRANSMISSION = 0.8  # Above this, it must not be. Between the two, nothing is asked.
_REGION_SMOOTHING = 200  # Pixels, so that a tiny region does not rule a batch.
_LOGIT_WEIGHT = 0.15
_LOGIT_MARGIN = 0.012  # A transmission this near to 0 or 1 is near enough.
_DICE_SMOOTHING = 0.003  # As a share of the frame.


def _per_sample(values: Tensor) -> Tensor:
    return values.flatten(1).mean(1)


def _mean_within(region: Tensor, values: Tensor) -> Tensor:
    """The mean over frames of each one's mean in its region, so that a narrow shadow counts as much as a wide one."""
    weights = region / (region.sum((1, 2, 3), keepdim=True) + _REGION_SMOOTHING)
    return (weights * values).sum() / weights.sum().clamp(min=1)


def reconstruction_loss(image: Tensor, shadow: Tensor, clean: Tensor) -> Tensor:
    """Apply Eq. 3 to the product in Eq. 1.

    Args:
        image: The network's input.
        shadow: The estimated transmission.
        clean: The estimated image without shadows.

    Returns:
        (batch,), the mean squared error.
    """
    return _per_sample((shadow * clean - image) ** 2)


def synthetic_loss(synthetic: Tensor, shadow: Tensor) -> Tensor:
    """Apply Eq. 5. Outside the synthetic shadow there may be real ones, so nothing is asked there.

    Args:
        synthetic: The injected shadow.
        shadow: The estimated transmission.

    Returns:
        (batch,), the mean squared error, with 0 for the pixels outside.
    """
    return _per_sample((synthetic != 1) * (shadow - synthetic) ** 2)


def whiteness_loss(shadow: Tensor) -> Tensor:
    """Apply Eq. 6, which favours no shadow.

    Args:
        shadow: The estimated transmission.

    Returns:
        (batch,), its mean distance from 1.
    """
    return _per_sample((shadow - 1).abs())


def label_loss(label: Tensor, shadow: Tensor) -> Tensor:
    """Apply Eq. 12.

    Args:
        label: The transmission that an outline implies.
        shadow: The estimated transmission.

    Returns:
        (batch,), the mean squared error.
    """
    return _per_sample((shadow - label) ** 2)


class PaperLoss(nn.Module):
    """Eq. 14: the batch's mean of Eq. 7 for unlabelled samples and Eq. 13 for labelled ones.

    Args:
        shadow_weight: Of Eqs. 5 and 12. As in the paper, they share one weight, and the reconstruction weighs 1.
        whiteness_weight: Of Eq. 6.
    """

    def __init__(self, shadow_weight: float, whiteness_weight: float) -> None:
        super().__init__()
        self.shadow_weight = shadow_weight
        self.whiteness_weight = whiteness_weight

    @override
    def forward(self, logits: Mapping[str, Tensor], target: Mapping[str, Tensor]) -> Tensor:
        shadow = logits["shadow"].sigmoid()
        reconstruction = reconstruction_loss(target["image"], shadow, logits["clean"].sigmoid())
        unlabelled = self.shadow_weight * synthetic_loss(target["synthetic"], shadow)
        unlabelled = unlabelled + self.whiteness_weight * whiteness_loss(shadow)
        labelled = self.shadow_weight * label_loss(target["label"], shadow)
        return (reconstruction + torch.where(target["labelled"], labelled, unlabelled)).mean()


class SupervisedLoss(nn.Module):
    """Pixel-wise cross-entropy, for the U-Net that the paper compares with."""

    @override
    def forward(self, logits: Mapping[str, Tensor], target: Mapping[str, Tensor]) -> Tensor:
        return functional.binary_cross_entropy_with_logits(logits["shadow"], 1 - target["mask"])


class ShadowNetLoss(nn.Module):
    """The paper's three terms with synthetic shadows on labelled frames too, and a term for detection.

    Its target also holds `lit`, where the frame was bright enough for a synthetic shadow to show, and `clean`, the
    frame before that shadow with its real ones divided out.

    Args:
        shadow_weight: Of the transmission in outlined shadows, where its label is only a guess.
        injected_weight: Of the transmission in synthetic shadows, where it is known exactly.
        clear_weight: Of the transmission in lit tissue outside both. Its error is absolute: under a squared error,
            every doubt about a shadow would darken clear tissue a little.
        detection_weight: Of the output that says where shadows are.
        hidden_weight: Of the image without shadows, in synthetic shadows alone. They are too small a part of a frame
            for the reconstruction term to teach what a deep one hides.
    """

    def __init__(
        self,
        shadow_weight: float = 4.0,
        injected_weight: float = 3.5,
        clear_weight: float = 3.0,
        detection_weight: float = 1.5,
        hidden_weight: float = 0.0,
    ) -> None:
        super().__init__()
        self.shadow_weight = shadow_weight
        self.injected_weight = injected_weight
        self.clear_weight = clear_weight
        self.detection_weight = detection_weight
        self.hidden_weight = hidden_weight

    @override
    def forward(self, logits: Mapping[str, Tensor], target: Mapping[str, Tensor]) -> Tensor:
        shadow = logits["shadow"].sigmoid()
        # The paper's networks lack some outputs, and can be fine-tuned all the same.
        clean = logits["clean"].sigmoid() if "clean" in logits else target["image"]
        detection = logits.get("detection", -logits["shadow"])
        outlined = target["mask"] > 0.5
        injected = target["synthetic"] < _INJECTED_TRANSMISSION
        known = torch.where(injected, target["lit"] | outlined, target["labelled"][:, None, None, None])
        exact = known & injected & ~outlined
        clear = known & ~injected & ~outlined & target["lit"]

        wanted = target["label"] * target["synthetic"]
        error = shadow - wanted
        # Where a shadow is missed altogether the sigmoid is flat, and only the error of the logit has a gradient.
        distance = error.abs() / 2 + _LOGIT_WEIGHT * (logits["shadow"] - wanted.logit(_LOGIT_MARGIN)).abs()
        level = ((known & ~exact & ~clear) * (2 * error**2 + 0.15 * error.abs())).mean()
        reconstruction = reconstruction_loss(target["image"], shadow.detach(), clean).mean()
        reconstruction += (known * (clean - target["clean"]) ** 2).mean()
        return (
            _RECONSTRUCTION_WEIGHT * reconstruction
            + self.shadow_weight * level
            + self.injected_weight * _mean_within(exact, distance)
            + self.clear_weight * _mean_within(clear, distance)
            + self.hidden_weight * _mean_within(exact, (clean - target["clean"]).abs())
            + self.detection_weight * _detection_loss(detection, target, outlined, known)
        )


def _detection_loss(logits: Tensor, target: Mapping[str, Tensor], outlined: Tensor, known: Tensor) -> Tensor:
    """Cross-entropy over the pixels that clearly are shadow or are not, and the Dice loss of the outlines alone."""
    is_shadow = outlined | (target["synthetic"] < _SHADOW_TRANSMISSION)
    is_untouched = target["synthetic"] > _CLEAR_TRANSMISSION
    counted = known & (is_shadow | is_untouched)
    cross_entropy = functional.binary_cross_entropy_with_logits(logits, is_shadow.float(), counted.float())
    found = logits.sigmoid() * (is_untouched | outlined)
    dice = (2 * _per_sample(found * outlined) + _DICE_SMOOTHING) / (_per_sample(found + outlined) + _DICE_SMOOTHING)
    return cross_entropy + ((1 - dice) * target["labelled"]).mean()
