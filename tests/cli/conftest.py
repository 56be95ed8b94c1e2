import pytest

from cohorts import parse, rows_in
from helpers import write_image


@pytest.fixture
def image(phantom):
    return lambda path, frame: write_image(path, phantom.scan.voxels[frame], phantom.scan.spacing_mm[:0:-1])


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


@pytest.fixture
def study(image, out, tmp_path):
    """Two patients' scans of one name, parsed."""
    image(tmp_path / "study/P1/scan.nrrd", 10)
    image(tmp_path / "study/P2/scan.nrrd", 30)
    parse(tmp_path / "study", "-o", out)
    return tmp_path / "study"


@pytest.fixture
def first(study, out):
    return out / rows_in(out)["P1/scan"]["result"]


@pytest.fixture
def other_model(released_bundles):
    return "--bundle", released_bundles / "paper-bundle"
