"""Reading a label map or a Slicer segmentation onto the grid of its scan."""

import re
from collections.abc import Mapping
from pathlib import Path

import numpy as np

from shadowlayer.errors import InputError
from shadowlayer.training_api import FIBROGLANDULAR, FileGrid, LabelFile, Layer, on_grid, read_label_file

# What a segment or a datalist may call each class. Those under 0 are left out.
_NAMES = {
    Layer.FAT: "(subcutaneous )?fat(ty tissue)?|subcutaneous( tissue)?|skin",
    Layer.PARENCHYMA: "(breast )?parenchyma|retromammary fat",
    Layer.MUSCLE: "(pectoral(is)? )?muscles?|pectoral(is)?( major| minor)?( muscle)?",
    Layer.CHEST_WALL: "chest ?wall|ribs?",
    FIBROGLANDULAR: "(breast )?fibro ?glandular( tissue)?|fgt",
    0: "background|(mass|lesion|tumou?r|cyst|implant|nipple|shadow|excluded|painted out)( .*)?",
}
_HINT = "name them " + ", ".join(repr(layer.title) for layer in Layer) + " or 'Fibroglandular tissue'"


def read_layers(
    file: Path, grid: FileGrid, value_names: Mapping[int, str] | None = None
) -> tuple[np.ndarray, np.ndarray | None]:
    """Read a map of layers.

    Args:
        file: A plain label map, or a Slicer segmentation.
        grid: Of the scan's file.
        value_names: What each value of a plain map is called. By default the values are ShadowLayer's own.

    Returns:
        The layers from 0 to 4, and the fibroglandular mask if the file has that class, in the scan file's order.

    Raises:
        InputError: The file cannot be read, has an unknown value or name, or does not lie on the scan.
    """
    label_file = read_label_file(file)
    layers = np.zeros(grid.size[::-1], np.uint8)
    gland = None
    for array, names in zip(label_file.arrays, _segment_names(label_file) or [value_names], strict=True):
        classes = _classes(array, names, file.name)
        values = on_grid(array, label_file, grid)
        for value, kind in classes.items():
            if kind == FIBROGLANDULAR:
                gland = values == value if gland is None else gland | (values == value)
            elif kind:
                np.copyto(layers, np.uint8(kind), where=values == value)
    if gland is not None:
        layers[gland & (layers == 0)] = Layer.PARENCHYMA
    return layers, gland


def read_mask(file: Path, grid: FileGrid) -> np.ndarray:
    """Read a mask.

    Args:
        file: A plain label map, or a Slicer segmentation.
        grid: Of the scan's file.

    Returns:
        True wherever the file has a label of any name or value, in the scan file's order.

    Raises:
        InputError: The file cannot be read, or does not lie on the scan.
    """
    label_file = read_label_file(file)
    return np.any([on_grid((array > 0).view(np.uint8), label_file, grid) for array in label_file.arrays], axis=0)


def _segment_names(file: LabelFile) -> list[Mapping[int, str] | None]:
    """For each of a segmentation's arrays, the name of each value. Before 2019 Slicer gave each segment an array."""
    names: list[dict[int, str]] = [{} for _ in file.arrays if file.fields]
    for key, name in file.fields.items():
        if match := re.fullmatch(r"(Segment(\d+))_Name", key):
            layer = file.fields.get(f"{match[1]}_Layer", match[2])
            value = file.fields.get(f"{match[1]}_LabelValue", "1")
            if not (layer.isdecimal() and value.isdecimal() and int(layer) < len(names)):
                raise InputError(f"{file.name} has a damaged entry for the segment {name!r}")
            names[int(layer)][int(value)] = name
    return [*names]


def _classes(array: np.ndarray, names: Mapping[int, str] | None, file_name: str) -> dict[int, int]:
    """The class of each value that an array holds."""
    used = sorted(_values_in(array) - {0})
    known = {*Layer, FIBROGLANDULAR} if names is None else set(names)
    if strays := [value for value in used if value not in known]:
        meaning = "use 1 fat, 2 parenchyma, 3 muscle, 4 chest wall" if names is None else "they have no name"
        raise InputError(f"{file_name} holds the values {', '.join(f'{v:g}' for v in strays[:6])}; {meaning}")
    classes = {int(value): _class_of(names[int(value)]) if names else int(value) for value in used}
    if unknown := [repr(names[value]) for value, kind in classes.items() if names and kind is None]:
        raise InputError(f"{file_name} has labels called {', '.join(unknown)}; {_HINT}")
    return {value: kind or 0 for value, kind in classes.items()}


def _values_in(array: np.ndarray) -> set[float]:
    """From the first value of each run, since those are far fewer to sort than the voxels."""
    values: set[float] = set()
    for plane in array.reshape(len(array), -1):
        values.update(np.unique(np.append(plane[1:][plane[1:] != plane[:-1]], plane[0])).tolist())
    return values


def _class_of(name: str) -> int | None:
    words = " ".join(re.findall("[a-z]+", name.lower()))
    return next((kind for kind, pattern in _NAMES.items() if re.fullmatch(pattern, words)), None)
