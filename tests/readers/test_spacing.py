import nibabel
import numpy as np
import pytest
from PIL import Image

import shadowlayer
from helpers import write_image
from shadowlayer.errors import InputError, OptionError, SpacingError
from shadowlayer.readers.spacing import scanner_spacing


def nrrd_with(path, voxels, lines):
    sizes = " ".join(map(str, voxels.shape[::-1]))
    path.write_bytes(
        f"NRRD0004\ntype: uint8\ndimension: 3\nsizes: {sizes}\nencoding: raw\n{lines}\n".encode() + voxels.tobytes()
    )
    return path


@pytest.mark.parametrize(
    "lines",
    ["", "spacings: 1 1 1\n", "spacings: 0.5 0.2 nan\n", "spacings: 0.2 0.073 1\n", "spacings: 0.35278 0.35278 1\n"],
    ids=["none", "ones", "one-unknown", "invenia-without-its-sweep", "72-dpi"],
)
def test_missing_or_placeholder_spacing_is_refused_with_the_mend(phantom, tmp_path, lines):
    path = nrrd_with(tmp_path / "scan.nrrd", phantom.scan.voxels, lines)
    with pytest.raises(SpacingError, match=r'`spacing=.*`scanner="invenia"`'):
        shadowlayer.parse(shadowlayer.read(path))
    assert shadowlayer.read(path, spacing="0.5,0.2,0.9").spacing_mm == (0.9, 0.2, 0.5)


def test_nrrd_units_are_applied(phantom, tmp_path):
    path = nrrd_with(tmp_path / "scan.nrrd", phantom.scan.voxels, 'spacings: 0.05 0.02 0.09\nunits: "cm" "cm" "cm"\n')
    assert shadowlayer.read(path).spacing_mm == pytest.approx((0.9, 0.2, 0.5))


def test_dots_per_inch_are_no_spacing(phantom, tmp_path):
    Image.fromarray(phantom.scan.voxels[0]).save(tmp_path / "a.jpg", dpi=(150, 150))
    with pytest.raises(SpacingError, match="`spacing"):
        shadowlayer.parse(shadowlayer.read(tmp_path / "a.jpg"))
    assert shadowlayer.read(tmp_path / "a.jpg", spacing=0.2).spacing_mm[1:] == (0.2, 0.2)


def test_given_spacing_is_measured_with_but_the_header_is_written_back(phantom, result, network, tmp_path):
    scan = shadowlayer.read(
        write_image(tmp_path / "a.nrrd", phantom.scan.voxels), spacing=phantom.scan.spacing_mm[::-1]
    )
    assert scan.geometry.grid.spacing == (1, 1, 1)
    assert shadowlayer.parse(scan, bundle=network).measurements == result.measurements


@pytest.mark.parametrize("spacing", ["0.05,0.02,0.09", "500,200,900", "0.2", "0.2,0.2"])
def test_spacing_that_cannot_fit_the_volume(scan_file, spacing):
    with pytest.raises(SpacingError, match="`spacing`"):
        shadowlayer.parse(shadowlayer.read(scan_file, spacing=spacing, depth_axis="+y"))


@pytest.mark.parametrize("spacing", ["", "abc", "0", "-1", "nan", "inf", "1,2,3,4", "0.2,,0.3", "0,2 0,3", "0.02 cm"])
def test_spacing_that_is_no_spacing(scan_file, spacing):
    with pytest.raises(OptionError, match="`spacing"):
        shadowlayer.read(scan_file, spacing=spacing)


@pytest.mark.parametrize("spacing", ["0.5, 0.2, 0.9", "0.5 0.2 0.9", "0.5 x 0.2 x 0.9 mm"])
def test_spacing_as_people_type_it(scan_file, spacing):
    assert shadowlayer.read(scan_file, spacing=spacing).spacing_mm == (0.9, 0.2, 0.5)


def test_the_scanner_gives_an_export_the_probe_of_its_dicom(phantom, tmp_path):
    voxels = np.repeat(phantom.scan.voxels[20:24], 4, axis=1)[:, :682]
    file = write_image(tmp_path / "export.nrrd", voxels, (1, 1, 1))
    spacing = {"spacing": "0.2,0.073,0.5", "depth_axis": "+y"}
    for options, radius_mm in [({}, None), ({"scanner": "invenia"}, 442.11)]:
        assert shadowlayer.read(file, **spacing, **options).acquisition.probe_radius_mm == radius_mm
    assert shadowlayer.read(file, scanner="invenia", depth_axis="+y").acquisition.probe_radius_mm == 442.11


def test_the_scanners_spacing_follows_the_axes_and_needs_its_size():
    assert scanner_spacing((865, 682, 348)) == (0.2, 0.073, 0.475674)
    assert scanner_spacing((270, 843, 546)) == (0.475674, 0.2, 0.073)
    assert scanner_spacing((865, 682)) == (0.2, 0.073)
    assert scanner_spacing((200, 682, 40)) == (0.2, 0.073, 0.475674)
    assert scanner_spacing((1024, 400, 1024), (682, 348, 865)) == (0.073, 0.475674, 0.2)
    with pytest.raises(SpacingError, match="resized"):
        scanner_spacing(tuple(np.array([865, 682, 348]) // 2))


def test_overruling_a_believable_header_is_noted(scan_file, phantom):
    assert shadowlayer.read(scan_file, spacing=phantom.scan.spacing_mm[::-1]).flags == ()
    assert "in place of the file's own" in shadowlayer.read(scan_file, spacing="0.5,0.2,0.7").flags[0].message


def test_a_nifti_header_that_contradicts_itself(phantom, tmp_path):
    image = nibabel.Nifti1Image(phantom.scan.voxels.T, np.diag([0.5, 0.2, 0.9, 1]))
    image.header["pixdim"][3] = 0.45
    image.to_filename(tmp_path / "a.nii")
    with pytest.raises(SpacingError, match="two spacings"):
        shadowlayer.parse(shadowlayer.read(tmp_path / "a.nii"))


def test_a_pictures_label_maps_take_the_given_spacing(phantom, tmp_path):
    Image.fromarray(phantom.scan.voxels[0]).save(tmp_path / "a.png")
    assert shadowlayer.read(tmp_path / "a.png", spacing="0.5,0.2").geometry.grid.spacing == (0.5, 0.2)


def test_a_deep_scan_is_called_another_organ_and_only_an_impossible_one_a_wrong_spacing(phantom, tmp_path):
    pixels = phantom.scan.voxels[20, :200]
    with pytest.raises(InputError, match="150 mm deep, as scans of the abdomen") as refusal:
        shadowlayer.parse(shadowlayer.read(write_image(tmp_path / "a.nrrd", pixels, (0.75, 0.75))))
    assert refusal.value.options == ()
    with pytest.raises(SpacingError, match=r"1500 mm deep.*`spacing`"):
        shadowlayer.parse(shadowlayer.read(write_image(tmp_path / "a.nrrd", pixels, (0.75, 7.5))))
