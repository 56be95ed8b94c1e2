"""All the corrections of one scan, and telling whether they belong to another reading of it."""

import hashlib
from dataclasses import dataclass, field

import numpy as np

from shadowlayer.core.scan import Scan
from shadowlayer.corrections.paint import Paint
from shadowlayer.corrections.pins import Pin, inside
from shadowlayer.errors import InputError
from shadowlayer.inference.grid import WorkingScan, prepare
from shadowlayer.screening.screen import inverted

# Two images are the same if thumbnails of them correlate this well, over this share of the smaller. Set by eye.
_THUMBNAIL = (24, 48, 24)
_SAME_IMAGE_CORRELATION = 0.97
_LEAST_OVERLAP = 0.5


@dataclass(frozen=True)
class Corrections:
    """What a person, or a mask from their table, changed in one scan. It is false when that is nothing.

    Attributes:
        pins: In the order in which they were set.
        paint: It lies over the surfaces that the pins give.
    """

    pins: tuple[Pin, ...] = ()
    paint: Paint = field(default_factory=Paint)

    def __bool__(self) -> bool:
        return bool(self.pins or self.paint)

    @property
    def by_person(self) -> "Corrections":
        """What is left without the table's mask, which nobody has approved."""
        return Corrections(self.pins, self.paint.by_person)

    @property
    def digest(self) -> str:
        """Twelve hexadecimal digits that differ whenever a pin or a painted voxel does. Scenes store them."""
        return hashlib.sha256(repr(self.pins).encode() + self.paint.runs.tobytes()).hexdigest()[:12]

    def carried(self, source: WorkingScan, target: WorkingScan) -> "Corrections":
        """Put the corrections on the same voxels of another reading of the same image.

        Args:
            source: The scan that they were made on.
            target: The other reading, which may have another spacing or be cropped otherwise.

        Returns:
            The corrections for `target`, less any that lie in a part which it has cut away.

        Raises:
            InputError: If it shows another image.
        """
        if not self:
            return self
        offset, scale, shift_mm = registration(source, target)
        pins = []
        for pin in self.pins:
            points_mm = pin.points_mm * scale + shift_mm
            if (is_kept := inside(points_mm, target)).any():
                pins.append(Pin.at(pin.boundary, points_mm[is_kept]))
        return Corrections(tuple(pins), self.paint.shifted(offset, target.geometry.shape))


def as_parsed(scan: WorkingScan, voxels: np.ndarray) -> np.ndarray:
    """Give a file's voxels the grey that they were parsed with.

    Args:
        scan: The scan on the working grid.
        voxels: Grey values as its file holds them.

    Returns:
        `voxels`, or their negative in the same type if the scan has the flag `inverted`.
    """
    return inverted(voxels) if any(flag.code == "inverted" for flag in scan.flags) else voxels


def registration(source: WorkingScan, target: WorkingScan) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Find the same voxels in another reading of an image.

    Args:
        source: One reading.
        target: The other, which may have another spacing or be cropped otherwise.

    Returns:
        Each along (sweep, depth, lateral): what to add to a voxel's index, what to multiply a point in mm by, and what
        to add to it then.

    Raises:
        InputError: If they show different images.
    """
    offset = _offset(source, target)
    if offset is None:
        raise InputError("the corrections were made on another image, or on this one with another depth axis")
    voxel_mm = target.extent_mm / target.geometry.shape
    return offset, voxel_mm / (source.extent_mm / source.geometry.shape), offset * voxel_mm


def is_read_from(scan: WorkingScan, file_array: np.ndarray) -> bool:
    """Say whether a result's scan was made from an array.

    Args:
        scan: The scan on the working grid.
        file_array: Grey values in a file's axis order, slowest axis first.

    Returns:
        True if the array has the file's shape and shows the same image.
    """
    geometry = scan.geometry
    if (1, *file_array.shape)[-3:] != (*geometry.grid.size, 1)[2::-1]:
        return False
    sweep_mm, depth_mm, lateral_mm = scan.extent_mm / geometry.shape
    try:
        again = prepare(
            Scan(as_parsed(scan, geometry.beam_view(file_array)), (sweep_mm, depth_mm, lateral_mm), geometry)
        )
    except InputError:
        return False
    return is_same_image(scan, again)


def is_same_image(first: WorkingScan, second: WorkingScan) -> bool:
    """Compare two scans by what they show, since a file can be replaced or converted and sizes are often alike.

    Args:
        first: A scan on the working grid.
        second: Another.

    Returns:
        True if their thumbnails correlate closely. One may be cropped otherwise than the other, within one file.
    """
    return _offset(first, second) is not None


def _offset(first: WorkingScan, second: WorkingScan) -> np.ndarray | None:
    """(sweep, depth, lateral): where the first scan's corner lies among the second's voxels; None for another image."""
    one = first.geometry
    other = second.geometry
    candidates = [(0, 0, 0)] if one.shape == other.shape else []
    if (one.grid.size, one.axes, one.depth_reversed) == (other.grid.size, other.axes, other.depth_reversed):
        corner = np.linalg.solve(other.beam_to_file, one.beam_to_file[:, 3])[:3]
        candidates.append(tuple(np.rint(corner).astype(int).tolist()))
    for offset in map(np.array, dict.fromkeys(candidates)):
        start = offset.clip(0)
        stop = np.minimum(offset + one.shape, other.shape)
        if (stop - start).clip(0).prod() < _LEAST_OVERLAP * min(np.prod(one.shape), np.prod(other.shape)):
            continue
        ours = _thumbnail(first, start - offset, stop - offset)
        theirs = _thumbnail(second, start, stop)
        if (ours * theirs).sum() >= _SAME_IMAGE_CORRELATION * np.sqrt((ours**2).sum() * (theirs**2).sum()):
            return offset
    return None


def _thumbnail(scan: WorkingScan, start: np.ndarray, stop: np.ndarray) -> np.ndarray:
    """The mean grey of each cell of a box, which is given in the input's voxels, less the mean at its depth."""
    image = scan.image.astype(np.float32)
    for axis, length in enumerate(scan.image.shape):
        edges = np.linspace(start[axis], stop[axis], _THUMBNAIL[axis] + 1) * length / scan.geometry.shape[axis]
        weights = np.diff(np.clip(edges[:, None] - np.arange(length), 0, 1), axis=0).astype(np.float32)
        image = np.tensordot(image, weights, (0, 1))  # The new axis goes last, so three rounds restore the order.
    # What changes with depth alone is common to all breasts.
    return image - image.mean(axis=(0, 2), keepdims=True, dtype=float)
