from dataclasses import replace

import numpy as np
import pytest
from PIL import Image, ImageDraw
from pydicom import examples
from scipy import ndimage

import dicom_files
import shadowlayer
from helpers import write_image
from shadowlayer.errors import InputError
from shadowlayer.phantom import make_phantom
from shadowlayer.readers.padding import content_box
from shadowlayer.screening.screen import screen_blanked, screened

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


def codes(scan):
    return [flag.code for flag in scan.flags]


def unpadded(voxels):
    return voxels[content_box(voxels)]


def slice_of(seed, **options):
    scan = make_phantom(seed, shape=(1, 300, 400), extent_mm=(1.0, 45.0, 150.0), **options).scan
    return replace(scan, top_is_assumed=True)


def showing(scan, voxels):
    return replace(shadowlayer.Scan.from_array(voxels, scan.spacing_mm), top_is_assumed=scan.top_is_assumed)


def assert_passes_unchanged(scan):
    kept = screened(scan)
    assert (codes(kept), kept.acquisition.not_breast) == ([], None)
    assert np.array_equal(kept.voxels, unpadded(scan.voxels))


@pytest.mark.parametrize("seed", [1000, 1001])
@pytest.mark.parametrize("preset", ["plain", "faint", "filtered", "dated", "compounded", "varied"])
def test_every_scanner_preset_passes_unchanged(preset, seed):
    assert_passes_unchanged(slice_of(seed, look=preset))


@pytest.mark.parametrize(
    "kind",
    [{"breast": "fatty"}, {"breast": "mastectomy"}, {"implant": True}, {"shadowing_masses": 3}, {"lotion_mm": 6.0}],
    ids=str,
)
def test_unusual_breasts_pass_unchanged(kind):
    assert_passes_unchanged(slice_of(1002, look="varied", **kind))


@pytest.mark.parametrize(("gel_mm", "grey"), [(1, 30), (3, 8), (10, 8), (8, 40)])
def test_gel_stays_and_turns_nothing(gel_mm, grey):
    scan = slice_of(1003)
    gel = np.random.default_rng(0).rayleigh(grey, (1, round(gel_mm / scan.spacing_mm[1]), 400)).astype("u1")
    assert_passes_unchanged(showing(scan, np.concatenate([gel, scan.voxels], axis=1)))


@pytest.mark.parametrize("seed", range(1000, 1006))
def test_an_image_without_its_skin_is_withheld_and_not_turned(network, seed):
    scan = slice_of(seed, look="compounded")
    result = shadowlayer.parse(showing(scan, scan.voxels[:, 40:]), bundle=network)
    assert codes(result.scan) == ["no_skin"]
    assert result.measurements.density_percent is None
    assert any("skin is not in view" in warning for warning in result.measurements.warnings)


@pytest.mark.parametrize("dtype", ["u1", "u2", "i2", "f4"])
def test_inverted_grey_gives_the_same_density(phantom, network, dtype):
    scan = showing(phantom.scan, phantom.scan.voxels[20:21])
    negative = shadowlayer.parse(showing(scan, (255 - scan.voxels).astype(dtype)), bundle=network)
    assert codes(negative.scan) == ["inverted"]
    expected = shadowlayer.parse(scan, bundle=network).measurements.density_percent
    assert negative.measurements.density_percent == pytest.approx(expected, abs=0.5)


def test_an_inverted_volume_is_stood_upright_and_restored(phantom, tmp_path):
    stored = (255 - phantom.scan.voxels)[:, ::-1].transpose(1, 0, 2)
    spacing = [phantom.scan.spacing_mm[axis] for axis in (2, 0, 1)]
    scan = screened(shadowlayer.read(write_image(tmp_path / "a.nrrd", stored, spacing)))
    assert np.array_equal(scan.voxels, unpadded(phantom.scan.voxels))


def on_screen(voxels, name, *, grey=0, side=0):
    """The frames under a banner that touches them, and beside a menu if `side` leaves room for one."""
    frames = []
    for frame in voxels:
        screen = Image.fromarray(np.pad(frame, ((30, 0), (0, side)), constant_values=grey))
        draw = ImageDraw.Draw(screen)
        draw.text((4, 2), "General Hospital", fill=255)
        draw.text((4, 30), name, fill=255, anchor="ld")
        draw.multiline_text((frame.shape[1] + 5, 40), "12 MHz\nGn 54\nDR 66\n" * 3, fill=255)
        frames.append(np.array(screen))
    return np.stack(frames)


@pytest.mark.parametrize("count", [1, 9])
@pytest.mark.parametrize(("grey", "side"), [(0, 0), (40, 0), (0, 50), (60, 50)])
def test_a_screen_is_cut_away_to_the_pixel(phantom, count, grey, side):
    tissue = phantom.scan.voxels[18 : 18 + count, :, 20:-20]
    scan = screened(showing(phantom.scan, on_screen(tissue, "Quixote, Dulcinea", grey=grey, side=side)))
    assert codes(scan) == ["cropped"]
    assert np.array_equal(scan.voxels, tissue)
    assert scan.geometry.before == (0, 30, 0)


@pytest.mark.parametrize("width", [1, 25])
@pytest.mark.parametrize("grey", [70, 255])
def test_a_border_is_cut_away_to_the_pixel(width, grey):
    scan = slice_of(1004)
    framed = np.pad(scan.voxels, ((0, 0), (width, width), (width, width)), constant_values=grey)
    assert np.array_equal(screened(showing(scan, framed)).voxels, unpadded(scan.voxels))


def test_a_name_in_the_banner_of_a_dicom_sweep_reaches_no_result(phantom, network, tmp_path):
    def results(name):
        screen = showing(phantom.scan, on_screen(phantom.scan.voxels[16:24], name))
        dicom_files.save_frames(screen, tmp_path / name)
        scan = shadowlayer.read(tmp_path / name)
        working = shadowlayer.parse(scan, bundle=network).scan
        shadows = shadowlayer.estimate_shadows(scan, bundle=network)
        return [working.image, shadows.voxels, *(preview.image for preview in working.previews)]

    for one, other in zip(results("Quixote, Dulcinea"), results("Panza, Teresa"), strict=True):
        assert np.array_equal(one, other)


def test_shadows_keep_the_grid_of_a_screenshot_and_blank_its_banner(phantom, network):
    screen = showing(phantom.scan, on_screen(phantom.scan.voxels[20:21], "Quixote, Dulcinea"))
    shadows = shadowlayer.estimate_shadows(replace(screen, spacing_mm=None), bundle=network)
    assert np.ptp(shadows.voxels[:, :30]) == 0
    assert np.array_equal(shadows.voxels[:, 30:], screen.voxels[:, 30:])
    assert screen_blanked(phantom.scan) is phantom.scan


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
}


@pytest.mark.parametrize("name", FOREIGN)
@pytest.mark.parametrize("spacing", [(0.2, 0.2, 0.5), (0.2, 0.073, 0.4757)])
def test_other_images_get_no_figure_even_with_a_breasts_spacing(network, tmp_path, name, spacing):
    array = FOREIGN[name]()
    scan = shadowlayer.read(write_image(tmp_path / "a.nrrd", array, spacing[: array.ndim]), depth_axis="+y")
    measured = shadowlayer.parse(scan, bundle=network).measurements
    assert (measured.density_percent, measured.breast_volume_ml) == (None, None)
    assert "does not look like breast ultrasound" in measured.warnings[0]


def test_a_label_map_that_no_reader_has_refused_gets_no_figure():
    labels = np.digitize(body((20, 200, 200)), [-500, 300]).astype("u1")
    assert screened(shadowlayer.Scan.from_array(labels, (0.5, 0.2, 0.2))).acquisition.not_breast


@pytest.mark.parametrize("is_in_tissue", [True, False])
def test_colour_withholds_the_figures_only_inside_the_tissue(phantom, network, tmp_path, is_in_tissue):
    screen = np.repeat(on_screen(phantom.scan.voxels[20:21], "Quixote", side=50)[0, ..., None], 3, axis=2)
    left = 80 if is_in_tissue else 200
    screen[170:200, left : left + 20] = (220, 30, 20)
    measured = shadowlayer.parse(
        read_picture(tmp_path, screen, phantom.scan.spacing_mm[1:]), bundle=network
    ).measurements
    assert (measured.density_percent is None) == is_in_tissue
    assert any("Doppler" in warning for warning in measured.warnings) == is_in_tissue


def test_padding_that_hides_a_blank_image(tmp_path):
    path = write_image(tmp_path / "a.nrrd", np.pad(np.full((99, 99), 7, "u1"), 20), (0.4, 0.4))
    with pytest.raises(InputError, match="blank"):
        shadowlayer.parse(shadowlayer.read(path))
