"""Running `parse` in this process, and looking at what it wrote."""

import csv
import json
from pathlib import Path

from typer.testing import CliRunner

import shadowlayer
from helpers import RESULT_FILES
from shadowlayer.cli.app import app


def parse(*arguments, status=0):
    done = CliRunner().invoke(app, ["parse", *map(str, arguments)], catch_exceptions=False)
    assert done.exit_code == status, done.output
    return done.output


def rows_in(out):
    """By the last two parts of the source's path, less the suffix."""
    with (out / "cohort.csv").open(encoding="utf-8", newline="") as file:
        rows = list(csv.DictReader(file))
    by_name = {"/".join(Path(row["source"]).parts[-2:]).split(".")[0]: row for row in rows}
    assert len(by_name) == len(rows)
    return by_name


def record_in(folder):
    return json.loads((folder / "measurements.json").read_bytes())


def contents(folder):
    return {name: (folder / name).read_bytes() for name in RESULT_FILES}


def correct(folder, depth_mm=20.0):
    corrected = shadowlayer.load_result(folder).pinned(1, (0.0, depth_mm, 40.0))
    corrected.save(folder)
    assert corrected.measurements.density_percent != corrected.measurements.automatic_density_percent
    return corrected


def density(row):
    return float(row["density_percent"])
