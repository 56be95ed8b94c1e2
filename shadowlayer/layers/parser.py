"""A scan in, a result out."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from shadowlayer.bundle import ModelIdentity
from shadowlayer.core.scan import Scan
from shadowlayer.inference.grid import WorkingScan, prepare
from shadowlayer.inference.nll import encoded
from shadowlayer.inference.shadowing import Transmission, carry_across_shadows, estimate_transmission
from shadowlayer.inference.surfaces import fuse, refine_surfaces
from shadowlayer.inference.views import View, read_views
from shadowlayer.layers.measurements import measurable_lines
from shadowlayer.layers.result import Result
from shadowlayer.networks import NETWORK_THREADS, BundleOption, Networks
from shadowlayer.progress import Progress, silent
from shadowlayer.resampling import THREADS
from shadowlayer.screening.screen import screened


def parse(scan: Scan, *, bundle: BundleOption = None, progress: Progress = silent) -> Result:
    """Find the four layers and the fibroglandular tissue.

    Args:
        bundle: A trained bundle's folder, or its `Networks`. By default, the shipped one.

    Raises:
        ShadowLayerError: If the spacing is unknown or absurd, the image is blank, or the bundle cannot be used.
    """
    progress("Preparing", 0.0)
    working, networks = prepare(screened(scan)), Networks.of(bundle)
    layers, shadows = networks.layers, networks.shadows
    views = read_views(working.image, layers, threads=NETWORK_THREADS, progress=progress)
    transmission = estimate_transmission(working.image, shadows, threads=NETWORK_THREADS, progress=progress)
    return assemble(working, views, layers.identity, transmission)


def assemble(
    scan: WorkingScan, views: Sequence[View], model: ModelIdentity, transmission: Transmission | None = None
) -> Result:
    """Fuse what the networks say, whichever runtime applied them. Without `transmission`, nothing is shadowed."""
    depth_nll = np.empty(views[0].beneath.shape, np.uint8)
    fibroglandular = np.empty(scan.image.shape, np.uint8)

    def average_frame(index: int) -> None:
        beneath = sum(view.beneath[:, index] for view in views)
        depth_nll[:, index] = encoded(np.diff(beneath, axis=1, prepend=np.float32(0)) / len(views))
        fibroglandular[index] = np.rint(255 / len(views) * sum(view.fibroglandular[index] for view in views))

    with ThreadPoolExecutor(THREADS) as pool:
        list(pool.map(average_frame, range(len(scan.image))))
    surfaces = fuse(views, scan)
    if not scan.is_2d:
        surfaces = refine_surfaces(surfaces, depth_nll, row_mm=scan.row_mm)
    transmission = transmission or Transmission(np.full_like(scan.image, 255), ModelIdentity("none", ""))
    surfaces = carry_across_shadows(surfaces, views, transmission, row_mm=scan.row_mm)
    measured_lines = measurable_lines(surfaces, transmission, row_mm=scan.row_mm)
    return Result(scan, surfaces, depth_nll, fibroglandular, measured_lines, transmission, model)
