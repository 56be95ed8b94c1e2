"""What lies around a scan in its file: black padding, or the banner of a screen."""

import numpy as np

_BLACK_SHARE = 0.01
_LAG = 3


def content_box(voxels: np.ndarray) -> tuple[slice, ...]:
    """The smallest box that leaves out only black, along each axis of an array. A blank array is left whole."""
    sample = voxels[tuple(slice(None, None, max(1, length // 32)) for length in voxels.shape)]
    low, high = np.percentile(sample, [0, 99.9]).tolist()
    black = low + _BLACK_SHARE * (high - low)
    box = []
    for axis, length in enumerate(voxels.shape):
        planes = np.moveaxis(voxels, axis, 0)
        if planes[0].max() > black and planes[-1].max() > black:
            box.append(slice(0, length))
            continue
        lit = np.flatnonzero(planes.max(axis=tuple(range(1, voxels.ndim))) > black)
        box.append(slice(int(lit[0]), int(lit[-1]) + 1) if len(lit) > 1 else slice(0, length))
    return tuple(box)


def banner_rows(frame: np.ndarray) -> int:
    """The rows above the last blank one that lies over the picture: on a scanner's screen, they name the patient."""
    unit = (frame.astype(np.float32) - frame.min()) / (float(frame.max()) - float(frame.min()) or 1)
    ground = np.median(unit, axis=1, keepdims=True)
    is_blank = ((np.abs(unit - ground) <= _BLACK_SHARE) & (ground < 0.2)).mean(axis=1) > 0.9
    runs = np.flatnonzero(np.diff(~is_blank, prepend=False, append=False)).reshape(-1, 2)
    start = int(runs[np.diff(runs).argmax(), 0]) if len(runs) else 0
    return start if start < len(frame) / 3 else 0


def drawn_share(frames: np.ndarray, tolerance: float) -> np.ndarray:
    """Measure how much of each row was drawn by a program. Speckle changes along a row, and a screen's ground does not.

    Args:
        frames: Shape (frames, rows, columns).
        tolerance: The greatest difference in grey that counts as none.

    Returns:
        Shape (rows,): the share of pixels that equal the one `_LAG` columns on.
    """
    values = frames.astype(np.float32)
    return (np.abs(values[..., _LAG:] - values[..., :-_LAG]) <= tolerance).mean(axis=(0, 2))
