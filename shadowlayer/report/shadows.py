"""The report of `shadows`: the most shadowed frames, and every frame's share."""

from dataclasses import dataclass

import numpy as np
from PIL import Image

from shadowlayer.report.page import data_url, render
from shadowlayer.resampling import resize_plane
from shadowlayer.shadows.estimate import Shadows
from shadowlayer.shadows.frames import SCORE, TRANSMISSION
from shadowlayer.shadows.quality import FrameShadow

_SHOWN_FRAMES = 4
_WIDTH = 560
_OUTLINE = (255, 200, 60)
_TINT = (70, 130, 255)


@dataclass(frozen=True)
class _FrameFigure:
    measured: FrameShadow
    image: str
    overlay: str
    shadow_free: str


def render_shadow_report(shadows: Shadows) -> str:
    """Write the report of an estimate.

    Args:
        shadows: The estimate.

    Returns:
        An HTML page that needs no other file.
    """
    # The worst of each stretch, since neighbouring frames look alike.
    frames = shadows.measurements.frames
    stretches = np.array_split(np.arange(len(frames)), min(_SHOWN_FRAMES, len(frames)))
    worst = [
        max((frames[index] for index in stretch), key=lambda frame: frame.shadowed_percent) for stretch in stretches
    ]
    return render(
        "shadows.html",
        shadows=shadows,
        measured=shadows.measurements,
        figures=[_figure(shadows, frame) for frame in worst],
    )


def _figure(shadows: Shadows, measured: FrameShadow) -> _FrameFigure:
    index = measured.frame
    geometry = shadows.geometry
    low, high = shadows.grey_range
    height, width = (geometry.shape[axis] * geometry.grid.spacing[geometry.axes[axis]] for axis in (1, 2))
    shape = (int(np.clip(_WIDTH * height / width, _WIDTH / 6, 2 * _WIDTH)), _WIDTH)
    grey, restored = (
        255 * ((resize_plane(frame, shape).astype(np.float32) - low) / (high - low)).clip(0, 1)
        for frame in (shadows.voxels[index], shadows.shadow_free_frame(index))
    )
    loss = 0.55 * (1 - resize_plane(shadows.maps[index, TRANSMISSION], shape))[..., None]
    overlay = grey[..., None] * (1 - loss) + loss * _TINT
    inside = resize_plane(shadows.maps[index, SCORE], shape) > 0.5
    overlay[np.hypot(*np.gradient(inside.astype(np.float32))) > 0] = _OUTLINE
    return _FrameFigure(
        measured, *(data_url(Image.fromarray(part.astype(np.uint8)), "JPEG") for part in (grey, overlay, restored))
    )
