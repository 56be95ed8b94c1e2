"""Resizing arrays so that they keep their physical extent."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
from PIL import Image

THREADS = 4
"""Memory traffic bounds the threaded steps, so more threads gain little and each holds its own buffers."""


def resize_plane(plane: np.ndarray, shape: tuple[int, ...], *, only_rows: slice = slice(None)) -> np.ndarray:
    """Resize a 2D array linearly, anti-aliased, keeping its outer edges in place.

    `uint8` stays `uint8`; anything else becomes `float32`. `only_rows` computes just those rows of the result.
    """
    pixels = np.ascontiguousarray(plane, dtype=np.uint8 if plane.dtype == np.uint8 else np.float32)
    first, last, _ = only_rows.indices(shape[0])
    box = (0, first * len(plane) / shape[0], plane.shape[1], last * len(plane) / shape[0])
    return np.asarray(Image.fromarray(pixels).resize((shape[1], last - first), Image.Resampling.BILINEAR, box))


def resize_first_axis(array: np.ndarray, length: int) -> np.ndarray:
    """Like `resize_plane`, along the first axis of any array."""
    flat = array.reshape(len(array), -1)
    return resize_plane(flat, (length, flat.shape[1])).reshape(length, *array.shape[1:])


def resize_volume(volume: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """Like `resize_plane`, for a 3D array. A transposed or flipped view is read in memory order, without a copy."""
    order = np.argsort(
        [-abs(step) if size > 1 else -np.inf for step, size in zip(volume.strides, volume.shape, strict=True)]
    )
    length, *plane_shape = (shape[axis] for axis in order)
    with ThreadPoolExecutor(THREADS) as pool:
        planes = list(pool.map(lambda plane: resize_plane(plane, tuple(plane_shape)), volume.transpose(order)))
    return np.ascontiguousarray(resize_first_axis(np.stack(planes), length).transpose(np.argsort(order)))
