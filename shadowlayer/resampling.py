"""Resizing arrays so that they keep their physical extent."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
from PIL import Image

from shadowlayer.cpus import usable_cpus

THREADS = min(usable_cpus(), 4)
"""Memory traffic bounds the threaded steps, so more threads gain little and each holds its own buffers."""


def resize_plane(plane: np.ndarray, shape: tuple[int, ...], *, only_rows: slice = slice(None)) -> np.ndarray:
    """Resize a 2D array linearly, with anti-aliasing, keeping its outer edges in place.

    Args:
        plane: The array, (rows, columns).
        shape: The new (rows, columns).
        only_rows: Compute just these consecutive rows of the result.

    Returns:
        The resized array. `uint8` stays `uint8`, and any other type becomes `float32`.

    Example:
        >>> resize_plane(np.array([[0.0, 4.0]]), (1, 4)).tolist()
        [[0.0, 1.0, 3.0, 4.0]]
    """
    pixels = np.ascontiguousarray(plane, dtype=np.uint8 if plane.dtype == np.uint8 else np.float32)
    first, last, _ = only_rows.indices(shape[0])
    box = (0, first * len(plane) / shape[0], plane.shape[1], last * len(plane) / shape[0])
    return np.asarray(Image.fromarray(pixels).resize((shape[1], last - first), Image.Resampling.BILINEAR, box))


def resize_first_axis(array: np.ndarray, length: int) -> np.ndarray:
    """Resize an array along its first axis alone, as `resize_plane` does.

    Args:
        array: An array with any number of axes.
        length: The new length of the first axis.

    Returns:
        A `uint8` or `float32` array, (length, ...).
    """
    flat = array.reshape(len(array), -1)
    return resize_plane(flat, (length, flat.shape[1])).reshape(length, *array.shape[1:])


def resize_volume(volume: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """Resize a 3D array, as `resize_plane` does.

    Args:
        volume: The array. A transposed or flipped view is read in memory order, without a copy.
        shape: The three new lengths, in the order of the array's axes.

    Returns:
        A C-contiguous `uint8` or `float32` array of that shape.
    """
    strides = [abs(stride) if size > 1 else np.inf for stride, size in zip(volume.strides, volume.shape, strict=True)]
    slowest_first = np.argsort(np.negative(strides))
    length, *plane_shape = (shape[axis] for axis in slowest_first)
    with ThreadPoolExecutor(THREADS) as pool:
        planes = list(pool.map(lambda plane: resize_plane(plane, tuple(plane_shape)), volume.transpose(slowest_first)))
    return np.ascontiguousarray(resize_first_axis(np.stack(planes), length).transpose(np.argsort(slowest_first)))
