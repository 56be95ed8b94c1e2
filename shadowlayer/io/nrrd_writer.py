"""Images and Slicer segmentations as NRRD files."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
import SimpleITK as sitk

from shadowlayer.errors import OutputError
from shadowlayer.io.scan import FileGrid
from shadowlayer.layers.segments import EXCLUDED_SEGMENT, FIBROGLANDULAR_SEGMENT, LAYER_SEGMENTS, Segment

LAYERS_FILE = "layers.seg.nrrd"
FIBROGLANDULAR_FILE = "fibroglandular.seg.nrrd"
EXCLUDED_FILE = "excluded.seg.nrrd"


def write_nrrd(path: Path, array: np.ndarray, grid: FileGrid, fields: Mapping[str, str]) -> None:
    """Write `array`, which is in the file's order, with `fields` as custom header fields."""
    image = sitk.GetImageFromArray(array)
    image.SetSpacing(grid.spacing)
    image.SetOrigin(grid.origin)
    image.SetDirection(grid.direction)
    for key, value in fields.items():
        image.SetMetaData(key, value)
    try:
        sitk.WriteImage(image, str(path), useCompression=True, compressionLevel=2)
    except RuntimeError as error:
        raise OutputError(f"{path.name} could not be written; is the disk full?") from error
    _check_whole(path, array.nbytes)


def _check_whole(path: Path, size: int) -> None:
    """ITK misses a disk that fills during its last buffer. A whole gzip stream ends with its unpacked size."""
    with path.open("rb") as file:
        file.seek(0, 2)
        file.seek(max(0, file.tell() - 4))
        if int.from_bytes(file.read(), "little") != size % 2**32:
            raise OutputError(f"{path.name} could not be written; is the disk full?")


def write_layers(folder: Path, labels: np.ndarray, grid: FileGrid) -> None:
    write_nrrd(folder / LAYERS_FILE, labels, grid, _segmentation_fields(LAYER_SEGMENTS, grid))


def write_fibroglandular(folder: Path, mask: np.ndarray, grid: FileGrid) -> None:
    write_nrrd(folder / FIBROGLANDULAR_FILE, mask, grid, _segmentation_fields([FIBROGLANDULAR_SEGMENT], grid))


def write_excluded(folder: Path, mask: np.ndarray, grid: FileGrid) -> None:
    write_nrrd(folder / EXCLUDED_FILE, mask, grid, _segmentation_fields([EXCLUDED_SEGMENT], grid))


def _segmentation_fields(segments: Sequence[Segment], grid: FileGrid) -> dict[str, str]:
    """The fields from which Slicer takes names, colours and codes. Segment n has the label value n + 1."""
    fields = {
        "Segmentation_SourceRepresentation": "Binary labelmap",
        "Segmentation_ContainedRepresentationNames": "Binary labelmap|",
        "Segmentation_ReferenceImageExtentOffset": "0 0 0",
    }
    for index, segment in enumerate(segments):
        properties = {
            "ID": segment.key,
            "Name": segment.title,
            "Color": " ".join(f"{channel / 255:.4f}" for channel in segment.colour),
            "LabelValue": str(index + 1),
            "Layer": "0",
            "Tags": f"TerminologyEntry:{segment.terminology_entry}|",
            "Extent": " ".join(f"0 {length - 1}" for length in (*grid.size, 1)[:3]),
        }
        fields |= {f"Segment{index}_{key}": value for key, value in properties.items()}
    return fields
