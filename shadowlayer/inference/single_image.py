"""What a 2D image gets in place of neighbouring slices and a second view: more readings, and unbroken lines."""

import numpy as np

from shadowlayer.inference.signature import Predict
from shadowlayer.resampling import resize_plane

# Chosen by the boundary error in folds 0 and 2 of the hand-held images.
_DEPTH_SCALES = (1.0, 0.85, 1.2)
_STEP_ROWS = 3.0
"""The chance of a step between two scan lines falls by a factor of e for every so many rows."""
_JUMP = 1e-8
"""The least chance of any step."""
_TEMPERING = 0.7
"""The power of each scan line's likelihood. Neighbours see much the same pixels, so they are not independent."""


def predict_with_tta(slices: np.ndarray, predict: Predict) -> np.ndarray:
    """Average six readings of one slice: as it is and mirrored, at three scales of depth.

    Args:
        slices: `uint8`, (1, rows, lines).
        predict: Takes such slices of any size.

    Returns:
        (1, channels, rows, lines).
    """
    _, rows, lines = slices.shape
    readings = []
    for scale in _DEPTH_SCALES:
        scaled = resize_plane(slices[0], (round(rows * scale), lines))[None]
        pred = (predict(scaled) + predict(scaled[..., ::-1])[..., ::-1])[0] / 2
        readings.append([resize_plane(channel, (rows, lines)) for channel in pred])
    return np.mean(readings, axis=0)[None]


def hmm_smooth(depth_cdf: np.ndarray, contact: np.ndarray) -> np.ndarray:
    """Find each scan line's distribution given all the others, if a boundary mostly runs on and seldom jumps.

    This is the forward-backward pass of a hidden Markov chain.

    Args:
        depth_cdf: Cumulative distributions, (boundaries, rows, lines).
        contact: (lines,): a probability, by which each scan line counts.

    Returns:
        Cumulative distributions of the same shape.
    """
    probability = np.diff(depth_cdf, axis=1, prepend=0, append=1).clip(1e-5)
    likelihood = np.moveaxis(probability ** (_TEMPERING * contact), 2, 0)
    row = np.arange(likelihood.shape[2])
    transition = np.exp(-np.abs(row[:, None] - row) / _STEP_ROWS) + _JUMP
    posterior = likelihood.copy()
    for order in (np.s_[:], np.s_[::-1]):
        message = np.ones_like(likelihood[0])
        for own, belief in zip(likelihood[order], posterior[order], strict=True):
            belief *= message
            message = (message * own) @ transition
            message /= message.sum(axis=1, keepdims=True)
    cumulative = np.moveaxis(posterior, 0, 2).cumsum(axis=1)
    return cumulative[:, :-1] / cumulative[:, -1:]
