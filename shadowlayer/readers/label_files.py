"""A mask, a label map or a Slicer segmentation, read onto the grid of its scan."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import SimpleITK as sitk

from shadowlayer.core.geometry import FileGrid
from shadowlayer.errors import InputError
from shadowlayer.readers.formats import decode
from shadowlayer.readers.itk_files import decode_segmentation
from shadowlayer.readers.masks import is_mask


@dataclass(frozen=True, eq=False)
class LabelFile:
    """A file of labels, on its own grid.

    Attributes:
        name: The file's, for messages.
        arrays: One or, where Slicer has stored overlapping segments, several.
        grid: As its header states it.
        fields: The custom fields of a Slicer segmentation; none in any other file.
    """

    name: str
    arrays: list[np.ndarray]
    grid: FileGrid
    fields: Mapping[str, str]


def read_label_file(file: Path) -> LabelFile:
    """Read a file of labels.

    Args:
        file: A plain label map, or a Slicer segmentation.

    Returns:
        Its arrays and its header.

    Raises:
        InputError: If it cannot be read.
    """
    try:
        if segmentation := decode_segmentation(file):
            return LabelFile(file.name, *segmentation)
        decoded = decode(file, as_labels=True)
    except InputError as error:
        raise error.about(file.name) from error
    return LabelFile(file.name, [decoded.array], decoded.grid, {})


def read_regions(file: Path, grid: FileGrid) -> list[np.ndarray]:
    """Read a user's mask of masses or of a detector's candidates.

    Args:
        file: A plain label map, or a Slicer segmentation.
        grid: Of the scan's file.

    Returns:
        Each of its arrays in the scan file's shape: whole numbers, with 0 outside the regions.

    Raises:
        InputError: If the file cannot be read, is no mask, or does not lie on the scan.
    """
    label_file = read_label_file(file)
    for array in label_file.arrays:
        if array.dtype.kind == "f" and any((plane % 1).any() for plane in array):
            raise InputError(f"{file.name} holds fractions, as a map of probabilities does; threshold it first")
        if np.count_nonzero(array) > array.size / 2 and not (is_mask(array) and array.min() == 0):
            raise InputError(f"{file.name} is no mask: a mask has 0 outside its regions, and only a few other values")
    return [on_grid(array, label_file, grid) for array in label_file.arrays]


def on_grid(array: np.ndarray, file: LabelFile, grid: FileGrid) -> np.ndarray:
    """Follow the headers, as Slicer would. It may crop a segmentation, and other tools reorder or resize a map.

    Args:
        array: One of the file's arrays, or another of its shape.
        file: The file of labels.
        grid: Of the scan's file.

    Returns:
        The array in the scan file's shape.

    Raises:
        InputError: If it does not lie on the scan.
    """
    own_size = (*file.grid.size, 1)[:3]
    size = (*grid.size, 1)[:3]
    to_scan = np.linalg.solve(grid.affine, file.grid.affine)
    # The map's first and last edge along each of the scan's axes, in the scan's voxels.
    edges = np.sort(to_scan[:3] @ [*([-0.5, n - 0.5] for n in own_size), [1, 1]]) + 0.5
    is_same_space = np.allclose(edges, np.c_[(0, 0, 0), size], atol=1)
    is_unplaced = any(set(each.spacing) == {1} and not any(each.origin) for each in (file.grid, grid))
    # An Invenia's file states no position. 3D Slicer centres it, as our grid does, and other tools start it at 0.
    is_centred = np.allclose(grid.affine[:3, 3], np.diag(grid.affine)[:3] * size * (-0.5, 0, -0.5))
    is_unplaced |= is_centred and not any(file.grid.origin) and file.grid.direction == grid.direction
    if own_size == size and (np.allclose(to_scan, np.eye(4), atol=0.02) or (is_unplaced and not is_same_space)):
        return array.reshape(grid.size[::-1])
    is_inside = (edges[:, 0] > -1).all() and (edges[:, 1] < np.add(size, 1)).all()
    if not (is_same_space or (file.fields and is_inside)):
        own_text, text = (" x ".join(map(str, each.size)) for each in (file.grid, grid))
        raise InputError(f"{file.name} ({own_text}) does not lie where its scan ({text}) does; compare their headers")
    to_own = np.linalg.inv(to_scan)
    mapping = sitk.AffineTransform(to_own[:3, :3].ravel().tolist(), to_own[:3, 3].tolist())
    image = sitk.GetImageFromArray(array.reshape(own_size[::-1]))
    moved = sitk.Resample(image, size, mapping, sitk.sitkNearestNeighbor)
    return sitk.GetArrayFromImage(moved).reshape(grid.size[::-1])
