"""Where a finding lies: in the layers, and from the nipple."""

import itertools
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from shadowlayer.core.geometry import Triple, as_tuple
from shadowlayer.core.labels import Layer
from shadowlayer.corrections.pins import inside
from shadowlayer.errors import InputError, Option, OptionError
from shadowlayer.inference.grid import WorkingScan
from shadowlayer.layers.annotations import Mark

if TYPE_CHECKING:
    from shadowlayer.layers.result import Result

MAX_FINDINGS = 1000

_LPS = {"L": (1, 0, 0), "R": (-1, 0, 0), "P": (0, 1, 0), "A": (0, -1, 0), "S": (0, 0, 1), "I": (0, 0, -1)}

# These were set by eye.
_BEHIND_NIPPLE_MM = 2.0  # A finding this near the nipple's scan line has no clock position.
_LEAST_POSTERIOR = 0.2  # The cosine between a scan line and the patient's back, for a probe that lies on the breast.


@dataclass(frozen=True)
class Finding:
    """A marked point, and where it lies in the result as that is now.

    Attributes:
        name: What it is called.
        point_mm: (sweep, depth, lateral), as for a `Pin`.
        layer: None where no tissue is seen.
        depth_mm: Beneath the skin's surface, along its scan line. None if a new reading has cropped the point away.
        to_muscle_mm: Down its scan line; None unless the point is in the breast and the muscle is in view.
        to_nipple_mm: In a straight line; None until a person has marked the nipple.
        clock_position: From 1 to 12.5, to the half hour, as seen from in front of the patient. None without the
            nipple, the side or the patient's orientation, and right behind the nipple.
        is_painted_out: Whether the point is left out of the figures.
        volume_ml: Of its region, if it comes from a mask of a volume.
    """

    name: str
    point_mm: Triple
    layer: Layer | None
    depth_mm: float | None
    to_muscle_mm: float | None
    to_nipple_mm: float | None
    clock_position: float | None
    is_painted_out: bool
    volume_ml: float | None

    @property
    def clock_text(self) -> str:
        """Such as `"2:30"`; empty without a clock position."""
        if self.clock_position is None:
            return ""
        return f"{int(self.clock_position)}:{round(self.clock_position % 1 * 60):02}"


def finding_at(result: "Result", mark: Mark) -> Finding:
    """Locate a mark.

    Args:
        result: The parsed scan, with any corrections.
        mark: One of its marks.

    Returns:
        The finding, with its distances rounded to 0.1 mm.
    """
    from shadowlayer.layers.reading import locate  # It loads SciPy, which parsing does without.

    place = locate(result, mark.point_mm)
    to_nipple_mm = clock_position = None
    if result.nipple_mm:
        offset_mm = _offset_mm(result.scan, result.nipple_mm, mark.point_mm)
        to_nipple_mm = float(np.linalg.norm(offset_mm))
        if result.orientation is not None and result.scan.acquisition.side:
            clock_position = _clock_position(offset_mm, result.orientation)
    return Finding(
        name=mark.name,
        point_mm=mark.point_mm,
        layer=place.layer if place else None,
        depth_mm=_rounded(place.depth_mm if place else None),
        to_muscle_mm=_rounded(place.above_muscle_mm if place else None),
        to_nipple_mm=_rounded(to_nipple_mm),
        clock_position=clock_position,
        is_painted_out=bool(place and place.is_painted_out),
        volume_ml=mark.volume_ml,
    )


def checked_point(point_mm: ArrayLike, scan: WorkingScan) -> Triple:
    """Check a point that a user gave.

    Args:
        point_mm: (sweep, depth, lateral). In a 2D image the sweep means nothing.
        scan: The scan.

    Returns:
        The point as plain numbers.

    Raises:
        InputError: If it is not three numbers, or lies outside the scan.
    """
    point = np.array(point_mm, float)
    if point.shape != (3,):
        raise InputError("a point is three numbers: (sweep, depth, lateral) in mm")
    if not inside([point], scan)[0]:
        size = " x ".join(f"{mm:.1f}" for mm in scan.extent_mm)
        raise InputError(f"the point lies outside the scan, which is {size} mm along (sweep, depth, lateral)")
    if scan.is_2d:
        point[0] = scan.extent_mm[0] / 2
    return as_tuple(point)


def checked_marks(marks: list[Mark], result: "Result") -> list[Mark]:
    """Check the marks that a user gave, and name the nameless.

    Args:
        marks: Those of the result that stay, and new ones.
        result: The result.

    Returns:
        The same, less any nameless one whose point is marked already.

    Raises:
        InputError: If a new one lies outside the scan, or there are too many.
    """
    if len(marks) > MAX_FINDINGS:
        raise InputError(f"a result holds at most {MAX_FINDINGS} findings, not {len(marks)}")
    known = set(result.annotations.marks)
    taken = {mark.name for mark in marks}
    free_names = (name for number in itertools.count(1) if (name := f"Finding {number}") not in taken)
    checked: list[Mark] = []
    for mark in marks:
        point_mm = mark.point_mm if mark in known else checked_point(mark.point_mm, result.scan)
        if mark.name or all(point_mm != other.point_mm for other in checked):
            checked.append(replace(mark, point_mm=point_mm, name=str(mark.name or next(free_names))))
    return checked


def voxel_to_mm(scan: WorkingScan) -> np.ndarray:
    """Map the voxels of a scan's file to the points of its result.

    Args:
        scan: The scan.

    Returns:
        4 x 4: from an (i, j, k, 1) index of the file, fastest axis first, to (sweep, depth, lateral, 1) in mm.
    """
    voxel_mm = scan.extent_mm / scan.geometry.shape
    beam_to_mm = np.diag([*voxel_mm, 1])
    beam_to_mm[:3, 3] = voxel_mm / 2
    return beam_to_mm @ np.linalg.inv(scan.geometry.beam_to_file)


def marks_in_mask(mask: np.ndarray, scan: WorkingScan) -> list[Mark]:
    """Make a mark of each connected region of a mask.

    Args:
        mask: Whole numbers on the grid of the scan's file, with 0 for nothing. Each value is a region of its own.
        scan: The scan.

    Returns:
        Nameless marks, the largest first. Each lies on the voxel of its region that is nearest to the centroid.

    Raises:
        InputError: If the mask has another shape, holds probabilities, or has too many regions.
    """
    from scipy import ndimage  # Parsing does without it.

    if mask.shape != scan.geometry.grid.size[::-1]:
        raise InputError(f"the mask must have the shape {scan.geometry.grid.size[::-1]}, not {mask.shape}")
    values = scan.geometry.beam_view(mask)
    used = np.unique(values[values != 0])
    if (used % 1).any():
        raise InputError("the mask holds fractions, as a map of probabilities does; threshold it first")
    voxel_mm = scan.extent_mm / values.shape
    radius_mm = scan.acquisition.probe_radius_mm or np.inf
    sized: list[tuple[float, Mark]] = []
    for box in ndimage.find_objects((values != 0).view(np.uint8)):
        for value in used:
            regions, count = ndimage.label(values[box] == value, np.ones((3, 3, 3)))
            if len(sized) + max(count, len(used)) > MAX_FINDINGS:
                raise InputError(f"the mask has more than {MAX_FINDINGS} regions; keep only the candidates that count")
            for indices in ndimage.value_indices(regions, ignore_value=0).values():
                points_mm = (np.transpose(indices) + [part.start + 0.5 for part in box]) * voxel_mm
                nearest = np.linalg.norm(points_mm - points_mm.mean(axis=0), axis=1).argmin()
                volume_ml = float(voxel_mm.prod() * (1 - points_mm[:, 1] / radius_mm).sum() / 1000)
                mark = Mark(as_tuple(points_mm[nearest].round(6)), "", None if scan.is_2d else round(volume_ml, 3))
                sized.append((volume_ml, mark))
    return [mark for _, mark in sorted(sized, key=lambda pair: -pair[0])]


def patient_directions(scan: WorkingScan, stated: str | None) -> np.ndarray | None:
    """Find how a scan lay on the patient. The header of a NRRD or NIfTI file always has a direction, true or not.

    Args:
        scan: The scan.
        stated: A person's three letters for where the file's axes point. They overrule a DICOM header.

    Returns:
        3 x 3, whose rows are the unit vectors of (sweep, depth, lateral) in LPS. None where nothing says, or where
        the scan lines would not run into the patient's front.

    Raises:
        OptionError: If the letters do not name three different axes.
    """
    if stated is not None:
        file_axes = np.array([_LPS.get(letter, (0, 0, 0)) for letter in stated], float)
        if len(stated) != 3 or not np.linalg.det(file_axes):
            raise OptionError(Option("orientation"), f" takes one each of L/R, P/A and S/I, like LPS, not {stated!r}")
    elif scan.acquisition.is_oriented:
        file_axes = np.reshape(scan.geometry.grid.direction, (3, 3)).T
    else:
        return None
    directions = scan.geometry.beam_to_file[:3, :3].T @ file_axes
    return directions if directions[1] @ _LPS["P"] >= _LEAST_POSTERIOR else None


def _offset_mm(scan: WorkingScan, nipple_mm: Triple, point_mm: Triple) -> np.ndarray:
    """From the nipple to a point, along the sweep, along the nipple's own scan line, and square to both."""
    offset_mm = np.subtract(point_mm, nipple_mm)
    if radius_mm := scan.acquisition.probe_radius_mm:
        # The scan lines of a concave probe meet at the depth of its radius.
        angle = offset_mm[2] / radius_mm
        from_centre_mm = radius_mm - point_mm[1]
        offset_mm[1] = radius_mm - nipple_mm[1] - from_centre_mm * np.cos(angle)
        offset_mm[2] = from_centre_mm * np.sin(angle)
    return offset_mm


def _clock_position(offset_mm: np.ndarray, directions: np.ndarray) -> float | None:
    """The dial lies square to the nipple's scan line. On either breast, 3 o'clock is towards the patient's left."""
    towards_3 = np.cross(directions[1], _LPS["S"])
    towards_3 /= np.linalg.norm(towards_3)
    towards_12 = np.cross(towards_3, directions[1])
    across_mm, up_mm = np.array([towards_3, towards_12]) @ (offset_mm @ directions)
    if np.hypot(across_mm, up_mm) < _BEHIND_NIPPLE_MM:
        return None
    half_hours = round(float(np.arctan2(across_mm, up_mm)) / (2 * np.pi) * 24)
    return (half_hours - 2) % 24 / 2 + 1


def _rounded(value_mm: float | None) -> float | None:
    return None if value_mm is None else round(value_mm, 1)
