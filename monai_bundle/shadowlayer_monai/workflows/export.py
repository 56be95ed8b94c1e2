"""Turning a trained network into a complete bundle."""

import copy
import hashlib
import json
import logging
import shutil
import warnings
from pathlib import Path
from typing import Any

import onnx
import torch
from torch import nn

from shadowlayer import __version__
from shadowlayer.bundle import LAYERS, METADATA_FILE, SHADOWS, ModelKind, read_metadata, shipped_bundle
from shadowlayer.inference.grid import SLICE_SIZE
from shadowlayer.inference.signature import SIZE_MULTIPLE
from shadowlayer.io.staging import staged
from shadowlayer.shadows.frames import FRAME_SIZE
from shadowlayer_monai.exits import errors_as_exit
from shadowlayer_monai.networks.records import record_of

COPIED_FOLDERS = ("configs", "recipe")


def export_onnx(network: nn.Module, path: Path, kind: ModelKind) -> None:
    """Write `network` with the signature that `shadowlayer` applies. A layer network takes slices of any size."""
    # A size that is no special case for any network: the exporter would fix a side that shrinks to one pixel.
    size, free_axes = (SLICE_SIZE + SIZE_MULTIPLE, (0, 2, 3)) if kind == LAYERS else (FRAME_SIZE, (0,))
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"):
        program = torch.onnx.export(
            network.eval(),
            (torch.zeros(2, 1, size, size),),
            input_names=[kind.INPUT],
            output_names=[kind.OUTPUT],
            dynamic_shapes=(dict.fromkeys(free_axes, torch.export.Dim.DYNAMIC),),
            opset_version=kind.OPSET,
            verbose=False,
        )
    assert program is not None
    model = program.model_proto
    # The exporter notes each node's source file, which would publish the trainer's folder names.
    for part in (model.graph, *model.graph.node, *model.graph.value_info, *model.graph.initializer):
        del part.metadata_props[:]
    onnx.helper.set_model_props(model, {kind.SIGNATURE_KEY: kind.signature})
    onnx.save(model, path)


def export_bundle(network: nn.Module, kind: ModelKind, source_bundle: str | Path, output_dir: str | Path) -> None:
    """Make `output_dir` a copy of the source bundle, without code, that has `network` as its model of this kind.

    `models/` appears last and whole: it is the sign of a finished run.
    """
    source, output = Path(source_bundle), Path(output_dir)
    network = copy.deepcopy(network).cpu().to(memory_format=torch.contiguous_format)  # type: ignore[call-overload]
    with errors_as_exit(), staged(output / LAYERS.folder) as models:

        def staged_file(name: str) -> Path:
            return models / Path(name).relative_to(LAYERS.folder)

        staged_file(SHADOWS.folder).mkdir()
        torch.save(network.state_dict(), staged_file(kind.weights_file))
        staged_file(kind.record_file).write_text(json.dumps(record_of(network), indent=2) + "\n")
        export_onnx(network, staged_file(kind.onnx_file), kind)
        other = SHADOWS if kind == LAYERS else LAYERS
        for file in (source / other.folder).glob("model.*"):
            shutil.copyfile(file, staged_file(other.folder) / file.name)
        # Without a record, the source's configs may name their network outright.
        _copy_all_but_models(source if (source / LAYERS.record_file).exists() else shipped_bundle(), output)
        _write_metadata(output, read_metadata(source), staged_file(kind.weights_file).read_bytes())


def _copy_all_but_models(source: Path, output: Path) -> None:
    shutil.copyfile(source / "LICENSE", output / "LICENSE")
    for folder in COPIED_FOLDERS:
        for file in (source / folder).rglob("*.*"):
            target = output / file.relative_to(source)
            target.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(file, target)


def _write_metadata(bundle: Path, metadata: dict[str, Any], weights: bytes) -> None:
    """Results name their model by version, so a new model may not pass for the one that it came from."""
    parent = metadata["version"]
    metadata["version"] = f"{parent.split('+')[0]}+{hashlib.sha256(weights).hexdigest()[:8]}"
    metadata["changelog"][metadata["version"]] = f"Trained from the bundle {parent}."
    metadata["required_packages_version"]["shadowlayer"] = __version__
    (bundle / METADATA_FILE).write_text(json.dumps(metadata, indent=2) + "\n")
