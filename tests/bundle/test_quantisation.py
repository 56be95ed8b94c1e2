import shutil

import numpy as np
import onnx
import pytest
import torch

from shadowlayer import Networks
from shadowlayer.bundle import LAYERS, shipped_bundle
from shadowlayer.inference.grid import prepare
from shadowlayer.inference.views import read_views
from shadowlayer.layers.parser import assemble
from shadowlayer_monai.inferers.two_views import TwoViewInferer
from shadowlayer_monai.networks.records import network_in, with_weights
from shadowlayer_monai.workflows import quantisation


@pytest.fixture
def bundle(tmp_path):
    return shutil.copytree(shipped_bundle(), tmp_path / "copy", ignore=shutil.ignore_patterns("recipe", "*.pt", "*.py"))


def test_a_volume_is_parsed_in_8_bits_with_nearly_the_same_result(phantom, result):
    layers = Networks().layers
    scan = prepare(phantom.scan)
    precise = assemble(scan, read_views(scan.image, layers), layers.identity)
    assert 0 < np.abs(result.surfaces.depth_mm - precise.surfaces.depth_mm)[:, precise.surfaces.contact].mean() < 0.1
    assert result.measurements.density_percent == pytest.approx(precise.measurements.density_percent, abs=0.5)


def test_the_weights_cannot_overflow_on_a_cpu_without_vnni(bundle):
    (bundle / LAYERS.quantised_file).unlink()
    quantisation.write_quantised(bundle / LAYERS.folder)
    for folder in (bundle, shipped_bundle()):
        tensors = map(onnx.numpy_helper.to_array, onnx.load(folder / LAYERS.quantised_file).graph.initializer)
        assert 2 * 255 * max(np.abs(each.astype(int)).max() for each in tensors if each.dtype == np.int8) < 2**15
        layers = Networks(folder).layers
        assert layers.for_volumes is not layers


def test_rounding_keeps_the_sum_of_each_kernel():
    weights = np.random.default_rng(0).normal(size=(4, 3, 7, 7)).astype(np.float32)
    step = np.abs(weights).max(axis=(1, 2, 3), keepdims=True) / 64
    error = (quantisation.rounded(weights) - weights) / step
    assert np.abs(error).max() < 1
    assert np.abs(error.sum(axis=(2, 3))).max() < 0.501


def test_a_network_that_loses_accuracy_gets_no_8_bit_copy(bundle, monkeypatch):
    monkeypatch.setattr(quantisation, "_LARGEST_WEIGHT", 1)
    (bundle / LAYERS.quantised_file).unlink()
    quantisation.write_quantised(bundle / LAYERS.folder)
    layers = Networks(bundle).layers
    assert layers.for_volumes is layers


def test_the_8_bit_copy_of_another_model_is_not_applied(bundle):
    model = onnx.load(bundle / LAYERS.onnx_file)
    model.doc_string = "another"
    onnx.save(model, bundle / LAYERS.onnx_file)
    layers = Networks(bundle).layers
    assert layers.for_volumes is layers


def test_the_inferer_applies_the_export_only_in_place_of_the_same_weights(phantom):
    image = prepare(phantom.scan).image[:2]
    network = with_weights(network_in(shipped_bundle()), shipped_bundle()).eval()
    inferer = TwoViewInferer(shipped_bundle())
    inputs = torch.from_numpy(image)[None, None]
    assert np.array_equal(
        inferer(inputs, network)[0][0].depth, read_views(image, Networks().layers.for_volumes)[0].depth
    )
    network.pixel_head[0].weight.data *= 1.1
    assert np.array_equal(inferer(inputs, network)[0][0].depth, TwoViewInferer()(inputs, network)[0][0].depth)
