"""Whatever happens to a cohort, and in whatever order, no correction, verdict or finding is lost or changed."""

import csv
import itertools
import json
import os
import shutil
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from unittest import mock

import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, rule, run_state_machine_as_test

import shadowlayer
from helpers import read_array, write_image
from shadowlayer.cli import parsing
from shadowlayer.io.folders import survey
from shadowlayer.io.result_file import shows_image

SCANS = st.integers(0, 2)
DECISIONS = st.sampled_from(["accepted", "rejected"])
STEPS = st.integers(0, 24)
SAVING_STEPS = 12
NO_OPTIONS = dict.fromkeys(("spacing", "scanner", "depth_axis"))


def work_of(result):
    return result.corrections.pins, result.measurements.density_percent, result.model


class Cohort(RuleBasedStateMachine):
    def __init__(self, root, phantom, networks):
        super().__init__()
        self.root = root
        self.networks = networks
        self.study = root / "study"
        self.out = root / "out"
        self.names = [f"P{number}/scan.nrrd" for number in range(3)]
        self.numbers = itertools.count()
        self.approved = {}
        self.ever_saved = []
        self.verdicts = {scan: [] for scan in range(3)}
        self.findings = {scan: set() for scan in range(3)}
        self.nipples = dict.fromkeys(range(3))
        self.cells = dict.fromkeys(range(3), ",")
        for number, name in enumerate(self.names):
            write_image(
                self.study / name, phantom.scan.voxels[10 + 10 * number, :, :90], phantom.scan.spacing_mm[:0:-1]
            )

    def parse(self, path, *, with_table=False):
        table = self.root / "scans.csv" if with_table else None
        if table:
            rows = (f"{name},{self.cells[scan]}\n" for scan, name in enumerate(self.names))
            table.write_text("name,verdict,reader\n" + "".join(rows))
        options = {"table": table, "bundle": None, "device": "cpu", "scheduler": None}
        assert parsing.parse_all([path], self.out, NO_OPTIONS, **options)

    def rows(self):
        with (self.out / "cohort.csv").open(encoding="utf-8", newline="") as file:
            return list(csv.DictReader(file))

    def folder_of(self, scan):
        image = read_array(self.study / self.names[scan])
        (folder,) = (folder for folder in survey(self.out) if shows_image(folder, image))
        return folder

    def pinned(self, scan):
        folder = self.folder_of(scan)
        return shadowlayer.load_result(folder).pinned(1, (0.0, 9.0 + next(self.numbers) / 4, 20.0)), folder

    def marked(self, scan, result):
        number = next(self.numbers)
        self.findings[scan].add(f"mass {number}")
        return result.marked((0.0, 12.0, number / 4), name=f"mass {number}")

    def note_saved(self, scan, result):
        self.approved[scan] = work_of(result)
        self.ever_saved.append(work_of(result))

    @contextmanager
    def killed_at(self, step):
        """Afterwards the output folder is as it was just before that renaming of a file, as a kill would leave it."""
        steps = itertools.count()
        snapshot = self.root / "snapshot"

        def watched(real):
            def call(*arguments, **options):
                if next(steps) == step:
                    shutil.copytree(self.out, snapshot)
                return real(*arguments, **options)

            return call

        with mock.patch("os.replace", watched(os.replace)), mock.patch("os.rename", watched(os.rename)):
            yield
        if snapshot.exists():
            shutil.rmtree(self.out)
            snapshot.rename(self.out)

    @initialize(scan=SCANS)
    def begin(self, scan):
        self.parse_all()
        self.correct(scan)

    @rule(with_table=st.booleans())
    def parse_all(self, with_table=False):
        self.parse(self.study, with_table=with_table)
        rows = {row["source"]: row for row in self.rows()}
        assert len(self.rows()) == len(survey(self.out)) == 3
        for scan, name in enumerate(self.names):
            row = rows[str(self.study / name)]
            model = self.approved[scan][2] if scan in self.approved else self.networks[0].layers.identity
            assert (row["result"], row["model_sha256"]) == (self.folder_of(scan).name, model.sha256)
            assert row["corrected"] == str(scan in self.approved and bool(self.approved[scan][0]))

    @rule(scan=SCANS)
    def parse_one(self, scan):
        self.parse(self.study / self.names[scan])

    @rule(scan=SCANS)
    def correct(self, scan):
        result, folder = self.pinned(scan)
        result.save(folder)
        self.note_saved(scan, result)

    @rule(scan=SCANS, decision=DECISIONS, is_by_table=st.booleans())
    def give_a_verdict(self, scan, decision, is_by_table):
        folder = self.folder_of(scan)
        seen = shadowlayer.load_result(folder)
        reader = f"R{next(self.numbers)}"
        if is_by_table:
            self.cells[scan] = f"{decision},{reader}"
            self.change_model()
            self.parse(self.study, with_table=True)
        else:
            seen.reviewed(decision, reader=reader).save(folder)
        assert shadowlayer.load_result(self.folder_of(scan)).verdict.reader == reader
        self.verdicts[scan].append((decision, reader, work_of(seen)))
        self.note_saved(scan, seen)

    @rule(scan=SCANS)
    def mark_a_finding_and_the_nipple(self, scan):
        folder = self.folder_of(scan)
        result = self.marked(scan, shadowlayer.load_result(folder)).with_nipple((0.0, 1.0, next(self.numbers) / 4))
        result.save(folder)
        self.nipples[scan] = result.nipple_mm
        self.note_saved(scan, result)

    @rule(is_study=st.booleans())
    def move(self, is_study):
        target = self.root / f"moved{next(self.numbers)}"
        if is_study:
            self.study = self.study.rename(target)
        else:
            self.out = self.out.rename(target)

    @rule(scan=SCANS, other=SCANS)
    def rename_or_swap(self, scan, other):
        new = f"P{scan}/renamed{next(self.numbers)}.nrrd"
        old = self.names[scan]
        for which, name in [(scan, new)] if scan == other else [(scan, new), (other, old), (scan, self.names[other])]:
            (self.study / self.names[which]).rename(self.study / name)
            self.names[which] = name

    @rule()
    def change_model(self):
        self.networks.reverse()

    @rule(step=STEPS)
    def kill_a_run(self, step):
        self.change_model()
        with self.killed_at(step):
            self.parse(self.study)

    @rule(scan=SCANS, step=st.integers(0, SAVING_STEPS))
    def kill_a_save(self, scan, step):
        result, folder = self.pinned(scan)
        with self.killed_at(step):
            result.save(folder)
        if shadowlayer.load_result(self.folder_of(scan)).corrections == result.corrections:
            self.note_saved(scan, result)

    @rule(scan=SCANS)
    def two_people_save_while_two_runs_write(self, scan):
        (one, folder), (other, _) = self.pinned(scan), self.pinned(scan)
        one, other = self.marked(scan, one), self.marked(scan, other)
        self.change_model()
        writers = [lambda: one.save(folder), lambda: other.save(folder), *[lambda: self.parse(self.study)] * 2]
        together = threading.Barrier(len(writers))
        with ThreadPoolExecutor(len(writers)) as pool:
            list(pool.map(lambda write: (together.wait(), write()), writers))
        is_last = shadowlayer.load_result(folder).corrections == one.corrections
        for result in (other, one) if is_last else (one, other):
            self.note_saved(scan, result)

    @invariant()
    def what_was_approved_stands(self):
        for scan, work in self.approved.items():
            folder = self.folder_of(scan)
            assert work_of(shadowlayer.load_result(folder)) == work
            assert json.loads((folder / "measurements.json").read_bytes())["density_percent"] == work[1]

    @invariant()
    def what_was_said_stands(self):
        for scan in self.approved:
            result = shadowlayer.load_result(self.folder_of(scan))
            assert {finding.name for finding in result.findings} == self.findings[scan]
            assert result.nipple_mm == self.nipples[scan]
            given = {(decision, reader): seen for decision, reader, seen in self.verdicts[scan]}
            assert [(verdict.decision, verdict.reader) for verdict in result.annotations.verdicts] == list(given)
            if result.is_accepted:
                assert given["accepted", result.verdict.reader] == work_of(result)
            if given and self.verdicts[scan][-1][0] == "rejected":
                assert result.verdict.decision == "rejected"

    @invariant()
    def the_table_shows_no_superseded_figure(self):
        records = survey(self.out)
        for row in self.rows():
            if row["density_percent"]:
                assert float(row["density_percent"]) == records[self.out / row["result"]]["density_percent"]

    def teardown(self):
        self.parse_all()
        self.what_was_approved_stands()
        self.what_was_said_stands()
        kept = [work_of(shadowlayer.load_result(file)) for file in self.out.rglob("result.npz")]
        assert [work for work in self.ever_saved if work not in kept] == []


@pytest.fixture
def new_cohort(phantom, network, released_bundles, tmp_path_factory, monkeypatch):
    networks = [network, shadowlayer.Networks(released_bundles / "paper-bundle")]
    monkeypatch.setattr(parsing, "Networks", lambda *_, **__: networks[0])
    return lambda: Cohort(tmp_path_factory.mktemp("cohort"), phantom, networks)


def test_no_persons_work_is_ever_lost_or_changed(new_cohort):
    run_state_machine_as_test(new_cohort, settings=settings(max_examples=8, stateful_step_count=12))


def test_every_kind_of_work_outlasts_every_event(new_cohort):
    """The few random sequences above may miss a pair."""
    cohort = new_cohort()
    cohort.begin(0)
    cohort.give_a_verdict(0, "accepted", is_by_table=False)
    cohort.give_a_verdict(1, "rejected", is_by_table=True)
    cohort.mark_a_finding_and_the_nipple(2)
    events = [
        cohort.change_model,
        lambda: cohort.move(is_study=True),
        lambda: cohort.rename_or_swap(1, 2),
        lambda: cohort.kill_a_run(3),
        lambda: cohort.two_people_save_while_two_runs_write(0),
    ]
    for event in events:
        event()
        cohort.parse_all(with_table=True)
        cohort.what_was_approved_stands()
        cohort.what_was_said_stands()
    cohort.teardown()


def test_a_save_may_be_killed_at_each_of_its_steps(new_cohort):
    cohort = new_cohort()
    cohort.begin(0)
    for step in range(SAVING_STEPS + 1):
        cohort.kill_a_save(0, step)
        cohort.what_was_approved_stands()
        cohort.the_table_shows_no_superseded_figure()
    assert 2 < len(cohort.ever_saved) < SAVING_STEPS, "some saves came too far to be undone, and some did not"
    cohort.teardown()
