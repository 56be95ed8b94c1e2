"""The black padding that exports put around a scan."""

import numpy as np

_BLACK_SHARE = 0.01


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
