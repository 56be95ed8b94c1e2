"""What the child process can do. Each task takes the job's folder, a `Progress` and its own options."""

import itertools
from collections.abc import Callable
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

from shadowlayer.core.file_names import RESULT_FILE
from shadowlayer.corrections.record import is_read_from, is_same_image
from shadowlayer.errors import InputError
from shadowlayer.io.result_file import load_result, write_result
from shadowlayer.layers.result import Result
from shadowlayer.progress import Progress
from shadowlayer.readers.formats import decode
from ShadowLayerLib.node_scan import read_node_scan
from ShadowLayerLib.storage import corrections_digest, result_from_text


def parse(folder: Path, progress: Progress, *, image: dict[str, Any], bundle: str | None, **options: Any) -> Any:
    from shadowlayer.layers import parser

    progress("Reading", 0.0)
    scan, is_flipped = read_node_scan(np.load(folder / "voxels.npy", mmap_mode="r"), image, **options)
    write_result(parser.parse(scan, bundle=bundle, progress=progress), folder / RESULT_FILE)
    return {"is_flipped": is_flipped}


def shadows(
    folder: Path,
    progress: Progress,
    *,
    image: dict[str, Any],
    bundle: str | None,
    export_to: str | None,
    **options: Any,
) -> Any:
    from shadowlayer.shadows.estimate import estimate_shadows

    progress("Reading", 0.0)
    scan, is_flipped = read_node_scan(np.load(folder / "voxels.npy", mmap_mode="r"), image, **options)
    found = estimate_shadows(scan, bundle=bundle, progress=progress)
    for name in ("transmission", "mask", "shadow_free"):
        np.save(folder / name, getattr(found, name)())
    saved = found.save(_first_folder(Path(export_to), f"{scan.name}-shadows", lambda _: False)) if export_to else None
    grids = {"input_grid": asdict(scan.geometry.grid), "grid": asdict(found.geometry.grid)}
    measured = {"shadowed_percent": found.measurements.shadowed_percent}
    return {"is_flipped": is_flipped, "folder": saved and str(saved), **grids, **measured}


def export(folder: Path, progress: Progress, *, directory: str, known_corrections: list[str], dicom: str = "") -> Any:
    progress("Exporting", 0.0)
    result = _given_result(folder)
    if dicom and not is_read_from(result.scan, decode(Path(dicom)).array):
        raise InputError(
            "this scan is not exactly one DICOM file, so no DICOM can be derived from it here; "
            "export without DICOM, or use the command line"
        )

    def may_replace(earlier_folder: Path) -> bool:
        """Only a result of this very image, and no corrections that this scene has never held."""
        with suppress(InputError):
            earlier = load_result(earlier_folder)
            is_known = result.corrections and corrections_digest(earlier) in known_corrections
            return is_same_image(earlier.scan, result.scan) and bool(is_known or not earlier.corrections)
        return False

    # A result that was opened goes back where it came from, so that its cohort gets the corrections.
    homes = (Path(directory), Path(directory, f"{result.scan.name}-{result.scan.source_key}"))
    home = next((home for home in homes if (home / RESULT_FILE).is_file() and may_replace(home)), None)
    target = home or _first_folder(Path(directory), result.scan.name, may_replace)
    return {"folder": str(result.save(target, dicom=dicom or None))}


def training_case(folder: Path, progress: Progress, *, directory: str, patient: str | None) -> Any:
    from shadowlayer.io.training_case import is_case_of, save_training_case

    progress("Saving", 0.0)
    result, voxels = _given_result(folder), np.load(folder / "voxels.npy")
    beams = result.scan.geometry.beam_view(voxels)
    target = _first_folder(Path(directory), result.scan.name, lambda case: is_case_of(case, beams))
    return {"folder": str(save_training_case(result, beams, target, patient=patient))}


def _given_result(folder: Path) -> Result:
    return result_from_text((folder / "result.txt").read_text(), (folder / "corrections.txt").read_text())


def _first_folder(directory: Path, name: str, may_replace: Callable[[Path], bool]) -> Path:
    """`name`, `name-2` and so on: scans from DICOM share a handful of names."""
    folders = (directory / (f"{name}-{number}" if number > 1 else name) for number in itertools.count(1))
    return next(folder for folder in folders if not folder.exists() or may_replace(folder))


TASKS: dict[str, Callable[..., Any]] = {task.__name__: task for task in (parse, shadows, export, training_case)}
