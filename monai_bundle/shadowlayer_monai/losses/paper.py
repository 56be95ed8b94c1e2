"""The paper's Eq. 2, for labels that may be partial. Its L2 term is the optimiser's weight decay."""

from collections.abc import Mapping

import torch
from torch import Tensor, nn

from shadowlayer_monai.losses.layers import class_balanced_edge_loss, weighted_bce
from shadowlayer_monai.networks.paper import LAYER_COUNT

_EDGE_ROWS = 2  # How thick a boundary is in the edge maps.


class PixelLoss(nn.Module):
    """The sum of the terms for whichever logits a `PixelNet` or an `EdgeDetector` gives."""

    def forward(self, logits: Mapping[str, Tensor], target: Mapping[str, Tensor]) -> Tensor:
        """Compute the loss.

        Args:
            logits: The network's output in training mode.
            target: The labels of a batch of training slices, as for `LayerLoss`.

        Returns:
            A scalar.
        """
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
    """Find which layers each pixel may be of.

    Args:
        offset: (N, 3, H, W), the rows by which it lies beneath each boundary. NaN where that is unknown.

    Returns:
        (N, 4, H, W), bool.
    """
    beneath = offset >= 0
    above = offset < 0
    allowed = torch.stack([~(beneath[:, k:].any(1) | above[:, :k].any(1)) for k in range(LAYER_COUNT)], 1)
    return allowed | ~allowed.any(1, keepdim=True)  # Where traced lines cross, nothing is known.


def layer_loss(logits: Tensor, allowed: Tensor, seen: Tensor) -> Tensor:
    """Compute the cross-entropy of partial labels: -log of the probability of all allowed layers.

    Args:
        logits: (N, maps, 4, H, W).
        allowed: (N, 4, H, W), from `allowed_layers`.
        seen: (N, H, W), the pixels that show the image.

    Returns:
        The mean over the pixels of which anything is known, summed over the maps.
    """
    nll = -((logits.softmax(2) * allowed[:, None]).sum(2) + 1e-20).log()
    known = seen & ~allowed.all(1)
    return (nll.sum(1) * known).sum() / known.sum().clamp(min=1)


def edge_loss(logits: Tensor, edges: Tensor, others: Tensor) -> Tensor:
    """Compute a class-balanced cross-entropy, in which each class of pixels weighs half.

    Args:
        logits: (N, maps, H, W).
        edges: (N, H, W), the pixels on a boundary.
        others: (N, H, W), the pixels known to be on none.

    Returns:
        The sum over the maps.
    """
    return logits.shape[1] * class_balanced_edge_loss(logits, edges[:, None], (edges | others)[:, None])
