"""Full-size maps a few frames at a time. Such slabs stay in the cache, and are quick to copy into any axis order."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

import numpy as np

from shadowlayer.core.geometry import Box, Geometry
from shadowlayer.resampling import THREADS

_FRAMES = 4
Outcome = TypeVar("Outcome")
BlockOf = Callable[[Box], np.ndarray]


def by_slabs(work: Callable[[Box], Outcome], geometry: Geometry) -> list[Outcome]:
    with ThreadPoolExecutor(THREADS) as pool:
        return list(pool.map(work, _slabs(geometry)))


def whole(geometry: Geometry, block_of: BlockOf) -> np.ndarray:
    """A `uint8` map in the file's order, with 0 on the margin around the scan."""
    array = np.zeros(geometry.grid.size[::-1], np.uint8)
    beams = geometry.beam_view(array)
    by_slabs(lambda box: np.copyto(beams[box], block_of(box)), geometry)
    return array


def in_pieces(geometry: Geometry, block_of: BlockOf) -> Iterator[np.ndarray]:
    """The values of `whole`, one piece after another. Where the file holds frame after frame, the pieces are small."""
    if geometry.axes[0] != 2 or geometry.before[2] or geometry.after[2]:
        yield whole(geometry, block_of)
        return
    for box in _slabs(geometry):
        piece = np.zeros((box[0].stop - box[0].start, *geometry.grid.size[1::-1]), np.uint8)
        geometry.beam_view(piece)[...] = block_of(box)
        yield piece


def _slabs(geometry: Geometry) -> list[Box]:
    frames, rows, columns = geometry.shape
    starts = range(0, frames, _FRAMES)
    return [(slice(start, min(start + _FRAMES, frames)), slice(0, rows), slice(0, columns)) for start in starts]
