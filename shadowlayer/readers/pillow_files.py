"""PNG, JPEG and TIFF, through Pillow."""

import warnings
from pathlib import Path

import numpy as np
from PIL import ExifTags, Image, ImageSequence

from shadowlayer.core.geometry import FileGrid
from shadowlayer.errors import InputError
from shadowlayer.readers.decoded import Decoded, check_size

_EXIF_TOP = {3: (1, True), 4: (1, True), 5: (0, False), 6: (0, False), 7: (0, True), 8: (0, True)}
_MAX_PIXELS = 64_000_000


def decode_picture(path: Path) -> Decoded:
    """A picture, an animated PNG or the pages of a TIFF. Dots per inch describe paper, so there is no spacing."""
    # Given a path, Pillow maps an uncompressed TIFF into memory, and scrambles it if it has an orientation tag.
    with (
        warnings.catch_warnings(action="ignore"),
        path.open("rb") as file,
        Image.open(file, formats=["PNG", "JPEG", "TIFF"]) as image,
    ):
        if image.width * image.height > _MAX_PIXELS:
            raise InputError(f"its size, {image.width} x {image.height}, is above the limit of {_MAX_PIXELS:,} pixels")
        pages = getattr(image, "n_frames", 1) if image.format in ("TIFF", "PNG") else 1
        is_clip = pages > 1 and image.format == "PNG"
        check_size((*image.size, pages))
        if pages > 1:
            array, top = np.stack([_grey(page) for page in ImageSequence.Iterator(image)]), None
        else:
            # Pillow turns a TIFF upright as it loads and then drops the tag, so read the tag second.
            array = _grey(image)
            top = _EXIF_TOP.get(image.getexif().get(ExifTags.Base.Orientation, 1), (1, False))
    grid = FileGrid.upright(array.shape[::-1], (1.0,) * array.ndim)
    return Decoded(array, grid, None, top, is_clip, states_grid=False)


def _grey(image: Image.Image) -> np.ndarray:
    return np.asarray(image if image.mode[0] in "IF" else image.convert("L"))
