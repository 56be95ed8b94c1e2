"""Label maps at the input's own resolution. Nothing else is ever made at that size."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from shadowlayer.io.scan import Geometry
from shadowlayer.layers.grid import WorkingScan
from shadowlayer.layers.measurements import HALF
from shadowlayer.layers.surfaces import Surfaces
from shadowlayer.resampling import THREADS, resize_first_axis, resize_plane

_SLAB_FRAMES = 16


def layer_map(scan: WorkingScan, surfaces: Surfaces) -> np.ndarray:
    edges = _edge_rows(scan, surfaces)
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
    _, tops, bottoms, _, _ = _edge_rows(scan, surfaces)
    swept = resize_first_axis(probability, frames)
    row = np.arange(rows, dtype=tops.dtype)[:, None]

    def paint(frame: np.ndarray, index: int) -> None:
        top, bottom = tops[index], bottoms[index]
        band = slice(top.min(), bottom.max())
        if band.start < band.stop:
            likely = resize_plane(swept[index], (rows, columns), only_rows=band) >= HALF
            frame[band] = likely & (row[band] >= top) & (row[band] < bottom)

    return _painted(scan.geometry, paint)


def _edge_rows(scan: WorkingScan, surfaces: Surfaces) -> np.ndarray:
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
