"""Which network a bundle's weights belong to. The record names a class and its arguments, and holds no code."""

import inspect
import json
import pickle
import pydoc
from pathlib import Path
from typing import Any

import torch
from torch import nn

from shadowlayer.bundle import LAYERS, ModelKind, identify, shipped_bundle
from shadowlayer.errors import BundleError, Option

FORMAT_VERSION = 2
"""Of `model.json`. Format 1, of release 0.4.0, has other modules, and other names for the attention blocks' weights."""

_MODULES_OF_0_4 = {
    "shadowlayer_monai.paper.networks": "shadowlayer_monai.networks.paper",
    "shadowlayer_monai.shadows.networks": "shadowlayer_monai.networks.shadows",
}


def _description(network: nn.Module) -> dict[str, Any]:
    kind = type(network)
    arguments = {name: getattr(network, name) for name in inspect.signature(kind).parameters if hasattr(network, name)}
    return {"format_version": FORMAT_VERSION, "class": f"{kind.__module__}.{kind.__name__}", "arguments": arguments}


def record_of(network: nn.Module) -> dict[str, Any]:
    """Describe a network so that it can be built again.

    Args:
        network: It must keep each argument of its constructor as an attribute of that name, unless it is the default.

    Returns:
        The content of `model.json`.

    Raises:
        BundleError: The description would give a network that these weights do not fit.

    Example:
        >>> from shadowlayer_monai.networks.paper import PixelNet
        >>> record_of(PixelNet("unet", width=0.1))["arguments"]
        {'architecture': 'unet', 'supervision': 'boundaries', 'width': 0.1}
    """
    kind = type(network)
    try:
        record = json.loads(json.dumps(_description(network)))
        with torch.device("meta"):
            kind(**record["arguments"]).load_state_dict(network.state_dict(), assign=True)
    except (TypeError, RuntimeError) as error:
        raise BundleError(f"{kind.__name__} must keep its arguments as plain attributes of the same names") from error
    return record


def network_in(bundle: str | Path, kind: ModelKind = LAYERS) -> nn.Module:
    """Build the network that a bundle's `model.json` names.

    Args:
        bundle: The bundle's folder.
        kind: Which of its models.

    Returns:
        The network, with random weights.

    Raises:
        BundleError: The bundle is damaged or too new, or its network is not installed.
    """
    identify(bundle, kind.weights_file)
    file = Path(bundle, kind.record_file)
    try:
        record = json.loads(file.read_bytes())
        if record["format_version"] > FORMAT_VERSION:
            raise BundleError(f"{file} was written by a later ShadowLayer; upgrade to use it")
        module, _, name = record["class"].rpartition(".")
        network_class = pydoc.locate(f"{_MODULES_OF_0_4.get(module, module)}.{name}")
        if not (isinstance(network_class, type) and issubclass(network_class, nn.Module)):
            raise BundleError(f"{file} names {record['class']}, which is not an installed network")
        return network_class(**record["arguments"])
    except (OSError, ValueError, KeyError, TypeError, AttributeError) as error:
        raise BundleError(f"{file} is missing or damaged") from error


def with_weights(network: nn.Module, bundle: str | Path, kind: ModelKind = LAYERS) -> nn.Module:
    """Load a bundle's weights.

    Args:
        network: It is changed in place.
        bundle: The bundle's folder.
        kind: Which of its models.

    Returns:
        `network`.

    Raises:
        BundleError: The weights are damaged, or are those of another network.
    """
    file = Path(bundle, kind.weights_file)
    try:
        network.load_state_dict(torch.load(file, map_location="cpu", weights_only=True))
    except (OSError, RuntimeError, EOFError, pickle.UnpicklingError) as error:
        remedy = ("; another network needs ", Option("fine_tune", "False")) if kind == LAYERS else ()
        raise BundleError(f"{file} is damaged, or is not of this {type(network).__name__}", *remedy) from error
    return network


def trained_network(network_def: nn.Module, bundle: str | Path) -> nn.Module:
    """Give a config's layer network the weights of `bundle_root`.

    Args:
        network_def: The shipped configs serve every bundle, so where this is the shipped network, the one that the
            bundle's `model.json` names takes its place. Any other must fit the weights.
        bundle: The bundle's folder.

    Returns:
        The network, with the bundle's weights.

    Raises:
        BundleError: The bundle is damaged or too new, or its weights do not fit.
    """
    identify(bundle, LAYERS.weights_file)
    with torch.device("meta"):
        is_shipped = _description(network_in(shipped_bundle())) == _description(network_def)
    return with_weights(network_in(bundle) if is_shipped else network_def, bundle)
