"""Label maps as NIfTI files."""

from pathlib import Path

import numpy as np

from shadowlayer.core.compression import write_gzip
from shadowlayer.core.geometry import FileGrid


def write_nifti_labels(path: Path, labels: np.ndarray, grid: FileGrid) -> None:
    """`labels` is `uint8` in the file's order."""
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
