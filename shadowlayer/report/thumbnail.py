"""One small slice with its boundaries, for the cohort's contact sheet."""

import io

import numpy as np
from PIL import Image, ImageDraw

from shadowlayer.core.labels import Layer
from shadowlayer.layers.result import Result
from shadowlayer.report.overlays import PALETTES, palette_image, preview_overlays
from shadowlayer.resampling import resize_plane

# Set by eye.
_LARGEST = (140, 300)
_OVERSAMPLING = 2  # Pillow's lines have no anti-aliasing.
_LINE_PIXELS = 3
_JPEG_QUALITY = 65


def render_thumbnail(result: Result) -> bytes:
    """Draw the middle axial slice, with its boundaries and any paint.

    Args:
        result: The result, with any corrections.

    Returns:
        A JPEG of true proportions, at most 300 pixels wide and 140 high.
    """
    scan = result.scan
    axial = [preview for preview in scan.previews if not preview.sagittal]
    preview = axial[len(axial) // 2]
    pixels_per_mm = _OVERSAMPLING * min(_LARGEST / scan.extent_mm[1:])
    rows, columns = np.rint(scan.extent_mm[1:] * pixels_per_mm).astype(int).tolist()
    image = Image.fromarray(resize_plane(preview.image, (rows, columns))).convert("RGBA")
    if result.corrections.paint and "paint" in (overlays := preview_overlays(result, preview, (rows, columns))):
        image.alpha_composite(palette_image(overlays["paint"], PALETTES["paint"]).convert("RGBA"))

    draw = ImageDraw.Draw(image)
    along_mm = (np.arange(scan.image.shape[2]) + 0.5) * scan.spacing_mm[2]
    boundaries = zip(Layer, result.surfaces.depth_mm, result.surfaces.in_view, strict=False)
    for layer, depth_mm, in_view in boundaries:
        points = pixels_per_mm * np.column_stack([along_mm, preview.line_of(depth_mm)])
        for start, stop in runs_of(preview.line_of(in_view)):
            draw.line(points[start:stop].ravel().tolist(), layer.colour, _LINE_PIXELS)
    buffer = io.BytesIO()
    image.convert("RGB").reduce(_OVERSAMPLING).save(buffer, "JPEG", quality=_JPEG_QUALITY, optimize=True)
    return buffer.getvalue()


def runs_of(is_shown: np.ndarray) -> np.ndarray:
    """Find the stretches of a line that are drawn.

    Args:
        is_shown: `bool`, (n,).

    Returns:
        (stretches, 2): the first index of each, and the one after its last.
    """
    return np.flatnonzero(np.diff(is_shown, prepend=False, append=False)).reshape(-1, 2)
