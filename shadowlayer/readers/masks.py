"""Telling a mask or a label map from a scan. Data sets keep the two side by side."""

import numpy as np

_SAMPLED_VALUES = 200_000

# Set by eye. Speckle takes dozens of grey levels, and few of its pixels are nearly white.
_MAX_LABELS = 8
_MIN_PURE_SHARE = 0.85
_MIN_WHITE_SHARE = 0.6
_TOLERANCE = 0.1


def is_mask(array: np.ndarray) -> bool:
    """Tell whether an image has only a few values, or is black and white but for blurred or compressed edges.

    Args:
        array: Finite values, with two or three axes.

    Returns:
        Whether it is a mask or a label map. A blank image is one too.

    Example:
        >>> is_mask(np.eye(50)), is_mask(scan.voxels)
        (True, False)
    """
    long_axes = max(1, sum(length > 1 for length in array.shape))
    per_axis = round(_SAMPLED_VALUES ** (1 / long_axes))
    sample = array[tuple(slice(None, None, max(1, length // per_axis)) for length in array.shape)]
    values, counts = np.unique(sample, return_counts=True)
    if len(values) <= _MAX_LABELS:
        return True
    levels = values.astype(float) - values[0]
    levels /= levels[-1]
    pure_share = (counts[0] + counts[-1]) / sample.size
    white_share = counts[levels > 1 - _TOLERANCE].sum() / counts[levels > _TOLERANCE].sum()
    return bool(pure_share > _MIN_PURE_SHARE and white_share > _MIN_WHITE_SHARE)
