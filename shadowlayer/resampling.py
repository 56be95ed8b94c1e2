"""Quick operations on images: resizing that keeps the physical extent, smoothing, and look-up tables."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
from PIL import Image

from shadowlayer.cpus import usable_cpus

THREADS = min(usable_cpus(), 4)
"""Memory traffic bounds the threaded steps, so more threads gain little and each holds its own buffers."""

_LARGE_VOXELS = 50_000_000
"""Set by eye. A smaller volume is resized exactly in under a tenth of a second."""


def resize_plane(
    plane: np.ndarray, shape: tuple[int, ...], *, only_rows: slice = slice(None), quickly: bool = False
) -> np.ndarray:
    """Resize a 2D array linearly, with anti-aliasing, keeping its outer edges in place.

    Args:
        plane: The array, (rows, columns).
        shape: The new (rows, columns).
        only_rows: Compute just these consecutive rows of the result.
        quickly: Where it shrinks fourfold or more, average whole blocks first. That blurs up to 4% more.

    Returns:
        The resized array. `uint8` stays `uint8`, and any other type becomes `float32`.

    Example:
        >>> resize_plane(np.array([[0.0, 4.0]]), (1, 4)).tolist()
        [[0.0, 1.0, 3.0, 4.0]]
    """
    first, last, _ = only_rows.indices(shape[0])
    top, bottom = (row * len(plane) / shape[0] for row in (first, last))
    return _resized_box(plane, (last - first, shape[1]), top, bottom, 2.0 if quickly else None)


def _resized_box(
    plane: np.ndarray, shape: tuple[int, int], top: float, bottom: float, reducing_gap: float | None = None
) -> np.ndarray:
    pixels = np.ascontiguousarray(plane, dtype=np.uint8 if plane.dtype == np.uint8 else np.float32)
    box = (0, top, plane.shape[1], bottom)
    return np.asarray(Image.fromarray(pixels).resize(shape[::-1], Image.Resampling.BILINEAR, box, reducing_gap))


def resize_first_axis(array: np.ndarray, length: int, *, extent: float | None = None) -> np.ndarray:
    """Resize an array along its first axis alone, as `resize_plane` does.

    Args:
        array: An array with any number of axes.
        length: The new length of the first axis.
        extent: How much of that axis the result covers, from its start. By default, all of it.

    Returns:
        A `uint8` or `float32` array, (length, ...).
    """
    flat = array.reshape(len(array), -1)
    return _resized_box(flat, (length, flat.shape[1]), 0, extent or len(array)).reshape(length, *array.shape[1:])


def resize_volume(volume: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """Resize a 3D array, as `resize_plane` does.

    A large one is resized `quickly`. Where its planes shrink to half their number or fewer, it averages them in pairs
    first, which blurs along that axis up to 15% more.

    Args:
        volume: The array. A transposed or flipped view is read in memory order, without a copy.
        shape: The three new lengths, in the order of the array's axes.

    Returns:
        A C-contiguous `uint8` or `float32` array of that shape.
    """
    strides = [abs(stride) if size > 1 else np.inf for stride, size in zip(volume.strides, volume.shape, strict=True)]
    slowest_first = np.argsort(np.negative(strides))
    length, *plane_shape = (shape[axis] for axis in slowest_first)
    planes = volume.transpose(slowest_first)
    is_large = volume.size > _LARGE_VOXELS
    step = 2 if is_large and len(planes) >= 2 * length else 1

    def resized(first: int) -> np.ndarray:
        return resize_plane(_mean_of_pair(planes[first : first + step]), tuple(plane_shape), quickly=is_large)

    with ThreadPoolExecutor(THREADS) as pool:
        stack = np.stack(list(pool.map(resized, range(0, len(planes), step))))
    stack = resize_first_axis(stack, length, extent=len(planes) / step)
    return np.ascontiguousarray(stack.transpose(np.argsort(slowest_first)))


def _mean_of_pair(planes: np.ndarray) -> np.ndarray:
    """Of one plane or two. Bytes stay bytes, which is ten times as fast as a wider type."""
    if len(planes) == 1:
        return planes[0]
    if planes.dtype != np.uint8:
        return planes.mean(axis=0, dtype=np.float32)
    first, second = planes
    return (first & second) + (first ^ second) // 2


def smoothed(maps: np.ndarray, kernel: np.ndarray) -> np.ndarray:
    """Convolve the last two axes with one kernel, with zeros beyond the edges.

    It spares importing SciPy. A matrix product would leave NumPy's threads spinning on the CPUs that others need.

    Args:
        maps: (..., rows, columns).
        kernel: Symmetric, and of odd length.

    Returns:
        The same shape.

    Example:
        >>> smoothed(np.array([[0, 1, 0, 0]]), np.array([1, 2, 1])).tolist()
        [[2, 4, 2, 0]]
    """
    for _ in range(2):
        padded = np.pad(maps, [(0, 0)] * (maps.ndim - 2) + [(len(kernel) // 2,) * 2, (0, 0)])
        windows = np.lib.stride_tricks.sliding_window_view(padded, maps.shape[-2], axis=-2)
        maps = np.einsum("k,...kcr->...rc", kernel, windows).swapaxes(-1, -2)
    return maps


def looked_up(table: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Give `table[values]` for bytes, several times as fast as NumPy does.

    Args:
        table: 256 whole numbers from 0 to 255.
        values: `uint8`, of any shape.

    Returns:
        A new `uint8` array of that shape.

    Example:
        >>> looked_up(255 - np.arange(256), np.uint8([0, 55])).tolist()
        [255, 200]
    """
    translated = bytearray(np.ascontiguousarray(values).data).translate(table.astype(np.uint8).data)
    return np.frombuffer(translated, np.uint8).reshape(values.shape)
