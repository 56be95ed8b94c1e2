"""The default layer network."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from shadowlayer.core.labels import BOUNDARIES
from shadowlayer_monai.networks.backbone import DECODER_WIDTHS, ResNetEncoder, ResNetUNet, conv_block


class LayerNet(ResNetUNet):
    """A compact U-Net that gives each boundary as a distribution down every column.

    In eval mode it returns the one tensor of `shadowlayer.inference.signature`. In training mode it returns logits:

        depth           (N, 3, H + 1, W)  the boundary is at the top edge of this row; the last bin is "below"
        contact         (N, W)
        fibroglandular  (N, H, W)
        edges           (N, 5, H / 2, W / 2)  one side network on each encoder stage (deep boundary supervision)
    """

    def __init__(self, attention: int = 0) -> None:
        super().__init__(attention)
        self.pixel_head = nn.Sequential(nn.Conv2d(DECODER_WIDTHS[-1], 4 * (BOUNDARIES + 1), 1), nn.PixelShuffle(2))
        self.column_head = nn.Sequential(
            conv_block(2 * DECODER_WIDTHS[-2], 32, (1, 3)), nn.Conv2d(32, BOUNDARIES + 1, 1)
        )
        self.sides = nn.ModuleList(
            nn.Sequential(nn.Conv2d(width, 4**stage, 1), nn.PixelShuffle(2**stage))
            for stage, width in enumerate(ResNetEncoder.WIDTHS)
        )

    def forward(self, image: Tensor) -> Tensor | dict[str, Tensor]:
        skips, decoded = self.features(image)
        pixels = self.pixel_head(decoded[-1]).float().contiguous()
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
    def _probabilities(depth: Tensor, contact: Tensor, fibroglandular: Tensor) -> Tensor:
        first, second, third = depth.softmax(2).cumsum(2)[:, :, :-1].split(1, 1)
        second = torch.minimum(second, first)
        third = torch.minimum(third, second)
        no_contact = torch.sigmoid(-contact).expand_as(first)
        return torch.cat([no_contact, 1 - first, first - second, second - third, third, fibroglandular.sigmoid()], 1)
