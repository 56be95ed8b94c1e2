"""A row for each scan, with the views of one breast together."""

import csv
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from shadowlayer.cohort.jobs import ParseJob
from shadowlayer.cohort.outcomes import Outcome
from shadowlayer.core.labels import Layer
from shadowlayer.io.folders import read_record

FORMAT_VERSION = 1
WIDE_SPREAD_POINTS = 10.0
_IDENTITY = ("subject_key", "study_key", "side", "view")
_FIGURES = ("density_percent", "parenchyma_percent", "breast_volume_ml", "fibroglandular_volume_ml")
_QUALITY = ("excluded_percent", "shadowed_percent", "uncertainty_mm", "corrected")
_PER_LAYER = {f"{layer.key}_volume_ml": ("layer_volumes_ml", layer.key) for layer in Layer} | {
    f"{layer.key}_thickness_mm": ("layer_thickness_mm", layer.key) for layer in list(Layer)[:-1]
}
_OF_THE_BREAST = ("breast_views", "breast_density_spread")
_LAST = ("warnings", "error", "model_version", "model_sha256", "format_version")
COLUMNS = ("source", "result", "status", *_IDENTITY, *_FIGURES, *_OF_THE_BREAST, *_PER_LAYER, *_QUALITY, *_LAST)
_STATUSES = ("failed", "pending", "withheld", "done")

Row = dict[str, Any]


@dataclass(frozen=True)
class Breast:
    """The scans of one side of one subject in one study, or a scan that cannot be paired. Views overlap: never add."""

    rows: list[Row]

    @property
    def densities(self) -> list[float]:
        return [row["density_percent"] for row in self.rows if row["density_percent"] is not None]

    @property
    def spread(self) -> float | None:
        """The highest density less the lowest, in points."""
        return round(max(self.densities) - min(self.densities), 2) if len(self.densities) > 1 else None

    @property
    def views_disagree(self) -> bool:
        return (self.spread or 0) > WIDE_SPREAD_POINTS

    @property
    def is_doubtful(self) -> bool:
        return self.views_disagree or any(row["status"] != "done" or _doubts(row) for row in self.rows)

    @property
    def urgency(self) -> tuple[float, ...]:
        """Lowest for the breast to look at first."""
        return (
            min(_STATUSES.index(row["status"]) for row in self.rows),
            not self.views_disagree,
            -max(map(_doubts, self.rows)),
            -max(row["uncertainty_mm"] or 0 for row in self.rows),
        )


def breasts_of(outcomes: Iterable[tuple[ParseJob, Outcome | None]]) -> list[Breast]:
    """In the order of the inputs. No outcome means that the job is still to be done."""
    groups = defaultdict(list)
    originals: dict[object, str] = {}
    for job, outcome in outcomes:
        record = read_record(job.folder) if outcome and not outcome.error else {}
        row = _row(job, outcome, record)
        # The checksum is short, so a copy must also have the same figures.
        content = [record.get(key) for key in ("source_checksum", "excluded_percent", "uncertainty_mm")]
        if content[0] and (original := originals.setdefault(tuple(content), row["result"])) != row["result"]:
            row["warnings"] = (f"This is a copy of {original}: count only one.", *row["warnings"])
        is_known = row["side"] and (row["subject_key"] or row["study_key"])
        groups[(row["subject_key"], row["study_key"], row["side"]) if is_known else row["result"]].append(row)
    return [Breast(rows) for rows in groups.values()]


def write_table(path: Path, breasts: Iterable[Breast]) -> None:
    with path.open("w", encoding="utf-8", errors="backslashreplace", newline="") as file:
        writer = csv.DictWriter(file, COLUMNS)
        writer.writeheader()
        for breast in breasts:
            shared = {"breast_views": len(breast.rows), "breast_density_spread": breast.spread}
            for row in breast.rows:
                cells = {**row, **shared, "warnings": " ".join(row["warnings"])}
                writer.writerow({column: _as_text(cell) for column, cell in cells.items()})


def _row(job: ParseJob, outcome: Outcome | None, record: Mapping[str, Any]) -> Row:
    """A scan that failed gets no figures, even where a stale result has them."""
    status = "pending" if outcome is None else "failed"
    if outcome and not outcome.error:
        status = "withheld" if record.get("density_percent") is None else "done"
    return {
        "source": str(job.source.path.absolute()),
        "result": job.folder.name,
        "status": status,
        **{key: record.get(key) for key in (*_IDENTITY, *_FIGURES, *_QUALITY)},
        **job.identity,
        **{column: (record.get(key) or {}).get(layer) for column, (key, layer) in _PER_LAYER.items()},
        "warnings": outcome.notes if outcome else (),
        "error": outcome.error if outcome else None,
        **{f"model_{key}": record.get("model", {}).get(key) for key in ("version", "sha256")},
        "format_version": FORMAT_VERSION,
    }


def _doubts(row: Row) -> int:
    """A person has already looked at a corrected scan."""
    return 0 if row["corrected"] else len(row["warnings"])


def _as_text(cell: object) -> object:
    """Spreadsheets run a cell that begins like a formula."""
    return f"'{cell}" if isinstance(cell, str) and cell.lstrip().startswith(tuple("=+-@")) else cell
