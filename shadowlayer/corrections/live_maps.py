"""Keeping full-size label maps up to date while a person corrects, by repainting only where a boundary moved."""

from collections.abc import Iterator

import numpy as np

from shadowlayer.core.geometry import Box
from shadowlayer.core.labels import Layer
from shadowlayer.core.slabs import by_slabs
from shadowlayer.corrections.edits import marks_margin
from shadowlayer.layers.map_blocks import MapBlocks
from shadowlayer.layers.result import Result

_TILE = (16, 128)
"""Frames and columns; the columns are a whole number of bytes."""


class LiveMaps:
    """Follows a result through its pins.

    Example:
        >>> live, labels, mask = LiveMaps(result), result.labels(), result.fibroglandular_mask()
        >>> live.update(result.pinned(1, (80.0, 12.5, 40.0)), labels, mask)
    """

    def __init__(self, result: Result) -> None:
        self._blocks, self._geometry = MapBlocks(result), result.scan.geometry

    def fill(self, labels: np.ndarray, fibroglandular: np.ndarray) -> None:
        """Make two arrays, whatever they hold, the result's `labels()` and `fibroglandular_mask()`."""
        for array in (labels, fibroglandular):
            if self._geometry.beam_view(array).size < array.size:
                array.fill(0)
        by_slabs(lambda box: self._repaint(box, labels, fibroglandular), self._geometry)

    def matches(self, labels: np.ndarray, fibroglandular: np.ndarray) -> bool:
        """Whether two arrays are those already."""
        layer_beams, gland_beams = map(self._geometry.beam_view, (labels, fibroglandular))

        def is_same(box: Box) -> bool:
            are_layers_same = np.array_equal(layer_beams[box], self._blocks.layers(box))
            return are_layers_same and np.array_equal(gland_beams[box], self._blocks.fibroglandular(box))

        has_margin_paint = any(marks_margin(array, self._geometry) for array in (labels, fibroglandular))
        return not has_margin_paint and all(by_slabs(is_same, self._geometry))

    def can_update(self, result: Result) -> bool:
        """Whether `result` differs from the last one only in its pins, or in what is painted out."""
        last = self._blocks.result
        return result.automatic is last.automatic and result.corrections.paint.tissue == last.corrections.paint.tissue

    def update(self, result: Result, labels: np.ndarray, fibroglandular: np.ndarray) -> None:
        """Turn the last result's `labels()` and `fibroglandular_mask()` into those of `result`, in place."""
        if not self.can_update(result):
            raise ValueError("only pins can be followed; paint or another parse needs new maps")
        earlier, self._blocks = self._blocks, MapBlocks(result, like=self._blocks)
        for boundary in (1, 2, 3):
            for box in _swept_boxes(earlier.edges[boundary], self._blocks.edges[boundary]):
                self._repaint(box, labels, fibroglandular if boundary < Layer.MUSCLE else None)

    def _repaint(self, box: Box, labels: np.ndarray, fibroglandular: np.ndarray | None) -> None:
        self._geometry.beam_view(labels)[box] = self._blocks.layers(box)
        if fibroglandular is not None:
            self._geometry.beam_view(fibroglandular)[box] = self._blocks.fibroglandular(box)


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
