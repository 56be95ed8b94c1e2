"""The cases of a JSON datalist, as the Decathlon, nnU-Net and MONAI write them."""

import json
from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from shadowlayer.errors import InputError
from shadowlayer.training_api import RESULT_FILE, SCAN_FILE, CaseMetadata, scan_name
from shadowlayer_monai.data.case_files import CaseFiles
from shadowlayer_monai.data.layouts import paired_cases


def listed_cases(file: Path) -> list[CaseFiles]:
    """Read a datalist.

    Args:
        file: The JSON file. Its paths start at its own folder.

    Returns:
        Its `training` and `validation` cases or, if it lists none, as nnU-Net's does not, those of its folder.

    Raises:
        InputError: It is not a datalist.
    """
    try:
        content = json.loads(file.read_bytes(), parse_float=_number)
        content = {"training": content} if isinstance(content, list) else content
        entries = [(part, entry) for part in ("training", "validation") for entry in content.get(part, [])]
        cases = [_listed(entry, file, is_for_validation=part == "validation") for part, entry in entries]
        value_names = _value_names(content.get("labels", {}), file)
    except json.JSONDecodeError as error:
        raise InputError(f"{file} is not valid JSON: {error}") from error
    except (OSError, ValueError, TypeError, AttributeError) as error:
        raise InputError(f'{file} is not a datalist like {{"training": [{{"image": FILE, "label": FILE}}]}}') from error
    names = Counter(case.name for case in cases)
    cases = [replace(case, name=str(case.image)) if names[case.name] > 1 else case for case in cases]
    return [replace(case, value_names=value_names) for case in cases or paired_cases(file.parent)]


def _listed(entry: Mapping[str, Any], datalist: Path, *, is_for_validation: bool) -> CaseFiles:
    def file(key: str) -> Path | None:
        (name,) = value if isinstance(value := entry.get(key), list) else [value]
        return datalist.parent / name.replace("\\", "/") if name else None

    image = file("image")
    labels = file("label")
    named = image or labels or datalist
    name = named.parent.name if named.name in (SCAN_FILE, RESULT_FILE) else scan_name(named)
    case = CaseFiles(name, image, labels, file("fibroglandular"), is_for_validation=is_for_validation)
    return case.with_metadata(CaseMetadata.of(entry, f"{datalist}, {name}"))


def _number(text: str) -> int | float:
    """Data frames write a column of whole numbers as 7.0 once it has a gap, and that is still patient 7."""
    return int(number) if (number := float(text)).is_integer() else number


def _value_names(labels: Mapping[str, Any], datalist: Path) -> dict[int, str] | None:
    """The Decathlon gives each value's name, and nnU-Net each name's value."""
    names = {}
    for key, entry in labels.items():
        value, name = (key, entry) if key.isdecimal() else (entry, key)
        if not str(value).isdecimal():
            raise InputError(f"{datalist}: each of its labels pairs a name with one whole number, unlike {key!r}")
        names[int(value)] = str(name)
    return names or None
