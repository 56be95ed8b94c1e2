"""The images in which a segmentation keeps its labels."""

from typing import Any

import numpy as np
from vtk.util.numpy_support import vtk_to_numpy

import slicer
from ShadowLayerLib.placement import Placement

LABELMAP = "Binary labelmap"


def oriented_image(placement: Placement) -> Any:
    """Make an image on the volume's grid.

    Args:
        placement: Where the result lies.

    Returns:
        A `vtkOrientedImageData` without voxels.
    """
    image = slicer.vtkOrientedImageData()
    image.SetDimensions(placement.dimensions)
    image.SetImageToWorldMatrix(slicer.util.vtkMatrixFromArray(placement.ijk_to_ras))
    return image


def array_of(image: Any) -> np.ndarray:
    """View the voxels of a VTK image as an array.

    Args:
        image: It has one value in each voxel.

    Returns:
        A (k, j, i) array that shares the image's memory.
    """
    return vtk_to_numpy(image.GetPointData().GetScalars()).reshape(image.GetDimensions()[::-1])
