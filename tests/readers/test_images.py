import struct

import numpy as np
import pytest
from PIL import Image

import shadowlayer
from helpers import read_array, write_image
from shadowlayer.errors import InputError


@pytest.fixture
def pixels(phantom):
    return phantom.scan.voxels[20]


@pytest.mark.parametrize(
    ("name", "mode"),
    [
        ("a.png", "L"),
        ("a.png", "RGB"),
        ("a.png", "RGBA"),
        ("a.png", "LA"),
        ("a.png", "P"),
        ("a.tif", "L"),
        ("a.TIFF", "RGB"),
        ("a.tif", "F"),
        ("a.tif", "CMYK"),
    ],
)
def test_grey_and_colour_pictures_read_alike(pixels, tmp_path, name, mode):
    Image.fromarray(pixels).convert(mode).save(tmp_path / name)
    assert np.array_equal(shadowlayer.read(tmp_path / name).voxels, pixels[None])


def test_sixteen_bits_are_not_clipped(pixels, tmp_path):
    Image.fromarray(pixels.astype("u2") * 257).save(tmp_path / "a.png")
    assert np.array_equal(shadowlayer.read(tmp_path / "a.png").voxels[0], pixels.astype("u2") * 257)


def test_a_jpeg_under_another_suffix(pixels, tmp_path):
    Image.fromarray(pixels).convert("RGB").save(tmp_path / "a.png", "JPEG", quality=95)
    assert np.abs(shadowlayer.read(tmp_path / "a.png").voxels[0].astype(int) - pixels).mean() < 3


@pytest.mark.parametrize("suffix", [".png", ".tif"])
@pytest.mark.parametrize(("tag", "turns"), [(3, 2), (6, 1), (8, 3)])
def test_the_skin_is_where_a_viewer_shows_the_top(pixels, tmp_path, suffix, tag, turns):
    exif = Image.Exif()
    exif[274] = tag
    Image.fromarray(np.rot90(pixels, turns)).save(tmp_path / f"a{suffix}", exif=exif)
    frame = shadowlayer.read(tmp_path / f"a{suffix}").voxels[0]
    assert np.array_equal(frame, pixels) or np.array_equal(frame[:, ::-1], pixels)


def test_tiff_pages_are_a_volume(phantom, tmp_path):
    first, *rest = map(Image.fromarray, phantom.scan.voxels)
    first.save(tmp_path / "a.tif", save_all=True, append_images=rest)
    scan = shadowlayer.read(tmp_path / "a.tif", spacing=phantom.scan.spacing_mm[::-1])
    assert np.array_equal(scan.voxels, phantom.scan.voxels)


@pytest.mark.parametrize("axis", [None, 0, 1, 2])
def test_a_picture_has_density_but_no_volumes(phantom, pixels, network, tmp_path, axis):
    _, depth_mm, lateral_mm = phantom.scan.spacing_mm
    stored = pixels if axis is None else np.expand_dims(pixels, axis)
    scan = shadowlayer.read(write_image(tmp_path / "a.nrrd", stored), spacing=(lateral_mm, depth_mm))
    result = shadowlayer.parse(scan, bundle=network)
    labels = read_array(result.save(tmp_path / "out") / "layers.seg.nrrd")
    assert labels.shape == stored.shape
    assert (labels.squeeze() == phantom.labels[20]).mean() > 0.85
    assert result.measurements.density_percent is not None
    assert result.measurements.breast_volume_ml is None
    assert result.measurements.layer_volumes_ml is None


def test_an_array_with_a_few_nan_pixels_measures_as_its_file_does(phantom, pixels, network, tmp_path):
    values = pixels.astype("f4")
    values[100:103, 50:53] = np.nan
    scan = shadowlayer.Scan.from_array(values[None], phantom.scan.spacing_mm)
    assert np.array_equal(scan.voxels, shadowlayer.read(write_image(tmp_path / "a.nrrd", values)).voxels)
    assert np.isnan(values).sum() == 9
    clean = shadowlayer.Scan.from_array(pixels[None], phantom.scan.spacing_mm)
    gaps, whole = (shadowlayer.parse(one, bundle=network).measurements.density_percent for one in (scan, clean))
    assert gaps == pytest.approx(whole, abs=1)


@pytest.mark.parametrize(("tag", "value"), [(259, 50002), (258, 64)], ids=["JPEG XL", "64 bits"])
def test_a_sound_tiff_of_an_unsupported_kind_is_not_called_damaged(pixels, tmp_path, tag, value):
    path = tmp_path / "a.tif"
    Image.fromarray(pixels).save(path)
    data = path.read_bytes()
    entry = struct.pack("<HHI", tag, 3, 1)
    start = data.index(entry) + len(entry)
    path.write_bytes(data[:start] + struct.pack("<H", value) + data[start + 2 :])
    with pytest.raises(InputError, match="compression or type of pixel is not supported"):
        shadowlayer.read(path)
