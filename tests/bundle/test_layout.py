"""What MONAI's own tools expect of a bundle."""

import json
import shutil
import sys

import monai.bundle
import pytest
import torch
import yaml
from monai.bundle import ConfigParser, ConfigWorkflow

from shadowlayer.bundle import LAYERS, SHADOWS, identify, read_metadata, shipped_bundle
from shadowlayer.errors import BundleError, Option
from shadowlayer.networks import OnnxNetwork
from shadowlayer_monai.errors import users_error
from shadowlayer_monai.networks.paper import PixelNet
from shadowlayer_monai.networks.records import network_in, record_of, trained_network
from shadowlayer_monai.workflows.export import renew

pytestmark = pytest.mark.filterwarnings("ignore:parsing config_file")


def assert_monai_loads_what_onnx_applies(bundle):
    network = monai.bundle.load(name=bundle.name, bundle_dir=bundle.parent, device="cpu")
    slices = torch.rand(1, 1, 160, 160, generator=torch.Generator().manual_seed(0))
    expected = torch.from_numpy(OnnxNetwork(bundle, LAYERS)(slices.numpy()))
    torch.testing.assert_close(network.eval()(slices), expected, atol=1e-3, rtol=0)


def assert_configs_name_its_network(bundle):
    for config in ("train.yaml", "inference.yaml", "train.json"):
        parser = ConfigParser({"network_def": yaml.safe_load((bundle / "configs" / config).read_text())["network_def"]})
        assert record_of(parser.get_parsed_content("network_def")) == record_of(network_in(bundle)), config


def test_the_shipped_bundle_loads_with_its_weights():
    assert_configs_name_its_network(shipped_bundle())
    assert_monai_loads_what_onnx_applies(shipped_bundle())


@pytest.mark.parametrize("name", ["default-bundle", "paper-bundle"])
def test_a_renewed_bundle_of_0_4_loads_and_keeps_its_identity_and_former_configs(name, released_bundles, tmp_path):
    old = released_bundles / name
    bundle = shutil.copytree(old, tmp_path / name)
    renew(bundle)
    assert_configs_name_its_network(bundle)
    assert_monai_loads_what_onnx_applies(bundle)
    for kind in (LAYERS, SHADOWS):
        assert identify(bundle, kind.onnx_file) == identify(old, kind.onnx_file)
        assert set(torch.load(bundle / kind.weights_file)) == set(network_in(bundle, kind).state_dict())
    assert read_metadata(bundle)["network_data_format"]["outputs"]["pred"]["num_channels"] == 6
    renew(bundle)
    assert (bundle / "configs.old-1/train.yaml").read_bytes() == (old / "configs/train.yaml").read_bytes()


def test_a_copy_of_the_bundle_never_gets_the_installed_weights(tmp_path, monkeypatch):
    copy = shutil.copytree(shipped_bundle(), tmp_path / "copy", ignore=shutil.ignore_patterns("recipe", "*.onnx"))
    monkeypatch.chdir(shipped_bundle())
    workflow = ConfigWorkflow(str(copy / "configs/inference.yaml"), workflow_type="infer", logging_file=False)
    workflow.initialize()
    assert workflow.bundle_root == str(copy)

    parser = ConfigParser()
    parser.read_config(copy / "configs/inference.yaml")
    parser.read_meta(copy / "configs/metadata.json")
    with pytest.raises(RuntimeError) as caught:
        parser.get_parsed_content("network")
    assert users_error(caught.value).options == (Option("bundle_root", "DIR"),)


def test_the_shipped_network_stands_for_a_bundles_own_and_any_other_must_fit(released_bundles):
    bundle = released_bundles / "paper-bundle"
    assert record_of(trained_network(network_in(shipped_bundle()), bundle)) == record_of(network_in(bundle))
    with pytest.raises(BundleError, match="is not of this PixelNet") as caught:
        trained_network(PixelNet("fcn", width=0.02), bundle)
    assert caught.value.options == (Option("fine_tune", "False"),)


@pytest.mark.parametrize("config", ["inference.yaml", "train.yaml", "train.json"])
def test_without_the_package_a_config_says_so_in_one_line(config, monkeypatch):
    for name in [name for name in sys.modules if name.startswith("shadowlayer")]:
        monkeypatch.setitem(sys.modules, name, None)
    with pytest.raises(SystemExit, match=r"^error: this bundle needs the package shadowlayer\[train\][^\n]*$"):
        monai.bundle.run(config_file=str(shipped_bundle() / "configs" / config))


def test_verify_metadata_runs(tmp_path):
    """MONAI downloads the model zoo's schema unless the file exists, so this one stands in for it."""
    files = {"meta_file": str(shipped_bundle() / "configs/metadata.json"), "filepath": tmp_path / "schema.json"}
    files["filepath"].write_text(json.dumps({"required": ["version", "network_data_format"]}))
    monai.bundle.verify_metadata(**files)
    files["filepath"].write_text(json.dumps({"required": ["absent"]}))
    with pytest.raises(ValueError, match="'absent' is a required property"):
        monai.bundle.verify_metadata(**files)
