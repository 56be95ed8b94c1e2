"""`cohort.csv`: a row for each scan, with the views of one breast together.

The table is the only place that has the inputs' paths, so each run reads its rows back. It never reads a figure back:
those always come from the results' own records.
"""

import csv
import os
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from shadowlayer.cohort.user_tables import read_rows
from shadowlayer.core.flags import Flag
from shadowlayer.core.labels import Layer
from shadowlayer.errors import InputError
from shadowlayer.io.identity import IDENTITY
from shadowlayer.io.records import Origin, Record, states_work

FORMAT_VERSION = 2
WIDE_SPREAD_PERCENTAGE_POINTS = 10.0
"""Views of one breast whose densities differ by more are listed first. Set by eye."""

_INTERVAL = ("density_low_percent", "density_high_percent")
_FIGURES = ("density_percent", "parenchyma_percent", "breast_volume_ml", "fibroglandular_volume_ml")
_QUALITY = ("excluded_percent", "shadowed_percent", "uncertainty_mm", "corrected")
_PER_LAYER = {f"{layer.key}_volume_ml": ("layer_volumes_ml", layer.key) for layer in Layer} | {
    f"{layer.key}_thickness_mm": ("layer_thickness_mm", layer.key) for layer in list(Layer)[:-1]
}
COLUMNS = (
    *("source", "result", "status"),
    *IDENTITY,
    *_FIGURES,
    *("breast_views", "breast_density_spread"),
    *_PER_LAYER,
    *_QUALITY,
    *("warnings", "error", "model_version", "model_sha256", "format_version"),
    *_INTERVAL,
    *("flags", "table", "source_key"),
)
_STATUSES = ("failed", "pending", "withheld", "done")
_TELLING_COLUMNS = ("source", "result", "status", "model_sha256", "format_version")
_LISTED_COLUMNS = ("source", "source_key", "result", "status", "error", "table")
_FORMULA = re.compile(r"\s*[=+\-@]")
_KEY_PREFIX = "p"
"""It keeps spreadsheets from reading a key such as 12345e6789012345 as a number."""

Row = dict[str, Any]


@dataclass(frozen=True)
class Listing:
    """What a row says that no result's folder does.

    Attributes:
        source: The input's absolute path.
        place: The digest of that path, by which the row finds its result. Empty in a table of 0.4.0.
        result: The name of the result's folder, or of the one that is meant for it.
        status: `"pending"`, `"failed"`, or anything else for a scan that is done.
        error: Why it failed.
        table: The name of the user's table that listed it.
        identity: The subject, study, side and view, for as long as there is no result to tell.
        columns: The other cells of the user's table, by their headers. None in a run without a table.
    """

    source: Path
    place: str
    result: str
    status: str
    error: str | None = None
    table: str | None = None
    identity: Mapping[str, str] = field(default_factory=dict)
    columns: Mapping[str, str] | None = None


@dataclass(frozen=True)
class Breast:
    """The scans of one side of one subject in one study, or a scan that cannot be paired.

    Attributes:
        rows: One for each view. Views overlap, so their volumes are never added.
    """

    rows: list[Row]

    @property
    def densities(self) -> list[float]:
        """The densities of the views that have one, in percent."""
        return [row["density_percent"] for row in self.rows if row["density_percent"] is not None]

    @property
    def spread(self) -> float | None:
        """The highest density less the lowest, in percentage points; None with fewer than two."""
        return round(max(self.densities) - min(self.densities), 2) if len(self.densities) > 1 else None

    @property
    def views_disagree(self) -> bool:
        """Whether the spread is wide."""
        return (self.spread or 0) > WIDE_SPREAD_PERCENTAGE_POINTS

    @property
    def is_doubtful(self) -> bool:
        """Whether a person should look at it."""
        return self.views_disagree or any(row["status"] != "done" or _count_warnings(row) for row in self.rows)

    @property
    def urgency(self) -> tuple[float, ...]:
        """A key that is lowest for the breast to look at first."""
        return (
            min(_STATUSES.index(row["status"]) for row in self.rows),
            not self.views_disagree,
            -max(map(_count_warnings, self.rows)),
            -max(row["uncertainty_mm"] or 0 for row in self.rows),
        )


def is_cohort_table(table: Path) -> bool:
    """Tell by its header whether ShadowLayer wrote a table.

    Args:
        table: Any path.

    Returns:
        Whether it is a cohort's table.
    """
    with suppress(InputError):
        next(read_rows(table, _TELLING_COLUMNS), None)
        return True
    return False


def read_listings(table: Path) -> list[Listing]:
    """Read back the rows of a cohort's table.

    Args:
        table: A `cohort.csv` of this release or of 0.4.0, even one that a spreadsheet has saved again.

    Returns:
        Its rows.

    Raises:
        InputError: If the file is no such table.
    """
    listings = []
    for _, cells in read_rows(table, _TELLING_COLUMNS):
        row = {column: _from_text(cells.get(column, "")) for column in (*_LISTED_COLUMNS, *IDENTITY)}
        place = row["source_key"].removeprefix(_KEY_PREFIX)
        identity = {key: row[key] for key in IDENTITY if row[key]}
        listings.append(
            Listing(Path(row["source"]), place, row["result"], row["status"], row["error"], row["table"], identity)
        )
    return listings


def breasts_of(scans: Iterable[tuple[Listing, Record]]) -> list[Breast]:
    """Make the rows of a cohort, and group them.

    Args:
        scans: Each scan's listing, and its result's record, which is empty unless it is done.

    Returns:
        The breasts, in the order of their first scans.
    """
    scans = list(scans)
    models = Counter(record["model"]["sha256"] for _, record in scans if record and not states_work(record))
    originals: dict[str, str] = {}
    groups = defaultdict(list)
    for listing, record in scans:
        origin = Origin.of(record)
        flags = []
        if origin.content and (original := originals.setdefault(origin.content, listing.result)) != listing.result:
            flags.append(Flag("copy", f"This is a copy of {original}: count only one."))
        if record and models and record["model"]["sha256"] != models.most_common(1)[0][0]:
            flags.append(Flag("other_model", "Most automatic results come from another model."))
        if origin.is_read_otherwise:
            flags.append(
                Flag("other_options", "It keeps the spacing, depth axis and probe that it was corrected with.")
            )
        if record and not os.path.lexists(listing.source):
            flags.append(Flag("source_missing", "Its scan is no longer where it was."))
        row = _row(listing, record, flags)
        is_known = row["side"] and (row["subject_key"] or row["study_key"])
        groups[(row["subject_key"], row["study_key"], row["side"]) if is_known else listing.place].append(row)
    return [Breast(rows) for rows in groups.values()]


def write_table(path: Path, breasts: Iterable[Breast]) -> None:
    """Write a cohort's table.

    Args:
        path: The CSV file.
        breasts: Its rows.
    """
    with path.open("w", encoding="utf-8", errors="backslashreplace", newline="") as file:
        writer = csv.DictWriter(file, COLUMNS)
        writer.writeheader()
        for breast in breasts:
            shared = {"breast_views": len(breast.rows), "breast_density_spread": breast.spread}
            for row in breast.rows:
                cells = {**row, **shared, **{key: " ".join(row[key]) for key in ("warnings", "flags")}}
                writer.writerow({column: _as_text(cell) for column, cell in cells.items()})


def _row(listing: Listing, record: Record, flags: list[Flag]) -> Row:
    status = listing.status
    if record:
        status = "withheld" if record.get("density_percent") is None else "done"
    # The results of 0.4.0 lack what the user's table said, which only their rows had.
    stated = {} if "origin" in record and Origin.of(record).options else listing.identity
    return {
        "source": str(listing.source),
        "result": listing.result,
        "status": status,
        **{key: record.get(key) for key in (*IDENTITY, *_FIGURES, *_QUALITY)},
        **stated,
        **dict(zip(_INTERVAL, record.get("density_interval_percent") or (None, None), strict=True)),
        **{column: (record.get(key) or {}).get(layer) for column, (key, layer) in _PER_LAYER.items()},
        "warnings": (*(flag.message for flag in flags), *record.get("warnings", ())),
        "flags": (*(flag.code for flag in flags), *record.get("flags", ())),
        "error": listing.error if status == "failed" else None,
        **{f"model_{key}": record.get("model", {}).get(key) for key in ("version", "sha256")},
        "format_version": FORMAT_VERSION,
        "table": listing.table,
        "source_key": _KEY_PREFIX + listing.place,
    }


def _count_warnings(row: Row) -> int:
    """A person has already looked at a corrected scan, but may not know how it stands in its cohort."""
    if not row["corrected"]:
        return len(row["warnings"])
    return len({"copy", "other_model", "other_options", "source_missing", "side_conflict"}.intersection(row["flags"]))


def _as_text(cell: object) -> object:
    """Spreadsheets run a cell that begins like a formula."""
    return f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) else cell


def _from_text(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell, 1) else cell
