"""Any block of a result's three label maps, with its paint."""

import numpy as np

from shadowlayer.core.geometry import Box
from shadowlayer.layers import labelmaps
from shadowlayer.layers.result import Result


class MapBlocks:
    """Args:
    like: The blocks of another correction of the same parse, which spares the slow part.
    """

    def __init__(self, result: Result, *, like: "MapBlocks | None" = None) -> None:
        self.result, self._paint = result, result.corrections.paint
        self.edges = labelmaps.edge_rows(result.scan, result.surfaces)
        self._bits: np.ndarray = like._bits if like else labelmaps.likely_bits(result.scan, result.fibroglandular)

    def layers(self, box: Box) -> np.ndarray:
        block = labelmaps.layers_in(box, self.edges)
        self._paint.apply_to_layers(block, box)
        return block

    def fibroglandular(self, box: Box) -> np.ndarray:
        block = labelmaps.fibroglandular_in(box, self.edges, self._bits)
        self._paint.apply_to_fibroglandular(block, box)
        return block

    def excluded(self, box: Box) -> np.ndarray:
        block = np.zeros([part.stop - part.start for part in box], np.uint8)
        self._paint.apply_to_excluded(block, box)
        return block
