"""The folder of one scan's results: where it goes, how it is replaced, and how it says that it is out of date."""

import hashlib
import json
import shutil
from collections import Counter
from collections.abc import Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from typing import Any

from shadowlayer import __version__
from shadowlayer.errors import OutputError
from shadowlayer.io.names import scan_name, source_key
from shadowlayer.io.nrrd_writer import FIBROGLANDULAR_FILE, LAYERS_FILE, write_fibroglandular, write_layers
from shadowlayer.io.result_file import RESULT_FILE, write_result
from shadowlayer.io.staging import staged
from shadowlayer.layers.result import Result
from shadowlayer.report.page import marked_stale, render_report

FORMAT_VERSION = 1
MEASUREMENTS_FILE = "measurements.json"
REPORT_FILE = "report.html"
STALE_FILE = "STALE.txt"
_LABEL_MAPS = (LAYERS_FILE, FIBROGLANDULAR_FILE)
_STALE_NOTE = "This result is stale: a later run on the same file failed or did not finish."


def result_folders(inputs: Iterable[Path], output_dir: Path) -> dict[Path, Path]:
    """A folder for each distinct input, which neither another input nor another file's earlier result has."""
    by_key = {source_key(path): path for path in inputs}
    namesakes = Counter(scan_name(path).casefold() for path in by_key.values())
    folders = {}
    for key, path in by_key.items():
        plain, suffixed = output_dir / scan_name(path), output_dir / f"{scan_name(path)}-{key}"
        owner = _read_record(plain).get("source_key")
        is_free = owner is None and namesakes[plain.name.casefold()] == 1 and not _read_record(suffixed)
        folders[path] = plain if owner == key or is_free else suffixed
    return folders


def save_result(result: Result, folder: Path) -> None:
    grid = result.scan.geometry.grid
    with staged(folder, last=MEASUREMENTS_FILE) as stage:
        with ThreadPoolExecutor(2) as pool:
            jobs: list[Future[Any]] = [
                pool.submit(lambda: write_layers(stage, result.labels(), grid)),
                pool.submit(write_result, result, stage / RESULT_FILE),
                pool.submit(lambda: write_fibroglandular(stage, result.fibroglandular_mask(), grid)),
                pool.submit(lambda: (stage / REPORT_FILE).write_bytes(render_report(result).encode(errors="replace"))),
            ]
            for job in jobs:
                job.result()
        _write_record(stage, _record(result, stage))
        _keep_edited_label_maps(folder, stage)
        mark_stale(folder)
    (folder / STALE_FILE).unlink(missing_ok=True)


def _record(result: Result, stage: Path) -> dict[str, Any]:
    return {
        "format_version": FORMAT_VERSION,
        "stale": False,
        **asdict(result.measurements),
        "model": asdict(result.model),
        "shadowlayer_version": __version__,
        "source_key": result.scan.source_key,
        "label_map_sha256": {name: _sha256(stage / name) for name in _LABEL_MAPS},
    }


def _keep_edited_label_maps(folder: Path, stage: Path) -> None:
    """A label map that is not as it was written holds somebody's work, so it stays under another name."""
    written = _read_record(folder).get("label_map_sha256", {})
    for name in _LABEL_MAPS:
        if (folder / name).is_file() and (digest := _sha256(folder / name)) != written.get(name):
            shutil.copy2(folder / name, stage / name.replace(".seg", f".edited-{digest[:8]}.seg"))


def mark_stale(folder: Path) -> None:
    """Mark an earlier result until a new one replaces it. Runs do this first, so that it holds if they are killed."""
    record = _read_record(folder)
    if not record or record.get("stale"):
        return
    # An empty file can be made even on a full disk, where the rest would fail.
    with suppress(OSError, OutputError):
        (folder / STALE_FILE).touch()
        with staged(folder) as stage:
            (stage / STALE_FILE).write_text(_STALE_NOTE + "\n")
            _write_record(stage, {**record, "stale": True, "warnings": [_STALE_NOTE, *record.get("warnings", [])]})
            if (folder / REPORT_FILE).is_file():
                (stage / REPORT_FILE).write_bytes(marked_stale((folder / REPORT_FILE).read_bytes(), _STALE_NOTE))


def _read_record(folder: Path) -> dict[str, Any]:
    try:
        return dict(json.loads((folder / MEASUREMENTS_FILE).read_bytes()))
    except (OSError, ValueError, TypeError):
        return {}


def _write_record(folder: Path, record: dict[str, Any]) -> None:
    (folder / MEASUREMENTS_FILE).write_text(json.dumps(record, indent=2, allow_nan=False) + "\n")


def _sha256(file: Path) -> str:
    return hashlib.sha256(file.read_bytes()).hexdigest()
