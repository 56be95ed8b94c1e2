"""Whose scan it is and of what, in terms that identify nobody."""

import hashlib
import re
from functools import lru_cache

import numpy as np
from pydicom import Dataset

from shadowlayer.core.acquisition import Acquisition
from shadowlayer.readers.dicom.frames import Frame
from shadowlayer.readers.dicom.headers import frame_count, numbers
from shadowlayer.readers.dicom.invenia import probe_radius_mm
from shadowlayer.readers.dicom.organs import other_organ

_SIDES = {"L": "left", "R": "right"}
_SIDE_AND_VIEW = re.compile(r"(?<![A-Z])([LR])[ _-]?(AP|MED|LAT|SUP|INF)(?![A-Z])")


def acquisition_of(header: Dataset) -> Acquisition:
    """Read how a scan was taken.

    Args:
        header: From `read_header`.

    Returns:
        Its probe, side and view, and pseudonyms for its subject and study. No free text is among them.
    """
    side, view = _side_and_view(header)
    study = str(header.get("StudyInstanceUID") or "")
    return Acquisition(
        probe_radius_mm=probe_radius_mm(header),
        subject_key=_subject_key(header),
        study_key="v" + hashlib.sha256(study.encode()).hexdigest()[:12] if study else None,
        side=side,
        view=view,
        not_breast=other_organ(header),
        is_oriented=_is_oriented(header),
    )


def _is_oriented(header: Dataset) -> bool:
    """The frames' own positions must say which way the sweep ran, since a step between them has no sign."""
    first = Frame(header)
    cosines = numbers(first.value("PlaneOrientationSequence", "ImageOrientationPatient"), 6)
    if cosines is None or first.patient_position is None or not np.array_equal(first.directions[:2].ravel(), cosines):
        return False
    last = Frame(header, frame_count(header) - 1)
    if last.patient_position is None:
        return False
    return last.index == 0 or not np.array_equal(first.patient_position, last.patient_position)


def _subject_key(header: Dataset) -> str | None:
    """From the ID and the birth date. Names get changed and misspelt, so one stands in only for a missing ID."""
    person = str(header.get("PatientID") or header.get("PatientName") or "").strip("^ ")
    # The letter keeps spreadsheets from reading a key such as 12345e678901 as a number.
    return "s" + _slow_digest(f"{person}\n{header.get('PatientBirthDate') or ''}") if person else None


@lru_cache(maxsize=64)
def _slow_digest(text: str) -> str:
    """IDs are short, so a quick hash would be undone by trying them all."""
    return hashlib.scrypt(text.encode(errors="replace"), salt=b"shadowlayer subject 1", n=2**14, r=8, p=1).hex()[:12]


def _side_and_view(header: Dataset) -> tuple[str | None, str | None]:
    """Only known words leave the description, which is free text. Attributes that disagree give no side."""
    named = _SIDE_AND_VIEW.search(f"{header.get('SeriesDescription', '')} {header.get('ViewName', '')}".upper())
    letters = {str(header.get("ImageLaterality")), str(header.get("Laterality")), named[1] if named else ""}
    sides = [side for letter, side in _SIDES.items() if letter in letters]
    return sides[0] if len(sides) == 1 else None, named[2] if named else None
