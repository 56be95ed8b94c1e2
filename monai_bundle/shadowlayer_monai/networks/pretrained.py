"""Starting weights. Training is the only step that downloads anything, and only ImageNet's."""

from collections.abc import Iterable

import torch
from huggingface_hub import hf_hub_download
from safetensors import safe_open

from shadowlayer.errors import InputError, OptionError
from shadowlayer_monai.networks.backbone import ResNetUNet
from shadowlayer_monai.networks.convnext import ConvNextEncoder
from shadowlayer_monai.networks.paper_blocks import VggEncoder

_VGG_CONVOLUTIONS = (0, 2, 5, 7, 10, 12, 14, 17, 19, 21, 24, 26, 28)
"""Their places among the `features` of the published VGG-16."""


def published_weights(name: str, keys: Iterable[str]) -> dict[str, torch.Tensor]:
    """Read some of a published model's weights.

    Args:
        name: A `.safetensors` file, or a model's name on Hugging Face.
        keys: The tensors' names.

    Returns:
        The tensors by name, in that order.

    Raises:
        InputError: They cannot be downloaded or read.
    """
    try:
        path = name if name.endswith(".safetensors") else hf_hub_download(name, "model.safetensors")
        with safe_open(path, "pt") as file:
            return {key: file.get_tensor(key) for key in keys}
    except Exception as error:  # The hub's, the file system's and the format's errors share no narrower base.
        raise InputError(f"cannot get ImageNet's weights from {name}: {str(error).splitlines()[0]}") from error


def start_encoder(network: ResNetUNet, weights: str | None) -> None:
    """Load the first blocks of a ResNet-18.

    Args:
        network: Its encoder is changed in place.
        weights: As for `published_weights`. None keeps the random ones.
    """
    if weights is None:
        return
    own = network.encoder.state_dict()
    published = published_weights(weights, [name for name in own if not name.startswith("context.")])
    # Grey is the same value in all three colours. The second channel, depth, starts with no effect.
    grey = published["conv1.weight"].sum(1, keepdim=True)
    published["conv1.weight"] = torch.cat([grey, torch.zeros_like(grey)], 1)
    network.encoder.load_state_dict(own | published)


def start_convnext_encoder(encoder: ConvNextEncoder, weights: str | None) -> None:
    """Load the first stages of a ConvNeXt.

    Args:
        encoder: It is changed in place.
        weights: As for `published_weights`. None keeps the random ones.

    Raises:
        InputError: The weights cannot be had, or are those of a ConvNeXt of other widths.
    """
    if weights is None:
        return
    own = encoder.state_dict()
    published = published_weights(weights, own)
    published["stem.0.weight"] = published["stem.0.weight"].sum(1)  # Grey is the same value in all three colours.
    if any(published[name].numel() != tensor.numel() for name, tensor in own.items()):
        raise InputError(f"{weights} is a ConvNeXt of other widths than the network's")
    # The small models store their linear layers as 1 x 1 convolutions.
    encoder.load_state_dict({name: published[name].reshape(tensor.shape) for name, tensor in own.items()})


def start_vgg_encoder(encoder: VggEncoder, weights: str | None) -> None:
    """Load VGG-16's convolutions.

    A narrower encoder gets the strongest filters of each layer. Batch normalisation takes the place of the biases.

    Args:
        encoder: It is changed in place.
        weights: As for `published_weights`. None keeps the random ones.

    Raises:
        ShadowLayerError: The weights cannot be had, or the encoder is wider than they are.
    """
    if weights is None:
        return
    tensors = published_weights(weights, [f"features.{index}.weight" for index in _VGG_CONVOLUTIONS])
    published = [filters.float() for filters in tensors.values()]
    published[0] = published[0].sum(1, keepdim=True)  # Grey is the same value in all three colours.
    kept = torch.zeros(1, dtype=torch.long)
    convolutions = [module for module in encoder.modules() if isinstance(module, torch.nn.Conv2d)]
    for convolution, filters in zip(convolutions, published, strict=True):
        if convolution.out_channels > len(filters):
            raise OptionError("ImageNet's weights fit a width of 1 at most")
        filters = filters[:, kept]
        kept = filters.flatten(1).norm(dim=1).topk(convolution.out_channels).indices.sort().values
        convolution.load_state_dict({"weight": filters[kept]})
