"""Finding the labelled scans in a folder or a datalist."""

import json
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from shadowlayer import load_result
from shadowlayer.errors import InputError
from shadowlayer.io.names import image_suffix, is_dicom, scan_name, scans_in
from shadowlayer.io.nrrd_writer import EXCLUDED_FILE, FIBROGLANDULAR_FILE, LAYERS_FILE
from shadowlayer.io.reader import decode
from shadowlayer.io.result_file import RESULT_FILE, holds_corrections
from shadowlayer.io.training_case import CASE_FILE
from shadowlayer.phantom.files import SCAN_FILE
from shadowlayer_monai.data.label_files import read_rows

_PAIRED_FOLDERS = (("imagesTr", "labelsTr"), ("images", "labels"), (".", "labels/final"))
_FACTS = {"patient": "(patient|subject)(id|no|number)?", "fold": "fold", "pixel_mm": "pixel(size)?mm"}
_LAYOUTS = f"folders with a {SCAN_FILE} and a {LAYERS_FILE}, imagesTr/ and labelsTr/, or a dataset.json"


@dataclass(frozen=True)
class Labelled:
    """The files of one labelled volume or picture. A saved result is both its `image` and its `labels`.

    Attributes:
        excluded: A mask of masses and implants, under which fibroglandular tissue is unknown.
        patient, fold: As a datalist, a table, a patient's folder or the case's own files state them, if one does.
        value_names: What a datalist calls each value of a plain label map.
        read_options: For `shadowlayer.read`.
    """

    name: str
    image: Path | None
    labels: Path | None
    fibroglandular: Path | None = None
    excluded: Path | None = None
    patient: str | None = None
    fold: int | None = None
    is_for_validation: bool = False
    value_names: Mapping[int, str] | None = None
    read_options: Mapping[str, Any] = field(default_factory=dict)

    @property
    def files(self) -> list[Path]:
        return [file for file in (self.image, self.labels, self.fibroglandular, self.excluded) if file]


def list_labelled(dataset: str | Path | None, **read_options: Any) -> list[Labelled]:
    """The cases of a folder or of a datalist's JSON file. A case that lacks a file is listed too, to be reported."""
    if dataset is None:
        return []
    path = Path(str(dataset))
    if not path.exists():
        raise InputError(f"{path} does not exist")
    folder = path if path.is_dir() else path.parent
    datalist = path / "dataset.json" if path.is_dir() else path
    cases = (
        _from_datalist(datalist) if datalist.exists() else _paired(folder) or _worked_on(list(_case_folders(folder)))
    )
    if not cases:
        raise InputError(f"there are no labelled scans in {path}; it should hold {_LAYOUTS}")
    if (folder / "cases.csv").exists():
        cases = _with_table(cases, folder / "cases.csv")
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


def _case_folders(root: Path) -> Iterator[Labelled]:
    """The root itself, the folders in it, and those one level down, where the upper folder is the patient."""
    for folder in (root, *sorted([*root.glob("[!.]*/"), *root.glob("[!.]*/[!.]*/")])):
        names = (SCAN_FILE, LAYERS_FILE, FIBROGLANDULAR_FILE, EXCLUDED_FILE, RESULT_FILE)
        scan, layers, gland, excluded, result = (folder / name if (folder / name).is_file() else None for name in names)
        parts = folder.relative_to(root).parts or (root.resolve().name,)
        files = (result, result, None, None) if result and not scan else (scan, layers, gland, excluded)
        if any(files):
            yield Labelled("/".join(parts), *files, patient=parts[0] if len(parts) > 1 else None)


def _worked_on(cases: list[Labelled]) -> list[Labelled]:
    """A cohort's results that nobody has corrected are no cases. If that is all of them, the check says so."""
    return [case for case in cases if not _is_untouched_result(case)] or cases


def _is_untouched_result(case: Labelled) -> bool:
    try:
        return case.image is not None and case.image.name == RESULT_FILE and not holds_corrections(case.image)
    except InputError:
        return False


def _paired(root: Path) -> list[Labelled]:
    """Images in one folder, and label files of the same names in another."""
    for images_name, labels_name in _PAIRED_FOLDERS:
        images = _by_name(scans_in(root / images_name))
        if images and (root / labels_name).is_dir():
            labels, glands = (
                _by_name([file for file in sorted((root / name).glob("[!.]*")) if image_suffix(file)])
                for name in (labels_name, "fibroglandular")
            )
            # nnU-Net ends an image's name with the number of its channel.
            images = {name if name in labels else name.removesuffix("_0000"): file for name, file in images.items()}
            # In MONAI Label's folder, a scan without labels is one that nobody has got to yet.
            names = labels if images_name == "." else images | labels
            return [Labelled(name, images.get(name), labels.get(name), glands.get(name)) for name in sorted(names)]
    return []


def _by_name(files: list[Path]) -> dict[str, Path]:
    named: dict[str, Path] = {}
    for file in files:
        if (other := named.setdefault(scan_name(file).removesuffix(".seg"), file)) != file:
            raise InputError(f"{other} and {file.name} are two files for one case; remove one")
    return named


def _from_datalist(file: Path) -> list[Labelled]:
    try:
        content = json.loads(file.read_bytes())
        content = {"training": content} if isinstance(content, list) else content
        entries = [(part, entry) for part in ("training", "validation") for entry in content.get(part, [])]
        cases = [_listed(entry, file, is_for_validation=part == "validation") for part, entry in entries]
        value_names = _value_names(content.get("labels", {}))
    except json.JSONDecodeError as error:
        raise InputError(f"{file} is not valid JSON: {error}") from error
    except (OSError, ValueError, TypeError, AttributeError) as error:
        raise InputError(f'{file} is not a datalist like {{"training": [{{"image": FILE, "label": FILE}}]}}') from error
    names = [case.name for case in cases]
    cases = [replace(case, name=str(case.image)) if names.count(case.name) > 1 else case for case in cases]
    return [replace(case, value_names=value_names) for case in cases or _paired(file.parent)]


def _listed(entry: Mapping[str, Any], datalist: Path, *, is_for_validation: bool) -> Labelled:
    def file(key: str) -> Path | None:
        (name,) = value if isinstance(value := entry.get(key), list) else [value]
        return datalist.parent / name.replace("\\", "/") if name else None

    image, labels = file("image"), file("label")
    named = image or labels or datalist
    name = named.parent.name if named.name in (SCAN_FILE, RESULT_FILE) else scan_name(named)
    case = Labelled(name, image, labels, file("fibroglandular"), is_for_validation=is_for_validation)
    return _described(case, entry, str(datalist))


def _value_names(labels: Mapping[str, Any]) -> dict[int, str] | None:
    """The Decathlon gives each value's name, and nnU-Net each name's value."""
    pairs = ((key, value) if key.isdecimal() else (value, key) for key, value in labels.items())
    return {int(value): str(name) for value, name in pairs} or None


def _with_table(cases: list[Labelled], table: Path) -> list[Labelled]:
    rows: dict[str, tuple[int, dict[str, str]]] = {}
    for line, row in read_rows(table, ("name",)):
        if rows.setdefault(row["name"], (line, row))[0] != line:
            raise InputError(f"{table}, line {line}: {row['name']!r} is listed twice")
    if missing := [case.name for case in cases if case.name not in rows]:
        raise InputError(f"{table} has no row for {', '.join(missing)}")
    if not _facts(rows[cases[0].name][1]):
        raise InputError(f"{table} needs one of the columns patient, fold and pixel_mm")
    return [_described(case, rows[case.name][1], f"{table}, line {rows[case.name][0]}") for case in cases]


def _facts(entry: Mapping[str, Any]) -> dict[str, str]:
    """By their usual spellings: a column of patients that was passed over would split a patient without a word."""
    return {
        fact: "" if value is None else str(value).strip()
        for key, value in entry.items()
        for fact, pattern in _FACTS.items()
        if re.fullmatch(pattern, re.sub("[^a-z]", "", key.lower()))
    }


def _described(case: Labelled, entry: Mapping[str, Any], source: str) -> Labelled:
    """Add what a datalist's entry or a table's row says of a case."""
    patient, fold, pixel_mm = (_facts(entry).get(fact, "") for fact in _FACTS)
    if fold and not fold.removesuffix(".0").isdecimal():
        raise InputError(f"{source}: the fold of {case.name} must be a whole number, not {fold!r}")
    spacing = pixel_mm.replace(",", ".") or entry.get("spacing")
    return replace(
        case,
        patient=patient or case.patient,
        fold=int(float(fold)) if fold else case.fold,
        read_options={"spacing": spacing} if spacing else case.read_options,
    )
