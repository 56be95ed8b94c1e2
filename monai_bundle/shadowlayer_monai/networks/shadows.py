"""Shadow networks. They return named logits in training mode, else the maps of `shadowlayer.shadows.frames`."""

import math
from collections.abc import Sequence

import torch
from monai.networks.nets import UNet
from torch import Tensor, nn
from torch.nn import functional
from typing_extensions import override

from shadowlayer.training_api import centred_score
from shadowlayer_monai.networks.backbone import DECODER_WIDTHS, ResNetUNet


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


class ShadowNet(ShadowNetwork, ResNetUNet):
    """The shipped auto-encoder. A third output says where a shadow is, apart from how dark it is.

    Args:
        attention: The number of self-attention blocks after the encoder.
    """

    def __init__(self, attention: int = 0) -> None:
        super().__init__(attention=attention)
        self.head = nn.Conv2d(DECODER_WIDTHS[-1], 3, 1)

    @override
    def logits(self, image: Tensor) -> dict[str, Tensor]:
        # A shadow multiplies, so in logarithms its edge is the same step over dark and bright tissue.
        _, decoded = self.features(torch.log1p(50 * image) / math.log(51) - 0.1)
        maps = functional.interpolate(self.head(decoded[-1]).float(), scale_factor=2.0, mode="bilinear")
        shadow, clean, detection = maps.split(1, 1)
        return {"shadow": shadow + 2, "clean": clean, "detection": detection - 2}
