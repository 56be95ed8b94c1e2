"""Finding the labelled scans in a folder or a datalist."""

import json
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from shadowlayer import load_result
from shadowlayer.cohort.user_tables import facts_of
from shadowlayer.core.file_names import CASE_FILE, RESULT_FILE, SCAN_FILE
from shadowlayer.errors import InputError
from shadowlayer.readers.formats import decode
from shadowlayer.readers.names import is_dicom
from shadowlayer_monai.data.datalists import listed_cases
from shadowlayer_monai.data.labelled import Labelled
from shadowlayer_monai.data.layouts import LAYOUTS, cases_in


def list_labelled(dataset: str | Path | None, **read_options: Any) -> list[Labelled]:
    """The cases of a folder or of a datalist's JSON file. A case that lacks a file is listed too, to be reported."""
    if dataset is None:
        return []
    path = Path(str(dataset))
    if not path.exists():
        raise InputError(f"{path} does not exist")
    folder = path if path.is_dir() else path.parent
    datalist = path / "dataset.json" if path.is_dir() else path
    cases = listed_cases(datalist) if datalist.exists() else cases_in(folder)
    if not cases:
        raise InputError(f"there are no labelled scans in {path}; it should hold {LAYOUTS}")
    if (folder / "cases.csv").exists():
        useful = ("patient", "fold", "pixel_mm", "spacing")
        rows = facts_of([case.name for case in cases], folder / "cases.csv", useful=useful)
        cases = [case.described(facts) for case, facts in zip(cases, rows, strict=True)]
    given = {name: value for name, value in read_options.items() if value is not None}
    return [replace(case, read_options={**given, **case.read_options}) for case in map(_with_own_facts, cases)]


def _with_own_facts(case: Labelled) -> Labelled:
    """What Slicer noted beside a training case, and whose scan a DICOM file or a saved result says that it is."""
    if case.image is None:
        return case
    note = case.image.with_name(CASE_FILE)
    if case.image.name == SCAN_FILE and note.exists():
        try:
            facts = json.loads(note.read_bytes())
            options = {"depth_axis": facts["depth_axis"]} if facts.get("depth_axis") else {}
        except (OSError, ValueError, AttributeError) as error:
            raise InputError(f"{note} is damaged") from error
        patient = case.patient or (str(facts["patient"]) if facts.get("patient") else None)
        return replace(case, patient=patient, read_options={**options, **case.read_options})
    if not case.patient:
        with suppress(InputError):  # The check of the data reports it, with all else.
            if case.image.name == RESULT_FILE:
                return replace(case, patient=load_result(case.image).scan.acquisition.subject_key)
            if is_dicom(case.image):
                return replace(case, patient=decode(case.image).acquisition.subject_key)
    return case
