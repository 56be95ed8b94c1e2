"""gzip, and reading a stream straight into an array."""

from typing import IO, Any

import numpy as np

try:
    # Twice as fast to read and seven times to write. 3D Slicer's Python does without it.
    from isal import igzip as gzip
except ImportError:
    import gzip  # type: ignore[no-redef]

__all__ = ["gzip", "read_array"]
_CHUNK_BYTES = 1 << 20


def read_array(stream: IO[bytes] | Any, shape: tuple[int, ...], dtype: np.dtype) -> np.ndarray:
    """In native byte order. Libraries hold a volume two or three times over while they read it."""
    array = np.empty(shape, dtype)
    data = array.reshape(-1).view(np.uint8)
    for start in range(0, len(data), _CHUNK_BYTES):
        chunk = data[start : start + _CHUNK_BYTES]
        if stream.readinto(chunk.data) != len(chunk):
            raise EOFError
    stream.read(1)  # gzip checks its checksum only on reaching the end.
    return array if dtype.isnative else array.byteswap(inplace=True).view(dtype.newbyteorder())
