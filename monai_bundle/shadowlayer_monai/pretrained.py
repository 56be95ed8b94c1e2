"""Starting weights. Training is the only step that downloads anything, and only ImageNet's."""

from pathlib import Path

import torch
from huggingface_hub import hf_hub_download
from safetensors.torch import load_file

from shadowlayer.bundle import SHADOWS
from shadowlayer.errors import InputError
from shadowlayer_monai.backbone import ResNetUNet
from shadowlayer_monai.exits import errors_as_exit


def published_weights(name: str) -> dict[str, torch.Tensor]:
    """From a `.safetensors` file, or by its name on Hugging Face."""
    try:
        return load_file(name if name.endswith(".safetensors") else hf_hub_download(name, "model.safetensors"))
    except Exception as error:  # The hub's, the file system's and the format's errors share no narrower base.
        raise InputError(f"cannot get ImageNet's weights from {name}: {str(error).splitlines()[0]}") from error


def start_encoder(network: ResNetUNet, weights: str | None) -> None:
    """Load a ResNet-18. None keeps the random weights."""
    if weights is None:
        return
    encoder = network.encoder
    published = published_weights(weights)
    # Grey is the same value in all three colours. The second channel, depth, starts with no effect.
    grey = published["conv1.weight"].sum(1, keepdim=True)
    published["conv1.weight"] = torch.cat([grey, torch.zeros_like(grey)], 1)
    encoder.load_state_dict(
        {name: own if name.startswith("context.") else published[name] for name, own in encoder.state_dict().items()}
    )


@errors_as_exit()
def start_shadows(network: ResNetUNet, encoder_weights: str | None, teacher: str | None) -> None:
    """From the shadow network of the bundle `teacher`, which may have less attention; or else from ImageNet."""
    if teacher is None:
        start_encoder(network, encoder_weights)
    else:
        learned = torch.load(Path(teacher, SHADOWS.weights_file), map_location="cpu", weights_only=True)
        network.load_state_dict(network.state_dict() | learned)
