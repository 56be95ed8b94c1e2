"""Results and cohorts that 0.4.0 stored open with the figures and the label maps that it wrote."""

import csv
import json
import shutil

import numpy as np
import pytest

import shadowlayer
from helpers import command, read_array

FIGURES = (
    "density_percent",
    "parenchyma_percent",
    "breast_volume_ml",
    "fibroglandular_volume_ml",
    "layer_volumes_ml",
    "layer_thickness_mm",
    "excluded_percent",
    "shadowed_percent",
    "uncertainty_mm",
    "corrected",
    "automatic_density_percent",
    "density_before_exclusion_percent",
    "painted_out_ml",
)


def record_in(folder):
    return json.loads((folder / "measurements.json").read_bytes())


def assert_same_files(folder, original):
    for name in (*FIGURES, "model", "shadow_model"):
        assert record_in(folder)[name] == record_in(original)[name], name
    for file in original.glob("*.seg.nrrd"):
        assert np.array_equal(read_array(folder / file.name), read_array(file)), file.name


@pytest.mark.parametrize("name", ["corrected", "cohort/a", "cohort/b", "cohort/c"])
def test_a_result_opens_and_saves_again_as_it_was_written(name, released, tmp_path):
    folder = released / name
    result = shadowlayer.load_result(folder)
    for figure in FIGURES:
        assert getattr(result.measurements, figure) == record_in(folder)[figure], figure
    assert np.array_equal(result.labels(), read_array(folder / "layers.seg.nrrd"))
    assert np.array_equal(result.fibroglandular_mask(), read_array(folder / "fibroglandular.seg.nrrd"))

    result.save(tmp_path / "second")
    assert_same_files(tmp_path / "second", folder)
    shadowlayer.load_result(tmp_path / "second").save(tmp_path / "third")
    assert_same_files(tmp_path / "third", folder)


def test_its_corrections_are_whole_and_can_be_continued(released):
    result = shadowlayer.load_result(released / "corrected")
    line = shadowlayer.Pin.at(2, [(3.0, 24.0, 10.0), (3.0, 25.0, 25.0)])
    assert result.corrections.pins == (shadowlayer.Pin.at(1, (4.0, 8.0, 20.0)), line)
    assert np.array_equal(result.excluded_mask(), read_array(released / "corrected/excluded.seg.nrrd"))
    assert (
        result.automatic.measurements.density_percent == record_in(released / "corrected")["automatic_density_percent"]
    )

    further = result.pinned(3, (4.0, 38.0, 20.0))
    further.save(released / "corrected")
    again = shadowlayer.load_result(released / "corrected")
    assert len(again.corrections.pins) == 3
    assert not np.array_equal(again.labels(), result.labels())
    assert (again.labels()[1:4, 40:50, 30:40] == 1).all()
    assert again.excluded_mask()[2:6, 25:55, 15:28].all()


def test_its_corrections_carry_onto_a_new_parse_of_the_same_image(released, network):
    old = shadowlayer.load_result(released / "corrected")
    new = shadowlayer.parse(shadowlayer.read(released / "scans/a.nrrd"), bundle=network).with_corrections_of(old)
    assert new.corrections.pins == old.corrections.pins
    assert np.array_equal(new.excluded_mask(), old.excluded_mask())


def rows_in(cohort):
    with (cohort / "cohort.csv").open(encoding="utf-8-sig", newline="") as file:
        return {row["result"]: row for row in csv.DictReader(file)}


@pytest.mark.parametrize("model", ["shipped", "another"])
def test_a_cohort_resumes_and_keeps_what_a_person_approved(model, released, released_bundles, tmp_path):
    cohort = released / "cohort"
    original = shutil.copytree(cohort, tmp_path / "original")
    bundle = ["--bundle", released_bundles / "paper-bundle"] if model == "another" else []
    done = command("parse", released / "scans", "-o", cohort, "--table", released / "scans.csv", *bundle)
    assert done.returncode == 0, done.stderr

    rows = rows_in(cohort)
    assert rows.keys() == {"a", "b", "c"}
    for name in ("a", "c"):
        assert_same_files(cohort / name, original / name)
        for column in ("density_percent", "corrected", "subject_key", "side", "view", "model_sha256"):
            assert rows[name][column] == rows_in(original)[name][column], column
    current = shadowlayer.Networks(*bundle[1:]).layers.identity
    assert rows["b"]["model_sha256"] == current.sha256
