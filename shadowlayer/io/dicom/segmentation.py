"""Label maps as DICOM Segmentations."""

from collections.abc import Sequence
from typing import Any

import highdicom
import numpy as np
from highdicom.sr import CodedConcept
from pydicom.uid import generate_uid

from shadowlayer.core.segments import Code, Segment
from shadowlayer.io.dicom.source_images import SourceImages
from shadowlayer.layers.result import Result
from shadowlayer.version import __version__

MAKER = "ShadowLayer"
BREAST = CodedConcept("76752008", "SCT", "Breast")
SIDES = {"left": CodedConcept("7771000", "SCT", "Left"), "right": CodedConcept("24028007", "SCT", "Right")}
_ARTIFICIAL_INTELLIGENCE = CodedConcept("123110", "DCM", "Artificial Intelligence")


def concept(code: Code) -> CodedConcept:
    """Convert a code for highdicom.

    Args:
        code: From SNOMED CT.

    Returns:
        The same concept.
    """
    return CodedConcept(code.value, "SCT", code.meaning)


def segmentation(
    result: Result, source: SourceImages, labels: np.ndarray, segments: Sequence[Segment], *, title: str, number: int
) -> highdicom.seg.Segmentation:
    """Build a Segmentation with one bit plane for each segment, the kind that every archive takes.

    Args:
        result: What was parsed.
        source: The images that it was parsed from.
        labels: Shape (frames, rows, columns), in the order of the source's frames.
        segments: What the labels from 1 up stand for.
        title: One word for the series' description.
        number: The series' number.

    Returns:
        The Segmentation.
    """
    dataset = highdicom.seg.Segmentation(
        source.headers,
        labels,
        highdicom.seg.SegmentationTypeValues.BINARY,
        [_description(result, segment, label) for label, segment in enumerate(segments, start=1)],
        **own_series(number, title),
        manufacturer_model_name=MAKER,
        device_serial_number=result.model.sha256[:12] or "0",
        content_label=title.upper(),
        omit_empty_frames=False,
    )
    # The frames of all segments share these items.
    groups = dataset.PerFrameFunctionalGroupsSequence
    references = {id(item): item for group in groups for item in group.DerivationImageSequence[0].SourceImageSequence}
    for item in references.values():
        if "ReferencedFrameNumber" in item:
            item.ReferencedFrameNumber = source.frame_numbers[item.ReferencedFrameNumber - 1]
    return dataset


def _description(result: Result, segment: Segment, label: int) -> highdicom.seg.SegmentDescription:
    kinds = highdicom.seg.SegmentAlgorithmTypeValues
    region = CodedConcept.from_dataset(BREAST)
    if side := result.scan.acquisition.side:
        region.AnatomicRegionModifierSequence = [SIDES[side]]
    return highdicom.seg.SegmentDescription(
        label,
        segment.title,
        concept(segment.category),
        concept(segment.type),
        kinds.SEMIAUTOMATIC if result.corrections else kinds.AUTOMATIC,
        highdicom.AlgorithmIdentificationSequence(MAKER, _ARTIFICIAL_INTELLIGENCE, result.model.version),
        tracking_uid=generate_uid(),
        tracking_id=segment.title,
        anatomic_regions=[region],
        display_color=highdicom.color.CIELabColor.from_rgb(*segment.colour),
    )


def own_series(number: int, title: str) -> dict[str, Any]:
    """Describe an object of ours that is alone in a new series.

    Args:
        number: The series' number.
        title: One word for its description.

    Returns:
        Keyword arguments for highdicom, with new UIDs.
    """
    return {
        "series_instance_uid": generate_uid(),
        "series_number": number,
        "series_description": f"{MAKER} {title} (research)",
        "sop_instance_uid": generate_uid(),
        "instance_number": 1,
        "manufacturer": MAKER,
        "software_versions": __version__,
    }
