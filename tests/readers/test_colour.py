"""Colour DICOM whose header and data may disagree, and colour over the tissue."""

import io
import shutil
import subprocess

import numpy as np
import pytest
from PIL import Image
from pydicom import dcmread, examples, uid
from pydicom.encaps import encapsulate, generate_frames
from pydicom.pixels import convert_color_space

import dicom_files as dicom
import shadowlayer
from helpers import write_image
from shadowlayer.errors import InputError
from shadowlayer.readers.colour import checked_for_overlay
from shadowlayer.readers.formats import decode

LUMA = (0.299, 0.587, 0.114)
needs_dcmtk = pytest.mark.skipif(not shutil.which("dcmcjpeg"), reason="needs DCMTK")


@pytest.fixture(scope="module")
def grey(phantom):
    return phantom.scan.voxels[18:21]


def plain(grey):
    return np.repeat(grey[..., None], 3, axis=-1)


def sepia(grey):
    return np.rint(255 * (grey[..., None] / 255) ** np.array([0.8, 1.0, 1.5])).astype("u1")


def faint_blue(grey):
    return np.rint(grey[..., None] * np.array([0.88, 0.95, 1.0])).astype("u1")


def with_calipers(grey):
    image = plain(grey)
    image[..., 60:62, 30:150, :] = image[..., 30:120, 90:92, :] = (255, 255, 0)
    return image


def doppler(grey, base=plain):
    image = base(grey)
    image[..., 40:58, 50:75, :] = (220, 30, 0)
    image[..., 70:80, 100:120, :] = (0, 60, 230)
    return image


def stiffness(grey, box=np.s_[..., 10:110, 20:160, :]):
    rows, columns = np.indices(grey.shape[-2:])
    hue = (128 + 80 * np.sin(rows / 15) * np.cos(columns / 21)).astype("u1")
    colours = Image.fromarray(np.dstack([hue, np.full((*hue.shape, 2), 255, "u1")]), "HSV").convert("RGB")
    image = plain(grey)
    image[box] = (0.65 * image + 0.35 * np.asarray(colours))[box]
    return image


def as_ybr(rgb):
    return convert_color_space(rgb, "RGB", "YBR_FULL")


def subsampled(rgb):
    ybr = as_ybr(rgb)
    return np.stack([ybr[..., ::2, 0], ybr[..., 1::2, 0], ybr[..., ::2, 1], ybr[..., ::2, 2]], axis=-1)


def assert_luma(dataset, rgb, tmp_path, tolerance=0.5):
    array = decode(dicom.save(dataset, tmp_path / "a.dcm")).array
    assert np.abs(array - rgb @ LUMA).mean(axis=(1, 2)).max() < tolerance


LAYOUTS = {
    "RGB": np.asarray,
    "RGB in planes": lambda rgb: np.moveaxis(rgb, -1, 1),
    "YBR": as_ybr,
    "YBR in planes": lambda rgb: np.moveaxis(as_ybr(rgb), -1, 1),
}


@pytest.mark.parametrize("paint", [plain, sepia, doppler])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_the_data_decide_whatever_the_header_claims(grey, tmp_path, layout, paint):
    rgb = paint(grey)
    for kind in ("RGB", "YBR_FULL", "YBR_FULL_422"):
        for planar in (0, 1, None):
            dataset = dicom.ultrasound(rgb, "RGB", PhotometricInterpretation=kind, PlanarConfiguration=planar)
            dataset.PixelData = LAYOUTS[layout](rgb).tobytes()
            assert_luma(dataset, rgb, tmp_path)


@pytest.mark.parametrize("kind", ["RGB", "YBR_FULL"])
@pytest.mark.parametrize("planar", [0, 1])
def test_a_true_header_is_believed_however_colourful_the_image(grey, tmp_path, kind, planar):
    for rgb in (
        stiffness(grey, np.s_[:]),
        grey[..., None] * np.uint8([1, 0, 0]),
        grey[..., None] * np.uint8([0, 1, 1]),
    ):
        dataset = dicom.ultrasound(rgb, kind, PlanarConfiguration=planar)
        dataset.PixelData = LAYOUTS[kind[:3] + " in planes" * planar](rgb).tobytes()
        assert_luma(dataset, rgb, tmp_path)


@pytest.mark.parametrize("kind", ["YBR_FULL_422", "YBR_FULL", "YBR_PARTIAL_422"])
@pytest.mark.parametrize("count", [1, 3])
def test_uncompressed_frames_that_share_their_chroma(grey, tmp_path, kind, count):
    rgb = sepia(grey[:count])
    dataset = dicom.ultrasound(rgb, "RGB", PhotometricInterpretation=kind, PixelData=subsampled(rgb).tobytes())
    assert_luma(dataset, rgb, tmp_path)


def test_data_of_another_length_than_the_header_says_are_refused(grey, tmp_path):
    for dataset in (
        dicom.ultrasound(plain(grey), "RGB", PixelData=subsampled(plain(grey)).tobytes()),
        dicom.ultrasound(plain(grey[0]), "RGB", PixelData=grey[0].tobytes()),
        dicom.ultrasound(grey[0], PixelData=plain(grey[0]).tobytes()),
    ):
        with pytest.raises(InputError, match="do not fit the size, the colours"):
            shadowlayer.read(dicom.save(dataset, tmp_path / "a.dcm"))


def encoded(frame, **options):
    stream = io.BytesIO()
    Image.fromarray(frame).save(stream, **options)
    return stream.getvalue()


CODECS = {
    "JPEG 4:4:4": (uid.JPEGBaseline8Bit, {"format": "JPEG", "quality": 98, "subsampling": 0}),
    "JPEG 4:2:0": (uid.JPEGBaseline8Bit, {"format": "JPEG", "quality": 98, "subsampling": 2}),
    "JPEG in RGB": (uid.JPEGBaseline8Bit, {"format": "JPEG", "quality": 98, "keep_rgb": True}),
    "JPEG 2000": (uid.JPEG2000Lossless, {"format": "JPEG2000", "no_jp2": True, "mct": 0}),
    "JPEG 2000, transformed": (uid.JPEG2000Lossless, {"format": "JPEG2000", "no_jp2": True, "mct": 1}),
}


@pytest.mark.parametrize("codec", CODECS)
def test_a_codestream_has_its_own_colours_and_order(grey, tmp_path, codec):
    syntax, options = CODECS[codec]
    rgb = sepia(grey[:2])
    pixel_data = encapsulate([encoded(frame, **options) for frame in rgb])
    for kind, planar in [("RGB", 1), ("YBR_FULL", 0), ("YBR_FULL_422", 1), ("YBR_RCT", None)]:
        dataset = dicom.ultrasound(rgb, "RGB", PhotometricInterpretation=kind, PlanarConfiguration=planar)
        dataset.add_new("PixelData", "OB", pixel_data)
        dataset.file_meta.TransferSyntaxUID = syntax
        assert_luma(dataset, rgb, tmp_path, tolerance=1.5)


@pytest.mark.parametrize("syntax", [uid.RLELossless, uid.JPEGLSLossless])
@pytest.mark.parametrize(("stored", "claimed"), [("RGB", "YBR_FULL_422"), ("YBR_FULL", "RGB"), ("RGB", "RGB")])
def test_lossless_frames_under_another_header(grey, tmp_path, syntax, stored, claimed):
    rgb = sepia(grey[:2])
    dataset = dicom.compressed(dicom.ultrasound(LAYOUTS[stored[:3]](rgb), stored), syntax)
    dataset.update({"PhotometricInterpretation": claimed, "PlanarConfiguration": 1})
    assert_luma(dataset, rgb, tmp_path)


def through_dcmtk(dataset, tmp_path, *options):
    subprocess.run(["dcmcjpeg", *options, dicom.save(dataset, tmp_path / "in.dcm"), tmp_path / "out.dcm"], check=True)
    return dcmread(tmp_path / "out.dcm")


@needs_dcmtk
@pytest.mark.parametrize("stored", ["RGB", "YBR_FULL"])
@pytest.mark.parametrize("claimed", ["RGB", "YBR_FULL", "YBR_FULL_422"])
@pytest.mark.parametrize("planar", [0, 1])
def test_lossless_jpeg_under_another_header(grey, tmp_path, stored, claimed, planar):
    rgb = sepia(grey[:2])
    dataset = through_dcmtk(dicom.ultrasound(LAYOUTS[stored[:3]](rgb), stored), tmp_path, "+e1")
    dataset.update({"PhotometricInterpretation": claimed, "PlanarConfiguration": planar})
    assert_luma(dataset, rgb, tmp_path)


@needs_dcmtk
def test_jpeg_of_12_bits(grey, tmp_path):
    values = grey * np.uint16(16)
    dataset = through_dcmtk(dicom.ultrasound(values, BitsStored=12, HighBit=11), tmp_path, "+ee", "+bt", "+q", "98")
    assert np.corrcoef(decode(dicom.save(dataset, tmp_path / "a.dcm")).array.ravel(), values.ravel())[0, 1] > 0.999


@pytest.mark.parametrize("filler", [b"", b"\0\0"])
@pytest.mark.parametrize(
    "syntax", [uid.JPEGBaseline8Bit, uid.JPEG2000Lossless, uid.RLELossless, pytest.param(None, marks=needs_dcmtk)]
)
def test_an_empty_last_fragment_is_passed_over(grey, tmp_path, syntax, filler):
    dataset = dicom.ultrasound(grey)
    dataset = dicom.compressed(dataset, syntax) if syntax else through_dcmtk(dataset, tmp_path, "+e1")
    expected = decode(dicom.save(dataset, tmp_path / "a.dcm")).array
    frames = list(generate_frames(dataset.PixelData, number_of_frames=len(grey)))
    dataset.PixelData = encapsulate(frames, has_bot=False) + b"\xfe\xff\0\xe0" + bytes([len(filler), 0, 0, 0]) + filler
    assert np.array_equal(decode(dicom.save(dataset, tmp_path / "a.dcm")).array, expected)


@pytest.mark.parametrize("is_compressed", [False, pytest.param(True, marks=needs_dcmtk)])
@pytest.mark.parametrize(
    ("kind", "shape", "is_inverse"),
    [
        ("MONOCHROME2", "INVERSE", True),
        ("MONOCHROME2", "IDENTITY", False),
        ("MONOCHROME1", "INVERSE", True),
        ("MONOCHROME1", "IDENTITY", False),
        ("MONOCHROME1", "", True),
    ],
)
def test_presentation_lut_shape(grey, tmp_path, kind, shape, is_inverse, is_compressed):
    dataset = dicom.ultrasound(255 - grey if is_inverse else grey, kind, PresentationLUTShape=shape)
    dataset = through_dcmtk(dataset, tmp_path, "+e1") if is_compressed else dataset
    assert np.array_equal(decode(dicom.save(dataset, tmp_path / "a.dcm")).array, grey)


def has_overlay(path):
    scan = checked_for_overlay(shadowlayer.read(path, depth_axis="+y"))
    return "colour_overlay" in [flag.code for flag in scan.flags]


OVERLAYS = {
    "grey": (plain, False),
    "sepia": (sepia, False),
    "faint blue": (faint_blue, False),
    "calipers": (with_calipers, False),
    "Doppler": (doppler, True),
    "Doppler on sepia": (lambda grey: doppler(grey, sepia), True),
    "stiffness": (stiffness, True),
    "stiffness everywhere": (lambda grey: stiffness(grey, np.s_[:]), True),
}


@pytest.mark.parametrize("name", OVERLAYS)
def test_an_overlay_is_told_from_a_tint_in_every_format(grey, tmp_path, name):
    paint, expected = OVERLAYS[name]
    rgb = paint(grey)
    image = Image.fromarray(rgb[0])
    image.save(tmp_path / "a.png")
    image.save(tmp_path / "a.jpg", quality=90)
    image.quantize().save(tmp_path / "indexed.png")
    write_image(tmp_path / "a.nrrd", rgb, vector=True)
    write_image(tmp_path / "a.nii", rgb, vector=True)
    dicom.save(dicom.compressed(dicom.ultrasound(rgb, "RGB"), uid.JPEGBaseline8Bit), tmp_path / "a.dcm")
    assert [path.name for path in tmp_path.iterdir() if has_overlay(path) != expected] == []


def test_colour_outside_the_tissue_region_does_not_count(grey, tmp_path):
    screen = np.hstack([plain(grey[0]), stiffness(grey[0])[:, 20:60]])
    regions = [dicom.region(0, 0, 179, 209, (0.2, 0.5))]
    assert not has_overlay(
        dicom.save(dicom.ultrasound(screen, "RGB", SequenceOfUltrasoundRegions=regions), tmp_path / "a")
    )


def test_real_power_doppler_and_real_coloured_markers():
    assert has_overlay(examples.get_path("rgb_color"))
    assert not has_overlay(examples.get_path("palette_color"))
