"""Which cases are of one patient, and dealing patients into folds."""

import re
import zlib
from collections.abc import Sequence

from shadowlayer.errors import InputError, OptionError
from shadowlayer_monai.data.case_files import CaseFiles

LEAVE_ONE_OUT = "loo"
_SIDE = re.compile("left|right|l|r")
_VIEW = re.compile("[lr]?(ap|med(ial)?|lat(eral)?|sup(erior)?|inf(erior)?|uoq)|view|slice|frame|sweep")


def patient_of(case: CaseFiles) -> str:
    """As stated, or else the case's name up to its first word for a side or a view: p7_LAP and p7_RMED are p7."""
    if case.patient:
        return case.patient.casefold()
    kept: list[str] = []
    for word in re.findall(r"[^\W\d_]+|\d+", case.name.casefold()):
        is_view, is_side = _VIEW.fullmatch(word), _SIDE.fullmatch(word)
        # In breast_left_7 the patient's number is still to come.
        if (is_view and kept) or (is_side and any(map(str.isdecimal, kept))):
            break
        if not (is_view or is_side):
            kept.append(word)
    return "-".join(kept) or case.name


def assign_folds(cases: Sequence[CaseFiles], folds: int | str) -> list[int]:
    """Each case's fold: as stated, or else with the patients dealt evenly, in an order that their names fix."""
    if folds != LEAVE_ONE_OUT and not (isinstance(folds, int) and folds > 1):
        raise OptionError(f"folds takes a number from 2 up, or {LEAVE_ONE_OUT} to leave one patient out, not {folds!r}")
    patients = [patient_of(case) for case in cases]
    if folds != LEAVE_ONE_OUT and any(case.fold is not None for case in cases):
        return _stated(cases, patients)
    order = sorted(set(patients), key=lambda patient: (zlib.crc32(patient.encode(errors="replace")), patient))
    return [order.index(patient) % (folds if isinstance(folds, int) else len(order)) for patient in patients]


def _stated(cases: Sequence[CaseFiles], patients: Sequence[str]) -> list[int]:
    if missing := [case.name for case in cases if case.fold is None]:
        raise InputError(f"give a fold for every case or for none; there is none for {', '.join(missing)}")
    folds = [case.fold or 0 for case in cases]
    last = dict(zip(patients, folds, strict=True))
    if split := {name for name, fold in zip(patients, folds, strict=True) if last[name] != fold}:
        raise InputError(f"these patients lie in more than one fold: {', '.join(sorted(split))}")
    return folds
