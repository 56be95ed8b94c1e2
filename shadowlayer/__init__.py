"""Tissue layers and breast density from automated whole-breast ultrasound.

Example:
    >>> scan = shadowlayer.read("scan.nrrd")
    >>> result = shadowlayer.parse(scan)
    >>> result.measurements.density_percent
    >>> result.save("out/scan")
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from shadowlayer.errors import ShadowLayerError
from shadowlayer.version import __version__

if TYPE_CHECKING:
    from shadowlayer.core.scan import Scan
    from shadowlayer.corrections.pins import Pin
    from shadowlayer.io.result_file import load_result
    from shadowlayer.layers.parser import parse
    from shadowlayer.layers.result import Result
    from shadowlayer.networks import Networks
    from shadowlayer.readers.reader import read
    from shadowlayer.shadows.estimate import Shadows, estimate_shadows

__all__ = [
    "Networks",
    "Pin",
    "Result",
    "Scan",
    "ShadowLayerError",
    "Shadows",
    "__version__",
    "estimate_shadows",
    "load_result",
    "parse",
    "read",
]

# Imported on first use, so that `shadowlayer --help` waits for no numerical library.
_MODULES = {
    "Pin": "corrections.pins",
    "Result": "layers.result",
    "Scan": "core.scan",
    "Networks": "networks",
    "Shadows": "shadows.estimate",
    "estimate_shadows": "shadows.estimate",
    "load_result": "io.result_file",
    "parse": "layers.parser",
    "read": "readers.reader",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'shadowlayer' has no attribute {name!r}")
    return getattr(import_module(f"shadowlayer.{_MODULES[name]}"), name)
