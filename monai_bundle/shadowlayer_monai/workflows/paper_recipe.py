"""How the paper starts and optimises its networks."""

from collections.abc import Mapping
from typing import Any

import torch
from torch import nn

from shadowlayer.errors import OptionError
from shadowlayer_monai.exits import errors_as_exit
from shadowlayer_monai.networks.paper import EdgeDetector, PixelNet
from shadowlayer_monai.networks.paper_blocks import VggEncoder
from shadowlayer_monai.networks.pretrained import published_weights

_VGG_CONVOLUTIONS = (0, 2, 5, 7, 10, 12, 14, 17, 19, 21, 24, 26, 28)
_SUMMED_EDGE_WEIGHT = 1850
"""What HED's class weights add up to over a slice that has three boundaries, each two rows thick."""


@errors_as_exit()
def choose(methods: Mapping[str, Mapping[str, str]], method: str) -> Mapping[str, str]:
    if method not in methods:
        raise OptionError(f"method takes {', '.join(methods)}, not {method!r}")
    return methods[method]


@errors_as_exit()
def load_imagenet(encoder: VggEncoder, weights: str | None) -> None:
    """Load VGG-16's convolutions from a `.safetensors` file or by name from Hugging Face. None keeps random ones.

    A narrower encoder gets the strongest filters of each layer. Batch normalisation takes the place of the biases.
    """
    if weights is None:
        return
    tensors = published_weights(weights, [f"features.{index}.weight" for index in _VGG_CONVOLUTIONS])
    published = [filters.float() for filters in tensors.values()]
    published[0] = published[0].sum(1, keepdim=True)  # Grey is the same value in all three colours.
    kept = torch.zeros(1, dtype=torch.long)
    convolutions = [module for module in encoder.modules() if isinstance(module, nn.Conv2d)]
    for convolution, filters in zip(convolutions, published, strict=True):
        if convolution.out_channels > len(filters):
            raise OptionError("ImageNet's weights fit a width of 1 at most")
        filters = filters[:, kept]
        kept = filters.flatten(1).norm(dim=1).topk(convolution.out_channels).indices.sort().values
        convolution.load_state_dict({"weight": filters[kept]})


def optimizer(
    network: PixelNet | EdgeDetector, *, rate: float, side_rate: float, momentum: float, weight_decay: float
) -> torch.optim.SGD:
    """Stochastic gradient descent, with the side networks' own rate.

    The paper's side rate is HED's, which goes with a loss that is summed over a slice's pixels. Our losses are means,
    so that no term drowns another in the encoder; the side networks' own gradients are scaled back up to sums.
    """
    sides = dict(network.sides.named_parameters("sides"))
    for parameter in sides.values():
        parameter.register_hook(lambda gradient: gradient * _SUMMED_EDGE_WEIGHT)
    main = [parameter for name, parameter in network.named_parameters() if name not in sides]
    groups: list[dict[str, Any]] = [{"params": main}, {"params": list(sides.values()), "lr": side_rate}]
    return torch.optim.SGD(groups, lr=rate, momentum=momentum, weight_decay=weight_decay)


def schedule(sgd: torch.optim.SGD, steps: int) -> torch.optim.lr_scheduler.LRScheduler:
    """The paper gives only the first rate. It falls to nothing by Caffe's "poly" rule."""
    return torch.optim.lr_scheduler.PolynomialLR(sgd, total_iters=steps, power=0.9)


def edge_detector(network: PixelNet, device: str | torch.device) -> EdgeDetector:
    """Training it trains `network`'s own encoder."""
    return EdgeDetector(network.encoder).to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
