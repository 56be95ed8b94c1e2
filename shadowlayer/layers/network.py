"""A bundle's layer network, applied through ONNX Runtime."""

import os
from pathlib import Path

import numpy as np

from shadowlayer.bundle import ONNX_FILE, identify, shipped_bundle
from shadowlayer.errors import BundleError
from shadowlayer.layers import signature

# Official builds upload usage data unless this is set before they are loaded.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import onnxruntime

onnxruntime.disable_telemetry_events()


class LayerNetwork:
    """Load once to parse many scans. By default this is the shipped model."""

    def __init__(self, bundle: str | Path | None = None) -> None:
        folder = shipped_bundle() if bundle is None else Path(bundle)
        self.identity = identify(folder, ONNX_FILE)
        options = onnxruntime.SessionOptions()
        options.log_severity_level = 4
        # Slices run side by side on threads of ours, which also overlaps them with their NumPy work.
        options.intra_op_num_threads = 1
        try:
            self._session = onnxruntime.InferenceSession(
                (folder / ONNX_FILE).read_bytes(), options, providers=["CPUExecutionProvider"]
            )
        except Exception as error:  # ONNX Runtime's errors share no narrower base.
            raise BundleError(f"{folder / ONNX_FILE} is damaged or is not an ONNX model") from error
        if self._session.get_modelmeta().custom_metadata_map.get(signature.VERSION_KEY) != signature.VERSION:
            raise BundleError(f"{folder / ONNX_FILE} is not a layer network of signature {signature.VERSION}")

    def __call__(self, slices: np.ndarray) -> np.ndarray:
        return self._session.run([signature.OUTPUT], {signature.INPUT: slices})[0]
