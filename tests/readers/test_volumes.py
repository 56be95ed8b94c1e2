import gzip
import itertools
import os
import sys
from dataclasses import replace

import nibabel
import numpy as np
import pytest
import SimpleITK as sitk
from scipy.spatial.transform import Rotation

import shadowlayer
from helpers import write_image, write_scan
from shadowlayer.errors import InputError
from shadowlayer.readers.formats import decode


@pytest.mark.parametrize("suffix", [".nrrd", ".nhdr", ".nii", ".nii.gz", ".mha", ".mhd"])
def test_every_format_gives_the_same_scan(phantom, tmp_path, suffix):
    scan = shadowlayer.read(write_scan(tmp_path / f"Müller 乳房 v1.2{suffix}", phantom.scan))
    assert np.array_equal(scan.voxels, phantom.scan.voxels)
    assert scan.spacing_mm == pytest.approx(phantom.scan.spacing_mm)
    assert scan.name == "Müller 乳房 v1.2"


@pytest.mark.parametrize("suffix", [".nrrd", ".nii.gz", ".mha"])
def test_suffixes_may_be_in_capitals(phantom, tmp_path, suffix):
    path = write_scan(tmp_path / f"scan{suffix}", phantom.scan).rename(tmp_path / f"SCAN{suffix.upper()}")
    assert np.array_equal(shadowlayer.read(path).voxels, phantom.scan.voxels)


def assert_agree(one, other):
    assert one.measurements.density_percent == pytest.approx(other.measurements.density_percent, abs=1)
    assert one.measurements.breast_volume_ml == pytest.approx(other.measurements.breast_volume_ml, rel=0.01)


@pytest.mark.parametrize("steps", list(itertools.product([1, -1], repeat=3)), ids=str)
def test_all_48_axis_orders_and_flips_agree_each_on_its_own_grid(phantom, result, network, tmp_path, steps):
    """All orders are read to one scan, so one of them, another for each flip, is parsed for all."""
    orders, flips = list(itertools.permutations(range(3))), tuple(slice(None, None, step) for step in steps)
    scans = {}
    for order in orders:
        spacing = [phantom.scan.spacing_mm[axis] for axis in order][::-1]
        path = write_image(tmp_path / "scan.nrrd", phantom.scan.voxels[flips].transpose(order), spacing)
        scans[order] = shadowlayer.read(path)
        assert np.array_equal(scans[order].voxels, phantom.scan.voxels[flips[0], :, flips[2]])
        assert scans[order].spacing_mm == pytest.approx(phantom.scan.spacing_mm)
    parsed = shadowlayer.parse(scans[orders[int(np.dot(steps, [4, 2, 1]) + 7) // 2 % 6]], bundle=network)
    assert_agree(parsed, result)
    for order, scan in scans.items():
        labels = replace(parsed, scan=replace(parsed.scan, geometry=scan.geometry)).labels()
        assert (labels == result.labels()[flips].transpose(order)).mean() > 0.97


def test_black_padding_changes_no_figure_and_keeps_its_place(phantom, result, network, tmp_path):
    def stored(array):
        return np.pad(array, ((9, 2), (31, 400), (0, 75)))[:, ::-1].transpose(2, 0, 1)

    spacing = [phantom.scan.spacing_mm[axis] for axis in (1, 0, 2)]
    path = write_image(tmp_path / "scan.nrrd", stored(phantom.scan.voxels), spacing)
    padded = shadowlayer.parse(shadowlayer.read(path), bundle=network)
    assert_agree(padded, result)
    assert padded.measurements.excluded_percent == pytest.approx(result.measurements.excluded_percent, abs=1)
    labels = shadowlayer.load_result(padded.save(tmp_path / "out")).labels()
    assert (labels == stored(result.labels())).mean() > 0.998


@pytest.mark.parametrize("shear", [0.01, 0.5])
def test_a_sheared_nifti_keeps_its_true_volume_and_its_grid(phantom, result, network, tmp_path, shear):
    affine = np.diag([*phantom.scan.spacing_mm[::-1], 1])
    affine[0, 2] = shear * affine[2, 2]
    nibabel.Nifti1Image(phantom.scan.voxels.T, affine).to_filename(tmp_path / "scan.nii.gz")
    sheared = shadowlayer.parse(shadowlayer.read(tmp_path / "scan.nii.gz"), bundle=network)
    assert_agree(sheared, result)
    sheared.save(tmp_path / "out", nifti=True)
    assert nibabel.load(tmp_path / "out/layers.nii.gz").affine == pytest.approx(affine, abs=1e-5)
    corner = sitk.ReadImage(str(tmp_path / "out/layers.seg.nrrd")).TransformIndexToPhysicalPoint((5, 7, 40))
    assert corner == pytest.approx((affine @ (5, 7, 40, 1))[:3] * (-1, -1, 1), abs=1e-3)


@pytest.mark.skipif(sys.platform != "linux", reason="other systems allow only Unicode names")
@pytest.mark.parametrize("suffix", [".nrrd", ".nhdr", ".mha", ".mhd", ".nii.gz"])
def test_a_path_that_is_not_unicode(phantom, result, tmp_path, suffix):
    write_scan(tmp_path / f"in/scan{suffix}", phantom.scan)
    odd = os.fsdecode(b"M\xfcller")
    path = ((tmp_path / "in").rename(tmp_path / odd) / f"scan{suffix}").rename(tmp_path / odd / f"{odd}{suffix}")
    scan = shadowlayer.read(path)
    assert np.array_equal(scan.voxels, phantom.scan.voxels)
    renamed = replace(result, scan=replace(result.scan, name=scan.name))
    assert np.array_equal(decode(renamed.save(path.parent / odd) / "layers.seg.nrrd").array, result.labels())


@pytest.mark.parametrize("encoding", ["raw", "gzip"])
def test_big_endian_nrrd(phantom, tmp_path, encoding):
    values = phantom.scan.voxels * np.uint16(200)
    header = f"NRRD0004\ntype: ushort\ndimension: 3\nsizes: 180 210 44\nendian: big\nencoding: {encoding}\n\n"
    data = values.astype(">u2").tobytes()
    (tmp_path / "a.nrrd").write_bytes(header.encode() + (data if encoding == "raw" else gzip.compress(data, 1)))
    assert np.array_equal(shadowlayer.read(tmp_path / "a.nrrd").voxels, values)


@pytest.mark.parametrize("copies", [1, 3])
@pytest.mark.parametrize("kind", ["first", "last", "nifti"])
def test_a_fourth_axis_of_copies_that_the_header_does_not_explain(phantom, tmp_path, kind, copies):
    array = np.stack([phantom.scan.voxels] * copies, axis=3 if kind == "first" else 0)
    spacing = np.insert(phantom.scan.spacing_mm[::-1], 0 if kind == "first" else 3, 1)
    scan = shadowlayer.read(write_image(tmp_path / ("a.nii" if kind == "nifti" else "a.nrrd"), array, spacing))
    assert np.array_equal(scan.voxels, phantom.scan.voxels)
    assert scan.spacing_mm == pytest.approx(phantom.scan.spacing_mm)


def test_a_nifti_plane_in_time_is_a_clip(phantom, tmp_path):
    nibabel.Nifti1Image(phantom.scan.voxels.T[:, :, None], np.diag([0.5, 0.2, 0.9, 1])).to_filename(tmp_path / "a.nii")
    scan = shadowlayer.read(tmp_path / "a.nii")
    assert np.array_equal(scan.voxels, phantom.scan.voxels)
    assert (scan.is_clip, scan.spacing_mm) == (True, None)


@pytest.mark.parametrize("count", [3, 9])
@pytest.mark.parametrize("list_is_first", [True, False])
def test_a_slicer_sequence_is_a_clip(phantom, tmp_path, count, list_is_first):
    frames = phantom.scan.voxels[:count]
    axes = [
        ("180", "domain", '""', "(0.5,0,0)"),
        ("210", "domain", '""', "(0,0.2,0)"),
        ("1", "domain", '""', "(0,0,1)"),
    ]
    axes.insert(0 if list_is_first else 3, (str(count), "list", '"time"', "none"))
    fields = zip(("sizes", "kinds", "labels", "space directions"), zip(*axes, strict=True), strict=True)
    header = "NRRD0005\ntype: uchar\ndimension: 4\nspace: right-anterior-superior\nencoding: raw\n"
    header += "".join(f"{name}: {' '.join(values)}\n" for name, values in fields)
    data = np.moveaxis(frames, 0, -1) if list_is_first else frames
    (tmp_path / "a.seq.nrrd").write_bytes(f"{header}\n".encode() + data.tobytes())
    scan = shadowlayer.read(tmp_path / "a.seq.nrrd")
    assert np.array_equal(scan.voxels, frames)
    assert scan.geometry.grid.spacing[:2] == (0.5, 0.2)
    assert (scan.is_clip, scan.spacing_mm) == (True, None)


@pytest.mark.parametrize(("seed", "suffix"), list(enumerate([".nrrd", ".nii.gz", ".mha"] * 2)))
def test_label_maps_lie_where_itk_puts_the_input(phantom, network, tmp_path, seed, suffix):
    rng = np.random.default_rng(seed)
    image = sitk.GetImageFromArray(phantom.scan.voxels[:8])
    image.SetSpacing(phantom.scan.spacing_mm[::-1])
    image.SetOrigin(rng.uniform(-99, 99, 3))
    image.SetDirection((Rotation.from_rotvec(rng.normal(size=3)).as_matrix() * rng.choice([-1, 1], 3)).ravel())
    sitk.WriteImage(image, str(tmp_path / f"scan{suffix}"))
    folder = shadowlayer.parse(shadowlayer.read(tmp_path / f"scan{suffix}"), bundle=network).save(tmp_path / "out")
    for name in ("layers", "fibroglandular"):
        labels = sitk.ReadImage(str(folder / f"{name}.seg.nrrd"))
        assert labels.GetSize() == image.GetSize()
        for corner in [(0, 0, 0), image.GetSize()]:
            assert labels.TransformIndexToPhysicalPoint(corner) == pytest.approx(
                image.TransformIndexToPhysicalPoint(corner), abs=1e-3
            )


@pytest.mark.parametrize(
    "convert",
    [
        lambda v: v.astype("u2") * 200 + 900,
        lambda v: v.astype("i2") * 8 - 1000,
        lambda v: v / 255.0,
        lambda v: v.astype("f4") * 1e-6,
        lambda v: np.where(v > 0, v, np.nan),
    ],
    ids=["uint16", "int16", "unit-float", "tiny-float", "nan-outside"],
)
def test_the_range_of_the_values_does_not_matter(phantom, result, network, tmp_path, convert):
    path = write_image(tmp_path / "scan.nrrd", convert(phantom.scan.voxels), phantom.scan.spacing_mm[::-1])
    assert_agree(shadowlayer.parse(shadowlayer.read(path), bundle=network), result)


@pytest.mark.parametrize("suffix", [".nrrd", ".mha"])
def test_grey_stored_as_colour(phantom, tmp_path, suffix):
    colour = np.repeat(phantom.scan.voxels[..., None], 3, axis=3)
    path = write_image(tmp_path / f"scan{suffix}", colour, phantom.scan.spacing_mm[::-1], vector=True)
    assert np.array_equal(shadowlayer.read(path).voxels, phantom.scan.voxels)


@pytest.mark.parametrize("kind", [nibabel.Nifti1Image, nibabel.Nifti2Image])
def test_nifti_in_metres_with_a_trailing_axis(phantom, tmp_path, kind):
    image = kind(phantom.scan.voxels.T[..., None], np.diag([*np.divide(phantom.scan.spacing_mm[::-1], 1000), 1]))
    image.header.set_xyzt_units("meter")
    image.to_filename(tmp_path / "scan.nii.gz")
    scan = shadowlayer.read(tmp_path / "scan.nii.gz")
    assert scan.spacing_mm == pytest.approx(phantom.scan.spacing_mm)
    assert np.array_equal(scan.voxels, phantom.scan.voxels)


def test_a_nifti_picture_that_states_no_position(phantom, tmp_path):
    image = nibabel.Nifti1Image(phantom.scan.voxels[:1].T, None)
    image.header["pixdim"][1:4] = (0.5, 0.25, 0)
    image.to_filename(tmp_path / "scan.nii")
    scan, as_itk_sees_it = shadowlayer.read(tmp_path / "scan.nii"), sitk.ReadImage(str(tmp_path / "scan.nii"))
    assert scan.spacing_mm[1:] == (0.25, 0.5)
    assert scan.geometry.grid.origin == as_itk_sees_it.GetOrigin()
    assert scan.geometry.grid.direction == as_itk_sees_it.GetDirection()


def test_colour_nifti(phantom, tmp_path):
    colour = np.empty(phantom.scan.voxels.T.shape, [(name, "u1") for name in "RGB"])
    colour["R"] = colour["G"] = colour["B"] = phantom.scan.voxels.T
    nibabel.Nifti1Image(colour, np.diag([*phantom.scan.spacing_mm[::-1], 1])).to_filename(tmp_path / "scan.nii")
    assert np.array_equal(shadowlayer.read(tmp_path / "scan.nii").voxels, phantom.scan.voxels)


def test_noise_has_no_depth_axis_until_one_is_named(tmp_path):
    noise = np.random.default_rng(0).integers(0, 255, (60, 100, 120), dtype="u1")
    path = write_image(tmp_path / "noise.nrrd", noise, (0.4, 0.4, 0.5))
    with pytest.raises(InputError, match=r"depth.axis"):
        shadowlayer.read(path)
    assert np.array_equal(shadowlayer.read(path, depth_axis="-x").voxels, noise.transpose(0, 2, 1)[:, ::-1])
