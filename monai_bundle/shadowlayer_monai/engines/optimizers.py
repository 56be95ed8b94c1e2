"""Muon for convolutional networks. Torch's own takes only matrices."""

from typing import Any

import torch
from torch import nn

_NARROWEST = 17
"""Narrower kernels are the stem, the heads and the depthwise ones, whose updates should not be made orthogonal."""


class MuonAndAdamW(torch.optim.AdamW):
    """Muon moves each wide kernel as a matrix with one row for each output, and AdamW the rest, both at one rate.

    Muon works in bfloat16, so it is slow on a CPU that has no such instructions.

    Args:
        network: Whose weights to move.
        lr: The learning rate.
        weight_decay: Decoupled, as in AdamW.
        pretrained: A part of the network that AdamW alone moves, at a rate of its own.
        pretrained_lr: That rate.
    """

    def __init__(
        self,
        network: nn.Module,
        lr: float,
        weight_decay: float,
        pretrained: nn.Module | None = None,
        pretrained_lr: float = 0.0,
    ) -> None:
        gentle = dict.fromkeys(pretrained.parameters() if pretrained else ())
        others = [each for each in network.parameters() if each not in gentle]
        super().__init__(others, lr, weight_decay=weight_decay, fused=True)
        if gentle:
            self.add_param_group({"params": list(gentle), "lr": pretrained_lr})
        self.kernels = [each for each in others if each.ndim == 4 and min(each.shape[:2]) >= _NARROWEST]
        self.changes = [kernel.new_zeros(len(kernel), kernel[0].numel()) for kernel in self.kernels]
        self.muon = torch.optim.Muon(
            self.changes, weight_decay=0, momentum=0.9, ns_steps=4, adjust_lr_fn="match_rms_adamw"
        )

    @torch.no_grad()
    def step(self) -> None:  # type: ignore[override]
        """Move the weights by their gradients."""
        group = self.param_groups[0]
        self.muon.param_groups[0]["lr"] = group["lr"]
        for kernel, change in zip(self.kernels, self.changes, strict=True):
            change.zero_()
            change.grad = None if kernel.grad is None else kernel.grad.reshape(change.shape)
            kernel.grad = None  # AdamW passes over it.
        self.muon.step()
        for kernel, change in zip(self.kernels, self.changes, strict=True):
            kernel.mul_(1 - group["lr"] * group["weight_decay"]).add_(change.view(kernel.shape))
        super().step()

    def state_dict(self) -> dict[str, Any]:
        """Give both optimisers' state."""
        return {"adamw": super().state_dict(), "muon": self.muon.state_dict()}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        """Restore both optimisers' state.

        Args:
            state_dict: What the method `state_dict` gave.
        """
        super().load_state_dict(state_dict["adamw"])
        self.muon.load_state_dict(state_dict["muon"])
