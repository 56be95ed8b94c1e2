"""A scan's headers, completed so that highdicom can derive objects from them."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from pydicom import Dataset
from pydicom.uid import UID, UltrasoundImageStorage, UltrasoundMultiFrameImageStorage, generate_uid
from pydicom.valuerep import DA, TM, format_number_as_ds

from shadowlayer.errors import InputError
from shadowlayer.inference.grid import WorkingScan
from shadowlayer.readers.dicom.frames import Frame
from shadowlayer.readers.dicom.headers import sop_class
from shadowlayer.readers.dicom.identity import acquisition_of
from shadowlayer.readers.dicom.reader import read_sweep

_MAY_BE_EMPTY = ("PatientID", "PatientName", "AccessionNumber", "StudyID")
_UTF8 = "ISO_IR 192"
_MOMENTS = {"PatientBirthDate": DA, "StudyDate": DA, "StudyTime": TM}


@dataclass(frozen=True)
class SourceImages:
    """The images that exported objects refer to.

    Attributes:
        headers: One for each frame of the label maps, or one for them all.
        frame_numbers: Of those frames in their file, from 1. They may be stored in another order.
        true_class: The images' SOP class where highdicom does not know it, and `headers` claim one that it does.
    """

    headers: list[Dataset]
    frame_numbers: list[int]
    true_class: UID | None

    def completed(self, derived: Dataset) -> Dataset:
        """Mend what highdicom gets wrong in an object that it derived from these images.

        Args:
            derived: It is changed in place.

        Returns:
            The same object, which refers to the images' true class and holds its text as UTF-8.
        """
        # Visiting an element also decodes it, by the character set that it was read in.
        for element in derived.iterall():
            is_reference = element.keyword == "ReferencedSOPClassUID" and element.value == self.headers[0].SOPClassUID
            if is_reference and self.true_class:
                element.value = self.true_class
        # highdicom 0.27 copies the patient's name without its character set.
        derived.SpecificCharacterSet = _UTF8
        return derived


def source_images(files: Sequence[Path], scan: WorkingScan) -> SourceImages:
    """Read a scan's headers, and give them the geometry of its label maps.

    Ultrasound often states none, and highdicom needs one. Call it `quietly`.

    Args:
        files: The DICOM files that were parsed.
        scan: What they were parsed as.

    Returns:
        The completed headers.

    Raises:
        InputError: If the files are another scan, or have no UID to refer to.
    """
    frames = read_sweep(files).frames
    grid = scan.geometry.grid
    first = frames[0].header
    theirs = acquisition_of(first)
    ours = scan.acquisition
    is_other_study = ours.study_key and (theirs.subject_key, theirs.study_key) != (ours.subject_key, ours.study_key)
    if is_other_study or (first.Columns, first.Rows, len(frames)) != (*grid.size, 1)[:3]:
        raise InputError("the DICOM source is not the scan that was parsed")
    if not first.get("SOPInstanceUID"):
        raise InputError("the DICOM source has no SOP Instance UID to refer to")
    frame_numbers = [frame.index + 1 for frame in frames]
    headers = list({id(frame.header): frame.header for frame in frames}.values())
    uids = _uids(frames[0])
    true_class = sop_class(first)
    is_known = true_class.type == "SOP Class" and not true_class.is_retired
    usual_class = UltrasoundMultiFrameImageStorage if len(frames) > len(headers) else UltrasoundImageStorage
    uids["SOPClassUID"] = true_class if is_known else usual_class
    for header in headers:
        header.update(_item(**_required(header), **uids))
        header.SpecificCharacterSet = _UTF8  # highdicom 0.28 rejects some valid ones. pydicom still decodes by the old.
        header.Modality = header.get("Modality") or "US"
    _place(headers, len(frames), grid.affine)
    return SourceImages(headers, frame_numbers, None if is_known else true_class)


def _required(header: Dataset) -> dict[str, object]:
    """Anonymisers drop these or fill them with nonsense, and old scanners write dates and times with separators."""
    values = {keyword: header.get(keyword, "") for keyword in _MAY_BE_EMPTY}
    for keyword, kind in _MOMENTS.items():
        text = re.sub(r"[:/-]" if kind is TM else r"[./-]", "", str(header.get(keyword) or ""))
        try:
            values[keyword] = str(kind(text) or "")
        except ValueError:
            values[keyword] = ""
    sex = str(header.get("PatientSex") or "")[:1].upper()
    return {**values, "PatientSex": sex if sex in ("F", "M", "O") else ""}


def _uids(frame: Frame) -> dict[str, str]:
    """A missing one is derived from the image's own, so that every export of it lies in the same space."""
    header = frame.header
    stated = {
        keyword: header.get(keyword) for keyword in ("StudyInstanceUID", "SeriesInstanceUID", "FrameOfReferenceUID")
    }
    if frame.position is not None and frame.patient_position is None:
        stated["FrameOfReferenceUID"] = header.get("VolumeFrameOfReferenceUID")
    return {key: uid or generate_uid(entropy_srcs=[header.SOPInstanceUID, key]) for key, uid in stated.items()}


def _place(headers: list[Dataset], count: int, affine: np.ndarray) -> None:
    across, down, step, origin = affine[:3].T
    across_mm, down_mm = np.linalg.norm([across, down], axis=1)
    orientation = _decimals([*across / across_mm, *down / down_mm])
    pixel_mm = _decimals([down_mm, across_mm])
    (step_mm,) = _decimals([abs(step @ np.cross(across, down)) / (across_mm * down_mm)])
    positions = [_decimals(origin + index * step) for index in range(count)]
    measures = {"PixelSpacing": pixel_mm, "SliceThickness": step_mm, "SpacingBetweenSlices": step_mm}
    header = headers[0]
    if not re.search("Multi-frame|Enhanced", sop_class(header).name):
        for header, position in zip(headers, positions, strict=True):
            header.update(_item(**measures, ImageOrientationPatient=orientation, ImagePositionPatient=position))
        return
    header.pop("ImagePositionPatient", None)
    header.NumberOfFrames = count
    plane = _item(ImageOrientationPatient=orientation)
    header.SharedFunctionalGroupsSequence = [
        _item(PixelMeasuresSequence=[_item(**measures)], PlaneOrientationSequence=[plane])
    ]
    header.PerFrameFunctionalGroupsSequence = [
        _item(PlanePositionSequence=[_item(ImagePositionPatient=position)]) for position in positions
    ]


def _decimals(values: Sequence[float] | np.ndarray) -> list[str]:
    return [format_number_as_ds(round(float(value), 9)) for value in values]


def _item(**attributes: object) -> Dataset:
    item = Dataset()
    for keyword, value in attributes.items():
        setattr(item, keyword, value)
    return item
