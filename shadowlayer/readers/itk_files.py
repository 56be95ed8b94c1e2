"""NRRD and MetaImage, through SimpleITK.

ITK ignores units, reads an axis of unknown spacing as 1 mm, takes time for space and takes a list of images for the
colours of one. So the header's text is read here as well.
"""

import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import SimpleITK as sitk

from shadowlayer.core.compression import gzip, read_array
from shadowlayer.core.geometry import FileGrid, as_tuple
from shadowlayer.errors import InputError, Option, SpacingError
from shadowlayer.readers.decoded import Decoded, check_size, merge_channels
from shadowlayer.readers.itk_io import checked_stderr, itk_reader, read_values
from shadowlayer.readers.spacing import mm_per_unit

_LONGEST_LINE_BYTES = 1 << 20
_FIELD = re.compile(r"([^#:=]+)(?::=|:|=)(.*)")
_UNSUPPORTED_ENCODINGS = {"bz2": "bzip2", "bzip2": "bzip2", "zrl": "zrl", "zstd": "zstd", "lz4": "lz4"}
_SPACE_KINDS = {"domain", "space"}
_SEQUENCE_KINDS = {"list", "time"}
_DATA_ELSEWHERE = {"datafile", "lineskip", "byteskip"}

Fields = dict[str, str]
"""A header's fields in lower case, with no spaces in their names."""
ReadValues = Callable[[sitk.ImageFileReader], np.ndarray]


def decode_nrrd(path: Path) -> Decoded:
    """Read a NRRD file.

    Args:
        path: A `.nrrd` file, or a `.nhdr` header.

    Returns:
        Its values and header.
    """
    fields = _read_fields(path)
    if encoding := _UNSUPPORTED_ENCODINGS.get(fields.get("encoding", "")):
        raise InputError(f"its encoding, {encoding}, is not supported; save it with gzip or raw encoding")
    try:
        with itk_reader(path, "NrrdImageIO") as reader:
            is_one_stream = fields.get("encoding") in ("gzip", "gz") and _DATA_ELSEWHERE.isdisjoint(fields)
            is_plain = is_one_stream and reader.GetNumberOfComponents() == 1
            return _decode(reader, fields, partial(_inflated_values, path, fields) if is_plain else read_values)
    except RuntimeError as error:
        if re.search(r"doesn't match (the )?dimension of space", str(error)):
            raise InputError("its axes differ in number from those of its space, which is not supported") from error
        raise


def decode_metaimage(path: Path) -> Decoded:
    """Read a MetaImage file.

    Args:
        path: A `.mha` file, or a `.mhd` header.

    Returns:
        Its values and header.
    """
    with checked_stderr(), itk_reader(path, "MetaImageIO") as reader:
        return _decode(reader, _read_fields(path), read_values)


def decode_segmentation(path: Path) -> tuple[list[np.ndarray], FileGrid, dict[str, str]] | None:
    """Read a segmentation as 3D Slicer saves it.

    Args:
        path: A `.nrrd` file, or a `.nhdr` header.

    Returns:
        Its label maps, each of shape (z, y, x), of which there are several where segments overlap; their grid; and
        the header's custom fields, such as `Segment0_Name`. None if the file is no readable NRRD that names segments.

    Raises:
        InputError: If it is a segmentation, but is damaged or too large.
    """
    try:
        if "segment0_name" not in _read_fields(path):
            return None
        with itk_reader(path, "NrrdImageIO") as reader:
            check_size((*reader.GetSize()[:-1], reader.GetSize()[-1] * reader.GetNumberOfComponents()))
            layers = list(np.moveaxis(read_values(reader), -1, 0))
            return layers, _grid(reader), {key: reader.GetMetaData(key) for key in reader.GetMetaDataKeys()}
    except OSError:
        return None
    except RuntimeError as error:
        raise InputError("the file is cut off, damaged or not really NRRD") from error


def _read_fields(path: Path) -> Fields:
    """A NRRD header ends at an empty line, and a MetaImage header at its data file."""
    fields: Fields = {}
    with path.open("rb") as file:
        while "elementdatafile" not in fields:
            line = file.readline(_LONGEST_LINE_BYTES).decode(errors="replace").lower()
            if field := _FIELD.match(line):
                fields.setdefault(field[1].replace(" ", ""), field[2].strip())  # Custom fields come second.
            elif not line.startswith(("nrrd", "#")):
                break
    return fields


def _inflated_values(path: Path, fields: Fields, reader: sitk.ImageFileReader) -> np.ndarray:
    """As `read_values`, which would take a third longer. Inflating is the longest step of a parse."""
    dtype = sitk.GetArrayFromImage(sitk.Image(1, 1, reader.GetPixelID())).dtype
    with suppress(EOFError, gzip.BadGzipFile), path.open("rb") as file:
        while file.readline().rstrip(b"\r\n"):
            pass
        stored = dtype.newbyteorder(">" if fields.get("endian") == "big" else "<")
        return read_array(gzip.open(file), (*reader.GetSize()[::-1], 1), stored)
    return read_values(reader)  # It tells a damaged stream from one that a writer has followed with a line break.


def _decode(reader: sitk.ImageFileReader, fields: Fields, read: ReadValues) -> Decoded:
    if "rf_" in fields.get("ultrasoundimagetype", ""):
        raise InputError("it holds raw radio-frequency samples, not a B-mode image")
    kinds = fields.get("kinds", "").split()
    # The Plus toolkit numbers its frames' fields, and its older MetaImage files have no kinds.
    ends_in_time = bool(_SEQUENCE_KINDS & set(kinds[-1:])) or any(key.startswith("seq_frame0001_") for key in fields)
    size = reader.GetSize()
    # ITK makes channels of the first axis that is not in space.
    channel_kind = next((kind for kind in kinds if kind not in _SPACE_KINDS), None) if len(kinds) > len(size) else None
    channels_are_listed = channel_kind in _SEQUENCE_KINDS
    is_plane = sum(length > 1 for length in size) == 2
    if channels_are_listed and is_plane and _lists_frames(reader.GetNumberOfComponents(), fields, kinds):
        decoded = _clip(reader, frames_are_channels=True)
    elif len(size) == 4 and size[2] == 1 and size[3] > 1 and ends_in_time:
        decoded = _clip(reader, frames_are_channels=False)
    else:
        decoded = _image(reader, read, is_colour=is_plane or not channels_are_listed)
        is_stack = len(size) == 3 and size[2] > 1
        decoded = replace(decoded, is_clip=is_stack and ends_in_time and not channels_are_listed)
    decoded = replace(decoded, spacing_mm=None) if decoded.is_clip else _with_units(decoded, fields)
    return _with_probe_side(decoded, fields)


def _lists_frames(channels: int, fields: Fields, kinds: list[str]) -> bool:
    """3D Slicer and Plus list a clip's frames along an axis. Older Slicers listed colours so too, on the first axis."""
    is_labelled = "axis0indextype" in fields or bool(re.search("frame|time", fields.get("labels", "")))
    return channels > 1 and (is_labelled or kinds[0] != "list" or channels not in (3, 4))


def _clip(reader: sitk.ImageFileReader, *, frames_are_channels: bool) -> Decoded:
    size = reader.GetSize()[:3]
    plane = [axis for axis, length in enumerate(size) if length > 1]
    if frames_are_channels:
        check_size((*(size[axis] for axis in plane), reader.GetNumberOfComponents()))
        values = np.ascontiguousarray(np.moveaxis(read_values(reader), -1, 0))[..., None]
    else:
        check_size((*size[:2], reader.GetSize()[3]), channels=reader.GetNumberOfComponents())
        values = read_values(reader)
    frames = values.reshape(len(values), size[plane[1]], size[plane[0]], -1)
    array, colour_samples = merge_channels(frames, is_colour=True)
    grid = _grid(reader)
    if plane != [0, 1] or len(size) != 3:
        grid = FileGrid.upright(array.shape, (*(grid.spacing[axis] for axis in plane), 1.0))
    return Decoded(array, replace(grid, size=array.shape[::-1]), None, is_clip=True, colour_samples=colour_samples)


def _image(reader: sitk.ImageFileReader, read: ReadValues, *, is_colour: bool) -> Decoded:
    size = reader.GetSize()
    channels = reader.GetNumberOfComponents()
    if len(size) == 4 and channels == 1 and size[3] > 1 and min(size[0], size[3]) in (1, 3, 4):
        # Array libraries save a colour axis, or one of length 1, as a fourth axis in space.
        extra_axis = 3 if size[3] < size[0] else 0
        grid = _grid(reader, first_axis=int(extra_axis == 0))
        check_size(grid.size, channels=size[extra_axis])
        values = np.moveaxis(read(reader)[..., 0], 3 - extra_axis, -1)
        is_colour = False
    else:
        grid = _grid(reader)
        check_size(size, channels=channels)
        values = read(reader).reshape(*grid.size[::-1], channels)
    array, colour_samples = merge_channels(values, is_colour=is_colour)
    return Decoded(array, grid, grid.spacing, colour_samples=colour_samples)


def _grid(reader: sitk.ImageFileReader, *, first_axis: int = 0) -> FileGrid:
    size = reader.GetSize()
    axes = slice(first_axis, first_axis + 3)
    direction = np.reshape(reader.GetDirection(), (len(size), -1))[axes, axes]
    return FileGrid(size[axes], reader.GetSpacing()[axes], reader.GetOrigin()[axes], as_tuple(direction))


def _with_units(decoded: Decoded, fields: Fields) -> Decoded:
    """The grid keeps the header's numbers, as other programs do. Only `spacing_mm` is converted."""
    grid = decoded.grid
    count = len(grid.size)
    stated = sum(word != "nan" for word in fields.get("spacings", "").split())
    if "spacings" in fields and stated < sum(length > 1 for length in grid.size):
        return replace(decoded, spacing_mm=None)
    text = fields.get("spaceunits") or fields.get("units") or f'"{fields.get("distanceunits", "")}"'
    units = [unit for unit in re.findall(r'"([^"]*)"', text) if unit.strip("? ")] or ["mm"]
    factors = [mm_per_unit(unit) for unit in (units + units[:1] * count)[:count]]
    if None in factors:
        cause = "its header gives its spacing in a unit that is no known length; give it in mm with "
        return replace(decoded, spacing_mm=None, spacing_problem=SpacingError(cause, Option("spacing")))
    scale = np.array(factors)
    if "spaceunits" in fields and len(set(factors)) > 1:
        # These belong to the axes of space, along which the image's axes need not run.
        scale = np.linalg.norm(scale[:, None] * np.reshape(grid.direction, (count, count)), axis=0)
    return replace(decoded, spacing_mm=as_tuple(scale * grid.spacing))


def _with_probe_side(decoded: Decoded, fields: Fields) -> Decoded:
    """Plus gives each axis a letter. F runs far from the probe and N near to it: MF has the skin at the top."""
    code = re.fullmatch(r"([mu]?)([fn])[muad]?", fields.get("ultrasoundimageorientation", ""))
    # It writes the field into reconstructed volumes too, whose axes are no longer the probe's.
    is_volume = decoded.array.ndim == 3 and min(decoded.grid.size) > 1 and decoded.grid.spacing[2] != 1
    if not code or (is_volume and not decoded.is_clip):
        return decoded
    return replace(decoded, top=(len(code[1]), code[2] == "n"), top_is_certain=True)
