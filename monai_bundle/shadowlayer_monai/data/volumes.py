"""Labelled volumes: folders that hold `scan.nrrd`, `layers.seg.nrrd` and `fibroglandular.seg.nrrd`."""

import hashlib
from pathlib import Path

import numpy as np

from shadowlayer import __version__, read
from shadowlayer.errors import InputError, naming
from shadowlayer.io.nrrd_writer import FIBROGLANDULAR_FILE, LAYERS_FILE
from shadowlayer.io.reader import decode
from shadowlayer.io.scan import Scan
from shadowlayer.io.staging import staged
from shadowlayer.layers.grid import prepare
from shadowlayer.layers.labels import BOUNDARIES
from shadowlayer.phantom.files import SCAN_FILE
from shadowlayer.resampling import resize_plane, resize_volume
from shadowlayer_monai.data.cases import UNKNOWN_GLAND, Case

_ARRAYS = ("image", "spacing_mm", "boundaries_mm", "contact", "fibroglandular")


def volume_folders(dataset_dir: str | Path | None) -> list[Path]:
    if dataset_dir is None:
        return []
    folders = sorted(scan.parent for scan in Path(dataset_dir).glob(f"[!.]*/{SCAN_FILE}"))
    if not folders:
        raise InputError(f"no folder in {dataset_dir} holds a {SCAN_FILE}; `shadowlayer phantom` writes such folders")
    return folders


def read_labelled(folder: Path) -> tuple[Scan, np.ndarray, np.ndarray]:
    """The scan, its layers and its fibroglandular mask, all in beam order."""
    with naming(folder):
        scan = read(folder / SCAN_FILE)
        maps = [decode(folder / name) for name in (LAYERS_FILE, FIBROGLANDULAR_FILE)]
        if any(decoded.grid.size != scan.geometry.grid.size for decoded in maps):
            raise InputError("its label maps and its scan differ in size")
    labels, fibroglandular = (scan.geometry.beam_view(decoded.array) for decoded in maps)
    return scan, labels, fibroglandular


def boundaries_of(labels: np.ndarray, *, row_mm: float) -> np.ndarray:
    """(3, sweep, lateral) depths in mm from a label map: NaN where hidden, infinite where below the scan."""
    top = (labels > 0).argmax(axis=1)
    depths = []
    for boundary in range(1, BOUNDARIES + 1):
        beneath = labels > boundary
        row = beneath.argmax(axis=1)
        depths.append(np.where(beneath.any(axis=1), np.where((row > top) | (top == 0), row * row_mm, np.nan), np.inf))
    return np.where(labels.any(axis=1), depths, np.nan).astype(np.float32)


def load_volumes(dataset_dir: str | Path | None, cache_dir: str | Path) -> list[Case]:
    """Every volume on the working grid, mapped from `cache_dir` so that memory does not grow with their number."""
    return [_cached(folder, Path(cache_dir)) for folder in volume_folders(dataset_dir)]


def _cached(folder: Path, cache_dir: Path) -> Case:
    stamps = [
        (str(file.resolve()), file.stat().st_mtime_ns, file.stat().st_size) for file in sorted(folder.glob("*.nrrd"))
    ]
    entry = cache_dir / hashlib.sha256(repr((__version__, stamps)).encode()).hexdigest()[:16]
    if not entry.is_dir():
        case = _prepared(folder)
        with staged(entry) as stage:
            for name in _ARRAYS:
                np.save(stage / name, getattr(case, name))
    arrays = {name: np.load(entry / f"{name}.npy", mmap_mode="r").view(np.ndarray) for name in _ARRAYS}
    return Case(spacing_mm=tuple(arrays.pop("spacing_mm").tolist()), **arrays)


def _prepared(folder: Path) -> Case:
    scan, labels, fibroglandular = read_labelled(folder)
    working = prepare(scan)
    columns = working.image.shape[::2]
    depths = boundaries_of(labels, row_mm=working.extent_mm[1] / labels.shape[1])
    # Interpolate only among traced columns; beside "unknown" or "below", take the nearest column's word.
    nearest = np.ix_(
        *(((np.arange(n) + 0.5) * size / n).astype(int) for n, size in zip(columns, depths.shape[1:], strict=True))
    )
    smooth = np.stack([resize_plane(depth, columns) for depth in depths])
    return Case(
        image=working.image,
        spacing_mm=working.spacing_mm,
        boundaries_mm=np.where(np.isfinite(smooth), smooth, depths[:, *nearest]),
        contact=(labels.max(axis=1) > 0)[nearest].astype(np.float32),
        fibroglandular=resize_volume((fibroglandular > 0) * np.uint8(UNKNOWN_GLAND - 1), working.image.shape),
    )
