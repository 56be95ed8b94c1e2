"""The folder of one scan's result: its name, its lock, how it is replaced, and its history.

Whoever changes a folder holds its lock. A new result is written into a hidden stage, which is renamed once it is
complete. If the writer is killed after that, the next holder of the lock finishes moving the files in.
"""

import itertools
import os
import shutil
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import asdict
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from filelock import FileLock

from shadowlayer.core.file_names import (
    BREASTS_FILE,
    FINDINGS_FILE,
    HISTORY_FOLDER,
    INDEX_FILE,
    MEASUREMENTS_FILE,
    REPORT_FILE,
    RESULT_FILE,
    SUBJECTS_FILE,
    TABLE_FILE,
)
from shadowlayer.errors import OutputError
from shadowlayer.io.records import (
    FORMAT_VERSION,
    Origin,
    Record,
    edited_label_maps,
    holds_work,
    read_record,
    sha256_of,
    write_record,
    written_files,
)
from shadowlayer.io.result_file import has_same_arrays
from shadowlayer.io.staging import STAGE_PREFIX, move_files, staged, writing_to
from shadowlayer.version import __version__

_LOCK_FILE = ".lock"
_COMPLETE_STAGE = ".complete"
_RESERVED_NAMES = (TABLE_FILE, BREASTS_FILE, SUBJECTS_FILE, FINDINGS_FILE, INDEX_FILE, HISTORY_FOLDER)
_OUR_STEMS = {"layers", "fibroglandular", "excluded", "result", "report", "measurements", "transmission", "thumbnail"}
_STALE_FILE_OF_0_4 = "STALE.txt"


def folder_names(name: str, place: str = "") -> Iterator[str]:
    """Name the folders that a result may take, best first.

    Args:
        name: The scan's name.
        place: The digest of its path, if it has one. It keeps a namesake's folder the same in any order of runs.

    Yields:
        `name`, `name-PLACE` if there is a place, and then `name-2`, `name-3` and so on without end.
    """
    yield name
    if place:
        yield f"{name}-{place[:8]}"
    yield from (f"{name}-{number}" for number in itertools.count(2))


def is_free(folder: Path) -> bool:
    """Tell whether a new result may go into a folder.

    Args:
        folder: A path in the output folder.

    Returns:
        Whether it is missing, or holds neither a result nor a file that could pass for a part of one.
    """
    if folder.name.casefold() in _RESERVED_NAMES:
        return False
    try:
        return not any(file.name.split(".")[0].casefold() in _OUR_STEMS for file in folder.iterdir())
    except OSError:
        return not os.path.lexists(folder)


def is_foreign(folder: Path) -> bool:
    """Tell whether a path is the user's own, so that not even a lock may be put there.

    Args:
        folder: A path in the output folder.

    Returns:
        Whether it is neither free nor a folder that ShadowLayer writes to.
    """
    return not (is_free(folder) or os.path.lexists(folder / _LOCK_FILE) or read_record(folder))


def survey(output_dir: Path) -> dict[Path, Record]:
    """Find the results in an output folder, and finish any that a killed run had begun to move in.

    Args:
        output_dir: The folder, which need not exist.

    Returns:
        The record of each result's folder, in the order of their names.
    """
    folders = sorted(output_dir.glob("[!.]*/"))
    for folder in folders:
        if os.path.lexists(folder / _COMPLETE_STAGE):
            with suppress(OutputError), locked(folder):
                pass
    return {folder: record for folder in folders if (record := read_record(folder))}


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Wait until no other process or thread writes to a folder, and clear up after any that was killed.

    Args:
        folder: It is made if it is missing, and removed again if the caller fails to write anything.

    Raises:
        OutputError: If the folder cannot be written to.
    """
    is_new = not os.path.lexists(folder)
    with writing_to(folder):
        folder.mkdir(parents=True, exist_ok=True)
        # Colleagues share folders, and each must be able to open the lock.
        with FileLock(folder / _LOCK_FILE, mode=0o666):
            _move_in(folder)
            for stage in folder.glob(f"{STAGE_PREFIX}*"):
                shutil.rmtree(stage, ignore_errors=True)
            try:
                yield
            except BaseException:
                if is_new and [file.name for file in folder.iterdir()] == [_LOCK_FILE]:
                    shutil.rmtree(folder, ignore_errors=True)
                raise


def publish(
    folder: Path,
    writers: Sequence[Callable[[Path], object]],
    record: Record,
    *,
    origin: Origin,
    label_maps: Collection[str],
    keep_edits: bool = False,
) -> None:
    """Replace the result in a locked folder, whole or not at all. What a person did or put there goes to its history.

    Args:
        folder: The folder, whose lock the caller holds.
        writers: Each is given a stage to write its files into. Two run at once.
        record: The `command` and the figures.
        origin: The input that the result belongs to.
        label_maps: The names of the files that a person might edit.
        keep_edits: Leave edited label maps in place, since the result is the same as before.

    Raises:
        OutputError: If the folder holds the result of another command.
    """
    earlier = read_record(folder)
    if earlier.get("command", record["command"]) != record["command"]:
        raise OutputError(f"{folder} holds a result of `{earlier['command']}`; choose another folder")
    stage = folder / f"{STAGE_PREFIX}result"
    stage.mkdir()
    try:
        with ThreadPoolExecutor(2) as pool:
            list(pool.map(lambda write: write(stage), writers))
        files = sorted(file.name for file in stage.iterdir())
        digests = {name: sha256_of(stage / name) for name in label_maps}
        edited = edited_label_maps(folder, earlier)
        left_in_place = edited.intersection(files) if keep_edits else set()
        for name in left_in_place:
            (stage / name).unlink()
            digests[name] = earlier["label_map_sha256"][name]
        head = {"format_version": FORMAT_VERSION, "shadowlayer_version": __version__, "stale": False}
        write_record(stage, {**head, **record, "origin": asdict(origin), "files": files, "label_map_sha256": digests})
        keep_in_history(folder, _worth_keeping(folder, earlier, stage, is_edited=bool(edited - left_in_place)))
        stage.rename(folder / _COMPLETE_STAGE)
    finally:
        shutil.rmtree(stage, ignore_errors=True)
    _move_in(folder)


def amend(folder: Path, record: Record, origin: Origin, **entries: Any) -> None:
    """Change what a locked folder's record says of its input. Every other file stays as it is.

    Args:
        folder: The folder, whose lock the caller holds.
        record: Its record.
        origin: The new origin.
        **entries: Other keys to set, such as `stale`.
    """
    amended = {**record, **entries, "origin": asdict(origin)}
    if amended != {**record, "origin": asdict(Origin.of(record))}:
        with staged(folder) as stage:
            write_record(stage, amended)


def keep_in_history(folder: Path, names: Iterable[str]) -> Path | None:
    """Copy files that are about to be replaced into a new entry of a locked folder's history.

    Args:
        folder: The folder, whose lock the caller holds.
        names: The files. Those that do not exist are passed over.

    Returns:
        The entry, which is named after the time in UTC; None if there was nothing to keep.
    """
    if not (files := [folder / name for name in names if (folder / name).is_file()]):
        return None
    entry = folder / HISTORY_FOLDER / f"{datetime.now(UTC):%Y-%m-%dT%H%M%S.%fZ}"
    with staged(entry) as stage:
        for file in files:
            shutil.copy2(file, stage)
    return entry


def write_report(folder: Path, page: str) -> None:
    """Write a result's report.

    Args:
        folder: A staging folder.
        page: The HTML.
    """
    (folder / REPORT_FILE).write_bytes(page.encode(errors="replace"))


def _worth_keeping(folder: Path, earlier: Record, stage: Path, *, is_edited: bool) -> set[str]:
    """The user's own files that are in the way, and the earlier result if a person's work would go with it."""
    ours = written_files(earlier) | {MEASUREMENTS_FILE} if earlier else set()
    in_the_way = {file.name for file in stage.iterdir()} - ours
    is_same_release = earlier.get("shadowlayer_version") == __version__
    is_same = is_same_release and has_same_arrays(folder / RESULT_FILE, stage / RESULT_FILE)
    return in_the_way | ours if is_edited or (not is_same and holds_work(folder, earlier)) else in_the_way


def _move_in(folder: Path) -> None:
    """Put a complete stage in the place of the folder's result. It may be interrupted and called again."""
    stage = folder / _COMPLETE_STAGE
    if not stage.is_dir():
        return
    if (stage / MEASUREMENTS_FILE).exists():
        # What only the earlier result had, such as an export, would pass for a part of the new one.
        outdated = written_files(read_record(folder)) - written_files(read_record(stage))
        for name in (*outdated, _STALE_FILE_OF_0_4):
            (folder / name).unlink(missing_ok=True)
    move_files(stage, folder, last=MEASUREMENTS_FILE)
    stage.rmdir()
