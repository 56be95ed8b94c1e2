"""Which network a bundle's weights belong to. The record names a class and its arguments, and holds no code."""

import inspect
import json
import pickle
import pydoc
from pathlib import Path
from typing import Any

import torch
from torch import nn

from shadowlayer.bundle import LAYERS, ModelKind, identify
from shadowlayer.errors import BundleError
from shadowlayer_monai.exits import errors_as_exit

FORMAT_VERSION = 1
_WITHOUT_RECORD: Any = {"format_version": 1, "class": "shadowlayer_monai.networks.LayerNet", "arguments": {}}


_MODULES_OF_0_4 = {
    "shadowlayer_monai.paper.networks": "shadowlayer_monai.networks.paper",
    "shadowlayer_monai.shadows.networks": "shadowlayer_monai.networks.shadows",
}


def _current_path(class_path: str) -> str:
    module, _, name = class_path.rpartition(".")
    return f"{_MODULES_OF_0_4.get(module, module)}.{name}"


def record_of(network: nn.Module) -> dict[str, Any]:
    """A network must keep each argument of its constructor as an attribute of that name, unless it is the default."""
    kind = type(network)
    arguments = {name: getattr(network, name) for name in inspect.signature(kind).parameters if hasattr(network, name)}
    try:
        with torch.device("meta"):
            kind(**json.loads(json.dumps(arguments))).load_state_dict(network.state_dict(), assign=True)
    except (TypeError, RuntimeError) as error:
        raise BundleError(f"{kind.__name__} must keep its arguments as plain attributes of the same names") from error
    return {"format_version": FORMAT_VERSION, "class": f"{kind.__module__}.{kind.__name__}", "arguments": arguments}


@errors_as_exit()
def network_in(bundle: str | Path, kind: ModelKind = LAYERS) -> nn.Module:
    """The bundle's network, with random weights."""
    identify(bundle, kind.weights_file)
    file = Path(bundle, kind.record_file)
    try:
        record = json.loads(file.read_bytes()) if file.exists() or kind != LAYERS else _WITHOUT_RECORD
        if record["format_version"] > FORMAT_VERSION:
            raise BundleError(f"{file} was written by a later ShadowLayer; upgrade to use it")
        network_class = pydoc.locate(_current_path(record["class"]))
        if not (isinstance(network_class, type) and issubclass(network_class, nn.Module)):
            raise BundleError(f"{file} names {record['class']}, which is not an installed network")
        return network_class(**record["arguments"])
    except (OSError, ValueError, KeyError, TypeError, AttributeError) as error:
        raise BundleError(f"{file} is missing or damaged") from error


@errors_as_exit()
def with_weights(
    network: nn.Module, bundle: str | Path, kind: ModelKind = LAYERS, *, may_lack_some: bool = False
) -> nn.Module:
    """With `may_lack_some`, the network keeps its own weights where the bundle has none."""
    file = Path(bundle, kind.weights_file)
    try:
        learned = torch.load(file, map_location="cpu", weights_only=True)
        network.load_state_dict(network.state_dict() | learned if may_lack_some else learned)
    except (OSError, RuntimeError, EOFError, pickle.UnpicklingError) as error:
        mend = "; another network needs --fine_tune False" if kind == LAYERS else ""
        raise BundleError(f"{file} is damaged, or is not of this {type(network).__name__}{mend}") from error
    return network
