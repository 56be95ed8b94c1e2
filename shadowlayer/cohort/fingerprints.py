"""What an input is known by: its content, and two hints that spare reading it or tell its copies apart."""

import hashlib
import itertools
import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from shadowlayer.readers.names import data_files
from shadowlayer.readers.reader import parse_options
from shadowlayer.readers.sources import Source

_CHUNK_BYTES = 1 << 20


def place_of(source: Source) -> str:
    """Digest where an input is, however its path was spelt.

    Args:
        source: The input.

    Returns:
        Sixteen hexadecimal digits, of which 0.4.0 stored the first eight.
    """
    return source.digest[:16]


def stamp_of(source: Source) -> tuple[int, str, str] | None:
    """Take what changes whenever an input's content does, without reading it.

    Args:
        source: The input.

    Returns:
        Its size in bytes, and digests of its times of modification, which moving keeps, and of change. They are
        digests since a file's time may be that of a patient's visit. None if it is missing or not a plain file.
    """
    try:
        stats = [file.stat() for file in _files(source)]
    except OSError:
        return None
    modified = _digest([stat.st_mtime_ns for stat in stats])
    changed = _digest([stat.st_ctime_ns for stat in stats])
    return sum(stat.st_size for stat in stats), modified, changed


def modified_of(stamp: tuple[int, str, str] | None) -> str | None:
    """Take the part of a stamp that moving an input keeps.

    Args:
        stamp: As `stamp_of` gives it.

    Returns:
        The digest of its times of modification, or None without a stamp.
    """
    return stamp[1] if stamp else None


def content_of(source: Source) -> str | None:
    """Digest every byte of an input.

    Args:
        source: The input.

    Returns:
        A 128-bit digest, whatever its files are called. None if it cannot be read.
    """
    import xxhash  # Here and below: a save from 3D Slicer uses this module too, and has no xxhash.

    try:
        digests = sorted(map(_file_digest, _files(source)))
    except OSError:
        return None
    return xxhash.xxh3_128_hexdigest(b"".join(digests))


def checksums_of_0_4(source: Source, read_options: Mapping[str, Any]) -> set[str]:
    """List the checksums under which 0.4.0 may have stored an input's result. It mixed the options into them.

    Args:
        source: The input.
        read_options: This run's. 0.4.0 may have had the same spacing or none, and any scanner and depth axis.

    Returns:
        The checksums; none if the input cannot be read.
    """
    try:
        files = sorted(map(_size_and_crc, _files(source)))
    except OSError:
        return set()
    ends = itertools.product(range(3), (None, False, True))
    axes = [None, *(f"DepthAxis(axis={axis}, reversed={is_reversed})" for axis, is_reversed in ends)]
    spacings = {None, parse_options(spacing=read_options.get("spacing"))[0]}
    scanners = {None, "invenia", read_options.get("scanner")}
    return {
        _digest(f"({files}, (({spacing}, {axis}), {scanner!r}))")
        for spacing, axis, scanner in itertools.product(spacings, axes, scanners)
    }


def _files(source: Source) -> list[Path]:
    if not all(file.is_file() for file in source.files):
        raise OSError("not a plain file")
    return [*source.files, *data_files(source.files[0])]


def _file_digest(path: Path) -> bytes:
    """SHA-256 would add a tenth to the CPU time of a parse, and nobody forges a collision of their own scans."""
    import xxhash

    digest = xxhash.xxh3_128()
    with path.open("rb") as file:
        while chunk := file.read(_CHUNK_BYTES):
            digest.update(chunk)
    return digest.digest()


def _size_and_crc(path: Path) -> tuple[int, int]:
    crc = 0
    with path.open("rb") as file:
        while chunk := file.read(_CHUNK_BYTES):
            crc = zlib.crc32(chunk, crc)
        return file.tell(), crc


def _digest(value: object) -> str:
    return hashlib.sha256(str(value).encode()).hexdigest()[:16]
