"""The extension as it reaches its users."""

import json
import os
import re
import zipfile
from types import SimpleNamespace

import numpy as np

from helpers import RESULT_FILES, ROOT, names_in, python

MODULE = ROOT / "ShadowLayerSlicer/ShadowLayer"

# Runs the child process with only the packages that Slicer 5.12 bundles and those that the module asks for.
WITH_SLICERS_PACKAGES = """
import runpy, sys
for name in ("torch", "monai", "typer", "rich", "nibabel", "onnx", "yaml", "dask", "distributed"):
    sys.modules[name] = None
sys.argv = sys.argv[1:]
runpy.run_path(sys.argv[0], run_name="__main__")
print(sys.modules["shadowlayer"].__file__)
"""


def test_the_self_test_passes(slicer):
    import ShadowLayer

    ShadowLayer.ShadowLayerTest().runTest()
    described = SimpleNamespace()
    ShadowLayer.ShadowLayer(described)
    assert "not a medical device" in described.helpText


def test_cmake_lists_every_file():
    listed = set(re.findall(r"^  ((?:ShadowLayerLib|Resources)/\S+)$", (MODULE / "CMakeLists.txt").read_text(), re.M))
    files = [file for pattern in ("ShadowLayerLib/*.py", "Resources/**/*.*") for file in MODULE.glob(pattern)]
    assert listed == {file.relative_to(MODULE).as_posix() for file in files}


def test_the_zip_file_parses_and_exports_by_itself(phantom, slicer, tmp_path):
    import shadowlayer
    from ShadowLayerLib.node_facts import describe
    from ShadowLayerLib.storage import as_text, corrections_text

    assert python(MODULE.parent / "build.py", "-o", tmp_path / "module.zip").returncode == 0
    with zipfile.ZipFile(tmp_path / "module.zip") as archive:
        assert not [name for name in archive.namelist() if name.endswith((".pt", ".pyc"))]
        archive.extractall(tmp_path)
    job, volume = tmp_path / "job", slicer.util.addVolumeFromArray(phantom.scan.voxels[22:23], name="picture")
    volume.SetSpacing(phantom.scan.spacing_mm[::-1])
    job.mkdir()

    def run(**request):
        (job / "request.json").write_text(json.dumps(request))
        child = tmp_path / "ShadowLayer/ShadowLayerLib/child.py"
        ran = python("-c", WITH_SLICERS_PACKAGES, child, job, cwd=job, env={**os.environ, "PYTHONPATH": ""})
        assert ran.stdout.startswith(str(child.parent / "carried")), ran.stderr

    np.save(job / "voxels.npy", phantom.scan.voxels[22:23])
    run(task="parse", image=describe(volume), bundle=None)
    (job / "result.txt").write_text(as_text((job / "result.npz").read_bytes()))
    (job / "corrections.txt").write_text(corrections_text(shadowlayer.load_result(job)))
    run(task="export", directory=str(tmp_path), known_corrections=[])
    assert names_in(tmp_path / "picture") == RESULT_FILES
