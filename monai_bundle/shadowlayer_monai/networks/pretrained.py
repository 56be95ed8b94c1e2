"""Starting weights. Training is the only step that downloads anything, and only ImageNet's."""

from collections.abc import Iterable

import torch
from huggingface_hub import hf_hub_download
from safetensors import safe_open

from shadowlayer.bundle import SHADOWS, identify
from shadowlayer.errors import InputError
from shadowlayer_monai.exits import errors_as_exit
from shadowlayer_monai.networks.backbone import ResNetUNet
from shadowlayer_monai.networks.records import with_weights


def published_weights(name: str, keys: Iterable[str]) -> dict[str, torch.Tensor]:
    """These tensors, from a `.safetensors` file or from a model's name on Hugging Face."""
    try:
        path = name if name.endswith(".safetensors") else hf_hub_download(name, "model.safetensors")
        with safe_open(path, "pt") as file:
            return {key: file.get_tensor(key) for key in keys}
    except Exception as error:  # The hub's, the file system's and the format's errors share no narrower base.
        raise InputError(f"cannot get ImageNet's weights from {name}: {str(error).splitlines()[0]}") from error


def start_encoder(network: ResNetUNet, weights: str | None) -> None:
    """Load a ResNet-18. None keeps the random weights."""
    if weights is None:
        return
    own = network.encoder.state_dict()
    published = published_weights(weights, [name for name in own if not name.startswith("context.")])
    # Grey is the same value in all three colours. The second channel, depth, starts with no effect.
    grey = published["conv1.weight"].sum(1, keepdim=True)
    published["conv1.weight"] = torch.cat([grey, torch.zeros_like(grey)], 1)
    network.encoder.load_state_dict(own | published)


@errors_as_exit()
def start_shadows(network: ResNetUNet, encoder_weights: str | None, teacher: str | None) -> None:
    """From the shadow network of the bundle `teacher`, which may have less attention; or else from ImageNet."""
    if teacher is None:
        start_encoder(network, encoder_weights)
    else:
        identify(teacher, SHADOWS.weights_file)
        with_weights(network, teacher, SHADOWS, may_lack_some=True)
