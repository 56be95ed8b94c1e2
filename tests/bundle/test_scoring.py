from dataclasses import replace
from math import nan

import pytest

import shadowlayer
from shadowlayer_monai.data.tracings import list_tracings
from shadowlayer_monai.metrics.scoring import score_picture

LEFT_QUARTER = [[0, 0.2], [0.25, 0.2], [0.25, 0.4], [0, 0.4]]


def line(depth, stop=1, confidence="high"):
    return {"points": [[0, depth], [stop, depth]], "confidence": confidence}


@pytest.fixture(scope="module")
def parsed(pictures_dir):
    tracing = list_tracings(pictures_dir, pictures_dir)[0]
    return shadowlayer.parse(tracing.read()), tracing


@pytest.mark.parametrize(
    ("first", "second", "polygons", "confidence", "percent"),
    [
        (line(0.4), line(0.4), [], "high", 0),  # No gland at all.
        (
            {"points": [[0, 0.2], [0.25, 0.2], [0.26, 0.4], [1, 0.4]], "confidence": "high"},
            line(0.4),
            [LEFT_QUARTER],
            "high",
            12.5,
        ),
        ("unknown", line(0.4, stop=0.5, confidence="low"), [LEFT_QUARTER], "low", 25),
        (line(0.2), "below", [LEFT_QUARTER], "high", 5),
        (line(0.2), line(0.4), [], "low", nan),  # The labels could not tell.
        (line(0.2), "unknown", [LEFT_QUARTER], "high", nan),
    ],
)
def test_labelled_density_is_gland_over_all_above_boundary_2(first, second, polygons, confidence, percent, parsed):
    result, tracing = parsed
    gland = {"polygons": polygons, "holes": [], "confidence": confidence}
    labels = {"boundaries": [first, second, "unknown"], "fibroglandular": gland}
    scores = score_picture(result, replace(tracing, labels=labels))
    assert scores.get("picture_true_density_percent", nan) == pytest.approx(percent, rel=0.05, nan_ok=True)
