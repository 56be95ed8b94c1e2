"""A boundary's depth distributions as they are stored, -log p in `uint8`, and reading a depth from them."""

import numpy as np

STEPS_PER_NAT = 20
LIMIT_NATS = 10
NATS = np.minimum(np.arange(256) / STEPS_PER_NAT, LIMIT_NATS).astype(np.float32)
"""What each stored value stands for."""

_SEARCH_ROWS = np.arange(-10, 11)[:, None]


def encoded(probability: np.ndarray) -> np.ndarray:
    """Turn probabilities into their stored form.

    Args:
        probability: Of any shape.

    Returns:
        Whole numbers from 0 to 200, which index `NATS`.
    """
    return np.rint(-STEPS_PER_NAT * np.log(probability.clip(np.float32(np.exp(-LIMIT_NATS)), 1)))


def likeliest_mm(
    depth_nll: np.ndarray,
    lines: np.ndarray,
    expected_mm: np.ndarray,
    leeway_mm: np.ndarray,
    *,
    row_mm: float,
    power: np.ndarray | float = 1.0,
    below_nats: np.ndarray | float = LIMIT_NATS,
) -> np.ndarray:
    """Find the posterior mean of a boundary's depth: the network's distribution times a normal prior.

    Args:
        depth_nll: (sweep, depth, lateral), of one boundary.
        lines: (sweep, lateral): a mask of the scan lines to solve. The other arrays have a value for each of them.
        expected_mm: The mean of the prior.
        leeway_mm: Its standard deviation.
        row_mm: The height of a row.
        power: The power to which the network's distribution is raised.
        below_nats: The cost of lying below the scan.

    Returns:
        The depth of each of those scan lines.
    """
    frame, line = np.nonzero(lines)
    _, count, width = depth_nll.shape
    middle = np.rint(expected_mm / row_mm).astype(int)
    rows = middle + _SEARCH_ROWS
    stored = depth_nll.take(frame * count * width + line + rows.clip(0, count - 1) * width)
    nats = np.where(rows < count, NATS.take(stored), below_nats)
    offset_mm = (_SEARCH_ROWS * row_mm).astype(np.float32) + (middle * row_mm - expected_mm).astype(np.float32)
    cost = 0.5 * (offset_mm / leeway_mm) ** 2 + power * nats
    weight = np.exp(np.maximum(cost.min(axis=0) - cost, -30))
    return (expected_mm + (weight * offset_mm).sum(axis=0) / weight.sum(axis=0)).clip(0, count * row_mm)
