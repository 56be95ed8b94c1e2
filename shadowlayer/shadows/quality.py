"""How much of each frame is shadowed, and how deeply: figures to rank or reject frames by."""

from dataclasses import dataclass

import numpy as np

from shadowlayer.shadows.frames import SCORE, TRANSMISSION, is_blank

_BLACK = 0.02  # A pixel this dark may lie outside the field of view. Set by eye.


@dataclass(frozen=True)
class FrameShadow:
    """The shadows of one frame.

    Attributes:
        frame: Its index, from 0.
        shadowed_percent: The share of the field of view that is in shadow.
        strength: The mean of 1 - transmission in those shadows, from 0 to 1; None without any.
        is_empty: Whether it is blank, as when the probe is lifted. Its figures then mean nothing.
    """

    frame: int
    shadowed_percent: float
    strength: float | None
    is_empty: bool = False


@dataclass(frozen=True)
class ShadowMeasurements:
    """The shadows of a whole scan.

    Attributes:
        shadowed_percent: As in `FrameShadow`, over all frames that are not empty.
        strength: Likewise.
        frames: The figures of each frame.
    """

    shadowed_percent: float
    strength: float | None
    frames: tuple[FrameShadow, ...]


def measure_shadows(frames: np.ndarray, maps: np.ndarray) -> ShadowMeasurements:
    """Measure the area and the strength of shadows.

    Args:
        frames: (frames, size, size) from 0 to 1: what a method was given.
        maps: (frames, 3, size, size): what it returned.

    Returns:
        The figures of the scan and of each frame.
    """
    shadow = maps[:, SCORE] > 0.5
    areas = shadow.sum(axis=(1, 2))
    losses = ((1 - maps[:, TRANSMISSION]) * shadow).sum(axis=(1, 2))
    fields = _between_ends((frames > _BLACK) | shadow).sum(axis=(1, 2))

    def figures(area: float, loss: float, field: float) -> tuple[float, float | None]:
        shadowed_percent = round(float(100 * area / max(field, 1)), 2)
        strength = round(float(loss / area), 3) if area else None
        return shadowed_percent, strength

    sums = np.column_stack([areas, losses, fields])
    is_empty = is_blank(frames)
    each = tuple(FrameShadow(index, *figures(*row), bool(is_empty[index])) for index, row in enumerate(sums))
    return ShadowMeasurements(*figures(*sums[~is_empty].sum(axis=0)), each)


def _between_ends(seen: np.ndarray) -> np.ndarray:
    """The field of view: in each row, from the first pixel seen to the last. Fluid is in it; margins are not."""
    return np.logical_or.accumulate(seen, axis=2) & np.logical_or.accumulate(seen[..., ::-1], axis=2)[..., ::-1]
