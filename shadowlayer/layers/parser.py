"""A scan in, a result out."""

import os
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

from shadowlayer.bundle import ModelIdentity
from shadowlayer.io.scan import Scan
from shadowlayer.layers.grid import WorkingScan, prepare
from shadowlayer.layers.measurements import trusted_columns
from shadowlayer.layers.network import LayerNetwork
from shadowlayer.layers.result import EVIDENCE_LIMIT_NATS, EVIDENCE_STEPS_PER_NAT, Result
from shadowlayer.layers.surfaces import fuse
from shadowlayer.layers.views import View, read_views
from shadowlayer.progress import Progress, silent
from shadowlayer.resampling import THREADS

_MOST_NETWORK_THREADS = 8


def parse(scan: Scan, *, bundle: str | Path | LayerNetwork | None = None, progress: Progress = silent) -> Result:
    """Find the four layers and the fibroglandular tissue.

    Args:
        bundle: A trained bundle's folder, or its network already loaded. By default, the shipped one.

    Raises:
        ShadowLayerError: If the spacing is unknown or absurd, the image is blank, or the bundle cannot be used.
    """
    progress("Preparing", 0.0)
    working = prepare(scan)
    network = bundle if isinstance(bundle, LayerNetwork) else LayerNetwork(bundle)
    threads = min(os.cpu_count() or 1, _MOST_NETWORK_THREADS)
    return assemble(working, read_views(working.image, network, threads=threads, progress=progress), network.identity)


def assemble(scan: WorkingScan, views: Sequence[View], model: ModelIdentity) -> Result:
    """Fuse what the views say, whichever runtime applied the network."""
    evidence = np.empty(views[0].beneath.shape, np.uint8)
    fibroglandular = np.empty(scan.image.shape, np.uint8)

    def average_frame(index: int) -> None:
        beneath = sum(view.beneath[:, index] for view in views)
        probability = np.diff(beneath, axis=1, prepend=np.float32(0)) / len(views)
        nats = -np.log(probability.clip(np.float32(np.exp(-EVIDENCE_LIMIT_NATS)), 1))
        evidence[:, index] = np.rint(EVIDENCE_STEPS_PER_NAT * nats)
        fibroglandular[index] = np.rint(255 / len(views) * sum(view.fibroglandular[index] for view in views))

    with ThreadPoolExecutor(THREADS) as pool:
        list(pool.map(average_frame, range(len(scan.image))))
    surfaces = fuse(views, scan)
    return Result(scan, surfaces, evidence, fibroglandular, trusted_columns(surfaces), model)
