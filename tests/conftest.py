import pytest
from hypothesis import HealthCheck, settings

import shadowlayer
from helpers import write_scan
from shadowlayer.networks import Networks
from shadowlayer.phantom import make_phantom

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
