"""A result as DICOM objects in the study of its scan."""

from collections.abc import Sequence
from pathlib import Path

from pydicom import Dataset

from shadowlayer.errors import OutputError, ShadowLayerError
from shadowlayer.io.dicom.headers import quietly
from shadowlayer.io.dicom.measurement_report import measurement_report
from shadowlayer.io.dicom.segmentation import segmentation
from shadowlayer.io.dicom.source_images import source_images
from shadowlayer.layers.result import Result
from shadowlayer.layers.segments import EXCLUDED_SEGMENT, FIBROGLANDULAR_SEGMENT, LAYER_SEGMENTS


def write_dicom(folder: Path, result: Result, source_files: Sequence[Path]) -> None:
    with quietly():
        try:
            objects = _objects(result, source_files)
            for name, dataset in objects.items():
                dataset.save_as(folder / name, enforce_file_format=True)
        except (ShadowLayerError, MemoryError):
            raise
        except Exception as error:
            cause = error.__cause__ or error  # pydicom wraps a full disk in an error that has lost its number.
            if isinstance(cause, OSError) and cause.errno:
                raise cause from None
            # Its text may quote the patient.
            raise OutputError(f"no valid DICOM can be derived from its header ({type(error).__name__})") from None


def _objects(result: Result, source_files: Sequence[Path]) -> dict[str, Dataset]:
    source = source_images(source_files, result.scan)
    maps = {
        "layers": (result.labels, LAYER_SEGMENTS),
        "fibroglandular": (result.fibroglandular_mask, [FIBROGLANDULAR_SEGMENT]),
    }
    if result.corrections.paint.exclusion:
        maps["excluded"] = (result.excluded_mask, [EXCLUDED_SEGMENT])
    made = {
        f"{title}.seg.dcm": segmentation(result, source, labels(), segments, title=title, number=number)
        for number, (title, (labels, segments)) in enumerate(maps.items(), start=9001)
    }
    objects = {**made, "measurements.sr.dcm": measurement_report(result, source, *made.values())}
    return {name: source.with_true_class(dataset) for name, dataset in objects.items()}
