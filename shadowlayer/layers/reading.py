"""Aids to reading a parsed scan: where a point lies, where to look next, and the parenchyma alone."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy import ndimage

from shadowlayer.core.labels import Layer
from shadowlayer.corrections.pins import Pin, column_places, inside
from shadowlayer.layers.labelmaps import edge_rows
from shadowlayer.layers.result import Result

_PATCH_MM = 7.0
_SEEN_WITHIN_MM = 12.0


@dataclass(frozen=True)
class Place:
    """Attributes:
    layer: None where no tissue is seen.
    depth_mm: Beneath the skin, along the beam.
    above_muscle_mm: To the pectoral muscle, along the beam; None unless the point is in the breast and that is seen.
    """

    layer: Layer | None
    depth_mm: float
    above_muscle_mm: float | None
    is_painted_out: bool


def locate(result: Result, point_mm: ArrayLike) -> Place | None:
    """Where a (sweep, depth, lateral) point lies; None outside the scan."""
    scan, surfaces, point = result.scan, result.surfaces, np.array(point_mm, float, ndmin=2)
    if not inside(point, scan)[0]:
        return None
    shape, depth_mm, at = np.array(scan.geometry.shape), point[0, 1], column_places(point, scan).T
    nearest = tuple(np.rint(at[:, 0]).astype(int))
    boundaries_mm = [float(ndimage.map_coordinates(depth, at, order=1)[0]) for depth in surfaces.depth_mm]
    is_seen = surfaces.contact[nearest] and surfaces.top_mm[nearest] <= depth_mm <= surfaces.bottom_mm[nearest]
    label = np.full((1, 1, 1), is_seen * (1 + np.less_equal(boundaries_mm, depth_mm).sum()), np.uint8)
    frame, row, column = (point[0] / scan.extent_mm * shape).astype(int).clip(0, shape - 1).tolist()
    voxel, excluded = (slice(frame, frame + 1), slice(row, row + 1), slice(column, column + 1)), np.zeros_like(label)
    result.corrections.paint.apply_to_layers(label, voxel)
    result.corrections.paint.apply_to_excluded(excluded, voxel)
    is_above = label.item() in (Layer.FAT, Layer.PARENCHYMA) and surfaces.in_view[1][nearest]
    return Place(
        layer=Layer(label.item()) if label.item() else None,
        depth_mm=max(0.0, float(depth_mm - surfaces.top_mm.min())),
        above_muscle_mm=max(0.0, boundaries_mm[1] - float(depth_mm)) if is_above else None,
        is_painted_out=bool(excluded.item()),
    )


def least_certain(result: Result, seen: Iterable[Pin] = ()) -> Pin | None:
    """The place on a boundary that most needs a look, away from all pins and from those in `seen`.

    It is the middle of the 7 mm patch with the greatest uncertainty. None when no place is left.
    """
    scan, surfaces = result.scan, result.surfaces
    pitch_mm, shown = np.array(scan.spacing_mm[::2]), surfaces.in_view & result.measured_lines
    patch = (1, *(2 * np.rint(_PATCH_MM / pitch_mm / 2 - 0.5).clip(0, 3).astype(int) + 1))
    doubt = ndimage.uniform_filter(surfaces.uncertainty_mm * shown, patch, mode="constant")
    unseen = np.ones(doubt.shape, bool)
    for pin in (*result.corrections.pins, *seen):
        unseen[pin.boundary - 1, *np.rint(column_places(np.array(pin.points_mm), scan)).astype(int).T] = False
    for index in np.flatnonzero(~unseen.all(axis=(1, 2))):
        shown[index] &= ndimage.distance_transform_edt(unseen[index], sampling=pitch_mm) > _SEEN_WITHIN_MM
    if not shown.any():
        return None
    index, frame, column = np.unravel_index(np.where(shown, doubt, -1).argmax(), doubt.shape)
    sweep_mm, lateral_mm = (np.array([frame, column]) + 0.5) * pitch_mm
    return Pin.at(int(index) + 1, (sweep_mm, surfaces.depth_mm[index, frame, column], lateral_mm))


def parenchyma_slab(result: Result, voxels: np.ndarray) -> np.ndarray:
    """`float32`, (sweep, lateral) at full size: the mean grey between boundaries 1 and 2; NaN where they meet.

    Args:
        voxels: The scan's own, in beam order.
    """
    _, tops, bottoms, _, _ = edge_rows(result.scan, result.surfaces)
    slab = np.zeros(tops.shape, np.float32)
    for total, frame, top, bottom in zip(slab, voxels, tops, bottoms, strict=True):
        band = slice(int(top.min(where=top < bottom, initial=len(frame))), int(bottom.max()))
        row = np.arange(band.start, band.stop, dtype=top.dtype)[:, None]
        (frame[band] * ((row >= top) & (row < bottom))).sum(axis=0, dtype=np.float32, out=total)
    return np.divide(slab, bottoms - tops, out=np.full_like(slab, np.nan), where=bottoms > tops)


def uncertainty_bands(result: Result) -> np.ndarray:
    """`float32` on the working grid: within one standard deviation of a boundary, that deviation in mm; elsewhere 0."""
    surfaces = result.surfaces
    depth_mm = ((np.arange(result.scan.image.shape[1], dtype=np.float32) + 0.5) * result.scan.row_mm)[:, None]
    bands = np.zeros(result.scan.image.shape, np.float32)
    for middle_mm, deviation_mm in zip(surfaces.depth_mm, surfaces.uncertainty_mm * surfaces.in_view, strict=True):
        within = np.abs(depth_mm - middle_mm[:, None]) < deviation_mm[:, None]
        np.maximum(bands, within * deviation_mm[:, None], out=bands)
    return bands
