"""The tables in which users say more of their scans than the files do."""

import csv
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import zip_longest
from pathlib import Path
from typing import Any

from shadowlayer.errors import InputError, OptionError
from shadowlayer.readers.names import image_suffix
from shadowlayer.readers.spacing import parse_spacing

# By their usual spellings: a column of patients that was passed over would split a patient without a word.
_SPELLINGS = {
    "patient": "(patient|subject)(id|no|number|key)?",
    "study": "(study|visit)(id|no|number|key)?",
    "side": "side|laterality",
    "view": "view",
    "fold": "fold",
    "pixel_mm": "pixel(size|spacing)?mm",
    "spacing": "spacing(mm)?",
}
_SHOWN = 8


def read_rows(table: Path, columns: Sequence[str]) -> Iterator[tuple[int, dict[str, str]]]:
    """Each row that is not empty, with its line number."""
    try:
        with table.open(encoding="utf-8-sig", errors="surrogateescape", newline="") as file:
            lines = file.readlines()
        delimiter = max(",;\t", key=next(filter(str.strip, lines), "").count)
        reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
        rows = [(reader.line_num, [cell.strip() for cell in cells]) for cells in reader if "".join(cells).strip()]
    except OSError as error:
        raise InputError(f"cannot read {table}: {error.strerror}") from error
    except csv.Error:
        rows = []
    header = [cell.lower() for cell in rows[0][1]] if rows else []
    if not set(columns) <= set(header):
        raise InputError(f"{table} must be a CSV file in UTF-8, and begin with the columns {', '.join(columns)}")
    for line, cells in rows[1:]:
        if any(cells[len(header) :]):
            raise InputError(f"{table}, line {line}: more cells than columns; quote a cell that has a comma")
        yield line, dict(zip_longest(header, cells, fillvalue=""))


@dataclass(frozen=True)
class CaseMetadata:
    """What a table's row or a datalist's entry says of one scan: each fact that it has a column for, as text."""

    where: str
    cells: Mapping[str, str]

    @classmethod
    def of(cls, entry: Mapping[str, Any], where: str) -> "CaseMetadata":
        cells = {
            fact: "" if value is None else ",".join(map(str, value)) if isinstance(value, list) else str(value).strip()
            for key, value in entry.items()
            for fact, pattern in _SPELLINGS.items()
            if re.fullmatch(pattern, re.sub("[^a-z]", "", key.lower()))
        }
        return cls(where, cells)

    def text(self, fact: str) -> str | None:
        return self.cells.get(fact) or None

    @property
    def fold(self) -> int | None:
        if (text := self.text("fold")) is None:
            return None
        if not (number := re.fullmatch(r"(\d+)([.,]0*)?", text)):
            raise InputError(f"{self.where}: the fold must be a whole number, not {text!r}")
        return int(number[1])

    @property
    def side(self) -> str | None:
        if (text := self.text("side")) is None:
            return None
        if text.lower() not in ("left", "l", "right", "r"):
            raise InputError(f"{self.where}: the side must be left, right, L or R, not {text!r}")
        return "left" if text[0] in "lL" else "right"

    @property
    def spacing(self) -> tuple[float, ...] | None:
        pixel_mm = self.cells.get("pixel_mm", "")
        text = (pixel_mm if "." in pixel_mm else pixel_mm.replace(",", ".")) or self.text("spacing")
        try:
            return parse_spacing(text) if text else None
        except OptionError as error:
            given = pixel_mm or text
            raise InputError(f"{self.where}: a spacing is in mm, like 0.08 or 0.2 0.073 0.48, not {given!r}") from error


def read_facts(table: Path, *, useful: Sequence[str] = ()) -> dict[str, CaseMetadata]:
    """By the column `name`, less any image suffix. The table must have a column for one of the `useful` facts."""
    rows: dict[str, CaseMetadata] = {}
    for line, row in read_rows(table, ("name",)):
        name, facts = bare_name(row["name"]), CaseMetadata.of(row, f"{table}, line {line}")
        if useful and not set(useful) & set(facts.cells):
            raise InputError(f"{table} needs one of the columns {', '.join(useful)}")
        if name and rows.setdefault(name, facts) is not facts:
            raise InputError(f"{facts.where}: {row['name']!r} is listed twice")
    return rows


def facts_of(names: Sequence[str], table: Path, *, useful: Sequence[str]) -> list[CaseMetadata]:
    """A row for each name. The table may have more."""
    rows = read_facts(table, useful=useful)
    if missing := [name for name in names if bare_name(name) not in rows]:
        raise InputError(f"{table} has no row for {some_of(missing)}")
    return [rows[bare_name(name)] for name in names]


def bare_name(name: str) -> str:
    """A name or a path as it is matched: with forward slashes, and less any image suffix."""
    name = name.replace("\\", "/").removeprefix("./").rstrip("/")
    return name[: len(name) - len(image_suffix(Path(name)) or "")]


def some_of(names: Sequence[str]) -> str:
    return ", ".join(names[:_SHOWN]) + (f" and {len(names) - _SHOWN} more" if len(names) > _SHOWN else "")
