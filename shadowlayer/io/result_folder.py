"""The files of `parse`."""

import shutil
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from shadowlayer.core.file_names import (
    EXCLUDED_FILE,
    FIBROGLANDULAR_FILE,
    FINDINGS_FILE,
    INDEX_FILE,
    LAYERS_FILE,
    REPORT_FILE,
    RESULT_FILE,
    TABLE_FILE,
    THUMBNAIL_FILE,
)
from shadowlayer.core.segments import EXCLUDED_SEGMENT, FIBROGLANDULAR_SEGMENT, LAYER_SEGMENTS
from shadowlayer.core.slabs import in_pieces
from shadowlayer.corrections.record import Corrections, is_same_image
from shadowlayer.errors import InputError
from shadowlayer.inference.grid import WorkingScan
from shadowlayer.io.findings_table import finding_rows, write_findings
from shadowlayer.io.folders import folder_names, is_free, locked, publish, write_report
from shadowlayer.io.identity import IDENTITY, MASK_NOT_APPLIED, with_identity_of, with_mask
from shadowlayer.io.nifti_writer import write_nifti_labels
from shadowlayer.io.nrrd_writer import write_segmentation
from shadowlayer.io.records import Origin, Record, has_its_files, read_record, written_files
from shadowlayer.io.result_file import has_first_preview, load_result, write_result
from shadowlayer.layers.annotations import Verdict
from shadowlayer.layers.map_blocks import MapBlocks
from shadowlayer.layers.result import Result
from shadowlayer.readers import names
from shadowlayer.readers.sources import Source
from shadowlayer.report.layers import render_report
from shadowlayer.report.thumbnail import render_thumbnail

if TYPE_CHECKING:
    from shadowlayer.io.dicom.writer import DicomWriter

_UNKNOWN_MASK = "unknown"
"""No file has this digest, so the next run with a table compares the mask itself."""


def save_result(
    result: Result,
    folder: Path,
    *,
    nifti: bool = False,
    dicom: str | Path | Source | None = None,
    only_annotations: bool = False,
) -> None:
    """Save a result into a folder of the user's choice.

    Over a result of the same image, it takes that one's place in its cohort, with what the user's table said of it.
    The verdicts and findings of both are merged.

    Args:
        result: The result.
        folder: The folder. A person's work that is replaced there stays in its history.
        nifti: Also write the label maps as NIfTI.
        dicom: The DICOM file or folder that was parsed. Segmentations and a measurement report are derived from it.
        only_annotations: Add its annotations to the folder's result, which another writer may have corrected since.
    """
    with locked(folder):
        record = read_record(folder)
        origin = Origin.of(record)
        earlier = _result_in(folder)
        if earlier and only_annotations:
            result = earlier.with_annotations_of(result)
        if earlier is None or not is_same_image(earlier.scan, result.scan):
            earlier = None
            origin = Origin()
        else:
            if not _is_same_reading(earlier.scan, result.scan):
                origin = replace(origin, content=None, stamp=None, options=None)
            if origin.stated:
                result = with_identity_of(result, earlier.scan)
            result = result.with_annotations_of(earlier)
            if origin.mask:
                mask = Corrections(paint=earlier.corrections.paint.mask).carried(earlier.scan, result.scan)
                result = with_mask(result, mask.paint)
        if bool(result.corrections.paint.mask) != bool(origin.mask) or MASK_NOT_APPLIED in result.measurements.flags:
            origin = replace(origin, mask=_UNKNOWN_MASK)
        if earlier and not (nifti or dicom) and is_only_annotated(result, earlier) and has_its_files(folder, record):
            publish_annotations(result, folder, origin, stale=record.get("stale", False))
        else:
            publish_result(result, folder, origin, nifti=nifti, dicom=dicom)


def is_only_annotated(result: Result, earlier: Result) -> bool:
    """Tell whether a result has new verdicts or findings, and the same label maps and exports as before.

    Args:
        result: The new result.
        earlier: The saved one of the same image.

    Returns:
        Whether `publish_annotations` is enough to save it.
    """

    def basis(one: Result) -> tuple:
        return one.digest, one.model, one.scan.geometry, one.scan.acquisition

    return result.annotations != earlier.annotations and basis(result) == basis(earlier)


def publish_annotations(result: Result, folder: Path, origin: Origin, *, stale: bool = False) -> None:
    """Write a result into a locked folder whose label maps and exports stay as they are, even edited ones.

    Args:
        result: One for which `is_only_annotated` holds.
        folder: The folder, which has all its files, and whose lock the caller holds.
        origin: The input that it belongs to.
        stale: Leave it marked as stale.
    """
    earlier = read_record(folder)

    def copy_maps(stage: Path) -> None:
        for name in written_files(earlier) - {RESULT_FILE, REPORT_FILE, THUMBNAIL_FILE, FINDINGS_FILE}:
            shutil.copy2(folder / name, stage)

    writers: list[Callable[[Path], None]] = [copy_maps, partial(_write_rest, result, folder)]
    label_maps = written_files(earlier).intersection(earlier.get("label_map_sha256", ()))
    record = _record_of(result) | {"stale": stale}
    publish(folder, writers, record, origin=origin, label_maps=label_maps, keep_edits=True)


def folder_for(result: Result, directory: Path, may_replace: Callable[[Path], bool]) -> Path:
    """Choose the folder to export a result into, so that one which was opened goes back to its cohort.

    Args:
        result: The result.
        directory: An output folder, or the result's own folder.
        may_replace: Is asked about each folder that may hold a result of the same image and subject.

    Returns:
        The first such folder that may be replaced, or else a free one named after the scan.
    """
    scan = result.scan
    namesakes = [folder for folder in sorted(directory.glob("*/")) if f"{folder.name}-".startswith(f"{scan.name}-")]
    for folder in (directory, *namesakes):
        subjects = {read_record(folder).get("subject_key"), scan.acquisition.subject_key} - {None}
        is_alike = folder in (directory, directory / scan.name) or has_first_preview(folder, scan.previews[0].image)
        if is_alike and len(subjects) < 2 and may_replace(folder):
            return folder
    return next(directory / name for name in folder_names(scan.name) if is_free(directory / name))


def publish_result(
    result: Result,
    folder: Path,
    origin: Origin,
    *,
    nifti: bool = False,
    dicom: str | Path | Source | None = None,
    keep_edits: bool = False,
) -> None:
    """Write a result's files into a locked folder.

    Args:
        result: The result.
        folder: The folder, whose lock the caller holds.
        origin: The input that it belongs to.
        nifti: As for `save_result`.
        dicom: As for `save_result`.
        keep_edits: As for `publish`.
    """
    source_files = _dicom_files(dicom)
    maps = {
        LAYERS_FILE: (MapBlocks.layers, LAYER_SEGMENTS),
        FIBROGLANDULAR_FILE: (MapBlocks.fibroglandular, (FIBROGLANDULAR_SEGMENT,)),
    }
    if result.corrections.paint.exclusion:
        maps[EXCLUDED_FILE] = (MapBlocks.excluded, (EXCLUDED_SEGMENT,))
    nifti_names = {name: name.replace(".seg.nrrd", ".nii.gz") for name in maps if nifti}

    blocks = MapBlocks(result)
    geometry = result.scan.geometry

    def pieces_of(name: str) -> Iterator[np.ndarray]:
        return in_pieces(geometry, partial(maps[name][0], blocks))

    def write_label_maps(stage: Path) -> None:
        """One after the other, since a file that does not store frame after frame takes each at full size."""
        dicom_writer = _dicom_writer(stage, result, source_files)
        for name, (_, segments) in maps.items():
            pieces = pieces_of(name)
            if dicom_writer:
                pieces = dicom_writer.passing(name.removesuffix(".seg.nrrd"), pieces, segments)
            write_segmentation(stage / name, pieces, geometry.grid, segments)
        if dicom_writer:
            dicom_writer.write_report()

    def write_others(stage: Path) -> None:
        _write_rest(result, folder, stage)
        for name, nifti_name in nifti_names.items():
            write_nifti_labels(stage / nifti_name, pieces_of(name), geometry.grid)

    label_maps = (*maps, *nifti_names.values())
    writers = [lambda _: blocks.likely_bits(), write_others, write_label_maps]
    publish(folder, writers, _record_of(result), origin=origin, label_maps=label_maps, keep_edits=keep_edits)


def _record_of(result: Result) -> Record:
    verdict = result.verdict or Verdict(None)
    return {
        "command": "parse",
        **asdict(result.measurements),
        **{key: getattr(result.scan.acquisition, key) for key in ("probe_radius_mm", *IDENTITY)},
        "verdict": verdict.decision,
        "reader": verdict.reader,
        "reason": verdict.reason,
        "verdicts": [asdict(each) for each in result.annotations.verdicts],
        "findings": finding_rows(result),
        "annotated": bool(result.annotations),
        "model": asdict(result.model),
        "shadow_model": asdict(result.transmission.model),
    }


def _write_rest(result: Result, folder: Path, stage: Path) -> None:
    write_result(result, stage / RESULT_FILE)
    (stage / THUMBNAIL_FILE).write_bytes(render_thumbnail(result))
    if result.findings:
        write_findings(stage / FINDINGS_FILE, finding_rows(result))
    in_cohort = all((folder.resolve().parent / name).is_file() for name in (TABLE_FILE, INDEX_FILE))
    write_report(stage, render_report(result, in_cohort=in_cohort))


def _result_in(folder: Path) -> Result | None:
    with suppress(InputError):
        return load_result(folder)
    return None


def _is_same_reading(first: WorkingScan, second: WorkingScan) -> bool:
    return first.spacing_mm == second.spacing_mm and np.array_equal(first.image, second.image)


def _dicom_files(dicom: str | Path | Source | None) -> tuple[Path, ...]:
    if dicom is None:
        return ()
    files = Source.of(dicom).found(given_steps=3).files
    if not names.is_dicom(files[0]):
        raise InputError(f"{dicom} is not DICOM, so no DICOM can be derived from it")
    return files


def _dicom_writer(stage: Path, result: Result, source_files: tuple[Path, ...]) -> "DicomWriter | None":
    if not source_files:
        return None
    from shadowlayer.io.dicom.writer import DicomWriter  # Only this export needs pydicom.

    return DicomWriter(stage, result, source_files)
