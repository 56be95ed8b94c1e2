"""What the child process can do. Each task takes the job's folder, a progress callback and its own options.

What a task returns must be plain JSON. Larger things pass through the job's folder.
"""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

import shadowlayer
from shadowlayer import viewer_api

RESULT_FILE = "result.txt"
CORRECTIONS_FILE = "corrections.txt"
VOXELS_FILE = "voxels.npy"

Progress = Callable[[str, float], None]
"""Told the name of a step, and how much of it is done, from 0 to 1."""


def load_libraries() -> None:
    """Import what every task needs, while Slicer is still writing the inputs."""
    _ = (shadowlayer.read, viewer_api.ViewerImage, viewer_api.unpack_result)


def _parse(folder: Path, progress: Progress, *, image: dict[str, Any], bundle: str | None, **options: Any) -> Any:
    progress("Reading", 0.0)
    with ThreadPoolExecutor(1) as pool:
        networks = pool.submit(_loaded_networks, bundle)
        scan, is_flipped = viewer_api.ViewerImage(**image).read(_voxels(folder), **options)
    result = shadowlayer.parse(scan, bundle=networks.result(), progress=progress)
    (folder / RESULT_FILE).write_text(viewer_api.pack_result(result))
    return {"is_flipped": is_flipped}


def _loaded_networks(bundle: str | None) -> "shadowlayer.Networks":
    networks = shadowlayer.Networks(bundle)
    _ = networks.layers.for_volumes, networks.shadows
    return networks


def _shadows(
    folder: Path,
    progress: Progress,
    *,
    image: dict[str, Any],
    bundle: str | None,
    export_to: str | None,
    **options: Any,
) -> Any:
    progress("Reading", 0.0)
    scan, is_flipped = viewer_api.ViewerImage(**image).read(_voxels(folder), **options)
    found = shadowlayer.estimate_shadows(scan, bundle=bundle, progress=progress)
    for name in ("transmission", "mask", "shadow_free"):
        np.save(folder / name, getattr(found, name)())
    return {
        "to_ijk": viewer_api.shadows_to_ijk(found, scan, is_flipped).tolist(),
        "shadowed_percent": found.measurements.shadowed_percent,
        "folder": export_to and str(viewer_api.export_shadows(found, Path(export_to))),
    }


def _export(
    folder: Path, progress: Progress, *, directory: str, known_work: list[str], dicom: Sequence[str] = ()
) -> Any:
    progress("Exporting", 0.0)
    saved, passed_over = viewer_api.export_result(
        _result(folder), Path(directory), known_work=known_work, dicom=[Path(file) for file in dicom]
    )
    return {"folder": str(saved), "passed_over": [folder.name for folder in passed_over]}


def _read(folder: Path, _: Progress, *, scan: dict[str, Any]) -> Any:
    files = viewer_api.ListedScan(**scan).found().files
    np.save(folder / VOXELS_FILE, viewer_api.LoadedImage.of(files).voxels)
    return {"files": list(map(str, files))}


def _save_reviewed(folder: Path, _: Progress, *, cohort: str, scan: dict[str, Any], known_work: list[str]) -> Any:
    listed = viewer_api.ListedScan(**scan)
    saved = viewer_api.save_reviewed(_result(folder), Path(cohort), listed, known_work=known_work)
    entries = [entry for entry in viewer_api.read_worklist(Path(cohort)) if entry.breast[0] == listed.breast[0]]
    return {"folder": str(saved), "scans": list(map(asdict, entries))}


def _training_case(folder: Path, progress: Progress, *, directory: str, **options: Any) -> Any:
    progress("Saving", 0.0)
    saved = viewer_api.export_training_case(_result(folder), _voxels(folder), Path(directory), **options)
    return {"folder": str(saved)}


def _voxels(folder: Path) -> np.ndarray:
    return np.load(folder / VOXELS_FILE, mmap_mode="r")


def _result(folder: Path) -> shadowlayer.Result:
    return viewer_api.unpack_result((folder / RESULT_FILE).read_text(), (folder / CORRECTIONS_FILE).read_text())


TASKS: dict[str, Callable[..., Any]] = {
    "parse": _parse,
    "shadows": _shadows,
    "export": _export,
    "read": _read,
    "save_reviewed": _save_reviewed,
    "training_case": _training_case,
}
