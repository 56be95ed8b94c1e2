"""Pins, with the network replaced by known evidence."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.special import ndtr

from shadowlayer import Pin, Scan
from shadowlayer.bundle import ModelIdentity
from shadowlayer.core.geometry import FileGrid, Geometry
from shadowlayer.corrections.kernels import Kernel, lower_covariance, sample
from shadowlayer.corrections.live_maps import LiveMaps
from shadowlayer.corrections.pins import grid_positions
from shadowlayer.errors import InputError, OptionError
from shadowlayer.inference.grid import prepare
from shadowlayer.inference.surfaces import fuse
from shadowlayer.inference.views import View, centre_and_spread
from shadowlayer.layers.parser import assemble
from shadowlayer.layers.reading import least_certain, locate
from shadowlayer.viewer_api import VoxelMapping, coronal_slab

LATERAL_MM = (np.arange(80) + 0.5) * 1.08
WAVE_MM = 12 + 1.5 * np.sin(LATERAL_MM / 4)
PATCH = np.abs(LATERAL_MM - 43) < 12


def result_of(first_line, frames=40):
    """`first_line(beneath)` gives boundary 1's distribution; the others are sure, at 24 and 31 mm."""
    voxels = np.random.default_rng(0).integers(90, 200, (frames, 256, 160), dtype="u1")
    scan = prepare(Scan.from_array(voxels, (1.08, 0.15625, 0.54)))
    depth_mm = (np.arange(scan.image.shape[1])[:, None] + 0.5) * scan.row_mm

    def beneath(line_mm):
        return np.broadcast_to(ndtr((depth_mm - line_mm) / 0.3), scan.image.shape)

    cumulative = np.array([first_line(beneath), beneath(24), beneath(31)], "f4")
    gland = np.broadcast_to(np.float32(depth_mm < 18), scan.image.shape)
    view = View(*centre_and_spread(cumulative), np.ones(scan.image.shape[::2]), cumulative, gland)
    # Unsettled, or parsing would mend part of what the pins are to mend.
    return replace(assemble(scan, [view], ModelIdentity("test", "")), surfaces=fuse([view], scan))


def misled(beneath):
    """Within a patch, the network prefers a flat line at 7 mm to the true, wavy one."""
    return 0.75 * PATCH * beneath(7) + (1 - 0.75 * PATCH) * beneath(WAVE_MM)


@pytest.fixture(scope="module")
def volume():
    return result_of(misled)


def depths_at(result, pin):
    points = np.array(pin.points_mm)
    return sample(result.surfaces.depth_mm[pin.boundary - 1], grid_positions(points, result.scan))


@pytest.mark.parametrize("frames", [1, 40])
def test_one_click_finds_the_other_line_and_leaves_sure_columns(frames):
    result = result_of(misled, frames)
    middle = frames // 2
    corrected = result.pinned(1, (1.08 * (middle + 0.5), WAVE_MM[40], LATERAL_MM[40]))
    nearby = slice(max(0, middle - 5), middle + 6)
    before, after = (np.abs(one.surfaces.depth_mm[0] - WAVE_MM) for one in (result, corrected))
    assert before[nearby, PATCH].mean() > 4
    assert after[nearby, PATCH].mean() < 1
    assert after[:, np.abs(LATERAL_MM - 43) > 17].max() < 0.4
    assert np.array_equal(corrected.surfaces.depth_mm[1:], result.surfaces.depth_mm[1:])
    assert corrected.measurements.density_percent < result.measurements.density_percent


def test_a_few_clicks_overrule_a_network_that_is_sure_of_the_wrong_line():
    corners = [Pin.at(1, (sweep_mm, 10, lateral_mm)) for sweep_mm in (20, 65) for lateral_mm in (20, 65)]
    corrected = result_of(lambda beneath: beneath(7), 80).with_pins(corners)
    assert np.abs(corrected.surfaces.depth_mm[0] - 10).mean() < 1


def test_nothing_moves_more_than_50_mm_from_a_pin(volume):
    moved = (volume.pinned(1, (20, 35, 2)).surfaces.depth_mm != volume.surfaces.depth_mm).any(axis=(0, 1))
    assert 30 < LATERAL_MM[moved].max() < 53


@pytest.mark.parametrize("seed", range(12))
def test_any_pins_are_met_by_ordered_surfaces_and_live_maps_follow(volume, seed):
    rng = np.random.default_rng(seed)
    result, live, maps = volume, LiveMaps(volume), (volume.labels(), volume.fibroglandular_mask())
    if seed % 3 == 0:
        maps[0][10:20, 60:200, 50:90] = 2
        result = volume.painted(labels=maps[0])
        live, maps = LiveMaps(result), (result.labels(), result.fibroglandular_mask())
    for _ in range(6):
        start = rng.uniform(0, volume.scan.extent_mm)
        stroke = start + np.linspace(0, rng.uniform(-1, 1, 3) * (25, 4, 25), 9)
        result = result.pinned(
            rng.integers(1, 4), start if rng.random() < 0.6 else stroke.clip(0, volume.scan.extent_mm)
        )
        depth_mm, latest = result.surfaces.depth_mm, result.corrections.pins[-1]
        assert (np.diff(depth_mm, axis=0) >= 0).all()
        assert 0 <= depth_mm.min() <= depth_mm.max() <= volume.scan.extent_mm[1] + 1e-4
        if len(latest.points_mm) == 1:
            assert depths_at(result, latest) == pytest.approx(latest.points_mm[0][1], abs=0.05)
        live.update(result, *maps)
    assert np.array_equal(maps[0], result.labels())
    assert np.array_equal(maps[1], result.fibroglandular_mask())


def test_live_maps_fill_and_recognise_a_turned_file_with_a_margin(volume):
    frames, rows, columns = volume.scan.geometry.shape
    geometry = Geometry(FileGrid.upright((rows + 3, frames, columns), (1.0,) * 3), (1, 0, 2), True, before=(3, 0, 0))
    result = replace(volume, scan=replace(volume.scan, geometry=geometry))
    live, maps = LiveMaps(result), np.full((2, *geometry.grid.size[::-1]), 9, np.uint8)
    live.fill(*maps)
    assert np.array_equal(maps, [result.labels(), result.fibroglandular_mask()])
    assert live.matches(*maps)
    for place in [(0, 5, 5, 0), (1, 5, 5, 2), (0, -1, -1, -1), (1, 70, 20, 100)]:
        maps[place] ^= 1
        assert not live.matches(*maps)
        maps[place] ^= 1


def test_the_covariance_in_blocks_is_that_of_all_places_at_once():
    rng = np.random.default_rng(0)
    places, scales = rng.uniform(0, 150, (100, 2)), rng.uniform(0.1, 2, (2, 100))
    parts, expected = [], 0
    for length, scale in zip((7, 40), scales, strict=True):
        parts.append((Kernel((150, 150), places, np.full(2, length)), scale))
        apart = np.sqrt(3) * np.abs(places[:, None] - places) / length
        expected += ((1 + apart) * np.exp(-apart)).prod(axis=2) * np.outer(scale, scale)
    assert np.tril(lower_covariance(parts)) == pytest.approx(np.tril(expected), abs=1e-5)


def test_a_stroke_is_followed_all_along(volume):
    lateral_mm = np.linspace(10, 75, 200)
    stroke = np.column_stack([np.full(200, 20.2), 16 + 2 * np.cos(lateral_mm / 5), lateral_mm])
    corrected = volume.pinned(1, stroke)
    assert depths_at(corrected, corrected.corrections.pins[0]) == pytest.approx(stroke[:, 1], abs=0.15)


def test_earlier_pins_hold_unless_a_later_one_contradicts_them(volume):
    first, elsewhere, again = (Pin.at(1, point) for point in [(20, 15, 30), (20, 9, 40), (20.3, 10, 30.2)])
    both = volume.with_pins([first, elsewhere])
    assert [depths_at(both, pin)[0] for pin in (first, elsewhere)] == pytest.approx([15, 9], abs=0.02)
    assert depths_at(both.with_pins([first, elsewhere, again]), again) == pytest.approx(10, abs=0.02)
    crossing = volume.with_pins([first, Pin.at(2, (20, 11, 30))])
    assert depths_at(crossing, first) == pytest.approx(11, abs=0.05)


def test_close_pins_that_disagree_do_not_throw_the_surface_beyond_them(volume):
    depth_mm = volume.pinned(1, (20, 4, 20)).pinned(1, (20, 20, 23.5)).surfaces.depth_mm[0]
    assert 2 < depth_mm.min() < depth_mm.max() < 22


def test_a_pin_pushes_the_boundaries_in_its_way(volume):
    corrected = volume.pinned(1, (20, 35, 43))
    assert [depths_at(corrected, Pin.at(number, (20, 35, 43)))[0] for number in (1, 2, 3)] == pytest.approx(
        [35] * 3, abs=0.02
    )


def test_removing_the_pins_gives_the_automatic_result_whatever_came_between(volume):
    once = volume.pinned(1, (20, 15, 30))
    twice = once.pinned(1, (30, 5, 60))
    assert np.array_equal(twice.with_pins(once.corrections.pins).surfaces.depth_mm, once.surfaces.depth_mm)
    assert twice.with_pins([]) is volume


def test_bad_pins_are_refused(volume):
    with pytest.raises(InputError, match="outside the scan"):
        volume.pinned(1, (20, 41, 30))
    for boundary, point in [(0, (1, 1, 1)), (4, (1, 1, 1)), (1, (1, 1)), (1, (1, np.nan, 1)), (1, [])]:
        with pytest.raises(OptionError):
            volume.pinned(boundary, point)


def test_the_least_certain_places_come_first_and_only_once(volume):
    seen = []
    while place := least_certain(volume, seen):
        seen.append(place)
    assert seen[0].boundary == 1
    assert abs(seen[0].points_mm[0][2] - 43) < 12
    assert len(set(seen)) == len(seen) > 20
    assert least_certain(volume.with_pins(seen[:1])) != seen[0]


def test_a_point_is_located_as_the_label_map_has_it(volume):
    labels = volume.labels()
    labels[:, 100:120, :20] = 4
    painted = volume.painted(labels=labels, excluded=labels == 4)
    place = locate(painted, (20, 15, 43))
    assert (place.layer, place.depth_mm, place.is_painted_out) == (2, 15, False)
    assert place.above_muscle_mm == pytest.approx(9, abs=0.1)
    assert (locate(painted, (20, 17, 5)).layer, locate(painted, (20, 17, 5)).is_painted_out) == (4, True)
    assert locate(painted, (20, -1, 5)) is None


def test_depth_is_measured_from_the_skin_in_its_own_scan_line(volume):
    gel_mm = np.broadcast_to(np.float32(LATERAL_MM > 60) * 5, volume.surfaces.top_mm.shape)
    surfaces = replace(volume.surfaces, top_mm=gel_mm, bottom_mm=40 - 4 * gel_mm)
    under_gel = replace(volume, surfaces=surfaces)
    assert [locate(under_gel, (20, 16, lateral_mm)).depth_mm for lateral_mm in (10, 70)] == [16, 11]
    assert [locate(under_gel, (20, depth_mm, 70)).layer for depth_mm in (4, 6, 19, 21)] == [None, 1, 2, None]
    assert locate(under_gel, (20, 16, 70)).above_muscle_mm is None, "an implant hides the muscle"
    under_a_wedge = replace(under_gel, measured_lines=gel_mm == 0)
    assert locate(under_a_wedge, (20, 16, 70)).depth_mm == 16


def test_the_slab_holds_the_parenchyma_alone(volume):
    voxels = np.where(volume.labels() == 2, np.arange(160), 255).astype("u1")
    slab = coronal_slab(volume, voxels, VoxelMapping(volume.scan, is_flipped=False))
    assert slab.values == pytest.approx(np.broadcast_to(np.arange(160), (40, 160)), abs=1e-3)
