"""Voxels that a person painted. They are kept at the input's own resolution, so that no stroke is too fine to count.

Each voxel has a code, which is stored with results. Its three low bits give the tissue:

    0       as solved
    1 to 5  the label 0 to 4, and not fibroglandular
    6       fibroglandular, and so parenchyma
    7       the label as solved, but not fibroglandular

The next bit leaves the voxel out of every figure, whatever its tissue. Two more bits tell a mask from the user's
table apart from a person's own paint, so that either can change without harm to the other.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from shadowlayer.core.geometry import Box
from shadowlayer.core.labels import Layer

FIBROGLANDULAR = 6
NOT_FIBROGLANDULAR = 7
TISSUE_BITS = 0b0111
EXCLUDED = 0b1000
MASKED = 0b1_0000
"""The voxel lies in the table's mask."""
DECIDED = 0b10_0000
"""A person has painted it out or back in where a mask lay, so that no mask has a say in it."""
_BY_MASK_ALONE = EXCLUDED | MASKED

AS_SOLVED = 255
LABEL_OF_CODE = np.array([AS_SOLVED, 0, *Layer, Layer.PARENCHYMA, AS_SOLVED] * 8, np.uint8)
"""The label that each of the 64 codes paints, or `AS_SOLVED` where it paints none."""


@dataclass(frozen=True, eq=False)
class Paint:
    """The painted voxels of one scan, run-length encoded down its scan lines. It is false when there are none.

    Attributes:
        runs: `int32`, (n, 5), in the order of their frames. Each row is a frame, a scan line, a first row, the row
            after the last, and the code of those voxels.

    Example:
        >>> codes = np.zeros((6, 4), np.uint8)
        >>> codes[2:5, 1] = EXCLUDED
        >>> Paint().with_frames([(9, codes)]).runs.tolist()
        [[9, 1, 2, 5, 8]]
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
        """The runs that are painted out."""
        return Paint(self.runs[self.runs[:, 4] & EXCLUDED > 0])

    @cached_property
    def by_person(self) -> "Paint":
        """The runs that hold more than the table's mask."""
        return Paint(self.runs[self.runs[:, 4] != _BY_MASK_ALONE])

    @cached_property
    def mask(self) -> "Paint":
        """The table's mask, as if nobody had painted."""
        runs = self.runs[self.runs[:, 4] & MASKED > 0]
        runs[:, 4] = _BY_MASK_ALONE
        return Paint(runs)

    def with_mask(self, mask: "Paint", shape: tuple[int, ...]) -> "Paint":
        """Replace the table's mask. Whatever a person painted out, or back in, stays so.

        Args:
            mask: Its runs, with any codes. Without any, the mask is removed.
            shape: The size of the scan along (sweep, depth, lateral).

        Returns:
            The new paint.
        """

        def masked(frame: int) -> np.ndarray:
            codes = self.codes(frame, shape[1:])
            is_in = mask.codes(frame, shape[1:]) > 0
            is_own = (codes & DECIDED > 0) | (codes & _BY_MASK_ALONE == EXCLUDED)
            is_out = np.where(is_own, codes & EXCLUDED > 0, is_in)
            return codes & TISSUE_BITS | EXCLUDED * is_out | MASKED * is_in | DECIDED * (is_own & (is_in | ~is_out))

        frames = np.union1d(self.mask.runs[:, 0], mask.runs[:, 0]).tolist()
        return self.with_frames((frame, masked(frame)) for frame in frames)

    def apply_to_layers(self, block: np.ndarray, box: Box) -> None:
        """Paint over a block of the layers, in place.

        Args:
            block: `uint8`, (sweep, depth, lateral): the labels as solved.
            box: Where the block lies in the scan.
        """
        for index, codes in self.tissue._voxels(box):
            labels = LABEL_OF_CODE[codes]
            block[index] = np.where(labels == AS_SOLVED, block[index], labels)

    def apply_to_fibroglandular(self, block: np.ndarray, box: Box) -> None:
        """Paint over a block of the fibroglandular mask, in place.

        Args:
            block: `uint8`, (sweep, depth, lateral): the mask as solved.
            box: Where the block lies in the scan.
        """
        for index, codes in self.tissue._voxels(box):
            block[index] = codes & TISSUE_BITS == FIBROGLANDULAR

    def apply_to_excluded(self, block: np.ndarray, box: Box) -> None:
        """Set the voxels that are painted out to 1, in place.

        Args:
            block: `uint8`, (sweep, depth, lateral), filled with 0.
            box: Where the block lies in the scan.
        """
        for index, _ in self.exclusion._voxels(box):
            block[index] = 1

    def codes(self, frame: int, shape: tuple[int, ...]) -> np.ndarray:
        """Decode one frame.

        Args:
            frame: Its index along the sweep.
            shape: Its (depth, lateral) size in voxels.

        Returns:
            `uint8`, (depth, lateral): the code of each voxel.
        """
        block = np.zeros((1, *shape), np.uint8)
        for index, codes in self._voxels((slice(frame, frame + 1), slice(0, shape[0]), slice(0, shape[1]))):
            block[index] = codes
        return block[0]

    def with_frames(self, frames: Iterable[tuple[int, np.ndarray]]) -> "Paint":
        """Replace some frames.

        Args:
            frames: The index of each, and its new `codes`.

        Returns:
            New paint, with all other frames as they are here.
        """
        new = {frame: _runs_of(frame, codes) for frame, codes in frames}
        kept = self.runs[~np.isin(self.runs[:, 0], list(new))]
        runs = np.vstack([kept, *new.values()])
        return Paint(runs[np.argsort(runs[:, 0], kind="stable")])

    def shifted(self, offset: np.ndarray, shape: tuple[int, ...]) -> "Paint":
        """Move the paint into a scan that is cropped otherwise.

        Args:
            offset: (sweep, depth, lateral): the voxels to add to each index.
            shape: The size of that scan.

        Returns:
            The paint that lies in it.
        """
        runs = self.runs + np.array([*offset[[0, 2, 1, 1]], 0], np.int32)
        runs[:, 2:4] = runs[:, 2:4].clip(0, shape[1])
        is_inside = ((runs[:, :2] >= 0) & (runs[:, :2] < shape[::2])).all(axis=1)
        return Paint(runs[is_inside & (runs[:, 2] < runs[:, 3])])

    def _voxels(self, box: Box) -> Iterator[tuple[tuple[int, np.ndarray, np.ndarray], np.ndarray]]:
        """Frame by frame, the indices of the painted voxels of `box`, counted from its corner, and their codes."""
        if not self:
            return
        frames, rows, lines = box
        bounds = np.searchsorted(self._frames, np.arange(frames.start, frames.stop + 1, dtype=np.int32))
        for offset in np.flatnonzero(np.diff(bounds)).tolist():
            _, line, first, stop, code = self.runs[bounds[offset] : bounds[offset + 1]].T
            first = first.clip(rows.start, rows.stop)
            stop = stop.clip(rows.start, rows.stop)
            lengths = (stop - first) * ((line >= lines.start) & (line < lines.stop))
            voxel_rows = np.arange(lengths.sum()) + np.repeat(stop - rows.start - lengths.cumsum(), lengths)
            voxel_lines = np.repeat(line - lines.start, lengths)
            yield (offset, voxel_rows, voxel_lines), np.repeat(code.astype(np.uint8), lengths)

    @cached_property
    def _frames(self) -> np.ndarray:
        return np.ascontiguousarray(self.runs[:, 0])


def _runs_of(frame: int, codes: np.ndarray) -> np.ndarray:
    painted_lines = np.flatnonzero(codes.any(axis=0))
    # With a 0 at each end, every run ends where the next change of code is.
    padded = np.pad(codes[:, painted_lines].T, ((0, 0), (1, 1)))
    line, row = np.nonzero(padded[:, 1:] != padded[:, :-1])
    code = padded[line, row + 1]
    runs = np.column_stack([np.full_like(row, frame), painted_lines[line], row, np.roll(row, -1), code])
    return runs[code > 0].astype(np.int32)
