import json

import numpy as np
import pytest
import SimpleITK as sitk
from PIL import Image, ImageDraw

import shadowlayer
from helpers import RESULT_FILES, command, names_in, read_array, write_image
from shadowlayer.errors import SpacingError
from shadowlayer.shadows import classical
from shadowlayer.shadows.frames import unit_frames
from shadowlayer.shadows.quality import measure_shadows

SHADOW_FILES = {"transmission.nrrd", "shadow_mask.nrrd", "shadow_free.nrrd", "measurements.json", "report.html"}
BAND = np.s_[130:, 110:170]


@pytest.fixture
def tissue():
    """Even speckle under a bright skin, with no shadow."""
    speckle = np.random.default_rng(0).gamma(12, 10, (130, 100)).clip(0, 255).astype("u1")
    speckle[:3] = 240
    return np.array(Image.fromarray(speckle).resize((300, 260), Image.Resampling.BICUBIC))


def darkened(pixels, share):
    pixels = pixels.copy()
    pixels[100:, 100:180] = pixels[100:, 100:180] * share
    return pixels


def estimate(pixels, network, **options):
    return shadowlayer.estimate_shadows(shadowlayer.Scan.from_array(pixels[None], (1, 1, 1)), bundle=network, **options)


@pytest.mark.parametrize("share", [0.2, 0.45])
def test_a_known_shadow_is_found_measured_and_lifted(tissue, network, share):
    shadows = estimate(darkened(tissue, share), network)
    transmission, mask, restored = shadows.transmission()[0], shadows.mask()[0], shadows.shadow_free()[0]
    assert transmission[BAND].mean() == pytest.approx(share, abs=0.1)
    assert transmission[:, :80].mean() > 0.95
    assert mask[BAND].mean() > 0.95
    assert mask[:, :80].mean() < 0.01
    assert restored[BAND].mean() == pytest.approx(tissue[BAND].mean(), rel=0.25)
    assert np.abs(restored[:, :80].astype(int) - tissue[:, :80]).mean() < 5


def test_black_is_the_darkest_pixel_and_not_the_darkest_patch(tissue):
    tissue[::7, ::7] = 16
    frames, low, _ = unit_frames(tissue[None])
    assert low == 16
    assert frames.min() > 0.1


def test_fluid_black_corners_and_text_are_not_shadow(tissue, network):
    picture = Image.fromarray(tissue)
    draw = ImageDraw.Draw(picture)
    draw.ellipse((110, 80, 190, 140), fill=3)
    draw.polygon([(0, 0), (110, 0), (0, 190)], fill=0)
    draw.polygon([(300, 0), (190, 0), (300, 190)], fill=0)
    draw.multiline_text((245, 5), "4C-RS\nMI 1.1\n12 cm", fill=255)
    assert estimate(np.array(picture), network).mask().mean() < 0.01


def test_the_classical_methods_find_the_same_shadow(tissue, network):
    pixels = darkened(tissue, 0.05)
    assert estimate(pixels, network, method="geometric").mask()[0][BAND].mean() > 0.9
    confidence = estimate(pixels, network, method="random-walk").transmission()[0]
    assert confidence[BAND].mean() < confidence[130:, :60].mean() < confidence[:20].mean()


def test_rupture_scores_and_otsu_by_hand():
    line = np.array([[0.8], [0.8], [0.2], [0.2]]) - 1 / 255
    assert classical.rupture_scores(line, rows=1)[:, 0] == pytest.approx([0, 1.2, 1.2, 0])
    assert classical.otsu_threshold(np.array([1, 9, 2, 3, 10])) == 3


def test_share_is_of_the_field_of_view_and_strength_of_the_shadow():
    frames, maps = np.ones((2, 10, 10)), np.ones((2, 3, 10, 10))
    frames[:, :, 5:], frames[:, 3, 2], maps[:, 2] = 0, 0, 0
    maps[1, :, :, 0] = np.array([0.3, 1, 1])[:, None]
    measured = measure_shadows(frames, maps)
    assert [(frame.shadowed_percent, frame.strength) for frame in measured.frames] == [(0, None), (20, 0.7)]
    assert measured.shadowed_percent == 10


@pytest.mark.parametrize("name", ["clip.tif", "clip.png", "clip.nrrd", "clip.nii.gz"])
def test_a_clip_keeps_its_grid_and_its_frames_can_be_ranked(tissue, network, tmp_path, name):
    frames = [darkened(tissue, share) for share in (1, 0.15, 0.45)]
    if name.endswith((".tif", ".png")):
        Image.fromarray(frames[0]).save(
            tmp_path / name, save_all=True, append_images=[Image.fromarray(frame) for frame in frames[1:]]
        )
    else:
        write_image(tmp_path / name, np.array(frames), (0.3, 0.3, 1))
    folder = shadowlayer.estimate_shadows(shadowlayer.read(tmp_path / name), bundle=network).save(tmp_path / "out")
    assert read_array(folder / "shadow_mask.nrrd").shape == (3, *tissue.shape)
    clear, deep, mild = json.loads((folder / "measurements.json").read_text())["frames"]
    assert clear["shadowed_percent"] < 1 < mild["shadowed_percent"]
    assert deep["strength"] > mild["strength"]


def test_a_clip_in_time_is_never_parsed_as_a_volume(tissue, tmp_path):
    Image.fromarray(tissue).save(tmp_path / "a.png", save_all=True, append_images=[Image.fromarray(tissue // 2)])
    with pytest.raises(SpacingError, match="clip in time"):
        shadowlayer.parse(shadowlayer.read(tmp_path / "a.png", spacing="0.2,0.2,0.5"))


def test_a_volume_gets_a_coarser_grid_in_the_same_space(phantom, network, tmp_path):
    image = sitk.GetImageFromArray(phantom.scan.voxels[:, ::-1].transpose(1, 0, 2))
    image.SetSpacing([phantom.scan.spacing_mm[axis] for axis in (2, 0, 1)])
    image.SetOrigin((5, -7, 30))
    image.SetDirection((0, 1, 0, 0, 0, -1, 1, 0, 0))
    sitk.WriteImage(image, str(tmp_path / "a.nrrd"))
    folder = shadowlayer.estimate_shadows(shadowlayer.read(tmp_path / "a.nrrd"), bundle=network).save(tmp_path / "out")
    coarse = sitk.ReadImage(str(folder / "transmission.nrrd"))
    assert coarse.GetSize() == (128, 44, 128)
    for side in (0, 1):
        corners = [
            i.TransformContinuousIndexToPhysicalPoint([side * n - 0.5 for n in i.GetSize()]) for i in (image, coarse)
        ]
        assert corners[0] == pytest.approx(corners[1])
    found = sitk.GetArrayFromImage(sitk.Resample(coarse, image, defaultPixelValue=1)).transpose(1, 0, 2)[:, ::-1]
    assert found[phantom.transmission < 60].mean() < found[phantom.transmission > 240].mean() - 0.25


def test_a_volume_keeps_a_lasting_shadow_and_has_no_streak_from_one_frame(tissue, network):
    frames = np.array([darkened(tissue, 0.3 if index == 10 or index >= 30 else 1) for index in range(50)])

    def under_band(frame_mm):
        scan = shadowlayer.Scan.from_array(frames, (frame_mm, 0.15, 0.3))
        return shadowlayer.estimate_shadows(scan, bundle=network).transmission()[:, 64:, 48:72].mean(axis=(1, 2))

    volume = under_band(0.5)
    assert volume[:18].min() > 0.9
    assert volume[42:] == pytest.approx(0.3, abs=0.1)
    assert np.abs(np.diff(volume)).max() < 0.1
    assert under_band(1)[10] < 0.4


def test_the_command_needs_no_spacing_and_leaves_a_parse_result_alone(tissue, tmp_path):
    Image.fromarray(darkened(tissue, 0.3)).convert("RGB").save(tmp_path / "a.jpg")
    done = command("shadows", tmp_path / "a.jpg", "-o", tmp_path / "one")
    assert (done.returncode, done.stderr) == (0, "")
    assert names_in(tmp_path / "one/a") == SHADOW_FILES
    assert read_array(tmp_path / "one/a/transmission.nrrd").dtype == np.float32
    assert b"invented" in (tmp_path / "one/a/shadow_free.nrrd").read_bytes()[:1000]
    assert "artifact" not in (tmp_path / "one/a/report.html").read_text("utf-8")
    command("parse", tmp_path / "a.jpg", "-o", tmp_path / "two", "--spacing", 0.15)
    command("shadows", tmp_path / "a.jpg", "-o", tmp_path / "two", "--method", "geometric")
    assert [names_in(folder) for folder in sorted((tmp_path / "two").iterdir())] == [RESULT_FILES, SHADOW_FILES]
    assert command("shadows", tmp_path / "a.jpg", "-o", tmp_path / "two", "--method", "magic").returncode == 2
