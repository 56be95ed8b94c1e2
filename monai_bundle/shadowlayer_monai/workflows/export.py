"""Turning a trained network into a complete bundle, and renewing a bundle of an earlier release."""

import copy
import hashlib
import itertools
import json
import logging
import re
import shutil
import warnings
from pathlib import Path
from typing import Any

import onnx
import torch
import yaml
from torch import nn

from shadowlayer import __version__
from shadowlayer.bundle import LAYERS, METADATA_FILE, SHADOWS, ModelKind, read_metadata, shipped_bundle
from shadowlayer.errors import OutputError
from shadowlayer.training_api import FRAME_SIZE, SIZE_MULTIPLE, SLICE_SIZE, staged
from shadowlayer_monai.networks.layers import LayerNet
from shadowlayer_monai.networks.records import FORMAT_VERSION, network_in, record_of, with_weights
from shadowlayer_monai.workflows.quantisation import write_quantised

COPIED = ("configs", "docs", "recipe", "LICENSE")
"""What a new bundle gets beside its models."""

_DOCS = ("docs/README.md", "docs/data_license.txt")  # The model card is that of the shipped weights alone.
_LOAD_CONFIG = "train.json"
_NETWORK_DEF = re.compile(r"^network_def:.*\n(?: .*\n)*", re.MULTILINE)


def export_onnx(network: nn.Module, path: Path, kind: ModelKind) -> None:
    """Write a network as the ONNX file that `shadowlayer` applies.

    Args:
        network: On the CPU. Its attribute `signature`, if it has one, replaces the kind's first. A layer network takes
            slices of any size. Any other takes the (rows, columns) of its attribute `input_size`, or else the
            shadow network's frames.
        path: The file to write.
        kind: Which of a bundle's models it is.
    """
    if kind == LAYERS:
        # A size that is no special case for any network: the exporter would fix a side that shrinks to one pixel.
        size = (SLICE_SIZE + SIZE_MULTIPLE,) * 2
    else:
        size = getattr(network, "input_size", (FRAME_SIZE, FRAME_SIZE))
    free_axes = (0, 2, 3) if kind == LAYERS else (0,)
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"):
        program = torch.onnx.export(
            network.eval(),
            (torch.zeros(2, 1, *size),),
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
    onnx.helper.set_model_props(model, {kind.SIGNATURE_KEY: getattr(network, "signature", kind.signature)})
    onnx.save(model, path)


def export_bundle(network: nn.Module, kind: ModelKind, source_bundle: str | Path, output_dir: str | Path) -> None:
    """Make a copy of a bundle, without code, that has a new model.

    `models/` appears last and whole: it is the sign of a finished run.

    Args:
        network: The new model. See `export_onnx`.
        kind: Whether it replaces the layer model or the shadow model.
        source_bundle: It gives the other model. If it is of an earlier release, the configs are this release's.
        output_dir: The new bundle's folder.
    """
    source = Path(source_bundle)
    output = Path(output_dir)
    network = copy.deepcopy(network).cpu().to(memory_format=torch.contiguous_format)  # type: ignore[call-overload]
    with staged(output / LAYERS.folder) as models:
        folders = {LAYERS: models, SHADOWS: models / Path(SHADOWS.folder).name}
        other = SHADOWS if kind == LAYERS else LAYERS
        _copy(source / other.folder, folders[other], "model.*")
        _renew_weights(source, other, folders[other])
        folder = folders[kind]
        folder.mkdir(exist_ok=True)
        _save(network, folder)
        export_onnx(network, folder / "model.onnx", kind)
        if isinstance(network, LayerNet):  # The shadow network gains no time from it, and no other has been tried.
            write_quantised(folder)
        _copy(source, output, "LICENSE", "recipe/**/*.*")
        _copy(shipped_bundle(), output, *_DOCS)
        is_current = (source / "configs" / _LOAD_CONFIG).exists()
        _copy(source if is_current else shipped_bundle(), output, "configs/**/*.*")
        metadata = read_metadata(source)
        # Results name their model by version, so a new model may not pass for the one that it came from.
        parent = metadata["version"]
        digest = hashlib.sha256((folder / "model.pt").read_bytes()).hexdigest()
        metadata["version"] = f"{parent.split('+')[0]}+{digest[:8]}"
        metadata["changelog"][metadata["version"]] = f"Trained from the bundle {parent}."
        _describe(output, network if kind == LAYERS else network_in(source), metadata)


def renew(bundle: str | Path) -> None:
    """Give a trained bundle this release's configs, and this release's names for its weights.

    Its models compute what they did, and keep their version. Its former configs stay in a folder `configs.old-N`.

    Args:
        bundle: The bundle's folder. In the shipped one, this only makes the configs name the network in `models/`.

    Raises:
        BundleError: The bundle is damaged or too new. Nothing is changed then.
        OutputError: It cannot be written to.
    """
    bundle = Path(str(bundle)).resolve()  # The command line reads a name like 2024 as a number.
    network = with_weights(network_in(bundle), bundle)
    metadata = read_metadata(bundle)
    for kind in (SHADOWS, LAYERS):
        with staged(bundle / kind.folder) as stage:
            _renew_weights(bundle, kind, stage)
    try:
        if bundle != shipped_bundle():
            names = (bundle / f"configs.old-{number}" for number in itertools.count(1))
            shutil.copytree(bundle / "configs", next(name for name in names if not name.exists()))
            _copy(shipped_bundle(), bundle, "configs/*.yaml", "configs/*.conf", f"configs/{_LOAD_CONFIG}", *_DOCS)
        _describe(bundle, network, metadata)
    except OSError as error:
        raise OutputError(f"cannot write to {bundle}: {error.strerror}") from error


def _copy(source: Path, target: Path, *patterns: str) -> None:
    """Unlike `shutil.copytree`, this leaves behind the permissions of a read-only installation."""
    for file in itertools.chain.from_iterable(map(source.glob, patterns)):
        copied = target / file.relative_to(source)
        copied.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(file, copied)


def _save(network: nn.Module, folder: Path) -> None:
    torch.save(network.state_dict(), folder / "model.pt")
    _write_json(folder / "model.json", record_of(network))


def _renew_weights(bundle: Path, kind: ModelKind, folder: Path) -> None:
    """`monai.bundle.load` matches weights by name, and would pass over those of an earlier format in silence."""
    file = bundle / kind.record_file
    if file.exists() and json.loads(file.read_bytes())["format_version"] < FORMAT_VERSION:
        _save(with_weights(network_in(bundle, kind), bundle, kind), folder)


def _describe(bundle: Path, network: nn.Module, metadata: dict[str, Any]) -> None:
    """Make the configs name the layer network, and write the metadata with that network's channels."""
    record = record_of(network)
    network_def = {"_target_": record["class"], **record["arguments"]}
    entry = yaml.safe_dump({"network_def": network_def}, sort_keys=False)
    for config in (bundle / "configs/train.yaml", bundle / "configs/inference.yaml"):
        config.write_text(_NETWORK_DEF.sub(lambda _: entry, config.read_text("utf-8")), "utf-8")
    config = bundle / "configs" / _LOAD_CONFIG
    _write_json(config, json.loads(config.read_bytes()) | {"network_def": network_def})

    with torch.no_grad():
        channels = network.eval()(torch.zeros(1, 1, SLICE_SIZE, SLICE_SIZE)).shape[1]
    metadata["network_data_format"] = read_metadata(shipped_bundle())["network_data_format"]
    metadata["network_data_format"]["outputs"]["pred"]["num_channels"] = channels
    metadata["required_packages_version"]["shadowlayer"] = __version__
    _write_json(bundle / METADATA_FILE, metadata)


def _write_json(file: Path, content: dict[str, Any]) -> None:
    file.write_text(json.dumps(content, indent=2) + "\n")
