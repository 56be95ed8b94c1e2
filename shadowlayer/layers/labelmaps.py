"""Label maps at the input's own resolution. Nothing else is ever made at that size.

They are made in blocks, each of which fills a `Box`, from the `edge_rows` and `likely_bits` of the whole scan.
"""

import numpy as np

from shadowlayer.core.geometry import Box
from shadowlayer.core.labels import HALF
from shadowlayer.core.slabs import by_slabs, whole
from shadowlayer.inference.grid import WorkingScan
from shadowlayer.inference.surfaces import Surfaces
from shadowlayer.resampling import resize_first_axis, resize_plane


def layer_map(scan: WorkingScan, surfaces: Surfaces) -> np.ndarray:
    edges = edge_rows(scan, surfaces)
    return whole(scan.geometry, lambda box: layers_in(box, edges))


def fibroglandular_map(scan: WorkingScan, surfaces: Surfaces, probability: np.ndarray) -> np.ndarray:
    edges, bits = edge_rows(scan, surfaces), likely_bits(scan, probability)
    return whole(scan.geometry, lambda box: fibroglandular_in(box, edges, bits))


def layers_in(box: Box, edges: np.ndarray) -> np.ndarray:
    """A block's labels. Each edge adds 1 to all beneath it, but only the rows that it passes through need comparing."""
    frames, rows, columns = box
    *tops, bottom = edges[:, frames, columns]
    block = np.zeros((len(bottom), rows.stop - rows.start, bottom.shape[1]), np.uint8)
    for top in tops:
        band, is_beneath = _beneath(top, rows)
        block[:, band] += is_beneath
        block[:, band.stop :] += 1
    _erase_beneath(block, bottom, rows)
    return block


def fibroglandular_in(box: Box, edges: np.ndarray, bits: np.ndarray) -> np.ndarray:
    """A block's fibroglandular mask. Its first column must be a multiple of 8."""
    frames, rows, columns = box
    top, bottom = edges[1:3, frames, columns]
    block = np.unpackbits(bits[frames, rows, columns.start // 8 : -(-columns.stop // 8)], axis=2, count=top.shape[1])
    band, is_beneath = _beneath(top, rows)
    block[:, : band.start] = 0
    block[:, band] &= is_beneath
    _erase_beneath(block, bottom, rows)
    return block


def _erase_beneath(block: np.ndarray, edge: np.ndarray, rows: slice) -> None:
    band, is_beneath = _beneath(edge, rows)
    block[:, band] *= np.bitwise_xor(is_beneath, 1, out=is_beneath)
    block[:, band.stop :] = 0


def _beneath(edge: np.ndarray, rows: slice) -> tuple[slice, np.ndarray]:
    """The band of a block's rows that an edge passes through, and 1 for each of its voxels that lies beneath."""
    first, last = (min(max(int(row), rows.start), rows.stop) for row in (edge.min(), edge.max()))
    is_beneath = np.arange(first, last, dtype=edge.dtype)[:, None] >= edge[:, None]
    return slice(first - rows.start, last - rows.start), is_beneath.view(np.uint8)


def likely_bits(scan: WorkingScan, probability: np.ndarray) -> np.ndarray:
    """Which voxels would be fibroglandular if they lay in the parenchyma, eight columns to a byte."""
    frames, rows, columns = scan.geometry.shape
    bits, swept = np.zeros((frames, rows, -(-columns // 8)), np.uint8), resize_first_axis(probability, frames)
    place = ((np.arange(rows) + 0.5) * swept.shape[1] / rows - 0.5).clip(0, swept.shape[1] - 1)
    upper, lower, weight = place.astype(int), np.ceil(place).astype(int), (256 * (place % 1)).astype(np.uint16)[:, None]

    def fill(slab: Box) -> None:
        for packed, plane in zip(bits[slab[0]], swept[slab[0]], strict=True):
            is_reached = plane.max(axis=1) >= HALF
            if len(band := np.flatnonzero(is_reached[upper] | is_reached[lower])):
                first, stop, share = upper[band[0]], lower[band[-1]] + 1, weight[band]
                wide = resize_plane(plane[first:stop], (stop - first, columns)).astype(np.uint16)
                mixed = wide[upper[band] - first] * (256 - share) + wide[lower[band] - first] * share
                packed[band] = np.packbits(mixed >= 256 * HALF - 128, axis=1)

    by_slabs(fill, scan.geometry)
    return bits


def edge_rows(scan: WorkingScan, surfaces: Surfaces) -> np.ndarray:
    """(5, sweep, lateral) at full size: the first row under each of `Surfaces.edges_mm`."""
    frames, rows, columns = scan.geometry.shape

    def resized(plane: np.ndarray) -> np.ndarray:
        return resize_plane(plane.astype(np.float32), (frames, columns))

    # Dividing by the contact keeps its edge from dragging the boundaries towards the skin.
    contact = resized(surfaces.contact)
    scale = np.where(contact > 0.5, np.float32(rows / scan.extent_mm[1]) / contact.clip(0.5), 0)
    edges = np.empty((5, frames, columns), np.min_scalar_type(rows))
    for index, edge_mm in enumerate(surfaces.edges_mm):
        edges[index] = np.rint(resized(edge_mm) * scale).clip(edges[index - 1] if index else 0, rows)
    return edges
