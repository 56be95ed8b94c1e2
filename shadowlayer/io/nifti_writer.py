"""Label maps as NIfTI files."""

from pathlib import Path

import numpy as np

from shadowlayer.core.compression import write_gzip
from shadowlayer.core.geometry import FileGrid


def write_nifti_labels(path: Path, labels: np.ndarray, grid: FileGrid) -> None:
    """Write a label map as a compressed NIfTI 1 file.

    Args:
        path: The file, whose name ends in `.nii.gz`.
        labels: `uint8`, of shape (z, y, x) or (y, x).
        grid: The header to write.
    """
    import nibabel

    affine = grid.ras_affine
    header = nibabel.Nifti1Header()
    header.set_data_shape(grid.size)
    header.set_data_dtype(np.uint8)
    header.set_data_offset(header.single_vox_offset)
    header.set_intent("label")
    header.set_xyzt_units("mm")
    header.set_qform(affine, "scanner")
    header.set_sform(affine, "scanner")
    with path.open("wb") as file:
        write_gzip(file, [labels], head=header.binaryblock + bytes(4))
