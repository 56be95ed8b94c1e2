"""`findings.csv`: a row for each finding of one result."""

import csv
import re
from pathlib import Path
from typing import Any

import numpy as np

from shadowlayer.layers.findings import voxel_to_mm
from shadowlayer.layers.result import Result

COLUMNS = (
    *("name", "layer", "depth_mm", "to_muscle_mm", "to_nipple_mm", "clock_position"),
    *("painted_out", "volume_ml", "i", "j", "k"),
)
_FORMULA = re.compile(r"\s*[=+\-@]")


def finding_rows(result: Result) -> list[dict[str, Any]]:
    """Tabulate a result's findings.

    Args:
        result: The result.

    Returns:
        Plain JSON values by `COLUMNS`, whose last three are the voxel's index in the scan's file.
    """
    to_voxel = np.linalg.inv(voxel_to_mm(result.scan))
    rows = []
    for finding in result.findings:
        index = (to_voxel @ (*finding.point_mm, 1))[:3].round(2) + 0.0
        cells = {"layer": finding.layer and finding.layer.key, "painted_out": finding.is_painted_out}
        cells = vars(finding) | cells | dict(zip("ijk", index.tolist(), strict=True))
        rows.append({column: cells[column] for column in COLUMNS})
    return rows


def write_findings(path: Path, rows: list[dict[str, Any]]) -> None:
    """Write the table.

    Args:
        path: The CSV file.
        rows: From `finding_rows`.
    """
    with path.open("w", encoding="utf-8", errors="backslashreplace", newline="") as file:
        writer = csv.DictWriter(file, COLUMNS)
        writer.writeheader()
        writer.writerows({column: as_text(cell) for column, cell in row.items()} for row in rows)


def as_text(cell: object) -> object:
    """Keep a spreadsheet from running a cell that begins like a formula.

    Args:
        cell: Any value.

    Returns:
        Such text with a `'` in front, and anything else as it is.
    """
    return f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) else cell


def from_text(cell: str) -> str:
    """Undo `as_text`.

    Args:
        cell: As it was read.

    Returns:
        The text as it was given.
    """
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell, 1) else cell
