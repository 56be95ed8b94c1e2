"""Moving one boundary through its pins: spread the pins' shifts, settle on the evidence, and meet the pins exactly.

The constants were searched for with simulated clicks on picture folds 0 and 2 and phantoms 500 to 507.
"""

from functools import cached_property, partial
from typing import NamedTuple

import numpy as np
from scipy import linalg, ndimage

from shadowlayer.corrections.kernels import Kernel, fit_exactly, lower_covariance, sample
from shadowlayer.corrections.pins import first_in_each
from shadowlayer.inference.grid import WorkingScan
from shadowlayer.inference.nll import LIMIT_NATS, NATS, likeliest_mm

# Spreading: how far each part reaches, and how much it weighs beside the near one.
_SHARED_MM, _NEAR_MM, _FAR_MM, _BUMP_MM = 7.5, 7.0, 40.0, 25.0
_FAR_SHARE, _SURPRISE_SHARE, _BUMP_SHARE = 0.78, 0.35, 0.6
_LEAST_ROOM_MM, _UNCERTAINTY_SHARE = 0.05, 0.43
_SLACK, _DISCORD = 0.01, 0.4
_BUMP_COLUMNS, _THINNED_COLUMNS = 5, 3

# Settling: a column that shifts less than the least, or lies beyond the reach of all pins, stays exactly as it was.
_LEAST_SHIFT_MM, _FULL_SHIFT_MM = 0.1, 0.25
_SETTLE_MM, _SETTLE_POWER, _PINNED_MM = 0.63, 0.38, 21.0
_REACH_MM, _FADE_MM = 50.0, 15.0
_EVIDENCE_POWER = 2.3
_DISTRUST, _DISTRUST_POWER, _DISTRUST_MM = 4.0, 5, 25.0
_NEIGHBOURS_COLUMNS, _STEP_COLUMNS = 2.2, 0.8


class Solved(NamedTuple):
    depth_mm: np.ndarray
    distance_mm: np.ndarray
    """To the nearest pin."""


class Boundary:
    """One boundary as the networks gave it. Maps are (sweep, lateral), and `evidence` is (sweep, depth, lateral)."""

    def __init__(
        self,
        scan: WorkingScan,
        depth_mm: np.ndarray,
        uncertainty_mm: np.ndarray,
        contact: np.ndarray,
        depth_nll: np.ndarray,
    ) -> None:
        self._scan, self._depth_mm, self._uncertainty_mm = scan, depth_mm.astype(float), uncertainty_mm
        self._contact, self._depth_nll = contact, depth_nll

    def through(self, points: np.ndarray) -> Solved:
        """`points` is (n, 3): frame, column and depth in mm."""
        places, depths_mm = points[:, :2], points[:, 2]
        unpinned = np.ones(self._depth_mm.shape, bool)
        unpinned[*np.rint(places).astype(int).T] = False
        distance_mm = ndimage.distance_transform_edt(unpinned, sampling=self._scan.spacing_mm[::2])
        thinned = first_in_each(places // _THINNED_COLUMNS)
        shift_mm = self._spread(places[thinned], depths_mm[thinned])
        settled_mm = self._settled(shift_mm, distance_mm, self._trust(places[thinned], depths_mm[thinned]))
        return Solved(fit_exactly(settled_mm, places, depths_mm, deepest=self._scan.extent_mm[1]), distance_mm)

    def _spread(self, places: np.ndarray, depths_mm: np.ndarray) -> np.ndarray:
        """Each column's expected shift, the mean of a Gaussian process whose four parts are four ways to be wrong."""
        shifts_mm = depths_mm - sample(self._depth_mm, places)
        shared = self._kernel(places, _SHARED_MM)
        deeper_mm, shallower_mm = self._room_mm
        downward = shared.average(shifts_mm > 0)
        room_mm = downward * deeper_mm + (1 - downward) * shallower_mm
        far = self._kernel(places, _FAR_MM)
        parts = [
            # Nearby, and more widely, columns move as far as their own evidence has room in that direction.
            (self._kernel(places, _NEAR_MM), room_mm),
            (far, _FAR_SHARE * room_mm),
            # A pin far outside that room says that the network followed another line altogether.
            (far, _SURPRISE_SHARE * shared.average(np.abs(shifts_mm))),
            # A pin against a bump says that the whole bump is false.
            (self._kernel(places, _BUMP_MM), _BUMP_SHARE * self._bumps_mm),
        ]
        at_pins = [(kernel, sample(scale, places).astype(np.float32)) for kernel, scale in parts]
        covariance = lower_covariance(at_pins)
        # Close pins that disagree mean a step, which a smooth process would carry on as a slope. They get slack here.
        discord_mm = shifts_mm - sample(shared.average(shifts_mm), places)
        np.fill_diagonal(covariance, (1 + _SLACK) * covariance.diagonal() + _DISCORD * discord_mm**2)
        factor = linalg.cho_factor(covariance.T, overwrite_a=True, check_finite=False)
        weights = linalg.cho_solve(factor, shifts_mm.astype(np.float32), check_finite=False)
        spread = [scale * kernel.sum(weights * at) for (kernel, scale), (_, at) in zip(parts, at_pins, strict=True)]
        largest_mm = np.abs(shifts_mm).max()
        return np.sum(spread, axis=0).clip(-largest_mm, largest_mm)

    def _trust(self, places: np.ndarray, depths_mm: np.ndarray) -> np.ndarray:
        """The power of the evidence in each column: less near pins that lie where the network saw no chance at all."""
        frame, column = np.rint(places).astype(int).T
        row = np.rint(depths_mm / self._scan.row_mm).astype(int) + np.arange(-2, 3)[:, None]
        nats = NATS[self._depth_nll[frame, row.clip(0, self._depth_nll.shape[1] - 1), column]].min(axis=0)
        kernel = self._kernel(places, _DISTRUST_MM)
        refuted = kernel.sum((nats / LIMIT_NATS) ** _DISTRUST_POWER) / kernel.crowding.clip(1)
        return _EVIDENCE_POWER * np.exp(-_DISTRUST * refuted)

    def _settled(self, shift_mm: np.ndarray, distance_mm: np.ndarray, trust: np.ndarray) -> np.ndarray:
        """Let each shifted column find the network's likeliest line nearby: first alone, then with its neighbours."""
        size_mm = np.abs(shift_mm)
        influence = np.clip((size_mm - _LEAST_SHIFT_MM) / (_FULL_SHIFT_MM - _LEAST_SHIFT_MM), 0, 1)
        influence *= np.clip((_REACH_MM - distance_mm) / _FADE_MM, 0, 1)
        moved = (influence > 0) & self._contact
        freedom = distance_mm[moved] / np.hypot(distance_mm[moved], _PINNED_MM)
        leeway_mm = (_SETTLE_MM * size_mm[moved] ** _SETTLE_POWER * freedom + _LEAST_SHIFT_MM).astype(np.float32)
        power, below_nats = trust[moved].astype(np.float32), self._below_nats[moved]
        likeliest = partial(
            likeliest_mm, self._depth_nll, moved, row_mm=self._scan.row_mm, power=power, below_nats=below_nats
        )
        depth_mm = (self._depth_mm + shift_mm).clip(0, self._scan.extent_mm[1])
        for columns in (0, _NEIGHBOURS_COLUMNS):
            expected_mm = self._smoothed(depth_mm, columns) if columns else depth_mm
            step_mm = np.zeros_like(depth_mm)
            step_mm[moved] = likeliest(expected_mm[moved], leeway_mm) - depth_mm[moved]
            depth_mm = depth_mm + self._smoothed(step_mm, _STEP_COLUMNS)
        return self._depth_mm + influence * (depth_mm - self._depth_mm)

    @cached_property
    def _moments(self) -> np.ndarray:
        """Four sums down each column.

        The first is of the evidence. The others are of its square root, which gives a second line more say: plain,
        weighted by the distance beneath the surface, and weighted by the distance above it.
        """
        probability, root = np.exp(-NATS), (np.exp(-NATS / 2) - np.exp(-NATS[-1] / 2))
        sums, depth_mm = np.zeros((4, *self._depth_mm.shape), np.float32), self._depth_mm.astype(np.float32)
        for row, plane in enumerate(self._depth_nll.swapaxes(0, 1)):
            weight, beneath_mm = root.take(plane), np.float32(row * self._scan.row_mm) - depth_mm
            sums[0] += probability.take(plane)
            sums[1] += weight
            sums[2] += weight * beneath_mm.clip(0)
            sums[3] -= weight * beneath_mm.clip(None, 0)
        return sums

    @cached_property
    def _below_nats(self) -> np.ndarray:
        """The cost of lying below the scan. The evidence is stored too coarsely to tell a small chance from none."""
        below = 1 - self._moments[0]
        return np.where(below > 0.1, -np.log(below.clip(0.1)), LIMIT_NATS)

    @cached_property
    def _room_mm(self) -> list[np.ndarray]:
        """How much deeper, and how much shallower, each column could plausibly be."""
        _, total, *sides = self._moments
        least_mm = _LEAST_ROOM_MM + _UNCERTAINTY_SHARE * self._smoothed(self._uncertainty_mm.clip(0, 8), 1)
        return [least_mm + self._smoothed(side / (total + 1e-3), 0.7) for side in sides]

    @cached_property
    def _bumps_mm(self) -> np.ndarray:
        """How far each column stands out from its surer neighbours."""
        return self._smoothed(self._depth_mm, _BUMP_COLUMNS, (self._uncertainty_mm + 0.3) ** -2) - self._depth_mm

    def _smoothed(self, values: np.ndarray, columns: float, weight: np.ndarray | float = 1.0) -> np.ndarray:
        """Columns without contact have next to no say."""
        weights = weight * (self._contact + 1e-3)
        top, bottom = (ndimage.gaussian_filter(part, columns, mode="nearest") for part in (values * weights, weights))
        return top / bottom

    def _kernel(self, places: np.ndarray, length_mm: float) -> Kernel:
        return Kernel(self._depth_mm.shape, places, length_mm / np.array(self._scan.spacing_mm[::2]))
