"""What `import shadowlayer` gives, and how it finds and loads a bundle."""

import json
import os
import shutil

import onnx
import onnxruntime
import pytest

import shadowlayer
from helpers import python
from shadowlayer import bundle
from shadowlayer.bundle import LAYERS, METADATA_FILE, identify, shipped_bundle
from shadowlayer.errors import BundleError, Option, OptionError, command_line_option


def test_submodules_are_attributes_and_load_on_first_use():
    program = """import sys, shadowlayer
assert "numpy" not in sys.modules
assert set(shadowlayer.__all__) <= set(dir(shadowlayer))
assert not any(hasattr(shadowlayer, name) for name in ("nothing", "no.thing", "", "__main__"))
print(shadowlayer.bundle.shipped_bundle().name, shadowlayer.phantom.make_phantom.__name__)"""
    done = python("-c", program)
    assert done.stdout.split() == ["monai_bundle", "make_phantom"], done.stderr


@pytest.mark.parametrize("name", shadowlayer.__all__)
def test_every_exported_name_exists(name):
    assert hasattr(shadowlayer, name)


def bundle_that_needs(release, folder):
    (folder / METADATA_FILE).parent.mkdir()
    metadata = {"version": "7", "required_packages_version": {"shadowlayer": release}}
    (folder / METADATA_FILE).write_text(json.dumps(metadata))
    return folder


@pytest.mark.parametrize(
    ("installed", "needed"),
    [
        ("0.5.0rc1", "0.4.0"),
        ("0.5.0rc1", "0.5.0"),
        ("0.5.0", "0.5.0rc1"),
        ("0.5.0.dev3+g1a2b3c", "0.5.0"),
        ("0.5", "0.5.0"),
        ("0.10.0", "0.9.0"),
    ],
)
def test_any_valid_version_opens_a_bundle_of_its_release_or_an_earlier(installed, needed, tmp_path, monkeypatch):
    monkeypatch.setattr(bundle, "__version__", installed)
    assert identify(bundle_that_needs(needed, tmp_path), METADATA_FILE).version == "7"


@pytest.mark.parametrize(
    ("needed", "message"),
    [("99.0rc1", "needs ShadowLayer 99.0rc1 or later"), ("soon", "damaged or foreign"), (5, "damaged or foreign")],
)
def test_a_bundle_of_a_later_or_an_unreadable_release_is_refused(needed, message, tmp_path):
    with pytest.raises(BundleError, match=message):
        identify(bundle_that_needs(needed, tmp_path), METADATA_FILE)


def bundle_with_signature(signature, folder):
    shutil.copytree(shipped_bundle() / "configs", folder / "configs")
    model = onnx.parser.parse_model(
        '<ir_version: 8, opset_import: ["": 18]> same (float[N] image) => (float[N] pred) {pred = Identity(image)}'
    )
    onnx.helper.set_model_props(model, {LAYERS.SIGNATURE_KEY: signature})
    (folder / LAYERS.folder).mkdir()
    onnx.save(model, folder / LAYERS.onnx_file)
    return folder


@pytest.mark.parametrize("signature", ["layers/1", "layers/2"])
def test_a_network_may_have_any_known_version_of_its_signature(signature, tmp_path):
    assert shadowlayer.Networks(bundle_with_signature(signature, tmp_path)).layers.signature == signature


@pytest.mark.parametrize("signature", ["layers/99", "shadows/1"])
def test_another_signature_is_refused(signature, tmp_path):
    networks = shadowlayer.Networks(bundle_with_signature(signature, tmp_path))
    with pytest.raises(BundleError, match="signature layers/1 or layers/2"):
        _ = networks.layers


@pytest.mark.parametrize(
    ("device", "expected"),
    [
        ("cpu", [["CPUExecutionProvider"]]),
        ("gpu", ["preloaded", ["CUDAExecutionProvider", "CPUExecutionProvider"]]),
    ],
)
def test_the_gpu_libraries_are_loaded_before_a_gpu_session_and_only_then(device, expected, monkeypatch):
    calls = []
    real_session = onnxruntime.InferenceSession

    def session(model, options, providers):
        calls.append(providers)
        return real_session(model, options, providers=["CPUExecutionProvider"])

    monkeypatch.setattr(onnxruntime, "preload_dlls", lambda: calls.append("preloaded"))
    monkeypatch.setattr(
        onnxruntime, "get_available_providers", lambda: ["CUDAExecutionProvider", "CPUExecutionProvider"]
    )
    monkeypatch.setattr(onnxruntime, "InferenceSession", session)
    assert not shadowlayer.Networks(device=device).layers.is_on_gpu  # The session fell back.
    assert calls == expected


def test_an_unknown_device_is_worded_for_each_interface():
    with pytest.raises(OptionError, match=r"^`device` takes cpu or gpu") as raised:
        shadowlayer.Networks(device="tpu")
    assert raised.value.options == (Option("device"),)
    assert raised.value.worded(command_line_option) == "--device takes cpu or gpu, not 'tpu'"


@pytest.mark.skipif(not hasattr(os, "sched_setaffinity"), reason="this system has no CPU affinity")
def test_thread_counts_follow_the_cpu_affinity():
    program = """import os
os.cpu_count = lambda: 64
os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
from shadowlayer import networks, resampling
print(networks.NETWORK_THREADS, resampling.THREADS)"""
    done = python("-c", program)
    assert done.stdout.split() == ["1", "1"], done.stderr
