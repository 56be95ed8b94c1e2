"""An 8-bit copy of the layer network's ONNX file, which a CPU applies to a volume twice as fast."""

import hashlib
import logging
import tempfile
from functools import cache
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
from onnxruntime.quantization import CalibrationDataReader, QuantType, quantize_static

from shadowlayer.bundle import LAYERS, ModelKind
from shadowlayer.phantom import make_phantom
from shadowlayer.training_api import COLUMN_MM, ROW_MM, SLICE_SIZE, prepare

_OPERATORS = ("Conv", "Add", "Relu", "MaxPool", "Resize")
_CALIBRATION_PRESETS = ("plain", "varied", "varied", "varied")
_FRAMES_PER_PHANTOM = 6

_LARGEST_WEIGHT = 64
"""Weights get seven bits. A CPU with AVX2 alone adds pairs of products in 16 bits, which eight would overflow."""

_GREATEST_MEAN_ERROR = 0.01
"""Of the probabilities, set by eye. The shipped network's is under half of this."""

_log = logging.getLogger("shadowlayer")


def write_quantised(folder: Path) -> None:
    """Quantise a network statically. Nothing is written if that would change its answers too much.

    Args:
        folder: It holds the network's ONNX file, and gets the copy. That names the file's digest, and is never applied
            beside another.
    """
    source = folder / Path(LAYERS.onnx_file).name
    target = folder / Path(LAYERS.quantised_file).name
    slices = _slices()
    model = onnx.load(source)
    body = _body(model.graph)
    weight_names = {node.input[1] for node in body if node.op_type == "Conv"}
    for tensor in model.graph.initializer:
        if tensor.name in weight_names:
            tensor.CopyFrom(onnx.numpy_helper.from_array(rounded(onnx.numpy_helper.to_array(tensor)), tensor.name))
    model.metadata_props.add(key=LAYERS.SOURCE_KEY, value=hashlib.sha256(source.read_bytes()).hexdigest())
    with tempfile.TemporaryDirectory() as temporary:
        file = Path(temporary, target.name)
        onnx.save(model, file)
        logging.root.addFilter(_is_no_advice)
        quantize_static(
            file,
            file,
            _Calibration(slices),
            nodes_to_quantize=[node.name for node in body],
            per_channel=True,
            reduce_range=True,
            activation_type=QuantType.QUInt8,
            weight_type=QuantType.QInt8,
        )
        logging.root.removeFilter(_is_no_advice)
        if np.abs(_answers(file, slices[::3]) - _answers(source, slices[::3])).mean() > _GREATEST_MEAN_ERROR:
            _log.info("This network loses accuracy in 8 bits, so volumes will be parsed with its full precision.")
        else:
            target.write_bytes(file.read_bytes())


def rounded(weights: np.ndarray) -> np.ndarray:
    """Round a convolution's weights to their quantised values, so that each kernel keeps its sum.

    Neighbouring pixels are alike, so the error in a kernel's sum is what reaches the output. This is the largest
    remainder method. Against rounding each weight alone, it more than halves the error in the density.

    Args:
        weights: (outputs, inputs, rows, columns). The 1 x 1 kernels of an output count as one kernel.

    Returns:
        Multiples of 1/64 of each output's largest weight, in the same shape.

    Example:
        >>> rounded(np.float32([[[[64.0, 0.4, 0.3, 0.3]]]])).ravel().tolist()
        [64.0, 1.0, 0.0, 0.0]
    """
    step = np.abs(weights).max(axis=(1, 2, 3), keepdims=True).clip(1e-30) / _LARGEST_WEIGHT
    kernels = 1 if weights[0, 0].size == 1 else weights.shape[1]
    whole, remainder = np.divmod((weights / step).reshape(len(weights), kernels, -1), 1)
    rank = (-remainder).argsort(axis=2).argsort(axis=2)
    whole += rank < np.rint(remainder.sum(axis=2, keepdims=True))
    return whole.reshape(weights.shape) * step


class _Calibration(CalibrationDataReader):
    """The slices from which each activation's range is taken."""

    def __init__(self, slices: np.ndarray) -> None:
        self._inputs = ({ModelKind.INPUT: image[None]} for image in slices)

    def get_next(self) -> dict[str, np.ndarray] | None:
        return next(self._inputs, None)


@cache
def _slices() -> np.ndarray:
    """Of phantoms, so that an export needs no data. Brightness is standardised, so real scans have the same range."""
    shape = (_FRAMES_PER_PHANTOM, SLICE_SIZE, SLICE_SIZE)
    extent_mm = (SLICE_SIZE * COLUMN_MM, SLICE_SIZE * ROW_MM, SLICE_SIZE * COLUMN_MM)
    step = SLICE_SIZE // _FRAMES_PER_PHANTOM
    stacks = [
        prepare(make_phantom(seed, shape=shape, extent_mm=extent_mm, look=preset).scan).image[step // 2 :: step]
        for seed, preset in enumerate(_CALIBRATION_PRESETS)
    ]
    return np.concatenate(stacks)[:, None] / np.float32(255)


def _body(graph: onnx.GraphProto) -> list[onnx.NodeProto]:
    """The nodes to quantise: those that lead to a convolution. The heads, and so the logits, stay in floating point."""
    needed: set[str] = set()
    body = []
    for node in reversed(graph.node):
        leads_on = not needed.isdisjoint(node.output)
        if leads_on or node.op_type == "Conv":
            needed.update(node.input)
        if leads_on and node.op_type in _OPERATORS:
            body.append(node)
    return body


def _answers(file: Path, slices: np.ndarray) -> np.ndarray:
    return onnxruntime.InferenceSession(file).run(None, {ModelKind.INPUT: slices})[0]


def _is_no_advice(record: logging.LogRecord) -> bool:
    """The quantiser advises folding the batch normalisation first, which the exporter has done."""
    return "pre-processing" not in record.getMessage()
