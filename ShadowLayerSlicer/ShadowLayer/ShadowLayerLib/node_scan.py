"""In the child process: a volume node's voxels to the `Scan` that the command line would read from its file."""

import re
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import SimpleITK as sitk

from shadowlayer.core.acquisition import Acquisition
from shadowlayer.core.geometry import FileGrid
from shadowlayer.core.scan import Scan
from shadowlayer.errors import InputError, ShadowLayerError
from shadowlayer.readers import names
from shadowlayer.readers.decoded import Decoded, check_size, to_grey
from shadowlayer.readers.formats import decode
from shadowlayer.readers.reader import scan_of
from shadowlayer.readers.sources import Source
from ShadowLayerLib.matrices import flip_matrix

_RAS_TO_LPS = np.diag([-1.0, -1.0, 1.0, 1.0])


def read_node_scan(voxels: np.ndarray, image: dict[str, Any], **options: Any) -> tuple[Scan, bool]:
    """The scan, and whether the node has its slices in the reverse of the scan's file order.

    Args:
        image: What `node_facts.describe` says of the node.
    """
    check_size(voxels.shape[2::-1], channels=voxels.shape[3] if voxels.ndim == 4 else 1)
    grey, file = to_grey(voxels) if voxels.ndim == 4 else np.asarray(voxels), image["file"] and Path(image["file"])
    decoded, is_flipped = _from_file(file, grey, image) if file else (None, False)
    if decoded:
        name, key = Source.of(file).name, Source.of(file).key
    else:
        decoded, is_flipped = _from_node(grey, image), image["was_flipped"]
        name, key = re.sub(r"[^\w.-]+", "_", image["name"]).strip("._")[:100] or "scan", None
        if file and names.is_dicom(file):
            decoded = replace(decoded, acquisition=_acquisition_in(file))
    if image["probe_radius_mm"] and not decoded.acquisition.probe_radius_mm:
        acquisition = replace(decoded.acquisition, probe_radius_mm=image["probe_radius_mm"])
        decoded = replace(decoded, acquisition=acquisition, top=(1, False), top_is_certain=True)
    return scan_of(decoded, name=name, source_key=key, **options), is_flipped


def _from_file(file: Path, grey: np.ndarray, image: dict[str, Any]) -> tuple[Decoded | None, bool]:
    """The file, if the node still shows exactly that. It says more than Slicer keeps: units, margins, the probe."""
    try:
        decoded = decode(file)
    except ShadowLayerError:
        return None, False
    array = decoded.array.reshape(-1, *decoded.array.shape[-2:])
    # Slicer reverses the slices of a left-handed file as it loads it.
    for is_flipped, shown in ((False, grey), (True, grey[::-1])):
        if array.shape == shown.shape and all(map(_is_same_plane, array, shown)):
            if not names.is_dicom(file) and _was_calibrated(file, image["spacing_mm"]):
                decoded = replace(decoded, spacing_mm=tuple(image["spacing_mm"][: len(decoded.grid.size)]))
            return decoded, is_flipped
    return None, False


def _is_same_plane(ours: np.ndarray, slicers: np.ndarray) -> bool:
    """Two libraries may round a JPEG picture or scaled values differently."""
    return np.array_equal(ours, slicers) or bool(np.abs(ours.astype(float) - slicers).max() <= 0.02 * np.ptp(ours))


def _was_calibrated(file: Path, spacing_mm: list[float]) -> bool:
    """Whether a person has changed the spacing in Slicer, which loaded the file with ITK."""
    reader = sitk.ImageFileReader()
    reader.SetFileName(str(file))
    with suppress(RuntimeError):
        reader.ReadImageInformation()
        loaded = reader.GetSpacing()[:3]
        return not np.allclose(loaded, spacing_mm[: len(loaded)], rtol=1e-4)
    return False


def _from_node(grey: np.ndarray, image: dict[str, Any]) -> Decoded:
    matrix = _RAS_TO_LPS @ np.array(image["ijk_to_ras"])
    if image["was_flipped"]:
        grey, matrix = grey[::-1], matrix @ flip_matrix(len(grey))
    if grey.dtype.kind == "f":
        grey = np.nan_to_num(grey, nan=np.nanmin(grey))
    spacing = np.linalg.norm(matrix[:3, :3], axis=0)
    parts = (spacing, matrix[:3, 3], (matrix[:3, :3] / spacing).ravel())
    grid = FileGrid(grey.shape[::-1], *(tuple(part.tolist()) for part in parts))
    return Decoded(grey, grid, None if image["is_clip"] else tuple(image["spacing_mm"]), is_clip=image["is_clip"])


def _acquisition_in(file: Path) -> Acquisition:
    from shadowlayer.readers.dicom.reader import read_acquisition

    with suppress(InputError, OSError):
        return read_acquisition(file)
    return Acquisition()
