"""Findings and verdicts in a result."""

import csv
import itertools
import json
from dataclasses import replace

import numpy as np
import pytest

import dicom_files as dicom
import shadowlayer
from shadowlayer.core.geometry import Geometry
from shadowlayer.core.labels import Layer
from shadowlayer.errors import InputError, OptionError

NIPPLE = (20.0, 2.0, 48.0)


def taken(result, **acquisition):
    return replace(result, scan=replace(result.scan, acquisition=replace(result.scan.acquisition, **acquisition)))


def test_a_finding_has_the_layer_of_its_voxel_and_follows_the_boundaries(result):
    labels = result.labels()
    for j in (15, 60, 110, 190):
        assert result.marked(result.point_at(90, j, 22)).findings[0].layer == labels[22, j, 90]
    marked = result.marked((20.0, 8.0, 48.0)).pinned(2, (20.0, 30.0, 48.0))
    for boundary_mm, layer in ((5.0, Layer.PARENCHYMA), (12.0, Layer.FAT)):
        (finding,) = marked.pinned(1, (20.0, boundary_mm, 48.0)).findings
        assert finding.layer == layer
        assert (finding.depth_mm, finding.to_muscle_mm) == pytest.approx((8.0, 22.0), abs=0.4)
    assert (finding.name, finding.to_nipple_mm, finding.clock_position) == ("Finding 1", None, None)
    assert marked.with_pins([]).annotations.marks == marked.annotations.marks


@pytest.mark.parametrize("side", ["left", "right"])
def test_the_clock_is_the_same_however_the_file_is_laid_out(result, side):
    # Towards the patient's left and head, in mm.
    hours = {(0, 10): 12, (10, 0): 3, (0, -10): 6, (-10, 0): 9, (10, 10): 1.5, (2.7, 10): 12.5, (-5, 8.7): 11}
    layouts = itertools.product(itertools.permutations(range(3)), (False, True), ("LS", "RS", "LI", "SL", "IR"))
    for axes, is_reversed, (lateral, sweep) in layouts:
        size = tuple(np.array(result.scan.geometry.shape)[np.argsort(axes)].tolist())
        geometry = Geometry(replace(result.scan.geometry.grid, size=size), axes, is_reversed)
        letters = dict(zip(axes, (sweep, "A" if is_reversed else "P", lateral), strict=True))
        marked = taken(replace(result, scan=replace(result.scan, geometry=geometry)), side=side)
        marked = marked.with_nipple(NIPPLE, orientation="".join(letters[axis] for axis in range(3)))
        for left, up in hours:
            along = {"L": left, "R": -left, "S": up, "I": -up}
            marked = marked.marked(np.add(NIPPLE, (along[sweep], 10, along[lateral])))
        assert [finding.clock_position for finding in marked.findings] == list(hours.values())
    assert marked.findings[4].clock_text == "1:30"


def test_no_clock_position_is_guessed(result):
    marked = result.marked((30.0, 12.0, 48.0)).marked((20.0, 12.0, 48.5)).with_nipple(NIPPLE)
    oriented = marked.with_nipple(NIPPLE, orientation="lps")
    assert [finding.clock_position for finding in taken(oriented, side="left").findings] == [12, None]
    for lacking in (oriented, taken(marked, side="left")):
        assert (lacking.findings[0].clock_position, lacking.findings[0].to_nipple_mm) == (None, 14.1)
    for orientation, reason in (("LSP", "must have P for j"), ("LPR", "one each of"), ("", "one each of")):
        with pytest.raises(OptionError, match=reason):
            marked.with_nipple(NIPPLE, orientation=orientation)


def test_distances_allow_for_a_curved_probe(result):
    def in_space(sweep, depth, lateral, radius=150.0):
        angle = (lateral - 48) / radius
        return np.array([sweep, (radius - depth) * np.sin(angle), (radius - depth) * np.cos(angle)])

    nipple = (10.0, 1.0, 20.0)
    point = (30.0, 40.0, 90.0)
    (finding,) = taken(result, probe_radius_mm=150.0).with_nipple(nipple).marked(point).findings
    assert finding.to_nipple_mm == pytest.approx(np.linalg.norm(in_space(*point) - in_space(*nipple)), abs=0.05)
    assert finding.to_nipple_mm < np.linalg.norm(np.subtract(point, nipple)) - 5


@pytest.mark.parametrize(("sign", "clock"), [(1, 10.5), (-1, 7.5), (None, None)])
def test_only_a_dicom_header_with_positions_gives_the_orientation(sign, clock, result, phantom, tmp_path):
    dataset = dicom.invenia(phantom.scan, ImageOrientationPatient=[-1, 0, 0, 0, 1, 0], ImagePositionPatient=[0, 0, 0])
    if sign:
        positions = [dicom.decimal(0, 0, sign * k * phantom.scan.spacing_mm[0]) for k in range(dataset.NumberOfFrames)]
        dataset.PerFrameFunctionalGroupsSequence = [
            dicom.item(PlanePositionSequence=[dicom.item(ImagePositionPatient=position)]) for position in positions
        ]
    scan = shadowlayer.read(dicom.save(dataset, tmp_path / "scan.dcm"))
    read = replace(result, scan=replace(result.scan, geometry=scan.geometry, acquisition=scan.acquisition))
    assert read.with_nipple(NIPPLE).marked((30.0, 12.0, 58.0)).findings[0].clock_position == clock


def test_each_region_of_a_mask_is_a_finding_inside_it(result, phantom):
    mask = np.zeros(phantom.scan.voxels.shape, np.uint8)
    mask[5:16, 40:81, 20:61] = 1
    mask[:, 50:71, 30:51] = 0
    mask[30:33, 100:103, 120:123] = 1
    mask[30:33, 100:103, 123:128] = 2
    marked = result.marked_regions(mask)
    ring, *touching = marked.findings
    assert [finding.point_mm for finding in touching] == [result.point_at(i, 101, 31) for i in (125, 121)]
    assert mask[*(np.divide(ring.point_mm, phantom.scan.spacing_mm)).astype(int)] == 1
    assert ring.volume_ml == pytest.approx(11 * (41**2 - 21**2) * np.prod(phantom.scan.spacing_mm) / 1000, abs=1e-3)
    assert marked.marked_regions(mask).findings == marked.findings
    assert marked.measurements == result.measurements
    mask[::2, ::2, ::2] = 1
    for wrong, reason in ((mask[1:], "must have the shape"), (mask / 3, "threshold it"), (mask, "more than 1000")):
        with pytest.raises(InputError, match=reason):
            result.marked_regions(wrong)


def test_findings_are_saved_and_text_stays_text(result, tmp_path):
    marked = result.marked(result.point_at(90, 60, 22), name="=cmd|' /C calc'").with_nipple(NIPPLE)
    assert shadowlayer.load_result(marked.save(tmp_path)).findings == marked.findings
    with (tmp_path / "findings.csv").open(encoding="utf-8", newline="") as file:
        (row,) = csv.DictReader(file)
    assert [row[key] for key in ("name", "i", "j", "k")] == ["'=cmd|' /C calc'", "90.0", "60.0", "22.0"]
    assert json.loads((tmp_path / "measurements.json").read_bytes())["findings"][0]["name"] == "=cmd|' /C calc'"
    marked.with_marks([]).save(tmp_path)
    assert not (tmp_path / "findings.csv").exists()
    assert len(list(tmp_path.glob("history/*/findings.csv"))) == 1


def test_two_writers_lose_no_statement_and_bring_back_none(result, tmp_path):
    opened = shadowlayer.load_result(result.marked((5.0, 5.0, 5.0), name="wrong").save(tmp_path))
    opened.with_marks([]).marked((9.0, 9.0, 9.0), name="A").with_nipple(NIPPLE).reviewed("rejected").save(tmp_path)
    both = shadowlayer.load_result(opened.marked((7.0, 7.0, 7.0), name="B").save(tmp_path))
    assert [finding.name for finding in both.findings] == ["A", "B"]
    assert (both.nipple_mm, both.verdict.decision) == (NIPPLE, "rejected")


def test_findings_stay_on_their_voxel_at_another_spacing(result):
    marked = result.marked(result.point_at(90, 60, 22)).with_nipple(result.point_at(80, 0, 20))
    wider = replace(result, scan=replace(result.scan, spacing_mm=tuple(np.multiply(result.scan.spacing_mm, 1.25))))
    carried = wider.with_corrections_of(marked)
    assert carried.findings[0].point_mm == pytest.approx(wider.point_at(90, 60, 22))
    assert carried.nipple_mm == pytest.approx(wider.point_at(80, 0, 20))


def test_an_acceptance_holds_only_for_the_figures_that_were_seen(result):
    accepted = result.reviewed("accepted", reader="R1").marked(NIPPLE)
    assert (accepted.is_accepted, accepted.measurements, accepted.automatic) == (True, result.measurements, result)
    pinned = accepted.pinned(1, (20.0, 9.0, 48.0))
    assert pinned.verdict is None
    assert "verdict_outdated" in pinned.measurements.flags
    assert pinned.with_pins([]).is_accepted
    assert accepted.reviewed(None).verdict is None
    with pytest.raises(OptionError, match="not 'maybe'"):
        result.reviewed("maybe")
