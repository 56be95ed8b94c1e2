"""NIfTI, through nibabel: ITK reads a cut-off NIfTI file without an error."""

import logging
from pathlib import Path

import numpy as np

from shadowlayer.io.compression import gzip, read_array, write_gzip
from shadowlayer.io.decoded import Decoded, check_size, to_grey
from shadowlayer.io.scan import FileGrid

_COLOUR_INTENTS = ("vector", "rgb vector")
_MM_PER_UNIT = {"meter": 1000.0, "micron": 0.001}
_RAS_TO_LPS = np.diag([-1.0, -1.0, 1.0])


def decode_nifti(path: Path) -> Decoded:
    import nibabel  # Slow to import, and needed for this format alone.

    with (gzip.open if path.suffix.lower() == ".gz" else open)(path, "rb") as file:
        kind = nibabel.Nifti2Header if nibabel.Nifti2Header.may_contain_header(file.read(540)) else nibabel.Nifti1Header
        file.seek(0)
        header = kind(file.read(kind.sizeof_hdr), check=False)
        header.check_fix(logging.Logger("unheard", logging.CRITICAL + 1))
        shape = tuple(map(int, header.get_data_shape()))
        size, is_colour = shape[:3], shape[3:] in ((3,), (1, 3)) and header.get_intent()[0] in _COLOUR_INTENTS
        check_size(size if is_colour else shape, channels=3 if is_colour else 1)
        file.seek(max(header.get_data_offset(), header.single_vox_offset))
        array = read_array(file, (3 if is_colour else 1, *size[::-1]), header.get_data_dtype())
    array = to_grey(np.moveaxis(array, 0, -1)) if is_colour else array[0]
    if array.dtype.names:
        array = to_grey(array[..., None].view(np.uint8))
    slope, intercept = header.get_slope_inter()
    if slope is not None and (slope, intercept or 0) != (1, 0):
        array = array * np.float32(slope) + np.float32(intercept or 0)
    axes = len(size)
    # ITK, and so Slicer, shows a file that states no position upright at the origin.
    is_placed = header["sform_code"] > 0 or header["qform_code"] > 0
    affine = _RAS_TO_LPS @ header.get_best_affine()[:3] if is_placed else np.eye(3, 4) * header["pixdim"][1:5]
    unit_mm = _MM_PER_UNIT.get(header.get_xyzt_units()[0], 1.0)
    affine = unit_mm * np.nan_to_num(affine)
    stated_mm = np.linalg.norm(affine[:, :axes], axis=0)
    spacing = np.where(stated_mm > 0, stated_mm, 1)
    direction = affine[:axes, :axes] / spacing
    if abs(np.linalg.det(direction)) < 1e-3:
        direction = np.eye(axes)
    grid = FileGrid(size, *(tuple(part.ravel().tolist()) for part in (spacing, affine[:axes, 3], direction)))
    if problem := _contradiction(stated_mm, unit_mm * np.abs(header["pixdim"][1 : axes + 1]), size):
        return Decoded(array, grid, None, spacing_problem=problem)
    return Decoded(array, grid, tuple(stated_mm.tolist()))


def _contradiction(affine_mm: np.ndarray, pixdim_mm: np.ndarray, size: tuple[int, ...]) -> str | None:
    """A NIfTI header states its spacing twice, and programs differ in which they believe."""
    long = np.greater(size, 1)
    if np.isin(pixdim_mm[long], (0, 1)).all() or np.allclose(affine_mm[long], pixdim_mm[long], rtol=0.02):
        return None
    one, other = (",".join(f"{step:.6g}" for step in steps) for steps in (affine_mm, pixdim_mm))
    return (
        f"the header states two spacings, {one} in its affine and {other} in pixdim; give the true one with --spacing"
    )


def write_nifti_labels(path: Path, labels: np.ndarray, grid: FileGrid) -> None:
    """`labels` is `uint8` in the file's order."""
    import nibabel

    affine = np.diag([-1.0, -1.0, 1.0, 1.0]) @ grid.affine
    header = nibabel.Nifti1Header()
    header.set_data_shape(grid.size)
    header.set_data_dtype(np.uint8)
    header.set_data_offset(header.single_vox_offset)
    header.set_intent("label")
    header.set_xyzt_units("mm")
    header.set_qform(affine, "scanner")
    header.set_sform(affine, "scanner")
    with path.open("wb") as file:
        write_gzip(file, labels, head=header.binaryblock + bytes(4))
