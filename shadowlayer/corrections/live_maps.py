"""Keeping full-size label maps up to date while a person corrects, by repainting only where a boundary moved."""

import numpy as np

from shadowlayer.corrections.paint import Box
from shadowlayer.layers.labelmaps import edge_rows, is_likely
from shadowlayer.layers.labels import Layer
from shadowlayer.layers.result import Result
from shadowlayer.resampling import resize_first_axis

_SLAB_FRAMES = 8


class LiveMaps:
    """Follows a result through its pins.

    Example:
        >>> live, labels, mask = LiveMaps(result), result.labels(), result.fibroglandular_mask()
        >>> live.update(result.pinned(1, (80.0, 12.5, 40.0)), labels, mask)
    """

    def __init__(self, result: Result) -> None:
        self._result, self._edges = result, edge_rows(result.scan, result.surfaces)
        self._swept = resize_first_axis(result.fibroglandular, result.scan.geometry.shape[0])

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
        for start in range(0, geometry.shape[0], _SLAB_FRAMES):
            frames = slice(start, min(start + _SLAB_FRAMES, geometry.shape[0]))
            for boundary in (1, 2, 3):
                box = _swept_box(frames, self._edges[boundary, frames], edges[boundary, frames])
                if box is None:
                    continue
                layers = _layers_in(box, edges)
                if boundary < Layer.MUSCLE:
                    likely = is_likely(self._swept[frames], geometry.shape[1:], box[1])[..., box[2]]
                    gland = (likely & (layers == Layer.PARENCHYMA.value)).view(np.uint8)
                    paint.apply_to_fibroglandular(gland, box)
                    gland_beams[box] = gland
                paint.apply_to_layers(layers, box)
                layer_beams[box] = layers
        self._result, self._edges = result, edges


def _swept_box(frames: slice, old: np.ndarray, new: np.ndarray) -> Box | None:
    """The block that an edge passed through, given its old and its new rows in some frames."""
    moved = old != new
    columns = np.flatnonzero(moved.any(axis=0))
    if not len(columns):
        return None
    rows = np.concatenate([old[moved], new[moved]])
    return frames, slice(int(rows.min()), int(rows.max())), slice(int(columns[0]), int(columns[-1]) + 1)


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
