"""A scan and its corrected labels as a folder, in the layout that bundle training reads."""

import hashlib
import json
from dataclasses import asdict
from pathlib import Path

import numpy as np

from shadowlayer.core.file_names import CASE_FILE, EXCLUDED_FILE, SCAN_FILE
from shadowlayer.core.geometry import FileGrid
from shadowlayer.corrections.record import as_parsed
from shadowlayer.errors import InputError
from shadowlayer.io.nrrd_writer import write_excluded, write_fibroglandular, write_layers, write_nrrd
from shadowlayer.io.staging import staged
from shadowlayer.layers.result import Result

FORMAT_VERSION = 1


def save_training_case(result: Result, voxels: np.ndarray, folder: str | Path, *, patient: str | None = None) -> Path:
    """Write the scan upright and with its true spacing, whatever its own file said, and the labels on the same grid.

    Args:
        result: The corrected result.
        voxels: The input in beam order: `result.scan.geometry.beam_view(array)`.
        folder: The case's own folder.
        patient: Any key that the scans of one person share, which keeps them on one side of a training split.
            By default the result's subject, from the user's table or from DICOM.

    Returns:
        The folder.

    Raises:
        ShadowLayerError: If the voxels do not fit the result, or the folder cannot be written.
    """
    folder = Path(folder)
    scan = result.scan
    if voxels.shape != scan.geometry.shape:
        raise InputError(f"the result is of a scan with the shape {scan.geometry.shape}, not {voxels.shape}")
    first = int(scan.is_2d)
    spacing_mm = [float(mm) for mm in np.divide(scan.extent_mm, voxels.shape)]
    grid = FileGrid.upright(scan.geometry.shape[first:][::-1], tuple(spacing_mm[first:][::-1]))
    facts = {
        "format_version": FORMAT_VERSION,
        "patient": patient or scan.acquisition.subject_key,
        "study": scan.acquisition.study_key,
        "side": scan.acquisition.side,
        "view": scan.acquisition.view,
        "depth_axis": "+y",
        "probe_radius_mm": scan.acquisition.probe_radius_mm,
        "corrected": bool(result.corrections.by_person),
        "corrections_digest": result.corrections.digest,
        "model": asdict(result.model),
        "image_sha256": _digest(voxels),
    }

    def upright(file_array: np.ndarray) -> np.ndarray:
        return np.ascontiguousarray(scan.geometry.beam_view(file_array)).reshape(grid.size[::-1])

    with staged(folder, last=CASE_FILE) as stage:
        write_nrrd(stage / SCAN_FILE, np.ascontiguousarray(as_parsed(scan, voxels)).reshape(grid.size[::-1]), grid, {})
        write_layers(stage, upright(result.labels()), grid)
        write_fibroglandular(stage, upright(result.fibroglandular_mask()), grid)
        if result.corrections.paint.exclusion or (folder / EXCLUDED_FILE).exists():
            write_excluded(stage, upright(result.excluded_mask()), grid)
        (stage / CASE_FILE).write_text(json.dumps(facts, indent=2) + "\n")
    return folder


def is_case_of(folder: Path, voxels: np.ndarray) -> bool:
    """Tell whether a folder holds a training case of exactly this image.

    Args:
        folder: Any folder.
        voxels: (sweep, depth, lateral), as for `save_training_case`.

    Returns:
        Whether it does.
    """
    try:
        return bool(json.loads((folder / CASE_FILE).read_bytes())["image_sha256"] == _digest(voxels))
    except (OSError, ValueError, LookupError, TypeError):
        return False


def _digest(voxels: np.ndarray) -> str:
    return hashlib.sha256(np.ascontiguousarray(voxels).data).hexdigest()
