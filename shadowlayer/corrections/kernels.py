"""Interpolating values from a few positions to a whole (sweep, lateral) map.

Positions are (n, 2) fractional indices of scan lines, as `pins.grid_positions` gives them.
"""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
from scipy import ndimage

# Meeting the pins. These were set by eye.
_FIT_LINES = 2.3  # The length of the kernel that removes most of the residual.
_SMOOTH_ROUNDS = 3  # How often it is applied.
_EXACT_ROUNDS = 60  # The most iterations on the four scan lines around each pin, which remove the rest.
_TOLERANCE_MM = 0.005  # A smaller residual counts as none.

_BLOCK_ROWS = 32  # Strokes give thousands of positions, and this many rows of their covariance stay in the cache.


class Kernel:
    """A Matérn 3/2 kernel along each axis. Being separable, it spreads any number of values by one matrix product.

    Args:
        shape: Of the map, (sweep, lateral).
        positions: (n, 2): where the values are known.
        lengths: (2,): the length scale along each axis, in scan lines.
    """

    def __init__(self, shape: tuple[int, ...], positions: np.ndarray, lengths: np.ndarray) -> None:
        steps = np.sqrt(3) / lengths
        self._positions = np.ascontiguousarray((positions * steps).T, np.float32)
        self._along_sweep, self._along_probe = (
            _matern((np.arange(count) * step).astype(np.float32), coordinates)
            for count, step, coordinates in zip(shape, steps, self._positions, strict=True)
        )

    def between(self, some: slice, others: slice) -> np.ndarray:
        """Evaluate the kernel between its own positions.

        Args:
            some: The positions that give the rows.
            others: The positions that give the columns.

        Returns:
            `float32`, (some, others).
        """
        sweep, lateral = self._positions
        return _matern(sweep[some], sweep[others]) * _matern(lateral[some], lateral[others])

    def sum(self, weights: np.ndarray) -> np.ndarray:
        """Add up one kernel at each position.

        Args:
            weights: (n,): the height of each.

        Returns:
            `float32`, (sweep, lateral).
        """
        return (self._along_sweep * weights.astype(np.float32)) @ self._along_probe.T

    @cached_property
    def total_weight(self) -> np.ndarray:
        """(sweep, lateral): the `sum` with all weights 1."""
        return self._along_sweep @ self._along_probe.T

    def average(self, values: np.ndarray) -> np.ndarray:
        """Take the kernel-weighted mean everywhere (Nadaraya-Watson).

        Args:
            values: (n,): one for each position.

        Returns:
            `float32`, (sweep, lateral).
        """
        return self.sum(values) / self.total_weight


def _matern(some: np.ndarray, others: np.ndarray) -> np.ndarray:
    """(1 + d) exp(-d) for each pair, computed in place."""
    negative_distance = some[:, None] - others
    # Any smaller a value, and products of two are subnormal, which makes arithmetic many times slower.
    np.copysign(negative_distance, -1, out=negative_distance).clip(-30, 0, out=negative_distance)
    values = np.exp(negative_distance)
    values *= np.subtract(1, negative_distance, out=negative_distance)
    return values


def lower_covariance(terms: Sequence[tuple[Kernel, np.ndarray]]) -> np.ndarray:
    """Build the covariance of a sum of kernels between their shared positions.

    Args:
        terms: Each kernel, with its (n,) standard deviation at the positions.

    Returns:
        `float32`, (n, n), of which only the lower triangle is valid.
    """
    count = len(terms[0][1])
    covariance = np.zeros((count, count), np.float32)
    for start in range(0, count, _BLOCK_ROWS):
        rows = slice(start, start + _BLOCK_ROWS)
        columns = slice(start + _BLOCK_ROWS)
        for kernel, scale in terms:
            covariance[rows, columns] += kernel.between(rows, columns) * scale[rows, None] * scale[columns]
    return covariance


def sample(values: np.ndarray, positions: np.ndarray) -> np.ndarray:
    """Read a map bilinearly, just as a label map is drawn from a surface.

    Args:
        values: (sweep, lateral).
        positions: (n, 2).

    Returns:
        `float64`, (n,).

    Example:
        >>> sample(np.array([[0.0, 2.0], [4.0, 6.0]]), np.array([[0.5, 0.5]])).tolist()
        [3.0]
    """
    return ndimage.map_coordinates(values, positions.T, order=1, mode="nearest", output=float)


def fit_exactly(
    surface_mm: np.ndarray, positions: np.ndarray, depths_mm: np.ndarray, *, deepest_mm: float
) -> np.ndarray:
    """Bend a surface within a few scan lines of each position, until `sample` gives the depths there.

    Args:
        surface_mm: (sweep, lateral).
        positions: (n, 2).
        depths_mm: (n,).
        deepest_mm: The scan's depth, which the surface stays above.

    Returns:
        The new surface.
    """
    kernel = Kernel(surface_mm.shape, positions, np.full(2, _FIT_LINES))
    total_weight = kernel.total_weight.clip(1)
    for _ in range(_SMOOTH_ROUNDS):
        change_mm = kernel.sum(depths_mm - sample(surface_mm, positions)) / total_weight
        surface_mm = (surface_mm + np.where(np.abs(change_mm) > _TOLERANCE_MM, change_mm, 0)).clip(0, deepest_mm)

    # The rest is spread back over the four scan lines around each position, by their bilinear weights.
    corners = positions.astype(int) + np.array([[0, 0], [0, 1], [1, 0], [1, 1]])[:, None]
    weights = (1 - np.abs(corners - positions)).prod(axis=2)
    flat_corners = np.ravel_multi_index(corners.T, surface_mm.shape, mode="clip").T
    touched, corner = np.unique(flat_corners, return_inverse=True)
    corner = corner.reshape(weights.shape)
    values_mm = surface_mm.ravel()[touched]
    weight_sums = np.bincount(corner.ravel(), weights.ravel()).clip(1e-9)
    for _ in range(_EXACT_ROUNDS):
        residuals_mm = depths_mm - (weights * values_mm[corner]).sum(axis=0)
        if np.abs(residuals_mm).max() < _TOLERANCE_MM:
            break
        step_mm = np.bincount(corner.ravel(), (weights * residuals_mm).ravel()) / weight_sums
        values_mm = (values_mm + step_mm).clip(0, deepest_mm)
    surface_mm.ravel()[touched] = values_mm
    return surface_mm
