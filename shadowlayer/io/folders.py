"""The folder of one scan's results: where it goes, how it is replaced, and how it says that it is out of date."""

import hashlib
import json
import shutil
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

from shadowlayer import __version__
from shadowlayer.errors import OutputError
from shadowlayer.io.sources import Source
from shadowlayer.io.staging import staged
from shadowlayer.report.page import marked_stale

FORMAT_VERSION = 1
MEASUREMENTS_FILE = "measurements.json"
REPORT_FILE = "report.html"
STALE_FILE = "STALE.txt"
COHORT_FILES = ("cohort.csv", "index.html")
_STALE_NOTE = "This result is stale: a later run on the same file failed or did not finish."

Input = TypeVar("Input", Path, Source)


def result_folders(inputs: Iterable[Input], output_dir: Path, *, command: str = "parse") -> dict[Input, Path]:
    """A folder for each distinct input, which no other input, no other file's result and no other command has."""
    distinct = {Source.of(item).digest: item for item in inputs}
    namesakes = Counter([*COHORT_FILES, *(Source.of(item).name.casefold() for item in distinct.values())])
    folders, taken = {}, set()
    for digest, item in distinct.items():
        source = Source.of(item)
        plain = output_dir / source.name
        suffixed = output_dir / f"{plain.name}-{source.key if command == 'parse' else f'{command}-{source.key}'}"
        record = read_record(plain)
        is_own = (record.get("source_key"), record.get("command")) == (source.key, command)
        is_free = not record and namesakes[plain.name.casefold()] == 1 and not read_record(suffixed)
        folder = plain if is_own or is_free else suffixed
        # Among ten thousand files of one name, two keys are alike once in a hundred cohorts.
        folders[item] = output_dir / f"{plain.name}-{digest[:24]}" if folder in taken else folder
        taken.add(folders[item])
    return folders


def publish(
    folder: Path, writers: Sequence[Callable[[Path], object]], record: dict[str, Any], *, label_maps: Sequence[str]
) -> None:
    """Have each writer fill a staging folder, add `record` as the measurements, and move it all into `folder`."""
    earlier = read_record(folder)
    if earlier.get("command", record["command"]) != record["command"]:
        raise OutputError(f"{folder} holds a result of `{earlier['command']}`; choose another folder")
    with staged(folder, last=MEASUREMENTS_FILE) as stage:
        with ThreadPoolExecutor(2) as pool:
            list(pool.map(lambda write: write(stage), writers))
        digests = {name: _sha256(stage / name) for name in label_maps}
        head = {"format_version": FORMAT_VERSION, "shadowlayer_version": __version__, "stale": False}
        _write_record(stage, {**head, **record, "label_map_sha256": digests})
        for name in label_maps:
            _keep_if_edited(folder / name, earlier.get("label_map_sha256", {}).get(name), stage)
        mark_stale(folder)
    (folder / STALE_FILE).unlink(missing_ok=True)


def write_report(folder: Path, page: str) -> None:
    (folder / REPORT_FILE).write_bytes(page.encode(errors="replace"))


def _keep_if_edited(label_map: Path, written_digest: str | None, stage: Path) -> None:
    """A label map that is not as it was written holds somebody's work, so it stays under another name."""
    if label_map.is_file() and (digest := _sha256(label_map)) != written_digest:
        shutil.copy2(label_map, stage / label_map.name.replace(".", f".edited-{digest[:8]}.", 1))


def mark_stale(folder: Path) -> None:
    """Mark an earlier result until a new one replaces it. Runs do this first, so that it holds if they are killed."""
    record = read_record(folder)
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


def read_record(folder: Path) -> dict[str, Any]:
    try:
        return dict(json.loads((folder / MEASUREMENTS_FILE).read_bytes()))
    except (OSError, ValueError, TypeError):
        return {}


def _write_record(folder: Path, record: dict[str, Any]) -> None:
    (folder / MEASUREMENTS_FILE).write_text(json.dumps(record, indent=2, allow_nan=False) + "\n")


def _sha256(file: Path) -> str:
    return hashlib.sha256(file.read_bytes()).hexdigest()
