"""Hand-held pictures with traced boundaries. The format is described in the bundle's `recipe/README.md`."""

import json
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from scipy import ndimage

from shadowlayer import read
from shadowlayer.cohort.user_tables import CaseMetadata, read_rows
from shadowlayer.core.scan import Scan
from shadowlayer.errors import InputError, naming
from shadowlayer.inference.grid import prepare
from shadowlayer.readers.formats import decode
from shadowlayer.resampling import resize_plane
from shadowlayer_monai.data.cases import UNKNOWN_GLAND, Case
from shadowlayer_monai.data.label_files import fill_polygons

_WEIGHTS = {"high": 1.0, "medium": 1.0, "low": 0.5}
_FINENESS = 3
_RESIZE_BLUR = 0.33


@dataclass(frozen=True)
class Tracing:
    """A picture and its entry in `labels.json`, whose coordinates are fractions of the width and the height."""

    picture: Path
    pixel_mm: float
    fold: int
    labels: dict[str, Any]

    @property
    def mass_file(self) -> Path:
        return self.picture.parent.parent / "masses" / self.picture.name

    def read(self) -> Scan:
        with naming(self.picture):
            return read(self.picture, spacing=self.pixel_mm)

    def depths(self, columns: int) -> np.ndarray:
        """(3, columns) as shares of the height: NaN where unknown, infinite where marked as below."""
        x = (np.arange(columns) + 0.5) / columns
        depths = np.full((3, columns), np.nan, np.float32)
        for depth, line in zip(depths, self.labels["boundaries"], strict=True):
            if line == "below":
                depth[:] = np.inf
            elif line != "unknown":
                xs, ys = np.array(sorted(line["points"])).T
                depth[:] = np.interp(x, xs, ys, left=np.nan, right=np.nan)
        return depths

    @property
    def confidences(self) -> list[str | None]:
        """Of each boundary; None where there is no line."""
        return [None if isinstance(line, str) else line["confidence"] for line in self.labels["boundaries"]]

    @property
    def confident_lines(self) -> list[int]:
        return [index for index, word in enumerate(self.confidences) if word in ("high", "medium")]

    def case(self) -> Case:
        """On a grid finer than the working one, blurred like it, so that every random crop samples it afresh."""
        working = prepare(self.read(), fineness=_FINENESS)
        _, rows, columns = working.image.shape
        boundaries_mm = self.depths(columns)[:, None] * np.float32(working.extent_mm[1])
        gland = self.labels["fibroglandular"]
        could_not_tell = not gland["polygons"] and gland["confidence"] == "low"
        return Case(
            image=ndimage.gaussian_filter(working.image.astype(np.float32), _RESIZE_BLUR * _FINENESS, axes=(1, 2))
            .round()
            .astype(np.uint8),
            spacing_mm=working.spacing_mm,
            boundaries_mm=boundaries_mm,
            contact=np.where(np.isfinite(boundaries_mm).any(axis=0), 1, np.nan).astype(np.float32),
            fibroglandular=self._fibroglandular(rows, columns)[None],
            weights=(
                *(_WEIGHTS[word or "low"] for word in self.confidences),
                0 if could_not_tell else _WEIGHTS[gland["confidence"]],
            ),
        )

    def _fibroglandular(self, rows: int, columns: int) -> np.ndarray:
        mask = fill_polygons(self.labels["fibroglandular"], (rows, columns)) * np.uint8(UNKNOWN_GLAND - 1)
        return np.where(self.mass((rows, columns)), UNKNOWN_GLAND, mask).astype(np.uint8)

    def mass(self, shape: tuple[int, ...]) -> np.ndarray:
        if not self.mass_file.exists():
            return np.zeros(shape, bool)
        return resize_plane((decode(self.mass_file).array > 0).astype(np.float32), shape) > 0.5


def list_tracings(pictures_dir: str | Path | None, tracings_dir: str | Path) -> list[Tracing]:
    """The pictures `pictures_dir/images/NAME.png` that `cases.csv` and `labels.json` in `tracings_dir` describe."""
    if pictures_dir is None:
        return []
    labels, table = json.loads(Path(tracings_dir, "labels.json").read_bytes()), Path(tracings_dir, "cases.csv")
    tracings: dict[str, Tracing] = {}
    for line, row in read_rows(table, ("name", "fold", "pixel_mm")):
        name = row["name"]
        if name in tracings or name not in labels:
            problem = "is listed twice" if name in tracings else "is not in labels.json"
            raise InputError(f"{table}, line {line}: {name!r} {problem}")
        facts = CaseMetadata.of({key: row[key] for key in ("fold", "pixel_mm")}, f"{table}, line {line}")
        if facts.fold is None or facts.spacing is None or len(facts.spacing) > 1:
            raise InputError(f"{facts.where}: fold and pixel_mm take one number each, like 2 and 0.08")
        tracings[name] = Tracing(
            Path(pictures_dir, "images", f"{name}.png"), facts.spacing[0], facts.fold, labels[name]
        )
    if not tracings:
        raise InputError(f"{table} lists no pictures")
    return list(tracings.values())


def training_pictures(tracings: list[Tracing], held_out_folds: Collection[int]) -> list[Case]:
    return [tracing.case() for tracing in tracings if tracing.fold not in held_out_folds]
