"""Voxels that a person painted. They are kept at the input's own resolution, so that no stroke is too fine to count."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from shadowlayer.core.geometry import Box
from shadowlayer.core.labels import Layer

# The low bits of a voxel's code: 0 for "as solved", 1 + its label for a label that is not fibroglandular, or:
GLAND, NOT_GLAND = 6, 7
TISSUE_BITS = 7
EXCLUDED = 8
"""This bit leaves a voxel out of every figure, whatever its tissue."""

AS_SOLVED = 255
LABEL_OF_CODE = np.array([AS_SOLVED, 0, *Layer, Layer.PARENCHYMA, AS_SOLVED] * 2, np.uint8)


@dataclass(frozen=True, eq=False)
class Paint:
    """Attributes:
    runs: `int32`, (n, 5), in the order of their frames: the frame, the column, the first row, the row after the
        last, and the code of each run of like voxels down a beam.
    """

    runs: np.ndarray = field(default_factory=lambda: np.empty((0, 5), np.int32))

    def __bool__(self) -> bool:
        return bool(len(self.runs))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Paint) and np.array_equal(self.runs, other.runs)

    @cached_property
    def tissue(self) -> "Paint":
        """The runs that change a label or the fibroglandular tissue."""
        return Paint(self.runs[self.runs[:, 4] & TISSUE_BITS > 0])

    @cached_property
    def exclusion(self) -> "Paint":
        return Paint(self.runs[self.runs[:, 4] & EXCLUDED > 0])

    def apply_to_layers(self, block: np.ndarray, box: Box) -> None:
        """Paint over `block`, which holds the solved labels of `box`."""
        for place, codes in self.tissue._voxels(box):
            block[place] = np.where(LABEL_OF_CODE[codes] == AS_SOLVED, block[place], LABEL_OF_CODE[codes])

    def apply_to_fibroglandular(self, block: np.ndarray, box: Box) -> None:
        for place, codes in self.tissue._voxels(box):
            block[place] = codes & TISSUE_BITS == GLAND

    def apply_to_excluded(self, block: np.ndarray, box: Box) -> None:
        for place, _ in self.exclusion._voxels(box):
            block[place] = 1

    def codes(self, frame: int, shape: tuple[int, ...]) -> np.ndarray:
        """The code of each voxel of one frame, whose `shape` is (rows, columns)."""
        plane = np.zeros((1, *shape), np.uint8)
        for place, codes in self._voxels((slice(frame, frame + 1), slice(0, shape[0]), slice(0, shape[1]))):
            plane[place] = codes
        return plane[0]

    def with_frames(self, planes: Iterable[tuple[int, np.ndarray]]) -> "Paint":
        """With new `codes` for some frames."""
        new = {frame: _runs_of(frame, plane) for frame, plane in planes}
        runs = np.vstack([self.runs[~np.isin(self.runs[:, 0], list(new))], *new.values()])
        return Paint(runs[np.argsort(runs[:, 0], kind="stable")])

    def _voxels(self, box: Box) -> Iterable[tuple[tuple[int, np.ndarray, np.ndarray], np.ndarray]]:
        """Frame by frame, the painted voxels of `box`, counted from its corner, and their codes."""
        if not self:
            return
        frames, rows, columns = box
        bounds = np.searchsorted(self._frames, np.arange(frames.start, frames.stop + 1, dtype=np.int32))
        for offset in np.flatnonzero(np.diff(bounds)).tolist():
            _, column, first, stop, code = self.runs[bounds[offset] : bounds[offset + 1]].T
            first, stop = first.clip(rows.start, rows.stop), stop.clip(rows.start, rows.stop)
            lengths = (stop - first) * ((column >= columns.start) & (column < columns.stop))
            row = np.arange(lengths.sum()) + np.repeat(stop - rows.start - lengths.cumsum(), lengths)
            yield (offset, row, np.repeat(column - columns.start, lengths)), np.repeat(code.astype(np.uint8), lengths)

    @cached_property
    def _frames(self) -> np.ndarray:
        return np.ascontiguousarray(self.runs[:, 0])


def _runs_of(frame: int, plane: np.ndarray) -> np.ndarray:
    painted = np.flatnonzero(plane.any(axis=0))
    beams = np.pad(plane[:, painted].T, ((0, 0), (1, 1)))
    beam, row = np.nonzero(beams[:, 1:] != beams[:, :-1])
    code = beams[beam, row + 1]
    runs = np.column_stack([np.full_like(row, frame), painted[beam], row, np.roll(row, -1), code])
    return runs[code > 0].astype(np.int32)
