"""Reading back a segmentation that a person has edited in Segment Editor."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

import slicer
from ShadowLayerLib.placement import Placement
from ShadowLayerLib.segment_images import LABELMAP, array_of, oriented_image


@dataclass(frozen=True, eq=False)
class Edited:
    """A segmentation as a person left it.

    Attributes:
        labels: `uint8`: the map as it now stands, in the file's order.
        added: 1 in the segments that the person added; None if there are none.
        added_names: The names of those segments.
    """

    labels: np.ndarray
    added: np.ndarray | None
    added_names: list[str]


def read_edited(
    segmentation: Any, label_of: Mapping[str, int], placement: Placement, unedited: Callable[[], np.ndarray]
) -> Edited:
    """Read a segmentation that Segment Editor may have cropped, resampled, renumbered or split into several maps.

    Args:
        segmentation: The `vtkSegmentation`.
        label_of: The label of each of its own segments, by segment ID.
        placement: Where the result lies.
        unedited: Draws the map as it was. It is called only where segments overlap or were added.

    Returns:
        What it holds now.
    """
    segmentation.CreateRepresentation(LABELMAP)
    added_keys = [key for key in segmentation.GetSegmentIDs() if key not in label_of]
    labels, added = (np.zeros(placement.dimensions[::-1], np.uint8) for _ in range(2))
    before = None
    if added_keys or segmentation.GetNumberOfLayers() > 1:
        before = np.empty_like(labels)
        placement.in_file_order(before)[...] = unedited()
    for key in segmentation.GetSegmentIDs():
        for place, inside in _planes_of(segmentation.GetSegment(key), placement):
            if key not in label_of:
                added[place] |= inside
                continue
            if before is not None:  # Where two segments overlap, the one that is new there was painted last.
                inside &= (labels[place] == 0) | (labels[place] == before[place])
            np.copyto(labels[place], label_of[key], where=inside)
    if before is not None and added_keys:  # An added segment erases what it covers, which was not meant.
        np.copyto(labels, before, where=added > labels)
    names = [segmentation.GetSegment(key).GetName() for key in added_keys]
    return Edited(placement.in_file_order(labels), placement.in_file_order(added) if names else None, names)


def _planes_of(segment: Any, placement: Placement) -> Iterator[tuple[tuple[Any, ...], np.ndarray]]:
    """Slice by slice, a place in the volume's array and which of its voxels the segment holds."""
    image = segment.GetRepresentation(LABELMAP)
    reference = oriented_image(placement)
    if image is None or image.IsEmpty():
        return
    resampling = slicer.vtkOrientedImageDataResample
    if not resampling.DoGeometriesMatch(image, reference):
        source = image
        image = slicer.vtkOrientedImageData()
        if not resampling.ResampleOrientedImageToReferenceOrientedImage(source, reference, image):
            return
    first, stop = np.reshape(image.GetExtent(), (3, 2))[::-1].T + np.array([[0], [1]])
    low = first.clip(0, placement.dimensions[::-1])
    high = stop.clip(0, placement.dimensions[::-1])
    if (low < high).all():
        block = array_of(image)[tuple(map(slice, low - first, high - first))]
        for index, plane in enumerate(block, start=low[0]):
            if (inside := plane == segment.GetLabelValue()).any():
                yield (index, *map(slice, low[1:], high[1:])), inside
