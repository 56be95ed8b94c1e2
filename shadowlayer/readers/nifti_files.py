"""NIfTI, through nibabel: ITK reads a cut-off NIfTI file without an error."""

import logging
import math
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from shadowlayer.core.compression import gzip, read_array
from shadowlayer.core.geometry import RAS_TO_LPS, FileGrid
from shadowlayer.errors import Option, SpacingError
from shadowlayer.readers.decoded import Decoded, check_size, one_of_copies, to_grey

_COLOUR_INTENTS = ("vector", "rgb vector")
_MM_PER_UNIT = {"meter": 1000.0, "micron": 0.001}


def decode_nifti(path: Path) -> Decoded:
    import nibabel  # Slow to import, and needed for this format alone.

    with (gzip.open if path.suffix.lower() == ".gz" else open)(path, "rb") as file:
        kind = nibabel.Nifti2Header if nibabel.Nifti2Header.may_contain_header(file.read(540)) else nibabel.Nifti1Header
        file.seek(0)
        header = kind(file.read(kind.sizeof_hdr), check=False)
        header.check_fix(logging.Logger("unheard", logging.CRITICAL + 1))
        shape = tuple(map(int, header.get_data_shape()))
        further, is_colour = math.prod(shape[3:]), header.get_intent()[0] in _COLOUR_INTENTS
        is_clip = further > 1 and shape[2] == 1 and not is_colour
        size, channels = ((*shape[:2], further), 1) if is_clip else (shape[:3], further)
        check_size(size if channels in (3, 4) or is_clip else shape, channels=channels)
        file.seek(max(header.get_data_offset(), header.single_vox_offset))
        array = read_array(file, (channels, *size[::-1]), header.get_data_dtype())
    array = to_grey(np.moveaxis(array, 0, -1)) if is_colour else one_of_copies(array)
    if array.dtype.names:
        array = to_grey(array[..., None].view(np.uint8))
    slope, intercept = header.get_slope_inter()
    if slope is not None and (slope, intercept or 0) != (1, 0):
        array = array * np.float32(slope) + np.float32(intercept or 0)
    return replace(_placed(array, header), is_clip=is_clip)


def _placed(array: np.ndarray, header: Any) -> Decoded:
    size, axes = array.shape[::-1], array.ndim
    # ITK, and so Slicer, shows a file that states no position upright at the origin.
    is_placed = header["sform_code"] > 0 or header["qform_code"] > 0
    affine = (RAS_TO_LPS @ header.get_best_affine())[:3] if is_placed else np.eye(3, 4) * header["pixdim"][1:5]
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


def _contradiction(affine_mm: np.ndarray, pixdim_mm: np.ndarray, size: tuple[int, ...]) -> SpacingError | None:
    """A NIfTI header states its spacing twice, and programs differ in which they believe."""
    long = np.greater(size, 1)
    if np.isin(pixdim_mm[long], (0, 1)).all() or np.allclose(affine_mm[long], pixdim_mm[long], rtol=0.02):
        return None
    one, other = (",".join(f"{step:.6g}" for step in steps) for steps in (affine_mm, pixdim_mm))
    return SpacingError(
        f"the header states two spacings, {one} in its affine and {other} in pixdim; give the true one with ",
        Option("spacing"),
    )
