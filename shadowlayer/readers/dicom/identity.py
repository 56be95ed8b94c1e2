"""Whose scan it is and of what, in terms that identify nobody."""

import hashlib
import re
from functools import lru_cache

from pydicom import Dataset

from shadowlayer.core.acquisition import Acquisition
from shadowlayer.readers.dicom.invenia import probe_radius_mm

_SIDES = {"L": "left", "R": "right"}
_SIDE_AND_VIEW = re.compile(r"(?<![A-Z])([LR])[ _-]?(AP|MED|LAT|SUP|INF)(?![A-Z])")
_NEAR_THE_BREAST = re.compile(r"BREAST|MAMM|CHEST|THORAX|AXILLA")
_OTHER_ORGAN = re.compile(
    r"ABDOM|OBSTETRIC|FETAL|FETUS|GYNECOLOG|PELVI|UTERUS|OVAR|HEART|CARDIA|^TEE$|^TTE$|VASCULAR|CAROTID|LIVER|KIDNEY"
    r"|BLADDER|PROSTATE|SCROT|TESTI|THYROID|NECK|HEAD|BRAIN|CRANIAL|OPHTHALM|ENDOVAGINAL|ENDORECTAL"
)


def acquisition_of(header: Dataset) -> Acquisition:
    side, view = _side_and_view(header)
    study = str(header.get("StudyInstanceUID") or "")
    return Acquisition(
        probe_radius_mm=probe_radius_mm(header),
        subject_key=_subject_key(header),
        study_key="v" + hashlib.sha256(study.encode()).hexdigest()[:12] if study else None,
        side=side,
        view=view,
        not_breast=_other_organ(header),
    )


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


def _other_organ(header: Dataset) -> str | None:
    """The body part that was ordered or, failing that, the scanner's preset."""
    part = str(header.get("BodyPartExamined") or "").upper()
    preset = "".join(map(str, header.get("ImageType", ())[2:3]))
    if _NEAR_THE_BREAST.search(part) or not _OTHER_ORGAN.search(part or preset):
        return None
    return f"its header names another organ in {'Body Part Examined' if part else 'Image Type'}"
