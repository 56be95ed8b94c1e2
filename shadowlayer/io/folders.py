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

from shadowlayer.core.file_names import INDEX_FILE, MEASUREMENTS_FILE, REPORT_FILE, STALE_FILE, TABLE_FILE
from shadowlayer.errors import OutputError
from shadowlayer.io.staging import staged
from shadowlayer.readers.sources import Source
from shadowlayer.report.page import marked_stale
from shadowlayer.version import __version__

FORMAT_VERSION = 1
_STALE_NOTE = "This result is stale: a later run on the same file failed or did not finish."

Input = TypeVar("Input", Path, Source)


def result_folders(inputs: Iterable[Input], output_dir: Path, *, command: str = "parse") -> dict[Input, Path]:
    """A folder for each distinct input, which no other input, no other file's result and no other command has."""
    distinct: dict[str, Input] = {Source.of(item).digest: item for item in inputs}
    namesakes = Counter([TABLE_FILE, INDEX_FILE, *(Source.of(item).name.casefold() for item in distinct.values())])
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
        digests = {name: sha256_of(stage / name) for name in label_maps}
        head = {"format_version": FORMAT_VERSION, "shadowlayer_version": __version__, "stale": False}
        files = sorted(file.name for file in stage.iterdir() if ".corrected-" not in file.name)
        _write_record(stage, {**head, **record, "files": files, "label_map_sha256": digests})
        # What only the earlier result had, such as an export, would pass for a part of the new one.
        outdated = set(written_files(earlier)) - set(files)
        for name in {*label_maps, *outdated.intersection(earlier.get("label_map_sha256", ()))}:
            _keep_if_edited(folder / name, earlier.get("label_map_sha256", {}).get(name), stage)
        mark_stale(folder)
        for name in outdated:
            (folder / name).unlink(missing_ok=True)
    (folder / STALE_FILE).unlink(missing_ok=True)


def written_files(record: dict[str, Any]) -> list[str]:
    """The files of the result that `record` describes. A record cannot name one outside its folder."""
    return [name for name in record.get("files", ()) if isinstance(name, str) and name == Path(name).name]


def write_report(folder: Path, page: str) -> None:
    (folder / REPORT_FILE).write_bytes(page.encode(errors="replace"))


def _keep_if_edited(label_map: Path, written_digest: str | None, stage: Path) -> None:
    """A label map that is not as it was written holds somebody's work, so it stays under another name."""
    if label_map.is_file() and (digest := sha256_of(label_map)) != written_digest:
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
    """The measurements file, or nothing where there is no whole one."""
    try:
        return dict(json.loads((folder / MEASUREMENTS_FILE).read_bytes()))
    except (OSError, ValueError, TypeError):
        return {}


def _write_record(folder: Path, record: dict[str, Any]) -> None:
    (folder / MEASUREMENTS_FILE).write_text(json.dumps(record, indent=2, allow_nan=False) + "\n")


def sha256_of(file: Path) -> str:
    with file.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()
