"""gzip streams to and from arrays, a piece at a time. Image libraries hold a volume two or three times over."""

from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import IO, Any

import numpy as np
from isal import igzip as gzip  # Twice as fast as zlib to read, and seven times to write.
from isal import isal_zlib

from shadowlayer.core.run_lengths import GZIP, run_compressor

__all__ = ["gzip", "read_array", "write_gzip"]
_CHUNK_BYTES = 1 << 22
# After each piece, a thread waits for its turn in the interpreter, which others hold while they load the networks.
gzip.READ_BUFFER_SIZE = _CHUNK_BYTES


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
    pool = ThreadPoolExecutor(1)
    try:
        for chunk in pool.map(_touched, _chunks(array)):
            if stream.readinto(chunk) != len(chunk):
                raise EOFError
    finally:
        pool.shutdown(cancel_futures=True)
    stream.read(1)  # gzip checks its checksum only on reaching the end.
    return array if dtype.isnative else array.byteswap(inplace=True).view(dtype.newbyteorder())


def write_gzip(file: IO[bytes], pieces: Iterable[np.ndarray], *, head: bytes = b"", is_label_map: bool = False) -> None:
    """Write arrays as one gzip stream, whose bytes depend on the values alone.

    Args:
        file: Open for writing.
        pieces: The arrays, each of which is written in C order.
        head: Bytes that come before them inside the stream.
        is_label_map: Whether they are `uint8` in long runs, for which another method is better.
    """
    compressor = run_compressor() if is_label_map else isal_zlib.compressobj(1, wbits=GZIP)
    file.write(compressor.compress(head))
    for piece in pieces:
        file.writelines(map(compressor.compress, _chunks(np.ascontiguousarray(piece))))
    file.write(compressor.flush())


def _touched(chunk: memoryview) -> memoryview:
    """The system hands out memory on its first use. Done on another core, that spares a sixth of the reading."""
    np.asarray(chunk).fill(0)
    return chunk


def _chunks(array: np.ndarray) -> Iterator[memoryview]:
    data = array.reshape(-1).view(np.uint8)
    return (data[start : start + _CHUNK_BYTES].data for start in range(0, len(data), _CHUNK_BYTES))
