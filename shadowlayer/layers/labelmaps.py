"""Label maps at the input's own resolution. Nothing else is ever made at that size."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from shadowlayer.io.scan import Geometry
from shadowlayer.layers.grid import WorkingScan
from shadowlayer.layers.labels import HALF
from shadowlayer.layers.surfaces import Surfaces
from shadowlayer.resampling import THREADS, resize_first_axis, resize_plane

_SLAB_FRAMES = 16


def layer_map(scan: WorkingScan, surfaces: Surfaces) -> np.ndarray:
    edges = edge_rows(scan, surfaces)
    row = np.arange(scan.geometry.shape[1], dtype=edges.dtype)[:, None]

    def paint(frame: np.ndarray, index: int) -> None:
        # Each edge adds 1 to all beneath it, but only the rows that it passes through need comparing.
        for edge in edges[:4, index]:
            first, last = edge.min(), edge.max()
            frame[first:last] += (row[first:last] >= edge).view(np.uint8)
            frame[last:] += 1
        bottom = edges[4, index]
        frame[bottom.min() :] *= (row[bottom.min() :] < bottom).view(np.uint8)

    return _painted(scan.geometry, paint)


def fibroglandular_map(scan: WorkingScan, surfaces: Surfaces, probability: np.ndarray) -> np.ndarray:
    frames, rows, columns = scan.geometry.shape
    _, tops, bottoms, _, _ = edge_rows(scan, surfaces)
    swept = resize_first_axis(probability, frames)
    row = np.arange(rows, dtype=tops.dtype)[:, None]

    def paint(frame: np.ndarray, index: int) -> None:
        top, bottom = tops[index], bottoms[index]
        band = slice(int(top.min()), int(bottom.max()))
        if band.start < band.stop:
            likely = is_likely(swept[index, None], (rows, columns), band)[0]
            frame[band] = likely & (row[band] >= top) & (row[band] < bottom)

    return _painted(scan.geometry, paint)


def is_likely(probability: np.ndarray, shape: tuple[int, int], band: slice) -> np.ndarray:
    """Whether it is a half or more, in a `band` of rows of frames that are resized from the working grid to `shape`.

    The arithmetic is in integers, so that no voxel depends on the band: a correction repaints only a part of a map.
    """
    frames, rows, columns = probability.shape
    place = ((np.arange(band.start, band.stop) + 0.5) * rows / shape[0] - 0.5).clip(0, rows - 1)
    upper, lower, weight = place.astype(int), np.ceil(place).astype(int), (256 * (place % 1)).astype(np.uint16)[:, None]
    needed = probability[:, upper[0] : lower[-1] + 1].reshape(-1, columns)
    wide = resize_plane(needed, (len(needed), shape[1])).reshape(frames, -1, shape[1]).astype(np.uint16)
    return wide[:, upper - upper[0]] * (256 - weight) + wide[:, lower - upper[0]] * weight >= 256 * HALF - 128


def edge_rows(scan: WorkingScan, surfaces: Surfaces) -> np.ndarray:
    """(5, sweep, lateral) at full size: the first row under each of `Surfaces.edges_mm`."""
    frames, rows, columns = scan.geometry.shape

    def resized(plane: np.ndarray) -> np.ndarray:
        return resize_plane(plane.astype(np.float32), (frames, columns))

    # Dividing by the contact keeps its edge from dragging the boundaries towards the skin.
    contact = resized(surfaces.contact)
    scale = np.where(contact > 0.5, np.float32(rows / scan.extent_mm[1]) / contact.clip(0.5), 0)
    edges = np.rint([resized(edge) * scale for edge in surfaces.edges_mm]).clip(0, rows)
    return np.maximum.accumulate(edges.astype(np.min_scalar_type(rows)), axis=0)


def _painted(geometry: Geometry, paint: Callable[[np.ndarray, int], None]) -> np.ndarray:
    """An array in the file's order. Frames are painted in slabs, which are quick to copy whatever that order is."""
    array = np.zeros(geometry.grid.size[::-1], np.uint8)
    beams = geometry.beam_view(array)

    def paint_slab(start: int) -> None:
        target = beams[start : start + _SLAB_FRAMES]
        slab = np.zeros(target.shape, np.uint8)
        for offset, frame in enumerate(slab):
            paint(frame, start + offset)
        target[...] = slab

    with ThreadPoolExecutor(THREADS) as pool:
        list(pool.map(paint_slab, range(0, len(beams), _SLAB_FRAMES)))
    return array
