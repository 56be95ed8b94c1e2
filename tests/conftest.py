import pytest

import shadowlayer
from helpers import write_scan
from shadowlayer.networks import Networks
from shadowlayer.phantom import make_phantom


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


@pytest.fixture
def scan_file(phantom, tmp_path):
    return write_scan(tmp_path / "in/scan.nrrd", phantom.scan)
