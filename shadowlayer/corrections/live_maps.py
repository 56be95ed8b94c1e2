"""Keeping full-size label maps up to date while a person corrects, by repainting only where a boundary moved."""

from collections.abc import Iterator

import numpy as np

from shadowlayer.corrections.paint import Box
from shadowlayer.layers.labelmaps import edge_rows, is_likely
from shadowlayer.layers.labels import HALF, Layer
from shadowlayer.layers.result import Result
from shadowlayer.resampling import resize_first_axis

_TILE = (16, 128)
"""Frames and columns; the columns are a whole number of bytes."""


class LiveMaps:
    """Follows a result through its pins.

    Example:
        >>> live, labels, mask = LiveMaps(result), result.labels(), result.fibroglandular_mask()
        >>> live.update(result.pinned(1, (80.0, 12.5, 40.0)), labels, mask)
    """

    def __init__(self, result: Result) -> None:
        self._result, self._edges = result, edge_rows(result.scan, result.surfaces)
        self._likely_bits = _likely_bits(result)

    def can_update(self, result: Result) -> bool:
        """Whether `result` differs from the last one only in its pins."""
        same_paint = result.corrections.paint == self._result.corrections.paint
        return result.automatic is self._result.automatic and same_paint

    def update(self, result: Result, labels: np.ndarray, fibroglandular: np.ndarray) -> None:
        """Turn the last result's `labels()` and `fibroglandular_mask()` into those of `result`, in place."""
        if not self.can_update(result):
            raise ValueError("only pins can be followed; paint or another parse needs new maps")
        geometry, paint = result.scan.geometry, result.corrections.paint
        edges = edge_rows(result.scan, result.surfaces)
        layer_beams, gland_beams = geometry.beam_view(labels), geometry.beam_view(fibroglandular)
        for boundary in (1, 2, 3):
            for box in _swept_boxes(self._edges[boundary], edges[boundary]):
                frames, rows, columns = box
                layers = _layers_in(box, edges)
                if boundary < Layer.MUSCLE:
                    bits = self._likely_bits[frames, rows, columns.start // 8 : -(-columns.stop // 8)]
                    gland = np.unpackbits(bits, axis=2, count=layers.shape[2])
                    gland &= (layers == Layer.PARENCHYMA.value).view(np.uint8)
                    paint.apply_to_fibroglandular(gland, box)
                    gland_beams[box] = gland
                paint.apply_to_layers(layers, box)
                layer_beams[box] = layers
        self._result, self._edges = result, edges


def _likely_bits(result: Result) -> np.ndarray:
    """Which voxels would be fibroglandular if they lay in the parenchyma, eight columns to a byte."""
    frames, rows, columns = result.scan.geometry.shape
    bits = np.zeros((frames, rows, -(-columns // 8)), np.uint8)
    for packed, probability in zip(bits, resize_first_axis(result.fibroglandular, frames), strict=True):
        if len(likely_rows := np.flatnonzero(probability.max(axis=1) >= HALF)):
            first, stop = (likely_rows[[0, -1]] + (-1, 2)) * rows // len(probability)
            band = slice(max(0, int(first)), min(rows, int(stop) + 1))
            packed[band] = np.packbits(is_likely(probability[None], (rows, columns), band)[0], axis=1)
    return bits


def _swept_boxes(old: np.ndarray, new: np.ndarray) -> Iterator[Box]:
    """Blocks that hold all that an edge passed through. They are narrow, so that a sloping edge leaves them shallow."""
    moved, starts = old != new, [np.arange(0, count, step) for count, step in zip(old.shape, _TILE, strict=True)]

    def by_tile(operation: np.ufunc, neutral: int) -> np.ndarray:
        rows = np.where(moved, operation(old, new), neutral)
        return operation.reduceat(operation.reduceat(rows, starts[1], axis=1), starts[0], axis=0)

    tops, bottoms = by_tile(np.minimum, np.iinfo(old.dtype).max), by_tile(np.maximum, 0)
    for tile in np.argwhere(tops < bottoms).tolist():
        frames, columns = (
            slice(index * step, min((index + 1) * step, count))
            for index, step, count in zip(tile, _TILE, old.shape, strict=True)
        )
        yield frames, slice(int(tops[*tile]), int(bottoms[*tile])), columns


def _layers_in(box: Box, edges: np.ndarray) -> np.ndarray:
    frames, rows, columns = box
    row = np.arange(rows.start, rows.stop, dtype=edges.dtype)[:, None]
    *tops, bottom = edges[:, frames, None, columns]
    block = np.zeros((len(bottom), len(row), bottom.shape[2]), np.uint8)
    for top in tops:
        if top.min() < rows.stop:
            block += (row >= top).view(np.uint8)
    if bottom.min() < rows.stop:
        block *= (row < bottom).view(np.uint8)
    return block
