"""Bringing a result into line with the verdict and the mask in its row of the user's table."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from shadowlayer.cohort.manifest import ManifestEntry
from shadowlayer.core.geometry import Geometry
from shadowlayer.corrections.paint import Paint
from shadowlayer.io.identity import MASK_NOT_APPLIED, with_mask
from shadowlayer.io.records import Origin, Record
from shadowlayer.layers.annotations import ACCEPTED, Annotations, Verdict
from shadowlayer.layers.result import Result


def new_verdict(row: ManifestEntry | None, record: Record) -> Verdict | None:
    """Find what a row says anew. An unchanged row is no new verdict, whatever became of the figures.

    Args:
        row: The scan's row; None without a table.
        record: That of its result.

    Returns:
        The row's verdict, if the result has not taken that yet.
    """
    return _if_new(row, Annotations(_verdicts_in(record)))


def was_given(row: ManifestEntry | None, record: Record) -> bool:
    """Tell whether a result has ever taken a row's verdict.

    Args:
        row: Any row; None without a table.
        record: That of the result.

    Returns:
        Whether a table gave it the same verdict, reader and reason.
    """
    return any(row and row.verdict == verdict for verdict in _verdicts_in(record) if verdict.source == "table")


def has_new_mask(row: ManifestEntry | None, origin: Origin) -> bool:
    """Tell whether a row's mask was added, changed or removed.

    Args:
        row: The scan's row; None without a table.
        origin: That of its result.

    Returns:
        Whether the result has another.
    """
    return bool(row and row.mask and row.mask.content != origin.mask)


def with_row(
    result: Result,
    origin: Origin,
    row: ManifestEntry | None,
    *,
    redo: bool,
    judged: str | None = None,
    is_unseen: bool = False,
) -> tuple[Result, Origin]:
    """Take over a row's mask, and then its verdict.

    Args:
        result: The scan's result.
        origin: Its origin.
        row: Its row; None without a table.
        redo: Whether a changed mask may change accepted figures.
        judged: The digest of what the row's reader saw, where that is known to be another result.
        is_unseen: Whether the result was only just made.

    Returns:
        The result, which is the same object if nothing has changed, and its origin.

    Raises:
        InputError: If the mask cannot be read, or does not lie on the scan.
    """
    verdict = _if_new(row, result.annotations)
    if row and row.mask and has_new_mask(row, origin):
        mask = _read_mask(row.mask.path, result.scan.geometry) if row.mask.path else Paint()
        result = with_mask(result, mask, even_if_accepted=redo or bool(verdict and _is_table_alone(result)))
        if all(flag.code != MASK_NOT_APPLIED for flag in result.scan.flags):
            origin = replace(origin, mask=row.mask.content)
    if verdict:
        verdict = replace(verdict, figures=result.digest if judged is None else judged, is_unseen=is_unseen)
        result = result.with_annotations(result.annotations.with_verdict(verdict))
    return result, origin


def _verdicts_in(record: Record) -> tuple[Verdict, ...]:
    return tuple(Verdict(**entries) for entries in record.get("verdicts", ()))


def _if_new(row: ManifestEntry | None, annotations: Annotations) -> Verdict | None:
    return row.verdict if row and row.verdict != annotations.last_verdict("table") else None


def _is_table_alone(result: Result) -> bool:
    """Whether no acceptance would be left to protect once the table's own is replaced."""
    direct = result.annotations.last_verdict("direct")
    return direct.decision != ACCEPTED or direct.figures != result.digest


def _read_mask(file: Path, geometry: Geometry) -> Paint:
    from shadowlayer.readers.label_files import read_regions  # It loads SimpleITK, which DICOM does without.

    frames = zip(*map(geometry.beam_view, read_regions(file, geometry.grid)), strict=True)
    return Paint().with_frames(enumerate(np.any(planes, axis=0).view(np.uint8) for planes in frames))
