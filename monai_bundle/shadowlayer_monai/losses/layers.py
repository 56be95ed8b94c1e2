"""Losses that learn from partial labels."""

from collections.abc import Mapping

import torch
from torch import Tensor, nn
from torch.nn import functional

# In rows, set by eye: anything thinner counts as absent.
_THINNEST_PARENCHYMA = 1.5
_THINNEST_GEL = 1.5
# How much a boundary counts beside a traced one, set by eye.
_UNKNOWN_WEIGHT = 0.3
_GLANDLESS_WEIGHT = 0.1


class LayerLoss(nn.Module):
    """The loss on `LayerNet`'s logits.

    The target is a batch of `Slice` fields. A boundary counts by what is known of it:

        traced   cross-entropy against a narrow Gaussian at its depth, plus the expected distance from that depth
        below    -log P(it lies under the last row that is seen)
        unknown  -log P(it lies under the boundary above it), and nothing if that is unknown too

    Args:
        sigma_rows: The standard deviation of that Gaussian.
        distance: The weight of that distance, which is in rows.
        contact: The weight of the contact term.
        fibroglandular: The weight of the term for fibroglandular pixels.
        edges: The weight of the side networks' term.
        parenchyma: The weight of the term for whether a scan line has parenchyma.
        skin: The weight of the term for the skin's surface.
    """

    def __init__(
        self,
        *,
        sigma_rows: float = 1.0,
        distance: float = 0.1,
        contact: float = 1.0,
        fibroglandular: float = 3.0,
        edges: float = 1.0,
        parenchyma: float = 1.5,
        skin: float = 0.5,
    ) -> None:
        super().__init__()
        self.sigma_rows = sigma_rows
        self.distance = distance
        self.weights = {
            "depth": 1.0,
            "contact": contact,
            "fibroglandular": fibroglandular,
            "edges": edges,
            "parenchyma": parenchyma,
            "skin": skin,
            "implant": contact,
        }

    def forward(self, logits: Mapping[str, Tensor], target: Mapping[str, Tensor]) -> Tensor:
        """Compute the loss.

        Args:
            logits: What `LayerNet` returns in training mode.
            target: The labels, each with the batch first.

        Returns:
            The weighted sum of the terms, a scalar.
        """
        edge_map, known = edge_targets(target["boundaries"] / 2, rows=logits["edges"].shape[2])
        terms = {
            "contact": _partial_bce(logits["contact"], target["contact"]),
            "fibroglandular": weighted_bce(
                logits["fibroglandular"], target["fibroglandular"], target["fibroglandular_weight"]
            ),
            "edges": class_balanced_edge_loss(logits["edges"], edge_map, known),
        }
        weights = target["weights"]
        if "parenchyma" in logits:
            first, second, _ = target["boundaries"].unbind(1)
            is_seen = first < target["floor"]
            is_glandless = is_seen & (second - first < _THINNEST_PARENCHYMA)
            terms["parenchyma"] = weighted_bce(logits["parenchyma"], (~is_glandless).float(), is_seen * weights[:, 0])
            terms["skin"] = self._skin_loss(logits["skin"], target["skin"])
            terms["implant"] = _partial_bce(logits["implant"], target["implant"])
            weights = torch.cat(
                [torch.where(is_glandless, _GLANDLESS_WEIGHT, weights[:, 0])[:, None], weights[:, 1:]], 1
            )
        terms["depth"] = self.depth_loss(logits["depth"], {**target, "weights": weights})
        return torch.stack([self.weights[name] * term for name, term in terms.items()]).sum()

    def depth_loss(self, logits: Tensor, target: Mapping[str, Tensor]) -> Tensor:
        """Compute the term for the three boundaries.

        Args:
            logits: (N, 3, H + 1, W).
            target: With `boundaries` and `weights`, (N, 3, W), and `floor`, (N, W).

        Returns:
            The mean over boundaries and scan lines.
        """
        depth = target["boundaries"][:, :, None]
        floor = target["floor"][:, None, None]
        least = torch.minimum(depth, floor).nan_to_num(0).cummax(1).values
        offset = torch.arange(logits.shape[2], device=logits.device)[:, None] - least
        log_p = logits.log_softmax(2)
        p = log_p.exp()
        traced = (self.distance * p * offset.abs() - self._gaussian(offset) * log_p).sum(2, keepdim=True)
        bounded = -((p * (offset > -1)).sum(2, keepdim=True) + 1e-6).log()
        weight = torch.where(depth.isnan(), _UNKNOWN_WEIGHT * (least > 0), target["weights"][:, :, None])
        return (weight * torch.where(depth < floor, traced, bounded)).mean()

    def _skin_loss(self, logits: Tensor, skin: Tensor) -> Tensor:
        """Skin that touches the probe is exactly in the first row, so that no sliver of gel is found above it."""
        row = torch.arange(logits.shape[1], device=logits.device)[:, None]
        depth = skin.nan_to_num(0)[:, None]
        wanted = torch.where(depth < _THINNEST_GEL, row == 0, self._gaussian(row - depth))
        is_known = skin.isfinite()
        return -((wanted * logits.log_softmax(1)).sum(1) * is_known).sum() / is_known.sum().clamp(min=1)

    def _gaussian(self, offset_rows: Tensor) -> Tensor:
        # The clamp keeps exp() out of denormal numbers, which are very slow on a CPU.
        return (-0.5 * (offset_rows / self.sigma_rows).square().clamp(max=60)).softmax(-2)


def edge_targets(boundaries: Tensor, *, rows: int) -> tuple[Tensor, Tensor]:
    """Draw the boundary map at half the lateral size.

    Args:
        boundaries: (N, 3, W), in rows of the map.
        rows: The height of the map.

    Returns:
        The map, and where it is known: above the first unknown boundary. Both are (N, 1, rows, W / 2).
    """
    depth = boundaries.unflatten(2, (-1, 2)).mean(3)[:, :, None]
    row = torch.arange(rows, device=depth.device)[:, None] + 0.5
    edges = ((row - depth).abs() < 0.75).any(1, keepdim=True)
    known_so_far = (~depth.isnan()).int().cumprod(1).bool()
    known = (known_so_far & (row < depth)).any(1, keepdim=True) | known_so_far[:, -1:] | edges
    return edges, known


def class_balanced_edge_loss(logits: Tensor, edges: Tensor, known: Tensor) -> Tensor:
    """Compute the side networks' loss in Bian et al.'s Eq. 2: edge and non-edge pixels weigh half each.

    Args:
        logits: (N, side networks, H, W).
        edges: (N, 1, H, W): the true edges.
        known: Likewise, the pixels that count.

    Returns:
        The mean over the side networks.
    """
    others = known & ~edges
    weight = edges / edges.sum().clamp(min=1) + others / others.sum().clamp(min=1)
    return weighted_bce(logits, edges.to(logits.dtype).expand_as(logits), weight.expand_as(logits))


def weighted_bce(logits: Tensor, target: Tensor, weight: Tensor) -> Tensor:
    """Compute a weighted mean of the binary cross-entropy.

    Args:
        logits: Of any shape.
        target: Probabilities of that shape.
        weight: Likewise.

    Returns:
        The mean, which is 0 if nothing has any weight.
    """
    weight = weight.to(logits.dtype)
    total = functional.binary_cross_entropy_with_logits(logits, target, weight, reduction="sum")
    return total / weight.sum().clamp(min=1e-6)


def _partial_bce(logits: Tensor, target: Tensor) -> Tensor:
    return weighted_bce(logits, target.nan_to_num(), target.isfinite())
