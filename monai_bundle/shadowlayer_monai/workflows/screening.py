"""The first and the last step of `configs/train_screening.yaml`."""

import json
from pathlib import Path

import torch

from shadowlayer.bundle import SCREENING
from shadowlayer.training_api import staged
from shadowlayer_monai.networks.records import record_of, with_weights
from shadowlayer_monai.networks.screening import ScreeningNet
from shadowlayer_monai.workflows.export import export_onnx


def start_network(network: ScreeningNet, encoder_weights: str | None, start_from: str | None) -> None:
    """Give the network its starting weights.

    Args:
        network: Has random weights, and keeps them if both other arguments are `None`.
        encoder_weights: ImageNet weights, as `ScreeningNet.start_encoder` takes them.
        start_from: The output folder of an earlier run, or a bundle. It overrules `encoder_weights`.
    """
    if start_from:
        with_weights(network, start_from, SCREENING)
    elif encoder_weights:
        network.start_encoder(encoder_weights)


def export_network(network: ScreeningNet, output_dir: str) -> None:
    """Write `models/screening/` with the weights, their record and the ONNX file.

    Args:
        network: The trained network. It is moved to the CPU.
        output_dir: The folder of the run.
    """
    network.to("cpu", memory_format=torch.contiguous_format)  # type: ignore[call-overload]
    with staged(Path(output_dir, SCREENING.folder)) as folder:
        torch.save(network.state_dict(), folder / Path(SCREENING.weights_file).name)
        (folder / Path(SCREENING.record_file).name).write_text(json.dumps(record_of(network), indent=2) + "\n")
        export_onnx(network, folder / Path(SCREENING.onnx_file).name, SCREENING)
