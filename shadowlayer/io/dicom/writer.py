"""A result as DICOM objects in the study of its scan."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from io import BytesIO
from pathlib import Path

import numpy as np
from highdicom.seg import Segmentation

from shadowlayer.core.segments import Segment
from shadowlayer.errors import OutputError, ShadowLayerError
from shadowlayer.io.dicom.measurement_report import measurement_report
from shadowlayer.io.dicom.segmentation import segmentation
from shadowlayer.io.dicom.source_images import source_images
from shadowlayer.layers.result import Result
from shadowlayer.readers.dicom.headers import quietly

_FIRST_SERIES = 9001


class DicomWriter:
    """Writes the layers, then the fibroglandular tissue, then any other map, and last the report that cites them.

    Args:
        folder: Where the files go.
        result: What was parsed.
        source_files: The DICOM files that it was parsed from.
    """

    def __init__(self, folder: Path, result: Result, source_files: Sequence[Path]) -> None:
        self._folder = folder
        self._result = result
        self._written: list[Segmentation] = []
        with _errors_without_patient():
            self._source = source_images(source_files, result.scan)

    def write_map(self, title: str, labels: np.ndarray, segments: Sequence[Segment]) -> None:
        """Write a label map as `<title>.seg.dcm`.

        Args:
            title: One word.
            labels: Shape (frames, rows, columns), on the grid of the source.
            segments: What the labels from 1 up stand for.
        """
        number = _FIRST_SERIES + len(self._written)
        with _errors_without_patient():
            dataset = segmentation(self._result, self._source, labels, segments, title=title, number=number)
            dataset["PixelData"].value = BytesIO(dataset.PixelData)  # pydicom streams a buffer, but copies bytes.
            self._source.completed(dataset).save_as(self._folder / f"{title}.seg.dcm", enforce_file_format=True)
        del dataset.PixelData
        self._written.append(dataset)

    def write_report(self) -> None:
        """Write `measurements.sr.dcm`, which cites the maps written so far."""
        with _errors_without_patient():
            report = self._source.completed(measurement_report(self._result, self._source, *self._written))
            report.save_as(self._folder / "measurements.sr.dcm", enforce_file_format=True)


@contextmanager
def _errors_without_patient() -> Iterator[None]:
    with quietly():
        try:
            yield
        except (ShadowLayerError, MemoryError):
            raise
        except Exception as error:
            cause = error.__cause__ or error  # pydicom wraps a full disk in an error that has lost its number.
            if isinstance(cause, OSError) and cause.errno:
                raise cause from None
            # Its text may quote the patient.
            raise OutputError(f"no valid DICOM can be derived from its header ({type(error).__name__})") from None
