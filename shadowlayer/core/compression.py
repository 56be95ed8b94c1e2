"""gzip streams to and from arrays, a piece at a time. Image libraries hold a volume two or three times over."""

from collections.abc import Iterable, Iterator
from typing import IO, Any

import numpy as np
from isal import igzip as gzip  # Twice as fast as zlib to read, and seven times to write.

__all__ = ["gzip", "read_array", "write_gzip"]
_CHUNK_BYTES = 1 << 20


def read_array(stream: Any, shape: tuple[int, ...], dtype: np.dtype) -> np.ndarray:
    """Fill a new array from a binary stream.

    Args:
        stream: A plain or a gzip file, at the first byte of the values.
        shape: Of the array, slowest axis first.
        dtype: Of the stored values, with their byte order.

    Returns:
        The array, in native byte order.

    Raises:
        EOFError: If the stream ends early.
    """
    array = np.empty(shape, dtype)
    for chunk in _chunks(array):
        if stream.readinto(chunk) != len(chunk):
            raise EOFError
    stream.read(1)  # gzip checks its checksum only on reaching the end.
    return array if dtype.isnative else array.byteswap(inplace=True).view(dtype.newbyteorder())


def write_gzip(file: IO[bytes], pieces: Iterable[np.ndarray], *, head: bytes = b"") -> None:
    """Write arrays as one gzip stream, whose bytes depend on the values alone.

    Args:
        file: Open for writing.
        pieces: The arrays, each of which is written in C order.
        head: Bytes that come before them inside the stream.
    """
    with gzip.GzipFile(filename="", mode="wb", compresslevel=1, fileobj=file, mtime=0) as stream:
        stream.write(head)
        for piece in pieces:
            for chunk in _chunks(np.ascontiguousarray(piece)):
                stream.write(chunk)


def _chunks(array: np.ndarray) -> Iterator[memoryview]:
    data = array.reshape(-1).view(np.uint8)
    return (data[start : start + _CHUNK_BYTES].data for start in range(0, len(data), _CHUNK_BYTES))
