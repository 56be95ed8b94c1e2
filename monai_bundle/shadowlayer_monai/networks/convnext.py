"""The first three stages of ConvNeXt (Liu et al., CVPR 2022), with the names that its published weights use."""

from collections import OrderedDict
from collections.abc import Sequence
from typing import cast

import torch
from torch import Tensor, nn
from torch.nn import functional

_EPSILON = 1e-6
_PATCH = 4
_DROP_RATE = 0.1
"""How often training skips the last block for a frame. Earlier blocks are skipped less often."""


class _ChannelNorm(nn.LayerNorm):
    def __init__(self, width: int) -> None:
        super().__init__(width, _EPSILON)

    def forward(self, features: Tensor) -> Tensor:
        return super().forward(features.permute(0, 2, 3, 1)).permute(0, 3, 1, 2)


class _Block(nn.Module):
    def __init__(self, width: int, drop_rate: float) -> None:
        super().__init__()
        self.drop_rate = drop_rate
        self.conv_dw = nn.Conv2d(width, width, 7, padding=3, groups=width)
        self.norm = nn.LayerNorm(width, _EPSILON)
        self.mlp = nn.ModuleDict({"fc1": nn.Linear(width, 4 * width), "fc2": nn.Linear(4 * width, width)})
        self.gamma = nn.Parameter(torch.full((width,), 0.1))

    def forward(self, features: Tensor) -> Tensor:
        pixels = self.norm(self.conv_dw(features).permute(0, 2, 3, 1))
        # As a plain matrix, and with gamma in the weights, each layer exports as one operation.
        hidden = functional.gelu(self.mlp["fc1"](pixels.flatten(0, 2)))
        last = cast(nn.Linear, self.mlp["fc2"])
        change = functional.linear(hidden, last.weight * self.gamma[:, None], last.bias * self.gamma).view_as(pixels)
        if self.training:
            change = change * functional.dropout(change.new_ones(len(change), 1, 1, 1), self.drop_rate)
        return features + change.permute(0, 3, 1, 2)


class ConvNextEncoder(nn.Module):
    """Encodes grey frames.

    Args:
        widths: The channels of each stage.
        depths: The blocks of each stage.
    """

    def __init__(self, widths: Sequence[int], depths: Sequence[int]) -> None:
        super().__init__()
        self.stem = nn.Sequential(nn.Conv2d(1, widths[0], _PATCH, _PATCH), _ChannelNorm(widths[0]))
        self.stages = nn.ModuleList()
        for index, (width, depth) in enumerate(zip(widths, depths, strict=True)):
            halving = [_ChannelNorm(widths[index - 1]), nn.Conv2d(widths[index - 1], width, 2, 2)] if index else []
            first = sum(depths[:index])
            blocks = (_Block(width, _DROP_RATE * number / sum(depths)) for number in range(first, first + depth))
            self.stages.append(
                nn.Sequential(OrderedDict(downsample=nn.Sequential(*halving), blocks=nn.Sequential(*blocks)))
            )

    def forward(self, image: Tensor) -> list[Tensor]:
        """Encode frames.

        Args:
            image: (N, 1, H, W), with a spread of about 1 around 0.

        Returns:
            Each stage's features, at 1/4, 1/8, ... of that size.
        """
        features = [self.stem(image)]
        for stage in self.stages:
            features.append(stage(features[-1]))
        return features[1:]
