"""One labelled scan, whether a volume or a picture."""

from dataclasses import dataclass

import numpy as np

from shadowlayer.core.geometry import Triple

UNKNOWN_GLAND = 255
"""In `Case.fibroglandular`, whose other values are shares from 0 to 254."""


@dataclass(frozen=True, eq=False)
class Case:
    """Attributes:
    image, fibroglandular: `uint8`, (sweep, depth, lateral), on the working grid or a finer one.
    boundaries_mm: (3, sweep, lateral); NaN where unknown, infinite where below the scan.
    contact: (sweep, lateral); 1, 0, or NaN where unknown.
    weights: How much to believe the three boundaries and the fibroglandular label, from 0 to 1.
    """

    image: np.ndarray
    spacing_mm: Triple
    boundaries_mm: np.ndarray
    contact: np.ndarray
    fibroglandular: np.ndarray
    weights: tuple[float, ...] = (1.0, 1.0, 1.0, 1.0)

    def section(self, index: int, *, sagittal: bool = False) -> "Case":
        """One slice, as a case of one frame."""
        if not sagittal:
            one = np.s_[index : index + 1]
            maps = self.boundaries_mm[:, one], self.contact[one]
            return Case(self.image[one], self.spacing_mm, *maps, self.fibroglandular[one], self.weights)
        maps = self.boundaries_mm.swapaxes(1, 2), self.contact.T
        return Case(self.image.T, self.spacing_mm[::-1], *maps, self.fibroglandular.T, self.weights).section(index)
