"""NIfTI, through nibabel: ITK reads a cut-off NIfTI file without an error."""

import logging
import math
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from shadowlayer.core.compression import gzip, read_array
from shadowlayer.core.geometry import RAS_TO_LPS, FileGrid, as_tuple
from shadowlayer.errors import Option, SpacingError
from shadowlayer.readers.decoded import Decoded, check_size, merge_channels
from shadowlayer.readers.spacing import mm_per_unit

_COLOUR_INTENTS = ("vector", "rgb vector")
_SPACING_TOLERANCE = 0.02


def decode_nifti(path: Path) -> Decoded:
    """Read a NIfTI 1 or 2 file.

    Args:
        path: A `.nii` or `.nii.gz` file.

    Returns:
        Its values, with their scale factor applied, and its header.
    """
    import nibabel  # Slow to import, and needed for this format alone.

    with (gzip.open if path.suffix.lower() == ".gz" else open)(path, "rb") as file:
        is_version_2 = nibabel.Nifti2Header.may_contain_header(file.read(nibabel.Nifti2Header.sizeof_hdr))
        kind = nibabel.Nifti2Header if is_version_2 else nibabel.Nifti1Header
        file.seek(0)
        header = kind(file.read(kind.sizeof_hdr), check=False)
        header.check_fix(logging.Logger("unheard", logging.CRITICAL + 1))
        shape = tuple(map(int, header.get_data_shape()))
        count = math.prod(shape[3:])
        is_colour = header.get_intent()[0] in _COLOUR_INTENTS
        is_clip = count > 1 and shape[2] == 1 and not is_colour
        size = (*shape[:2], count) if is_clip else shape[:3]
        channels = 1 if is_clip else count
        check_size(size if channels in (3, 4) or is_clip else shape, channels=channels)
        file.seek(max(header.get_data_offset(), header.single_vox_offset))
        values = np.moveaxis(read_array(file, (channels, *size[::-1]), header.get_data_dtype()), 0, -1)
    array, colour_samples = merge_channels(values, is_colour=is_colour)
    if array.dtype.names:  # NIfTI's own RGB and RGBA types.
        array, colour_samples = merge_channels(array[..., None].view(np.uint8), is_colour=True)
    slope, intercept = header.get_slope_inter()
    if slope is not None and (slope, intercept or 0) != (1, 0):
        array = array * np.float32(slope) + np.float32(intercept or 0)
    return replace(_placed(array, header), is_clip=is_clip, colour_samples=colour_samples)


def _placed(array: np.ndarray, header: Any) -> Decoded:
    size = array.shape[::-1]
    # ITK, and so Slicer, shows a file that states no position upright at the origin.
    is_placed = header["sform_code"] > 0 or header["qform_code"] > 0
    affine = header.get_best_affine() if is_placed else RAS_TO_LPS * header["pixdim"][1:5]
    unit_mm = mm_per_unit(header.get_xyzt_units()[0]) or 1.0
    affine = unit_mm * np.nan_to_num(affine)
    grid = FileGrid.from_ras_affine(size, affine)
    affine_mm = np.linalg.norm(affine[:3, : len(size)], axis=0)
    pixdim_mm = unit_mm * np.abs(header["pixdim"][1 : len(size) + 1])
    if problem := _contradiction(affine_mm, pixdim_mm, size):
        return Decoded(array, grid, None, spacing_problem=problem)
    return Decoded(array, grid, as_tuple(affine_mm))


def _contradiction(affine_mm: np.ndarray, pixdim_mm: np.ndarray, size: tuple[int, ...]) -> SpacingError | None:
    """A NIfTI header states its spacing twice, and programs differ in which they believe."""
    is_long = np.greater(size, 1)
    is_placeholder = np.isin(pixdim_mm[is_long], (0, 1)).all()
    if is_placeholder or np.allclose(affine_mm[is_long], pixdim_mm[is_long], rtol=_SPACING_TOLERANCE):
        return None
    one, other = (",".join(f"{step:.6g}" for step in steps) for steps in (affine_mm, pixdim_mm))
    return SpacingError(
        f"the header states two spacings, {one} in its affine and {other} in pixdim; give the true one with ",
        Option("spacing"),
    )
