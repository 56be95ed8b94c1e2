"""A scene that 0.4.0 saved reopens with its result and its corrections."""

import json

import numpy as np

import shadowlayer
from helpers import read_array


def test_a_scene_reopens_as_it_was_saved_and_can_be_corrected_further(released, logic, hands, slicer, tmp_path):
    assert slicer.mrmlScene.ReadFromMRB(str(released / "scene.mrb"))
    slicer.app.processEvents()
    review = logic.review_of(*logic.parsed_volumes())

    saved = released / "corrected"
    density_percent = json.loads((saved / "measurements.json").read_bytes())["density_percent"]
    assert review.patient == "P1"
    assert review.result.measurements.density_percent == density_percent
    assert review.result.corrections == shadowlayer.load_result(saved).corrections
    for name, segments in (
        ("layers", review.maps.layers),
        ("fibroglandular", review.maps.fibroglandular),
        ("excluded", review.maps.excluded),
    ):
        assert np.array_equal(hands.labels_in(segments.node, review.volume), read_array(saved / f"{name}.seg.nrrd"))

    review.add_pins([shadowlayer.Pin.at(3, (4.0, 38.0, 20.0))])
    hands.reopen_scene(tmp_path / "again.mrb")
    again = logic.review_of(*logic.parsed_volumes()).result
    assert len(again.corrections.pins) == 3
    assert np.array_equal(again.excluded_mask(), read_array(saved / "excluded.seg.nrrd"))
