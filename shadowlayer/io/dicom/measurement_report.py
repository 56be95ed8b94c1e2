"""The figures as a DICOM measurement report (TID 1500)."""

from collections.abc import Sequence

from highdicom import sr
from highdicom.seg import Segmentation
from highdicom.sr import CodedConcept
from pydicom import Dataset
from pydicom.uid import generate_uid

from shadowlayer.core.labels import Layer
from shadowlayer.io.dicom.segmentation import BREAST, MAKER, SIDES, own_series
from shadowlayer.io.dicom.source_images import SourceImages
from shadowlayer.layers.result import Result

_PROCEDURE = CodedConcept("47079000", "SCT", "Ultrasonography of breast")
_DENSITY = CodedConcept("111046", "DCM", "Percent Fibroglandular Tissue")
_VOLUME = CodedConcept("118565006", "SCT", "Volume")
_COMMENT = CodedConcept("121106", "DCM", "Comment")
_DEVICE = CodedConcept("121007", "DCM", "Device")
_PERCENT = CodedConcept("%", "UCUM", "percent")
_ML = CodedConcept("ml", "UCUM", "milliliter")
_NO_DEVICE = "Research software, not a medical device. The figures are of this view alone; views overlap."


def measurement_report(
    result: Result, source: SourceImages, layers: Segmentation, fibroglandular: Segmentation, *others: Segmentation
) -> sr.EnhancedSR:
    """Build the report, with a group for each segment and one for the breast.

    Args:
        result: What was parsed.
        source: The images that it was parsed from.
        layers: The Segmentation of the layers.
        fibroglandular: The Segmentation of the fibroglandular tissue.
        *others: Further Segmentations to cite.

    Returns:
        The report. A withheld figure is left out, and a comment says why.
    """
    measured = result.measurements
    gland = [(_DENSITY, measured.density_percent, _PERCENT), (_VOLUME, measured.fibroglandular_volume_ml, _ML)]
    groups = [_segment_group(result, fibroglandular, 1, gland)]
    for layer in Layer:
        volume = (_VOLUME, (measured.layer_volumes_ml or {}).get(layer.key), _ML)
        groups.append(_segment_group(result, layers, layer.value, [volume]))
    breast = sr.MeasurementsAndQualitativeEvaluations(
        tracking_identifier=sr.TrackingIdentifier(generate_uid(), "Breast in view"),
        finding_sites=_sites(result),
        measurements=_measurements([(_VOLUME, measured.breast_volume_ml, _ML)]),
    )
    for text in (*measured.warnings, _NO_DEVICE):
        breast[0].ContentSequence.append(sr.TextContentItem(_COMMENT, text, sr.RelationshipTypeValues.CONTAINS))
    device = sr.DeviceObserverIdentifyingAttributes(generate_uid(entropy_srcs=[MAKER, result.model.sha256]), MAKER)
    context = sr.ObservationContext(observer_device_context=sr.ObserverContext(_DEVICE, device))
    return sr.EnhancedSR(
        evidence=[*source.headers, layers, fibroglandular, *others],
        content=sr.MeasurementReport(context, _PROCEDURE, imaging_measurements=[*groups, breast]),
        **own_series(9100, "measurements"),
        is_complete=True,
    )


_Figure = tuple[CodedConcept, float | None, CodedConcept]


def _segment_group(
    result: Result, segmentation: Segmentation, number: int, figures: Sequence[_Figure]
) -> sr.VolumetricROIMeasurementsAndQualitativeEvaluations:
    segment: Dataset = segmentation.get_segment_description(number)
    source_series = sr.SourceSeriesForSegmentation(segmentation.ReferencedSeriesSequence[0].SeriesInstanceUID)
    return sr.VolumetricROIMeasurementsAndQualitativeEvaluations(
        tracking_identifier=sr.TrackingIdentifier(segment.TrackingUID, segment.TrackingID),
        referenced_segment=sr.ReferencedSegment(
            segmentation.SOPClassUID, segmentation.SOPInstanceUID, number, source_series=source_series
        ),
        finding_type=CodedConcept.from_dataset(segment.SegmentedPropertyTypeCodeSequence[0]),
        finding_sites=_sites(result),
        measurements=_measurements(figures),
    )


def _sites(result: Result) -> list[sr.FindingSite]:
    return [sr.FindingSite(BREAST, SIDES.get(result.scan.acquisition.side or ""))]


def _measurements(figures: Sequence[_Figure]) -> list[sr.Measurement]:
    return [sr.Measurement(name, value, unit) for name, value, unit in figures if value is not None]
