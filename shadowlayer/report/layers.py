"""The report of `parse`: density, slices with their boundaries, and coronal maps."""

from dataclasses import dataclass

import numpy as np
from PIL import Image

from shadowlayer.core.labels import FIBROGLANDULAR_COLOUR, HALF, Layer
from shadowlayer.inference.previews import Preview
from shadowlayer.inference.shadowing import transmission_above
from shadowlayer.layers.result import Result
from shadowlayer.report.page import css_colour, data_url, render
from shadowlayer.resampling import resize_plane

_TINT_PIXELS_PER_MM = 4
_THICKNESS_RAMP = ("#0d1b3e", "#24589c", "#3fa7b8", "#b9e3b0", "#fdfbd4")
_DENSITY_RAMP = ("#15201b", "#1d5c43", "#35a06a", "#9fdc9a", "#f6fdea")
_SHADOW_RAMP = ("#14181f", "#2b3f7a", "#5b7fe0", "#b4c8ff", "#ffffff")
_UNCERTAINTY_RAMP = ("#1a1423", "#63276b", "#c8445c", "#f7a04a", "#fff4c2")


@dataclass(frozen=True)
class SliceFigure:
    """One slice as the page draws it.

    Attributes:
        view: `"Axial"` or `"Sagittal"`.
        across_mm: Where the slice was taken.
        width_mm: The width to which its images are stretched.
        depth_mm: Likewise, their height.
        image: The grey values, as a data URL.
        tint: The fibroglandular tissue, as a data URL.
        lines: Each boundary's colour, and its SVG path in mm.
        excluded: A path along the scan lines that are not measured.
    """

    view: str
    across_mm: float
    width_mm: float
    depth_mm: float
    image: str
    tint: str
    lines: list[tuple[str, str]]
    excluded: str


@dataclass(frozen=True)
class MapFigure:
    """One coronal map as the page draws it.

    Attributes:
        title: Its caption.
        image: A data URL.
        ramp: The colours of its scale, from 0 up.
        top: The value at the end of that scale, with its unit.
    """

    title: str
    image: str
    ramp: tuple[str, ...]
    top: str


def render_report(result: Result) -> str:
    """Write the report of a result.

    Args:
        result: The result.

    Returns:
        One HTML page that needs no other file.
    """
    return render(
        "layers.html",
        result=result,
        scan=result.scan,
        measured=result.measurements,
        slices=slice_figures(result),
        maps=map_figures(result),
        layers=list(Layer),
        gland_colour=FIBROGLANDULAR_COLOUR,
    )


def slice_figures(result: Result) -> list[SliceFigure]:
    """Draw the boundaries over the scan's previews.

    Args:
        result: The result.

    Returns:
        A figure for each preview.
    """
    return [_slice_figure(result, preview) for preview in result.scan.previews]


def _slice_figure(result: Result, preview: Preview) -> SliceFigure:
    scan, surfaces, index = result.scan, result.surfaces, preview.index
    across, along = (2, 0) if preview.sagittal else (0, 2)

    def plane(volume: np.ndarray) -> np.ndarray:
        return volume[:, :, index].T if across else volume[index]

    def line(maps: np.ndarray) -> np.ndarray:
        return maps[..., index] if across else maps[..., index, :]

    pitch_mm, width_mm, depth_mm = scan.spacing_mm[along], scan.extent_mm[along], scan.extent_mm[1]
    return SliceFigure(
        view="Sagittal" if preview.sagittal else "Axial",
        across_mm=(index + 0.5) * scan.spacing_mm[across],
        width_mm=width_mm,
        depth_mm=depth_mm,
        image=data_url(Image.fromarray(preview.image), "JPEG"),
        tint=_tint(plane(result.fibroglandular), line(surfaces.edges_mm), width_mm, depth_mm),
        lines=[
            (css_colour(layer.colour), _path(depths, shown, pitch_mm))
            for layer, depths, shown in zip(Layer, line(surfaces.depth_mm), line(surfaces.in_view), strict=False)
        ],
        excluded=_path(np.full(scan.image.shape[along], depth_mm - 0.6), ~line(result.measured_lines), pitch_mm),
    )


def _path(depth_mm: np.ndarray, shown: np.ndarray, pitch_mm: float) -> str:
    """A line through the middle of each shown column, carried to the outer edges of each run."""
    runs = np.flatnonzero(np.diff(shown, prepend=False, append=False)).reshape(-1, 2)
    strokes = []
    for start, stop in runs:
        x = np.r_[start, np.arange(start, stop) + 0.5, stop] * pitch_mm
        y = np.pad(depth_mm[start:stop], 1, mode="edge")
        strokes.append("M" + "L".join(f"{a:.2f} {b:.2f}" for a, b in zip(x, y, strict=True)))
    return "".join(strokes)


def _tint(probability: np.ndarray, edges_mm: np.ndarray, width_mm: float, depth_mm: float) -> str:
    scale = _TINT_PIXELS_PER_MM * max(1, 100 / width_mm)
    rows, columns = round(depth_mm * scale), round(width_mm * scale)
    _, top, bottom, _, _ = resize_plane(edges_mm, (len(edges_mm), columns))
    z = (np.arange(rows)[:, None] + 0.5) * depth_mm / rows
    mask = (resize_plane(probability, (rows, columns)) >= HALF) & (z >= top) & (z < bottom)
    image = Image.fromarray(mask.view(np.uint8))
    image.putpalette([0, 0, 0, 0, *FIBROGLANDULAR_COLOUR, 255], "RGBA")
    return data_url(image, "PNG")


def map_figures(result: Result) -> list[MapFigure]:
    """Draw the coronal maps, with the sweep running down. Scan lines that are not measured are left clear.

    Args:
        result: The result.

    Returns:
        The maps; none for a 2D image.
    """
    if result.scan.is_2d:
        return []
    fat_mm, parenchyma_mm, muscle_mm, _ = result.surfaces.thickness_mm
    density = 100 * result.column_volumes.fibroglandular_mm / np.maximum(result.column_volumes.breast_mm, 1e-3)
    thickest_mm = 5 * np.ceil(np.percentile([fat_mm, parenchyma_mm, muscle_mm], 99.5) / 5 + 0.01)

    reached = transmission_above(result.transmission, result.surfaces.depth_mm[1], row_mm=result.scan.row_mm)

    def figure(
        title: str,
        values: np.ndarray,
        ramp: tuple[str, ...],
        top: float,
        unit: str,
        shown: np.ndarray = result.measured_lines,
    ) -> MapFigure:
        stops = np.array([list(bytes.fromhex(colour[1:])) for colour in ramp]).T
        channels = [np.interp(values, np.linspace(0, top, len(ramp)), channel) for channel in stops]
        pixels = np.dstack([*channels, 255 * shown]).astype(np.uint8)
        return MapFigure(title, data_url(Image.fromarray(pixels), "PNG"), ramp, f"{top:g}{unit}")

    return [
        figure("Density", density, _DENSITY_RAMP, 100, "%"),
        figure(
            "Uncertainty of the least sure boundary",
            result.surfaces.uncertainty_mm.max(axis=0),
            _UNCERTAINTY_RAMP,
            5,
            " mm",
        ),
        figure(
            "Shadow above the muscle: brightness lost",
            100 * (1 - reached),
            _SHADOW_RAMP,
            100,
            "%",
            result.surfaces.contact,
        ),
        figure("Fat thickness", fat_mm, _THICKNESS_RAMP, thickest_mm, " mm"),
        figure("Parenchyma thickness", parenchyma_mm, _THICKNESS_RAMP, thickest_mm, " mm"),
        figure("Muscle thickness", muscle_mm, _THICKNESS_RAMP, thickest_mm, " mm"),
    ]
