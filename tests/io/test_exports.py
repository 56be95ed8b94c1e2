"""DICOM and NIfTI out, read back by programs that are not ours: dcmqi, dciodvfy and ITK."""

import json
import shutil
import subprocess
import sysconfig
from dataclasses import replace

import numpy as np
import pydicom
import pytest
import SimpleITK as sitk

import dicom_files as dicom
import shadowlayer
from helpers import RESULT_FILES, names_in, read_array
from shadowlayer.errors import InputError

DICOM_FILES = {"layers.seg.dcm", "fibroglandular.seg.dcm", "measurements.sr.dcm"}
SHUFFLED = [3, 0, 5, 1, 4, 2]


def picture(scan):
    regions = [dicom.region(0, 0, 999, 999, scan.spacing_mm[1:])]
    with pydicom.config.disable_value_validation():
        sloppy = {"StudyDate": "1997.04.24", "StudyTime": "11:20:00", "PatientBirthDate": "00000000", "PatientSex": "U"}
        return dicom.ultrasound(scan.voxels[0], SequenceOfUltrasoundRegions=regions, Laterality="R", **sloppy)


SOURCES = {
    "invenia": lambda scan, path: dicom.save(
        dicom.invenia(scan, PatientName="Müller^Ana", SpecificCharacterSet="ISO_IR 100"), path
    ),
    "with a frame of reference": lambda scan, path: dicom.save(dicom.invenia(scan, FrameOfReferenceUID="1.2.3"), path),
    "enhanced": lambda scan, path: dicom.save(dicom.enhanced(scan, SHUFFLED), path),
    "retired": lambda scan, path: dicom.save_frames(scan, path, placed=False, SOPClassUID="1.2.840.10008.5.1.4.1.1.6"),
    "frames": lambda scan, path: dicom.save_frames(scan, path),
    "picture": lambda scan, path: dicom.save(picture(scan), path),
}


@pytest.fixture(scope="module", params=SOURCES)
def exported(request, phantom, network, tmp_path_factory):
    """The result, its source and its folder. A frame's pixels are no multiple of 8, so frames share bytes."""
    source = tmp_path_factory.mktemp("export") / "source"
    SOURCES[request.param](replace(phantom.scan, voxels=phantom.scan.voxels[18:24, :209, :179]), source)
    result = shadowlayer.parse(shadowlayer.read(source), bundle=network)
    return result, source, result.save(source.parent / "out", nifti=True, dicom=source)


def dcmqi(program, *arguments):
    subprocess.run(
        [shutil.which(program, path=sysconfig.get_path("scripts")), *arguments], check=True, capture_output=True
    )


def test_another_reader_finds_each_segment_where_the_label_map_has_it(exported, tmp_path):
    _, _, folder = exported
    for name, count in [("layers", 4), ("fibroglandular", 1)]:
        dcmqi(
            "segimage2itkimage", "--inputDICOM", folder / f"{name}.seg.dcm", "--outputDirectory", tmp_path, "-p", name
        )
        ours = sitk.ReadImage(str(folder / f"{name}.seg.nrrd"))
        theirs = [sitk.ReadImage(str(file)) for file in tmp_path.glob(f"{name}-*.nrrd")]
        placed = sum(
            sitk.GetArrayFromImage(sitk.Resample(image, ours, interpolator=sitk.sitkNearestNeighbor))
            for image in theirs
        )
        assert placed.max() == count
        assert np.array_equal(placed, sitk.GetArrayFromImage(ours))
    segments = json.loads((tmp_path / "layers-meta.json").read_text())["segmentAttributes"]
    codes = [segment["SegmentedPropertyTypeCodeSequence"]["CodeValue"] for group in segments for segment in group]
    assert codes == ["67769002", "279009002", "60005003", "78904004"]


def test_another_reader_finds_the_figures(exported, tmp_path):
    result, _, folder = exported
    dcmqi("tid1500reader", "--inputDICOM", folder / "measurements.sr.dcm", "--outputMetadata", tmp_path / "sr.json")
    figures = {
        (group["TrackingIdentifier"], item["quantity"]["CodeValue"], item["units"]["CodeValue"]): float(item["value"])
        for group in json.loads((tmp_path / "sr.json").read_text())["Measurements"]
        for item in group["measurementItems"] or ()
    }
    measured = result.measurements
    assert figures["Fibroglandular tissue", "111046", "%"] == measured.density_percent
    assert figures.get(("Breast in view", "118565006", "ml")) == measured.breast_volume_ml
    assert figures.get(("Pectoral muscle", "118565006", "ml")) == (measured.layer_volumes_ml or {}).get("muscle")


@pytest.mark.skipif(not shutil.which("dciodvfy"), reason="needs dicom3tools")
@pytest.mark.parametrize("name", sorted(DICOM_FILES))
def test_dciodvfy_finds_no_error(exported, name):
    report = subprocess.run(["dciodvfy", exported[2] / name], capture_output=True, text=True, errors="replace")
    assert "Error" not in report.stderr
    assert {"Segmentation", "EnhancedSR"} & set(report.stderr.splitlines())


def test_each_frame_refers_to_the_source_frame_that_it_lies_on(exported):
    result, source, folder = exported
    voxels, labels = shadowlayer.read(source).voxels, result.labels()
    images = {
        image.SOPInstanceUID: image for image in map(pydicom.dcmread, source.iterdir() if source.is_dir() else [source])
    }
    segmentation = pydicom.dcmread(folder / "layers.seg.dcm")
    for group, plane in zip(segmentation.PerFrameFunctionalGroupsSequence, segmentation.pixel_array, strict=True):
        reference = group.DerivationImageSequence[0].SourceImageSequence[0]
        image = images[reference.ReferencedSOPInstanceUID]
        assert reference.ReferencedSOPClassUID == image.SOPClassUID
        pixels = image.pixel_array.reshape(-1, *plane.shape)[reference.get("ReferencedFrameNumber", 1) - 1]
        (index,) = np.flatnonzero((voxels == pixels).all(axis=(1, 2)))
        assert np.array_equal(plane, labels[index] == group.SegmentIdentificationSequence[0].ReferencedSegmentNumber)
    for keyword in ("PatientName", "PatientID", "StudyInstanceUID", "FrameOfReferenceUID"):
        assert segmentation.get(keyword) == image.get(keyword, segmentation.get(keyword))


def test_nifti_maps_lie_on_the_nrrd_ones(exported):
    for name in ("layers", "fibroglandular"):
        files = [exported[2] / f"{name}{suffix}" for suffix in (".nii.gz", ".seg.nrrd")]
        assert np.array_equal(*map(read_array, files))
        one, other = (sitk.ReadImage(str(file)).TransformIndexToPhysicalPoint((50, 70, 5)) for file in files)
        assert one == pytest.approx(other, abs=1e-3)


def test_a_withheld_figure_is_left_out_and_old_exports_go_with_their_result(phantom, network, tmp_path):
    source = dicom.save(picture(phantom.scan), tmp_path / "a.dcm")
    result = shadowlayer.parse(shadowlayer.read(source), bundle=network)
    replace(result, measured_lines=np.zeros_like(result.measured_lines)).save(
        tmp_path / "out", nifti=True, dicom=source
    )
    report = (tmp_path / "out/measurements.sr.dcm").read_bytes()
    assert b"Density is withheld" in report
    assert b"111046" not in report
    assert names_in(result.save(tmp_path / "out")) == RESULT_FILES
    other = dicom.save(dicom.ultrasound(phantom.scan.voxels[0], PatientID="other"), tmp_path / "b.dcm")
    with pytest.raises(InputError, match="not the scan that was parsed"):
        result.save(tmp_path / "out", dicom=other)


def test_saving_a_plain_result_over_a_corrected_one_keeps_that(result, tmp_path):
    corrected = result.painted(excluded=(result.labels() == 3).astype("u1"))
    assert "excluded.seg.nrrd" in names_in(corrected.save(tmp_path))
    result.save(tmp_path)
    (kept,) = tmp_path.glob("history/*/result.npz")
    assert shadowlayer.load_result(kept).corrections == corrected.corrections
    assert names_in(result.save(tmp_path)) == RESULT_FILES | {"history"}


@pytest.mark.parametrize(
    ("name", "character_set"),
    [
        ("Müller^Ana", "ISO_IR 100"),
        ("Иванова^Анна", "ISO_IR 144"),
        ("Yamada^Hanako=山田^花子", ["", "ISO 2022 IR 87"]),
        ("Nguyễn^Thị", "ISO_IR 192"),
    ],
)
def test_a_name_in_any_script_reaches_every_object(phantom, network, tmp_path, name, character_set):
    dataset = picture(phantom.scan)
    other_ids = [dicom.item(PatientID=name, TypeOfPatientID="TEXT")]
    dataset.update({"SpecificCharacterSet": character_set, "PatientName": name, "StudyDescription": name})
    dataset.OtherPatientIDsSequence = other_ids
    source = dicom.save(dataset, tmp_path / "source")
    folder = shadowlayer.parse(shadowlayer.read(source), bundle=network).save(tmp_path / "out", dicom=source)
    for file in DICOM_FILES:
        written = pydicom.dcmread(folder / file)
        assert [written.PatientName, written.StudyDescription, written.OtherPatientIDsSequence[0].PatientID] == [
            name
        ] * 3


def test_every_object_has_the_side_of_the_result_where_a_table_overruled_the_header(phantom, network, tmp_path):
    source = dicom.save(picture(phantom.scan), tmp_path / "source")
    scan = shadowlayer.read(source)
    scan = replace(scan, acquisition=replace(scan.acquisition, side="left"))
    folder = shadowlayer.parse(scan, bundle=network).save(tmp_path / "out", dicom=source)
    for file in DICOM_FILES:
        values = {
            element.value
            for element in pydicom.dcmread(folder / file).iterall()
            if element.VR in ("CS", "LO") and element.VM == 1
        }
        assert values & {"Left", "Right", "R"} == {"Left"}
