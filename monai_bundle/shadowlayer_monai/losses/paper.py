"""The paper's Eq. 2, for labels that may be partial. Its L2 term is the optimiser's weight decay."""

from collections.abc import Mapping

import torch
from torch import Tensor, nn

from shadowlayer_monai.losses.layers import class_balanced_edge_loss, weighted_bce
from shadowlayer_monai.networks.paper import LAYER_COUNT

_EDGE_ROWS = 2


class PixelLoss(nn.Module):
    """The sum of the terms for whichever logits a `PixelNet` or an `EdgeDetector` gives.

    The target is a batch of `shadowlayer_monai.transforms.slices.Slice` fields.
    """

    def forward(self, logits: Mapping[str, Tensor], target: Mapping[str, Tensor]) -> Tensor:
        row = torch.arange(target["fibroglandular"].shape[1], device=target["floor"].device)[:, None] + 0.5
        # Comparisons with an unknown boundary, which is NaN, are false both ways.
        offset = row - target["boundaries"][:, :, None]
        seen = row < target["floor"][:, None]
        allowed = allowed_layers(offset)
        terms = []
        if "layers" in logits:
            contact = target["contact"]
            terms += [
                layer_loss(logits["layers"][:, None], allowed, seen),
                weighted_bce(logits["contact"], contact.nan_to_num(), contact.isfinite()),
                weighted_bce(logits["fibroglandular"], target["fibroglandular"], target["fibroglandular_weight"]),
            ]
        if "side_layers" in logits:
            terms.append(layer_loss(logits["side_layers"], allowed, seen))
        if "edges" in logits:
            edges = (offset.abs() < _EDGE_ROWS / 2).any(1) & seen
            terms.append(edge_loss(logits["edges"], edges, (allowed.sum(1) == 1) & seen & ~edges))
        return torch.stack(terms).sum()


def allowed_layers(offset: Tensor) -> Tensor:
    """Which layers each pixel may be of, (N, 4, H, W), given how far it lies beneath each boundary, (N, 3, H, W)."""
    beneath, above = offset >= 0, offset < 0
    allowed = torch.stack([~(beneath[:, k:].any(1) | above[:, :k].any(1)) for k in range(LAYER_COUNT)], 1)
    return allowed | ~allowed.any(1, keepdim=True)  # Where traced lines cross, nothing is known.


def layer_loss(logits: Tensor, allowed: Tensor, seen: Tensor) -> Tensor:
    """Cross-entropy, summed over the maps of (N, maps, 4, H, W): -log of the probability of all allowed layers."""
    surprise = -((logits.softmax(2) * allowed[:, None]).sum(2) + 1e-20).log()
    known = seen & ~allowed.all(1)
    return (surprise.sum(1) * known).sum() / known.sum().clamp(min=1)


def edge_loss(logits: Tensor, edges: Tensor, others: Tensor) -> Tensor:
    """Class-balanced cross-entropy, summed over the maps of (N, maps, H, W): each class of pixels weighs half."""
    return logits.shape[1] * class_balanced_edge_loss(logits, edges[:, None], (edges | others)[:, None])
