"""Keeping full-size label maps up to date while a person corrects, by repainting only where a boundary moved."""

from collections.abc import Iterator

import numpy as np

from shadowlayer.core.geometry import Box
from shadowlayer.core.labels import BOUNDARIES, Layer
from shadowlayer.core.slabs import by_slabs
from shadowlayer.corrections.edits import marks_margin
from shadowlayer.corrections.protocols import Correctable

_TILE = (16, 128)
"""Frames and scan lines. The second must be a multiple of 8, since the fibroglandular mask is kept as bits."""


class LiveMaps:
    """Follows a result's two label maps through its pins.

    Each method takes `labels` and `fibroglandular`: `uint8` arrays with the shape of `result.labels()`. They may be
    a viewer's own memory.

    Args:
        result: The `Result` to start from.

    Example:
        >>> labels = result.labels()
        >>> pinned = result.pinned(1, (20.0, 6.0, 48.0))
        >>> LiveMaps(result).update(pinned, labels, result.fibroglandular_mask())
        >>> np.array_equal(labels, pinned.labels())
        True
    """

    def __init__(self, result: Correctable) -> None:
        self._result = result
        self._blocks = result.map_blocks()
        self._geometry = result.scan.geometry

    def fill(self, labels: np.ndarray, fibroglandular: np.ndarray) -> None:
        """Write the whole of the current result's maps.

        Args:
            labels: Becomes its `labels()`, whatever it held.
            fibroglandular: Becomes its `fibroglandular_mask()`.
        """
        for array in (labels, fibroglandular):
            if self._geometry.beam_view(array).size < array.size:
                array.fill(0)
        by_slabs(lambda box: self._repaint(box, labels, fibroglandular), self._geometry)

    def matches(self, labels: np.ndarray, fibroglandular: np.ndarray) -> bool:
        """Compare two arrays with the current result's maps, without making those whole.

        Args:
            labels: What may be its `labels()`.
            fibroglandular: What may be its `fibroglandular_mask()`.

        Returns:
            True if every voxel of both agrees.
        """
        given_layers = self._geometry.beam_view(labels)
        given_mask = self._geometry.beam_view(fibroglandular)

        def is_same(box: Box) -> bool:
            are_layers_same = np.array_equal(given_layers[box], self._blocks.layers(box))
            return are_layers_same and np.array_equal(given_mask[box], self._blocks.fibroglandular(box))

        has_margin_paint = any(marks_margin(array, self._geometry) for array in (labels, fibroglandular))
        return not has_margin_paint and all(by_slabs(is_same, self._geometry))

    def can_update(self, result: Correctable) -> bool:
        """Say whether `update` can follow a change.

        Args:
            result: The next `Result`.

        Returns:
            True if it differs from the current one only in its pins, or in what is painted out.
        """
        is_same_parse = result.automatic is self._result.automatic
        return is_same_parse and result.corrections.paint.tissue == self._result.corrections.paint.tissue

    def update(self, result: Correctable, labels: np.ndarray, fibroglandular: np.ndarray) -> None:
        """Turn the current result's maps into those of the next, in place.

        Args:
            result: The next `Result`, which becomes the current one.
            labels: The current result's `labels()`.
            fibroglandular: Its `fibroglandular_mask()`.

        Raises:
            ValueError: Unless `can_update(result)`.
        """
        if not self.can_update(result):
            raise ValueError("only pins can be followed; paint or another parse needs new maps")
        earlier = self._blocks
        self._result = result
        self._blocks = result.map_blocks(like=earlier)
        for boundary in range(1, BOUNDARIES + 1):
            for box in _swept_boxes(earlier.edges[boundary], self._blocks.edges[boundary]):
                self._repaint(box, labels, fibroglandular if boundary < Layer.MUSCLE else None)

    def _repaint(self, box: Box, labels: np.ndarray, fibroglandular: np.ndarray | None) -> None:
        self._geometry.beam_view(labels)[box] = self._blocks.layers(box)
        if fibroglandular is not None:
            self._geometry.beam_view(fibroglandular)[box] = self._blocks.fibroglandular(box)


def _swept_boxes(old: np.ndarray, new: np.ndarray) -> Iterator[Box]:
    """Blocks that hold all that an edge passed through. They are narrow, so that a sloping edge leaves them shallow."""
    moved = old != new
    frame_starts, line_starts = (np.arange(0, count, step) for count, step in zip(old.shape, _TILE, strict=True))

    def by_tile(operation: np.ufunc, neutral: int) -> np.ndarray:
        rows = np.where(moved, operation(old, new), neutral)
        return operation.reduceat(operation.reduceat(rows, line_starts, axis=1), frame_starts, axis=0)

    tops = by_tile(np.minimum, np.iinfo(old.dtype).max)
    bottoms = by_tile(np.maximum, 0)
    for tile in np.argwhere(tops < bottoms).tolist():
        frames, lines = (
            slice(index * step, min((index + 1) * step, count))
            for index, step, count in zip(tile, _TILE, old.shape, strict=True)
        )
        yield frames, slice(int(tops[*tile]), int(bottoms[*tile])), lines
