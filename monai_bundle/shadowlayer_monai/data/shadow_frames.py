"""The 2D images that shadow networks learn from: a user's folder, traced breast images, and simulations."""

import zlib
from collections.abc import Collection, Sequence
from pathlib import Path

import numpy as np
from scipy import ndimage

from shadowlayer import Networks
from shadowlayer.resampling import resize_plane
from shadowlayer.training_api import SCORE, apply_method, decode, unit_frames
from shadowlayer_monai.data.case_files import CaseFiles
from shadowlayer_monai.data.corpus import Folders
from shadowlayer_monai.data.datasets import list_labelled
from shadowlayer_monai.data.shadow_cases import list_traced_images, read_image
from shadowlayer_monai.data.volumes import load_volumes

Frame = dict[str, np.ndarray]
"""`image` and, if its shadows are labelled, `mask`: each `uint8` from 0 to 255, (`KEPT_SIZE`, `KEPT_SIZE`)."""

KEPT_SIZE = 176
"""Frames are kept a little above 128, so that a crop is not enlarged."""

_SLICES_PER_PHANTOM = 12
_SHADOW_TRANSMISSION = 0.75
"""A phantom is outlined where less of the echo is left. The rest is taught as clear, so this must catch ribs."""


class _TaughtFrame(Frame):
    """A frame whose mask a teacher drew."""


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
        A checksum of their images and masks. A teacher's masks are left out, since a few of their pixels differ from
        one CPU to another. The teacher is known by the run's starting weights.
    """
    planes = ([frame["image"]] if isinstance(frame, _TaughtFrame) else frame.values() for frame in frames)
    return str(zlib.crc32(b"".join(plane.tobytes() for own in planes for plane in own)))


def frame_of(case: CaseFiles) -> Frame:
    """Read an image and its shadows as a frame.

    Args:
        case: The image.

    Returns:
        The frame.
    """
    scan, mask = read_image(case)
    return make_frame(scan.voxels[0], mask)


def traced_frames(pictures_dir: Folders, tracings_dir: Folders, left_out_folds: Collection[int]) -> list[Frame]:
    """Read traced breast images to train on.

    Args:
        pictures_dir: As for `list_traced_sets`.
        tracings_dir: As for `list_traced_sets`.
        left_out_folds: The folds that are not read.

    Returns:
        Their frames, with a mask where the set has shadow outlines.
    """
    cases = list_traced_images(pictures_dir, tracings_dir)
    return [frame_of(case) for case in cases if case.fold not in left_out_folds]


def taught(frames: list[Frame], teacher: str | None) -> list[Frame]:
    """Let a trained model outline frames that have no label.

    Args:
        frames: The frames.
        teacher: A bundle whose shadow model outlines them, or None to leave them as they are.

    Returns:
        The frames, each with the shadows that the teacher finds.
    """
    if teacher is None:
        return frames
    network = Networks(teacher).shadows
    scores = (apply_method(unit_frames(frame["image"][None])[0], network)[0, SCORE] for frame in frames)
    return [
        _TaughtFrame(frame, mask=np.uint8(255) * (resize_plane(score, frame["image"].shape) > 0.5))
        for frame, score in zip(frames, scores, strict=True)
    ]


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


def even_frames(count: int) -> list[Frame]:
    """Simulate even tissue, such as a liver or a test object, which no real image that is trained on shows.

    Without these frames, a network learns that a featureless region under a bright line is the shadow of a bone.

    Args:
        count: How many to make. The same count gives the same frames.

    Returns:
        Frames of speckle that differ in grain, contrast and fading with depth, and have no shadow.
    """
    rng = np.random.default_rng(0)
    frames = []
    for _ in range(count):
        size = int(rng.integers(KEPT_SIZE, 3 * KEPT_SIZE))
        grain = rng.uniform(0.4, 1.5) * np.array([1, rng.uniform(1, 3)])
        echoes = np.hypot(*ndimage.gaussian_filter(rng.normal(size=(2, size, size)), (0, *grain)))
        depth = np.linspace(0, 1, size)[:, None]
        gain = 1 + rng.uniform(-0.4, 0.1) * depth + rng.uniform(0, 2) * (depth < rng.uniform(0, 0.05))
        pixels = gain * (echoes / echoes.mean()) ** rng.uniform(0.25, 0.9)
        frames.append(make_frame(pixels, np.zeros(pixels.shape, bool)))
    return frames
