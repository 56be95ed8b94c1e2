"""Any block of a result's three label maps, with its paint."""

import threading
from typing import TYPE_CHECKING

import numpy as np

from shadowlayer.core.geometry import Box
from shadowlayer.layers import labelmaps

if TYPE_CHECKING:
    from shadowlayer.layers.result import Result


class MapBlocks:
    """Draws the label maps a block at a time, so that a whole one need never be in memory. Threads may share it.

    Args:
        result: The parsed scan.
        like: The blocks of another correction of the same parse, which spares the slow part.

    Attributes:
        edges: The result's `labelmaps.edge_rows`.
    """

    def __init__(self, result: "Result", *, like: "MapBlocks | None" = None) -> None:
        self.edges = labelmaps.edge_rows(result.scan, result.surfaces)
        self._result = result
        self._bits: np.ndarray | None = like._bits if like else None
        self._bits_lock = threading.Lock()

    def layers(self, box: Box) -> np.ndarray:
        """Draw a block of `Result.labels`.

        Args:
            box: The block.

        Returns:
            `uint8`, (sweep, depth, lateral): 0 to 4.
        """
        block = labelmaps.layers_in(box, self.edges)
        self._result.corrections.paint.apply_to_layers(block, box)
        return block

    def fibroglandular(self, box: Box) -> np.ndarray:
        """Draw a block of `Result.fibroglandular_mask`.

        Args:
            box: The block. Its first scan line must be a multiple of 8.

        Returns:
            `uint8`, (sweep, depth, lateral): 0 or 1.
        """
        block = labelmaps.fibroglandular_in(box, self.edges, self.likely_bits())
        self._result.corrections.paint.apply_to_fibroglandular(block, box)
        return block

    def likely_bits(self) -> np.ndarray:
        """Give the result's `labelmaps.likely_bits`, which are worked out once. They are the slow part of the maps."""
        with self._bits_lock:
            if self._bits is None:
                self._bits = labelmaps.likely_bits(self._result.scan, self._result.fibroglandular)
            return self._bits

    def excluded(self, box: Box) -> np.ndarray:
        """Draw a block of `Result.excluded_mask`.

        Args:
            box: The block.

        Returns:
            `uint8`, (sweep, depth, lateral): 0 or 1.
        """
        block = np.zeros([part.stop - part.start for part in box], np.uint8)
        self._result.corrections.paint.apply_to_excluded(block, box)
        return block
