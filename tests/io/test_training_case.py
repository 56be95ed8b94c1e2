import json
from dataclasses import replace

import numpy as np
import pytest

import shadowlayer
from helpers import read_array
from shadowlayer.core.geometry import FileGrid, Geometry
from shadowlayer.io.training_case import is_case_of, save_training_case


def test_a_case_is_upright_and_true_to_scale_whatever_its_file_was(phantom, result, tmp_path):
    beams = phantom.scan.voxels
    placeholder = Geometry(FileGrid.upright(beams.shape, (1.0,) * 3), (0, 1, 2), depth_reversed=True)
    corrected = replace(result, scan=replace(result.scan, geometry=placeholder)).pinned(1, (20, 6, 48))
    excluded = corrected.excluded_mask()
    excluded[40:60, 100:150, 10:20] = 1
    folder = save_training_case(corrected.painted(excluded=excluded), beams, tmp_path / "case", patient="A")
    scan = shadowlayer.read(folder / "scan.nrrd")
    assert scan.spacing_mm == pytest.approx(phantom.scan.spacing_mm)
    assert np.array_equal(read_array(folder / "scan.nrrd"), beams)
    assert np.array_equal(read_array(folder / "layers.seg.nrrd"), placeholder.beam_view(corrected.labels()))
    assert np.array_equal(read_array(folder / "excluded.seg.nrrd"), placeholder.beam_view(excluded))
    assert json.loads((folder / "case.json").read_text())["patient"] == "A"
    assert is_case_of(folder, beams)
    assert not is_case_of(folder, beams[::-1])
    save_training_case(corrected, beams, folder)
    assert not read_array(folder / "excluded.seg.nrrd").any()
