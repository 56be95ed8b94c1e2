import json
import shutil
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest
import torch
from monai.bundle import ConfigParser, ConfigWorkflow
from typer.testing import CliRunner

import shadowlayer
from helpers import RESULT_FILES, names_in, python, read_array
from shadowlayer.bundle import SHADOWS, identify, shipped_bundle
from shadowlayer.cli.app import app
from shadowlayer.errors import ShadowLayerError
from shadowlayer.networks import Networks
from shadowlayer_monai.errors import users_error
from shadowlayer_monai.networks.records import network_in, record_of, with_weights
from shadowlayer_monai.workflows.crossvalidation import Run, cross_validate

CONFIGS = shipped_bundle() / "configs"
BRIEFLY = {"epochs": 1, "steps_per_epoch": 2, "batch_size": 2}
LONG_ENOUGH_TO_KILL = {"epochs": 4, "steps_per_epoch": 2, "batch_size": 2}
pytestmark = pytest.mark.filterwarnings("ignore:parsing config_file")


def run(*configs, **options):
    options = {name: str(value) if isinstance(value, Path) else value for name, value in options.items()}
    workflow = ConfigWorkflow([str(CONFIGS / config) for config in configs], logging_file=False, **options)
    workflow.initialize()
    workflow.run()


@contextmanager
def refused(reason):
    with pytest.raises((RuntimeError, ShadowLayerError)) as caught:
        yield
    assert reason in str(users_error(caught.value) or caught.value)


def read_json(path):
    return json.loads(path.read_bytes())


def last_weights(folder):
    return torch.load(folder / "checkpoints/loss.pt")["network"]


@pytest.fixture(scope="module")
def data(volumes_dir, pictures_dir):
    folders = {"dataset_dir": volumes_dir, "pictures_dir": pictures_dir, "tracings_dir": pictures_dir}
    return {**{name: str(folder) for name, folder in folders.items()}, "held_out_folds": [1]}


@pytest.fixture(scope="module")
def resumed(cases_dir, tmp_path_factory):
    """The command, killed after its first checkpoint and given again; then its bundle is moved."""
    folder = tmp_path_factory.mktemp("training")
    settings = [f"--set={name}={value}" for name, value in LONG_ENOUGH_TO_KILL.items()]
    command = ["-m", "shadowlayer", "train", str(cases_dir), "-o", "2024, mine", *settings]
    output = folder / "2024, mine"
    with subprocess.Popen([sys.executable, *command], cwd=folder, stdout=subprocess.DEVNULL) as process:
        while process.poll() is None and not (output / "checkpoints/loss.pt").exists():
            time.sleep(0.02)
        process.kill()
    assert not (output / "models").exists()
    stopped_at = torch.load(output / "checkpoints/loss.pt")["epoch"]
    done = python(*command, cwd=folder)
    assert done.returncode == 0, done.stderr
    return output.rename(folder / "moved"), stopped_at, done.stdout


@pytest.fixture(scope="module")
def trained(resumed):
    return resumed[0]


def test_a_killed_run_resumes_and_ends_where_an_unbroken_one_does(resumed, cases_dir, tmp_path):
    bundle, stopped_at, log = resumed
    assert stopped_at < 4
    assert f"Resuming after epoch {stopped_at} of 4" in log
    assert "Epoch[1]" not in log
    run("train.yaml", dataset_dir=cases_dir, output_dir=tmp_path, export=False, num_workers=1, **LONG_ENOUGH_TO_KILL)
    torch.testing.assert_close(torch.load(bundle / "models/model.pt"), last_weights(tmp_path), atol=1e-5, rtol=0)
    for name, other in [("data", {"fold": 1}), ("simulated_phantoms", {"simulated_phantoms": 1})]:
        with refused(f"had other {name}"):
            run("train.yaml", dataset_dir=cases_dir, output_dir=tmp_path, **other, **LONG_ENOUGH_TO_KILL)


def test_training_leaves_a_bundle_without_code_or_scans_that_parses(trained, phantom):
    assert not [*trained.rglob("*.py"), *trained.rglob("*.npy")]
    assert list(trained.glob("tensorboard/events.*"))
    assert (trained / "bland-altman.png").exists()
    scores = read_json(trained / "scores.json")
    assert set(scores["cases"]) == set(scores["before"]["cases"]) in ({"ann_LAP", "ann_RAP"}, {"bea"}, {"cat"})
    assert scores["mean"] != scores["before"]["mean"]
    assert shadowlayer.parse(phantom.scan, bundle=trained).model == identify(trained, "models/model.onnx")
    assert identify(trained, "models/model.onnx").version != Networks().layers.identity.version


def changed_parts(before, after):
    return {".".join(name.split(".")[:2]) for name, value in before.items() if not value.equal(after[name])}


def test_fine_tuning_changes_only_the_early_layers(trained):
    before, after = (torch.load(bundle / "models/model.pt") for bundle in (shipped_bundle(), trained))
    assert changed_parts(before, after) == {"encoder.conv1", "encoder.bn1", "encoder.layer1", "encoder.layer2"}


def test_a_trained_bundles_config_uses_its_own_weights_after_a_move(trained, scan_file, tmp_path):
    (scan_file.parent / "cut.nrrd").write_bytes(scan_file.read_bytes()[:9000])
    options = [f"--config_file={trained}/configs/inference.yaml", f"--dataset_dir={scan_file.parent}"]
    done = python("-m", "monai.bundle", "run", *options, "--output_dir=out", cwd=tmp_path)
    assert done.returncode == 1
    assert "cut.nrrd: the file is cut off" in done.stderr.splitlines()[-1]
    assert "Traceback" not in done.stdout + done.stderr
    result = shadowlayer.load_result(tmp_path / "out/scan")
    assert result.model == identify(trained, "models/model.pt")
    assert result.transmission.model == identify(trained, SHADOWS.weights_file)


def test_a_model_is_not_fine_tuned_and_scored_on_what_it_has_seen(trained, cases_dir, tmp_path):
    with refused("the starting model was trained on"):
        run("train.yaml", bundle_root=trained, dataset_dir=cases_dir, fold=1, output_dir=tmp_path, **BRIEFLY)


@pytest.mark.parametrize(
    ("configs", "kind"),
    [
        (["train.yaml"], "train"),
        (["train.yaml", "layers_paper.yaml"], "train"),
        (["train_shadows.yaml"], "train"),
        (["inference.yaml"], "infer"),
    ],
)
def test_monai_finds_every_property(configs, kind, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    small = {"width": 0.05, "vgg_weights": "$None"}
    workflow = ConfigWorkflow([str(CONFIGS / c) for c in configs], workflow_type=kind, logging_file=False, **small)
    workflow.initialize()
    assert workflow.check_properties() == []


def test_inference_agrees_with_the_command_line(scan_file, result, tmp_path):
    run("inference.yaml", dataset_dir=scan_file.parent, output_dir=tmp_path / "out")
    assert names_in(tmp_path / "out/scan") == RESULT_FILES
    assert (read_array(tmp_path / "out/scan/layers.seg.nrrd") == result.labels()).mean() >= 0.995
    assert (read_array(tmp_path / "out/scan/fibroglandular.seg.nrrd") == result.fibroglandular_mask()).mean() >= 0.995


def test_inference_leaves_a_corrected_result_as_it_is(scan_file, result, tmp_path):
    pinned = result.pinned(1, result.scan.extent_mm * (0.5, 0.1, 0.5))
    pinned.save(tmp_path / "out/scan")
    run("inference.yaml", dataset_dir=scan_file.parent, output_dir=tmp_path / "out")
    kept = shadowlayer.load_result(tmp_path / "out/scan")
    assert (kept.model, kept.measurements) == (pinned.model, pinned.measurements)
    assert [*(tmp_path / "out").glob("*/result.npz")] == [tmp_path / "out/scan/result.npz"]


def test_evaluate_scores_volumes_and_held_out_pictures(data, tmp_path):
    run("train.yaml", "evaluate.yaml", **data, output_dir=tmp_path)
    assert names_in(tmp_path) == {"scores.json", "bland-altman.png"}
    scores = read_json(tmp_path / "scores.json")
    assert set(scores["cases"]) == {"one", "p1", "p3"}
    assert scores["mean"]["mean_iou"] > 0.85
    assert {f"picture_boundary_{k}_mm" for k in (1, 2, 3)} < set(scores["cases"]["p1"])
    assert "picture_boundary_3_mm" not in scores["cases"]["p3"]
    assert scores["mean"]["picture_iou_fat"] > 0.5


def test_cross_validation_scores_each_patient_with_a_model_that_never_saw_them(cases_dir, tmp_path):
    cross_validate(tmp_path, dataset_dir=str(cases_dir), folds="loo", export=False, logging_file=False, **BRIEFLY)
    scores = read_json(tmp_path / "scores.json")
    assert sorted(scores["folds"].values()) == [["ann_LAP", "ann_RAP"], ["bea"], ["cat"]]
    assert set(scores["cases"]) == set(scores["before"]["cases"]) == {"ann_LAP", "ann_RAP", "bea", "cat"}
    everyone = set(read_json(tmp_path / "training.json")["image_digests"])
    assert len(everyone) == 4
    for fold, names in scores["folds"].items():
        seen = read_json(tmp_path / f"cross-validation/fold-{fold}/training.json")["image_digests"]
        assert len(everyone - set(seen)) == len(names)


def test_two_processes_learn_from_each_others_slices(cases_dir, tmp_path):
    configs = [str(CONFIGS / name) for name in ("train.yaml", "multi_gpu_train.yaml")]
    options = {"dataset_dir": str(cases_dir), "export": False, "bfloat16": False, **BRIEFLY}
    launch = ["--nproc_per_node=2", "--rdzv-backend=c10d", "--rdzv-endpoint=127.0.0.1:0", "--local-addr=127.0.0.1"]
    flags = [f"--{name}={value}" for name, value in {**options, "config_file": configs, "output_dir": "two"}.items()]
    done = python("-m", "torch.distributed.run", *launch, "-m", "monai.bundle", "run", *flags, cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    assert done.stdout.count("Epoch[1]") == 1
    assert read_json(tmp_path / "two/scores.json")["before"]
    # The first process alone, on its own share of the draws, must end somewhere else.
    alone = Run(tmp_path / "one", options={**options, "logging_file": False}).workflow()
    draws = alone.parser.get_parsed_content("train::dataset")
    draws.__class__ = type("Even", (type(draws),), {"__getitem__": lambda s, n: super(type(s), s).__getitem__(2 * n)})
    alone.run()
    one, two = (torch.load(tmp_path / name / "checkpoints/loss.pt") for name in ("one", "two"))
    assert one["losses"][0] == pytest.approx(two["losses"][0], rel=1e-4)
    assert one["losses"][1] != pytest.approx(two["losses"][1], rel=1e-4)
    assert two["settings"]["batch_size"] == 4


def test_training_never_replaces_a_model_or_other_files(data, tmp_path):
    (tmp_path / "LICENSE").write_text("mine")
    for output, reason in [
        (shipped_bundle(), "already holds a trained model"),
        (shipped_bundle() / "models", "inside the shipped bundle"),
        (tmp_path, "would overwrite LICENSE"),
    ]:
        with refused(reason):
            run("train.yaml", **data, **BRIEFLY, output_dir=output)
    assert names_in(tmp_path) == {"LICENSE"}


def test_a_run_that_diverges_leaves_no_bundle(cases_dir, tmp_path):
    with refused("diverged"):
        run("train.yaml", dataset_dir=cases_dir, fold=None, output_dir=tmp_path, learning_rate=1e30, **BRIEFLY)
    assert not (tmp_path / "models").exists()


@pytest.mark.parametrize("shape", [(1, 1, 160, 32), (3, 1, 192, 224)])
def test_onnx_gives_what_torch_gives(trained, shape):
    slices = torch.rand(shape, generator=torch.Generator().manual_seed(0))
    for bundle in (trained, shipped_bundle()):
        expected = with_weights(network_in(bundle), bundle).eval()(slices).detach().numpy()
        assert np.abs(Networks(bundle).layers(slices.numpy()) - expected).max() < 1e-3
        assert expected.min() > -1e-5
        assert expected[:, 1:5].sum(axis=1) == pytest.approx(1, abs=1e-5)
        assert b"networks.py" not in (bundle / "models/model.onnx").read_bytes()


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        (["evaluate", "--bundle=b"], ["evaluate.yaml", "--bundle_root='{}/b'"]),
        (["train", "--spacing=0.2,0.1,1", "--set=export=false"], ["--spacing='0.2,0.1,1'", "--export=False"]),
        (["train", "--set=fold=None"], ["--fold=$None"]),
        (["train", "--method=unet", "--set=width=0.5"], ["layers_paper.yaml", "--method='unet'", "--width=0.5"]),
        (["train", "--cross-validate=3"], ["cross_validate", "--folds=3"]),
    ],
)
def test_the_commands_hand_their_options_to_monai(arguments, expected, tmp_path, monkeypatch):
    started = []
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("os.execv", lambda _, command: sys.exit(started.extend(command)))
    CliRunner().invoke(app, [*arguments, "$data", "-o", "out"])
    for part in [*expected, "--dataset_dir='{}/$data'"]:
        assert part.format(tmp_path) in " ".join(started)


def test_a_misspelt_setting_is_refused():
    done = CliRunner().invoke(app, ["train", "data", "-o", "out", "--set=epoch=3"])
    assert (done.exit_code, "'epoch' is none" in done.output) == (2, True)


def test_the_shipped_recipe_trains_on_all_volumes_and_not_from_the_shipped_weights(data, tmp_path):
    offline = {"encoder_weights": None, "fine_tune": False, "export": False, "simulated_phantoms": 1}
    run("train.yaml", "layers_shipped.yaml", **data, **offline, **BRIEFLY, output_dir=tmp_path)
    record = read_json(tmp_path / "training.json")
    assert (record["fine_tuned_from"], len(record["image_digests"])) == (None, 3)
    assert set(read_json(tmp_path / "scores.json")["cases"]) == {"p1", "p3"}


def test_the_second_round_starts_from_a_bundle_and_simulates_its_own_slices(cases_dir, tmp_path):
    first = shutil.copytree(CONFIGS, tmp_path / "first/configs").parent
    recipe = ConfigParser(ConfigParser.load_config_file(CONFIGS / "layers_shipped.yaml"))
    network = recipe.get_parsed_content("network_def")
    (first / "models").mkdir()
    (first / "models/model.json").write_text(json.dumps(record_of(network)))
    torch.save(network.state_dict(), first / "models/model.pt")
    options = {"dataset_dir": cases_dir, "simulated_phantoms": 1, "cache_dir": tmp_path / "cache", "export": False}
    configs = ("train.yaml", "layers_shipped.yaml", "layers_second_round.yaml")
    run(*configs, **options, **BRIEFLY, bundle_root=first, output_dir=tmp_path / "o")
    record = read_json(tmp_path / "o/training.json")
    assert record["fine_tuned_from"] == shadowlayer.__version__
    assert {"encoder.context", "pixel_head.0"} < changed_parts(network.state_dict(), last_weights(tmp_path / "o"))
    assert len(list((tmp_path / "cache").iterdir())) == len(record["image_digests"]) + 1


def test_no_scan_stays_in_the_output_where_mapped_files_cannot_be_deleted(cases_dir, tmp_path, monkeypatch):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    options = {"dataset_dir": cases_dir, "fold": None, "export": False, **BRIEFLY}
    run("train.yaml", **options, output_dir=tmp_path / "posix")
    assert not [*tmp_path.rglob("*.npy")]
    monkeypatch.setattr("shutil.rmtree", lambda *_, **__: None)
    run("train.yaml", **options, output_dir=tmp_path / "windows")
    assert not [*(tmp_path / "windows").rglob("*.npy")]
    assert len([*tmp_path.glob("shadowlayer-cache-*/*/*.npy")]) == 4
    with refused("may not lie in the new bundle"):
        run("train.yaml", **options, output_dir=tmp_path / "named", cache_dir=tmp_path / "named/cache")


def test_the_command_words_an_error_in_one_line_with_its_own_options(cases_dir, tmp_path):
    done = python("-m", "shadowlayer", "train", str(cases_dir), "-o", "out", "--set=epochs=0", cwd=tmp_path)
    assert (done.returncode, done.stderr) == (1, "error: --set epochs takes a whole number from 1 up, not 0\n")
