"""A scan in, a result out."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np

from shadowlayer.bundle import ModelIdentity
from shadowlayer.core.labels import BOUNDARIES
from shadowlayer.core.scan import Scan
from shadowlayer.inference.grid import WorkingScan, prepare
from shadowlayer.inference.nll import STEPS_PER_NAT, encoded
from shadowlayer.inference.shadowing import Transmission, estimate_transmission
from shadowlayer.inference.surfaces import fuse, refine_surfaces
from shadowlayer.inference.views import View, mean_fibroglandular, read_views
from shadowlayer.layers.result import Result
from shadowlayer.networks import NETWORK_THREADS, BundleOption, Networks
from shadowlayer.progress import Progress, silent
from shadowlayer.resampling import THREADS, looked_up
from shadowlayer.screening.screen import screened

_SHADOW_THREADS = max(NETWORK_THREADS // 2, 1)
"""The shadows run beside the two views, and are about half of their work."""

# A volume's maps are rounded, which halves their size on disk. The steps are set by eye. No value crosses one half,
# and the depths that hold most of a boundary's probability are finest.
_BYTES = np.arange(256)
_NLL_STEP = np.select([_BYTES < STEPS_PER_NAT, _BYTES < 3 * STEPS_PER_NAT], [1, 4], 10)
_STORED_NLL = (np.rint(_BYTES / _NLL_STEP) * _NLL_STEP).clip(max=255)
_STORED_PROBABILITY = np.rint(_BYTES / 5) * 5


def parse(scan: Scan, *, bundle: BundleOption = None, progress: Progress = silent) -> Result:
    """Find the four layers and the fibroglandular tissue.

    Args:
        scan: A 2D image or a volume, with its spacing.
        bundle: A trained bundle's folder, or its `Networks`. By default, the shipped one.
        progress: Is called with the name of the current step and the share of it that is done.

    Returns:
        The result, from which the measurements and the label maps follow.

    Raises:
        ShadowLayerError: If the spacing is unknown or absurd, the image is blank, or the bundle cannot be used.

    Example:
        >>> result = shadowlayer.parse(scan)
        >>> result.labels().shape == scan.voxels.shape
        True
    """
    progress("Preparing", 0.0)
    return parse_prepared(prepare(screened(scan)), Networks.of(bundle), progress)


def parse_prepared(working: WorkingScan, networks: Networks, progress: Progress = silent) -> Result:
    """Do the part of `parse` that no longer needs the scan at its full size.

    Args:
        working: The screened scan on the working grid.
        networks: The networks to apply.
        progress: As for `parse`.

    Returns:
        The result.
    """
    layers = networks.layers if working.is_2d else networks.layers.for_volumes
    with ThreadPoolExecutor(1) as beside:
        transmission = beside.submit(estimate_transmission, working.image, networks.shadows, threads=_SHADOW_THREADS)
        views = read_views(working.image, layers, threads=NETWORK_THREADS, progress=progress)
    return assemble(working, views, layers.identity, transmission.result())


def assemble(
    scan: WorkingScan, views: Sequence[View], model: ModelIdentity, transmission: Transmission | None = None
) -> Result:
    """Fuse what the networks say, whichever runtime applied them.

    Args:
        scan: The image on the working grid.
        views: What the layer network said of it.
        model: That network.
        transmission: What the shadow network said. Without it, nothing is shadowed.

    Returns:
        The result.
    """
    depth_nll = np.empty((BOUNDARIES, *scan.image.shape), np.uint8)
    fibroglandular = np.empty(scan.image.shape, np.uint8)

    def average_frame(index: int) -> None:
        depth_cdf = sum(view.frame_of(view.depth_cdf, index) for view in views)
        depth_nll[:, index] = encoded(np.diff(depth_cdf, axis=1, prepend=np.float32(0)) / len(views))
        fibroglandular[index] = np.rint(255 * mean_fibroglandular(views, index))

    with ThreadPoolExecutor(THREADS) as pool:
        list(pool.map(average_frame, range(len(scan.image))))
    surfaces = fuse(views, scan)
    transmission = transmission or Transmission(np.full_like(scan.image, 255), ModelIdentity("none", ""))
    if not scan.is_2d:
        surfaces = refine_surfaces(surfaces, depth_nll, row_mm=scan.row_mm)
        depth_nll = looked_up(_STORED_NLL, depth_nll)
        fibroglandular = looked_up(_STORED_PROBABILITY, fibroglandular)
        transmission = replace(transmission, values=looked_up(_STORED_PROBABILITY, transmission.values))
    return Result(scan, surfaces, depth_nll, fibroglandular, surfaces.contact, transmission, model)
