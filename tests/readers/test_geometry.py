"""Properties of the way between a file's grid and a scan's."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from shadowlayer.core.geometry import FileGrid, Geometry, as_tuple


def triples(elements):
    return st.tuples(elements, elements, elements)


@st.composite
def grids(draw):
    rotation = Rotation.from_rotvec(draw(triples(st.floats(-3, 3)))).as_matrix()
    direction = rotation * draw(triples(st.sampled_from([-1, 1])))
    size = draw(triples(st.integers(1, 20)))
    return FileGrid(size, draw(triples(st.floats(0.05, 2))), draw(triples(st.floats(-99, 99))), as_tuple(direction))


@st.composite
def boxes(draw, shape):
    ends = (draw(st.sets(st.integers(0, length), min_size=2, max_size=2)) for length in shape)
    return tuple(slice(*sorted(pair)) for pair in ends)


@st.composite
def geometries(draw):
    whole = Geometry(draw(grids()), tuple(draw(st.permutations(range(3)))), draw(st.booleans()))
    return whole.cropped(draw(boxes(whole.shape)))


def numbered(geometry):
    return np.arange(np.prod(geometry.grid.size)).reshape(geometry.grid.size[::-1])


def corners_mm(geometry):
    grid = geometry.grid
    corners = np.array([[-0.5] * 3 + [1], [*np.subtract(geometry.shape, 0.5), 1]])
    indices = (corners @ geometry.beam_to_file.T)[:, :3]
    return grid.origin + (indices * grid.spacing) @ np.reshape(grid.direction, (3, 3)).T


@given(geometries())
def test_the_matrix_and_the_view_name_the_same_voxels(geometry):
    array = numbered(geometry)
    beams = np.indices(geometry.shape).reshape(3, -1)
    x, y, z, _ = (geometry.beam_to_file @ np.vstack([beams, np.ones(beams.shape[1])])).astype(int)
    assert np.array_equal(array[z, y, x].reshape(geometry.shape), geometry.beam_view(array))


@given(geometries(), st.data())
def test_cropping_the_geometry_is_cropping_the_view(geometry, data):
    array = numbered(geometry)
    box = data.draw(boxes(geometry.shape))
    assert np.array_equal(geometry.cropped(box).beam_view(array), geometry.beam_view(array)[box])


@given(geometries(), triples(st.integers(1, 40)))
def test_a_resized_scan_keeps_its_place(geometry, shape):
    assert geometry.resized(shape).shape == shape
    assert corners_mm(geometry.resized(shape)) == pytest.approx(corners_mm(geometry), abs=1e-9)


@given(grids(), triples(st.integers(0, 20)))
def test_ras_negates_the_first_two_axes_of_lps(grid, index):
    left, posterior, superior = grid.origin + np.reshape(grid.direction, (3, 3)) @ np.multiply(index, grid.spacing)
    assert grid.ras_affine @ (*index, 1) == pytest.approx((-left, -posterior, superior, 1), abs=1e-9)


@given(grids())
def test_a_grid_comes_back_from_its_ras_affine(grid):
    again = FileGrid.from_ras_affine(grid.size, grid.ras_affine)
    expected = (*grid.spacing, *grid.origin, *grid.direction)
    assert (*again.spacing, *again.origin, *again.direction) == pytest.approx(expected, abs=1e-9)
