"""Small steps that the configs call, so that no logic lives in their strings.

A trained bundle keeps its own copy of the configs, so every name here is part of a stored format.
"""

import atexit
import gc
import sys
from collections.abc import Callable, Collection, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import torch

from shadowlayer.bundle import LAYERS, METADATA_FILE, read_metadata, shipped_bundle
from shadowlayer.errors import BundleError
from shadowlayer.io.folders import mark_stale, result_folders
from shadowlayer.readers.reader import count_given_steps
from shadowlayer.readers.sources import find_scans
from shadowlayer_monai.data.datasets import list_labelled
from shadowlayer_monai.data.tracings import Tracing
from shadowlayer_monai.exits import errors_as_exit
from shadowlayer_monai.networks.records import with_weights as with_weights

if TYPE_CHECKING:
    from shadowlayer_monai.data.corpus import Source
    from shadowlayer_monai.data.shadow_frames import Frame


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


def check_training(dataset_dir: str | None, pictures_dir: str | None, output_dir: str) -> None:
    from shadowlayer_monai.engines.trainer import CHECKPOINTS
    from shadowlayer_monai.workflows.export import (
        COPIED_FOLDERS,  # Inference need not wait for ONNX or the trainer to load.
    )

    output = Path(output_dir)
    if dataset_dir is None and pictures_dir is None:
        raise SystemExit("error: there is nothing to train on; give --dataset_dir, --pictures_dir or both")
    if (output / LAYERS.folder).exists():
        raise SystemExit(f"error: {output} already holds a trained model; choose another output folder")
    if output.resolve().is_relative_to(shipped_bundle()):
        raise SystemExit(f"error: {output} lies inside the shipped bundle; choose another output folder")
    taken = [name for name in (*COPIED_FOLDERS, "LICENSE", "scores.json") if (output / name).exists()]
    if taken and not (output / CHECKPOINTS).is_dir():
        raise SystemExit(f"error: training would overwrite {', '.join(taken)} in {output}; choose another folder")


def check_shadow_training(
    samples: Sequence["Frame"], validation_folds: Collection[int], validation: Sequence[object]
) -> None:
    if not samples:
        raise SystemExit("error: no frame is left to train on; the supervised U-Net needs labelled ones")
    if validation_folds and not validation:
        raise SystemExit(
            "error: the validation folds hold no usable frame; give more patients, or other validation_folds"
        )


def whiteness_unless_labelled(weight: float, frames: Sequence["Frame"]) -> float:
    """The paper drops Eq. 6 as soon as there are labels, which do its work."""
    return 0.0 if any(frame.mask is not None for frame in frames) else weight


def check_evaluation(held_out: Sequence[object]) -> None:
    if not held_out:
        raise SystemExit("error: there is nothing to score; give --dataset_dir, or --pictures_dir and --held_out_folds")


def every(steps: int) -> Callable[[object, int], bool]:
    """An event filter for MONAI's logging handlers."""
    return lambda _engine, step: step % steps == 0


@errors_as_exit()
def inference_items(
    dataset_dir: str, output_dir: str, spacing: Any = None, scanner: str | None = None
) -> list[dict[str, Any]]:
    scans = find_scans([dataset_dir], recursive=False, given_steps=count_given_steps(spacing=spacing, scanner=scanner))
    return [{"image": scan, "folder": folder} for scan, folder in result_folders(scans.scans, Path(output_dir)).items()]


def begin_inference(items: list[dict[str, Any]], dataset_dir: str) -> None:
    if not items:
        raise SystemExit(f"error: there is no DICOM, NRRD, NIfTI, MetaImage or picture file directly in {dataset_dir}")
    for item in items:
        mark_stale(item["folder"])
    atexit.register(gc.freeze)  # On its way out, Python would search all of MONAI's objects for cycles.


def held_out_items(dataset_dir: str | None, tracings: list[Tracing], folds: Collection[int]) -> list["Source"]:
    return [*list_labelled(dataset_dir), *(tracing for tracing in tracings if tracing.fold in folds)]
