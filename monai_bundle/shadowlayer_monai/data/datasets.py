"""Finding the labelled scans in a folder or a datalist."""

import json
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from shadowlayer.errors import InputError
from shadowlayer.training_api import (
    CASE_FILE,
    LAYERS_FILE,
    RESULT_FILE,
    SCAN_FILE,
    decode,
    facts_of,
    is_dicom,
    load_scan,
)
from shadowlayer_monai.data.case_files import CaseFiles
from shadowlayer_monai.data.datalists import listed_cases
from shadowlayer_monai.data.layouts import LAYOUTS, cases_in

_TABLE_FILE = "cases.csv"
_PHANTOM_FILE = "truth.json"


def list_labelled(dataset: str | Path | None, **read_options: Any) -> list[CaseFiles]:
    """List the cases of a dataset, with what its table and their own files say of them.

    Args:
        dataset: A folder, a datalist's JSON file, or None for no cases.
        **read_options: For `shadowlayer.read`, where a case has none of its own.

    Returns:
        The cases. One that lacks a file is listed too, so that the check of the data can report it.

    Raises:
        InputError: There are no cases, or the datalist or `cases.csv` cannot be read.
    """
    if dataset is None:
        return []
    folder, datalist = locate(dataset)
    cases = listed_cases(datalist) if datalist.exists() else _results_before_folders(cases_in(folder))
    if not cases:
        raise InputError(f"there are no labelled scans in {dataset}; it should hold {LAYOUTS}")
    cases = with_table(cases, folder)
    given = {name: value for name, value in read_options.items() if value is not None}
    return [replace(case, read_options={**given, **case.read_options}) for case in map(with_own_metadata, cases)]


def locate(dataset: str | Path) -> tuple[Path, Path]:
    """Find a dataset's folder and its datalist.

    Args:
        dataset: A folder, or a datalist's JSON file.

    Returns:
        The folder, and the datalist's file, which a folder need not have.

    Raises:
        InputError: The dataset does not exist.
    """
    path = Path(str(dataset))
    if not path.exists():
        raise InputError(f"{path} does not exist")
    return (path, _in_any_case(path, "dataset.json")) if path.is_dir() else (path.parent, path)


def _in_any_case(folder: Path, name: str) -> Path:
    """Windows and macOS find `Cases.CSV` under our name, so Linux must not pass it over."""
    return next((file for file in sorted(folder.glob("*")) if file.name.lower() == name), folder / name)


def _results_before_folders(cases: list[CaseFiles]) -> list[CaseFiles]:
    """A folder whose results carry their own subjects is a cohort's, and names no patient."""
    cohorts = {case.patient for case in cases if case.patient and _subject_in(case.files[0].with_name(RESULT_FILE))}
    return [replace(case, patient=None) if case.patient in cohorts else case for case in cases]


def with_table(cases: list[CaseFiles], folder: Path) -> list[CaseFiles]:
    """Add what a folder's `cases.csv` says, if it has one.

    Args:
        cases: The folder's cases.
        folder: The folder.

    Returns:
        The cases, in the same order.

    Raises:
        InputError: The table cannot be read, or lacks a case.
    """
    table = _in_any_case(folder, _TABLE_FILE)
    if not table.exists():
        return cases
    useful = ("patient", "fold", "pixel_mm", "spacing")
    rows = facts_of([case.name for case in cases], table, useful=useful)
    return [case.with_metadata(row) for case, row in zip(cases, rows, strict=True)]


def with_own_metadata(case: CaseFiles) -> CaseFiles:
    """Add what a case's own files say: those that ShadowLayer wrote beside it, or its DICOM header.

    Args:
        case: The case.

    Returns:
        A copy with its patient, unless that is stated already, its depth axis, and whether its labels are complete.
    """
    if case.image is None:
        return case
    if case.image.name not in (SCAN_FILE, RESULT_FILE):
        return replace(case, patient=case.patient or _subject_in(case.image))
    folder = case.image.parent
    note = _read_json(folder / CASE_FILE)
    phantom = _read_json(folder / _PHANTOM_FILE)
    # Only what ShadowLayer writes has a version: a user may well write a case.json to name a patient.
    is_ours = "format_version" in note | phantom or (folder / RESULT_FILE).exists()
    options = {"depth_axis": note["depth_axis"]} if note.get("depth_axis") else {}
    simulated = f"phantom-{phantom['seed']:04}" if phantom.get("simulated") and "seed" in phantom else None
    patient = case.patient or note.get("patient") or _subject_in(folder / RESULT_FILE) or simulated
    return replace(
        case,
        patient=str(patient) if patient else None,
        is_complete=is_ours and case.labels in (folder / LAYERS_FILE, folder / RESULT_FILE),
        read_options={**options, **case.read_options},
    )


def _read_json(file: Path) -> dict[str, Any]:
    try:
        return {**json.loads(file.read_bytes())} if file.exists() else {}
    except (OSError, ValueError, TypeError) as error:
        raise InputError(f"{file} is damaged") from error


def _subject_in(file: Path) -> str | None:
    """Whose scan a saved result or a DICOM file says that it is."""
    with suppress(InputError):  # The check of the data reports it, with all else.
        if file.name == RESULT_FILE and file.exists():
            return load_scan(file).acquisition.subject_key
        if is_dicom(file):
            return decode(file).acquisition.subject_key
    return None
