"""Small steps that the configs call, so that no logic lives in their strings."""

import sys
from collections.abc import Callable, Collection
from pathlib import Path

import torch
from torch import nn

from shadowlayer.bundle import METADATA_FILE, WEIGHTS_FILE, shipped_bundle
from shadowlayer.errors import OutputError
from shadowlayer.io.names import scans_in
from shadowlayer.io.result_folder import claim_folders
from shadowlayer_monai.data.tracings import Tracing
from shadowlayer_monai.data.volumes import volume_folders


def running_bundle() -> str:
    """The bundle whose config is being run, wherever it was moved to.

    A config is not told its own path, but `monai.bundle run` puts its bundle second on `sys.path` just before the
    `run` step. So `initialize` must not refer to `bundle_root`.
    """
    candidate = Path(sys.path[1])
    return str(candidate if (candidate / METADATA_FILE).is_file() else shipped_bundle())


def best_device() -> torch.device:
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


def with_weights(network: nn.Module, bundle_root: str) -> nn.Module:
    network.load_state_dict(torch.load(Path(bundle_root, WEIGHTS_FILE), map_location="cpu", weights_only=True))
    return network


def check_untrained(output_dir: str) -> None:
    """Training may not replace a finished model."""
    if Path(output_dir, WEIGHTS_FILE).exists():
        raise OutputError(f"{output_dir} already holds a trained model; choose another --output_dir")


def every(steps: int) -> Callable[[object, int], bool]:
    """An event filter for MONAI's logging handlers."""
    return lambda _engine, step: step % steps == 0


def inference_items(dataset_dir: str, output_dir: str) -> list[dict[str, Path]]:
    return [
        {"image": path, "folder": folder}
        for path, folder in claim_folders(scans_in(dataset_dir), Path(output_dir)).items()
    ]


def held_out_items(dataset_dir: str | None, tracings: list[Tracing], folds: Collection[int]) -> list[Path | Tracing]:
    return [*volume_folders(dataset_dir), *(tracing for tracing in tracings if tracing.fold in folds)]
