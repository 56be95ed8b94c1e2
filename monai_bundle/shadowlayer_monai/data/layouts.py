"""The ways in which scans and their labels lie in a folder."""

import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from shadowlayer.errors import InputError
from shadowlayer.training_api import (
    EXCLUDED_FILE,
    FIBROGLANDULAR_FILE,
    LAYERS_FILE,
    REJECTED,
    RESULT_FILE,
    SCAN_FILE,
    holds_corrections,
    image_suffix,
    read_record,
    scan_name,
    scans_in,
)
from shadowlayer_monai.data.case_files import CaseFiles

LAYOUTS = (
    "a folder for each scan with its .seg.nrrd, images/ and labels/, NAME and NAME_seg side by side, or a dataset.json"
)
_PAIRED_FOLDERS = (("imagestr", "labelstr"), ("images", "labels"), ("images", "masks"))
_LABEL_WORD = re.compile(r"[-_. ](seg(mentation)?|mask|label(s|map)?|layers|gt)$", re.IGNORECASE)


def cases_in(root: Path) -> list[CaseFiles]:
    """List the cases of a folder, in the first layout that fits it.

    Args:
        root: The folder.

    Returns:
        Its cases, or none if no layout fits.
    """
    return paired_cases(root) or _without_unfit_results(list(_case_folders(root))) or _side_by_side(root)


def paired_cases(root: Path) -> list[CaseFiles]:
    """List the cases whose images lie in one folder, and whose label files have the same names in another.

    Args:
        root: The folder that holds both.

    Returns:
        The cases by name, or none if there are no such folders.
    """
    folders = {folder.name.lower(): folder for folder in root.glob("*/")}
    pairs = [(folders.get(images), folders.get(labels)) for images, labels in _PAIRED_FOLDERS]
    for images_dir, labels_dir in [*pairs, (root, root / "labels/final")]:
        if images_dir and labels_dir and labels_dir.is_dir() and (images := _by_name(scans_in(images_dir))):
            # nnU-Net ends an image's name with the number of its channel.
            stems = _by_name(_image_files(labels_dir))
            images = {name if name in stems else name.removesuffix("_0000"): file for name, file in images.items()}
            labels = labels_by_name(labels_dir, images)
            glands = labels_by_name(folders.get("fibroglandular"), images)
            # In MONAI Label's folder, a scan without labels is one that nobody has got to yet.
            names = labels if images_dir == root else images | labels
            return [CaseFiles(name, images.get(name), labels.get(name), glands.get(name)) for name in sorted(names)]
    return []


def labels_by_name(folder: Path | None, image_names: Iterable[str]) -> dict[str, Path]:
    """Match label files to images. A label file may add a word such as `_mask` to its image's name.

    Args:
        folder: Of the label files, or None if there is none.
        image_names: Less their suffixes.

    Returns:
        Each label file under its image's name, or under its own if no image has it.

    Raises:
        InputError: Two files fit one name.
    """
    return _by_name(_image_files(folder) if folder else [], set(image_names))


def _side_by_side(root: Path) -> list[CaseFiles]:
    files = _image_files(root)
    images = _by_name([file for file in files if not _LABEL_WORD.search(scan_name(file))])
    labels = _by_name([file for file in files if _LABEL_WORD.search(scan_name(file))], set(images))
    return [CaseFiles(name, images.get(name), labels.get(name)) for name in sorted(images | labels)] if labels else []


def _image_files(folder: Path) -> list[Path]:
    return [file for file in sorted(folder.glob("[!.]*")) if image_suffix(file)]


def _by_name(files: list[Path], image_names: set[str] | None = None) -> dict[str, Path]:
    named: dict[str, Path] = {}
    for file in files:
        name = scan_name(file).removesuffix(".seg")
        if image_names and name not in image_names and _LABEL_WORD.sub("", name) in image_names:
            name = _LABEL_WORD.sub("", name)
        if (other := named.setdefault(name, file)) != file:
            raise InputError(f"{other} and {file.name} are two files for one case; remove one")
    return named


def _case_folders(root: Path) -> Iterator[CaseFiles]:
    """The root itself, the folders in it, and those one level down, where the upper folder is the patient."""
    for folder in (root, *sorted([*root.glob("[!.]*/"), *root.glob("[!.]*/[!.]*/")])):
        parts = folder.relative_to(root).parts or (root.resolve().name,)
        if any((parent / RESULT_FILE).exists() for parent in folder.parents[: len(folder.relative_to(root).parts)]):
            continue  # A result's folder keeps its earlier states.
        if any(files := _files_of_case(folder)):
            scan, layers, gland, excluded = files
            patient = parts[0] if len(parts) > 1 else None
            yield CaseFiles("/".join(parts), scan, layers, gland, excluded, patient)


def _files_of_case(folder: Path) -> tuple[Path | None, ...]:
    """The scan, the layers and the two masks: by our names or, as Slicer's Save leaves them, by being the only ones."""
    names = (SCAN_FILE, LAYERS_FILE, FIBROGLANDULAR_FILE, EXCLUDED_FILE, RESULT_FILE)
    scan, layers, gland, excluded, result = (folder / name if (folder / name).is_file() else None for name in names)
    if result and not scan:
        return result, result, None, None
    # Slicer saves a screenshot beside its scene.
    scans = [scan] if scan else [file for file in scans_in(folder) if not file.with_suffix(".mrml").exists()]
    segmentations = [layers] if layers else list({*folder.glob("[!.]*.seg.nrrd")} - {gland, excluded})
    if len(scans) == len(segmentations) == 1:
        return scans[0], segmentations[0], gland, excluded
    return scan, layers, gland, excluded


def _without_unfit_results(cases: list[CaseFiles]) -> list[CaseFiles]:
    """A cohort's uncorrected or rejected results are no cases. If that is all of them, the check says so."""
    return [case for case in cases if not _is_unfit_result(case)] or cases


def _is_unfit_result(case: CaseFiles) -> bool:
    if case.image is None or case.image.name != RESULT_FILE:
        return False
    try:
        return read_record(case.image.parent).get("verdict") == REJECTED or not holds_corrections(case.image)
    except InputError:
        return False
