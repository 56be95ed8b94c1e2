"""Masks and label maps: never scans, and read as their classes where labels are wanted."""

import nibabel
import numpy as np
import pytest
from PIL import Image

import shadowlayer
from helpers import write_image
from shadowlayer.errors import InputError
from shadowlayer.readers.formats import decode
from shadowlayer.readers.sources import find_scans


@pytest.fixture
def lesion():
    rows, columns = np.ogrid[:210, :180]
    return Image.fromarray(np.uint8(255) * (np.hypot(rows - 70, columns - 80) < 25))


def test_masks_are_refused_however_they_were_saved(phantom, lesion, tmp_path):
    lesion.convert("1").save(tmp_path / "bits.png")
    lesion.convert("RGB").save(tmp_path / "compressed.jpg")
    lesion.resize((256, 256), Image.Resampling.BICUBIC).save(tmp_path / "resized.png")
    write_image(tmp_path / "layers.nii.gz", phantom.labels, phantom.scan.spacing_mm[::-1])
    write_image(tmp_path / "floats.nrrd", (phantom.labels == 2).astype("f4"))
    for path in tmp_path.iterdir():
        with pytest.raises(InputError, match="a mask or a label map"):
            shadowlayer.read(path)


def test_a_scan_of_16_greys_or_in_wide_padding_is_no_mask(phantom, tmp_path):
    pixels = phantom.scan.voxels[20]
    for stored in (pixels // 16, np.pad(pixels, 400)):
        assert np.array_equal(shadowlayer.read(write_image(tmp_path / "a.nrrd", stored)).voxels[0], stored)


def test_a_folders_masks_are_left_out_but_a_scan_with_such_a_name_is_not(phantom, lesion, tmp_path):
    (tmp_path / "masks").mkdir()
    masks = [tmp_path / "case (1)_mask.png", tmp_path / "masks/case (1).png"]
    scans = [tmp_path / "case (1).png", tmp_path / "tumor_2.png"]
    for path in masks:
        lesion.save(path)
    for path in scans:
        Image.fromarray(phantom.scan.voxels[20]).save(path)
    found = find_scans([tmp_path], to_parse=False)
    assert [source.path for source in found.scans] == scans
    assert found.skipped == dict.fromkeys(masks, "it is a mask or a label map")


@pytest.mark.parametrize("suffix", [".png", ".tif"])
def test_an_indexed_label_map_gives_its_indices(phantom, tmp_path, suffix):
    image = Image.fromarray(phantom.labels[20])
    image.putpalette([0, 0, 0, 128, 0, 0, 0, 128, 0, 128, 128, 0, 0, 0, 128])
    image.save(tmp_path / f"a{suffix}")
    assert np.array_equal(decode(tmp_path / f"a{suffix}", as_labels=True).array, phantom.labels[20])


def test_a_grey_label_map_that_an_optimiser_indexed_gives_its_greys(phantom, tmp_path):
    image = Image.fromarray(4 - phantom.labels[20])
    image.putpalette(np.repeat([4, 3, 2, 1, 0], 3).tolist())
    image.save(tmp_path / "a.png")
    assert np.array_equal(decode(tmp_path / "a.png", as_labels=True).array, phantom.labels[20])


@pytest.mark.parametrize("dtype", ["u1", "i2"])
def test_labels_with_a_scale_factor_are_whole_numbers_and_probabilities_stay(phantom, tmp_path, dtype):
    path = tmp_path / "a.nii"
    nibabel.Nifti1Image(phantom.labels.T.astype(float), np.eye(4), dtype=dtype).to_filename(path)
    assert not np.array_equal(decode(path).array, phantom.labels)
    assert np.array_equal(decode(path, as_labels=True).array, phantom.labels)
    nibabel.Nifti1Image(phantom.labels.T / 4, np.eye(4), dtype=dtype).to_filename(path)
    assert np.allclose(decode(path, as_labels=True).array, phantom.labels / 4, atol=0.01)
