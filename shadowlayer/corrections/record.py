"""All the corrections of one scan, and telling whether they belong to another reading of it."""

import hashlib
from dataclasses import dataclass, field

import numpy as np

from shadowlayer.core.scan import Scan
from shadowlayer.corrections.paint import Paint
from shadowlayer.corrections.pins import Pin
from shadowlayer.errors import InputError
from shadowlayer.inference.grid import WorkingScan, prepare
from shadowlayer.resampling import resize_volume

# Two images are the same if thumbnails of them correlate this well. Set by eye.
_THUMBNAIL = (24, 48, 24)
_SAME_IMAGE_CORRELATION = 0.97


@dataclass(frozen=True)
class Corrections:
    """What a person changed in one scan. It is false when that is nothing.

    Attributes:
        pins: In the order in which they were set.
        paint: It lies over the surfaces that the pins give.
    """

    pins: tuple[Pin, ...] = ()
    paint: Paint = field(default_factory=Paint)

    def __bool__(self) -> bool:
        return bool(self.pins or self.paint)

    @property
    def digest(self) -> str:
        """Twelve hexadecimal digits that differ whenever a pin or a painted voxel does. Scenes store them."""
        return hashlib.sha256(repr(self.pins).encode() + self.paint.runs.tobytes()).hexdigest()[:12]

    def carried(self, source: WorkingScan, target: WorkingScan) -> "Corrections":
        """Put the corrections on the same voxels of another reading of the same image.

        Args:
            source: The scan that they were made on.
            target: The other reading, which may have another spacing.

        Returns:
            The corrections for `target`.

        Raises:
            InputError: If it shows another image.
        """
        if self and not is_same_image(source, target):
            raise InputError("the corrections were made on another image, or on this one with another depth axis")
        scale = target.extent_mm / source.extent_mm
        return Corrections(tuple(Pin.at(pin.boundary, pin.points_mm * scale) for pin in self.pins), self.paint)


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
        again = prepare(Scan(geometry.beam_view(file_array), (sweep_mm, depth_mm, lateral_mm), geometry))
    except InputError:
        return False
    return is_same_image(scan, again)


def is_same_image(first: WorkingScan, second: WorkingScan) -> bool:
    """Compare two scans by what they show, since a file can be replaced or converted and sizes are often alike.

    Args:
        first: A scan on the working grid.
        second: Another.

    Returns:
        True if their inputs have one shape and their thumbnails correlate closely.
    """
    if first.geometry.shape != second.geometry.shape:
        return False
    thumbnails = [resize_volume(scan.image, _THUMBNAIL).astype(float) for scan in (first, second)]
    # What changes with depth alone is common to all breasts.
    one, other = (image - image.mean(axis=(0, 2), keepdims=True) for image in thumbnails)
    return bool((one * other).sum() >= _SAME_IMAGE_CORRELATION * np.sqrt((one**2).sum() * (other**2).sum()))
