"""The nodes that only show a result: surfaces, pins, overlays and tables."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import vtk
from vtk.util.numpy_support import numpy_to_vtk, numpy_to_vtkIdTypeArray

import slicer
from shadowlayer.core.labels import BOUNDARIES, Layer
from shadowlayer.corrections.kernels import sample
from shadowlayer.corrections.pins import Pin, grid_positions
from shadowlayer.layers.measurements import Measurements
from shadowlayer.layers.result import Result
from ShadowLayerLib.matrices import applied
from ShadowLayerLib.nodes import Nodes
from ShadowLayerLib.placement import Placement
from ShadowLayerLib.wording import BOUNDARY_TITLES, OUT_OF_DATE, figures

SURFACE_ROLES = tuple(f"surface {title.replace(' / ', '-').lower()}" for title in BOUNDARY_TITLES)
PIN_ROLES = tuple(f"pins {boundary}" for boundary in range(1, BOUNDARIES + 1))
STROKE_ROLE, MARK_ROLE = "stroke", "least certain place"
_DOT_STEP_MM, _OVERRULED_MM = 2.5, 0.6


def boundary_colour(boundary: int) -> list[float]:
    """That of the layer above it, as in the report."""
    return [channel / 255 for channel in Layer(boundary).colour]


def draw_surfaces(nodes: Nodes, result: Result, placement: Placement, earlier: Result | None) -> None:
    if result.scan.is_2d:
        return
    for index, role in enumerate(SURFACE_ROLES):
        depth_mm = result.surfaces.depth_mm[index]
        if earlier and nodes.find(role) and np.array_equal(depth_mm, earlier.surfaces.depth_mm[index]):
            continue
        is_new, model = not nodes.find(role), nodes.need(role, "vtkMRMLModelNode")
        if is_new:
            display = model.GetDisplayNode()
            display.SetColor(boundary_colour(index + 1))
            display.SetBackfaceColorHSVOffset(0, 0, 0)
            display.SetAmbient(0.3)
            display.SetDiffuse(0.7)
        model.SetAndObserveTransformNodeID(placement.transform_id)
        model.SetAndObservePolyData(_sheet(depth_mm, result.surfaces.in_view[index], placement))


def _sheet(depth_mm: np.ndarray, shown: np.ndarray, placement: Placement) -> Any:
    sweep_mm, lateral_mm = (np.indices(depth_mm.shape) + 0.5) * np.reshape(placement.scan.spacing_mm[::2], (2, 1, 1))
    points = applied(placement.mm_to_ras, np.dstack([sweep_mm, depth_mm, lateral_mm]))
    normals = np.cross(*np.gradient(points, axis=(0, 1)))
    normals /= np.linalg.norm(normals, axis=2, keepdims=True)
    number = np.arange(depth_mm.size).reshape(depth_mm.shape)
    quads = np.dstack([number[:-1, :-1], number[1:, :-1], number[1:, 1:], number[:-1, 1:]]).reshape(-1, 4)
    sheet, cells, places = vtk.vtkPolyData(), vtk.vtkCellArray(), vtk.vtkPoints()
    cells.SetData(4, numpy_to_vtkIdTypeArray(quads[shown.ravel()[quads].all(axis=1)].ravel(), deep=True))
    places.SetData(numpy_to_vtk(points.reshape(-1, 3).astype(np.float32), deep=True))
    sheet.SetPoints(places)
    sheet.SetPolys(cells)
    sheet.GetPointData().SetNormals(numpy_to_vtk(normals.reshape(-1, 3).astype(np.float32), deep=True))
    return sheet


def draw_pins(nodes: Nodes, result: Result, placement: Placement, earlier: Result | None) -> None:
    for boundary, role in enumerate(PIN_ROLES, start=1):
        dots, before = (
            [dot for _, dots in shown_pins(one, boundary) for dot in dots.tolist()] if one else None
            for one in (result, earlier)
        )
        if dots != before and (dots or nodes.find(role)):
            draw_points(nodes, role, placement, dots or [], boundary_colour(boundary))


def shown_pins(result: Result, boundary: int) -> Iterator[tuple[Pin, np.ndarray]]:
    """Each pin of a boundary with its dots, less those that a later pin has overruled."""
    for pin in result.corrections.pins:
        if pin.boundary == boundary:
            dots = dots_of(pin)
            surface_mm = sample(result.surfaces.depth_mm[boundary - 1], grid_positions(dots, result.scan))
            yield pin, dots[np.abs(surface_mm - dots[:, 1]) < _OVERRULED_MM]


def dots_of(pin: Pin) -> np.ndarray:
    """Points that are spaced evenly along a stroke, or the one point of a click."""
    points = np.array(pin.points_mm)
    travelled = np.r_[0, np.linalg.norm(np.diff(points, axis=0), axis=1).cumsum()]
    stops = np.linspace(0, travelled[-1], int(np.ceil(travelled[-1] / _DOT_STEP_MM)) + 1)
    return np.column_stack([np.interp(stops, travelled, values) for values in points.T])


def draw_points(
    nodes: Nodes, role: str, placement: Placement, points_mm: Sequence[Any], colour: Sequence[float]
) -> None:
    """As markups that cannot be moved: the result alone says where pins are."""
    markups = nodes.need(role, "vtkMRMLMarkupsFiducialNode", is_transient=True)
    markups.SetLocked(True)
    markups.SetAndObserveTransformNodeID(placement.transform_id)
    display = markups.GetDisplayNode()
    with slicer.util.NodeModify(display):
        display.SetPointLabelsVisibility(False)
        display.SetGlyphType(display.Cross2D if role == MARK_ROLE else display.Sphere3D)
        display.SetGlyphScale(9 if role == MARK_ROLE else 2)
        display.SetSelectedColor([(1 + channel) / 2 for channel in colour])
    world = vtk.vtkPoints()
    world.SetData(numpy_to_vtk(placement.to_world(np.reshape(points_mm, (-1, 3))), deep=True))
    with slicer.util.NodeModify(markups):
        markups.RemoveAllControlPoints()  # Moving a point costs Slicer a pass over all the others; adding one does not.
        markups.SetControlPointPositionsWorld(world)


def draw_volume(
    nodes: Nodes,
    role: str,
    values: np.ndarray,
    ijk_to_ras: np.ndarray,
    class_name: str = "vtkMRMLScalarVolumeNode",
) -> Any:
    volume = nodes.need(role, class_name)
    volume.SetIJKToRASMatrix(slicer.util.vtkMatrixFromArray(ijk_to_ras))
    volume.SetAndObserveTransformNodeID(nodes.volume.GetTransformNodeID())
    slicer.util.updateVolumeFromArray(volume, values.reshape(-1, *values.shape[-2:]))  # It makes 2D arrays double.
    return volume


def colour_overlay(volume: Any, colours: str, window: tuple[float, float], shown: tuple[float, float]) -> None:
    """Colour the values within `shown`, and leave the rest clear."""
    display = volume.GetDisplayNode()
    display.SetAndObserveColorNodeID(f"vtkMRMLColorTableNode{colours}")
    display.SetAutoWindowLevel(False)
    display.SetWindowLevelMinMax(*window)
    display.SetAutoThreshold(False)
    display.SetThreshold(*shown)
    display.SetApplyThreshold(True)


def draw_table(nodes: Nodes, measured: Measurements, *, is_out_of_date: bool = False) -> None:
    notes = [OUT_OF_DATE] * is_out_of_date + list(measured.warnings)
    rows = [(title, "" if value is None else f"{value:.2f}", unit) for title, value, unit in figures(measured)]
    fill_table(nodes, "measurements", ("Measure", "Value", "Unit"), rows + [("Note", note, "") for note in notes])


def fill_table(nodes: Nodes, role: str, titles: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
    node, table = nodes.need(role, "vtkMRMLTableNode"), vtk.vtkTable()
    for index, title in enumerate(titles):
        column = vtk.vtkStringArray()
        column.SetName(title)
        for row in rows:
            column.InsertNextValue(row[index])
        table.AddColumn(column)
    node.SetAndObserveTable(table)
    node.SetUseColumnTitleAsColumnHeader(True)
    node.SetLocked(True)
    node.StorableModified()
