"""All that this folder needs of a parsed scan. `Result` and `MapBlocks`, in `layers`, provide it."""

from typing import Any, Protocol

import numpy as np

from shadowlayer.core.geometry import Box
from shadowlayer.corrections.record import Corrections
from shadowlayer.inference.grid import WorkingScan


class Blocks(Protocol):
    """Any block of the label maps. See `layers.map_blocks.MapBlocks`."""

    edges: np.ndarray

    def layers(self, box: Box) -> np.ndarray:
        """Draw a block of the layers.

        Args:
            box: The block.

        Returns:
            `uint8`, (sweep, depth, lateral): 0 to 4.
        """

    def fibroglandular(self, box: Box) -> np.ndarray:
        """Draw a block of the fibroglandular mask.

        Args:
            box: The block. Its first scan line must be a multiple of 8.

        Returns:
            `uint8`, (sweep, depth, lateral): 0 or 1.
        """


class Correctable(Protocol):
    """A scan with its label maps and corrections. See `layers.result.Result`."""

    @property
    def scan(self) -> WorkingScan:
        """The scan on the working grid."""

    @property
    def corrections(self) -> Corrections:
        """The pins and the paint so far."""

    @property
    def automatic(self) -> "Correctable":
        """The same parse without corrections."""

    def labels(self) -> np.ndarray:
        """Draw the layers."""

    def fibroglandular_mask(self) -> np.ndarray:
        """Draw the fibroglandular tissue."""

    def excluded_mask(self) -> np.ndarray:
        """Draw what is painted out."""

    def map_blocks(self, *, like: Any = None) -> Blocks:
        """Prepare to draw the maps a block at a time.

        Args:
            like: The blocks of another correction of the same parse, which spares the slow part.

        Returns:
            What draws them.
        """
