"""The compact U-Net body that the shipped networks share."""

from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional

from shadowlayer.training_api import SLICE_SIZE

DECODER_WIDTHS = (96, 64, 32, 16)
"""The channels of the decoder's stages, from coarse to fine."""

_NAMES_OF_0_4 = {"nearby": "pos_conv", "ask": "qkv", "answer": "proj", "mix": "mlp"}


def conv_block(
    inputs: int, outputs: int, kernel: tuple[int, int] = (3, 3), *, stride: int = 1, relu: bool = True
) -> nn.Sequential:
    """A padded convolution with batch normalisation.

    Args:
        inputs: Channels in.
        outputs: Channels out.
        kernel: Rows and columns, both odd.
        stride: The same along both axes.
        relu: Whether a ReLU follows.

    Returns:
        The layers.
    """
    padding = (kernel[0] // 2, kernel[1] // 2)
    layers = [nn.Conv2d(inputs, outputs, kernel, stride, padding, bias=False), nn.BatchNorm2d(outputs)]
    return nn.Sequential(*layers, nn.ReLU(inplace=True)) if relu else nn.Sequential(*layers)


class _Block(nn.Module):
    """ResNet's basic block, with the names that its published weights use."""

    def __init__(self, inputs: int, outputs: int, *, stride: int) -> None:
        super().__init__()
        self.conv1, self.bn1 = conv_block(inputs, outputs, stride=stride, relu=False)
        self.conv2, self.bn2 = conv_block(outputs, outputs, relu=False)
        self.downsample = (
            conv_block(inputs, outputs, (1, 1), stride=stride, relu=False) if stride > 1 else nn.Identity()
        )

    def forward(self, features: Tensor) -> Tensor:
        change = self.bn2(self.conv2(self.bn1(self.conv1(features)).relu_()))
        return (change + self.downsample(features)).relu_()


class ResNetEncoder(nn.Module):
    """ResNet-18's stem and the first block of its first three stages, then a narrow stage that sees the whole slice."""

    WIDTHS = (64, 64, 128, 256, 96)

    def __init__(self) -> None:
        super().__init__()
        self.conv1, self.bn1 = conv_block(2, 64, (7, 7), stride=2, relu=False)
        self.layer1 = nn.Sequential(_Block(64, 64, stride=1))
        self.layer2 = nn.Sequential(_Block(64, 128, stride=2))
        self.layer3 = nn.Sequential(_Block(128, 256, stride=2))
        self.context = nn.Sequential(conv_block(256, 96, stride=2), _Block(96, 96, stride=1))

    def early_layers(self) -> nn.ModuleList:
        """List the layers that see texture more than anatomy: those down to an eighth of the slice's size."""
        return nn.ModuleList([self.conv1, self.bn1, self.layer1, self.layer2])

    def forward(self, image: Tensor) -> list[Tensor]:
        """Encode slices.

        Args:
            image: (N, 2, H, W): the grey values and the depth.

        Returns:
            Five stages of features at 1/2, 1/4, ... 1/32 of that size, with `WIDTHS` channels.
        """
        stages = [self.bn1(self.conv1(image)).relu_()]
        stages.append(self.layer1(functional.max_pool2d(stages[0], 3, 2, 1)))
        for stage in (self.layer2, self.layer3, self.context):
            stages.append(stage(stages[-1]))
        return stages


class UpBlock(nn.Module):
    """A decoder's step: it doubles the size of its `inputs` channels, and merges `skipped` ones of that size."""

    def __init__(self, inputs: int, skipped: int, outputs: int) -> None:
        super().__init__()
        self.coarse = conv_block(inputs, outputs, (1, 1), relu=False)
        self.fine = conv_block(skipped, outputs, (1, 1), relu=False)
        self.merge = conv_block(outputs, outputs)

    def forward(self, features: Tensor, skip: Tensor) -> Tensor:
        """Give (N, outputs, H, W) for `features` of half that size and a `skip` of that size."""
        return self.merge((functional.interpolate(self.coarse(features), scale_factor=2.0) + self.fine(skip)).relu_())


def _rename_weights_of_0_4(_module: nn.Module, weights: dict[str, Tensor], prefix: str, *_: object) -> None:
    for old, new in _NAMES_OF_0_4.items():
        for key in [key for key in weights if key.startswith(f"{prefix}{old}.")]:
            weights[prefix + new + key.removeprefix(prefix + old)] = weights.pop(key)


class AttentionBlock(nn.Module):
    """A transformer block for a feature map of any size. A depthwise convolution encodes the positions."""

    HEADS = 3

    def __init__(self, width: int) -> None:
        super().__init__()
        self.pos_conv = nn.Conv2d(width, width, 3, padding=1, groups=width)
        self.qkv = nn.Sequential(nn.BatchNorm2d(width), nn.Conv2d(width, 3 * width, 1))
        self.proj = nn.Conv2d(width, width, 1)
        self.mlp = nn.Sequential(conv_block(width, 2 * width, (1, 1)), nn.Conv2d(2 * width, width, 1))
        # It starts as no change, so it can be added to a trained network.
        for last in (self.pos_conv, self.proj, self.mlp[-1]):
            for parameter in last.parameters():
                nn.init.zeros_(parameter)
        self.register_load_state_dict_pre_hook(_rename_weights_of_0_4)

    def forward(self, features: Tensor) -> Tensor:
        """Give new `features` of the same shape, (N, width, H, W)."""
        features = features + self.pos_conv(features)
        heads = self.qkv(features).flatten(2).transpose(1, 2).unflatten(2, (3, self.HEADS, -1))
        query, key, value = heads.permute(2, 0, 3, 1, 4).unbind(0)
        attended = (query @ key.transpose(2, 3) * query.shape[-1] ** -0.5).softmax(-1) @ value
        features = features + self.proj(attended.transpose(2, 3).reshape(features.shape))
        return features + self.mlp(features)


class ResNetUNet(nn.Module):
    """An encoder and a decoder that ends at half the size. Subclasses add their heads.

    Args:
        attention: How many blocks of self-attention follow the decoder's first step.
    """

    def __init__(self, attention: int = 0) -> None:
        super().__init__()
        self.attention = attention
        self.attend = nn.Sequential(*(AttentionBlock(DECODER_WIDTHS[0]) for _ in range(attention)))
        self.encoder = ResNetEncoder()
        *skipped, deepest = ResNetEncoder.WIDTHS
        steps = zip(pairwise((deepest, *DECODER_WIDTHS)), reversed(skipped), strict=True)
        self.decoder = nn.ModuleList(UpBlock(inputs, skip, outputs) for (inputs, outputs), skip in steps)

    def features(self, image: Tensor) -> tuple[list[Tensor], list[Tensor]]:
        """Run the encoder and the decoder.

        Args:
            image: (N, 1, H, W), from 0 to 1. H and W are multiples of 32.

        Returns:
            The encoder's five stages from fine to coarse, and the decoder's four from coarse to fine.
        """
        skips = self.encoder(self._with_depth(image))
        features = skips[-1]
        decoded: list[Tensor] = []
        for up, skip in zip(self.decoder, skips[-2::-1], strict=True):
            features = up(features, skip) if decoded else self.attend(up(features, skip))
            decoded.append(features)
        return skips, decoded

    @staticmethod
    def _with_depth(image: Tensor) -> Tensor:
        """Add each row's depth as a channel: anatomy is ordered by it, and convolutions cannot tell it."""
        rows = torch.arange(image.shape[2], device=image.device, dtype=image.dtype)
        depth = (rows / SLICE_SIZE).clamp(max=1)[:, None].expand_as(image)
        return (torch.cat([image, depth], 1) - 0.45) * 4
