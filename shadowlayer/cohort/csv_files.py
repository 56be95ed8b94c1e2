"""How the cohort's tables are written, so that a spreadsheet runs none of their text."""

import csv
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from shadowlayer.cohort.user_tables import read_rows
from shadowlayer.errors import InputError
from shadowlayer.io.findings_table import as_text

_NEGATIVE_NUMBER = re.compile(r"-\d+([.,]\d+)?")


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


def _guarded(cell: object) -> object:
    """The user's own numbers arrive as text, and must stay numbers."""
    return cell if isinstance(cell, str) and _NEGATIVE_NUMBER.fullmatch(cell) else as_text(cell)
