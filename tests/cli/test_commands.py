import json
import os
import shutil
import subprocess
import sys

import pytest

from helpers import RESULT_FILES, command, names_in, python, write_scan
from shadowlayer.bundle import shipped_bundle


def record_in(folder):
    return json.loads((folder / "measurements.json").read_text())


def test_parse_writes_what_python_gives(scan_file, result, tmp_path):
    done = command("parse", scan_file, "-o", tmp_path / "out")
    assert (done.returncode, done.stderr) == (0, "")
    assert names_in(tmp_path / "out/scan") == RESULT_FILES
    record = record_in(tmp_path / "out/scan")
    assert record["density_percent"] == result.measurements.density_percent
    assert record["model"]["sha256"] == result.model.sha256
    assert {"format_version", "parenchyma_percent", "breast_volume_ml", "layer_volumes_ml", "excluded_percent"} <= set(
        record
    )


def test_one_bad_file_gets_one_line_and_the_rest_are_finished(scan_file, tmp_path):
    bad = tmp_path / "[red]two\nlines.nrrd"
    bad.write_bytes(scan_file.read_bytes()[:9000])
    done = command("parse", bad, scan_file, "-o", tmp_path / "out")
    assert done.returncode == 1
    (line,) = done.stderr.splitlines()
    assert "[red]two" in line
    assert "cut off" in line
    assert names_in(tmp_path / "out") == {"scan"}


def test_a_failed_run_leaves_the_earlier_result_marked_stale(scan_file, tmp_path):
    folder, good = tmp_path / "out/scan", scan_file.read_bytes()
    command("parse", scan_file, "-o", folder.parent)
    labels = (folder / "layers.seg.nrrd").read_bytes()
    scan_file.write_bytes(good[:9000])
    assert command("parse", scan_file, "-o", folder.parent).returncode == 1
    assert names_in(folder) == RESULT_FILES
    assert (folder / "layers.seg.nrrd").read_bytes() == labels
    assert record_in(folder)["stale"]
    scan_file.write_bytes(good)
    command("parse", scan_file, "-o", folder.parent)
    assert names_in(folder) == RESULT_FILES
    assert not record_in(folder)["stale"]


def test_namesakes_never_share_a_folder_in_one_run_or_across_runs(phantom, tmp_path):
    first, second = (write_scan(tmp_path / name / "scan.nrrd", phantom.scan) for name in "ab")
    command("parse", first, second, first, "-o", tmp_path / "together")
    together = names_in(tmp_path / "together")
    command("parse", second, "-o", tmp_path / "together")
    assert len(together) == 2
    assert names_in(tmp_path / "together") == together
    for path in (first, second):
        command("parse", path, "-o", tmp_path / "apart")
    assert [record_in(folder)["stale"] for folder in (tmp_path / "apart").iterdir()] == [False, False]


@pytest.mark.parametrize(
    "option",
    [("--spacing", "fine"), ("--depth-axis", "w"), ("--scanner", "other"), ("--device", "abacus"), ("--unknown",)],
)
def test_wrong_usage_is_status_2_and_touches_nothing(scan_file, tmp_path, option):
    done = command("parse", scan_file, "-o", tmp_path / "out", *option)
    assert done.returncode == 2
    assert option[0] in done.stderr
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    ("file", "content", "reason"),
    [
        ("models/model.onnx", "junk", "not an ONNX model"),
        ("configs/metadata.json", "{}", "not a ShadowLayer bundle"),
        ("configs/metadata.json", '{"required_packages_version": {"shadowlayer": "99.0"}}', "needs ShadowLayer 99.0"),
    ],
)
def test_an_unusable_bundle_is_named(scan_file, tmp_path, file, content, reason):
    for part in ("models", "configs"):
        shutil.copytree(shipped_bundle() / part, tmp_path / "bundle" / part)
    (tmp_path / "bundle" / file).write_text(content)
    done = command("parse", scan_file, "-o", tmp_path / "out", "--bundle", tmp_path / "bundle")
    (line,) = done.stderr.splitlines()
    assert done.returncode == 1
    assert reason in line


def test_running_out_of_space_is_one_line_and_no_result(scan_file, tmp_path):
    resource = pytest.importorskip("resource")
    done = command(
        "parse",
        scan_file,
        "-o",
        tmp_path / "out",
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (9000, 9000)),
    )
    assert (done.returncode, len(done.stderr.splitlines())) == (1, 1)
    assert names_in(tmp_path / "out") == set()


def test_shadows_takes_a_folder_and_says_when_it_has_no_gpu(scan_file, tmp_path, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "-1")
    done = command("shadows", scan_file.parent, "-o", tmp_path / "out", "--device", "gpu")
    assert (done.returncode, names_in(tmp_path / "out")) == (0, {"scan"})
    assert "no GPU here" in done.stdout


def test_phantoms_are_marked_as_simulated(tmp_path):
    assert command("phantom", "-o", tmp_path, "--seed", 7, "--count", 2, "--size", "60,80,4").returncode == 0
    assert names_in(tmp_path) == {"phantom-0007", "phantom-0008"}
    assert b"not a patient" in (tmp_path / "phantom-0008/scan.nrrd").read_bytes()[:1000]


def test_a_terminal_gets_a_progress_bar(scan_file, tmp_path):
    pty = pytest.importorskip("pty")
    screen, terminal = pty.openpty()
    arguments = [sys.executable, "-m", "shadowlayer", "parse", scan_file, "-o", tmp_path]
    with subprocess.Popen(arguments, stderr=terminal, env={**os.environ, "TERM": "xterm"}):
        os.close(terminal)
        shown = b""
        while b"Saving" not in shown:
            shown += os.read(screen, 4096)
    os.close(screen)
    assert b"Scan 1 of 1" in shown


def test_help_loads_no_numerical_library():
    done = python("-X", "importtime", "-m", "shadowlayer", "--help")
    assert "parse" in done.stdout
    assert "numpy" not in done.stderr
