"""Shadow networks. They return named logits in training mode, else the maps of `shadowlayer.shadows.frames`."""

import math
from collections.abc import Sequence
from itertools import pairwise

import torch
from monai.networks.nets import UNet
from torch import Tensor, nn
from torch.nn import functional
from typing_extensions import override

from shadowlayer.training_api import FRAME_SIZE, centred_score
from shadowlayer_monai.networks.backbone import DECODER_WIDTHS, AttentionBlock, ResNetUNet, UpBlock, conv_block
from shadowlayer_monai.networks.convnext import ConvNextEncoder


class ShadowNetwork(nn.Module):
    """Subclasses give `logits`. `threshold` is the darkness above which a pixel is shadow; validation sets it."""

    threshold: Tensor

    def __init__(self, **options: int) -> None:
        super().__init__(**options)
        self.register_buffer("threshold", torch.tensor(0.5))

    def logits(self, image: Tensor) -> dict[str, Tensor]:
        """Apply the network.

        Args:
            image: (batch, 1, 128, 128), from 0 to 1.

        Returns:
            Maps of that shape: `shadow`, the transmission, and where the network has them `clean` and `detection`.
        """
        raise NotImplementedError

    @override
    def forward(self, image: Tensor) -> Tensor | dict[str, Tensor]:
        logits = {name: value.float() for name, value in self.logits(image).items()}
        if self.training:
            return logits
        shadow = logits["shadow"].sigmoid()
        clean = logits["clean"].sigmoid() if "clean" in logits else image
        darkness = logits["detection"].sigmoid() if "detection" in logits else 1 - shadow
        return torch.cat([shadow, clean, centred_score(darkness, self.threshold)], 1)  # type: ignore[arg-type,list-item]


class PaperNet(ShadowNetwork):
    """The paper's U-Net. Its appendix could not be had, so the widths and the strided convolutions are our choice.

    Args:
        outputs: `shadow` and `clean` make the auto-encoder of Eqs. 1 and 2; `shadow` alone, the supervised U-Net.
        widths: The number of channels at each level.
    """

    def __init__(
        self, outputs: Sequence[str] = ("shadow", "clean"), widths: Sequence[int] = (16, 32, 64, 96, 128)
    ) -> None:
        super().__init__()
        self.outputs = outputs
        self.widths = widths
        # Four values for each output are shuffled up to full size, which spares the costliest level.
        self.unet = UNet(
            spatial_dims=2,
            in_channels=4,
            out_channels=4 * len(outputs),
            channels=widths,
            strides=(2,) * (len(widths) - 1),
            num_res_units=1,
            norm="batch",
            act="relu",
        )

    @override
    def logits(self, image: Tensor) -> dict[str, Tensor]:
        maps = functional.pixel_shuffle(self.unet(functional.pixel_unshuffle(image, 2)), 2)
        return dict(zip(self.outputs, maps.split(1, 1), strict=True))


def _log_grey(image: Tensor) -> Tensor:
    """A shadow multiplies, so in logarithms its edge is the same step over dark and bright tissue."""
    return torch.log1p(50 * image) / math.log(51)


def _three_outputs(half_size: Tensor) -> dict[str, Tensor]:
    shadow, clean, detection = (
        functional.interpolate(each, scale_factor=2.0, mode="bilinear") for each in half_size.float().split(1, 1)
    )
    return {"shadow": shadow + 2, "clean": clean, "detection": detection - 2}


class ShadowNext(ShadowNetwork):
    """The shipped auto-encoder. A third output says where a shadow is, apart from how dark it is.

    It has two encoders. A ConvNeXt from ImageNet recognises what casts a shadow, and is changed only gently. A narrow
    one starts from nothing, and learns the faint edges that tell how dark a shadow is.

    Args:
        widths: The channels of the ConvNeXt's three stages. The defaults are those of ConvNeXt-Atto.
        depths: The blocks of each stage.
    """

    _EDGE_WIDTHS = (16, 32, 48, 64)
    _ATTENTION_BLOCKS = 2

    def __init__(self, widths: Sequence[int] = (40, 80, 160), depths: Sequence[int] = (2, 2, 6)) -> None:
        super().__init__()
        self.widths = widths
        self.depths = depths
        self.encoder = ConvNextEncoder(widths, depths)
        self.edges = nn.ModuleList(
            nn.Sequential(conv_block(inputs, outputs, stride=2), conv_block(outputs, outputs))
            for inputs, outputs in pairwise((1, *self._EDGE_WIDTHS))
        )
        *skipped, deepest = (sum(pair) for pair in zip(self._EDGE_WIDTHS, (0, *widths), strict=True))
        self.join = conv_block(deepest, DECODER_WIDTHS[0], (1, 1))
        self.position = nn.Parameter(torch.zeros(DECODER_WIDTHS[0], FRAME_SIZE // 16, FRAME_SIZE // 16))
        self.attend = nn.Sequential(*(AttentionBlock(DECODER_WIDTHS[0]) for _ in range(self._ATTENTION_BLOCKS)))
        steps = zip(pairwise(DECODER_WIDTHS), reversed(skipped), strict=True)
        self.decoder = nn.ModuleList(UpBlock(inputs, skip, outputs) for (inputs, outputs), skip in steps)
        self.head = nn.Conv2d(DECODER_WIDTHS[-1], 3, 1)

    @override
    def logits(self, image: Tensor) -> dict[str, Tensor]:
        image = 4 * (_log_grey(image) - 0.55)
        edges = self.edges[0](image)
        skips = [edges]
        for stage, anatomy in zip(self.edges[1:], self.encoder(image), strict=True):
            edges = stage(edges)
            skips.append(torch.cat([edges, anatomy.to(edges.dtype)], 1))
        features = self.attend(self.join(skips.pop()) + self.position)
        for up in self.decoder:
            features = up(features, skips.pop())
        return _three_outputs(self.head(features))


class ShadowNet(ShadowNetwork, ResNetUNet):
    """The shadow network in bundles of release 0.4.0. It has the same outputs as `ShadowNext`.

    Args:
        attention: The number of self-attention blocks after the encoder.
    """

    def __init__(self, attention: int = 0) -> None:
        super().__init__(attention=attention)
        self.head = nn.Conv2d(DECODER_WIDTHS[-1], 3, 1)

    @override
    def logits(self, image: Tensor) -> dict[str, Tensor]:
        _, decoded = self.features(_log_grey(image) - 0.1)
        return _three_outputs(self.head(decoded[-1]))
