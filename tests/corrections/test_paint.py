from dataclasses import replace

import numpy as np
import pytest

import shadowlayer
from shadowlayer import Scan
from shadowlayer.core.geometry import FileGrid, Geometry
from shadowlayer.errors import InputError
from shadowlayer.phantom import make_phantom
from shadowlayer.viewer_api import VoxelMapping


def counted_ml(result, mask):
    return np.count_nonzero(mask) * np.prod(result.scan.extent_mm / result.scan.geometry.shape) / 1000


def random_box(rng, shape):
    return tuple(slice(*sorted(rng.choice(length + 1, 2, replace=False))) for length in shape)


@pytest.mark.parametrize("seed", range(4))
def test_any_edits_come_back_voxel_for_voxel_and_enter_the_volumes(result, seed):
    rng = np.random.default_rng(seed)
    axes = tuple(rng.permutation(3).tolist())
    size = tuple(result.scan.geometry.shape[axes.index(axis)] for axis in range(3))
    geometry = Geometry(FileGrid.upright(size, (1.0,) * 3), axes, bool(seed % 2))
    edited = replace(result, scan=replace(result.scan, geometry=geometry))
    for _ in range(3):
        labels, gland, excluded = edited.labels(), edited.fibroglandular_mask(), edited.excluded_mask()
        labels[random_box(rng, labels.shape)] = rng.integers(1, 5)
        gland[random_box(rng, labels.shape)] = rng.integers(2)
        gland[labels != 2] = 0
        excluded[random_box(rng, labels.shape)] ^= 1
        edited = edited.painted(labels=labels, fibroglandular=gland, excluded=excluded)
        assert np.array_equal(edited.labels(), labels)
        assert np.array_equal(edited.fibroglandular_mask(), gland)
        assert np.array_equal(edited.excluded_mask(), excluded)
        measured = edited.measurements
        expected_ml = [counted_ml(edited, (labels == label) & (excluded == 0)) for label in (1, 2, 3, 4)]
        assert list(measured.layer_volumes_ml.values()) == pytest.approx(expected_ml, abs=0.4)
        assert measured.fibroglandular_volume_ml == pytest.approx(counted_ml(edited, gland > excluded), abs=0.4)


def test_an_exclusion_gives_density_before_and_after(result):
    excluded = result.fibroglandular_mask()
    excluded[: len(excluded) // 2] = 0
    measured, automatic = result.painted(excluded=excluded).measurements, result.measurements
    assert measured.corrected and not automatic.corrected
    assert measured.density_before_exclusion_percent == measured.automatic_density_percent == automatic.density_percent
    assert measured.density_percent < 0.9 * automatic.density_percent
    assert measured.painted_out_ml == pytest.approx(counted_ml(result, excluded), rel=0.02)
    assert f"{automatic.density_percent:.1f}% before painting out" in measured.warnings[-1]


def test_painting_out_everything_withholds_density(result):
    measured = result.painted(excluded=np.ones_like(result.labels())).measurements
    assert measured.density_percent is None
    assert "no fat or parenchyma is left" in measured.warnings[0]


def test_fibroglandular_tissue_stays_in_the_parenchyma(result):
    labels, gland = result.labels(), result.fibroglandular_mask()
    assert (result.painted(fibroglandular=gland | (labels == 1)).labels()[labels == 1] == 2).all()
    assert not result.painted(labels=np.where(labels == 2, 1, labels)).fibroglandular_mask().any()


def test_maps_without_edits_correct_nothing(result):
    maps = {"labels": result.labels(), "fibroglandular": result.fibroglandular_mask()}
    assert result.painted(**maps, excluded=result.excluded_mask()) is result


def test_maps_that_cannot_be_edits_are_refused(result):
    with pytest.raises(InputError, match="shape"):
        result.painted(labels=result.labels()[1:])
    with pytest.raises(InputError, match="other than 0 to 4"):
        result.painted(labels=result.labels() + 1)


def test_corrections_follow_their_voxels_to_a_new_spacing_and_never_to_another_scan(phantom, result, network):
    corrected = result.pinned(1, (20, 10, 48))
    stretched = replace(phantom.scan, spacing_mm=tuple(np.multiply(phantom.scan.spacing_mm, (1, 1.1, 0.9))))
    (pin,) = shadowlayer.parse(stretched, bundle=network).with_corrections_of(corrected).corrections.pins
    assert pin.points_mm[0] == pytest.approx((20, 11, 43.2))
    other = make_phantom(4002, shape=phantom.labels.shape, extent_mm=tuple(result.scan.extent_mm))
    with pytest.raises(InputError, match="another image"):
        shadowlayer.parse(other.scan, bundle=network).with_corrections_of(corrected)


@pytest.mark.parametrize("depth_reversed", [False, True])
def test_corrections_stay_on_their_voxels_when_a_new_parse_crops_otherwise(phantom, network, depth_reversed):
    scan = Scan.from_array(phantom.scan.voxels[22:23], phantom.scan.spacing_mm)
    scan = replace(scan, geometry=replace(scan.geometry, depth_reversed=depth_reversed))
    box = np.s_[:, 3:190, 21:170]
    whole = shadowlayer.parse(scan, bundle=network)
    cut = shadowlayer.parse(replace(scan, voxels=scan.voxels[box], geometry=scan.geometry.cropped(box)), bundle=network)
    excluded = whole.excluded_mask()
    excluded[:, :205, 10:60] = 1
    corrected = whole.pinned(1, (0.5, 8, 48)).pinned(2, (0.5, 20, 2)).painted(excluded=excluded)
    carried = cut.with_corrections_of(corrected)
    assert np.array_equal(cut.scan.geometry.beam_view(carried.excluded_mask()), cut.scan.geometry.beam_view(excluded))
    assert carried.excluded_mask().sum() == cut.scan.geometry.beam_view(excluded).sum() < excluded.sum()
    in_file = [
        VoxelMapping(one.scan, False).mm_to_ijk @ (*pin.points_mm[0], 1)
        for one in (carried, corrected)
        for pin in one.corrections.pins
    ]
    assert len(in_file) == 3
    assert in_file[0] == pytest.approx(in_file[1])
