"""Aids to reading a parsed scan: where a point lies, and where to look next."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy import ndimage

from shadowlayer.core.labels import Layer
from shadowlayer.corrections.kernels import sample
from shadowlayer.corrections.pins import Pin, grid_positions, inside
from shadowlayer.layers.result import Result

# These were set by eye.
_PATCH_MM = 7.0  # Uncertainty is averaged over a square of this size.
_SEEN_WITHIN_MM = 12.0  # A pin, or a place that was looked at, settles its boundary this far around.
_OVERRULED_MM = 0.6  # A point of a pin that lies farther from its boundary has given way to a later pin.


@dataclass(frozen=True)
class Place:
    """Where a point lies in the anatomy. Distances are along its scan line.

    Attributes:
        layer: None where no tissue is seen, as in gel or an implant.
        depth_mm: Beneath the skin's surface. Gel above it does not count.
        above_muscle_mm: To the pectoral muscle; None unless the point is in the breast and the muscle is in view.
        is_painted_out: Whether a person has left it out of the figures.
    """

    layer: Layer | None
    depth_mm: float
    above_muscle_mm: float | None
    is_painted_out: bool


def locate(result: Result, point_mm: ArrayLike) -> Place | None:
    """Find the layer and the depth of a point.

    Args:
        result: The parsed scan, with any corrections.
        point_mm: (sweep, depth, lateral), as for a `Pin`.

    Returns:
        Its place, or None outside the scan.
    """
    scan = result.scan
    surfaces = result.surfaces
    points_mm = np.array(point_mm, float, ndmin=2)
    if not inside(points_mm, scan)[0]:
        return None
    depth_mm = float(points_mm[0, 1])
    position = grid_positions(points_mm, scan)
    nearest = tuple(np.rint(position[0]).astype(int))
    boundaries_mm = [float(sample(surface_mm, position)[0]) for surface_mm in surfaces.depth_mm]
    is_seen = surfaces.contact[nearest] and surfaces.top_mm[nearest] <= depth_mm <= surfaces.bottom_mm[nearest]
    label = np.full((1, 1, 1), is_seen * (1 + np.less_equal(boundaries_mm, depth_mm).sum()), np.uint8)

    shape = np.array(scan.geometry.shape)
    frame, row, line = (points_mm[0] / scan.extent_mm * shape).astype(int).clip(0, shape - 1).tolist()
    voxel = (slice(frame, frame + 1), slice(row, row + 1), slice(line, line + 1))
    excluded = np.zeros_like(label)
    result.corrections.paint.apply_to_layers(label, voxel)
    result.corrections.paint.apply_to_excluded(excluded, voxel)

    # In a scan line that is not measured, the skin was not found, or lies hidden under a wedge.
    skin_mm = surfaces.top_mm[nearest] if result.measured_lines[nearest] else surfaces.top_mm.min()
    is_above_muscle = label.item() in (Layer.FAT, Layer.PARENCHYMA) and surfaces.in_view[1][nearest]
    return Place(
        layer=Layer(label.item()) if label.item() else None,
        depth_mm=max(0.0, depth_mm - float(skin_mm)),
        above_muscle_mm=max(0.0, boundaries_mm[1] - depth_mm) if is_above_muscle else None,
        is_painted_out=bool(excluded.item()),
    )


def least_certain(result: Result, seen: Iterable[Pin] = ()) -> Pin | None:
    """Find the place on a boundary that most needs a look: the middle of the most uncertain 7 mm patch.

    Args:
        result: The parsed scan. Places near its pins are passed over.
        seen: Earlier answers, which are passed over too.

    Returns:
        The place, as a pin on the boundary where that now lies; None when no place is left.
    """
    surfaces = result.surfaces
    pitch_mm = np.array(result.scan.spacing_mm[::2])
    candidates = surfaces.in_view & result.measured_lines
    half_patch = np.rint(_PATCH_MM / pitch_mm / 2 - 0.5).clip(0, 3).astype(int)
    patch_mm = ndimage.uniform_filter(surfaces.uncertainty_mm * candidates, (1, *(2 * half_patch + 1)), mode="constant")
    unseen = np.ones(patch_mm.shape, bool)
    for pin in (*result.corrections.pins, *seen):
        positions = grid_positions(np.array(pin.points_mm), result.scan)
        unseen[pin.boundary - 1, *np.rint(positions).astype(int).T] = False
    for index in np.flatnonzero(~unseen.all(axis=(1, 2))):
        candidates[index] &= ndimage.distance_transform_edt(unseen[index], sampling=pitch_mm) > _SEEN_WITHIN_MM
    if not candidates.any():
        return None
    index, frame, line = np.unravel_index(np.where(candidates, patch_mm, -1).argmax(), patch_mm.shape)
    sweep_mm, lateral_mm = (np.array([frame, line]) + 0.5) * pitch_mm
    return Pin.at(int(index) + 1, (sweep_mm, surfaces.depth_mm[index, frame, line], lateral_mm))


def pins_in_force(result: Result, *, step_mm: float) -> Iterator[tuple[Pin, np.ndarray]]:
    """Find the parts of the pins that no later pin has overruled.

    Args:
        result: The corrected scan.
        step_mm: The most that points along a stroke may lie apart.

    Yields:
        Each pin, and (n, 3) points of it in mm that its boundary still passes through. There may be none.
    """
    for pin in result.corrections.pins:
        points_mm = pin.spaced(step_mm)
        surface_mm = sample(result.surfaces.depth_mm[pin.boundary - 1], grid_positions(points_mm, result.scan))
        yield pin, points_mm[np.abs(surface_mm - points_mm[:, 1]) < _OVERRULED_MM]
