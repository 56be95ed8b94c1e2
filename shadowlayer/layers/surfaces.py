"""Fusing the views into three ordered surfaces."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from shadowlayer.layers.grid import WorkingScan
from shadowlayer.layers.views import View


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


def _despiked(depth: np.ndarray) -> np.ndarray:
    """The median of each 3 x 3 columns, which drops a slice that jumped to another line and keeps a slope."""
    padded = np.pad(depth, ((0, 0), (1, 1), (1, 1)), mode="edge")
    windows = np.lib.stride_tricks.sliding_window_view(padded, (3, 3), axis=(1, 2))
    return np.sort(windows.reshape(*depth.shape, 9))[..., 4]
