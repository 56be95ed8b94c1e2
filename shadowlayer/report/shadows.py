"""The reports of `shadows`: one that ranks the frames of a scan, and one that ranks several scans."""

import os
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from typing import Any
from urllib.parse import quote

import numpy as np
from PIL import Image

from shadowlayer.core.file_names import REPORT_FILE
from shadowlayer.report.page import data_url, render
from shadowlayer.resampling import resize_plane
from shadowlayer.shadows.estimate import Shadows
from shadowlayer.shadows.frames import SCORE, TRANSMISSION
from shadowlayer.shadows.quality import FrameShadow

RANKING_MARK = '<meta name="shadowlayer-shadows" content="ranking">'
"""What tells the page that ranks several scans from a file of the user's."""

# These were set by eye.
_RANKED_FRAMES = 10
_SHOWN_FRAMES = 4
_NEIGHBOURS_SHARE = 0.1  # Frames look alike within this share of a scan.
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
    frames = shadows.measurements.frames
    ranked = _ranked(frames)
    shown: list[FrameShadow] = []
    for frame in ranked if len(frames) > 1 else frames:
        if all(abs(frame.frame - other.frame) > _NEIGHBOURS_SHARE * len(frames) for other in shown):
            shown.append(frame)
    return render(
        "shadows.html",
        shadows=shadows,
        ranked=ranked,
        listed=_RANKED_FRAMES,
        empty_frames=sum(frame.is_empty for frame in frames),
        figures=[_figure(shadows, frame) for frame in shown[:_SHOWN_FRAMES]],
    )


def render_shadow_ranking(records: Mapping[str, Mapping[str, Any]], failed: Collection[str]) -> str:
    """Write the page that ranks the scans of an output folder, most shadowed first.

    Args:
        records: The `measurements.json` of each current result, by the name of its folder.
        failed: The names of the scans that have no current result.

    Returns:
        An HTML page, which belongs beside those folders.
    """
    return render(
        "shadow_ranking.html",
        mark=RANKING_MARK,
        ranked=sorted(records.items(), key=lambda item: -item[1]["shadowed_percent"]),
        estimators={(record["method"], str(record["model"])) for record in records.values()},
        rank_frames=lambda record: _ranked(FrameShadow(**frame) for frame in record["frames"]),
        failed=sorted(failed),
        report_of=lambda name: f"./{quote(os.fsencode(name))}/{REPORT_FILE}",
    )


def _ranked(frames: Iterable[FrameShadow]) -> list[FrameShadow]:
    """Worst first, without those that have no shadow or no image."""
    shadowed = (frame for frame in frames if frame.shadowed_percent and not frame.is_empty)
    return sorted(shadowed, key=lambda frame: -frame.shadowed_percent)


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
