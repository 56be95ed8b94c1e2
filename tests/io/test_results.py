import errno
from pathlib import Path

import numpy as np
import pytest
import SimpleITK as sitk

import shadowlayer
from helpers import RESULT_FILES, names_in, read_array, write_image
from shadowlayer.errors import InputError, OutputError
from shadowlayer.io import result_file, result_folder
from shadowlayer.readers.names import scan_name
from shadowlayer.report.layers import render_report


def test_a_saved_result_reopens_whole(result, tmp_path):
    reopened = shadowlayer.load_result(result.save(tmp_path / "out"))
    assert names_in(tmp_path / "out") == RESULT_FILES
    assert reopened.measurements == result.measurements
    assert reopened.scan.geometry == result.scan.geometry
    assert np.array_equal(reopened.depth_nll, result.depth_nll)
    assert np.array_equal(reopened.surfaces.disagreement_mm, result.surfaces.disagreement_mm)
    assert np.array_equal(reopened.labels(), read_array(tmp_path / "out/layers.seg.nrrd"))
    assert render_report(reopened) == render_report(result)


def test_corrections_are_saved_and_carried_onto_a_new_parse(result, tmp_path):
    excluded = result.excluded_mask()
    excluded[5:20, 40:90, 30:70] = 1
    corrected = result.pinned(1, (20, 9, 48)).pinned(2, [(10, 25, 20), (10, 27, 40)]).painted(excluded=excluded)
    assert not result_file.holds_corrections(tmp_path)
    assert not result_file.holds_corrections(result.save(tmp_path / "plain"))
    assert result_file.carry_corrections(tmp_path / "plain", result) is result
    assert result_file.holds_corrections(corrected.save(tmp_path / "out"))
    for again in (shadowlayer.load_result(tmp_path / "out"), result_file.carry_corrections(tmp_path / "out", result)):
        assert again.corrections == corrected.corrections
        assert again.measurements == corrected.measurements
        assert again.automatic.measurements == result.measurements
        assert np.array_equal(again.labels(), corrected.labels())
        assert np.array_equal(again.excluded_mask(), excluded)


def test_a_later_an_early_or_a_damaged_result_is_refused(result, tmp_path, monkeypatch):
    with monkeypatch.context() as later:
        later.setattr(result_file, "FORMAT_VERSION", 99)
        file = result.save(tmp_path) / "result.npz"
    with pytest.raises(InputError, match="later ShadowLayer"):
        shadowlayer.load_result(file)
    with monkeypatch.context() as earlier:
        earlier.setattr(result_file, "FORMAT_VERSION", 1)
        result_file.write_result(result, file)
    with pytest.raises(InputError, match=r"saved before ShadowLayer 0\.4\.0"):
        shadowlayer.load_result(file)
    file.write_bytes(file.read_bytes()[:5000])
    with pytest.raises(InputError, match="damaged"):
        shadowlayer.load_result(file)


def test_segments_are_named_for_slicer(result, tmp_path):
    labels = sitk.ReadImage(str(result.save(tmp_path) / "layers.seg.nrrd"))
    assert (labels.GetMetaData("Segment2_Name"), labels.GetMetaData("Segment2_LabelValue")) == ("Pectoral muscle", "3")
    assert "~SCT^60005003^Pectoralis major muscle~" in labels.GetMetaData("Segment2_Tags")


def test_a_failed_save_leaves_nothing_new_and_loses_nothing_old(result, tmp_path, monkeypatch):
    def disk_full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    earlier = result.save(tmp_path / "earlier")
    before = {name: (earlier / name).read_bytes() for name in RESULT_FILES}
    monkeypatch.setattr(result_folder, "write_result", disk_full)
    for folder in (earlier, tmp_path / "new"):
        with pytest.raises(OutputError, match="No space"):
            result.save(folder)
    assert names_in(tmp_path) == {"earlier"}
    assert {name: (earlier / name).read_bytes() for name in names_in(earlier)} == before


def test_saving_again_keeps_a_persons_notes_and_edits(result, tmp_path):
    result.save(tmp_path)
    (tmp_path / "notes.txt").write_text("mine")
    edited = write_image(tmp_path / "layers.seg.nrrd", result.labels().clip(0, 2)).read_bytes()
    result.save(tmp_path)
    result.save(tmp_path)
    (kept,) = tmp_path.glob("history/*/layers.seg.nrrd")
    assert kept.read_bytes() == edited
    assert names_in(tmp_path) == RESULT_FILES | {"notes.txt", "history"}
    assert np.array_equal(read_array(tmp_path / "layers.seg.nrrd"), result.labels())


@pytest.mark.parametrize(
    ("file", "name"), [("a.b.nii.gz", "a.b"), ("A.NRRD", "A"), ("...nrrd", "scan"), (".png", "scan")]
)
def test_folder_names(file, name):
    assert scan_name(Path(file)) == name
