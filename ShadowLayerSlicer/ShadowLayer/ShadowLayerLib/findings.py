"""The layer and the depth of each point that a person has marked."""

from collections.abc import Callable
from typing import Any

import numpy as np
import vtk
from slicer.util import VTKObservationMixin

import slicer
from shadowlayer import Result, ShadowLayerError
from shadowlayer.viewer_api import Mark, Place, locate
from ShadowLayerLib import drawings
from ShadowLayerLib.nodes import is_own, source_of
from ShadowLayerLib.review import Review

_ROLE = "findings table"
_MARKED_ON = "ShadowLayer.findingsOf"
_NIPPLE = "Nipple"
_SAME_POINT_MM = 0.05  # Above the error of inverting a curved transform. Set by eye.
_POINT_EVENTS = ("PointPositionDefinedEvent", "PointModifiedEvent", "PointRemovedEvent")


def place_at(review: Review, world: Any) -> Place | None:
    """Find the layer and the depth of a point in the views.

    Args:
        review: The result in the scene.
        world: (3,) in world RAS.

    Returns:
        Its place, or None outside the scan.
    """
    point_mm = review.placement.from_world(world)
    return locate(review.result, point_mm) if review.placement.holds(point_mm)[0] else None


def findings_in(review: Review) -> list[tuple[str, Place]]:
    """Locate the points of every point list.

    Args:
        review: The result in the scene.

    Returns:
        The label and the place of each point in the scan.
    """
    return [(mark.name, place) for mark in _marks_in(review) if (place := locate(review.result, mark.point_mm))]


def take_findings(review: Review) -> None:
    """Make the scene's points the findings of its result. One that is called "Nipple" marks the nipple.

    Args:
        review: The result in the scene.
    """

    def with_points(result: Result) -> Result:
        stored = _stored_marks(result)
        marks = [mark for mark in stored if not review.placement.holds(np.array([mark.point_mm]))[0]]
        marks += [next((old for old in stored if _is_same(old, mark)), mark) for mark in _marks_in(review)]
        nipples = [mark for mark in marks if mark.name.strip().casefold() == _NIPPLE.casefold()]
        if len(nipples) > 1:
            raise ShadowLayerError(f'{len(nipples)} points in this scan are called "{_NIPPLE}"; keep one')
        marked = result.with_marks(mark for mark in marks if mark not in nipples)
        return marked.with_nipple(nipples[0].point_mm if nipples else None)

    review.annotate(with_points)


def show_marks(review: Review) -> None:
    """Set a point for each finding of a result that was opened, unless the scene has that point.

    Args:
        review: The result in the scene.
    """
    shown = _marks_in(review)
    for mark in _stored_marks(review.result):
        if not any(_is_same(mark, other) for other in shown):
            markups = _own_list(review.volume)
            world = vtk.vtkVector3d(*review.placement.to_world(mark.point_mm)[0])
            markups.SetNthControlPointAssociatedNodeID(
                markups.AddControlPointWorld(world, mark.name), review.volume.GetID()
            )


def draw_findings(review: Review, found: list[tuple[str, Place]]) -> None:
    """List findings in a table node.

    Args:
        review: The result in the scene.
        found: What `findings_in` gave.
    """
    rows = [
        (
            label,
            place.layer.title if place.layer else "No tissue seen",
            f"{place.depth_mm:.1f}",
            "" if place.above_muscle_mm is None else f"{place.above_muscle_mm:.1f}",
        )
        for label, place in found
    ]
    if rows or review.nodes.find(_ROLE):
        drawings.fill_table(review.nodes, _ROLE, ("Finding", "Layer", "Depth (mm)", "Above the muscle (mm)"), rows)


def start_marking(volume: Any) -> None:
    """Let the next click in a view set a point, in a list of the volume's own.

    Args:
        volume: The volume node.
    """
    markups = _own_list(volume)
    application = slicer.app.applicationLogic()
    application.GetSelectionNode().SetReferenceActivePlaceNodeClassName(markups.GetClassName())
    application.GetSelectionNode().SetActivePlaceNodeID(markups.GetID())
    application.GetInteractionNode().SwitchToSinglePlaceMode()


def _marks_in(review: Review) -> list[Mark]:
    """The views of a study share one space, so a point that was set on another volume does not count."""
    marks = []
    for markups in _point_lists():
        for index in range(markups.GetNumberOfControlPoints()):
            set_on = source_of(slicer.mrmlScene.GetNodeByID(markups.GetNthControlPointAssociatedNodeID(index)))
            is_elsewhere = set_on and set_on.IsA("vtkMRMLVolumeNode") and set_on is not review.volume
            if is_elsewhere or markups.GetNthControlPointPositionStatus(index) != markups.PositionDefined:
                continue
            points_mm = review.placement.from_world(np.array(markups.GetNthControlPointPositionWorld(index)))
            if review.placement.holds(points_mm)[0]:
                marks.append(Mark(tuple(points_mm[0].tolist()), markups.GetNthControlPointLabel(index)))
    return marks


def _stored_marks(result: Result) -> list[Mark]:
    return [*result.annotations.marks, *([Mark(result.nipple_mm, _NIPPLE)] if result.nipple_mm else [])]


def _is_same(first: Mark, second: Mark) -> bool:
    return first.name == second.name and np.allclose(first.point_mm, second.point_mm, rtol=0, atol=_SAME_POINT_MM)


def _own_list(volume: Any) -> Any:
    markups = next((node for node in _point_lists() if node.GetNodeReference(_MARKED_ON) is volume), None)
    if markups is None:
        markups = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLMarkupsFiducialNode", f"{volume.GetName()} findings")
        markups.SetNodeReferenceID(_MARKED_ON, volume.GetID())
        markups.SetControlPointLabelFormat("Finding %d")
        markups.CreateDefaultDisplayNodes()
    return markups


def _point_lists() -> list[Any]:
    return [node for node in slicer.util.getNodesByClass("vtkMRMLMarkupsFiducialNode") if not is_own(node)]


class FindingsWatch(VTKObservationMixin):
    """Watches every point list in the scene.

    Args:
        on_change: Called whenever a point may have been set, moved, renamed or removed.
    """

    def __init__(self, on_change: Callable[[], None]) -> None:
        super().__init__()
        self._on_change = on_change
        for event in (slicer.mrmlScene.NodeAddedEvent, slicer.mrmlScene.NodeRemovedEvent):
            self.addObserver(slicer.mrmlScene, event, self._on_node)
        self._watch()

    @vtk.calldata_type(vtk.VTK_OBJECT)
    def _on_node(self, _scene: Any, _event: Any, node: Any) -> None:
        if node.IsA("vtkMRMLMarkupsFiducialNode") and not is_own(node):
            self._watch()
            self._on_change()

    def _watch(self) -> None:
        self.removeObservers(self._on_point)
        for markups in _point_lists():
            for event in _POINT_EVENTS:
                self.addObserver(markups, getattr(markups, event), self._on_point)

    def _on_point(self, *_: Any) -> None:
        self._on_change()
