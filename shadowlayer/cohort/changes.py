"""Telling whether an input, with the options that it is read with, is still what a result was made from."""

import hashlib
import zlib
from pathlib import Path

from shadowlayer.readers.names import data_files
from shadowlayer.readers.sources import Source

_CHUNK_BYTES = 1 << 20


def stamp(source: Source, options: object) -> str | None:
    """Instant. It changes whenever the content does, and also when a file is only touched or copied."""
    try:
        stats = [file.stat() for file in _files(source)]
    except OSError:
        return None
    return _digest([(stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns) for stat in stats], options)


def checksum(source: Source, options: object) -> str | None:
    """It reads every byte."""
    try:
        return _digest(sorted(map(_size_and_crc, _files(source))), options)
    except OSError:
        return None


def _files(source: Source) -> list[Path]:
    if not all(file.is_file() for file in source.files):
        raise OSError("not a plain file")
    return [*source.files, *data_files(source.files[0])]


def _size_and_crc(path: Path) -> tuple[int, int]:
    crc, buffer = 0, memoryview(bytearray(_CHUNK_BYTES))
    with path.open("rb") as file:
        while count := file.readinto(buffer):
            crc = zlib.crc32(buffer[:count], crc)
        return file.tell(), crc


def _digest(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:16]
