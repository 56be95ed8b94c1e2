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

from shadowlayer.bundle import METADATA_FILE, ONNX_FILE, WEIGHTS_FILE, identify, read_metadata
from shadowlayer.io.staging import staged
from shadowlayer.layers import signature
from shadowlayer.layers.grid import SLICE_SIZE


def export_onnx(network: nn.Module, path: Path) -> None:
    """Write `network` with the signature that `shadowlayer` applies, for any number and size of slices."""
    slices, rows, columns = torch.export.dims("slices", "rows", "columns", min=1, max=64)
    shapes = {0: slices, 2: signature.SIZE_MULTIPLE * rows, 3: signature.SIZE_MULTIPLE * columns}
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"):
        program = torch.onnx.export(
            network.eval(),
            (torch.zeros(2, 1, SLICE_SIZE, SLICE_SIZE),),
            input_names=[signature.INPUT],
            output_names=[signature.OUTPUT],
            dynamic_shapes=(shapes,),
            opset_version=signature.OPSET,
            verbose=False,
        )
    assert program is not None
    model = program.model_proto
    # The exporter notes each node's source file, which would publish the trainer's folder names.
    for part in (model.graph, *model.graph.node, *model.graph.value_info, *model.graph.initializer):
        del part.metadata_props[:]
    onnx.helper.set_model_props(model, {signature.VERSION_KEY: signature.VERSION})
    onnx.save(model, path)


def export_bundle(network: nn.Module, source_bundle: str | Path, output_dir: str | Path) -> None:
    """Give `output_dir` the source's configs and the network's weights, as `.pt` and as ONNX. It holds no code."""
    source, output = Path(source_bundle), Path(output_dir)
    network = copy.deepcopy(network).cpu().to(memory_format=torch.contiguous_format)  # type: ignore[call-overload]
    with staged((output / WEIGHTS_FILE).parent) as stage:
        torch.save(network.state_dict(), stage / Path(WEIGHTS_FILE).name)
        export_onnx(network, stage / Path(ONNX_FILE).name)
    if source.resolve() != output.resolve():
        shutil.copytree(source / "configs", output / "configs", dirs_exist_ok=True)
        shutil.copyfile(source / "LICENSE", output / "LICENSE")
        _give_own_version(output)


def _give_own_version(bundle: Path) -> None:
    """Results name their model by version, so a new model may not pass for the one whose configs it has."""
    metadata, model = read_metadata(bundle), identify(bundle, WEIGHTS_FILE)
    metadata["version"] = f"{model.version.split('+')[0]}+{model.sha256[:8]}"
    metadata["changelog"][metadata["version"]] = f"Trained with the configs of {model.version}."
    (bundle / METADATA_FILE).write_text(json.dumps(metadata, indent=2) + "\n")
