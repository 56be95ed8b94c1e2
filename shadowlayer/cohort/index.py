"""The two files that describe a whole cohort."""

from collections import Counter
from collections.abc import Iterable, Mapping
from os import fsencode
from pathlib import Path
from urllib.parse import quote

from shadowlayer.cohort.jobs import ParseJob
from shadowlayer.cohort.outcomes import Outcome
from shadowlayer.cohort.table import WIDE_SPREAD_POINTS, breasts_of, write_table
from shadowlayer.core.file_names import INDEX_FILE, REPORT_FILE, TABLE_FILE
from shadowlayer.io.staging import staged
from shadowlayer.report.page import render


def write_cohort(
    output_dir: Path, outcomes: Iterable[tuple[ParseJob, Outcome | None]], skipped: Mapping[Path, str]
) -> None:
    """Only the table has paths, whose folders may be named after people."""
    breasts = breasts_of(outcomes)
    by_urgency = sorted(breasts, key=lambda breast: breast.urgency)
    page = render(
        "cohort.html",
        doubtful=[breast for breast in by_urgency if breast.is_doubtful],
        others=[breast for breast in by_urgency if not breast.is_doubtful],
        counts=Counter(row["status"] for breast in breasts for row in breast.rows),
        skipped=[(path.name, reason) for path, reason in skipped.items()],
        wide_spread=WIDE_SPREAD_POINTS,
        report_of=lambda row: f"./{quote(fsencode(row['result']))}/{REPORT_FILE}",
    )
    with staged(output_dir) as stage:
        write_table(stage / TABLE_FILE, breasts)
        (stage / INDEX_FILE).write_bytes(page.encode(errors="replace"))
