"""Small steps that the configs call, so that no logic lives in their strings."""

import sys
from collections.abc import Callable, Collection, Sequence
from pathlib import Path

import torch
from torch import nn

from shadowlayer.bundle import LAYERS, METADATA_FILE, read_metadata, shipped_bundle
from shadowlayer.errors import BundleError
from shadowlayer.io.folders import mark_stale, result_folders
from shadowlayer.io.names import scans_in
from shadowlayer_monai.data.tracings import Tracing
from shadowlayer_monai.data.volumes import volume_folders
from shadowlayer_monai.shadows.frames import Frame


def running_bundle(version: str) -> str:
    """The folder of the bundle whose config is being run, which has this `version`, wherever it was moved to.

    A config is not told its own path, but `monai.bundle run` puts its bundle second on `sys.path`.
    """
    for folder in (Path(sys.path[1]), shipped_bundle(), Path.cwd()):
        if (folder / METADATA_FILE).is_file() and read_metadata(folder).get("version") == version:
            return str(folder)
    raise BundleError(f"cannot tell where bundle {version} is; give its folder as bundle_root")


def best_device() -> torch.device:
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


def with_weights(network: nn.Module, bundle_root: str) -> nn.Module:
    network.load_state_dict(torch.load(Path(bundle_root, LAYERS.weights_file), map_location="cpu", weights_only=True))
    return network


def check_training(dataset_dir: str | None, pictures_dir: str | None, output_dir: str) -> None:
    if dataset_dir is None and pictures_dir is None:
        raise SystemExit("error: there is nothing to train on; give --dataset_dir, --pictures_dir or both")
    if Path(output_dir, "models").exists():
        raise SystemExit(f"error: {output_dir} already holds a trained model; choose another --output_dir")


def check_shadow_training(
    samples: Sequence[Frame], validation_folds: Collection[int], validation: Sequence[object]
) -> None:
    if not samples:
        raise SystemExit("error: no frame is left to train on; the supervised U-Net needs labelled ones")
    if validation_folds and not validation:
        raise SystemExit(
            "error: the validation folds hold no usable frame; give more patients, or other validation_folds"
        )


def whiteness_unless_labelled(weight: float, frames: Sequence[Frame]) -> float:
    """The paper drops Eq. 6 as soon as there are labels, which do its work."""
    return 0.0 if any(frame.mask is not None for frame in frames) else weight


def check_evaluation(held_out: list[Path | Tracing]) -> None:
    if not held_out:
        raise SystemExit("error: there is nothing to score; give --dataset_dir, or --pictures_dir and --held_out_folds")


def every(steps: int) -> Callable[[object, int], bool]:
    """An event filter for MONAI's logging handlers."""
    return lambda _engine, step: step % steps == 0


def inference_items(dataset_dir: str, output_dir: str) -> list[dict[str, Path]]:
    return [
        {"image": path, "folder": folder}
        for path, folder in result_folders(scans_in(dataset_dir), Path(output_dir)).items()
    ]


def begin_inference(items: list[dict[str, Path]], dataset_dir: str) -> None:
    if not items:
        raise SystemExit(f"error: there is no NRRD, NIfTI, MetaImage, PNG, JPEG or TIFF file directly in {dataset_dir}")
    for item in items:
        mark_stale(item["folder"])


def held_out_items(dataset_dir: str | None, tracings: list[Tracing], folds: Collection[int]) -> list[Path | Tracing]:
    return [*volume_folders(dataset_dir), *(tracing for tracing in tracings if tracing.fold in folds)]
