"""The two files that describe a whole cohort. Whoever changes one of its results renews them."""

import html
import json
import os
import re
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any
from urllib.parse import quote

from shadowlayer.cohort.table import (
    WIDE_SPREAD_PERCENTAGE_POINTS,
    Listing,
    breasts_of,
    is_cohort_table,
    read_listings,
    write_table,
)
from shadowlayer.core.file_names import INDEX_FILE, REPORT_FILE, TABLE_FILE
from shadowlayer.errors import InputError, OutputError
from shadowlayer.io.folders import keep_in_history, locked, survey
from shadowlayer.io.records import Origin, Record, sha256_of, states_work
from shadowlayer.io.staging import staged
from shadowlayer.readers.sources import Source
from shadowlayer.report.page import render

_OUR_TITLE = re.compile(rb"<title>Cohort of \d+ scans?: ShadowLayer report</title>")
_STATE = re.compile(rb'<meta name="shadowlayer-cohort" content="([^"]*)">')


@dataclass(frozen=True)
class CohortSummary:
    """What a cohort's table holds.

    Attributes:
        scans: How many rows it has.
        unlisted_work: The folders that hold a person's work and belong to no row.
        kept_table: The entry of the history that has the earlier table, if somebody had edited that.
    """

    scans: int
    unlisted_work: list[str]
    kept_table: Path | None


def check_cohort_files(output_dir: Path) -> None:
    """Make sure that writing a cohort would overwrite nothing of the user's.

    Args:
        output_dir: The output folder.

    Raises:
        OutputError: If it has a `cohort.csv` or an `index.html` that ShadowLayer did not write.
    """
    is_ours = {TABLE_FILE: is_cohort_table(output_dir / TABLE_FILE), INDEX_FILE: _state(output_dir) is not None}
    if theirs := [name for name in is_ours if os.path.lexists(output_dir / name) and not is_ours[name]]:
        raise OutputError(
            f"this run would overwrite your own {' and '.join(theirs)} in {output_dir}; choose another output folder"
        )


def listed_sources(output_dir: Path) -> dict[str, Path]:
    """Look up where the scans of a cohort were.

    Args:
        output_dir: The output folder.

    Returns:
        The path of each result's input by the name of its folder; none without a table.
    """
    listings = sorted(_listings(output_dir), key=lambda listing: listing.status not in ("failed", "pending"))
    return {listing.result: listing.source for listing in listings}


def renew_cohort(
    output_dir: Path,
    listings: Iterable[Listing] = (),
    *,
    skipped: Mapping[Path, str] | None = None,
    is_dropped: Callable[[Listing], bool] = lambda _: False,
    changing: str | None = None,
) -> CohortSummary | None:
    """Write a cohort's table and page from its results as they are now. The rows of other runs stay.

    Args:
        output_dir: The output folder.
        listings: The rows of this run.
        skipped: What this run's search left out, and why. Only a run that gives this begins a new cohort.
        is_dropped: Picks the earlier rows that this run has found not to belong to the cohort any more.
        changing: The name of a folder whose result is about to be replaced. Its row gets no figures.

    Returns:
        What the table holds; None if the folder is no cohort's.

    Raises:
        OutputError: If the files cannot be written, or are the user's own.
    """
    if skipped is None and not is_cohort_table(output_dir / TABLE_FILE):
        return None
    with locked(output_dir):
        check_cohort_files(output_dir)
        records = {folder.name: record for folder, record in survey(output_dir).items() if record["command"] == "parse"}
        if changing in records:
            records[changing]["stale"] = True
        earlier = [listing for listing in _listings(output_dir) if not is_dropped(listing)]
        scans = _with_records(earlier, list(listings), records)
        listed = {listing.result for listing, _ in scans if listing.place == _place_in(records.get(listing.result, {}))}
        unlisted_work = [name for name, record in records.items() if states_work(record) and name not in listed]
        state = _state(output_dir) or {}
        left_out = state.get("skipped", []) if skipped is None else [(path.name, why) for path, why in skipped.items()]
        table = output_dir / TABLE_FILE
        is_edited = table.exists() and sha256_of(table) != state.get("table_sha256")
        kept_table = keep_in_history(output_dir, [TABLE_FILE]) if is_edited else None
        _write(output_dir, scans, left_out, unlisted_work)
    return CohortSummary(len(scans), unlisted_work, kept_table)


def _with_records(
    earlier: list[Listing], fresh: list[Listing], records: Mapping[str, Record]
) -> list[tuple[Listing, Record]]:
    """Each row that still stands, in the order of the paths, with its record if that is not stale."""
    name_at = {_place_in(record): name for name, record in records.items()}
    fresh_sources = {listing.source for listing in fresh}
    by_place = {}
    for listing in earlier:
        if not listing.place and listing.source not in fresh_sources:  # A row of 0.4.0.
            place = _place_in(records.get(listing.result, {})) or Source(listing.source).digest[:16]
            listing = replace(listing, place=place)
        is_awaited = listing.status in ("failed", "pending") and os.path.lexists(listing.source)
        if listing.place and (listing.place in name_at or is_awaited):
            by_place[listing.place] = listing
    for listing in fresh:
        table = listing.table or (by_place[listing.place].table if listing.place in by_place else None)
        by_place[listing.place] = replace(listing, table=table)
    failed_now = {listing.place for listing in fresh if listing.status == "failed"}
    scans: list[tuple[Listing, Record]] = []
    for listing in sorted(by_place.values(), key=lambda listing: (listing.source, listing.place)):
        name = name_at.get(listing.place)
        record = records[name] if name else {}
        if not record or record.get("stale") or listing.place in failed_now:
            identity = listing.identity or Origin.of(record).stated
            listing = replace(listing, status="failed" if listing.error else "pending", identity=identity)
            record = {}
        scans.append((replace(listing, result=name or listing.result), record))
    return scans


def _write(output_dir: Path, scans: list[tuple[Listing, Record]], skipped: list, unlisted_work: list[str]) -> None:
    """Only the table has paths, whose folders may be named after people."""
    breasts = breasts_of(scans)
    by_urgency = sorted(breasts, key=lambda breast: breast.urgency)
    with staged(output_dir) as stage:
        write_table(stage / TABLE_FILE, breasts)
        page = render(
            "cohort.html",
            doubtful=[breast for breast in by_urgency if breast.is_doubtful],
            others=[breast for breast in by_urgency if not breast.is_doubtful],
            counts=Counter(row["status"] for breast in breasts for row in breast.rows),
            skipped=skipped,
            unlisted_work=unlisted_work,
            wide_spread=WIDE_SPREAD_PERCENTAGE_POINTS,
            report_of=lambda name: f"./{quote(os.fsencode(name))}/{REPORT_FILE}",
            state=json.dumps({"table_sha256": sha256_of(stage / TABLE_FILE), "skipped": skipped}),
        )
        (stage / INDEX_FILE).write_bytes(page.encode(errors="replace"))


def _place_in(record: Record) -> str:
    return Origin.of(record).place


def _listings(output_dir: Path) -> list[Listing]:
    with suppress(InputError):
        return read_listings(output_dir / TABLE_FILE)
    return []


def _state(output_dir: Path) -> dict[str, Any] | None:
    """What the page remembers for the next writer. None if there is no page, or it is the user's own."""
    with suppress(OSError, ValueError):
        page = (output_dir / INDEX_FILE).read_bytes()
        if _OUR_TITLE.search(page):
            state = _STATE.search(page)
            return json.loads(html.unescape(state[1].decode())) if state else {}
    return None
