"""Eqs. 3 to 14, and the losses of the supervised U-Net and of the shipped model.

Maps are (batch, 1, H, W). A target holds, for each sample:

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


def _per_sample(values: Tensor) -> Tensor:
    return values.flatten(1).mean(1)


def reconstruction_loss(image: Tensor, shadow: Tensor, clean: Tensor) -> Tensor:
    """Eq. 3, of the product in Eq. 1."""
    return _per_sample((shadow * clean - image) ** 2)


def synthetic_loss(synthetic: Tensor, shadow: Tensor) -> Tensor:
    """Eq. 5. Outside the synthetic shadow there may be real ones, so nothing is asked there."""
    return _per_sample((synthetic != 1) * (shadow - synthetic) ** 2)


def whiteness_loss(shadow: Tensor) -> Tensor:
    """Eq. 6."""
    return _per_sample((shadow - 1).abs())


def label_loss(label: Tensor, shadow: Tensor) -> Tensor:
    """Eq. 12."""
    return _per_sample((shadow - label) ** 2)


class PaperLoss(nn.Module):
    """Eq. 14: the batch's mean of Eq. 7 for unlabelled samples and Eq. 13 for labelled ones.

    As in the paper, the reconstruction weighs 1, and Eqs. 5 and 12 share one weight.
    """

    def __init__(self, shadow_weight: float, whiteness_weight: float) -> None:
        super().__init__()
        self.shadow_weight, self.whiteness_weight = shadow_weight, whiteness_weight

    def forward(self, logits: Mapping[str, Tensor], target: Mapping[str, Tensor]) -> Tensor:
        shadow, clean = logits["shadow"].sigmoid(), logits["clean"].sigmoid()
        unlabelled = self.shadow_weight * synthetic_loss(
            target["synthetic"], shadow
        ) + self.whiteness_weight * whiteness_loss(shadow)
        labelled = self.shadow_weight * label_loss(target["label"], shadow)
        return (
            reconstruction_loss(target["image"], shadow, clean) + torch.where(target["labelled"], labelled, unlabelled)
        ).mean()


class SupervisedLoss(nn.Module):
    """Pixel-wise cross-entropy, for the U-Net that the paper compares with."""

    def forward(self, logits: Mapping[str, Tensor], target: Mapping[str, Tensor]) -> Tensor:
        return functional.binary_cross_entropy_with_logits(logits["shadow"], 1 - target["mask"])


class ShadowNetLoss(nn.Module):
    """The paper's three terms with synthetic shadows on labelled frames too, and a term for detection.

    Its target also holds `lit`, where the frame was bright enough for a synthetic shadow to show, and `clean`, the
    frame before that shadow with its real ones divided out.
    """

    def __init__(self, shadow_weight: float = 4.0, injected_weight: float = 5.0) -> None:
        super().__init__()
        self.shadow_weight, self.injected_weight = shadow_weight, injected_weight

    def forward(self, logits: Mapping[str, Tensor], target: Mapping[str, Tensor]) -> Tensor:
        shadow, synthetic, real = logits["shadow"].sigmoid(), target["synthetic"], target["mask"] > 0.5
        injected, labelled = synthetic < 0.98, target["labelled"][:, None, None, None]
        known = torch.where(injected, target["lit"] | real, labelled)
        # In an outlined shadow the level is only a guess, while in an injected one it is exact.
        error = shadow - target["label"] * synthetic
        exact = known & injected & ~real
        level = ((known & ~exact) * (2 * error**2 + 0.15 * error.abs())).mean()
        injected_level = (exact * error.abs()).sum() / (exact.sum() + 1000)
        detected = (real | (synthetic < 0.65)).float()
        clear_cut = known & (real | (synthetic < 0.55) | (synthetic > 0.8))
        detection = functional.binary_cross_entropy_with_logits(logits["detection"], detected, clear_cut.float())
        found, wanted = logits["detection"].sigmoid() * clear_cut, detected * clear_cut
        overlap = (2 * _per_sample(found * wanted) + 0.003) / (_per_sample(found + wanted) + 0.003)
        clean = logits["clean"].sigmoid()
        reconstruction = reconstruction_loss(target["image"], shadow.detach(), clean).mean()
        reconstruction += (known * (clean - target["clean"]) ** 2).mean()
        return (
            10 * reconstruction
            + self.shadow_weight * level
            + self.injected_weight * injected_level
            + detection
            + ((1 - overlap) * target["labelled"]).mean()
        )
