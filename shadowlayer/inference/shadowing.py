"""What shadows mean for layers: which boundaries are hidden, and which columns density may not use."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from shadowlayer.bundle import ModelIdentity
from shadowlayer.inference.surfaces import Surfaces
from shadowlayer.inference.views import View
from shadowlayer.progress import Progress, silent
from shadowlayer.resampling import resize_first_axis, resize_volume
from shadowlayer.shadows.frames import TRANSMISSION, apply_method, unit_frames

if TYPE_CHECKING:  # Opening a saved result needs no ONNX Runtime.
    from shadowlayer.networks import OnnxNetwork

DEEP_SHADOW = 0.5
"""A transmission below this hides tissue."""

_BAND_MM = (5.0, 1.0)
_SURE_MM = 0.3
_STEP_MM = 1.0
_SWEEPS = 150


@dataclass(frozen=True, eq=False)
class Transmission:
    """`uint8` on the working grid, with 255 for no shadow, and the model that estimated it."""

    values: np.ndarray
    model: ModelIdentity


def estimate_transmission(
    image: np.ndarray, network: "OnnxNetwork", *, threads: int = 1, progress: Progress = silent
) -> Transmission:
    """From the axial slices of a working image."""
    # A shadow spans several slices, so half as many will do.
    frames, _, _ = unit_frames(resize_first_axis(image, (len(image) + 1) // 2))
    maps = apply_method(frames, network, threads=threads, progress=progress)
    values = np.rint(255 * maps[:, TRANSMISSION]).astype(np.uint8)
    return Transmission(resize_volume(values, image.shape), network.identity)


def reaching(transmission: Transmission, depth_mm: np.ndarray, *, row_mm: float) -> np.ndarray:
    """The mean transmission from 5 to 1 mm above a surface. What lies beneath it, such as a rib, counts for nothing."""
    rows = np.rint((depth_mm[:, None] - np.linspace(*_BAND_MM, 9)[:, None]) / row_mm).astype(int)
    return (
        np.take_along_axis(transmission.values, rows.clip(0, transmission.values.shape[1] - 1), axis=1).mean(axis=1)
        / 255
    )


def carry_across_shadows(
    surfaces: Surfaces, views: Sequence[View], transmission: Transmission, *, row_mm: float
) -> Surfaces:
    """Solve each boundary again where it is hidden, from the surer view and from its neighbours in both directions.

    A hidden column is held to each view's depth with a weight of 1 / variance, and to its four neighbours with a
    weight of 1 / (1 mm)^2. So a boundary that the network still sees stays, and a guess gives way.
    """
    depth_mm = surfaces.depth_mm.copy()
    for index, depth in enumerate(depth_mm):
        hidden = surfaces.contact & (reaching(transmission, depth, row_mm=row_mm) < DEEP_SHADOW)
        if hidden.any():
            weights = np.array([1 / (_SURE_MM**2 + (view.spread[index] * row_mm) ** 2) for view in views])
            pull = (weights * np.array([view.depth[index] for view in views]) * row_mm).sum(axis=0)
            depth[hidden] = _relaxed(depth, hidden, surfaces.contact, weights.sum(axis=0)[hidden], pull[hidden])
    return replace(surfaces, depth_mm=np.maximum.accumulate(depth_mm, axis=0))


def _relaxed(
    depth: np.ndarray, hidden: np.ndarray, contact: np.ndarray, weight: np.ndarray, pull: np.ndarray
) -> np.ndarray:
    """Jacobi sweeps over the hidden columns alone. Neighbours without contact have no say."""
    flat, stride = np.pad(depth, 1).ravel(), depth.shape[1] + 2
    own = np.flatnonzero(np.pad(hidden, 1))
    neighbours = own + np.array([[-1], [1], [-stride], [stride]])
    links = np.pad(contact, 1).ravel()[neighbours] / _STEP_MM**2
    total = weight + links.sum(axis=0)
    for _ in range(_SWEEPS):
        flat[own] = (pull + (links * flat[neighbours]).sum(axis=0)) / total
    return flat[own]
