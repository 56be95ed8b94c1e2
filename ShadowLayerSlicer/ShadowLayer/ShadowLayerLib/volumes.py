"""Reading a volume node: its voxels, where it lies, and where it came from."""

import zlib
from pathlib import Path
from typing import Any

import numpy as np
import vtk
from numpy.typing import ArrayLike
from vtk.util.numpy_support import vtk_to_numpy

import slicer
from shadowlayer import ShadowLayerError
from shadowlayer.viewer_api import ViewerImage

# These were set by eye.
_FAN_TOLERANCE_MM = 0.1  # How far a transform may be from an exact fan.
_RADIUS_LIMITS_MM = (50.0, 5000.0)  # What can be the radius of a probe.


def has_image(volume: Any) -> bool:
    """Say whether a volume holds any voxels.

    Args:
        volume: A volume node.
    """
    return bool(volume.GetImageData() and volume.GetImageData().GetNumberOfPoints())


def voxels_of(volume: Any) -> np.ndarray:
    """View a node's own memory.

    Args:
        volume: The volume node.

    Returns:
        (k, j, i), with a last axis of colours if it has any.

    Raises:
        ShadowLayerError: If it holds no image.
    """
    if not has_image(volume):
        raise ShadowLayerError(f"{volume.GetName()} holds no image")
    image = volume.GetImageData()
    values = vtk_to_numpy(image.GetPointData().GetScalars())
    return values.reshape(*image.GetDimensions()[::-1], *values.shape[1:])


def fingerprint(volume: Any, *, flipped: bool = False) -> int:
    """Checksum a sample of the voxels, which is enough to notice a filter or another frame of a clip.

    Args:
        volume: The volume node.
        flipped: Take the slices in reverse.

    Returns:
        A CRC-32, or 0 without an image. Scenes store it.
    """
    if not has_image(volume):
        return 0
    slices = voxels_of(volume).reshape(volume.GetImageData().GetDimensions()[2], -1)
    return zlib.crc32(slices[:: -1 if flipped else 1, ::1009].tobytes())


def ijk_to_ras(volume: Any) -> np.ndarray:
    """Get a volume's own matrix, without its transform.

    Args:
        volume: A volume node.

    Returns:
        4 x 4: from an (i, j, k, 1) index to RAS in mm.
    """
    matrix = vtk.vtkMatrix4x4()
    volume.GetIJKToRASMatrix(matrix)
    return slicer.util.arrayFromVTKMatrix(matrix)


def applied(matrix: np.ndarray, points: ArrayLike) -> np.ndarray:
    """Apply an affine matrix to points.

    Args:
        matrix: 4 x 4.
        points: (n, 3).

    Returns:
        The mapped points, (n, 3).
    """
    return np.asarray(points, float) @ matrix[:3, :3].T + matrix[:3, 3]


def transformed(points: np.ndarray, source: Any, target: Any) -> np.ndarray:
    """Bring points from under one transform node to under another.

    Args:
        points: (n, 3) in RAS.
        source: The first node, or None for the world.
        target: The second, or None.

    Returns:
        (n, 3) in RAS.
    """
    transform = vtk.vtkGeneralTransform()
    slicer.vtkMRMLTransformNode.GetTransformBetweenNodes(source, target, transform)
    return np.array([transform.TransformPoint(point) for point in points.tolist()]).reshape(-1, 3)


def describe(volume: Any, *, was_flipped: bool = False, is_clip: bool = False) -> ViewerImage:
    """Gather what the child process needs to know of a node.

    Args:
        volume: The volume node.
        was_flipped: Whether its last result found its slices reversed.
        is_clip: Whether the frames of its clip are sent in place of its voxels.

    Returns:
        All but the voxels.
    """
    matrix = ijk_to_ras(volume)
    parent = volume.GetParentTransformNode()
    steps = applied(matrix, np.eye(4, 3, -1))
    is_linear = parent is None or parent.IsTransformToWorldLinear()
    if is_linear:  # Scaling by a transform is one way to calibrate a scan, and Slicer's rulers follow it.
        steps = transformed(steps, parent, None)
    file = None if is_clip else source_file(volume)
    return ViewerImage(
        name=volume.GetName(),
        file=str(file) if file else None,
        ijk_to_ras=matrix.tolist(),
        spacing_mm=np.linalg.norm(steps[1:] - steps[0], axis=1).round(9).tolist(),
        probe_radius_mm=None if is_linear else _probe_radius_mm(volume),
        was_flipped=was_flipped,
        is_clip=is_clip,
    )


def _probe_radius_mm(volume: Any) -> float | None:
    """Measured from the transform that Slicer gives a GE Invenia scan, since a saved scene keeps nothing else of it.

    That transform bends the scan lines (I) towards one centre, so the rows (J) shorten in step with their depth.
    Any other non-linear transform, such as a registration, says nothing of the probe and gives None.
    """
    columns, rows, slices = volume.GetImageData().GetDimensions()
    corners = [(i, j, slices // 2) for j in (0, (rows - 1) / 2, rows - 1) for i in (0, columns - 1)]
    world = transformed(applied(ijk_to_ras(volume), corners), volume.GetParentTransformNode(), None)
    top, middle, bottom = np.linalg.norm(world[1::2] - world[::2], axis=1)
    width_mm, depth_mm = np.multiply((columns - 1, rows - 1), volume.GetSpacing()[:2])
    if not top > bottom:
        return None
    radius_mm = float(depth_mm * top / (top - bottom))
    misfits_mm = [
        top - 2 * radius_mm * np.sin(width_mm / radius_mm / 2),
        middle - (top + bottom) / 2,
        *(np.linalg.norm(world[4:] - world[:2], axis=1) - depth_mm),
    ]
    is_fan = np.abs(misfits_mm).max() < _FAN_TOLERANCE_MM and _RADIUS_LIMITS_MM[0] < radius_mm < _RADIUS_LIMITS_MM[1]
    return round(radius_mm, 2) if is_fan else None


def source_file(volume: Any) -> Path | None:
    """Find the file that a node came from.

    Args:
        volume: The volume node.

    Returns:
        Its DICOM file, or the first of them; or else the file that it is stored in; or None.
    """
    hierarchy = slicer.mrmlScene.GetSubjectHierarchyNode()
    uid_name = slicer.vtkMRMLSubjectHierarchyConstants.GetDICOMInstanceUIDName()
    item = hierarchy.GetItemByDataNode(volume)
    uids = (volume.GetAttribute("DICOM.instanceUIDs") or (hierarchy.GetItemUID(item, uid_name) if item else "")).split()
    database = getattr(slicer, "dicomDatabase", None)
    storage = volume.GetStorageNode()
    files = [database.fileForInstance(uids[0]) if uids and database else None, storage and storage.GetFileName()]
    return next((Path(file) for file in files if file and Path(file).is_file()), None)
