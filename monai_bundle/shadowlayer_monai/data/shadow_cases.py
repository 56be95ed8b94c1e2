"""Finding 2D images with the masks or outlines of their shadows, and reading them."""

import json
import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from shadowlayer import Scan, read
from shadowlayer.errors import InputError, naming
from shadowlayer.training_api import FileGrid, is_mask, on_grid, read_label_file, scan_name, scans_in, some_of
from shadowlayer_monai.data.case_files import CaseFiles
from shadowlayer_monai.data.corpus import Folders, list_traced_sets
from shadowlayer_monai.data.datalists import listed_cases
from shadowlayer_monai.data.datasets import locate, with_own_metadata, with_table
from shadowlayer_monai.data.label_files import fill_polygons
from shadowlayer_monai.data.layouts import cases_in, labels_by_name

_SHADOW_SEGMENT = re.compile(r".*shadow.*|segment[_ ]?\d*", re.IGNORECASE)
_MAX_INSTANCES = 8  # A mask with more values than this has blurred or compressed edges.


def has_label(case: CaseFiles) -> bool:
    """Tell whether an image's shadows are labelled.

    Args:
        case: The image.

    Returns:
        Whether it has a mask or an outline, even an empty one.
    """
    return case.labels is not None or case.shadow_outline is not None


def count_masks(cases: Sequence[CaseFiles]) -> str:
    """Say how many images are labelled.

    Args:
        cases: The images.

    Returns:
        Such as "30 images (24 with a mask)".
    """
    return f"{len(cases)} images ({sum(map(has_label, cases))} with a mask)"


def list_images(dataset: str | Path | None) -> list[CaseFiles]:
    """List a dataset's 2D images, with or without labels.

    Args:
        dataset: A folder in any layout of the layers' datasets, a datalist's JSON file, or None for no images.

    Returns:
        Each image with its mask or its outline in `labels.json`, and with what `cases.csv` says of it.

    Raises:
        InputError: There are no images, a mask fits none, or a list of the dataset cannot be read.
    """
    if dataset is None:
        return []
    folder, datalist = locate(dataset)
    cases = listed_cases(datalist) if datalist.exists() else _in_folder(folder)
    if strays := [case.files[0].name for case in cases if case.image is None and case.files]:
        raise InputError(f"no image in {dataset} has the name of the mask {some_of(strays)}")
    if not cases:
        raise InputError(f"there are no images in {dataset} or in its images/")
    return [with_own_metadata(case) for case in with_table(_with_outlines(cases, folder / "labels.json"), folder)]


def _in_folder(folder: Path) -> list[CaseFiles]:
    """Unlike layers, shadows need no labels, so plain images count too. Every folder of masks is read."""
    folders = {each.name.lower(): each for each in folder.glob("*/")}
    found = cases_in(folder) or [
        CaseFiles(scan_name(file), file, None) for file in scans_in(folders.get("images", folder))
    ]
    cases = {case.name: case for case in found}
    if len(cases) < len(found):
        twins = [case.name for case in found if case is not cases[case.name]]
        raise InputError(f"two images in {folder} have the name {some_of(twins)}; rename one")
    for masks_dir in (folders.get("masks"), folders.get("labels")):
        for name, file in labels_by_name(masks_dir, cases).items():
            case = cases.get(name, CaseFiles(name, None, None))
            if case.labels not in (None, file):
                raise InputError(f"{case.labels} and {file} are two masks of one image; remove one")
            cases[name] = replace(case, labels=file)
    return list(cases.values())


def _with_outlines(cases: list[CaseFiles], file: Path) -> list[CaseFiles]:
    if not file.exists():
        return cases
    try:
        outlines = {name: entry.get("shadows") for name, entry in json.loads(file.read_bytes()).items()}
    except (OSError, ValueError, AttributeError) as error:
        raise InputError(f'{file} is not JSON like {{NAME: {{"shadows": {{"polygons": [...]}}}}}}: {error}') from error
    if outlines and not any(case.name in outlines for case in cases):
        raise InputError(f"no entry of {file} has the name of an image, such as {cases[0].name!r}")
    return [replace(case, shadow_outline=outlines.get(case.name)) for case in cases]


def list_traced_images(pictures_dir: Folders, tracings_dir: Folders) -> list[CaseFiles]:
    """List traced breast images with the outlines of their shadows.

    Args:
        pictures_dir: As for `list_traced_sets`.
        tracings_dir: As for `list_traced_sets`.

    Returns:
        Each image with its fold.
    """
    return [
        CaseFiles(item.picture.stem, item.picture, None, fold=item.fold, shadow_outline=item.labels.get("shadows"))
        for item in list_traced_sets(pictures_dir, tracings_dir)
    ]


def read_image(case: CaseFiles) -> tuple[Scan, np.ndarray | None]:
    """Read a 2D image and its shadows at their own size.

    Args:
        case: The image. Its mask counts before its outline.

    Returns:
        The scan, and (depth, lateral) True in a shadow, or None if it has no label.

    Raises:
        InputError: A file cannot be read, the image has several frames, or its mask does not fit it.
    """
    if case.image is None:
        raise InputError(f"{case.name} has no image")
    with naming(case.image):
        scan = read(case.image, **case.read_options)
        if not scan.is_2d:
            raise InputError("it has several frames; shadows are learned from 2D images")
        if case.labels is not None:
            return scan, scan.geometry.beam_view(_read_mask(case.labels, scan.geometry.grid))[0]
        if case.shadow_outline is not None:
            return scan, _filled(case.shadow_outline, scan.voxels.shape[1:])
        return scan, None


def _filled(outline: Any, shape: tuple[int, ...]) -> np.ndarray:
    try:
        return fill_polygons(outline, shape)
    except (AttributeError, TypeError, ValueError) as error:
        raise InputError(f"its entry in labels.json is malformed ({error})") from error


def _read_mask(file: Path, grid: FileGrid) -> np.ndarray:
    label_file = read_label_file(file)
    segments = [name for key, name in label_file.fields.items() if re.fullmatch(r"Segment\d+_Name", key)]
    if len(segments) > 1 and (others := [name for name in segments if not _SHADOW_SEGMENT.fullmatch(name)]):
        raise InputError(f"{file.name} has segments that are no shadows, {some_of(others)}; remove them")
    masks = [_in_shadow(array, file.name).view(np.uint8) for array in label_file.arrays]
    return np.any([on_grid(mask, label_file, grid) for mask in masks], axis=0)


def _in_shadow(array: np.ndarray, file_name: str) -> np.ndarray:
    if not is_mask(array):
        raise InputError(f"{file_name} has the many grey values of an image or of probabilities, and is no mask")
    if array.min() > 0:
        raise InputError(f"{file_name} has no background; a mask is 0, or black, wherever there is no shadow")
    return array > (0 if len(np.unique(array)) <= _MAX_INSTANCES else array.max() / 2)
