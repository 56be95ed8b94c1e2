"""The pieces of `cases.csv` and `labels.json` that layers and shadows share."""

import csv
from collections.abc import Iterator, Mapping, Sequence
from itertools import zip_longest
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageDraw

from shadowlayer.errors import InputError


def read_rows(table: Path, columns: Sequence[str]) -> Iterator[tuple[int, dict[str, str]]]:
    """Each row that is not empty, with its line number."""
    with table.open(encoding="utf-8-sig", errors="replace", newline="") as file:
        lines = file.readlines()
        reader = csv.reader(lines, delimiter=max(",;\t", key="".join(lines[:1]).count), skipinitialspace=True)
        rows = ([cell.strip() for cell in cells] for cells in reader if "".join(cells).strip())
        header = [cell.lower() for cell in next(rows, [])]
        if not set(columns) <= set(header):
            raise InputError(f"{table} must be UTF-8 and begin with the columns {', '.join(columns)}")
        for cells in rows:
            if any(cells[len(header) :]):
                raise InputError(f"{table}, line {reader.line_num}: more cells than columns; write 0.08, not 0,08")
            yield reader.line_num, dict(zip_longest(header, cells, fillvalue=""))


def fill_polygons(outline: Mapping[str, Any], shape: tuple[int, ...]) -> np.ndarray:
    """The mask of `polygons` less `holes`, whose points are [x, y] as fractions of the width and the height."""
    rows, columns = shape
    mask = Image.new("L", (columns, rows))
    for key, value in (("polygons", 1), ("holes", 0)):
        for polygon in outline.get(key, []):
            ImageDraw.Draw(mask).polygon([(x * columns, y * rows) for x, y in polygon], fill=value)
    return np.array(mask) > 0
