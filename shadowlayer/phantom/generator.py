"""A whole simulated scan."""

from dataclasses import dataclass

import numpy as np

from shadowlayer.core.geometry import Triple
from shadowlayer.core.scan import Scan
from shadowlayer.errors import OptionError
from shadowlayer.layers.measurements import density_of_label_maps
from shadowlayer.phantom.anatomy import AnatomyBuilder
from shadowlayer.phantom.compounding import CompoundingScanner
from shadowlayer.phantom.looks import look_named
from shadowlayer.phantom.noise import Noise
from shadowlayer.phantom.scanner import Scanner
from shadowlayer.phantom.tissue import Tissue
from shadowlayer.progress import Progress, silent

INVENIA_SHAPE = (348, 682, 865)
INVENIA_EXTENT_MM = (348 * 0.475674, 682 * 0.073, 865 * 0.2)
DEFAULT_SHAPE = (154, 320, 320)


@dataclass(frozen=True, eq=False)
class Phantom:
    """A simulated scan and its truth, all on the scan's grid.

    Attributes:
        boundaries_mm: Shape (3, sweep, lateral). A boundary may lie below the scan.
        contact: Shape (sweep, lateral).
        labels: Layers 1 to 4, and 0 where no tissue is seen.
        transmission: `uint8`; the share of the echo's amplitude that shadows leave, with 255 for all of it.
    """

    scan: Scan
    seed: int
    boundaries_mm: np.ndarray
    contact: np.ndarray
    labels: np.ndarray
    fibroglandular: np.ndarray
    transmission: np.ndarray

    @property
    def density_percent(self) -> float:
        return density_of_label_maps(self.labels, self.fibroglandular)


def make_phantom(
    seed: int = 0,
    *,
    shape: tuple[int, int, int] = DEFAULT_SHAPE,
    extent_mm: Triple = INVENIA_EXTENT_MM,
    look: str = "plain",
    shadowing_masses: int = 0,
    progress: Progress = silent,
) -> Phantom:
    """Simulate a whole-breast scan. `shape` and `extent_mm` are (sweep, depth, lateral).

    The seed and the extent decide the breast and the scanner's settings; the shape only decides how finely they
    are sampled. `look` is one of `LOOKS`. `shadowing_masses` adds that many masses with a deep shadow behind them.

    Example:
        >>> phantom = make_phantom(7, shape=INVENIA_SHAPE)
    """
    if seed < 0 or shape[0] < 1 or min(shape[1:]) < 8 or not all(0 < size < np.inf for size in extent_mm):
        raise OptionError("a phantom needs a seed from 0, a positive extent, and frames of at least 8 x 8 voxels")
    if np.prod(shape, dtype=float) > 2 * np.prod(INVENIA_SHAPE):
        raise OptionError("a phantom may have at most twice the voxels of a full 865 x 682 x 348 volume")
    chosen = look_named(look, seed)
    spacing_mm = (extent_mm[0] / shape[0], extent_mm[1] / shape[1], extent_mm[2] / shape[2])
    sweep, depth, lateral = (
        (np.arange(n, dtype=np.float32) + 0.5) * mm for n, mm in zip(shape, spacing_mm, strict=True)
    )
    sweep, lateral = sweep - extent_mm[0] / 2, lateral - extent_mm[2] / 2
    rng = np.random.default_rng(seed)
    noise = Noise(rng, sweep, lateral)
    anatomy = AnatomyBuilder(rng, noise, sweep, lateral, is_untidy=chosen.is_untidy).build(shadowing_masses)
    tissue = Tissue(rng, noise, anatomy, (sweep, depth, lateral), chosen)
    scanner = (
        CompoundingScanner(rng, noise, (sweep, depth, lateral), spacing_mm, chosen)
        if chosen.is_compounded
        else Scanner(rng, depth, lateral, spacing_mm, chosen)
    )

    contact = anatomy.contact > 0.4
    voxels, labels, fibroglandular, transmission = (np.empty(shape, np.uint8) for _ in range(4))
    for index in range(shape[0]):
        frame = tissue.frame(index)
        voxels[index], transmitted = scanner.image(frame, anatomy.contact[index])
        transmission[index] = np.rint(255 * transmitted)
        layers = 1 + (depth[:, None] >= anatomy.boundaries_mm[:, index, None]).sum(axis=0, dtype=np.uint8)
        labels[index] = layers * (scanner.field_of_view & contact[index])
        fibroglandular[index] = frame.fibroglandular & (labels[index] == 2)
        progress("Simulating", (index + 1) / shape[0])
    scan = Scan.from_array(voxels, spacing_mm, name=f"phantom-{seed:04d}")
    return Phantom(scan, seed, anatomy.boundaries_mm, contact, labels, fibroglandular, transmission)
