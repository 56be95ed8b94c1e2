"""Turning a trained network into a complete bundle."""

import copy
import json
import logging
import shutil
import warnings
from pathlib import Path

import onnx
import torch
from torch import nn

from shadowlayer.bundle import LAYERS, METADATA_FILE, SHADOWS, ModelKind, identify, read_metadata
from shadowlayer.io.staging import staged
from shadowlayer.layers.grid import SLICE_SIZE
from shadowlayer.layers.signature import SIZE_MULTIPLE
from shadowlayer.shadows.frames import FRAME_SIZE


def export_onnx(network: nn.Module, path: Path, kind: ModelKind) -> None:
    """Write `network` with the signature that `shadowlayer` applies. A layer network takes slices of any size."""
    slices, rows, columns = torch.export.dims("slices", "rows", "columns", min=1, max=64)
    size, sizes = (
        (SLICE_SIZE, {2: SIZE_MULTIPLE * rows, 3: SIZE_MULTIPLE * columns}) if kind == LAYERS else (FRAME_SIZE, {})
    )
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"):
        program = torch.onnx.export(
            network.eval(),
            (torch.zeros(2, 1, size, size),),
            input_names=[kind.INPUT],
            output_names=[kind.OUTPUT],
            dynamic_shapes=({0: slices, **sizes},),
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
    """Make `output_dir` a copy of the source bundle, without code, that has `network` as its model of this kind."""
    source, output = Path(source_bundle), Path(output_dir)
    network = copy.deepcopy(network).cpu().to(memory_format=torch.contiguous_format)  # type: ignore[call-overload]
    with staged(output / kind.folder) as stage:
        torch.save(network.state_dict(), stage / Path(kind.weights_file).name)
        export_onnx(network, stage / Path(kind.onnx_file).name, kind)
    other = SHADOWS if kind == LAYERS else LAYERS
    (output / other.folder).mkdir(exist_ok=True)
    for file in (*(source / other.folder).glob("model.*"), source / "LICENSE"):
        shutil.copyfile(file, output / file.relative_to(source))
    for folder in ("configs", "recipe"):
        shutil.copytree(source / folder, output / folder, dirs_exist_ok=True)
    _give_own_version(output, kind)


def _give_own_version(bundle: Path, kind: ModelKind) -> None:
    """Results name their model by version, so a new model may not pass for the one whose configs it has."""
    metadata, model = read_metadata(bundle), identify(bundle, kind.weights_file)
    metadata["version"] = f"{model.version.split('+')[0]}+{model.sha256[:8]}"
    metadata["changelog"][metadata["version"]] = f"Trained with the configs of {model.version}."
    (bundle / METADATA_FILE).write_text(json.dumps(metadata, indent=2) + "\n")
