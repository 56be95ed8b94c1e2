"""Writing a folder of files whole or not at all."""

import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from shadowlayer.errors import OutputError


@contextmanager
def staged(folder: Path, *, last: str = "") -> Iterator[Path]:
    """Yield an empty folder to write into. Its files move to `folder` once all are complete, the one named `last` last.

    Other files in `folder` stay as they are.
    """
    try:
        existed = folder.is_dir()
        stage = (folder if existed else folder.parent) / f".partial-{uuid.uuid4().hex[:8]}"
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
