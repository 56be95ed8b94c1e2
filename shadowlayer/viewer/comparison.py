"""How far a new parse would move what a person has already looked at."""

from dataclasses import dataclass

import numpy as np

from shadowlayer.layers.result import Result
from shadowlayer.resampling import resize_plane


@dataclass(frozen=True)
class Difference:
    """Between two results of one image.

    Attributes:
        is_none: Whether their label maps and their figures are the same.
        largest_shift_mm: The most that any boundary differs, where both results have contact.
    """

    is_none: bool
    largest_shift_mm: float


def compare(first: Result, second: Result) -> Difference:
    """Compare two results of one image.

    Args:
        first: A result.
        second: One that covers the same voxels. It may have another model or spacing.

    Returns:
        What differs.

    Example:
        >>> compare(result, result)
        Difference(is_none=True, largest_shift_mm=0.0)
        >>> compare(result, result.pinned(3, (20.0, 1.0, 48.0))).is_none
        False
    """
    shape = first.surfaces.contact.shape
    contact = first.surfaces.contact & (resize_plane(second.surfaces.contact.astype(np.float32), shape) > 0.5)
    scale = first.scan.extent_mm[1] / second.scan.extent_mm[1]
    second_mm = scale * np.array([resize_plane(depth_mm, shape) for depth_mm in second.surfaces.depth_mm])
    is_none = (
        first.measurements == second.measurements
        and first.corrections == second.corrections
        and first.scan.geometry.beam_to_file.tolist() == second.scan.geometry.beam_to_file.tolist()
        and np.array_equal(first.surfaces.edges_mm, second.surfaces.edges_mm)
        and np.array_equal(first.fibroglandular, second.fibroglandular)
    )
    return Difference(is_none, float(np.abs(first.surfaces.depth_mm - second_mm).max(where=contact, initial=0)))
