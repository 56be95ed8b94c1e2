import itertools

import nibabel
import numpy as np
import pytest
import SimpleITK as sitk
from scipy.spatial.transform import Rotation

import shadowlayer
from helpers import write_image, write_scan
from shadowlayer.errors import InputError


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


@pytest.mark.parametrize("order", list(itertools.permutations(range(3))))
@pytest.mark.parametrize("depth_step", [1, -1])
def test_labels_return_to_the_files_own_axis_order(phantom, result, network, tmp_path, order, depth_step):
    def stored(array):
        return array[:, ::depth_step].transpose(order)

    spacing = [phantom.scan.spacing_mm[axis] for axis in order][::-1]
    scan = shadowlayer.read(write_image(tmp_path / "scan.nrrd", stored(phantom.scan.voxels), spacing))
    assert np.array_equal(scan.voxels, phantom.scan.voxels)
    reordered = shadowlayer.parse(scan, bundle=network)
    assert (reordered.labels() == stored(result.labels())).mean() > 0.995
    assert (reordered.fibroglandular_mask() == stored(result.fibroglandular_mask())).mean() > 0.995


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
    measured = shadowlayer.parse(shadowlayer.read(path), bundle=network).measurements
    assert measured.density_percent == pytest.approx(result.measurements.density_percent, abs=1)
    assert measured.breast_volume_ml == pytest.approx(result.measurements.breast_volume_ml, rel=0.01)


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
    with pytest.raises(InputError, match="--depth-axis"):
        shadowlayer.read(path)
    assert np.array_equal(shadowlayer.read(path, depth_axis="-x").voxels, noise.transpose(0, 2, 1)[:, ::-1])
