"""What a single picture gets in place of neighbouring slices and a second view: more readings, and unbroken lines."""

import numpy as np

from shadowlayer.inference.signature import Predict
from shadowlayer.resampling import resize_plane

_DEPTH_SCALES = (1.0, 0.85, 1.2)
_STEP_ROWS = 3.0
_JUMP = 1e-8
_TEMPER = 0.7
"""Neighbouring columns see much the same pixels, so each counts as less than a whole witness."""


def predict_with_tta(slices: np.ndarray, predict: Predict) -> np.ndarray:
    """The mean of six readings of one `uint8` slice: as it is and in the mirror, at three scales of depth."""
    _, rows, columns = slices.shape
    readings = []
    for scale in _DEPTH_SCALES:
        scaled = resize_plane(slices[0], (round(rows * scale), columns))[None]
        pred = (predict(scaled) + predict(scaled[..., ::-1])[..., ::-1])[0] / 2
        readings.append([resize_plane(channel, (rows, columns)) for channel in pred])
    return np.mean(readings, axis=0)[None]


def hmm_smooth(beneath: np.ndarray, contact: np.ndarray) -> np.ndarray:
    """Each column's distribution given all the others, if a boundary mostly runs on and seldom jumps.

    This is the forward-backward pass of a hidden Markov chain. `beneath` and the result are cumulative distributions,
    (boundaries, rows, columns). A column counts by its `contact`, a probability.
    """
    probability = np.diff(beneath, axis=1, prepend=0, append=1).clip(1e-5)
    seen = np.moveaxis(probability ** (_TEMPER * contact), 2, 0)
    row = np.arange(seen.shape[2])
    step = np.exp(-np.abs(row[:, None] - row) / _STEP_ROWS) + _JUMP
    belief = seen.copy()
    for order in (np.s_[:], np.s_[::-1]):
        message = np.ones_like(seen[0])
        for own, believed in zip(seen[order], belief[order], strict=True):
            believed *= message
            message = (message * own) @ step
            message /= message.sum(axis=1, keepdims=True)
    cumulative = np.moveaxis(belief, 0, 2).cumsum(axis=1)
    return cumulative[:, :-1] / cumulative[:, -1:]
