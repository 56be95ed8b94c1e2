"""The default networks, and those of the two papers."""

from shadowlayer_monai.networks.layers import LayerNet

__all__ = ["LayerNet"]
