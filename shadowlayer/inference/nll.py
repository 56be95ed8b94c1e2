"""A boundary's depth distributions as they are stored, -log p in `uint8`, and reading a depth from them."""

import numpy as np

STEPS_PER_NAT = 20
LIMIT_NATS = 10
NATS = np.minimum(np.arange(256) / STEPS_PER_NAT, LIMIT_NATS).astype(np.float32)
"""What each stored value stands for."""

_SEARCH_ROWS = np.arange(-10, 11)[:, None]


def encoded(probability: np.ndarray) -> np.ndarray:
    return np.rint(-STEPS_PER_NAT * np.log(probability.clip(np.float32(np.exp(-LIMIT_NATS)), 1)))


def likeliest_mm(
    depth_nll: np.ndarray,
    columns: np.ndarray,
    expected_mm: np.ndarray,
    leeway_mm: np.ndarray,
    *,
    row_mm: float,
    power: np.ndarray | float = 1.0,
    below_nats: np.ndarray | float = LIMIT_NATS,
) -> np.ndarray:
    """The mean of the evidence, raised to `power`, times a normal distribution about the expected depth.

    `evidence` is (sweep, depth, lateral), and `columns` a mask. The other arrays have a value for each of its columns.
    """
    (frame, column), (_, count, width) = np.nonzero(columns), depth_nll.shape
    middle = np.rint(expected_mm / row_mm).astype(int)
    rows = middle + _SEARCH_ROWS
    stored = depth_nll.take(frame * count * width + column + rows.clip(0, count - 1) * width)
    nats = np.where(rows < count, NATS.take(stored), below_nats)
    offset_mm = (_SEARCH_ROWS * row_mm).astype(np.float32) + (middle * row_mm - expected_mm).astype(np.float32)
    cost = 0.5 * (offset_mm / leeway_mm) ** 2 + power * nats
    weight = np.exp(np.maximum(cost.min(axis=0) - cost, -30))
    return (expected_mm + (weight * offset_mm).sum(axis=0) / weight.sum(axis=0)).clip(0, count * row_mm)
