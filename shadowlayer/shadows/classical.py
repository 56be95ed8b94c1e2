"""The two methods without training that Yasutomi et al. compare with. Both take scan lines to run straight down."""

import numpy as np
from scipy import ndimage

from shadowlayer.errors import ShadowLayerError
from shadowlayer.shadows.frames import centred_score

RANDOM_WALK_THRESHOLD = 0.751
"""Of 1 - confidence. `benchmarks/shadow_tables.py` chooses it on validation frames."""

# These were set by eye.
_RUPTURE_ROWS = 5  # How many rows on each side of a depth are compared.
_CLOSING = np.ones((1, 5), bool)  # It closes gaps of a few scan lines in a shadow.


def geometric(frames: np.ndarray) -> np.ndarray:
    """Mark all under each scan line's last rupture in brightness as shadow (Hellier et al. 2010, in Hu's variant).

    Args:
        frames: `float32`, (frames, 1, depth, lateral), from 0 to 1.

    Returns:
        (frames, 3, depth, lateral): the maps that `shadows.frames` describes.
    """
    shadow = np.array([_under_last_rupture(frame) for frame in frames[:, 0]], np.float32)[:, None]
    return np.concatenate([1 - shadow, frames, shadow], axis=1)


def rupture_scores(frame: np.ndarray, rows: int = _RUPTURE_ROWS) -> np.ndarray:
    """Score how abruptly the brightness changes down each scan line.

    At depth i the score is the sum over k of (a - b) log2(a / b), with a = I(i - k) and b = I(i + k).

    Args:
        frame: (depth, lateral), from 0 to 1.
        rows: The largest k.

    Returns:
        (depth, lateral), from 0 up.
    """
    padded = np.pad(frame + 1 / 255, ((rows, rows), (0, 0)), mode="edge")
    pairs = [(padded[rows - k :][: len(frame)], padded[rows + k :][: len(frame)]) for k in range(1, rows + 1)]
    return np.sum([(above - below) * np.log2(above / below) for above, below in pairs], axis=0)


def _under_last_rupture(frame: np.ndarray) -> np.ndarray:
    scores = rupture_scores(frame)
    ruptures = scores > otsu_threshold(scores)
    at_or_above_last = np.logical_or.accumulate(ruptures[::-1], axis=0)[::-1]
    return ndimage.grey_closing(~at_or_above_last & ruptures.any(axis=0), footprint=_CLOSING)


def otsu_threshold(values: np.ndarray) -> float:
    """Find the split with the most variance between its two classes.

    Args:
        values: Of any shape.

    Returns:
        The largest value of the lower class.

    Example:
        >>> otsu_threshold(np.array([1, 2, 3, 10, 11]))
        3.0
    """
    ordered = np.sort(values, axis=None).astype(float)
    below = np.arange(1, len(ordered))
    between = np.cumsum(ordered - ordered.mean())[:-1] ** 2 / (below * (len(ordered) - below))
    return float(ordered[between.argmax()])


def random_walk(frames: np.ndarray, threshold: float = RANDOM_WALK_THRESHOLD) -> np.ndarray:
    """Take the chance that a random walk reaches the probe as each pixel's transmission (Karamalis et al. 2012).

    Args:
        frames: `float32`, (frames, 1, depth, lateral), from 0 to 1.
        threshold: Above this, 1 - confidence is shadow.

    Returns:
        (frames, 3, depth, lateral): the maps that `shadows.frames` describes.

    Raises:
        ShadowLayerError: If MONAI is not installed.
    """
    try:
        from monai.transforms import UltrasoundConfidenceMapTransform
    except ImportError as error:
        raise ShadowLayerError('the random walk needs MONAI: in the checkout, run pip install ".[train]"') from error
    transform = UltrasoundConfidenceMapTransform(alpha=2.0, beta=90.0, gamma=0.05)
    # One frame at a time, because MONAI would average a stack. It cannot scale a blank frame, which has no shadow.
    maps = [
        np.asarray(transform(frame)).reshape(frame.shape) if np.ptp(frame) else np.ones_like(frame) for frame in frames
    ]
    confidence = np.array(maps, np.float32).clip(0, 1)
    return np.concatenate([confidence, frames, centred_score(1 - confidence, threshold)], axis=1)
