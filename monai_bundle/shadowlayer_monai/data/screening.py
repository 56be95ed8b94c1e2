"""The images that the screening network learns from, shrunk and held in memory."""

import csv
import hashlib
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image

from shadowlayer.phantom import make_phantom
from shadowlayer.resampling import resize_plane
from shadowlayer.training_api import drawn_share
from shadowlayer_monai.data.screening_negatives import not_ultrasound, other_ultrasound, rearranged

WHOLE_BREAST_PIXEL_MM = (0.21, 0.5)
"""The row and column spacing of the public whole-breast sweep, which its files do not state."""

ASSUMED_SIZE_MM = 40.0
"""The geometric mean of depth and width that is given to an image of unknown scale, so that it looks hand-held."""

_FINEST_MM = 0.2


@dataclass(frozen=True, eq=False)
class SourceImage:
    """An upright image with nothing around it.

    Attributes:
        pixels: `uint8`, shape (depth, lateral).
        pixel_mm: The spacing of its rows and of its columns.
        is_breast: Whether it shows a breast, real or simulated, with its skin.
        is_ultrasound: If not, it has no top and no right polarity.
    """

    pixels: np.ndarray
    pixel_mm: tuple[float, float]
    is_breast: bool = False
    is_ultrasound: bool = True


def hand_held_images(folder: str | None, held_out_folds: Collection[int]) -> list[SourceImage]:
    """Load hand-held breast images.

    Args:
        folder: Holds `images/NAME.png`, and `cases.csv` with `name`, `fold` and `pixel_mm`. `None` gives no images.
        held_out_folds: The folds to leave out.

    Returns:
        The images of the other folds.
    """
    if folder is None:
        return []
    with Path(folder, "cases.csv").open(encoding="utf-8") as file:
        cases = [case for case in csv.DictReader(file) if int(case["fold"]) not in held_out_folds]
    return [
        _shrunk(_grey(Path(folder, "images", case["name"] + ".png")), (float(case["pixel_mm"]),) * 2, is_breast=True)
        for case in cases
    ]


def whole_breast_images(folder: str | None) -> list[SourceImage]:
    """Load the slices of the public whole-breast sweep.

    Args:
        folder: Holds `images/`. `None` gives no images.

    Returns:
        Every slice.
    """
    files = sorted(Path(folder, "images").iterdir()) if folder else []
    return [_shrunk(_grey(file), WHOLE_BREAST_PIXEL_MM, is_breast=True) for file in files]


def organ_images(folder: str | None, most: int = 600) -> list[SourceImage]:
    """Load ultrasound of another organ. Any screen around it is cut away, so that the screen cannot betray the organ.

    Args:
        folder: Holds the images. `None` gives none.
        most: How many to take at most, evenly spread.

    Returns:
        The images, at an assumed scale.
    """
    files = sorted(Path(folder).iterdir()) if folder else []
    return [_unscaled(without_screen(_grey(file))) for file in files[:: 1 + len(files) // most]]


def phantom_images(seeds: Iterable[int], presets: Sequence[str]) -> list[SourceImage]:
    """Simulate whole-breast slices, 35 to 60 mm deep.

    Args:
        seeds: One phantom is made of each, and gives three slices.
        presets: The scanner presets, which take turns.

    Returns:
        The slices.
    """
    images = []
    for seed in seeds:
        depth_mm = np.random.default_rng(seed).choice([35.0, 40.0, 50.0, 50.0, 60.0])
        extent_mm = (150.0, depth_mm, 170.0)
        # Gel is added later, since a view that is cut below the top must have lost its skin.
        preset = presets[seed % len(presets)]
        scan = make_phantom(seed, shape=(3, 220, 400), extent_mm=extent_mm, look=preset, lotion_mm=0.0).scan
        images += [_shrunk(frame, (depth_mm / 220, 170 / 400), is_breast=True) for frame in scan.voxels]
    return images


def drawn_ultrasound(
    count: int, seed: int, shallow: Sequence[SourceImage], organs: Sequence[SourceImage]
) -> list[SourceImage]:
    """Make ultrasound that is no breast: drawn shapes, tilted tissue and other organs under skin, a third of each.

    Args:
        count: How many images.
        seed: Decides them all.
        shallow: Images from a linear probe, which lend their skin, their speckle and the tissue to be tilted.
        organs: Images of other organs. Without any, tilted tissue takes their place.

    Returns:
        The images, at an assumed scale.
    """
    rng = np.random.default_rng(seed)
    images = []
    for number in range(count):
        cover = shallow[int(rng.integers(len(shallow)))].pixels
        bodies = (None, shallow, organs or shallow)[number % 3]
        if bodies:
            body = bodies[int(rng.integers(len(bodies)))]
            drawn = rearranged(rng, cover, body.pixels, is_breast=body.is_breast)
        else:
            drawn = other_ultrasound(rng, cover)
        images.append(_unscaled(_as_bytes(drawn)))
    return images


def drawn_other_images(count: int, seed: int) -> list[SourceImage]:
    """Draw images that are no ultrasound.

    Args:
        count: How many.
        seed: Decides them all.

    Returns:
        The images, at an assumed scale.
    """
    rng = np.random.default_rng(seed)
    return [_unscaled(_as_bytes(not_ultrasound(rng)), is_ultrasound=False) for _ in range(count)]


def fingerprint(groups: Iterable[Sequence[SourceImage]]) -> str:
    """Return a digest of these images, by which a resumed run knows that its data are the same.

    Args:
        groups: Lists of images. Only their pixels and their order count.

    Returns:
        A SHA-256, in hexadecimal digits.
    """
    return hashlib.sha256(b"".join(image.pixels.tobytes() for images in groups for image in images)).hexdigest()


def without_screen(pixels: np.ndarray) -> np.ndarray:
    """Cut an image down to its longest run of speckled columns, and then of speckled rows.

    This is rough, and also drops dark tissue. It does for images that only have to show an organ.

    Args:
        pixels: `uint8`, shape (rows, columns).

    Returns:
        A part of the image.
    """
    for _ in range(2):
        pixels = pixels.T
        speckled = 1 - drawn_share(pixels[None], tolerance=0)
        runs = np.flatnonzero(np.diff(speckled > 0.4 * speckled.max(), prepend=False, append=False)).reshape(-1, 2)
        start, stop = runs[np.diff(runs).argmax()]
        pixels = pixels[start:stop]
    return pixels


def _grey(file: Path) -> np.ndarray:
    with Image.open(file) as image:
        return np.asarray(image.convert("L"))


def _as_bytes(image: np.ndarray) -> np.ndarray:
    return (255 * (image - image.min()) / (np.ptp(image) or 1)).astype(np.uint8)


def _unscaled(pixels: np.ndarray, *, is_ultrasound: bool = True) -> SourceImage:
    return _shrunk(pixels, (ASSUMED_SIZE_MM / pixels.size**0.5,) * 2, is_ultrasound=is_ultrasound)


def _shrunk(pixels: np.ndarray, pixel_mm: tuple[float, ...], **kind: bool) -> SourceImage:
    extent_mm = np.multiply(pixels.shape, pixel_mm)
    shape = np.rint(extent_mm / np.maximum(pixel_mm, _FINEST_MM)).astype(int)
    return SourceImage(resize_plane(pixels, tuple(shape)), tuple((extent_mm / shape).tolist()), **kind)
