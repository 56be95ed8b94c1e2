"""Cohorts of made-up results, which need no network to run."""

import csv
import io
import json

import numpy as np
from PIL import Image

from shadowlayer import __version__
from shadowlayer.cohort.index import renew_cohort
from shadowlayer.cohort.table import Listing
from shadowlayer.io.identity import IDENTITY

VIEWS = ("AP", "LAT", "MED")
LAYER_MODEL = {"version": "0.5.0", "sha256": "ab" * 32}


class Study:
    def __init__(self, folder, thumbnail=None):
        self.out = folder / "out"
        self.source = folder / "scan.nrrd"
        self.source.touch()
        self.listings = []
        picture = io.BytesIO()
        (thumbnail or Image.linear_gradient("L").resize((300, 90))).save(picture, "JPEG")
        self.thumbnail = picture.getvalue()

    def add(self, who, density=20.0, *, ml=500.0, name=None, columns=None, source=None, flags=(), **entries):
        """`who` is the subject, study, side and view, as a tuple or as words with `-` for none."""
        words = [None if word == "-" else word for word in (who.split() if isinstance(who, str) else who)]
        place = f"{len(self.listings):016x}"
        name = name or "_".join([*filter(None, words), str(len(self.listings))])
        record = {
            "command": "parse",
            "shadowlayer_version": __version__,
            "density_percent": density,
            "density_interval_percent": None if density is None else [max(density - 4, 0), density + 6],
            "breast_volume_ml": ml,
            "extent_mm": [166, 50, 173],
            "uncertainty_mm": 1.0,
            "flags": list(flags),
            "warnings": [f"A sentence about {code}." for code in flags],
            **dict(zip(IDENTITY, words, strict=True)),
            "model": LAYER_MODEL,
            "shadow_model": {"version": "0.3.0", "sha256": "cd" * 32},
            "origin": {"content": entries.pop("content", place), "place": place, "stamp": None, "options": "{}"},
            "files": ["thumbnail.jpg"],
            **entries,
        }
        (self.out / name).mkdir(parents=True)
        (self.out / name / "measurements.json").write_text(json.dumps(record))
        (self.out / name / "thumbnail.jpg").write_bytes(self.thumbnail)
        self.listings.append(Listing(source or self.source, place, name, "pending", columns=columns))
        return name

    def add_women(self, count, visits=2):
        """Six views at each visit, and a grade that follows density."""
        rng = np.random.default_rng(0)
        for woman in range(count):
            usual = 5 + rng.gamma(3, 6)
            grade = "ABCD"[int(np.clip((usual + rng.normal(0, 5)) // 12, 0, 3))]
            for visit in range(visits):
                columns = {"age": str(45 + woman % 20), "mammographic grade": grade, "date": f"202{visit}-03-17"}
                for side in ("left", "right"):
                    breast = usual - visit + rng.normal(0, 1.5)
                    for view in VIEWS:
                        density = round(float(np.clip(breast + 2 * (view == "AP") + rng.normal(0, 1.5), 0, 90)), 2)
                        self.add(f"W{woman} V{visit + 1} {side} {view}", density, columns=columns)

    def fail(self, name, error):
        self.listings.append(Listing(self.source, f"{len(self.listings):016x}", name, "failed", error))

    def run(self, listings=None, skipped=None):
        return renew_cohort(self.out, self.listings if listings is None else listings, skipped=skipped or {})

    def rows(self, table):
        with (self.out / f"{table}.csv").open(encoding="utf-8", newline="") as file:
            return list(csv.DictReader(file))

    def cells(self, table, *columns):
        return [tuple(row[column] for column in columns) for row in self.rows(table)]

    def flags(self):
        return {row["result"]: row["flags"] for row in self.rows("cohort") if row["flags"]}
