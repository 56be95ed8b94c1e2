"""Writing a folder of files whole or not at all."""

import hashlib
import os
import shutil
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from shadowlayer.errors import OutputError


@contextmanager
def staged(folder: Path, *, last: str = "") -> Iterator[Path]:
    """Yield an empty folder to write into. Its files move to `folder` once all are complete, the one named `last` last.

    Other files in `folder` stay as they are.
    """
    try:
        existed = folder.is_dir()
        stage = (folder if existed else folder.parent) / f"{_prefix(folder)}-{uuid.uuid4().hex[:8]}"
        stage.mkdir(parents=True)
        try:
            yield stage
            if existed:
                for file in sorted(stage.iterdir(), key=lambda file: file.name == last):
                    file.replace(folder / file.name)
            else:
                stage.rename(folder)
        finally:
            shutil.rmtree(stage, ignore_errors=True)
    except OSError as error:
        raise OutputError(f"cannot write to {folder}: {error.strerror}") from error


def remove_leftovers(folders: Iterable[Path]) -> None:
    """Remove what killed runs staged for these folders. Other runs may be at work on others."""
    prefixes = {_prefix(folder): folder for folder in folders}
    for place in {place for folder in prefixes.values() for place in (folder, folder.parent)}:
        with suppress(OSError):
            for stage in place.glob(".partial-*"):
                if stage.name.rpartition("-")[0] in prefixes:
                    shutil.rmtree(stage, ignore_errors=True)


def _prefix(folder: Path) -> str:
    return f".partial-{hashlib.sha256(os.fsencode(folder.name)).hexdigest()[:12]}"
