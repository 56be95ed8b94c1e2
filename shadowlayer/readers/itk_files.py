"""NRRD and MetaImage, through SimpleITK."""

import os
import re
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import IO

import numpy as np
import SimpleITK as sitk

from shadowlayer.core.compression import gzip, read_array
from shadowlayer.core.geometry import FileGrid
from shadowlayer.readers.decoded import Decoded, check_size, one_of_copies, to_grey
from shadowlayer.readers.names import data_files

_MM_PER_UNIT = {"m": 1000.0, "cm": 10.0, "um": 0.001, "micron": 0.001, "microns": 0.001}
_STDERR_LOCK = threading.Lock()
_LONGEST_HEADER_BYTES = 1 << 20


def decode_nrrd(path: Path) -> Decoded:
    # ITK ignores units, reads an axis of unknown spacing as 1 mm and takes time for space, so look for those here.
    with path.open("rb") as file, _reader(path, "NrrdImageIO") as reader:
        fields = _nrrd_fields(file)
        kinds = fields.get("kinds", "").split()
        if _is_sequence(kinds, fields, reader.GetNumberOfComponents()):
            return _sequence(reader)
        is_plain = fields["encoding"] in ("raw", "gz", "gzip") and not {"datafile", "byteskip", "lineskip"} & set(
            fields
        )
        is_grey = reader.GetDimension() == int(fields["dimension"]) < 4
        decoded = _decoded(reader, _stream(file, fields, reader) if is_plain and is_grey else None)
    if "time" in kinds[-1:] and decoded.array.ndim == 3:
        return replace(decoded, spacing_mm=None, is_clip=True)
    stated = sum(word.lower() != "nan" for word in fields.get("spacings", "").split())
    if "spacings" in fields and stated < sum(length > 1 for length in decoded.grid.size):
        return replace(decoded, spacing_mm=None)
    units = re.findall(r'"(\w+)"', fields.get("spaceunits") or fields.get("units", "")) or ["mm"]
    units = units if len(units) >= len(decoded.grid.size) and "units" in fields else units[:1] * 3
    steps = zip(units, decoded.grid.spacing, strict=False)
    return replace(decoded, spacing_mm=tuple(_MM_PER_UNIT.get(unit, 1.0) * step for unit, step in steps))


def decode_metaimage(path: Path) -> Decoded:
    # MetaIO prints its complaints from C++, and after "Uncompress failed" it returns garbage with no error.
    with _captured_stderr() as log, _reader(path, "MetaImageIO") as reader:
        decoded = _decoded(reader)
        log.seek(0)
        if b"Uncompress failed" in log.read():
            raise ValueError("the compressed data are damaged")
    return decoded


def decode_with_gdcm(path: Path) -> np.ndarray:
    """A DICOM file's grey values alone. ITK's geometry for ultrasound cannot be believed."""
    with _captured_stderr() as log, _reader(path, "GDCMImageIO") as reader:
        array = _decoded(reader).array
        log.seek(0)
        if b"Corrupt JPEG" in log.read():
            raise ValueError("the compressed data are damaged")
    return array


def _nrrd_fields(file: IO[bytes]) -> dict[str, str]:
    """The standard fields, with no spaces in their names. `file` is left at the first byte of data."""
    fields = {}
    while line := file.readline(_LONGEST_HEADER_BYTES).rstrip(b"\r\n").decode("latin-1"):
        if field := re.match(r"([a-zA-Z ]+): (.*)", line):
            fields[field[1].replace(" ", "").lower()] = field[2].strip().lower()
    return fields


def _is_sequence(kinds: list[str], fields: dict[str, str], channels: int) -> bool:
    """3D Slicer saves a clip's frames along a list axis, and older releases saved colours along one too."""
    is_listed = bool({"list", "time"} & set(kinds)) and channels > 1
    return is_listed and (channels > 4 or "time" in kinds or bool(re.search("frame|time", fields.get("labels", ""))))


def _sequence(reader: sitk.ImageFileReader) -> Decoded:
    size = reader.GetSize()
    plane = [axis for axis, length in enumerate(size) if length > 1]
    check_size((*(size[axis] for axis in plane), reader.GetNumberOfComponents()))
    frames = np.moveaxis(sitk.GetArrayFromImage(reader.Execute()), -1, 0)
    array = np.ascontiguousarray(frames).reshape(len(frames), size[plane[1]], size[plane[0]])
    grid = _grid(reader)
    if plane != [0, 1] or len(size) != 3:
        grid = FileGrid.upright(size, (*(grid.spacing[axis] for axis in plane), 1.0))
    return Decoded(array, replace(grid, size=array.shape[::-1]), None, is_clip=True)


def _stream(file: IO[bytes], fields: dict[str, str], reader: sitk.ImageFileReader) -> np.ndarray:
    """The usual file, in a third of ITK's time and half its memory."""
    check_size(reader.GetSize())
    dtype = sitk.GetArrayFromImage(sitk.Image([1, 1], reader.GetPixelID())).dtype
    stream = file if fields["encoding"] == "raw" else gzip.open(file)
    return read_array(stream, reader.GetSize()[::-1], dtype.newbyteorder(">" if fields.get("endian") == "big" else "<"))


def _decoded(reader: sitk.ImageFileReader, array: np.ndarray | None = None) -> Decoded:
    size, channels, grid = reader.GetSize(), reader.GetNumberOfComponents(), _grid(reader)
    if len(size) == 4 and channels == 1 and size[3] > 1 and min(size[0], size[3]) in (1, 3, 4):
        # Array libraries save a colour axis, or one of length 1, as a fourth axis in space.
        extra = 3 if size[3] < size[0] else 0
        grid = _grid(reader, first_axis=int(extra == 0))
        check_size(grid.size, channels=size[extra])
        array = one_of_copies(np.moveaxis(sitk.GetArrayFromImage(reader.Execute()), 3 - extra, 0))
    elif array is None:
        check_size(size, channels=channels)
        image = reader.Execute()
        array = to_grey(sitk.GetArrayViewFromImage(image)) if channels > 1 else sitk.GetArrayFromImage(image)
    return Decoded(array.reshape(grid.size[::-1]), grid, grid.spacing)


def _grid(reader: sitk.ImageFileReader, *, first_axis: int = 0) -> FileGrid:
    size, axes = reader.GetSize(), slice(first_axis, first_axis + 3)
    direction = np.reshape(reader.GetDirection(), (len(size), -1))[axes, axes]
    return FileGrid(size[axes], reader.GetSpacing()[axes], reader.GetOrigin()[axes], tuple(direction.ravel().tolist()))


@contextmanager
def _reader(path: Path, image_io: str) -> Iterator[sitk.ImageFileReader]:
    """With the header read."""
    with _in_utf8(path) as name:
        reader = sitk.ImageFileReader()
        reader.SetImageIO(image_io)
        reader.SetFileName(name)
        reader.ReadImageInformation()
        yield reader


@contextmanager
def _in_utf8(path: Path) -> Iterator[str]:
    """SimpleITK aborts on a path that is not UTF-8, so such a file is read through a link."""
    if str(path).encode(errors="replace").decode() == str(path):
        yield str(path)
        return
    with tempfile.TemporaryDirectory() as folder:
        link = Path(folder, "linked-header" + path.suffix.encode(errors="replace").decode())
        link.symlink_to(path.resolve())
        for data in data_files(path):
            if data.parent == path.parent:
                Path(folder, data.name).symlink_to(data.resolve())
        yield str(link)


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
