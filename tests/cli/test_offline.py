"""Running on a scan uses no network, on either route."""

import os
import textwrap

import pytest

from helpers import python
from shadowlayer.bundle import shipped_bundle

# ONNX Runtime uploads from C++, out of sight of Python's hooks. So also require its switch to be set by the time
# it loads, and (below) that it left no device identifier in the home folder.
WATCHED = textwrap.dedent("""
    import os, runpy, sys

    class RuntimeWatch:
        def find_spec(self, name, *_):
            if name == "onnxruntime" and os.environ.get("ORT_DISABLE_TELEMETRY") != "1":
                os._exit(99)

    def watch(event, arguments):
        if event in ("socket.connect", "socket.sendto", "socket.getaddrinfo", "socket.gethostbyname"):
            os._exit(98)

    sys.meta_path.insert(0, RuntimeWatch())
    sys.addaudithook(watch)
    runpy.run_module(sys.argv.pop(1), run_name="__main__", alter_sys=True)
""")


@pytest.mark.parametrize("route", ["command line", "bundle"])
def test_parsing_stays_off_the_network(scan_file, tmp_path, route):
    home = tmp_path / "home"
    home.mkdir()
    arguments = {
        "command line": ["shadowlayer", "parse", scan_file, "-o", tmp_path / "out"],
        "bundle": [
            "monai.bundle",
            "run",
            f"--config_file={shipped_bundle()}/configs/inference.yaml",
            f"--dataset_dir={scan_file.parent}",
            f"--output_dir={tmp_path}/out",
        ],
    }
    done = python("-c", WATCHED, *arguments[route], env={"HOME": str(home), "PATH": os.environ["PATH"]})
    assert done.returncode == 0, done.stderr
    assert (tmp_path / "out/scan/report.html").exists()
    assert not [path for path in home.rglob("*") if "microsoft" in path.name.lower() or "onnx" in path.name.lower()]


def test_the_watch_itself_works(tmp_path):
    (tmp_path / "careless.py").write_text("import onnxruntime")
    assert python("-c", WATCHED, "careless", cwd=tmp_path, env={"PATH": os.environ["PATH"]}).returncode == 99
