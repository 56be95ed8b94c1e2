"""A bundle's networks, applied through ONNX Runtime."""

import os
from functools import cached_property
from pathlib import Path

import numpy as np

from shadowlayer.bundle import LAYERS, SHADOWS, ModelKind, identify, shipped_bundle
from shadowlayer.errors import BundleError, OptionError

# Official builds upload usage data unless this is set before they are loaded.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import onnxruntime

onnxruntime.disable_telemetry_events()

NETWORK_THREADS = min(os.cpu_count() or 1, 8)
_CPU, _GPU = "CPUExecutionProvider", "CUDAExecutionProvider"
_PROVIDERS = {"cpu": [_CPU], "gpu": [_GPU, _CPU], "cuda": [_GPU, _CPU]}


class OnnxNetwork:
    """One network. It may be called from several threads at once."""

    def __init__(self, bundle: Path, kind: ModelKind, device: str = "cpu") -> None:
        self.identity = identify(bundle, kind.onnx_file)
        file = bundle / kind.onnx_file
        options = onnxruntime.SessionOptions()
        options.log_severity_level = 4
        # Slices run side by side on threads of ours, which also overlaps them with their NumPy work.
        options.intra_op_num_threads = 1
        providers = [name for name in _PROVIDERS[device] if name in onnxruntime.get_available_providers()]
        try:
            self._session = onnxruntime.InferenceSession(file.read_bytes(), options, providers=providers)
        except Exception as error:  # ONNX Runtime's errors share no narrower base.
            raise BundleError(f"{file} is damaged or is not an ONNX model") from error
        if self._session.get_modelmeta().custom_metadata_map.get(kind.SIGNATURE_KEY) != kind.signature:
            raise BundleError(f"{file} does not have the signature {kind.signature}")

    @property
    def is_on_gpu(self) -> bool:
        """A GPU build of ONNX Runtime falls back to the processor where the card or its libraries are missing."""
        return _GPU in self._session.get_providers()

    def __call__(self, slices: np.ndarray) -> np.ndarray:
        return self._session.run([ModelKind.OUTPUT], {ModelKind.INPUT: slices})[0]


class Networks:
    """A bundle's networks, each loaded on first use. Keep one to work on many scans. By default, the shipped bundle.

    Args:
        device: `"cpu"`, or `"gpu"` for an NVIDIA card where ONNX Runtime has one; `is_on_gpu` of a network tells.
    """

    def __init__(self, bundle: str | Path | None = None, *, device: str = "cpu") -> None:
        if device not in _PROVIDERS:
            raise OptionError(f"--device takes cpu or gpu, not {device!r}")
        self.device = device
        self.folder = shipped_bundle() if bundle is None else Path(bundle)

    @classmethod
    def of(cls, bundle: "BundleOption") -> "Networks":
        return bundle if isinstance(bundle, Networks) else cls(bundle)

    @cached_property
    def layers(self) -> OnnxNetwork:
        return OnnxNetwork(self.folder, LAYERS, self.device)

    @cached_property
    def shadows(self) -> OnnxNetwork:
        return OnnxNetwork(self.folder, SHADOWS, self.device)


BundleOption = str | Path | Networks | None
