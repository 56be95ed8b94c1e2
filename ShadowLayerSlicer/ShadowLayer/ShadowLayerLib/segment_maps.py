"""A label map as a segmentation, which notices when a person edits it."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
import vtk
from slicer.util import VTKObservationMixin

import slicer
from ShadowLayerLib.nodes import Nodes
from ShadowLayerLib.placement import Placement
from ShadowLayerLib.segment_edits import Edited, read_edited
from ShadowLayerLib.segment_images import LABELMAP, array_of, oriented_image

_EDIT_EVENTS = ("SourceRepresentationModified", "SegmentAdded", "SegmentRemoved")


class SegmentMap(VTKObservationMixin):
    """One segmentation whose segments share one label map on the volume's grid.

    Args:
        nodes: The scan's nodes.
        role: Which of them it is.
        segments: One of `viewer_api.SEGMENTS`. The first has the label 1.
        on_edit: Called at a person's first edit since it was drawn.
        fill: Its opacity in the slice views, from 0 to 1.
        outline: Whether its segments are outlined there.
    """

    def __init__(
        self,
        nodes: Nodes,
        role: str,
        segments: Sequence[Any],
        on_edit: Callable[[], None],
        *,
        fill: float,
        outline: bool,
    ) -> None:
        super().__init__()
        self._nodes = nodes
        self._role = role
        self._segments = segments
        self._on_edit = on_edit
        self._label_of = {segment.key: label for label, segment in enumerate(segments, start=1)}
        self._fill = fill
        self._outline = outline
        self._is_writing = False
        self.is_edited = self.node is not None  # Nobody knows what became of it while we were not watching.

    @property
    def node(self) -> Any:
        """The segmentation node, or None if the scene has none."""
        return self._nodes.find(self._role)

    @contextmanager
    def anew(self, placement: Placement) -> Iterator[np.ndarray]:
        """Replace all content.

        Args:
            placement: Where the result lies.

        Yields:
            A `uint8` array in the file's order, all of which is to be filled.
        """
        image = oriented_image(placement)
        image.AllocateScalars(vtk.VTK_UNSIGNED_CHAR, 1)
        yield placement.in_file_order(array_of(image))
        self._replace(image, placement)

    def empty(self, placement: Placement) -> None:
        """Replace all content by nothing, which takes no memory.

        Args:
            placement: Where the result lies.
        """
        image = oriented_image(placement)
        image.SetExtent(0, -1, 0, -1, 0, -1)
        image.AllocateScalars(vtk.VTK_UNSIGNED_CHAR, 1)
        self._replace(image, placement)

    def _replace(self, image: Any, placement: Placement) -> None:
        node = self._nodes.need(self._role, "vtkMRMLSegmentationNode", self._set_up)
        segmentation = node.GetSegmentation()
        reference = slicer.vtkSegmentationConverter.SerializeImageGeometry(oriented_image(placement))
        with self._writing(node):
            node.SetAndObserveTransformNodeID(placement.transform_id)
            node.SetNodeReferenceID(node.GetReferenceImageGeometryReferenceRole(), self._nodes.volume.GetID())
            segmentation.SetConversionParameter("Reference image geometry", reference)
            segmentation.SetSourceRepresentationName(LABELMAP)
            for key in set(segmentation.GetSegmentIDs()) - set(self._label_of):
                segmentation.RemoveSegment(key)
            for label, described in enumerate(self._segments, start=1):
                segment = segmentation.GetSegment(described.key) or _new_segment(described)
                segment.SetLabelValue(label)
                segment.AddRepresentation(LABELMAP, image)
                if not segmentation.GetSegment(described.key):
                    segmentation.AddSegment(segment, described.key)
        self.watch()

    def watch(self) -> None:
        """Take the map as it stands for unedited, and notice any edit from now on."""
        self.removeObservers()
        for event in _EDIT_EVENTS:
            self.addObserver(self.node, getattr(slicer.vtkSegmentation, event), self._note_edit)
        self.is_edited = False

    def is_intact(self, placement: Placement) -> bool:
        """Say whether it is still as it was drawn, but for changes made through `in_place`.

        Args:
            placement: Where it was drawn. The map must still have these dimensions.
        """
        return bool(self.node) and not self.is_edited and self._image().GetDimensions() == placement.dimensions

    def plain_array(self, placement: Placement) -> np.ndarray | None:
        """View the label map of a reopened scene.

        Args:
            placement: Where the result lies.

        Returns:
            Its own memory in the file's order; None unless it has just the form that `anew` gives.
        """
        if not self.node or self.node.GetTransformNodeID() != placement.transform_id:
            return None
        segmentation = self.node.GetSegmentation()
        reference = oriented_image(placement)
        labels = {key: segmentation.GetSegment(key).GetLabelValue() for key in segmentation.GetSegmentIDs()}
        if labels != self._label_of or segmentation.GetSourceRepresentationName() != LABELMAP:
            return None
        image = self._image()
        is_plain = (
            segmentation.GetNumberOfLayers() == 1
            and image.GetExtent() == reference.GetExtent()
            and image.GetScalarType() == vtk.VTK_UNSIGNED_CHAR
            and slicer.vtkOrientedImageDataResample.DoGeometriesMatch(image, reference)
        )
        return placement.in_file_order(array_of(image)) if is_plain else None

    @contextmanager
    def in_place(self, placement: Placement) -> Iterator[np.ndarray]:
        """Change the content, without that counting as a person's edit.

        Args:
            placement: Where the result lies.

        Yields:
            The label map's own memory, in the file's order.
        """
        with self._writing(self.node):
            yield placement.in_file_order(array_of(self._image()))

    def read(self, placement: Placement, unedited: Callable[[], np.ndarray]) -> Edited:
        """Read the map back after a person's edits.

        Args:
            placement: Where the result lies.
            unedited: Draws the map as it was.

        Returns:
            What it holds now.
        """
        return read_edited(self.node.GetSegmentation(), self._label_of, placement, unedited)

    def _image(self) -> Any:
        return self.node.GetSegmentation().GetSegment(self._segments[0].key).GetRepresentation(LABELMAP)

    @contextmanager
    def _writing(self, node: Any) -> Iterator[None]:
        self._is_writing = True
        try:
            yield
            self._image().GetPointData().GetScalars().Modified()
            self._image().Modified()
            node.Modified()  # The slice views do not listen for the label map itself.
        finally:
            self._is_writing = False

    def _note_edit(self, *_: Any) -> None:
        if not (self._is_writing or self.is_edited):
            self.is_edited = True
            self._on_edit()

    def _set_up(self, node: Any) -> None:
        display = node.GetDisplayNode()
        display.SetOpacity2DFill(self._fill)
        display.SetVisibility2DOutline(self._outline)


def _new_segment(described: Any) -> Any:
    segment = slicer.vtkSegment()
    segment.SetName(described.title)
    segment.SetColor(*(channel / 255 for channel in described.colour))
    segment.SetTerminology(described.terminology_entry)
    return segment
