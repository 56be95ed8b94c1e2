"""Needs MONAI Label, in the active environment that docs/bundle.md describes, with pytest and Hypothesis added."""

import shutil
import socket
import subprocess
import time

import numpy as np
import pytest
import SimpleITK as sitk

import shadowlayer
from helpers import write_scan
from shadowlayer.bundle import shipped_bundle

httpx = pytest.importorskip("httpx")
pytest.importorskip("monailabel")


@pytest.fixture(scope="module")
def studies(phantom, tmp_path_factory):
    """One scan as it is, and with its axes reordered, flipped, tilted and moved."""
    folder = tmp_path_factory.mktemp("studies")
    image = sitk.ReadImage(write_scan(folder / "plain.nrrd", phantom.scan))
    image = sitk.Flip(sitk.PermuteAxes(image, (1, 2, 0)), (True, False, True))
    image.SetDirection(sitk.Euler3DTransform((0, 0, 0), 0.2, -0.1, 0.4).GetMatrix())
    image.SetOrigin((12.0, -30.0, 7.5))
    sitk.WriteImage(image, folder / "turned.nii.gz")
    return folder


@pytest.fixture(scope="module")
def server(studies, tmp_path_factory):
    apps = tmp_path_factory.mktemp("label") / "apps"
    subprocess.run(["monailabel", "apps", "--download", "--name", "monaibundle", "--output", apps], check=True)
    app = apps / "monaibundle"
    for folder in ("configs", "models"):
        shutil.copytree(shipped_bundle() / folder, app / "model/shadowlayer" / folder)
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    settings = {"models": "shadowlayer", "zoo_source": "ngc", "skip_trainers": "true"}
    options = [f"--app={app}", f"--studies={studies}", "--host=127.0.0.1", f"--port={port}"]
    options += [word for setting in settings.items() for word in ("--conf", *setting)]
    with (
        subprocess.Popen(["monailabel", "start_server", *options], cwd=apps) as process,
        httpx.Client(base_url=f"http://127.0.0.1:{port}", timeout=120, trust_env=False) as client,
    ):
        try:
            while not _answers(client):
                assert process.poll() is None
                time.sleep(0.5)
            yield client
        finally:
            process.kill()


def _answers(client):
    try:
        return client.get("/info/").raise_for_status()
    except httpx.ConnectError:
        return None


@pytest.mark.parametrize("file", ["plain.nrrd", "turned.nii.gz"])
def test_the_server_gives_the_command_lines_labels_in_the_scans_own_space(server, studies, file, tmp_path):
    reply = server.post("/infer/shadowlayer", params={"image": file.split(".")[0], "output": "image"})
    (tmp_path / file).write_bytes(reply.raise_for_status().content)
    found, scan = sitk.ReadImage(tmp_path / file), sitk.ReadImage(studies / file)
    for part in ("GetSize", "GetSpacing", "GetOrigin", "GetDirection"):
        assert getattr(found, part)() == pytest.approx(getattr(scan, part)(), abs=1e-4)
    result = shadowlayer.parse(shadowlayer.read(studies / file))
    expected = np.where(result.fibroglandular_mask(), 5, result.labels())
    assert (sitk.GetArrayFromImage(found) == expected).mean() > 0.995
    assert server.get("/info/").json()["models"]["shadowlayer"]["labels"]["fibroglandular tissue"] == 5
