"""Starting weights. Training is the only step that downloads anything, and only ImageNet's."""

from pathlib import Path

import torch
from huggingface_hub import hf_hub_download
from safetensors.torch import load_file

from shadowlayer.bundle import SHADOWS
from shadowlayer_monai.backbone import ResNetUNet


def start_encoder(network: ResNetUNet, weights: str | None) -> None:
    """Load a ResNet-18 from a `.safetensors` file or by its name on Hugging Face. None keeps the random weights."""
    if weights is None:
        return
    encoder = network.encoder
    published = load_file(
        weights if weights.endswith(".safetensors") else hf_hub_download(weights, "model.safetensors")
    )
    # Grey is the same value in all three colours. The second channel, depth, starts with no effect.
    grey = published["conv1.weight"].sum(1, keepdim=True)
    published["conv1.weight"] = torch.cat([grey, torch.zeros_like(grey)], 1)
    encoder.load_state_dict(
        {name: own if name.startswith("context.") else published[name] for name, own in encoder.state_dict().items()}
    )


def start_shadows(network: ResNetUNet, encoder_weights: str | None, teacher: str | None) -> None:
    """From the shadow network of the bundle `teacher`, which may have less attention; or else from ImageNet."""
    if teacher is None:
        start_encoder(network, encoder_weights)
    else:
        learned = torch.load(Path(teacher, SHADOWS.weights_file), map_location="cpu", weights_only=True)
        network.load_state_dict(network.state_dict() | learned)
