import os
import sys
import tarfile

import pytest
from hypothesis import HealthCheck, settings

import shadowlayer
from helpers import ROOT, write_scan
from shadowlayer.networks import Networks
from shadowlayer.phantom import make_phantom

# A test that needs published weights fails, even on a machine that has downloaded them before.
os.environ.update(HF_HUB_OFFLINE="1", HF_HUB_CACHE=os.devnull)

# The same few examples in every run, and no verdict that depends on how busy the machine is.
settings.register_profile(
    "quick",
    derandomize=True,
    max_examples=30,
    deadline=None,
    database=None,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("quick")


@pytest.fixture(autouse=True)
def _subnormal_numbers():
    """The training configs flush them to zero for the whole process, and Hypothesis then refuses to draw floats."""
    if torch := sys.modules.get("torch"):
        torch.set_flush_denormal(False)


@pytest.fixture(scope="session")
def phantom():
    """Three different sizes and spacings, so that a swap of axes shows."""
    return make_phantom(4001, shape=(44, 210, 180), extent_mm=(40.0, 46.0, 96.0))


@pytest.fixture(scope="session")
def network():
    return Networks()


@pytest.fixture(scope="session")
def result(phantom, network):
    return shadowlayer.parse(phantom.scan, bundle=network)


@pytest.fixture(scope="session")
def chromium(tmp_path_factory):
    from browsing import Browser

    started = Browser(tmp_path_factory.mktemp("chromium"))
    yield started
    started.driver.quit()


@pytest.fixture
def browser(chromium):
    """One Chromium for the whole session. A script's error, or anything that a page's policy blocks, fails the test."""
    chromium.errors()
    yield chromium
    assert chromium.errors() == []


@pytest.fixture
def scan_file(phantom, tmp_path):
    return write_scan(tmp_path / "in/scan.nrrd", phantom.scan)


def unpacked(name, folder):
    with tarfile.open(ROOT / "tests/released" / name) as archive:
        archive.extractall(folder, filter="data")
    return folder


@pytest.fixture
def released(tmp_path):
    """A fresh copy of the results, cohort, scene and cases that 0.4.0 stored. tests/released/README.md lists them."""
    return unpacked("results-0.4.0.tar.xz", tmp_path / "released")


@pytest.fixture(scope="session")
def released_bundles(tmp_path_factory):
    """The bundles and the stopped run that 0.4.0 stored. Copy one before you change it."""
    return unpacked("bundles-0.4.0.tar.xz", tmp_path_factory.mktemp("released"))
