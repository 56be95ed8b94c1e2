import numpy as np
import pytest
from PIL import Image
from pydicom import examples
from scipy import ndimage

import shadowlayer
from helpers import write_image
from shadowlayer.errors import InputError
from shadowlayer.phantom import make_phantom
from shadowlayer.screening.screen import screened

TURNS = {
    "upside down": lambda plane: plane[::-1],
    "transposed": lambda plane: plane.T,
    "rotated": lambda plane: plane[::-1].T,
}


def read_picture(tmp_path, plane, pixel_mm, **options):
    Image.fromarray(plane).save(tmp_path / "a.png")
    return shadowlayer.read(tmp_path / "a.png", spacing=pixel_mm[::-1], **options)


@pytest.mark.parametrize("turn", TURNS)
def test_a_turned_picture_gets_the_same_labels_on_its_own_grid(phantom, network, tmp_path, turn):
    plane, pixel_mm = phantom.scan.voxels[20], phantom.scan.spacing_mm[1:]
    upright = shadowlayer.parse(read_picture(tmp_path, plane, pixel_mm), bundle=network)
    stored = read_picture(tmp_path, TURNS[turn](plane), pixel_mm if turn == "upside down" else pixel_mm[::-1])
    turned = shadowlayer.parse(stored, bundle=network)
    assert np.array_equal(turned.labels(), TURNS[turn](upright.labels()))
    assert turned.measurements.density_percent == upright.measurements.density_percent
    assert "was turned" in turned.measurements.warnings[-1]


def test_the_users_word_on_the_depth_axis_stands(phantom, tmp_path):
    plane = phantom.scan.voxels[20, ::-1]
    scan = screened(read_picture(tmp_path, plane, phantom.scan.spacing_mm[1:], depth_axis="+y"))
    assert np.array_equal(scan.voxels[0], plane)


@pytest.mark.parametrize("seed", range(1000, 1012))
@pytest.mark.parametrize("cut_rows", [0, 20])
def test_an_upright_picture_is_left_alone_even_without_its_skin(tmp_path, seed, cut_rows):
    scan = make_phantom(seed, shape=(1, 300, 400), extent_mm=(1.0, 45.0, 150.0)).scan
    kept = screened(read_picture(tmp_path, scan.voxels[0, cut_rows:], scan.spacing_mm[1:]))
    assert (kept.geometry.axes, kept.geometry.depth_reversed, kept.acquisition.not_breast) == ((2, 1, 0), False, None)


def body(shape):
    z, y, x = np.ogrid[tuple(slice(-1, 1, length * 1j) for length in shape)]
    trunk, organ = x**2 / 0.8 + y**2 / 0.5 + z**2 / 9 < 1, (x - 0.3) ** 2 + y**2 + z**2 < 0.1
    return (-1000 + 1030 * trunk + 600 * organ + np.random.default_rng(0).normal(0, 15, shape)).astype("i2")


def noise(shape, blur):
    return ndimage.gaussian_filter(np.random.default_rng(0).normal(size=shape), blur).astype("f4")


def enlarged(example):
    return ndimage.zoom(example.pixel_array.astype("f4"), 256 / example.Rows, order=1)


FOREIGN = {
    "CT slice": lambda: enlarged(examples.ct),
    "MR slice": lambda: enlarged(examples.mr),
    "CT stack": lambda: np.stack([enlarged(examples.ct)] * 12),
    "body": lambda: body((20, 200, 200)),
    "noise": lambda: noise((20, 200, 200), 0),
    "blurred noise": lambda: noise((20, 200, 200), 2),
    "label map": lambda: np.digitize(body((20, 200, 200)), [-500, 300]).astype("u1"),
}


@pytest.mark.parametrize("name", FOREIGN)
@pytest.mark.parametrize("spacing", [(0.2, 0.2, 0.5), (0.2, 0.073, 0.4757)])
def test_other_images_get_no_figure_even_with_a_breasts_spacing(network, tmp_path, name, spacing):
    array = FOREIGN[name]()
    scan = shadowlayer.read(write_image(tmp_path / "a.nrrd", array, spacing[: array.ndim]), depth_axis="+y")
    measured = shadowlayer.parse(scan, bundle=network).measurements
    assert (measured.density_percent, measured.breast_volume_ml) == (None, None)
    assert "does not look like breast ultrasound" in measured.warnings[0]


def test_padding_that_hides_a_blank_image(tmp_path):
    path = write_image(tmp_path / "a.nrrd", np.pad(np.full((99, 99), 7, "u1"), 20), (0.4, 0.4))
    with pytest.raises(InputError, match="blank"):
        shadowlayer.parse(shadowlayer.read(path))
