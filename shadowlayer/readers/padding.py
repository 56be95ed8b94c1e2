"""What lies around a scan in its file: black padding, a border, or the banner and menus of a screen."""

import numpy as np

from shadowlayer.readers.screening_network import COLUMNS, ROWS, logits_of, sampled_frames

_BLACK_SHARE = 0.01
"""Of the range of grey. Set by eye."""

# Set by eye, and checked on screens drawn around the hand-held images of fold 1.
_LAG = 3
_SAME_GREY_SHARE = 0.005
_SPECKLE_WEIGHT = 16.0

_CLEAR_MARGIN_LOGIT = -3.0
"""In 60 phantoms, no side without contact got a lower logit."""


def content_box(voxels: np.ndarray) -> tuple[slice, ...]:
    """Find the smallest box that leaves out only black.

    Args:
        voxels: An array with any number of axes.

    Returns:
        A slice for each axis. A blank array is left whole.

    Example:
        >>> content_box(np.pad(np.ones((2, 3)), 1))
        (slice(1, 3, None), slice(1, 4, None))
    """
    sample = voxels[tuple(slice(None, None, max(1, length // 32)) for length in voxels.shape)]
    low, high = np.percentile(sample, [0, 99.9]).tolist()
    black = low + _BLACK_SHARE * (high - low)
    box = []
    for axis, length in enumerate(voxels.shape):
        planes = np.moveaxis(voxels, axis, 0)
        if planes[0].max() > black and planes[-1].max() > black:
            box.append(slice(0, length))
        else:
            box.append(_span(planes.max(axis=tuple(range(1, voxels.ndim))) > black))
    return tuple(box)


def tissue_box(voxels: np.ndarray) -> tuple[slice, slice]:
    """Find the ultrasound image within its frames. No spacing is needed.

    The screening network says roughly where the image lies. Each edge that it puts inside the frame is then moved to
    the very line at which speckle begins. Gel, shadows and stretches without contact belong to the image.

    Args:
        voxels: Shape (frames, rows, columns). A few frames are looked at, and one box holds for all.

    Returns:
        The rows and the columns. They are the whole frame where nothing lies around the image.
    """
    frames = sampled_frames(voxels, 3)
    outer_rows, outer_columns = _inside_border(frames)
    frames = frames[:, outer_rows, outer_columns]
    logits = logits_of(frames).mean(axis=0)
    rough_rows = _rough_run(logits[ROWS], frames.shape[1])
    rough_columns = _rough_run(logits[COLUMNS], frames.shape[2])
    if rough_rows == slice(0, frames.shape[1]) and logits[COLUMNS].min() > _CLEAR_MARGIN_LOGIT:
        # With no other sign of a screen, a dark side is more likely a stretch without contact.
        return outer_rows, outer_columns
    rows = _refined(rough_rows, logits[ROWS], frames[:, :, rough_columns])
    columns = _refined(rough_columns, logits[COLUMNS], frames[:, rough_rows].swapaxes(1, 2))
    return _within(outer_rows, rows), _within(outer_columns, columns)


def drawn_share(frames: np.ndarray, tolerance: float) -> np.ndarray:
    """Measure how much of each row a program drew. Speckle changes along a row, and a screen's background does not.

    Args:
        frames: Shape (frames, rows, columns).
        tolerance: The greatest difference in grey that counts as none.

    Returns:
        Shape (rows,): the share of pixels that equal the one a few columns on.
    """
    values = frames.astype(np.float32)
    return (np.abs(values - np.roll(values, _LAG, axis=2)) <= tolerance).mean(axis=(0, 2))


def _inside_border(frames: np.ndarray) -> tuple[slice, slice]:
    """The rows and columns inside a border of one grey, which may be too thin for the network to see."""
    differs = (frames != frames[0, 0, 0]).any(axis=0)
    if differs[[0, -1]].any() or differs[:, [0, -1]].any():
        differs[:] = True
    return _span(differs.any(axis=1)), _span(differs.any(axis=0))


def _rough_run(logits: np.ndarray, length: int) -> slice:
    """The network's answer in lines of the frame. It cannot tell a margin of one of its own lines from none."""
    run = _best_run(logits)
    start = run.start if run.start > 1 else 0
    stop = run.stop if run.stop < len(logits) - 1 else len(logits)
    return slice(start * length // len(logits), -(-stop * length // len(logits)))


def _refined(rough: slice, logits: np.ndarray, frames: np.ndarray) -> slice:
    """Add the evidence of each row's speckle to the network's. An end at the edge of the frame stays there."""
    length = frames.shape[1]
    if rough == slice(0, length):
        return rough
    drawn = drawn_share(frames, _SAME_GREY_SHARE * (float(frames.max()) - float(frames.min())))
    prior = np.interp((np.arange(length) + 0.5) / length, (np.arange(len(logits)) + 0.5) / len(logits), logits)
    run = _best_run(prior + _SPECKLE_WEIGHT * (0.5 - drawn))
    return slice(run.start if rough.start else 0, run.stop if rough.stop < length else length)


def _best_run(log_odds: np.ndarray) -> slice:
    """The run of lines with the greatest sum, or all of them if no run of an eighth of them is more likely than not."""
    totals = np.append(0, np.cumsum(log_odds))
    stop = int(np.argmax(totals - np.minimum.accumulate(totals)))
    start = int(np.argmin(totals[: stop + 1]))
    return slice(start, stop) if 8 * (stop - start) > len(log_odds) else slice(0, len(log_odds))


def _span(is_lit: np.ndarray) -> slice:
    lit = np.flatnonzero(is_lit)
    return slice(int(lit[0]), int(lit[-1]) + 1) if len(lit) > 1 else slice(0, len(is_lit))


def _within(outer: slice, inner: slice) -> slice:
    return slice(outer.start + inner.start, outer.start + inner.stop)
