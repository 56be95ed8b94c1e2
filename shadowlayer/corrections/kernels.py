"""Carrying values from a few places to a whole map. Places are (n, 2), in frames and columns, and may be fractions."""

import numpy as np
from scipy import ndimage

_FIT_COLUMNS = 2.3
_BROAD_ROUNDS, _EXACT_ROUNDS = 3, 60
_EXACT_MM = 0.005


class Kernel:
    """A Matérn 3/2 kernel along each axis. Being a product, it spreads any number of places by one matrix product."""

    def __init__(self, shape: tuple[int, ...], places: np.ndarray, lengths: np.ndarray) -> None:
        self._places = places * (np.sqrt(3) / lengths)
        self._across, self._along = (
            _matern(np.arange(count)[:, None] * (np.sqrt(3) / length) - at)
            for count, length, at in zip(shape, lengths, self._places.T, strict=True)
        )

    @property
    def between_places(self) -> np.ndarray:
        frames, columns = (_matern(at[:, None] - at) for at in self._places.T)
        return frames * columns

    def sum(self, weights: np.ndarray | float) -> np.ndarray:
        return (self._across * weights) @ self._along.T

    def average(self, values: np.ndarray) -> np.ndarray:
        """Everywhere, the mean of the values, in which the nearest count most."""
        return self.sum(values) / self.sum(1.0).clip(1e-300)


def _matern(distance: np.ndarray) -> np.ndarray:
    scaled = np.abs(distance).clip(0, 300)  # Any smaller a product, and arithmetic on it is many times slower.
    return (1 + scaled) * np.exp(-scaled)


def sample(values: np.ndarray, places: np.ndarray) -> np.ndarray:
    """Linearly, just as a label map is drawn from a surface."""
    return ndimage.map_coordinates(values, places.T, order=1, mode="nearest", output=float)


def fit_exactly(surface: np.ndarray, places: np.ndarray, depths: np.ndarray, *, deepest: float) -> np.ndarray:
    """Bend a surface within a few columns of each place, until `sample` gives the depths."""
    kernel = Kernel(surface.shape, places, np.full(2, _FIT_COLUMNS))
    crowding = kernel.sum(1.0).clip(1)
    for _ in range(_BROAD_ROUNDS):
        change = kernel.sum(depths - sample(surface, places)) / crowding
        surface = (surface + np.where(np.abs(change) > _EXACT_MM, change, 0)).clip(0, deepest)

    corners = places.astype(int) + np.array([[0, 0], [0, 1], [1, 0], [1, 1]])[:, None]
    shares = (1 - np.abs(corners - places)).prod(axis=2)
    touched, corner = np.unique(np.ravel_multi_index(corners.T, surface.shape, mode="clip").T, return_inverse=True)
    corner, values = corner.reshape(shares.shape), surface.ravel()[touched]
    claims = np.bincount(corner.ravel(), shares.ravel()).clip(1e-9)
    for _ in range(_EXACT_ROUNDS):
        misses = depths - (shares * values[corner]).sum(axis=0)
        if np.abs(misses).max() < _EXACT_MM:
            break
        values = (values + np.bincount(corner.ravel(), (shares * misses).ravel()) / claims).clip(0, deepest)
    surface.ravel()[touched] = values
    return surface
