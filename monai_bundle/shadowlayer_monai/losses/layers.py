"""Losses that learn from partial labels."""

from collections.abc import Mapping

import torch
from torch import Tensor, nn
from torch.nn import functional


class LayerLoss(nn.Module):
    """The loss on `LayerNet`'s logits.

    The target is a batch of `Slice` fields. A boundary counts by what is known of it:

        traced   cross-entropy against a narrow bell at its depth, plus the distance between the two distributions
        below    -log P(it lies under the last row that is seen)
        unknown  -log P(it lies under the boundary above it), and nothing if that is unknown too
    """

    def __init__(
        self,
        *,
        bell_rows: float = 1.0,
        distance: float = 0.1,
        contact: float = 1.0,
        fibroglandular: float = 3.0,
        edges: float = 1.0,
    ) -> None:
        super().__init__()
        self.bell_rows = bell_rows
        self.distance, self.contact, self.fibroglandular, self.edges = distance, contact, fibroglandular, edges

    def forward(self, logits: Mapping[str, Tensor], target: Mapping[str, Tensor]) -> Tensor:
        contact = weighted_bce(logits["contact"], target["contact"].nan_to_num(), target["contact"].isfinite())
        gland = weighted_bce(logits["fibroglandular"], target["fibroglandular"], target["fibroglandular_weight"])
        edge_map, known = edge_targets(target["boundaries"] / 2, rows=logits["edges"].shape[2])
        edges = class_balanced_edge_loss(logits["edges"], edge_map, known)
        return (
            self.depth_loss(logits["depth"], target)
            + self.contact * contact
            + self.fibroglandular * gland
            + self.edges * edges
        )

    def depth_loss(self, logits: Tensor, target: Mapping[str, Tensor]) -> Tensor:
        depth, floor = target["boundaries"][:, :, None], target["floor"][:, None, None]
        row = torch.arange(logits.shape[2], device=logits.device, dtype=logits.dtype)[:, None]
        is_traced, is_below = depth < floor, depth >= floor
        least = torch.minimum(depth, floor).nan_to_num(0).cummax(1).values
        log_p = logits.log_softmax(2)
        p = log_p.exp()
        offset = row - least
        # The clamp keeps exp() out of denormal numbers, which are very slow on a CPU.
        bell = (-0.5 * (offset / self.bell_rows).square().clamp(max=60)).softmax(2)
        traced = (self.distance * p * offset.abs() - bell * log_p).sum(2, keepdim=True)
        bounded = -((p * (offset > -1)).sum(2, keepdim=True) + 1e-6).log()
        weight = torch.where(is_traced | is_below, target["weights"][:, :, None], 0.3 * (least > 0))
        return (weight * torch.where(is_traced, traced, bounded)).mean()


def edge_targets(boundaries: Tensor, *, rows: int) -> tuple[Tensor, Tensor]:
    """The boundary map at half the lateral size, and where it is known: above the first unknown boundary.

    `boundaries` is (N, 3, W) in rows of the map; both results are (N, 1, rows, W / 2).
    """
    depth = boundaries.unflatten(2, (-1, 2)).mean(3)[:, :, None]
    row = torch.arange(rows, device=depth.device)[:, None] + 0.5
    edges = ((row - depth).abs() < 0.75).any(1, keepdim=True)
    known_so_far = (~depth.isnan()).int().cumprod(1).bool()
    known = (known_so_far & (row < depth)).any(1, keepdim=True) | known_so_far[:, -1:] | edges
    return edges, known


def class_balanced_edge_loss(logits: Tensor, edges: Tensor, known: Tensor) -> Tensor:
    """The side networks' loss in Bian et al.'s Eq. 2, averaged over them: edge and non-edge pixels weigh half each."""
    others = known & ~edges
    weight = edges / edges.sum().clamp(min=1) + others / others.sum().clamp(min=1)
    return weighted_bce(logits, edges.to(logits.dtype).expand_as(logits), weight.expand_as(logits))


def weighted_bce(logits: Tensor, target: Tensor, weight: Tensor) -> Tensor:
    weight = weight.to(logits.dtype)
    return functional.binary_cross_entropy_with_logits(logits, target, weight, reduction="sum") / weight.sum().clamp(
        min=1e-6
    )
