"""All that is known of a parsed scan."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from shadowlayer.bundle import ModelIdentity
from shadowlayer.layers import labelmaps
from shadowlayer.layers.amounts import Amounts, Gauge
from shadowlayer.layers.grid import WorkingScan
from shadowlayer.layers.measurements import Measurements, measure
from shadowlayer.layers.shadowing import Transmission
from shadowlayer.layers.surfaces import Surfaces

EVIDENCE_STEPS_PER_NAT = 20
EVIDENCE_LIMIT_NATS = 10


@dataclass(frozen=True, eq=False)
class Result:
    """A parsed scan, on the working grid. Label maps and measurements are derived from it.

    Attributes:
        evidence: `uint8`, (3, sweep, depth, lateral): -log of the probability that a boundary lies at the top edge
            of each voxel, averaged over the views, in steps of `1 / EVIDENCE_STEPS_PER_NAT`.
        fibroglandular: `uint8`, (sweep, depth, lateral): a probability, with 255 for 1.
        trusted: (sweep, lateral): the columns that density is measured in: seen whole, and not deeply shadowed.
    """

    scan: WorkingScan
    surfaces: Surfaces
    evidence: np.ndarray
    fibroglandular: np.ndarray
    trusted: np.ndarray
    transmission: Transmission
    model: ModelIdentity

    @cached_property
    def amounts(self) -> Amounts:
        """What each column adds to the volumes."""
        return Gauge(self.scan, self.fibroglandular).amounts(self.surfaces)

    @property
    def fibroglandular_mm(self) -> np.ndarray:
        return self.amounts.fibroglandular_mm

    @cached_property
    def measurements(self) -> Measurements:
        return measure(self.scan, self.surfaces, self.amounts, self.trusted)

    def labels(self) -> np.ndarray:
        """The layers, 0 to 4, on the input's own grid and in its own axis order, slowest axis first."""
        return labelmaps.layer_map(self.scan, self.surfaces)

    def fibroglandular_mask(self) -> np.ndarray:
        """1 for fibroglandular tissue, which lies only in layer 2; on the same grid as `labels`."""
        return labelmaps.fibroglandular_map(self.scan, self.surfaces, self.fibroglandular)

    def save(self, folder: str | Path) -> Path:
        """Write the label maps, the measurements, the report and this result into `folder`, whole or not at all."""
        from shadowlayer.io.result_folder import save_result  # It imports this module.

        save_result(self, Path(folder))
        return Path(folder)
