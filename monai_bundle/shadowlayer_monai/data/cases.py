"""One labelled scan on the working grid, whether a volume or a 2D image."""

from dataclasses import dataclass, replace

import numpy as np

from shadowlayer.training_api import Triple

UNKNOWN_GLAND = 255
"""In `Case.fibroglandular`, whose other values are shares from 0 to 254."""

LINE_MAPS = ("boundaries_mm", "contact", "skin_mm", "implant_mm")
"""The fields of a `Case` whose last two axes are (sweep, lateral)."""


@dataclass(frozen=True, eq=False)
class Case:
    """A scan and its labels, ready to cut training slices from. Depths are from the top edge of the scan.

    Attributes:
        image: `uint8`, (sweep, depth, lateral), on the working grid or a finer one.
        spacing_mm: Of `image`, in the same order.
        boundaries_mm: (3, sweep, lateral); NaN where unknown, infinite where below the scan.
        contact: (sweep, lateral); 1, 0, or NaN where unknown.
        fibroglandular: `uint8`, like `image`: the share of each voxel, or `UNKNOWN_GLAND`.
        weights: How much to believe the three boundaries and the fibroglandular label, from 0 to 1.
        skin_mm: (sweep, lateral): the skin's surface; NaN where unknown. None if that is everywhere.
        implant_mm: Likewise the front of an implant, which is infinite where there is none.
    """

    image: np.ndarray
    spacing_mm: Triple
    boundaries_mm: np.ndarray
    contact: np.ndarray
    fibroglandular: np.ndarray
    weights: tuple[float, ...] = (1.0, 1.0, 1.0, 1.0)
    skin_mm: np.ndarray | None = None
    implant_mm: np.ndarray | None = None

    @property
    def width_mm(self) -> float:
        """The extent along the probe."""
        return self.image.shape[2] * self.spacing_mm[2]

    def section(self, index: int, *, sagittal: bool = False) -> "Case":
        """Take one slice.

        Args:
            index: Along the sweep, or for a sagittal slice along the probe.
            sagittal: Whether the slice runs along the sweep.

        Returns:
            A case of one frame, whose arrays are views.
        """
        one = np.s_[index : index + 1]
        fields = {"spacing_mm": self.spacing_mm[::-1] if sagittal else self.spacing_mm}
        for name in ("image", "fibroglandular"):
            voxels = getattr(self, name)
            fields[name] = (voxels.T if sagittal else voxels)[one]
        for name in LINE_MAPS:
            if (maps := getattr(self, name)) is not None:
                fields[name] = (maps.swapaxes(-1, -2) if sagittal else maps)[..., one, :]
        return replace(self, **fields)  # type: ignore[arg-type]
