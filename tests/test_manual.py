"""The manual's `shadowlayer` commands and Python examples run on small files, and its links lead somewhere."""

import re
import shlex
import shutil

import numpy as np
import pytest
from PIL import Image

import dicom_files
from helpers import ROOT, SAMPLE, command, python, write_image, write_scan
from shadowlayer.phantom import make_phantom
from shadowlayer.phantom.files import save_phantom

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
COMMAND = re.compile(r"^(?: {4}|\.venv/bin/)shadowlayer (.*)", re.MULTILINE)
EXAMPLE = re.compile(r"^```python\n(.*?)^```", re.MULTILINE | re.DOTALL)
SMALLER = {"phantom": "--size=40,64,8", "train": "--set=epochs=1 --set=steps_per_epoch=2"}
# These need a cluster, a download and a trained shadow model. tests/cli and tests/bundle run them with those at hand.
ELSEWHERE = ("--scheduler", "--method dbs", "--bundle runs/shadows")


def pages_with(pattern):
    return [pytest.param(page, id=page.name) for page in PAGES if pattern.search(page.read_text())]


@pytest.fixture(scope="module")
def named_files(phantom, tmp_path_factory):
    folder, scan = tmp_path_factory.mktemp("manual"), phantom.scan
    for name in ("scan.nrrd", "volume.nrrd", "FOLDER/scan.nrrd"):
        write_scan(folder / name, scan)
    for name in ("study/1", "dicom-study/1"):
        dicom_files.save(dicom_files.invenia(scan), folder / name)
    frames = [Image.fromarray(frame).resize((865, 682)) for frame in scan.voxels[20:24]]
    write_image(folder / "export/1.nrrd", np.array(frames))
    frames[0].resize((1200, 575)).save(folder / "picture.png")
    frames[0].save(folder / "clip.tif", save_all=True, append_images=frames[1:])
    for seed, name in enumerate(("corrected/a", "corrected/b", "labelled/c"), start=4200):
        save_phantom(make_phantom(seed, shape=(18, 160, 80), extent_mm=(20.0, 46.0, 60.0)), folder / name)
    shutil.copytree(SAMPLE, folder / SAMPLE.relative_to(ROOT))
    return folder


@pytest.fixture
def folder(named_files, tmp_path):
    return shutil.copytree(named_files, tmp_path / "user")


@pytest.mark.parametrize("page", pages_with(COMMAND))
def test_commands_run(page, folder):
    for line in COMMAND.findall(page.read_text()):
        if not any(option in line for option in ELSEWHERE):
            words = shlex.split(f"{line} {SMALLER.get(line.split()[0], '')}", comments=True)
            expanded = [item for word in words for item in (folder.glob(word) if "*" in word else [word])]
            done = command(*expanded, cwd=folder)
            assert done.returncode == 0, f"{line}\n{done.stderr}"


@pytest.mark.parametrize("page", pages_with(EXAMPLE))
def test_examples_run(page, folder):
    done = python("-c", "\n".join(EXAMPLE.findall(page.read_text())), cwd=folder)
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize("page", [*PAGES, *ROOT.glob("monai_bundle/*/README.md")], ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for name, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / name if name else page
        assert target.exists(), name
        if anchor:
            titles = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles], anchor
