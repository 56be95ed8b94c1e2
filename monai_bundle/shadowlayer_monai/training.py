"""What MONAI's trainer needs beyond the network, the loss and the data."""

from typing import Any

import torch
from monai.engines import PrepareBatch
from monai.inferers import Inferer
from torch import Tensor


class PrepareSlices(PrepareBatch):
    """Move a batch whose label is a dictionary of tensors to the device."""

    def __call__(
        self,
        batchdata: dict[str, Any],
        device: str | torch.device | None = None,
        non_blocking: bool = False,
        **kwargs: Any,
    ) -> tuple[Tensor, dict[str, Tensor]]:
        label = {name: value.to(device, non_blocking=non_blocking) for name, value in batchdata["label"].items()}
        return batchdata["image"].to(device, non_blocking=non_blocking), label


class TrainingInferer(Inferer):
    """The forward pass of training. MONAI's own `amp` applies only to CUDA.

    Args:
        bfloat16: About a third faster on a processor that has such instructions, and far slower on one that has not.
    """

    def __init__(self, bfloat16: bool = False) -> None:
        self.bfloat16 = bfloat16

    def __call__(self, inputs: Tensor, network: Any, *args: Any, **kwargs: Any) -> Any:
        with torch.autocast(inputs.device.type, torch.bfloat16, enabled=self.bfloat16):
            return network(inputs)
