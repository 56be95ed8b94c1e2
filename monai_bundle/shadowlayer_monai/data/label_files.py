"""The outlines in `labels.json`, of fibroglandular tissue and of shadows alike."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from PIL import Image, ImageDraw


def fill_polygons(outline: Mapping[str, Any], shape: tuple[int, ...]) -> np.ndarray:
    """Turn an outline into a mask.

    Args:
        outline: Lists of `polygons` and of `holes`, whose points are [x, y] as fractions of the width and the height.
        shape: (rows, columns).

    Returns:
        True inside the polygons and outside the holes.
    """
    rows, columns = shape
    mask = Image.new("L", (columns, rows))
    for key, value in (("polygons", 1), ("holes", 0)):
        for polygon in outline.get(key, []):
            ImageDraw.Draw(mask).polygon([(x * columns, y * rows) for x, y in polygon], fill=value)
    return np.array(mask) > 0
