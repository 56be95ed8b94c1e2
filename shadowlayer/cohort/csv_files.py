"""How the cohort's tables are written, so that a spreadsheet runs none of their text."""

import csv
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from shadowlayer.cohort.user_tables import read_rows
from shadowlayer.errors import InputError

_FORMULA = re.compile(r"(?!-\d+([.,]\d+)?\Z)\s*[=+\-@]")
"""A negative number is none."""


def write_csv(path: Path, columns: Sequence[str], rows: Sequence[Mapping[str, object]]) -> None:
    """Write a table in UTF-8.

    Args:
        path: The file.
        columns: Its first columns. Any others that a row has follow them.
        rows: The cells by their columns. None gives an empty cell.
    """
    header = list(dict.fromkeys([*columns, *(column for row in rows for column in row)]))
    with path.open("w", encoding="utf-8", errors="backslashreplace", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(map(_guarded, header))
        writer.writerows(map(_guarded, map(row.get, header)) for row in rows)


def has_columns(table: Path, columns: Sequence[str]) -> bool:
    """Tell a table by its header.

    Args:
        table: Any path.
        columns: The telling columns.

    Returns:
        Whether it is a CSV file with all of them.
    """
    with suppress(InputError):
        next(read_rows(table, columns), None)
        return True
    return False


def unguarded(cell: str) -> str:
    """Read a cell back.

    Args:
        cell: As `write_csv` wrote it.

    Returns:
        Its text, less the mark that kept it from being a formula.
    """
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell, 1) else cell


def _guarded(cell: object) -> object:
    return f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) else cell
