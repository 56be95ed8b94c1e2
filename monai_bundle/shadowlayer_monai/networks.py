"""The default layer network."""

from collections.abc import Sequence
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional

from shadowlayer.layers.grid import SLICE_SIZE
from shadowlayer.layers.labels import BOUNDARIES


def _conv(
    inputs: int, outputs: int, kernel: tuple[int, int] = (3, 3), *, stride: int = 1, relu: bool = True
) -> nn.Sequential:
    padding = (kernel[0] // 2, kernel[1] // 2)
    layers = [nn.Conv2d(inputs, outputs, kernel, stride, padding, bias=False), nn.BatchNorm2d(outputs)]
    return nn.Sequential(*layers, nn.ReLU(inplace=True)) if relu else nn.Sequential(*layers)


class _Residual(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.body = nn.Sequential(_conv(width, width), _conv(width, width, relu=False))

    def forward(self, features: Tensor) -> Tensor:
        return functional.relu(features + self.body(features))


class _Up(nn.Module):
    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.narrow = _conv(inputs, outputs, (1, 1), relu=False)
        self.merge = _conv(outputs, outputs)

    def forward(self, features: Tensor, skip: Tensor) -> Tensor:
        return self.merge(functional.interpolate(self.narrow(features), scale_factor=2.0) + skip)


class LayerNet(nn.Module):
    """A compact U-Net that gives each boundary as a distribution down every column.

    In eval mode it returns the one tensor of `shadowlayer.layers.signature`. In training mode it returns logits:

        depth           (N, 3, H + 1, W)  the boundary is at the top edge of this row; the last bin is "below"
        contact         (N, W)
        fibroglandular  (N, H, W)
        edges           (N, 5, H / 2, W / 2)  one side network on each encoder stage (deep boundary supervision)

    Args:
        widths: Channels of the five encoder stages, each at half the size of the one before.
    """

    def __init__(self, widths: Sequence[int] = (16, 32, 64, 96, 128)) -> None:
        super().__init__()
        stem = nn.Sequential(_conv(2, widths[0], (5, 5), stride=2), _conv(widths[0], widths[0]))
        stages = [nn.Sequential(_conv(narrow, wide, stride=2), _Residual(wide)) for narrow, wide in pairwise(widths)]
        self.encoder = nn.ModuleList([stem, *stages])
        self.decoder = nn.ModuleList([_Up(wide, narrow) for narrow, wide in pairwise(widths)][::-1])
        self.pixel_head = nn.Sequential(nn.Conv2d(widths[0], 4 * (BOUNDARIES + 1), 1), nn.PixelShuffle(2))
        self.column_head = nn.Sequential(_conv(2 * widths[1], 32, (1, 3)), nn.Conv2d(32, BOUNDARIES + 1, 1))
        self.sides = nn.ModuleList(
            nn.Sequential(nn.Conv2d(width, 4**stage, 1), nn.PixelShuffle(2**stage))
            for stage, width in enumerate(widths)
        )

    def forward(self, image: Tensor) -> Tensor | dict[str, Tensor]:
        skips = []
        features = self._with_depth(image)
        for stage in self.encoder:
            features = stage(features)
            skips.append(features)
        decoded = []
        for up, skip in zip(self.decoder, skips[-2::-1], strict=True):
            features = up(features, skip)
            decoded.append(features)
        pixels = self.pixel_head(features).float().contiguous()
        pooled = torch.cat([decoded[-2].mean(2, keepdim=True), decoded[-2].amax(2, keepdim=True)], 1)
        columns = functional.interpolate(self.column_head(pooled).float(), scale_factor=(1.0, 4.0), mode="bilinear")
        depth = torch.cat([pixels[:, :BOUNDARIES], columns[:, :BOUNDARIES]], 2)
        if not self.training:
            return self._probabilities(depth, columns[:, BOUNDARIES:], pixels[:, BOUNDARIES:])
        edges = torch.cat([side(skip) for side, skip in zip(self.sides, skips, strict=True)], 1).float()
        return {
            "depth": depth,
            "contact": columns[:, BOUNDARIES, 0],
            "fibroglandular": pixels[:, BOUNDARIES],
            "edges": edges,
        }

    @staticmethod
    def _with_depth(image: Tensor) -> Tensor:
        """Add each row's depth as a channel: anatomy is ordered by it, and convolutions cannot tell it."""
        rows = torch.arange(image.shape[2], device=image.device, dtype=image.dtype)
        depth = (rows / SLICE_SIZE).clamp(max=1)[:, None].expand_as(image)
        return (torch.cat([image, depth], 1) - 0.45) * 4

    @staticmethod
    def _probabilities(depth: Tensor, contact: Tensor, fibroglandular: Tensor) -> Tensor:
        first, second, third = depth.softmax(2).cumsum(2)[:, :, :-1].split(1, 1)
        second = torch.minimum(second, first)
        third = torch.minimum(third, second)
        no_contact = torch.sigmoid(-contact).expand_as(first)
        return torch.cat([no_contact, 1 - first, first - second, second - third, third, fibroglandular.sigmoid()], 1)
