"""gzip streams to and from arrays, a piece at a time. Image libraries hold a volume two or three times over."""

from collections.abc import Iterable, Iterator
from typing import IO, Any

import numpy as np
from isal import igzip as gzip  # Twice as fast as zlib to read, and seven times to write.

__all__ = ["gzip", "read_array", "write_gzip"]
_CHUNK_BYTES = 1 << 20


def read_array(stream: Any, shape: tuple[int, ...], dtype: np.dtype) -> np.ndarray:
    """In native byte order."""
    array = np.empty(shape, dtype)
    for chunk in _chunks(array):
        if stream.readinto(chunk) != len(chunk):
            raise EOFError
    stream.read(1)  # gzip checks its checksum only on reaching the end.
    return array if dtype.isnative else array.byteswap(inplace=True).view(dtype.newbyteorder())


def write_gzip(file: IO[bytes], pieces: Iterable[np.ndarray], *, head: bytes = b"") -> None:
    with gzip.GzipFile(filename="", mode="wb", compresslevel=1, fileobj=file, mtime=0) as stream:
        stream.write(head)
        for piece in pieces:
            for chunk in _chunks(np.ascontiguousarray(piece)):
                stream.write(chunk)


def _chunks(array: np.ndarray) -> Iterator[memoryview]:
    data = array.reshape(-1).view(np.uint8)
    return (data[start : start + _CHUNK_BYTES].data for start in range(0, len(data), _CHUNK_BYTES))
