"""NRRD and MetaImage, through SimpleITK."""

import os
import re
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

import SimpleITK as sitk

from shadowlayer.io.decoded import Decoded, check_size, to_grey
from shadowlayer.io.scan import FileGrid

_MM_PER_UNIT = {"m": 1000.0, "cm": 10.0, "um": 0.001, "micron": 0.001, "microns": 0.001}
_STDERR_LOCK = threading.Lock()


def decode_nrrd(path: Path) -> Decoded:
    # ITK ignores units, reads an axis of unknown spacing as 1 mm and takes time for space, so look for those here.
    with path.open("rb") as file:
        header = re.split(r"\r?\n\r?\n", file.read(1 << 16).decode("latin-1"))[0]
    decoded = _decode(path, "NrrdImageIO")
    if re.search(r"^kinds:.*\btime\s*$", header, re.MULTILINE) and decoded.array.ndim == 3:
        return Decoded(decoded.array, decoded.grid, None, is_clip=True)
    spacings = re.search(r"^spacings:(.*)", header, re.MULTILINE)
    if spacings and sum(word.lower() != "nan" for word in spacings[1].split()) < sum(n > 1 for n in decoded.grid.size):
        return Decoded(decoded.array, decoded.grid, None)
    unit = re.search(r'^(?:space )?units:[ "]*(\w+)', header, re.MULTILINE)
    scale = _MM_PER_UNIT.get(unit[1], 1.0) if unit else 1.0
    return Decoded(decoded.array, decoded.grid, tuple(scale * step for step in decoded.grid.spacing))


def decode_metaimage(path: Path) -> Decoded:
    # MetaIO prints its complaints from C++, and after "Uncompress failed" it returns garbage with no error.
    with _captured_stderr() as log:
        decoded = _decode(path, "MetaImageIO")
        log.seek(0)
        if b"Uncompress failed" in log.read():
            raise ValueError("the compressed data are damaged")
    return decoded


def _decode(path: Path, image_io: str) -> Decoded:
    reader = sitk.ImageFileReader()
    reader.SetImageIO(image_io)
    reader.SetFileName(str(path))
    reader.ReadImageInformation()
    size, channels = reader.GetSize(), reader.GetNumberOfComponents()
    check_size(size, channels=channels)
    array = sitk.GetArrayFromImage(reader.Execute())
    axes = range(min(len(size), 3))
    direction = tuple(reader.GetDirection()[row * len(size) + column] for row in axes for column in axes)
    grid = FileGrid(size[:3], reader.GetSpacing()[:3], reader.GetOrigin()[:3], direction)
    return Decoded((to_grey(array) if channels > 1 else array).reshape(grid.size[::-1]), grid, grid.spacing)


@contextmanager
def _captured_stderr() -> Iterator[IO[bytes]]:
    with _STDERR_LOCK, tempfile.TemporaryFile() as log:
        original = os.dup(2)
        os.dup2(log.fileno(), 2)
        try:
            yield log
        finally:
            os.dup2(original, 2)
            os.close(original)
