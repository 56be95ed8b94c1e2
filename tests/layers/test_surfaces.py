"""Fusion, label maps and measurements, with the network replaced by known answers."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import ndtr

from shadowlayer import Scan
from shadowlayer.bundle import ModelIdentity
from shadowlayer.inference.grid import prepare
from shadowlayer.inference.nll import NATS
from shadowlayer.inference.shadowing import Transmission
from shadowlayer.inference.single_image import hmm_smooth
from shadowlayer.inference.views import View, centre_and_spread, read_views
from shadowlayer.layers.parser import assemble

MODEL = ModelIdentity("test", "")


def grey_scan(shape=(40, 256, 100), spacing_mm=(0.54, 0.15625, 0.54)):
    """By default, 20 x 128 x 50 on the working grid."""
    return prepare(Scan.from_array(np.random.default_rng(0).integers(90, 200, shape, dtype="u1"), spacing_mm))


def view_of(scan, depth_mm, *, contact=1.0, gland=0.0):
    frames, rows, columns = scan.image.shape
    depth = np.broadcast_to(
        np.reshape(depth_mm, (3, 1, 1)) if np.ndim(depth_mm) == 1 else depth_mm, (3, frames, columns)
    )
    beneath = ndtr(np.arange(rows)[:, None] + 0.5 - depth[:, :, None] / scan.row_mm).astype("f4")
    maps = np.broadcast_to(contact, (frames, columns)), beneath, np.broadcast_to(gland, scan.image.shape)
    return View(*centre_and_spread(beneath), *maps)


def test_boundaries_are_the_mean_of_the_views_and_their_disagreement_is_kept():
    scan = grey_scan()
    surfaces = assemble(scan, [view_of(scan, [8, 20, 26]), view_of(scan, [12, 20, 27])], MODEL).surfaces
    assert surfaces.depth_mm[:, 5, 5] == pytest.approx([10, 20, 26.5], abs=0.05)
    assert surfaces.disagreement_mm[:, 5, 5] == pytest.approx([4, 0, 1], abs=0.06)
    assert surfaces.uncertainty_mm[:2, 5, 5] == pytest.approx([np.hypot(2, 0.3125), 0.3125], abs=0.05)


def test_where_one_view_strays_to_another_line_the_neighbours_decide():
    scan, strayed = grey_scan(), np.zeros((3, 20, 50))
    strayed[1, 8:13, 20:25] = 6
    views = [view_of(scan, [10, 22, 32]), view_of(scan, np.reshape([10, 22, 32], (3, 1, 1)) + strayed)]
    surfaces = assemble(scan, views, MODEL).surfaces
    assert surfaces.depth_mm[1] == pytest.approx(np.full((20, 50), 22), abs=0.2)
    assert surfaces.disagreement_mm[1, 10, 22] == pytest.approx(6, abs=0.1)


def test_measurements_of_flat_layers():
    scan = grey_scan()
    gland = (np.arange(128) < 48)[:, None] * 0.9  # Down to 15 mm, but only layer 2 counts.
    contact = np.arange(50) < 40
    result = assemble(scan, [view_of(scan, [10, 25, 30], contact=contact, gland=gland)], MODEL)
    measured, area_cm2 = result.measurements, 2.16 * 5.4 * 0.8
    assert (measured.density_percent, measured.parenchyma_percent) == pytest.approx((20, 60), abs=0.05)
    assert measured.excluded_percent == 20
    assert measured.breast_volume_ml == pytest.approx(2.5 * area_cm2, abs=0.01)
    assert list(measured.layer_volumes_ml.values()) == pytest.approx(np.multiply([1, 1.5, 0.5, 1], area_cm2), abs=0.01)
    assert measured.layer_thickness_mm == {"fat": 10, "parenchyma": 15, "muscle": 5}
    assert np.bincount(result.labels()[0, :, 79]).tolist() == [0, 64, 96, 32, 64]
    assert not result.labels()[:, :, 80:].any()
    assert np.flatnonzero(result.fibroglandular_mask()[0, :, 0]).tolist() == list(range(64, 96))


def test_the_stored_nll_is_the_depth_distribution():
    scan = grey_scan()
    depth_nll = assemble(scan, [view_of(scan, [10, 25, 99])], MODEL).depth_nll[:, 0, :, 0]
    assert depth_nll[:2].argmin(axis=1).tolist() == [32, 80]
    assert np.exp(-NATS[depth_nll]).sum(axis=1) == pytest.approx([1, 1, 0], abs=0.03)


def test_a_layer_may_be_missing_and_the_chest_wall_out_of_view():
    scan = grey_scan()
    result = assemble(scan, [view_of(scan, [20, 20, 99])], MODEL)
    assert set(np.unique(result.labels())) == {1, 3}
    assert result.measurements.layer_thickness_mm == {"fat": 20, "parenchyma": 0, "muscle": None}
    assert "chest wall is out of view" in result.measurements.warnings[0]


def test_density_is_withheld_without_contact():
    scan = grey_scan()
    measured = assemble(scan, [view_of(scan, [10, 20, 30], contact=np.arange(50) < 3)], MODEL).measurements
    assert measured.density_percent is measured.breast_volume_ml is None
    assert "withheld" in measured.warnings[0]


@given(st.integers(0, 2**32 - 1))
def test_any_views_give_ordered_surfaces_and_labels_on_the_input_grid(seed):
    rng = np.random.default_rng(seed)
    shape = (int(rng.choice([1, 2, 7, 30])), *rng.integers(40, 300, 2).tolist())
    scan = grey_scan(shape, tuple((rng.uniform([2, 15, 10], [30, 70, 60]) / shape).tolist()))
    maps = scan.image.shape[::2]
    views = [
        view_of(
            scan,
            rng.uniform(-5, 70, (3, *maps)),
            contact=rng.uniform(0.3, 1, maps),
            gland=rng.uniform(size=scan.image.shape),
        )
        for _ in range(2)
    ]
    views = [replace(view, skin=rng.uniform(0, 9, maps), implant=rng.uniform(0, 0.9, maps)) for view in views]
    result = assemble(scan, views, MODEL, Transmission(rng.integers(60, 255, scan.image.shape, dtype="u1"), MODEL))
    labels = result.labels()
    assert (np.diff(result.surfaces.depth_mm, axis=0) >= 0).all()
    assert result.surfaces.depth_mm.min() >= 0
    assert result.surfaces.depth_mm.max() <= scan.extent_mm[1] + 1e-3
    assert labels.shape == shape
    assert ((labels == np.maximum.accumulate(labels, axis=1)) | (labels == 0)).all()
    assert (labels[result.fibroglandular_mask() > 0] == 2).all()
    assert 0 <= result.measurements.density_percent <= result.measurements.parenchyma_percent <= 100


def test_a_weak_second_line_does_not_pull_the_boundary():
    row = np.arange(100)[:, None] + 0.5
    centre, spread = centre_and_spread(0.8 * ndtr(row - 30) + 0.2 * ndtr(row - 80))
    assert centre[0] == pytest.approx(30, abs=0.5)
    assert spread[0] > 10


@pytest.mark.parametrize("seed", range(5))
def test_a_line_keeps_its_slope_and_does_not_hop_to_a_parallel_one(seed):
    rng = np.random.default_rng(seed)
    row, line = np.arange(100)[:, None] + 0.5, 35 + rng.uniform(-0.5, 0.5) * np.arange(40)
    decoy = np.where(rng.uniform(size=40) < 0.25, 0.8, 0.1)
    beneath = ((1 - decoy) * ndtr(row - line) + decoy * ndtr(row - line - 25))[None]
    assert np.abs(centre_and_spread(beneath)[0] - line).max() > 15
    assert np.abs(centre_and_spread(hmm_smooth(beneath, np.ones(40)))[0] - line).max() < 1


def test_a_picture_read_at_several_scales_keeps_its_depths():
    image = (np.arange(130)[:, None] >= np.full(40, 90))[None] * np.uint8(255)
    image[0, 0] = 1
    (view,) = read_views(image, bright_is_chest_wall)
    assert view.depth == pytest.approx(np.full((3, 1, 40), 90), abs=0.1)


def bright_is_chest_wall(slices):
    none = np.zeros_like(slices)
    return np.concatenate([none, 1 - slices, none, none, slices, slices], axis=1)


def test_both_views_put_each_column_back_where_it_came_from():
    depth = np.random.default_rng(0).integers(5, 60, (22, 37))
    depth[0, 0] = 0
    image = (np.arange(70)[:, None] >= depth[:, None]) * np.uint8(255)
    axial, sagittal = read_views(image, bright_is_chest_wall, threads=2)
    assert np.array_equal(axial.depth[:, ::3], [depth[::3]] * 3)
    assert np.array_equal(axial.fibroglandular, image[::3] > 0)
    assert np.array_equal(sagittal.depth[..., ::3], [depth[:, ::3]] * 3)
    assert np.array_equal(sagittal.fibroglandular, image[..., ::3] > 0)


@pytest.mark.parametrize(("frames", "lines", "calls"), [(22, 37, 8 + 13), (23, 36, 9 + 13), (15, 36, 15)])
def test_two_views_read_every_third_slice_and_keep_a_slope_to_the_last(frames, lines, calls):
    depth = np.arange(frames)[:, None] + np.arange(lines)
    image = (np.arange(70)[:, None] >= depth[:, None]) * np.uint8(255)
    seen = []
    for view in read_views(image, lambda slices: seen.append(slices) or bright_is_chest_wall(slices)):
        assert view.depth == pytest.approx(np.array([depth] * 3), abs=1e-4)
        assert view.frame_of(view.fibroglandular, 4).sum(axis=0) == pytest.approx(70 - depth[4], abs=1e-4)
    assert len(seen) == calls + 3  # Three more look for gel.


def shadow_under(scan, depth_mm, columns):
    values = np.full_like(scan.image, 255)
    values[:, round(depth_mm / scan.row_mm) :, columns] = 40
    return Transmission(values, MODEL)


def test_deep_shadow_above_the_muscle_is_flagged_and_changes_no_figure():
    scan = grey_scan()
    views = [view_of(scan, [10, 25, 30], gland=np.arange(50) >= 10)]
    lesion, rib = (assemble(scan, views, MODEL, shadow_under(scan, mm, np.s_[:10])).measurements for mm in (12, 30))
    assert (lesion.shadowed_percent, lesion.excluded_percent, lesion.density_percent) == (20, 0, 48)
    assert lesion.flags == ("heavy_shadow",)
    assert (rib.shadowed_percent, rib.density_percent, rib.warnings) == (0, 48, ())


def test_gel_has_no_label_and_counts_in_nothing():
    scan = grey_scan()
    bare = view_of(scan, [10, 20, 26], gland=1.0)
    under_gel = replace(view_of(scan, [15, 25, 31], gland=1.0), skin=np.full((20, 50), 5 / scan.row_mm))
    expected, found = (assemble(scan, [view], MODEL) for view in (bare, under_gel))
    assert found.measurements.density_percent == pytest.approx(50, abs=0.05)
    assert found.measurements.breast_volume_ml == pytest.approx(expected.measurements.breast_volume_ml, abs=0.01)
    assert np.flatnonzero(found.labels()[3, :, 7])[0] == 32


@pytest.mark.parametrize(("lines", "flags", "deepest_label"), [(30, ("implant",), 0), (4, (), 4)])
def test_an_implant_is_no_chest_wall_and_a_cyst_is_no_implant(lines, flags, deepest_label):
    scan = grey_scan()
    view = replace(view_of(scan, [10, 20, 20], gland=1.0), implant=np.tile(np.arange(50) < lines, (20, 1)))
    result = assemble(scan, [view], MODEL)
    assert result.measurements.flags == flags
    assert result.measurements.density_percent == pytest.approx(50, abs=0.05)
    assert (result.labels()[3, 132:, 2] == deepest_label).all()


def test_density_is_the_ratio_of_the_two_volumes_under_a_wedge_too():
    scan = grey_scan()
    scan.image[:, :25, :12] = 0
    measured = assemble(scan, [view_of(scan, [10, 25, 30], gland=np.arange(50) < 30)], MODEL).measurements
    ratio = measured.fibroglandular_volume_ml / measured.breast_volume_ml
    assert measured.density_percent == pytest.approx(100 * ratio, abs=0.05)


def test_the_interval_widens_with_the_networks_doubt_and_a_flag_gives_its_place():
    scan = grey_scan()
    from_middle = np.hypot(*np.ogrid[-14:6, -30:20])[:, None]
    sure, unsure = (
        assemble(scan, [view_of(scan, [4, 25, 30], gland=gland)], MODEL).measurements
        for gland in (0.0, 0.49 * np.exp(-((from_middle / 30) ** 2)))
    )
    assert sure.density_percent == unsure.density_percent == 0
    assert 0 < sure.density_interval_percent[1] < 10 < 25 < unsure.density_interval_percent[1]
    assert (sure.flags, unsure.flags) == (("no_gland",), ("uncertain_density",))
    assert "16 mm along the sweep and 33 mm along the probe" in unsure.warnings[0]


def test_one_uncertain_boundary_is_flagged_though_the_others_are_sure():
    scan = grey_scan()
    view = view_of(scan, [10, 25, 30], gland=1.0)
    view.spread[0] = 3.6 / scan.row_mm
    measured = assemble(scan, [view], MODEL).measurements
    assert measured.uncertainty_mm < 1.5
    assert measured.flags == ("uncertain_boundary",)
    assert "top of the parenchyma is uncertain by 3.6 mm" in measured.warnings[0]
