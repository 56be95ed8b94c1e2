"""Fusing the views into three ordered surfaces."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from shadowlayer.inference.grid import WorkingScan
from shadowlayer.inference.nll import likeliest_mm
from shadowlayer.inference.views import View

_NEIGHBOURS_COLUMNS = 2.5
_SURE_MM = 0.3
_LEEWAY_MM, _LEEWAY_PER_UNCERTAINTY = 0.5, 0.5


@dataclass(frozen=True, eq=False)
class Surfaces:
    """Maps over (sweep, lateral) on the working grid. Depths are from the top edge of the scan.

    Attributes:
        depth_mm: (3, sweep, lateral), never crossing. A boundary below the scan lies at the scan's depth.
        disagreement_mm: How far apart the two views put each boundary; 0 with one view.
        uncertainty_mm: The standard deviation of each boundary, from that disagreement and each view's own doubt.
        contact: Whether the probe touched the skin.
        top_mm: Where the image begins, under a black wedge or margin.
        bottom_mm: Where it ends, above a black margin.
    """

    depth_mm: np.ndarray
    disagreement_mm: np.ndarray
    uncertainty_mm: np.ndarray
    contact: np.ndarray
    top_mm: np.ndarray
    bottom_mm: np.ndarray

    @property
    def edges_mm(self) -> np.ndarray:
        """(5, sweep, lateral): the top of each layer that is seen, then the bottom of the last."""
        edges = np.concatenate([self.top_mm[None], self.depth_mm, self.bottom_mm[None]])
        return np.clip(edges, self.top_mm, self.bottom_mm) * self.contact

    @property
    def thickness_mm(self) -> np.ndarray:
        """(4, sweep, lateral): how much of each layer is seen."""
        return np.diff(self.edges_mm, axis=0)

    @property
    def in_view(self) -> np.ndarray:
        """(3, sweep, lateral): where each boundary is seen."""
        return self.contact & (self.depth_mm > self.top_mm) & (self.depth_mm < self.bottom_mm - 0.25)


def fuse(views: Sequence[View], scan: WorkingScan) -> Surfaces:
    """Average each boundary over the views."""
    depths = np.stack([_despiked(view.depth) for view in views])
    variance = depths.var(axis=0) + np.mean([view.spread**2 for view in views], axis=0)
    lit = scan.image > 0
    rows = int(np.flatnonzero(lit.any(axis=(0, 2)))[-1]) + 1
    top = _despiked(lit.argmax(axis=1)[None].astype(np.float32))[0]
    return Surfaces(
        depth_mm=np.maximum.accumulate(depths.mean(axis=0), axis=0) * scan.row_mm,
        disagreement_mm=np.ptp(depths, axis=0) * scan.row_mm,
        uncertainty_mm=np.sqrt(variance) * scan.row_mm,
        contact=(np.mean([view.contact for view in views], axis=0) > 0.5) & lit.any(axis=1),
        top_mm=top * scan.row_mm,
        bottom_mm=np.full_like(top, rows) * scan.row_mm,
    )


def refine_surfaces(surfaces: Surfaces, depth_nll: np.ndarray, *, row_mm: float) -> Surfaces:
    """Read each column's evidence again, near where its surer neighbours lie.

    The mean of two views that chose different lines lies on neither. A column whose evidence is sharp stays put.
    """
    across, along = (_bell(np.arange(count)) for count in surfaces.contact.shape)
    depth_mm = surfaces.depth_mm.copy()
    for depth, uncertainty, seen, own in zip(
        depth_mm, surfaces.uncertainty_mm, surfaces.in_view, depth_nll, strict=True
    ):
        weight = seen / (uncertainty + _SURE_MM) ** 2
        total, count = ((across @ part @ along)[seen] for part in (weight * depth, weight))
        leeway_mm = _LEEWAY_MM + _LEEWAY_PER_UNCERTAINTY * uncertainty[seen]
        depth[seen] = likeliest_mm(own, seen, total / count, leeway_mm, row_mm=row_mm)
    return replace(surfaces, depth_mm=np.maximum.accumulate(depth_mm, axis=0))


def _bell(places: np.ndarray) -> np.ndarray:
    """Gaussian smoothing as a matrix, which spares importing SciPy."""
    distance = np.abs(places[:, None] - places) / _NEIGHBOURS_COLUMNS
    return np.where(distance < 4, np.exp(-0.5 * distance**2), 0).astype(np.float32)


def _despiked(depth: np.ndarray) -> np.ndarray:
    """The median of each 3 x 3 columns, which drops a slice that jumped to another line and keeps a slope."""
    padded = np.pad(depth, ((0, 0), (1, 1), (1, 1)), mode="edge")
    windows = np.lib.stride_tricks.sliding_window_view(padded, (3, 3), axis=(1, 2))
    return np.sort(windows.reshape(*depth.shape, 9))[..., 4]
