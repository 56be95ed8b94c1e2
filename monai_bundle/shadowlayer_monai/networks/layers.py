"""The default layer network."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from shadowlayer.training_api import BOUNDARIES
from shadowlayer_monai.networks.backbone import DECODER_WIDTHS, ResNetEncoder, ResNetUNet, conv_block


class LayerNet(ResNetUNet):
    """A compact U-Net that gives each boundary as a distribution down every scan line.

    In eval mode it returns the one tensor of `shadowlayer.inference.signature`. In training mode it returns logits:

        depth           (N, 3, H + 1, W)  the boundary is at the top edge of this row; the last bin is "below"
        contact         (N, W)
        fibroglandular  (N, H, W)
        edges           (N, 5, H / 2, W / 2)  one side network on each encoder stage (deep boundary supervision)

    Version 2 has three more. Its first boundary is that of a scan line with parenchyma; without, it lies on the second.

        skin            (N, H, W)  the skin's surface is at the top edge of this row
        parenchyma      (N, W)     the scan line has any
        implant         (N, W)     an implant lies under the third boundary

    Args:
        attention: How many blocks of self-attention the body has.
        version: Of the signature, 1 or 2.
    """

    def __init__(self, attention: int = 0, version: int = 1) -> None:
        super().__init__(attention)
        self.version = version
        self.signature = f"layers/{version}"
        pixel_maps = BOUNDARIES + (1 if version == 1 else 2)
        line_maps = BOUNDARIES + (1 if version == 1 else 3)
        self.pixel_head = nn.Sequential(nn.Conv2d(DECODER_WIDTHS[-1], 4 * pixel_maps, 1), nn.PixelShuffle(2))
        self.column_head = nn.Sequential(conv_block(2 * DECODER_WIDTHS[-2], 32, (1, 3)), nn.Conv2d(32, line_maps, 1))
        self.sides = nn.ModuleList(
            nn.Sequential(nn.Conv2d(width, 4**stage, 1), nn.PixelShuffle(2**stage))
            for stage, width in enumerate(ResNetEncoder.WIDTHS)
        )

    def forward(self, image: Tensor) -> Tensor | dict[str, Tensor]:
        """Apply the network.

        Args:
            image: (N, 1, H, W) from 0 to 1.

        Returns:
            Probabilities in eval mode, and logits in training mode.
        """
        skips, decoded = self.features(image)
        pixels = self.pixel_head(decoded[-1]).float().contiguous()
        pooled = torch.cat([decoded[-2].mean(2, keepdim=True), decoded[-2].amax(2, keepdim=True)], 1)
        lines = functional.interpolate(self.column_head(pooled).float(), scale_factor=(1.0, 4.0), mode="bilinear")
        logits = {
            "depth": torch.cat([pixels[:, :BOUNDARIES], lines[:, :BOUNDARIES]], 2),
            "contact": lines[:, BOUNDARIES, 0],
            "fibroglandular": pixels[:, BOUNDARIES],
        }
        if self.version > 1:
            logits["skin"] = pixels[:, BOUNDARIES + 1]
            # "No parenchyma" competes with the rows, so a clear top of the gland is evidence of one.
            logits["parenchyma"] = logits["depth"][:, 0].logsumexp(1) - lines[:, BOUNDARIES + 1, 0]
            logits["implant"] = lines[:, BOUNDARIES + 2, 0]
        if not self.training:
            return _probabilities(logits)
        edges = torch.cat([side(skip) for side, skip in zip(self.sides, skips, strict=True)], 1).float()
        return {**logits, "edges": edges}


def _probabilities(logits: dict[str, Tensor]) -> Tensor:
    first, second, third = logits["depth"].softmax(2).cumsum(2)[:, :, :-1].unbind(1)
    further = []
    if "skin" in logits:
        first = second + logits["parenchyma"].sigmoid()[:, None] * (first - second).clamp(min=0)
        further = [logits["skin"].softmax(1).cumsum(1), logits["implant"].sigmoid()[:, None].expand_as(first)]
    second = torch.minimum(second, first)
    third = torch.minimum(third, second)
    no_contact = torch.sigmoid(-logits["contact"])[:, None].expand_as(first)
    layers = [1 - first, first - second, second - third, third]
    return torch.stack([no_contact, *layers, logits["fibroglandular"].sigmoid(), *further], 1)
