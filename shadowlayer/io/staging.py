"""Writing a folder of files whole or not at all."""

import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from shadowlayer.errors import OutputError

STAGE_PREFIX = ".partial-"


@contextmanager
def staged(folder: Path, *, last: str = "") -> Iterator[Path]:
    """Write files beside their place, and move them there once all are complete.

    Args:
        folder: Where the files belong. Its other files stay as they are.
        last: The name of the file to move last.

    Yields:
        An empty folder to write into.

    Raises:
        OutputError: If the files cannot be written.
    """
    with writing_to(folder):
        existed = folder.is_dir()
        stage = (folder if existed else folder.parent) / f"{STAGE_PREFIX}{uuid.uuid4().hex[:12]}"
        stage.mkdir(parents=True)
        try:
            yield stage
            if existed:
                move_files(stage, folder, last=last)
            else:
                stage.rename(folder)
        finally:
            shutil.rmtree(stage, ignore_errors=True)


def move_files(stage: Path, folder: Path, *, last: str) -> None:
    """Move each file of one folder over its namesake in another.

    Args:
        stage: The folder to empty.
        folder: The folder to fill.
        last: The name of the file to move last.
    """
    for file in sorted(stage.iterdir(), key=lambda file: file.name == last):
        file.replace(folder / file.name)


@contextmanager
def writing_to(folder: Path) -> Iterator[None]:
    """Turn the system's errors into an `OutputError`.

    Args:
        folder: The folder that the message names.
    """
    try:
        yield
    except OSError as error:
        raise OutputError(f"cannot write to {folder}: {error.strerror}") from error
