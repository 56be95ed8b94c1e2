"""The frames that shadow networks learn from: a user's folder, traced breast pictures, and phantoms."""

import json
import zlib
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from shadowlayer import Networks, estimate_shadows, read
from shadowlayer.cohort.user_tables import CaseMetadata, facts_of
from shadowlayer.core.scan import Scan
from shadowlayer.errors import InputError, naming
from shadowlayer.readers.formats import decode
from shadowlayer.readers.names import scan_name, scans_in
from shadowlayer.resampling import resize_plane
from shadowlayer.shadows.frames import unit_frames
from shadowlayer_monai.data.datasets import list_labelled
from shadowlayer_monai.data.label_files import fill_polygons
from shadowlayer_monai.data.layouts import labels_by_name
from shadowlayer_monai.data.tracings import Tracing
from shadowlayer_monai.data.volumes import load_volumes
from shadowlayer_monai.exits import errors_as_exit

KEPT_SIZE = 176
"""Frames are kept a little above 128, so that a crop is not blown up."""

_FOLDS = 5
_PHANTOM_SLICES = 12
_PHANTOM_SHADOW = 0.45


@dataclass(frozen=True, eq=False)
class Frame:
    """A `uint8` image of `KEPT_SIZE`, and its shadows from 0 to 255, or None if it has no label."""

    image: np.ndarray
    mask: np.ndarray | None

    @classmethod
    def of(cls, pixels: np.ndarray, mask: np.ndarray | None) -> "Frame":
        image = np.rint(255 * unit_frames(pixels[None], KEPT_SIZE)[0][0]).astype(np.uint8)
        return cls(image, None if mask is None else resize_plane(mask * np.uint8(255), image.shape))


@dataclass(frozen=True, eq=False)
class Picture:
    """A picture's file, and its label: polygons, a mask's file, or None."""

    file: Path
    patient: str
    fold: int
    label: dict[str, Any] | Path | None

    def read(self) -> tuple[Scan, np.ndarray | None]:
        """The picture, and where it is shadowed."""
        with naming(self.file):
            scan = read(self.file)
            if not scan.is_2d:
                raise InputError("it has several frames; training takes single pictures")
            if not isinstance(self.label, Path):
                return scan, None if self.label is None else fill_polygons(self.label, scan.voxels.shape[1:])
            mask = decode(self.label)
            if mask.grid.size != scan.geometry.grid.size:
                raise InputError("its mask has another size")
            return scan, scan.geometry.beam_view(mask.array)[0] > 0

    @cached_property
    def frame(self) -> Frame:
        scan, mask = self.read()
        return Frame.of(scan.voxels[0], mask)


@errors_as_exit()
def list_pictures(dataset_dir: str | Path | None) -> list[Picture]:
    """The pictures in a folder or in its `images/`, with labels from `masks/` or `labels.json` where there are any."""
    if dataset_dir is None:
        return []
    folder = Path(dataset_dir)
    files = scans_in(folder / "images" if (folder / "images").is_dir() else folder)
    if not files:
        raise InputError(f"there are no pictures in {folder} or in its images/")
    names = [scan_name(file) for file in files]
    masks = labels_by_name(folder / "masks", names)
    if masks and masks.keys().isdisjoint(names):
        raise InputError(f"no file in {folder / 'masks'} has the name of a picture, such as {names[0]!r}")
    labels, patients = _outlines(folder / "labels.json") | masks, _patients(folder / "cases.csv", names)
    return [Picture(file, *patients[name], labels.get(name)) for name, file in zip(names, files, strict=True)]


def _outlines(file: Path) -> dict[str, Any]:
    try:
        entries = json.loads(file.read_bytes()) if file.exists() else {}
        return {name: entry.get("shadows") for name, entry in entries.items()}
    except (OSError, ValueError, AttributeError) as error:
        raise InputError(f'{file} is not JSON like {{NAME: {{"shadows": {{"polygons": [...]}}}}}}: {error}') from error


def _patients(table: Path, names: Sequence[str]) -> dict[str, tuple[str, int]]:
    """Each picture's patient and fold. By default each picture is a patient, and patients are dealt into folds."""
    rows = facts_of(names, table, useful=("patient", "fold")) if table.exists() else [CaseMetadata("", {})] * len(names)
    patients = [facts.text("patient") or name for name, facts in zip(names, rows, strict=True)]
    dealt = {patient: index % _FOLDS for index, patient in enumerate(sorted(set(patients), key=_shuffled))}
    folds: dict[str, int] = {}
    for patient, facts in zip(patients, rows, strict=True):
        fold = facts.fold if "fold" in facts.cells else dealt[patient]
        if fold is None or folds.setdefault(patient, fold) != fold:
            raise InputError(f"{facts.where}: every picture of {patient!r} needs the same whole number as its fold")
    return {name: (patient, folds[patient]) for name, patient in zip(names, patients, strict=True)}


def _shuffled(patient: str) -> int:
    return zlib.crc32(patient.encode(errors="replace"))


def traced_pictures(tracings: Sequence[Tracing]) -> list[Picture]:
    return [Picture(item.picture, item.picture.stem, item.fold, item.labels.get("shadows")) for item in tracings]


@errors_as_exit()
def training_frames(
    pictures: Sequence[Picture], left_out_folds: Collection[int], most_labels: int | None = None
) -> list[Frame]:
    """The frames of the other folds. With `most_labels`, labels are kept patient by patient up to that number."""
    kept = sorted((p for p in pictures if p.fold not in left_out_folds), key=lambda p: _shuffled(p.patient))
    surplus = (
        set() if most_labels is None else set([picture for picture in kept if picture.label is not None][most_labels:])
    )
    return [replace(picture.frame, mask=None) if picture in surplus else picture.frame for picture in kept]


def having_labels(frames: Sequence[Frame], wanted: bool) -> list[Frame]:
    return [frame for frame in frames if (frame.mask is not None) == wanted]


@errors_as_exit()
def outlined_by(teacher: str | None, frames: Sequence[Frame]) -> list[Frame]:
    """The frames with the shadows that the bundle `teacher` finds in them, or as they are without one."""
    if teacher is None:
        return list(frames)
    networks = Networks(teacher)
    scans = (Scan.from_array(frame.image[None], (1, 1, 1)) for frame in frames)
    return [Frame(scan.voxels[0], 255 * estimate_shadows(scan, bundle=networks).mask()[0]) for scan in scans]


def fingerprint(frames: Sequence[Frame]) -> str:
    """Tells a checkpoint of these frames from one of any others."""
    return str(zlib.crc32(b"".join(p.tobytes() for f in frames for p in (f.image, f.mask) if p is not None)))


@errors_as_exit()
def frames_of_folds(pictures: Sequence[Picture], folds: Collection[int]) -> list[Frame]:
    return [picture.frame for picture in pictures if picture.fold in folds]


@errors_as_exit()
def phantom_frames(phantoms_dir: str | Path | None, cache_dir: str | Path) -> list[Frame]:
    """Axial slices as `parse` shows them to the network, labelled where under 45% of the echo is left."""
    frames = []
    for folder, case in zip(
        [c.files[0].parent for c in list_labelled(phantoms_dir)], load_volumes(phantoms_dir, cache_dir), strict=True
    ):
        transmission = decode(folder / "transmission.nrrd").array
        for share in (np.arange(_PHANTOM_SLICES) + 0.5) / _PHANTOM_SLICES:
            index = int(share * len(case.image))
            truth = resize_plane(
                transmission[int((index + 0.5) / len(case.image) * len(transmission))], case.image.shape[1:]
            )
            in_view = np.logical_or.accumulate(case.image[index] > 0, axis=0)
            frames.append(Frame.of(case.image[index], (truth < 255 * _PHANTOM_SHADOW) & in_view))
    return frames
