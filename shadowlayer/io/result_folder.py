"""The files of `parse`."""

import shutil
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from shadowlayer.core.file_names import EXCLUDED_FILE, FIBROGLANDULAR_FILE, LAYERS_FILE, RESULT_FILE
from shadowlayer.core.segments import EXCLUDED_SEGMENT, FIBROGLANDULAR_SEGMENT, LAYER_SEGMENTS
from shadowlayer.core.slabs import in_pieces, whole
from shadowlayer.errors import InputError
from shadowlayer.io.folders import publish, read_record, sha256_of, write_report
from shadowlayer.io.nifti_writer import write_nifti_labels
from shadowlayer.io.nrrd_writer import write_segmentation
from shadowlayer.io.result_file import holds_corrections, write_result
from shadowlayer.layers.map_blocks import MapBlocks
from shadowlayer.layers.result import Result
from shadowlayer.readers import names
from shadowlayer.readers.sources import Source
from shadowlayer.report.layers import render_report

if TYPE_CHECKING:
    from shadowlayer.io.dicom.writer import DicomWriter


def save_result(
    result: Result,
    folder: Path,
    *,
    nifti: bool = False,
    dicom: str | Path | Source | None = None,
    source_stamp: str | None = None,
) -> None:
    """Args:
    nifti: Also write the label maps as NIfTI.
    dicom: The DICOM file or folder that was parsed. Segmentations and a measurement report are derived from it.
    source_stamp: Spares the next run from reading the input to see whether it has changed.
    """
    source_files = _dicom_files(dicom)
    record = {
        "command": "parse",
        **asdict(result.measurements),
        **asdict(result.scan.acquisition),
        "model": asdict(result.model),
        "shadow_model": asdict(result.transmission.model),
        "source_key": result.scan.source_key,
        "source_stamp": source_stamp,
    }
    del record["not_breast"]  # A warning says it.
    maps = {
        LAYERS_FILE: (MapBlocks.layers, LAYER_SEGMENTS),
        FIBROGLANDULAR_FILE: (MapBlocks.fibroglandular, (FIBROGLANDULAR_SEGMENT,)),
    }
    if result.corrections.paint.exclusion:
        maps[EXCLUDED_FILE] = (MapBlocks.excluded, (EXCLUDED_SEGMENT,))
    nifti_names = {name: name.replace(".seg.nrrd", ".nii.gz") for name in maps if nifti}

    def write_label_maps(stage: Path) -> None:
        """One after the other, since the other formats take each at full size."""
        dicom_writer = _dicom_writer(stage, result, source_files)
        blocks, geometry, grid = MapBlocks(result), result.scan.geometry, result.scan.geometry.grid
        for name, (block_of, segments) in maps.items():
            if not (nifti or dicom_writer):
                write_segmentation(stage / name, in_pieces(geometry, partial(block_of, blocks)), grid, segments)
                continue
            labels = whole(geometry, partial(block_of, blocks))
            write_segmentation(stage / name, [labels], grid, segments)
            if nifti:
                write_nifti_labels(stage / nifti_names[name], labels, grid)
            if dicom_writer:
                dicom_writer.write_map(name.removesuffix(".seg.nrrd"), labels, segments)
            del labels
        if dicom_writer:
            dicom_writer.write_report()

    def write_rest(stage: Path) -> None:
        write_result(result, stage / RESULT_FILE)
        write_report(stage, render_report(result))
        if _would_lose_corrections(folder, result):
            earlier = folder / RESULT_FILE
            shutil.copy2(earlier, stage / f"result.corrected-{sha256_of(earlier)[:8]}.npz")

    publish(folder, [write_label_maps, write_rest], record, label_maps=(*maps, *nifti_names.values()))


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
    from shadowlayer.io.dicom.writer import DicomWriter  # Only this export needs highdicom.

    return DicomWriter(stage, result, source_files)


def _would_lose_corrections(folder: Path, result: Result) -> bool:
    """A corrected result may replace another of the same file: that is its user's next step."""
    if result.corrections and read_record(folder).get("source_key") == result.scan.source_key:
        return False
    try:
        return holds_corrections(folder / RESULT_FILE)
    except InputError:
        return bool(read_record(folder).get("corrected"))
