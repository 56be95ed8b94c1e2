"""NIfTI, through nibabel: ITK reads a cut-off NIfTI file without an error."""

from pathlib import Path

import numpy as np

from shadowlayer.io.decoded import Decoded, check_size, to_grey
from shadowlayer.io.scan import FileGrid

_MM_PER_UNIT = {"meter": 1000.0, "micron": 0.001}
_RAS_TO_LPS = np.diag([-1.0, -1.0, 1.0])


def decode_nifti(path: Path) -> Decoded:
    import nibabel  # Slow to import, and needed for this format alone.
    from nibabel.imageglobals import LoggingOutputSuppressor
    from nibabel.openers import ImageOpener

    with LoggingOutputSuppressor(), ImageOpener(str(path)) as file:
        kind = nibabel.Nifti2Image if nibabel.Nifti2Header.may_contain_header(file.read(540)) else nibabel.Nifti1Image
        image = kind.from_file_map(kind.make_file_map({"image": file.fobj}), mmap=False)
        check_size(image.shape)
        size = tuple(int(length) for length in image.shape[:3])
        array = np.asanyarray(image.dataobj).T.reshape(size[::-1])
        file.read(1)  # gzip checks its checksum only on reaching the end.
    if array.dtype.names:
        array = to_grey(array[..., None].view(np.uint8))
    header, axes = image.header, len(size)
    # ITK, and so Slicer, shows a file that states no position upright at the origin.
    is_placed = header["sform_code"] > 0 or header["qform_code"] > 0
    affine = _RAS_TO_LPS @ header.get_best_affine()[:3] if is_placed else np.eye(3, 4) * header["pixdim"][1:5]
    affine = _MM_PER_UNIT.get(header.get_xyzt_units()[0], 1.0) * np.nan_to_num(affine)
    stated_mm = np.linalg.norm(affine[:, :axes], axis=0)
    spacing = np.where(stated_mm > 0, stated_mm, 1)
    direction = affine[:axes, :axes] / spacing
    if abs(np.linalg.det(direction)) < 1e-3:
        direction = np.eye(axes)
    grid = FileGrid(size, *(tuple(part.ravel().tolist()) for part in (spacing, affine[:axes, 3], direction)))
    return Decoded(array, grid, tuple(stated_mm.tolist()))
