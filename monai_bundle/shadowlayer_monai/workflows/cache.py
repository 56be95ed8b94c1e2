"""Where a run keeps its prepared scans. A bundle is shared and scans must not be, so that is never in the bundle."""

import hashlib
import os
import shutil
import tempfile
from contextlib import suppress
from pathlib import Path

from shadowlayer.errors import Option, OutputError


def _default(output_dir: str | Path) -> Path:
    key = hashlib.sha256(os.fsencode(Path(output_dir).resolve()) + os.fsencode(Path.home())).hexdigest()[:16]
    return Path(tempfile.gettempdir(), f"shadowlayer-cache-{key}")


def default_cache_dir(output_dir: str | Path) -> str:
    """Make a run's cache in the temporary folder, where only this user can read it and a resumed run finds it.

    Args:
        output_dir: The run's output folder.

    Returns:
        The cache's folder.

    Raises:
        OutputError: The folder cannot be made, or is another user's.
    """
    folder = _default(output_dir)
    try:
        folder.mkdir(mode=0o700, exist_ok=True)
        folder.chmod(0o700)  # Only its owner can.
    except OSError as error:
        raise OutputError(f"cannot write to {folder}: {error.strerror}; give ", Option("cache_dir", "DIR")) from error
    return str(folder)


def drop_default_cache(output_dir: str | Path) -> None:
    """Delete a finished run's default cache, and the one that an unfinished run of release 0.4.0 left in its output.

    Args:
        output_dir: The run's output folder.
    """
    # Windows keeps the files that are still mapped, and leaves them to its cleaning of the temporary folder.
    shutil.rmtree(_default(output_dir), ignore_errors=True)
    former = Path(output_dir, "cache")
    for entry in former.glob("[0-9a-f]" * 16):
        shutil.rmtree(entry)
    with suppress(OSError):
        former.rmdir()
