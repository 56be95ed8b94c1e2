"""The 2D images that shadow networks learn from: a user's folder, traced breast images, and phantoms."""

import json
import zlib
from collections.abc import Collection, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from shadowlayer import Networks, Scan, estimate_shadows, read
from shadowlayer.errors import InputError, naming
from shadowlayer.resampling import resize_plane
from shadowlayer.training_api import decode, scan_name, scans_in, unit_frames
from shadowlayer_monai.data.case_files import CaseFiles
from shadowlayer_monai.data.corpus import Folders, list_traced_sets
from shadowlayer_monai.data.datasets import list_labelled, with_own_metadata, with_table
from shadowlayer_monai.data.label_files import fill_polygons
from shadowlayer_monai.data.label_maps import read_mask
from shadowlayer_monai.data.layouts import labels_by_name
from shadowlayer_monai.data.patients import assign_folds, require_patients, shuffle_key
from shadowlayer_monai.data.volumes import load_volumes

Frame = dict[str, np.ndarray]
"""`image` and, if its shadows are labelled, `mask`: each `uint8` from 0 to 255, (`KEPT_SIZE`, `KEPT_SIZE`)."""

KEPT_SIZE = 176
"""Frames are kept a little above 128, so that a crop is not enlarged."""

_FOLDS = 5

# Both set by eye.
_SLICES_PER_PHANTOM = 12
_SHADOW_TRANSMISSION = 0.45  # A phantom is labelled as shadowed where less of the echo is left.


def make_frame(pixels: np.ndarray, mask: np.ndarray | None = None) -> Frame:
    """Scale an image and its shadows to the size at which they are kept.

    Args:
        pixels: (depth, lateral) grey values of any range.
        mask: True in a shadow, or None if the image has no label.

    Returns:
        The frame.
    """
    image = np.rint(255 * unit_frames(pixels[None], KEPT_SIZE)[0][0]).astype(np.uint8)
    if mask is None:
        return {"image": image}
    return {"image": image, "mask": resize_plane(mask * np.uint8(255), image.shape)}


def fingerprint(frames: Sequence[Frame]) -> str:
    """Identify the training data, so that a run is not resumed on other data.

    Args:
        frames: All that are drawn from.

    Returns:
        A checksum of their images and masks.
    """
    return str(zlib.crc32(b"".join(plane.tobytes() for frame in frames for plane in frame.values())))


def has_label(case: CaseFiles) -> bool:
    """Tell whether an image's shadows are labelled.

    Args:
        case: The image.

    Returns:
        Whether it has a mask or an outline, even an empty one.
    """
    return case.labels is not None or case.shadow_outline is not None


def read_image(case: CaseFiles) -> tuple[Scan, np.ndarray | None]:
    """Read a 2D image and its shadows at their own size.

    Args:
        case: The image.

    Returns:
        The scan, and (depth, lateral) True in a shadow, or None if it has no label.

    Raises:
        InputError: A file cannot be read, the image has several frames, or its mask does not fit it.
    """
    assert case.image is not None
    with naming(case.image):
        scan = read(case.image)
        if not scan.is_2d:
            raise InputError("it has several frames; shadows are learned from 2D images")
        if case.labels is not None:
            return scan, scan.geometry.beam_view(read_mask(case.labels, scan.geometry.grid))[0]
        if case.shadow_outline is not None:
            return scan, fill_polygons(case.shadow_outline, scan.voxels.shape[1:])
        return scan, None


def _frame_of(case: CaseFiles) -> Frame:
    scan, mask = read_image(case)
    return make_frame(scan.voxels[0], mask)


def list_images(dataset_dir: str | Path | None) -> list[CaseFiles]:
    """List the 2D images in a folder or in its `images/`.

    Args:
        dataset_dir: The folder, or None for no images.

    Returns:
        Each image with its fold, and with its label from `masks/` or `labels.json` if it has one.

    Raises:
        InputError: There are no images, no mask fits one, or `labels.json` or `cases.csv` cannot be read.
    """
    if dataset_dir is None:
        return []
    folder = Path(dataset_dir)
    files = scans_in(folder / "images" if (folder / "images").is_dir() else folder)
    if not files:
        raise InputError(f"there are no images in {folder} or in its images/")
    names = [scan_name(file) for file in files]
    masks = labels_by_name(folder / "masks", names)
    if masks and masks.keys().isdisjoint(names):
        raise InputError(f"no file in {folder / 'masks'} has the name of an image, such as {names[0]!r}")
    outlines = _read_outlines(folder / "labels.json")
    cases = [
        CaseFiles(name, file, masks.get(name), shadow_outline=outlines.get(name))
        for name, file in zip(names, files, strict=True)
    ]
    cases = [with_own_metadata(case) for case in with_table(cases, folder)]
    folds = assign_folds(cases, _FOLDS, as_spelt=True)
    return [replace(case, fold=fold) for case, fold in zip(cases, folds, strict=True)]


def _read_outlines(file: Path) -> dict[str, Any]:
    try:
        entries = json.loads(file.read_bytes()) if file.exists() else {}
        return {name: entry.get("shadows") for name, entry in entries.items()}
    except (OSError, ValueError, AttributeError) as error:
        raise InputError(f'{file} is not JSON like {{NAME: {{"shadows": {{"polygons": [...]}}}}}}: {error}') from error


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


class ShadowCorpus:
    """The frames of a folder, split by patient. Nothing is read until it is asked for.

    Args:
        dataset_dir: The folder.
        validation_folds: The folds that choose the epoch and the threshold.
        held_out_folds: The folds that are not touched.
        most_labels: If given, labels are kept patient by patient up to this number, and the rest are ignored.
        one_case_per_patient: Whether each image whose patient is not stated is of a patient of its own.
    """

    def __init__(
        self,
        dataset_dir: str | Path | None,
        validation_folds: Collection[int] = (),
        held_out_folds: Collection[int] = (),
        most_labels: int | None = None,
        one_case_per_patient: bool = False,
    ) -> None:
        self.dataset_dir = dataset_dir
        self.validation_folds = validation_folds
        self.left_out_folds = {*validation_folds, *held_out_folds}
        self.most_labels = most_labels
        self.one_case_per_patient = one_case_per_patient

    @cached_property
    def listed(self) -> list[CaseFiles]:
        """All images. Where labelled ones are left out to be scored, their patients must be known."""
        cases = list_images(self.dataset_dir)
        is_scored = any(has_label(case) and case.fold in self.left_out_folds for case in cases)
        if is_scored and not self.one_case_per_patient:
            require_patients(cases)
        return cases

    @cached_property
    def training(self) -> list[Frame]:
        """The frames that are trained on."""
        cases = [case for case in self.listed if case.fold not in self.left_out_folds]
        cases.sort(key=lambda case: shuffle_key(case.patient or case.name))
        frames = [_frame_of(case) for case in cases]
        if self.most_labels is not None:
            for frame in [frame for frame in frames if "mask" in frame][self.most_labels :]:
                del frame["mask"]
        return frames

    @cached_property
    def validation(self) -> list[Frame]:
        """The frames of the validation folds."""
        return [_frame_of(case) for case in self.listed if case.fold in self.validation_folds]

    @property
    def labelled(self) -> list[Frame]:
        """The training frames that have a label."""
        return [frame for frame in self.training if "mask" in frame]

    def unlabelled(self, teacher: str | None = None) -> list[Frame]:
        """List the training frames that have no label.

        Args:
            teacher: A bundle whose shadow model labels them.

        Returns:
            The frames, with the shadows that the teacher finds if there is one.
        """
        frames = [frame for frame in self.training if "mask" not in frame]
        if teacher is None:
            return frames
        networks = Networks(teacher)
        scans = (Scan.from_array(frame["image"][None], (1, 1, 1)) for frame in frames)
        return [
            {"image": scan.voxels[0], "mask": 255 * estimate_shadows(scan, bundle=networks).mask()[0]} for scan in scans
        ]

    def oversampled(self) -> list[Frame]:
        """Mix the training frames as the paper does.

        Returns:
            The unlabelled frames, and the labelled ones repeated floor(unlabelled / labelled) times, or at least once.
        """
        labelled = self.labelled
        unlabelled = self.unlabelled()
        return unlabelled + labelled * max(1, len(unlabelled) // max(1, len(labelled)))

    def traced(self, pictures_dir: Folders, tracings_dir: Folders) -> list[Frame]:
        """Read traced breast images to train on.

        Args:
            pictures_dir: As for `list_traced_sets`.
            tracings_dir: As for `list_traced_sets`.

        Returns:
            Their frames, less those of the validation folds and of the held-out ones.
        """
        cases = list_traced_images(pictures_dir, tracings_dir)
        return [_frame_of(case) for case in cases if case.fold not in self.left_out_folds]


def phantom_frames(phantoms_dir: str | Path | None, cache_dir: str | Path) -> list[Frame]:
    """Take axial slices of phantoms, as `parse` shows them to the shadow network.

    Args:
        phantoms_dir: Folders of `shadowlayer phantom`, or None for no frames.
        cache_dir: Where prepared cases are kept.

    Returns:
        Evenly spaced frames of each phantom, labelled by its true transmission.
    """
    frames = []
    for source, case in zip(list_labelled(phantoms_dir), load_volumes(phantoms_dir, cache_dir), strict=True):
        transmission = decode(source.files[0].with_name("transmission.nrrd")).array
        for share in (np.arange(_SLICES_PER_PHANTOM) + 0.5) / _SLICES_PER_PHANTOM:
            index = int(share * len(case.image))
            image = case.image[index]
            truth = resize_plane(transmission[int((index + 0.5) / len(case.image) * len(transmission))], image.shape)
            in_view = np.logical_or.accumulate(image > 0, axis=0)
            frames.append(make_frame(image, (truth < 255 * _SHADOW_TRANSMISSION) & in_view))
    return frames
