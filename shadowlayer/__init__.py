"""Tissue layers and breast density from automated whole-breast ultrasound.

Example:
    >>> import shadowlayer
    >>> scan = shadowlayer.read("scan.nrrd")
    >>> result = shadowlayer.parse(scan)
    >>> 0 < result.measurements.density_percent < 100
    True
    >>> folder = result.save("out/scan")
"""

from importlib import import_module
from importlib.util import find_spec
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
    if name in _MODULES:
        return getattr(import_module(f"shadowlayer.{_MODULES[name]}"), name)
    # Tools probe for names such as `__main__`, whose import would run the command line.
    if name.isidentifier() and not name.startswith("_") and find_spec(f"shadowlayer.{name}"):
        return import_module(f"shadowlayer.{name}")
    raise AttributeError(f"module 'shadowlayer' has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
