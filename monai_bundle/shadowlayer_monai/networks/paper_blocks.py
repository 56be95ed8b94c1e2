"""The VGG-16 encoder, and the decoders and side networks that the methods combine with it."""

from dataclasses import dataclass
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional

from shadowlayer.errors import Option, OptionError

# The sizes of VGG-16 and of the paper's conv6.
_STAGE_WIDTHS = (64, 128, 256, 512, 512)
_STAGE_DEPTHS = (2, 2, 3, 3, 3)
_CONV6_WIDTH = 4096
_CONV6_SIZE = 5


def _scaled(channels: int, width: float) -> int:
    return max(4, round(channels * width))


def _normalised(convolution: nn.Conv2d | nn.ConvTranspose2d) -> nn.Sequential:
    # Before batch normalisation the weights' scale sets only how fast they turn. He's larger scale learns far slower.
    nn.init.normal_(convolution.weight, std=0.01)
    return nn.Sequential(convolution, nn.BatchNorm2d(convolution.out_channels), nn.ReLU(inplace=True))


def _stack(*widths: int) -> nn.Sequential:
    """3 x 3 convolutions from each width to the next. At a stride of 1 a deconvolution is one of these too."""
    return nn.Sequential(*(_normalised(nn.Conv2d(a, b, 3, padding=1, bias=False)) for a, b in pairwise(widths)))


def _conv6_and_7(inputs: int, width: float, *, padding: int) -> nn.Sequential:
    outputs = _scaled(_CONV6_WIDTH, width)
    return nn.Sequential(
        _normalised(nn.Conv2d(inputs, outputs, _CONV6_SIZE, padding=padding, bias=False)),
        _normalised(nn.Conv2d(outputs, outputs, 1, bias=False)),
    )


def deconvolution(channels: int, factor: int) -> nn.ConvTranspose2d:
    """Make a learned enlargement that starts as a bilinear one.

    Args:
        channels: In and out.
        factor: Along both axes.

    Returns:
        The layer.
    """
    size = 2 * factor - factor % 2
    layer = nn.ConvTranspose2d(channels, channels, size, factor, factor // 2, bias=False)
    ramp = 1 - (torch.arange(size) - (size - 1) / 2).abs() / factor
    with torch.no_grad():
        layer.weight.copy_(torch.eye(channels)[:, :, None, None] * ramp.outer(ramp))
    return layer


def unpool(features: Tensor, switches: Tensor) -> Tensor:
    """Put each value back where 2 x 2 pooling found its maximum. Unlike `max_unpool2d`, this exports at any size.

    Args:
        features: (N, C, H, W).
        switches: Of that shape: the pooling's indices.

    Returns:
        (N, C, 2 H, 2 W), with zeros elsewhere.
    """
    count, channels, rows, columns = features.shape
    empty = features.new_zeros(count, channels, 4 * rows * columns)
    return empty.scatter(2, switches.flatten(2), features.flatten(2)).reshape(count, channels, 2 * rows, 2 * columns)


@dataclass(frozen=True)
class Encoding:
    """Each stage's features before pooling, from full size to 1/16; the switches of each pooling; the last result."""

    stages: list[Tensor]
    switches: list[Tensor]
    pooled: Tensor


class VggEncoder(nn.Module):
    """VGG-16's thirteen convolutions, with batch normalisation.

    Args:
        width: The share of VGG-16's channels.
    """

    def __init__(self, width: float) -> None:
        super().__init__()
        self.widths = [_scaled(channels, width) for channels in _STAGE_WIDTHS]
        steps = zip(pairwise((1, *self.widths)), _STAGE_DEPTHS, strict=True)
        self.stages = nn.ModuleList(_stack(inputs, *[outputs] * depth) for (inputs, outputs), depth in steps)

    def forward(self, image: Tensor) -> Encoding:
        """Encode slices.

        Args:
            image: (N, 1, H, W), from 0 to 1.

        Returns:
            The five stages from full size to 1/16, the switches of their poolings, and the last pooled features.
        """
        features = (image - 0.45) * 4
        stages = []
        switches = []
        for stage in self.stages:
            stages.append(stage(features))
            features, where = functional.max_pool2d(stages[-1], 2, return_indices=True)
            switches.append(where)
        return Encoding(stages, switches, features)


class SideNetworks(nn.ModuleList):
    """One convolution and one deconvolution on each of five stages.

    Args:
        widths: The channels of the stages, from full size to 1/16.
        outputs: The channels that each side network gives.
    """

    def __init__(self, widths: list[int], outputs: int) -> None:
        super().__init__(
            nn.Sequential(nn.Conv2d(width, outputs, 3, padding=1), deconvolution(outputs, 2**stage))
            for stage, width in enumerate(widths)
        )

    def forward(self, stages: list[Tensor]) -> Tensor:
        """Apply each side network to its stage.

        Args:
            stages: Five tensors of features, from (N, channels, H, W) to 1/16 of that size.

        Returns:
            The logits of all stages at full size, (N, 5 x outputs, H, W).
        """
        return torch.cat([side(features) for side, features in zip(self, stages, strict=True)], 1).float()


class _Bottleneck(nn.Module):
    """conv6, conv7 and deconv6, which take a 160 x 160 slice through a single pixel."""

    def __init__(self, channels: int, width: float) -> None:
        super().__init__()
        self.convolutions = _conv6_and_7(channels, width, padding=0)
        deconv6 = nn.ConvTranspose2d(_scaled(_CONV6_WIDTH, width), channels, _CONV6_SIZE, bias=False)
        self.deconv6, self.norm, _ = _normalised(deconv6)

    def forward(self, features: Tensor) -> Tensor:
        if self.training and len(features) < 2:
            raise OptionError(
                Option("batch_size"), " must be 2 or more: conv6 leaves one pixel of each slice to normalise"
            )
        code = self.convolutions(features)
        if self.training:
            return self.norm(self.deconv6(code)).relu()
        # A larger slice has several windows. Their sum would be larger than anything seen in training.
        windows = functional.conv_transpose2d(torch.ones_like(code[:, :1]), code.new_ones(1, 1, *[_CONV6_SIZE] * 2))
        return self.norm(self.deconv6(code) / windows).relu()


class UnpoolingDecoder(nn.Module):
    """The encoder's mirror image.

    Args:
        widths: The channels of the encoder's five stages.
        outputs: The channels of the logits.
        width: The share of the paper's channels, for conv6 and conv7.
        bottleneck: True makes DeconvNet's decoder, and False SegNet's.
    """

    def __init__(self, widths: list[int], outputs: int, width: float, *, bottleneck: bool) -> None:
        super().__init__()
        self.widths = [widths[0], *widths[:-1]]
        self.bottleneck = _Bottleneck(widths[-1], width) if bottleneck else nn.Identity()
        steps = zip(widths, self.widths, _STAGE_DEPTHS, strict=True)
        self.stages = nn.ModuleList(_stack(*[inputs] * depth, narrower) for inputs, narrower, depth in steps)
        self.head = nn.Conv2d(widths[0], outputs, 1)

    def forward(self, encoding: Encoding) -> tuple[Tensor, list[Tensor]]:
        """Give the (N, outputs, H, W) logits, and the stages from full size to 1/16.

        Args:
            encoding: What `VggEncoder` gave for (N, 1, H, W) slices.
        """
        stages = [self.bottleneck(encoding.pooled)]
        for index in reversed(range(len(self.stages))):
            stages.insert(0, self.stages[index](unpool(stages[0], encoding.switches[index])))
        return self.head(stages[0]), stages[:-1]


class SkipDecoder(nn.Module):
    """U-Net's: enlarge, join the encoder's stage of that size, and convolve twice.

    Args:
        widths: The channels of the encoder's five stages.
        outputs: The channels of the logits.
    """

    def __init__(self, widths: list[int], outputs: int) -> None:
        super().__init__()
        self.ups = nn.ModuleList(nn.ConvTranspose2d(coarse, fine, 2, 2) for fine, coarse in pairwise(widths))
        self.stages = nn.ModuleList(_stack(2 * fine, fine, fine) for fine in widths[:-1])
        self.head = nn.Conv2d(widths[0], outputs, 1)

    def forward(self, encoding: Encoding) -> tuple[Tensor, list[Tensor]]:
        """Give the (N, outputs, H, W) logits, and the stages from full size to 1/16.

        Args:
            encoding: What `VggEncoder` gave for (N, 1, H, W) slices.
        """
        stages = encoding.stages[-1:]
        for index in reversed(range(len(self.stages))):
            stages.insert(0, self.stages[index](torch.cat([self.ups[index](stages[0]), encoding.stages[index]], 1)))
        return self.head(stages[0]), stages


class ScoreDecoder(nn.Module):
    """FCN-8s: scores from conv7, pool4 and pool3, enlarged and summed. It has no stages of features.

    Args:
        widths: The channels of the encoder's five stages.
        outputs: The channels of the logits.
        width: The share of the paper's channels, for conv6 and conv7.
    """

    def __init__(self, widths: list[int], outputs: int, width: float) -> None:
        super().__init__()
        self.convolutions = _conv6_and_7(widths[-1], width, padding=_CONV6_SIZE // 2)
        sources = (_scaled(_CONV6_WIDTH, width), widths[3], widths[2])
        self.scores = nn.ModuleList(nn.Conv2d(channels, outputs, 1) for channels in sources)
        self.ups = nn.ModuleList(deconvolution(outputs, factor) for factor in (2, 2, 8))

    def forward(self, encoding: Encoding) -> tuple[Tensor, list[Tensor]]:
        """Give the (N, outputs, H, W) logits, and no stages.

        Args:
            encoding: What `VggEncoder` gave for (N, 1, H, W) slices.
        """
        logits = self.ups[0](self.scores[0](self.convolutions(encoding.pooled)))
        for step, stage in ((1, 3), (2, 2)):
            logits = self.ups[step](logits + self.scores[step](functional.max_pool2d(encoding.stages[stage], 2)))
        return logits, []
