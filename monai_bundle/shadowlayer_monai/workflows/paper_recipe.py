"""How the layer paper optimises its networks."""

from collections.abc import Mapping
from typing import Any

import torch

from shadowlayer.errors import Option, OptionError
from shadowlayer_monai.networks.paper import EdgeDetector, PixelNet

_SUMMED_EDGE_WEIGHT = 1850
"""What HED's class weights add up to over a slice that has three boundaries, each two rows thick."""


def choose(methods: Mapping[str, Mapping[str, str]], method: str) -> Mapping[str, str]:
    """Look a method up.

    Args:
        methods: The table of `layers_paper.yaml`.
        method: The user's choice.

    Returns:
        Its row.

    Raises:
        OptionError: There is no such method.
    """
    if method not in methods:
        raise OptionError(Option("method"), f" takes {', '.join(methods)}, not {method!r}")
    return methods[method]


def optimizer(
    network: PixelNet | EdgeDetector, *, rate: float, side_rate: float, momentum: float, weight_decay: float
) -> torch.optim.SGD:
    """Stochastic gradient descent, with the side networks' own rate.

    The paper's side rate is HED's, which goes with a loss that is summed over a slice's pixels. Our losses are means,
    so that no term drowns another in the encoder; the side networks' own gradients are scaled back up to sums.

    Args:
        network: Its `sides` get a hook that scales their gradients.
        rate: The learning rate of the main network.
        side_rate: That of the side networks.
        momentum: For both.
        weight_decay: For both.

    Returns:
        The optimiser, with the main network's weights as its first group.
    """
    sides = dict(network.sides.named_parameters("sides"))
    for parameter in sides.values():
        parameter.register_hook(lambda gradient: gradient * _SUMMED_EDGE_WEIGHT)
    main = [parameter for name, parameter in network.named_parameters() if name not in sides]
    groups: list[dict[str, Any]] = [{"params": main}, {"params": list(sides.values()), "lr": side_rate}]
    return torch.optim.SGD(groups, lr=rate, momentum=momentum, weight_decay=weight_decay)


def edge_detector(network: PixelNet, device: str | torch.device) -> EdgeDetector:
    """Build the first stage's network.

    Args:
        network: The detector shares its encoder, so that training the one trains the other.
        device: Where to put it.

    Returns:
        The edge detector.
    """
    return EdgeDetector(network.encoder).to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
