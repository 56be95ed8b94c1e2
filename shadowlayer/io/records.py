"""`measurements.json`, the record of a result folder: its figures, its files, and the input that it belongs to."""

import hashlib
import json
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from zipfile import is_zipfile

from shadowlayer.core.file_names import MEASUREMENTS_FILE, RESULT_FILE
from shadowlayer.errors import InputError
from shadowlayer.io.result_file import holds_corrections

FORMAT_VERSION = 2

Record = dict[str, Any]


@dataclass(frozen=True)
class Origin:
    """The input that a result belongs to. It holds no path, since folders are often named after patients.

    Attributes:
        content: A digest of the input's bytes, or 0.4.0's shorter checksum. None if no run has seen the file.
        place: A digest of the input's path. It tells copies apart, and is empty once another image has taken the path.
        first_place: The place that the result was made for. A copy of the file never wins the result from there.
        stamp: The input's size, and digests of its times of modification and of change. While they stand, so does
            `content`, and the file need not be read.
        options: The options of `read` in the latest run.
        is_read_otherwise: Whether they give another geometry than the result has. Only a person's work is kept then.
        stated: What the user's table said, by the fields of `Acquisition`.
        mask: A digest of the file of the table's mask that is painted out, if there is one.
    """

    content: str | None = None
    place: str = ""
    first_place: str = ""
    stamp: tuple[int, str, str] | None = None
    options: str | None = None
    is_read_otherwise: bool = False
    stated: dict[str, str] = field(default_factory=dict)
    mask: str | None = None

    @classmethod
    def of(cls, record: Record) -> "Origin":
        """Read the origin in a record of this release or of 0.4.0.

        Args:
            record: As `read_record` gives it.

        Returns:
            The origin, which is empty for a result that was saved from Python or 3D Slicer into a new folder.
        """
        if not (entries := record.get("origin")):
            return cls(record.get("source_checksum"), record.get("source_key") or "")
        return cls(**{**entries, "stamp": entries["stamp"] and tuple(entries["stamp"])})


def read_record(folder: Path) -> Record:
    """Read a folder's record.

    Args:
        folder: Any folder.

    Returns:
        The record, or an empty one if the folder holds no result. A result that has lost its record counts as stale.
    """
    with suppress(OSError, ValueError, TypeError):
        record = dict(json.loads((folder / MEASUREMENTS_FILE).read_bytes()))
        if "command" in record and "shadowlayer_version" in record:
            return record
    with suppress(OSError, InputError):
        if (folder / RESULT_FILE).is_file():
            return {
                "command": "parse",
                "shadowlayer_version": "",
                "stale": True,
                "corrected": holds_corrections(folder),
                "annotated": holds_corrections(folder, or_annotations=True),
            }
    return {}


def write_record(folder: Path, record: Record) -> None:
    """Write a record.

    Args:
        folder: A staging folder.
        record: Plain JSON values.
    """
    (folder / MEASUREMENTS_FILE).write_text(json.dumps(record, indent=2, allow_nan=False) + "\n")


def written_files(record: Record) -> set[str]:
    """List a result's files.

    Args:
        record: Its record, which cannot name a file outside its folder.

    Returns:
        Their names, without that of the record.
    """
    return {name for name in record.get("files", ()) if isinstance(name, str) and name == Path(name).name}


def has_its_files(folder: Path, record: Record) -> bool:
    """Tell whether a result is whole.

    Args:
        folder: Its folder.
        record: Its record.

    Returns:
        Whether it has every file that the record lists, and its `result.npz` is not cut off.
    """
    files = written_files(record)
    return bool(files) and all((folder / name).is_file() for name in files) and is_zipfile(folder / RESULT_FILE)


def states_work(record: Record) -> bool:
    """Tell from the record alone whether a person has worked on a result. A new kind of work belongs here.

    Args:
        record: The result's record.

    Returns:
        Whether it is corrected, or has a verdict, findings or a mark of the nipple.
    """
    return bool(record.get("corrected") or record.get("annotated"))


def holds_work(folder: Path, record: Record) -> bool:
    """Tell whether a folder holds anything that a person did. No run replaces that unasked.

    Args:
        folder: The result's folder.
        record: Its record.

    Returns:
        Whether the record or `result.npz` says so, or a label map was edited.
    """
    if states_work(record) or edited_label_maps(folder, record):
        return True
    try:
        return holds_corrections(folder / RESULT_FILE, or_annotations=True)
    except InputError:
        return False


def edited_label_maps(folder: Path, record: Record) -> set[str]:
    """Find the label maps that are no longer as they were written.

    Args:
        folder: The result's folder.
        record: Its record.

    Returns:
        Their names.
    """
    digests = record.get("label_map_sha256", {})
    present = [name for name in written_files(record) if name in digests and (folder / name).is_file()]
    return {name for name in present if sha256_of(folder / name) != digests[name]}


def sha256_of(file: Path) -> str:
    """Digest a file.

    Args:
        file: Its path.

    Returns:
        The SHA-256 of its bytes, in hexadecimal.
    """
    with file.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()
