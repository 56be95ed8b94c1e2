"""The paper's pixel classifiers, and the edge detector of its first stage."""

from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from shadowlayer.errors import OptionError
from shadowlayer.training_api import SLICE_SIZE, Layer
from shadowlayer_monai.networks.paper_blocks import (
    ScoreDecoder,
    SideNetworks,
    SkipDecoder,
    UnpoolingDecoder,
    VggEncoder,
    deconvolution,
)

LAYER_COUNT = len(Layer)
_CONTACT, _FIBROGLANDULAR, _CONTOUR = range(LAYER_COUNT, LAYER_COUNT + 3)
_CORRELATED_ROWS = 4
"""Neighbouring pixels err together, so this many count as one in a boundary's likelihood. Set by eye."""

_DECODERS: dict[str, Any] = {
    "deconvnet": partial(UnpoolingDecoder, bottleneck=True),
    "segnet": partial(UnpoolingDecoder, bottleneck=False),
    "fcn": ScoreDecoder,
    "unet": lambda widths, outputs, _width: SkipDecoder(widths, outputs),
}
_SUPERVISIONS = ("none", "boundaries", "labels", "boundaries-everywhere", "multitask")


class PixelNet(nn.Module):
    """A VGG-16 encoder and a decoder that names each pixel's layer. The defaults are the paper's own network.

    In eval mode it returns the one tensor of `shadowlayer.inference.signature`. In training mode it returns logits:

        layers          (N, 4, H, W)
        contact         (N, W)             not in the paper, whose slices held tissue alone
        fibroglandular  (N, H, W)          not in the paper either; density needs it
        edges           (N, maps, H, W)    with boundary supervision
        side_layers     (N, 5, 4, H, W)    with label supervision

    Args:
        architecture: The decoder: "deconvnet", "segnet", "fcn" or "unet".
        supervision: What is learned beside the layers. "boundaries" and "labels" put a side network on each stage
            of the encoder, and "boundaries-everywhere" on the decoder's too. "multitask" has the decoder itself
            draw the boundaries.
        width: The share of the paper's channels.
    """

    def __init__(self, architecture: str = "deconvnet", supervision: str = "boundaries", width: float = 1.0) -> None:
        super().__init__()
        if architecture not in _DECODERS or supervision not in _SUPERVISIONS:
            raise OptionError(f"architecture takes {', '.join(_DECODERS)}; supervision, {', '.join(_SUPERVISIONS)}")
        if supervision == "boundaries-everywhere" and architecture not in ("deconvnet", "segnet"):
            raise OptionError("only deconvnet and segnet have five stages in the decoder to supervise")
        self.architecture = architecture
        self.supervision = supervision
        self.width = width
        self.encoder = VggEncoder(width)
        self.decoder = _DECODERS[architecture](self.encoder.widths, _CONTOUR + (supervision == "multitask"), width)
        self.sides = nn.ModuleList()
        if supervision not in ("none", "multitask"):
            self.sides.append(SideNetworks(self.encoder.widths, LAYER_COUNT if supervision == "labels" else 1))
        if supervision == "boundaries-everywhere":
            self.sides.append(SideNetworks(self.decoder.widths, 1))

    def forward(self, image: Tensor) -> Tensor | dict[str, Tensor]:
        """Find the layers of slices.

        Args:
            image: (N, 1, H, W), from 0 to 1.

        Returns:
            In eval mode, probabilities of shape (N, 6, H, W). In training mode, the logits that the class lists.
        """
        rows, columns = image.shape[2:]
        encoding = self.encoder(image if self.training else _at_least_a_slice(image))
        pixels, decoded = self.decoder(encoding)
        pixels = pixels[:, :, :rows, :columns].float()
        logits = {
            "layers": pixels[:, :LAYER_COUNT],
            "contact": pixels[:, _CONTACT, :SLICE_SIZE].mean(1),
            "fibroglandular": pixels[:, _FIBROGLANDULAR],
        }
        if not self.training:
            return _probabilities(logits, lit=image > 0)
        sides = [side(stages) for side, stages in zip(self.sides, (encoding.stages, decoded), strict=False)]
        if self.supervision == "labels":
            logits["side_layers"] = sides[0].unflatten(1, (-1, LAYER_COUNT))
        elif self.supervision != "none":
            logits["edges"] = torch.cat([pixels[:, _CONTOUR:], *sides], 1)
        return logits


class EdgeDetector(nn.Module):
    """The first stage's network (HED): an encoder that it shares, one deconvolution, and five side networks.

    Args:
        encoder: The encoder of the network that is trained afterwards.
    """

    def __init__(self, encoder: VggEncoder) -> None:
        super().__init__()
        self.encoder = encoder
        self.decoder = nn.Sequential(nn.Conv2d(encoder.widths[-1], 1, 1), deconvolution(1, 16))
        self.sides = SideNetworks(encoder.widths, 1)

    def forward(self, image: Tensor) -> dict[str, Tensor]:
        """Find the edges in slices.

        Args:
            image: (N, 1, H, W), from 0 to 1.

        Returns:
            The logits `edges`, (N, 6, H, W): the decoder's map, then the five side networks'.
        """
        stages = self.encoder(image).stages
        return {"edges": torch.cat([self.decoder(stages[-1]).float(), self.sides(stages)], 1)}


def _at_least_a_slice(image: Tensor) -> Tensor:
    """conv6 needs a whole slice, so repeat a narrow image: in training, too, images lie side by side."""
    larger: Any = torch.clamp_min if torch.jit.is_tracing() else torch.sym_max  # While tracing, sizes are tensors.
    for axis in (2, 3):
        size = image.shape[axis]
        index = torch.arange(larger(size, SLICE_SIZE), device=image.device)
        image = image.index_select(axis, index - index // size * size)  # % does not export.
    return image


def _probabilities(logits: dict[str, Tensor], *, lit: Tensor) -> Tensor:
    """From label maps to ordered boundaries.

    A boundary lies at a row as likely as all pixels above it are of shallower layers and all others of deeper ones.
    Black pixels have no say.
    """
    layers = logits["layers"]
    odds = torch.stack([layers[:, :k].logsumexp(1) - layers[:, k:].logsumexp(1) for k in range(1, LAYER_COUNT)], 1)
    log_likelihood = functional.pad((odds * lit / _CORRELATED_ROWS).cumsum(2), (0, 0, 1, 0))
    first, second, third = log_likelihood.softmax(2).cumsum(2)[:, :, :-1].unbind(1)
    depth_cdf = torch.stack([first, first.minimum(second), first.minimum(second).minimum(third)], 1)
    shares = functional.pad(depth_cdf, (0, 0, 0, 0, 1, 0), value=1.0) - functional.pad(depth_cdf, (0, 0, 0, 0, 0, 1))
    no_contact = torch.sigmoid(-logits["contact"])[:, None].expand_as(first)
    return torch.cat([no_contact[:, None], shares, logits["fibroglandular"].sigmoid()[:, None]], 1)
