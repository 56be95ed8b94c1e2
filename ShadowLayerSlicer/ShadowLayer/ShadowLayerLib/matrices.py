"""4 x 4 matrices between grids."""

import numpy as np
from numpy.typing import ArrayLike

from shadowlayer.core.geometry import FileGrid


def affine(scale: ArrayLike, shift: ArrayLike) -> np.ndarray:
    matrix = np.diag([*np.asarray(scale, float), 1.0])
    matrix[:3, 3] = shift
    return matrix


def flip_matrix(slices: int) -> np.ndarray:
    """Reverses the third index."""
    return affine((1, 1, -1), (0, 0, slices - 1))


def grid_matrix(grid: FileGrid) -> np.ndarray:
    """From a 2D or 3D grid's indices to its own space."""
    count, matrix = len(grid.size), np.eye(4)
    matrix[:count, :count] = np.reshape(grid.direction, (count, count)) * grid.spacing
    matrix[:count, 3] = grid.origin
    return matrix


def applied(matrix: np.ndarray, points: ArrayLike) -> np.ndarray:
    return np.asarray(points, float) @ matrix[:3, :3].T + matrix[:3, 3]
