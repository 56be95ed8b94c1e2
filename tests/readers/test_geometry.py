"""Seeded properties of the way between a file's grid and a scan's."""

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from shadowlayer.core.geometry import FileGrid, Geometry


def random_box(rng, shape):
    return tuple(slice(int(rng.integers(0, n // 3)), n - int(rng.integers(0, n // 3))) for n in shape)


@pytest.fixture(params=range(40))
def rng(request):
    return np.random.default_rng(request.param)


@pytest.fixture
def geometry(rng):
    direction = Rotation.from_rotvec(rng.normal(size=3)).as_matrix() * rng.choice([-1, 1], 3)
    parts = (rng.integers(12, 30, 3), rng.uniform(0.1, 2, 3), rng.uniform(-99, 99, 3), direction.ravel())
    grid = FileGrid(*(tuple(part.tolist()) for part in parts))
    whole = Geometry(grid, tuple(rng.permutation(3).tolist()), bool(rng.integers(2)))
    return whole.cropped(random_box(rng, whole.shape))


def numbered(geometry):
    return np.arange(np.prod(geometry.grid.size)).reshape(geometry.grid.size[::-1])


def corners_mm(geometry):
    grid, corners = geometry.grid, np.array([[-0.5] * 3 + [1], [*np.subtract(geometry.shape, 0.5), 1]])
    indices = (corners @ geometry.beam_to_file.T)[:, :3]
    return grid.origin + (indices * grid.spacing) @ np.reshape(grid.direction, (3, 3)).T


def test_the_matrix_and_the_view_name_the_same_voxels(geometry):
    array = numbered(geometry)
    beams = np.indices(geometry.shape).reshape(3, -1)
    x, y, z, _ = (geometry.beam_to_file @ np.vstack([beams, np.ones(beams.shape[1])])).astype(int)
    assert np.array_equal(array[z, y, x].reshape(geometry.shape), geometry.beam_view(array))


def test_cropping_the_geometry_is_cropping_the_view(geometry, rng):
    array, box = numbered(geometry), random_box(rng, geometry.shape)
    assert np.array_equal(geometry.cropped(box).beam_view(array), geometry.beam_view(array)[box])


def test_a_resized_scan_keeps_its_place(geometry, rng):
    shape = tuple(rng.integers(2, 40, 3).tolist())
    assert geometry.resized(shape).shape == shape
    assert corners_mm(geometry.resized(shape)) == pytest.approx(corners_mm(geometry))
