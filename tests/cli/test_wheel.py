import os
import sysconfig
import zipfile

from helpers import RESULT_FILES, ROOT, names_in, python

WITHOUT_TORCH = (
    "import sys; sys.modules['torch'] = sys.modules['monai'] = None; from shadowlayer.cli.app import app; app()"
)


def test_the_demo_runs_from_a_wheel_outside_the_checkout_without_torch(tmp_path):
    built = python("-m", "build", "--no-isolation", "--outdir", tmp_path, ROOT)
    assert built.returncode == 0, built.stderr
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        wheel.extractall(tmp_path / "installed")
    assert {"shadowlayer", "shadowlayer_monai", "shadowlayer_bundle"} <= names_in(tmp_path / "installed")
    # -S skips the .pth file through which an editable install would find the checkout.
    path = os.pathsep.join([str(tmp_path / "installed"), sysconfig.get_path("purelib")])
    done = python("-S", "-c", WITHOUT_TORCH, "demo", cwd=tmp_path, env={**os.environ, "PYTHONPATH": path})
    assert done.returncode == 0, done.stderr
    assert names_in(tmp_path / "shadowlayer-demo/simulated-scan") == RESULT_FILES
