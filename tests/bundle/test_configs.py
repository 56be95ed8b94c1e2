import json
import shutil

import numpy as np
import pytest
import torch
from monai.bundle import ConfigWorkflow, verify_net_in_out

import shadowlayer
from helpers import RESULT_FILES, names_in, python, read_array
from shadowlayer.bundle import identify, shipped_bundle
from shadowlayer.networks import Networks
from shadowlayer_monai.networks import LayerNet
from shadowlayer_monai.workflows import with_weights

CONFIGS = shipped_bundle() / "configs"


def run(config_file, cwd, **options):
    flags = [f"--{name}={value}" for name, value in options.items()]
    return python("-m", "monai.bundle", "run", f"--config_file={config_file}", *flags, cwd=cwd)


@pytest.fixture(scope="module")
def data(volumes_dir, pictures_dir):
    return {
        "dataset_dir": volumes_dir,
        "pictures_dir": pictures_dir,
        "tracings_dir": pictures_dir,
        "held_out_folds": [1],
    }


@pytest.fixture(scope="module")
def trained(data, tmp_path_factory):
    folder = tmp_path_factory.mktemp("training")
    done = run(
        CONFIGS / "train.yaml",
        folder,
        **data,
        epochs=2,
        steps_per_epoch=8,
        batch_size=2,
        val_interval=2,
        encoder_weights=None,
        output_dir="mine",
    )
    assert done.returncode == 0, done.stderr
    return (folder / "mine").rename(folder / "moved")


@pytest.mark.parametrize(("config", "kind"), [("train.yaml", "train"), ("inference.yaml", "infer")])
def test_monai_finds_every_property(config, kind, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    workflow = ConfigWorkflow(str(CONFIGS / config), workflow_type=kind, logging_file=False)
    workflow.initialize()
    assert workflow.check_properties() == []


def test_monai_accepts_the_networks_signature():
    verify_net_in_out("network_def", str(CONFIGS / "metadata.json"), str(CONFIGS / "inference.yaml"), device="cpu", n=2)


def test_inference_agrees_with_the_command_line_and_survives_a_bad_file(scan_file, result, tmp_path):
    (scan_file.parent / "cut.nrrd").write_bytes(scan_file.read_bytes()[:9000])
    done = run(CONFIGS / "inference.yaml", tmp_path, dataset_dir=scan_file.parent, output_dir="out")
    assert done.returncode == 1
    assert "cut.nrrd: the file is cut off" in done.stderr.splitlines()[-1]
    assert "Traceback" not in done.stdout + done.stderr
    assert names_in(tmp_path / "out/scan") == RESULT_FILES
    assert (read_array(tmp_path / "out/scan/layers.seg.nrrd") == result.labels()).mean() >= 0.995
    assert (read_array(tmp_path / "out/scan/fibroglandular.seg.nrrd") == result.fibroglandular_mask()).mean() >= 0.995


def test_evaluate_scores_volumes_and_held_out_pictures(data, tmp_path):
    done = run([str(CONFIGS / "train.yaml"), str(CONFIGS / "evaluate.yaml")], tmp_path, **data, output_dir="scores")
    assert done.returncode == 0, done.stderr
    scores = json.loads((tmp_path / "scores/scores.json").read_text())
    assert set(scores["cases"]) == {"one", "p1", "p3"}
    assert scores["mean"]["mean_iou"] > 0.85
    assert set(scores["cases"]["p1"]) == {f"picture_boundary_{k}_mm" for k in (1, 2, 3)}
    assert "picture_boundary_3_mm" not in scores["cases"]["p3"]


def test_training_leaves_a_bundle_without_code_that_parses(trained, phantom):
    assert not list(trained.rglob("*.py"))
    assert set(json.loads((trained / "scores.json").read_text())["cases"]) == {"p1", "p3"}
    assert shadowlayer.parse(phantom.scan, bundle=trained).model == identify(trained, "models/model.onnx")
    assert identify(trained, "models/model.onnx").version != Networks().layers.identity.version


def test_a_trained_bundles_config_uses_its_own_weights_after_a_move(trained, scan_file, tmp_path):
    done = run(trained / "configs/inference.yaml", tmp_path, dataset_dir=scan_file.parent, output_dir="out")
    assert done.returncode == 0, done.stderr
    assert shadowlayer.load_result(tmp_path / "out/scan").model == identify(trained, "models/model.pt")


def test_training_never_replaces_a_finished_model(data, tmp_path):
    shutil.copytree(shipped_bundle() / "models", tmp_path / "done/models")
    done = run(CONFIGS / "train.yaml", tmp_path, **data, epochs=1, steps_per_epoch=2, output_dir="done")
    assert "already holds a trained model" in done.stderr
    assert names_in(tmp_path / "done") == {"models"}


@pytest.mark.parametrize("shape", [(1, 1, 160, 32), (3, 1, 192, 224)])
def test_onnx_gives_what_torch_gives(trained, shape):
    slices = torch.rand(shape, generator=torch.Generator().manual_seed(0))
    for bundle in (trained, shipped_bundle()):
        expected = with_weights(LayerNet(), bundle).eval()(slices).detach().numpy()
        assert np.abs(Networks(bundle).layers(slices.numpy()) - expected).max() < 1e-3
        assert expected.min() > -1e-5
        assert expected[:, 1:5].sum(axis=1) == pytest.approx(1, abs=1e-5)
        assert b"networks.py" not in (bundle / "models/model.onnx").read_bytes()
