"""The default layer network."""

from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional

from shadowlayer.layers.grid import SLICE_SIZE
from shadowlayer.layers.labels import BOUNDARIES

_DECODER_WIDTHS = (96, 64, 32, 16)


def _conv(
    inputs: int, outputs: int, kernel: tuple[int, int] = (3, 3), *, stride: int = 1, relu: bool = True
) -> nn.Sequential:
    padding = (kernel[0] // 2, kernel[1] // 2)
    layers = [nn.Conv2d(inputs, outputs, kernel, stride, padding, bias=False), nn.BatchNorm2d(outputs)]
    return nn.Sequential(*layers, nn.ReLU(inplace=True)) if relu else nn.Sequential(*layers)


class _Block(nn.Module):
    """ResNet's basic block, with the names that its published weights use."""

    def __init__(self, inputs: int, outputs: int, *, stride: int) -> None:
        super().__init__()
        self.conv1, self.bn1 = _conv(inputs, outputs, stride=stride, relu=False)
        self.conv2, self.bn2 = _conv(outputs, outputs, relu=False)
        self.downsample = _conv(inputs, outputs, (1, 1), stride=stride, relu=False) if stride > 1 else nn.Identity()

    def forward(self, features: Tensor) -> Tensor:
        change = self.bn2(self.conv2(self.bn1(self.conv1(features)).relu_()))
        return (change + self.downsample(features)).relu_()


class ResNetEncoder(nn.Module):
    """ResNet-18's stem and the first block of its first three stages, then a narrow stage that sees the whole slice."""

    WIDTHS = (64, 64, 128, 256, 96)

    def __init__(self) -> None:
        super().__init__()
        self.conv1, self.bn1 = _conv(2, 64, (7, 7), stride=2, relu=False)
        self.layer1 = nn.Sequential(_Block(64, 64, stride=1))
        self.layer2 = nn.Sequential(_Block(64, 128, stride=2))
        self.layer3 = nn.Sequential(_Block(128, 256, stride=2))
        self.context = nn.Sequential(_conv(256, 96, stride=2), _Block(96, 96, stride=1))

    def forward(self, image: Tensor) -> list[Tensor]:
        """The features at 1/2, 1/4, ... 1/32 of the size."""
        stages = [self.bn1(self.conv1(image)).relu_()]
        stages.append(self.layer1(functional.max_pool2d(stages[0], 3, 2, 1)))
        for stage in (self.layer2, self.layer3, self.context):
            stages.append(stage(stages[-1]))
        return stages


class _Up(nn.Module):
    def __init__(self, inputs: int, skipped: int, outputs: int) -> None:
        super().__init__()
        self.coarse = _conv(inputs, outputs, (1, 1), relu=False)
        self.fine = _conv(skipped, outputs, (1, 1), relu=False)
        self.merge = _conv(outputs, outputs)

    def forward(self, features: Tensor, skip: Tensor) -> Tensor:
        return self.merge((functional.interpolate(self.coarse(features), scale_factor=2.0) + self.fine(skip)).relu_())


class LayerNet(nn.Module):
    """A compact U-Net that gives each boundary as a distribution down every column.

    In eval mode it returns the one tensor of `shadowlayer.layers.signature`. In training mode it returns logits:

        depth           (N, 3, H + 1, W)  the boundary is at the top edge of this row; the last bin is "below"
        contact         (N, W)
        fibroglandular  (N, H, W)
        edges           (N, 5, H / 2, W / 2)  one side network on each encoder stage (deep boundary supervision)
    """

    def __init__(self) -> None:
        super().__init__()
        self.encoder = ResNetEncoder()
        *skipped, deepest = ResNetEncoder.WIDTHS
        steps = zip(pairwise((deepest, *_DECODER_WIDTHS)), reversed(skipped), strict=True)
        self.decoder = nn.ModuleList(_Up(inputs, skip, outputs) for (inputs, outputs), skip in steps)
        self.pixel_head = nn.Sequential(nn.Conv2d(_DECODER_WIDTHS[-1], 4 * (BOUNDARIES + 1), 1), nn.PixelShuffle(2))
        self.column_head = nn.Sequential(_conv(2 * _DECODER_WIDTHS[-2], 32, (1, 3)), nn.Conv2d(32, BOUNDARIES + 1, 1))
        self.sides = nn.ModuleList(
            nn.Sequential(nn.Conv2d(width, 4**stage, 1), nn.PixelShuffle(2**stage))
            for stage, width in enumerate(ResNetEncoder.WIDTHS)
        )

    def forward(self, image: Tensor) -> Tensor | dict[str, Tensor]:
        skips = self.encoder(self._with_depth(image))
        features = skips[-1]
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
