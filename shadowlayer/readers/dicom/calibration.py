"""Where the tissue lies in a frame, and how large its pixels are."""

from dataclasses import dataclass

import numpy as np
from pydicom import Dataset

from shadowlayer.readers.dicom.frames import Frame
from shadowlayer.readers.dicom.headers import numbers
from shadowlayer.readers.dicom.invenia import is_invenia

_TWO_DIMENSIONAL, _TISSUE, _CENTIMETRES = 1, 1, 3


@dataclass(frozen=True)
class Calibration:
    """All in the order column, row. `before` and `after` count the pixels outside the tissue region."""

    pixel_mm: tuple[float, float] | None
    before: tuple[int, int] = (0, 0)
    after: tuple[int, int] = (0, 0)
    problem: str = "the file does not state the size of its pixels"


def calibrate(frame: Frame) -> Calibration:
    """From the largest 2D tissue region or, without one, from Pixel Spacing, which lists the row's step first."""
    stated = numbers(frame.value("PixelMeasuresSequence", "PixelSpacing"), 2)
    pixel_mm = _positive(stated[::-1]) if stated is not None else None
    size = np.array([frame.header.Columns, frame.header.Rows])
    region = _tissue_region(frame.header, size)
    if region is None or (pixel_mm and is_invenia(frame.header)):
        return Calibration(pixel_mm)
    start, stop = _bounds(region)
    (left, top), (right, bottom) = start.clip(0).tolist(), (size - stop).clip(0).tolist()
    least, most = sorted(stop / size)
    # Exports halve a picture and keep its regions, which then overhang alike in both directions.
    if start.any() and least > 1.5 and most < min(4.0, 1.25 * least):
        return Calibration(None, (left, top), (right, bottom), "the picture was shrunk after it was calibrated")
    return Calibration(_region_pixel_mm(region) or pixel_mm, (left, top), (right, bottom))


def _tissue_region(header: Dataset, size: np.ndarray) -> Dataset | None:
    """A colour flow box counts only where no region is marked as tissue. Bounds may exceed the frame."""

    def area(region: Dataset) -> int:
        start, stop = np.clip(_bounds(region), 0, size)
        return int((stop - start).clip(0).prod())

    regions = header.get("SequenceOfUltrasoundRegions") or ()
    flat = [region for region in regions if region.get("RegionSpatialFormat") == _TWO_DIMENSIONAL and area(region) > 4]
    return max(flat, key=lambda region: (region.get("RegionDataType") == _TISSUE, area(region)), default=None)


def _bounds(region: Dataset) -> np.ndarray:
    """The first pixel, and the one after the last."""
    corners = [region.get(f"RegionLocation{name}") or 0 for name in ("MinX0", "MinY0", "MaxX1", "MaxY1")]
    return np.reshape(corners, (2, 2)) + np.array([[0], [1]])


def _region_pixel_mm(region: Dataset) -> tuple[float, float] | None:
    deltas = numbers([region.get("PhysicalDeltaX"), region.get("PhysicalDeltaY")], 2)
    units = {region.get("PhysicalUnitsXDirection"), region.get("PhysicalUnitsYDirection")}
    return _positive(10 * np.abs(deltas)) if deltas is not None and units == {_CENTIMETRES} else None


def _positive(pair: np.ndarray) -> tuple[float, float] | None:
    return (float(pair[0]), float(pair[1])) if (pair > 0).all() else None
