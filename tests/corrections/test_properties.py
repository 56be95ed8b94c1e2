"""What holds for any surfaces and any pins."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy.optimize import isotonic_regression

from shadowlayer import Pin
from shadowlayer.core.geometry import FileGrid, Geometry
from shadowlayer.corrections.kernels import sample
from shadowlayer.corrections.live_maps import LiveMaps
from shadowlayer.corrections.pins import grid_positions
from shadowlayer.corrections.solver import ordered
from shadowlayer.viewer_api import VoxelMapping, locate

SHARES = st.tuples(*[st.floats(0, 1)] * 3)
PINS = st.lists(st.tuples(st.integers(1, 3), st.lists(SHARES, min_size=1, max_size=3)), min_size=1, max_size=5)
"""Clicks and strokes, with their points as shares of the scan's extent."""

COARSE = (3, 4)
"""Surfaces are drawn as this many flat terraces along the sweep and the probe."""


def pins_in(result, drawn):
    return [Pin.at(boundary, np.multiply(shares, result.scan.extent_mm)) for boundary, shares in drawn]


@st.composite
def terraces(draw):
    """Five ordered edges as shares of the depth, and contact."""
    edges = np.sort(draw(arrays(np.float32, (5, *COARSE), elements=st.floats(0, 1, width=32))), axis=0)
    return edges, draw(arrays(bool, COARSE))


def with_terraces(result, edges, contact):
    counts = zip(result.surfaces.contact.shape, COARSE, strict=True)
    spread = np.ix_(*(np.arange(count) * steps // count for count, steps in counts))
    top_mm, *depth_mm, bottom_mm = edges[:, *spread] * np.float32(result.scan.extent_mm[1])
    surfaces = replace(
        result.surfaces, top_mm=top_mm, depth_mm=np.array(depth_mm), bottom_mm=bottom_mm, contact=contact[spread]
    )
    return replace(result, surfaces=surfaces, measured_lines=surfaces.contact)


@given(drawn=PINS)
def test_surfaces_stay_ordered_and_in_the_scan_and_meet_a_click(result, drawn):
    pins = pins_in(result, drawn)
    surfaces = result.with_pins(pins).surfaces
    assert (np.diff(surfaces.depth_mm, axis=0) >= 0).all()
    assert 0 <= surfaces.depth_mm.min() <= surfaces.depth_mm.max() <= result.scan.extent_mm[1] + 1e-4
    assert (surfaces.uncertainty_mm <= result.surfaces.uncertainty_mm).all()
    assert np.array_equal(surfaces.top_mm, result.surfaces.top_mm)
    alone = Pin.at(pins[-1].boundary, pins[-1].points_mm[-1])
    point_mm = np.array(alone.points_mm)
    depth_mm = result.with_pins([alone]).surfaces.depth_mm[alone.boundary - 1]
    assert sample(depth_mm, grid_positions(point_mm, result.scan)) == pytest.approx(point_mm[:, 1], abs=0.05)


@given(drawn=PINS)
def test_the_surfaces_depend_on_the_pins_and_not_on_how_they_came(result, drawn):
    pins = pins_in(result, drawn)
    stepwise = result.pinned(2, result.scan.extent_mm / 2)
    for count in range(len(pins)):
        stepwise = stepwise.with_pins(pins[: count + 1])
    fresh = replace(result).with_pins(pins)
    assert np.array_equal(stepwise.surfaces.depth_mm, fresh.surfaces.depth_mm)


@given(
    depth_mm=arrays(float, (3, 2, 2), elements=st.floats(0, 50)),
    firmness=arrays(float, (3, 2, 2), elements=st.floats(1e-3, 1e3)),
)
def test_ordering_is_scipys_isotonic_regression(depth_mm, firmness):
    found_mm = ordered(depth_mm, firmness)
    for line in np.ndindex(2, 2):
        expected = isotonic_regression(depth_mm[:, *line], weights=firmness[:, *line])
        assert found_mm[:, *line] == pytest.approx(expected.x, abs=1e-6)


@given(drawn=terraces())
def test_each_scan_line_holds_its_layers_in_order_with_no_gap(result, drawn):
    parsed = with_terraces(result, *drawn)
    labels = parsed.labels()
    is_tissue = labels > 0
    assert (labels == np.maximum.accumulate(labels, axis=1))[is_tissue].all()
    assert (np.diff(is_tissue, axis=1, prepend=False, append=False).sum(axis=1) <= 2).all()
    assert (labels[parsed.fibroglandular_mask() > 0] == 2).all()


@given(drawn=terraces(), depth=st.floats(0, 1))
def test_within_a_terrace_the_label_map_the_volumes_and_a_located_point_agree(result, drawn, depth):
    parsed = with_terraces(result, *drawn)
    extent_mm = parsed.scan.extent_mm
    point_mm = extent_mm * (0.5, depth, 0.375)
    labels = parsed.labels()
    line = labels[len(labels) // 2, :, int(0.375 * labels.shape[2])]
    row_mm = extent_mm[1] / len(line)
    nearest = tuple(np.rint(grid_positions(point_mm[None], parsed.scan)[0]).astype(int))
    counted_mm = np.bincount(line, minlength=5)[1:] * row_mm
    assert counted_mm == pytest.approx(parsed.column_volumes.layers_mm[:, *nearest], abs=1.01 * row_mm)
    if np.abs(parsed.surfaces.edges_mm[:, *nearest] - point_mm[1]).min() > row_mm:
        assert (locate(parsed, point_mm).layer or 0) == line[min(int(point_mm[1] / row_mm), len(line) - 1)]


@given(terraced=terraces(), drawn=PINS)
def test_live_maps_follow_any_pins_on_any_surfaces(result, terraced, drawn):
    parsed = with_terraces(result, *terraced)
    maps = (parsed.labels(), parsed.fibroglandular_mask())
    corrected = parsed.with_pins(pins_in(parsed, drawn))
    LiveMaps(parsed).update(corrected, *maps)
    assert np.array_equal(maps[0], corrected.labels())
    assert np.array_equal(maps[1], corrected.fibroglandular_mask())


@given(
    axes=st.permutations(range(3)),
    flips=st.tuples(st.booleans(), st.booleans()),
    margins=st.tuples(*[st.tuples(*[st.integers(0, 3)] * 3)] * 2),
    shares=st.tuples(*[st.floats(0, 0.999)] * 3),
)
def test_a_point_maps_to_its_own_voxel_in_a_viewer(result, axes, flips, margins, shares):
    shape = result.scan.geometry.shape
    size = tuple(shape[axes.index(axis)] + margins[0][axis] + margins[1][axis] for axis in range(3))
    geometry = Geometry(FileGrid.upright(size, (1.0,) * 3), tuple(axes), flips[0], *margins)
    mapping = VoxelMapping(replace(result.scan, geometry=geometry), is_flipped=flips[1])
    voxel = np.multiply(shares, shape).astype(int)
    shown = np.zeros(size[::-1], np.uint8)
    geometry.beam_view(mapping.in_file_order(shown))[*voxel] = 1
    ijk = (mapping.mm_to_ijk @ (*((voxel + 0.5) * result.scan.extent_mm / shape), 1))[:3]
    assert ijk[::-1] == pytest.approx(np.argwhere(shown)[0], abs=1e-6)
