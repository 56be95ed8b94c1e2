"""Bundles, checkpoints and training data that 0.4.0 stored work in `parse`, `train` and `evaluate`."""

import json
import shutil

import monai.bundle
import numpy as np
import pytest
import torch

import shadowlayer
from helpers import RESULT_FILES, command, names_in, python, read_array
from shadowlayer.bundle import LAYERS, SHADOWS, identify
from shadowlayer.networks import OnnxNetwork
from shadowlayer_monai.networks.records import network_in, with_weights

BRIEFLY = ("--set=steps_per_epoch=1", "--set=batch_size=2")


def read_json(file):
    return json.loads(file.read_bytes())


def succeed(*arguments):
    done = command(*arguments)
    assert done.returncode == 0, done.stderr
    return done.stdout + done.stderr


@pytest.mark.parametrize(
    ("name", "kind", "size"),
    [
        ("default-bundle", LAYERS, 160),
        ("default-bundle", SHADOWS, 128),
        ("deconvnet-bundle", LAYERS, 160),
        ("paper-bundle", LAYERS, 160),
        ("paper-bundle", SHADOWS, 128),
    ],
)
def test_its_weights_load_into_a_network_that_computes_what_it_did(name, kind, size, released_bundles):
    bundle = released_bundles / name
    image = np.random.default_rng(0).random((1, 1, size, size), dtype=np.float32)
    network = with_weights(network_in(bundle, kind), bundle, kind).eval()
    with torch.no_grad():
        computed = network(torch.from_numpy(image)).numpy()
    np.testing.assert_allclose(computed, OnnxNetwork(bundle, kind)(image), atol=2e-4)


@pytest.mark.parametrize("name", ["paper-bundle", "default-bundle"])
def test_a_bundle_parses_and_estimates_shadows(name, released, released_bundles, tmp_path):
    bundle = released_bundles / name
    scan = shadowlayer.read(released / "scans/a.nrrd")
    shadowlayer.parse(scan, bundle=bundle).save(tmp_path / "out")
    assert names_in(tmp_path / "out") >= RESULT_FILES
    record = read_json(tmp_path / "out/measurements.json")
    assert record["model"]["sha256"] == identify(bundle, LAYERS.onnx_file).sha256
    assert record["shadow_model"]["sha256"] == identify(bundle, SHADOWS.onnx_file).sha256
    assert shadowlayer.estimate_shadows(scan, bundle=bundle).transmission().shape == scan.voxels.shape


def test_a_bundle_scores_on_its_phantoms_as_it_did(released, released_bundles, tmp_path):
    said = succeed(
        "evaluate", released / "phantoms", "-o", tmp_path / "scores", "--bundle", released_bundles / "paper-bundle"
    )
    assert "trained on phantom-0001" in said
    cases = read_json(tmp_path / "scores/scores.json")["cases"]
    for name, before in read_json(released_bundles / "paper-scores/scores.json")["cases"].items():
        assert cases[name]["mean_iou"] == pytest.approx(before["mean_iou"], abs=0.02)
        # Density counts every scan line. 0.4.0 left out those whose skin is hidden, so its figure is no reference.
        layers = read_array(released / "phantoms" / name / "layers.seg.nrrd")
        gland = read_array(released / "phantoms" / name / "fibroglandular.seg.nrrd")
        counted_percent = 100 * gland.sum() / np.isin(layers, (1, 2)).sum()
        assert cases[name]["true_density_percent"] == pytest.approx(counted_percent, abs=0.01)


def test_a_bundle_is_fine_tuned_on_a_case_a_corrected_result_and_a_phantom(released, released_bundles, tmp_path):
    data = tmp_path / "data"
    for name in ("case", "cohort/c", "phantoms/phantom-0002"):
        shutil.copytree(released / name, data / (released / name).name)
    source = released_bundles / "paper-bundle"
    tuned = tmp_path / "tuned"
    succeed("train", data, "-o", tuned, "--bundle", source, "--set=epochs=1", "--set=fold=None", *BRIEFLY)

    record = read_json(tuned / "training.json")
    assert record["trained_on"].startswith("3 cases")
    assert record["fine_tuned_from"] == identify(source, LAYERS.weights_file).version
    assert set(record["image_digests"]) > set(read_json(source / "training.json")["image_digests"])
    assert identify(tuned, SHADOWS.onnx_file).sha256 == identify(source, SHADOWS.onnx_file).sha256
    result = shadowlayer.parse(shadowlayer.read(released / "scans/a.nrrd"), bundle=tuned)
    assert result.model == identify(tuned, LAYERS.onnx_file) != identify(source, LAYERS.onnx_file)


def test_a_stopped_run_resumes_from_its_checkpoint(released, released_bundles, tmp_path):
    run = shutil.copytree(released_bundles / "stopped-run", tmp_path / "run")
    options = ("--bundle", released_bundles / "default-bundle", "--set=epochs=2", "--set=export=False", *BRIEFLY)
    said = succeed("train", released / "phantoms", "-o", run, *options)
    assert "Resuming after epoch 1 of 2" in said
    first, _ = read_json(run / "training.json")["stages"]["loss"]["loss_by_tenths"]
    assert [first] == pytest.approx(
        torch.load(released_bundles / "stopped-run/checkpoints/loss.pt")["losses"], abs=1e-4
    )


@pytest.mark.filterwarnings("ignore:parsing config_file")
@pytest.mark.parametrize("name", ["default-bundle", "paper-bundle"])
def test_a_renewed_bundle_runs_its_own_configs_with_the_same_model(name, released, released_bundles, tmp_path):
    bundle = shutil.copytree(released_bundles / name, tmp_path / name)
    done = python("-m", "shadowlayer_monai", "renew", bundle)
    assert done.returncode == 0, done.stderr
    for kind in (LAYERS, SHADOWS):
        assert identify(bundle, kind.onnx_file) == identify(released_bundles / name, kind.onnx_file)

    image = np.random.default_rng(0).random((1, 1, 160, 160), dtype=np.float32)
    with torch.no_grad():
        computed = monai.bundle.load(name=name, bundle_dir=tmp_path).eval()(torch.from_numpy(image)).numpy()
    np.testing.assert_allclose(computed, OnnxNetwork(bundle, LAYERS)(image), atol=2e-4)

    scans = released / "phantoms/phantom-0001"
    (scans / "transmission.nrrd").unlink()
    folders = {"bundle_root": bundle, "dataset_dir": scans, "output_dir": tmp_path / "out"}
    monai.bundle.run(
        config_file=str(bundle / "configs/inference.yaml"), **{key: str(folder) for key, folder in folders.items()}
    )
    expected = shadowlayer.parse(shadowlayer.read(scans / "scan.nrrd"), bundle=released_bundles / name)
    assert np.mean(shadowlayer.load_result(tmp_path / "out/scan").labels() == expected.labels()) > 0.99
