"""Reading a label map or a Slicer segmentation onto the grid of its scan."""

import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np
import SimpleITK as sitk

from shadowlayer.core.geometry import FileGrid
from shadowlayer.core.labels import Layer
from shadowlayer.errors import InputError
from shadowlayer.inference.signature import FIBROGLANDULAR
from shadowlayer.readers.formats import decode

_NAMES = {
    Layer.FAT: "(subcutaneous )?fat(ty tissue)?|subcutaneous( tissue)?|skin",
    Layer.PARENCHYMA: "(breast )?parenchyma|retromammary fat",
    Layer.MUSCLE: "(pectoral(is)? )?muscles?|pectoral(is)?( major| minor)?( muscle)?",
    Layer.CHEST_WALL: "chest ?wall|ribs?",
    FIBROGLANDULAR: "(breast )?fibro ?glandular( tissue)?|fgt",
    0: "background|(mass|lesion|tumou?r|cyst|implant|nipple|shadow|excluded|painted out)( .*)?",
}
_HINT = "name them " + ", ".join(repr(layer.title) for layer in Layer) + " or 'Fibroglandular tissue'"

Painted = tuple[np.ndarray, Mapping[int, int]]
"""An array of values, and the class that each value stands for."""


def read_layers(
    file: Path, grid: FileGrid, value_names: Mapping[int, str] | None = None
) -> tuple[np.ndarray, np.ndarray | None]:
    """The layers, and the fibroglandular mask if the file has that class, in the order of the scan's file."""
    layers, gland = np.zeros(grid.size[::-1], np.uint8), None
    for values, classes in _painted(file, grid, value_names):
        for value, kind in classes.items():
            if kind == FIBROGLANDULAR:
                gland = values == value if gland is None else gland | (values == value)
            elif kind:
                np.copyto(layers, np.uint8(kind), where=values == value)
    if gland is not None:
        layers[gland & (layers == 0)] = Layer.PARENCHYMA
    return layers, gland


def read_mask(file: Path, grid: FileGrid) -> np.ndarray:
    """All that a file paints, under any name or value."""
    arrays, own = _decoded(file)
    return np.any([_on_grid((array > 0).view(np.uint8), own, grid, file) for array in arrays], axis=0)


def _painted(file: Path, grid: FileGrid, value_names: Mapping[int, str] | None) -> Iterator[Painted]:
    arrays, own = _decoded(file)
    named: Sequence[Mapping[int, str] | None] = _segment_names(file, len(arrays))
    for array, names in zip(arrays, named or [value_names], strict=False):
        used = set(np.unique(np.concatenate([np.unique(plane) for plane in _runs(array)])).tolist()) - {0}
        known = {*Layer, FIBROGLANDULAR} if names is None else set(names)
        if strays := sorted(used - known):
            meaning = "use 1 fat, 2 parenchyma, 3 muscle, 4 chest wall" if names is None else "they have no name"
            raise InputError(f"{file.name} holds the values {', '.join(f'{v:g}' for v in strays[:6])}; {meaning}")
        classes = {int(value): _class_of(names[value]) if names else int(value) for value in sorted(used)}
        if unknown := [repr(names[value]) for value, kind in classes.items() if names and kind is None]:
            raise InputError(f"{file.name} has labels called {', '.join(unknown)}; {_HINT}")
        yield _on_grid(array, own, grid, file), {value: kind or 0 for value, kind in classes.items()}


def _runs(array: np.ndarray) -> Iterator[np.ndarray]:
    """The first value of each run in each plane, which are far fewer to sort than the voxels."""
    for plane in array.reshape(len(array), -1):
        yield np.append(plane[1:][plane[1:] != plane[:-1]], plane[0])


def _class_of(name: str) -> int | None:
    words = " ".join(re.findall("[a-z]+", name.lower()))
    return next((kind for kind, pattern in _NAMES.items() if re.fullmatch(pattern, words)), None)


def _header(file: Path) -> sitk.ImageFileReader | None:
    """Of a NRRD file that Slicer would open as a segmentation."""
    reader = sitk.ImageFileReader()
    reader.SetImageIO("NrrdImageIO")
    reader.SetFileName(str(file))
    try:
        reader.ReadImageInformation()
    except RuntimeError:
        return None
    return reader if reader.HasMetaDataKey("Segment0_Name") else None


def _segment_names(file: Path, layer_count: int) -> list[dict[int, str]]:
    """For each of a segmentation's layers, the name of each value. Before 2019 Slicer gave each segment a layer."""
    header = _header(file)
    if header is None:
        return []
    fields: dict[str, str] = {key: header.GetMetaData(key) for key in header.GetMetaDataKeys()}
    names: list[dict[int, str]] = [{} for _ in range(layer_count)]
    for key, name in fields.items():
        if match := re.fullmatch(r"(Segment(\d+))_Name", key):
            layer, value = fields.get(f"{match[1]}_Layer", match[2]), fields.get(f"{match[1]}_LabelValue", "1")
            if not (layer.isdecimal() and value.isdecimal() and int(layer) < layer_count):
                raise InputError(f"{file.name} has a damaged entry for the segment {name!r}")
            names[int(layer)][int(value)] = name
    return names


def _decoded(file: Path) -> tuple[list[np.ndarray], FileGrid]:
    """A file's arrays: one, or several where Slicer has stored overlapping segments."""
    header = _header(file)
    try:
        if header is None or header.GetNumberOfComponents() == 1:
            decoded = decode(file)
            return [decoded.array], decoded.grid
        image = header.Execute()
    except InputError as error:
        raise InputError(f"{file.name}: {error}") from error
    except RuntimeError as error:
        raise InputError(f"{file.name}: the file is cut off or damaged") from error
    grid = FileGrid(image.GetSize(), image.GetSpacing(), image.GetOrigin(), image.GetDirection())
    return list(np.moveaxis(sitk.GetArrayFromImage(image), -1, 0)), grid


def _on_grid(array: np.ndarray, own: FileGrid, scans: FileGrid, file: Path) -> np.ndarray:
    """Follow the headers, as Slicer would. It may crop a segmentation, and other tools reorder or resize a map."""
    (own_size, own_affine), (size, affine) = placement(own), placement(scans)
    to_scan = np.linalg.solve(affine, own_affine)
    corners = np.sort(to_scan[:3] @ [*([-0.5, n - 0.5] for n in own_size), [1, 1]]) + 0.5
    is_same_space = np.allclose(corners, np.c_[(0, 0, 0), size], atol=1)
    is_unplaced = any(set(grid.spacing) == {1} and not any(grid.origin) for grid in (own, scans))
    is_segmentation = _header(file) is not None
    if own_size == size and (np.allclose(to_scan, np.eye(4), atol=0.02) or (is_unplaced and not is_same_space)):
        return array.reshape(scans.size[::-1])
    is_inside = (corners[:, 0] > -1).all() and (corners[:, 1] < np.add(size, 1)).all()
    if not (is_same_space or (is_segmentation and is_inside)):
        sizes = (" x ".join(map(str, grid.size)) for grid in (own, scans))
        raise InputError(
            "{} ({}) does not lie where its scan ({}) does; compare their headers".format(file.name, *sizes)
        )
    to_own = np.linalg.inv(to_scan)
    mapping = sitk.AffineTransform(to_own[:3, :3].ravel().tolist(), to_own[:3, 3].tolist())
    image = sitk.GetImageFromArray(array.reshape(own_size[::-1]))
    moved = sitk.Resample(image, size, mapping, sitk.sitkNearestNeighbor)
    return sitk.GetArrayFromImage(moved).reshape(scans.size[::-1])


def placement(grid: FileGrid) -> tuple[tuple[int, ...], np.ndarray]:
    """The size in 3D, and the matrix from indices to space."""
    return (*grid.size, 1)[:3], grid.affine
