"""Calling SimpleITK safely: on any path, with no copy of the image and no noise on the terminal."""

import os
import shutil
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import SimpleITK as sitk

from shadowlayer.readers.names import DATA_FILE_FIELD, DETACHED, data_files, image_suffix

_STDERR_LOCK = threading.Lock()
# After these complaints, MetaIO and GDCM return garbage with no error.
_SILENT_FAILURES = (b"Uncompress failed", b"Corrupt JPEG")


@contextmanager
def itk_reader(path: Path, image_io: str) -> Iterator[sitk.ImageFileReader]:
    """Open a file with one of ITK's readers.

    Args:
        path: Any path that Python can open.
        image_io: The name of the reader, such as `"NrrdImageIO"`.

    Yields:
        The reader, with the header read.
    """
    with _ascii_path(path) as name:
        reader = sitk.ImageFileReader()
        reader.SetImageIO(image_io)
        reader.SetFileName(str(name))
        reader.ReadImageInformation()
        yield reader


def read_values(reader: sitk.ImageFileReader) -> np.ndarray:
    """Read an image into an array that shares ITK's memory, since a copy would double the peak.

    Args:
        reader: From `itk_reader`.

    Returns:
        A writable array, slowest axis first, with a last axis of channels even if there is only one.
    """
    values = np.asarray(_Buffer(reader.Execute()))
    return values.reshape(*reader.GetSize()[::-1], -1)


class _Buffer:
    """NumPy keeps this alive for as long as any view of it, and this keeps the image."""

    def __init__(self, image: sitk.Image) -> None:
        self._image = image
        interface = sitk.GetArrayViewFromImage(image).__array_interface__
        address, _ = interface["data"]
        self.__array_interface__ = {**interface, "data": (address, False)}


@contextmanager
def checked_stderr() -> Iterator[None]:
    """Keep what C++ libraries print from the terminal.

    Raises:
        ValueError: If they printed that the data are damaged.
    """
    with _STDERR_LOCK, tempfile.TemporaryFile() as log:
        original = os.dup(2)
        os.dup2(log.fileno(), 2)
        try:
            yield
        finally:
            os.dup2(original, 2)
            os.close(original)
        log.seek(0)
        printed = log.read()
    if any(complaint in printed for complaint in _SILENT_FAILURES):
        raise ValueError("the compressed data are damaged")


@contextmanager
def _ascii_path(path: Path) -> Iterator[Path]:
    """ITK opens only ASCII paths on Windows, and aborts on one that is not UTF-8 elsewhere. Others get a stand-in."""
    data = data_files(path)
    is_ascii = all(str(file).isascii() for file in (path, *data))
    has_many_files = image_suffix(path) in DETACHED and not data
    if is_ascii or (has_many_files and str(path).isprintable()):
        yield path
        return
    with tempfile.TemporaryDirectory(dir=_ascii_temporary_folder()) as folder:
        stand_in = Path(folder, "image" + (image_suffix(path) or ""))
        if data:
            stand_in.write_bytes(DATA_FILE_FIELD.sub(rb"\1data", path.read_bytes()))
            _link(data[0], Path(folder, "data"))
        else:
            _link(path, stand_in)
        yield stand_in


def _ascii_temporary_folder() -> Path:
    """On Windows the usual one lies in the user's own folder, whose name is often the very problem."""
    usual = tempfile.gettempdir()
    if usual.isascii() or "SYSTEMROOT" not in os.environ:
        return Path(usual)
    return Path(os.environ["SYSTEMROOT"], "Temp")


def _link(file: Path, link: Path) -> None:
    try:
        link.symlink_to(file.resolve())
    except OSError:  # Windows lets few users make links.
        shutil.copyfile(file, link)
