"""The places that a scan's report sends its reader to, and which way the patient lies."""

from dataclasses import dataclass

import numpy as np

from shadowlayer.corrections.pins import grid_positions
from shadowlayer.layers.interval import busiest_place
from shadowlayer.layers.result import Result

# These were set by eye.
_BOUNDARY_PLACES = 4
_APART_MM = 15.0
_SLICES_APART = 3  # A place brings up two whole slices, so the next lies on others.
_OBLIQUE = 0.4  # A direction with this much of a second axis is named by both.

_BOUNDARY_NAMES = ("Top of the parenchyma", "Top of the muscle")
_LPS_LETTERS = ("RL", "AP", "IS")


@dataclass(frozen=True)
class DoubtfulPlace:
    """A place where the model is unsure.

    Attributes:
        title: What it is unsure of.
        point_mm: (sweep, depth, lateral).
    """

    title: str
    point_mm: tuple[float, float, float]


def doubtful_places(result: Result) -> list[DoubtfulPlace]:
    """Find where the two boundaries that density depends on, and the fibroglandular tissue, are least sure.

    Args:
        result: The result. What a person has pinned is passed over.

    Returns:
        The places on the boundaries, least sure first, and then that of the tissue; none if the figures are withheld.
    """
    if result.measurements.density_percent is None:
        return []
    surfaces = result.surfaces
    pitch_mm = np.array(result.scan.spacing_mm[::2])
    doubt_mm = (surfaces.uncertainty_mm * surfaces.in_view * result.measured_lines)[:2]

    def pass_over(boundaries: int | slice, position: np.ndarray) -> None:
        first = np.rint(position - _APART_MM / pitch_mm).astype(int).clip(0)
        stop = np.rint(position + _APART_MM / pitch_mm).astype(int) + 1
        doubt_mm[boundaries, first[0] : stop[0], first[1] : stop[1]] = 0

    def place(title: str, position: tuple[int, int], depth_mm: float) -> DoubtfulPlace:
        sweep_mm, lateral_mm = (np.add(position, 0.5) * pitch_mm).tolist()
        return DoubtfulPlace(title, (sweep_mm, float(depth_mm), lateral_mm))

    for pin in result.corrections.pins:
        if pin.boundary <= len(doubt_mm):
            for position in grid_positions(pin.spaced(_APART_MM), result.scan):
                pass_over(pin.boundary - 1, position)
    found = []
    for _ in range(_BOUNDARY_PLACES):
        candidates = [(index, *busiest_place(values_mm)) for index, values_mm in enumerate(doubt_mm)]
        worst = max(candidates, key=doubt_mm.__getitem__)
        if doubt_mm[worst] > 0:
            found.append((doubt_mm[worst], worst))
        _, frame, line = worst
        pass_over(slice(None), np.array([frame, line]))
        if not result.scan.is_2d:
            doubt_mm[:, max(0, frame - _SLICES_APART) : frame + _SLICES_APART + 1] = 0
            doubt_mm[:, :, max(0, line - _SLICES_APART) : line + _SLICES_APART + 1] = 0
    places = [
        place(f"{_BOUNDARY_NAMES[at[0]]}, \N{PLUS-MINUS SIGN}{uncertainty_mm:.1f} mm", at[1:], surfaces.depth_mm[at])
        for uncertainty_mm, at in sorted(found, reverse=True)
    ]
    doubt = result.density_doubt
    if doubt.false_share + doubt.missed_share > 0:
        places.append(place("Fibroglandular tissue", doubt.place, surfaces.depth_mm[:2, *doubt.place].mean()))
    return places


def side_marks(direction: np.ndarray) -> tuple[str, str]:
    """Name the two ends of an axis as DICOM viewers do.

    Args:
        direction: Its unit vector in the patient's LPS.

    Returns:
        The letters at its start and at its end.

    Example:
        >>> side_marks(np.array([0.8, 0.0, -0.6]))
        ('RS', 'LI')
    """
    axes = [axis for axis in np.argsort(-np.abs(direction)) if abs(direction[axis]) > _OBLIQUE]
    start, end = ("".join(_LPS_LETTERS[axis][int(sign * direction[axis] > 0)] for axis in axes) for sign in (-1, 1))
    return start, end
