from dataclasses import replace

import numpy as np
import pytest

from shadowlayer.core.acquisition import Acquisition


def test_a_curved_probe_shrinks_each_voxel_by_its_depth(result):
    radius_mm = 120.0
    curved = replace(result, scan=replace(result.scan, acquisition=Acquisition(probe_radius_mm=radius_mm)))
    labels, flat, measured = result.labels(), result.measurements, curved.measurements
    depth_mm = (np.arange(labels.shape[1]) + 0.5) * result.scan.extent_mm[1] / labels.shape[1]

    def shrinkage(mask):
        return np.average(1 - depth_mm / radius_mm, weights=mask.sum(axis=(0, 2)))

    for label, name in enumerate(flat.layer_volumes_ml, start=1):
        expected_ml = flat.layer_volumes_ml[name] * shrinkage(labels == label)
        assert measured.layer_volumes_ml[name] == pytest.approx(expected_ml, rel=0.005)
    gland, breast = shrinkage(result.fibroglandular_mask()), shrinkage(np.isin(labels, (1, 2)))
    assert measured.fibroglandular_volume_ml == pytest.approx(flat.fibroglandular_volume_ml * gland, rel=0.01)
    assert measured.breast_volume_ml == pytest.approx(flat.breast_volume_ml * breast, rel=0.005)
    assert measured.density_percent == pytest.approx(flat.density_percent * gland / breast, rel=0.01)
    assert measured.density_percent < flat.density_percent
    assert measured.layer_thickness_mm == flat.layer_thickness_mm


def test_what_is_no_breast_gets_no_figures(result):
    measured = replace(
        result, scan=replace(result.scan, acquisition=Acquisition(not_breast="it is a fan"))
    ).measurements
    assert measured.density_percent is measured.breast_volume_ml is None
    assert measured.warnings == ("Density is withheld: this does not look like breast ultrasound, since it is a fan.",)
