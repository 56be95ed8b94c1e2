"""Frames as every shadow method takes them, and what every method gives back.

A method takes float32 (frames, 1, 128, 128) from 0 to 1, and returns (frames, 3, 128, 128) from 0 to 1:

    0  transmission: the image over the image without shadows, so 1 is no shadow
    1  the image without shadows
    2  a score that is above one half in a shadow

This is also the ONNX signature of every shadow network, so its threshold travels inside it.
"""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from shadowlayer.errors import InputError
from shadowlayer.progress import Progress, silent
from shadowlayer.resampling import resize_volume

FRAME_SIZE = 128
TRANSMISSION, CLEAN, SCORE = range(3)

_LEAST_SPREAD = 0.05  # Of the greatest among a scan's frames. Set by eye.

Method = Callable[[np.ndarray], np.ndarray]


def is_blank(frames: np.ndarray) -> np.ndarray:
    """Find the frames that show nothing, as when the probe is lifted.

    Args:
        frames: (frames, depth, lateral), in any greys.

    Returns:
        `bool`, (frames,): whether the standard deviation of a frame's greys is far below that of the others.
    """
    spreads = frames.std(axis=(1, 2))
    return spreads <= _LEAST_SPREAD * spreads.max()


def unit_frames(voxels: np.ndarray, size: int = FRAME_SIZE) -> tuple[np.ndarray, float, float]:
    """Resize a scan's frames and scale their greys, as every method takes them.

    Args:
        voxels: (frames, depth, lateral), of any numeric type.
        size: The rows and the scan lines of each new frame.

    Returns:
        `float32`, (frames, size, size) from 0 to 1; then the grey values that became 0 and 1. Blank frames have no say
        in those.

    Raises:
        InputError: If the image is blank.
    """
    frames = resize_volume(voxels, (len(voxels), size, size)).astype(np.float32)
    shown = np.flatnonzero(~is_blank(frames))
    sample = shown[:: max(1, len(shown) // 16)]
    # Black is sought before the resizing, which averages the darkest speckle away and would deepen every shadow.
    low, high = (float(voxels[sample].min()), float(np.percentile(frames[sample], 99.9))) if sample.size else (0, 0)
    if not high > low:
        raise InputError("the image is blank")
    return np.clip((frames - low) / (high - low), 0, 1), low, high


def apply_method(frames: np.ndarray, method: Method, *, threads: int = 1, progress: Progress = silent) -> np.ndarray:
    """Apply a method frame by frame. For a 2D image, its answer is averaged with that for the mirror image.

    Args:
        frames: (frames, size, size), as `unit_frames` gives them.
        method: A shadow network, or one of `shadows.classical`.
        threads: How many frames are worked on at once.
        progress: Told after each frame.

    Returns:
        `float32`, (frames, 3, size, size).
    """
    if len(frames) == 1:
        return (method(frames[:, None]) + method(frames[:, None, :, ::-1].copy())[..., ::-1]) / 2
    maps = np.empty((len(frames), 3, *frames.shape[1:]), np.float32)
    with ThreadPoolExecutor(threads) as pool:
        for index, frame_maps in enumerate(pool.map(method, frames[:, None, None])):
            maps[index] = frame_maps[0]
            progress("Shadows", (index + 1) / len(frames))
    return maps


def centred_score(darkness: np.ndarray, threshold: float) -> np.ndarray:
    """Rescale the odds of a score so that its threshold becomes one half.

    Args:
        darkness: From 0 to 1, of any shape. A torch tensor works too.
        threshold: Between 0 and 1.

    Returns:
        The same shape, from 0 to 1 and in the same order.

    Example:
        >>> centred_score(np.array([0.0, 0.75, 1.0]), 0.75).tolist()
        [0.0, 0.5, 1.0]
    """
    return darkness * (1 - threshold) / (darkness * (1 - threshold) + (1 - darkness) * threshold)
