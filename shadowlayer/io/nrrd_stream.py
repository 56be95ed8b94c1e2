"""An array as a compressed NRRD file, written without a copy of it."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np

from shadowlayer.io.compression import write_gzip
from shadowlayer.io.scan import FileGrid

_TYPES = {"float32": "float", "float64": "double"}


def write_nrrd(path: Path, array: np.ndarray, grid: FileGrid, fields: Mapping[str, str]) -> None:
    """Write `array`, which is in the file's order, with `fields` as custom header fields."""
    count = len(grid.size)
    steps = grid.affine[:count, :count].T
    lines = [
        "NRRD0004",
        f"type: {_TYPES.get(array.dtype.name, array.dtype.name)}",
        f"dimension: {count}",
        "space: left-posterior-superior" if count == 3 else f"space dimension: {count}",
        f"sizes: {' '.join(map(str, array.shape[::-1]))}",
        f"space directions: {' '.join(map(_vector, steps))}",
        f"kinds:{' domain' * count}",
        "endian: little",
        "encoding: gzip",
        f"space origin: {_vector(np.array(grid.origin))}",
        *(f"{key}:={value}" for key, value in fields.items()),
    ]
    with path.open("wb") as file:
        file.write("\n".join([*lines, "", ""]).encode())
        write_gzip(file, array.astype(array.dtype.newbyteorder("<"), copy=False))


def _vector(values: np.ndarray) -> str:
    return f"({','.join(map(repr, values.astype(float).tolist()))})"
