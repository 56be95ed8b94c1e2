"""The statistics of the cohort's page."""

from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import correlation

import numpy as np

FEWEST_GROUPS = 3
"""With fewer breasts or subjects than this, no statistic is given."""


@dataclass(frozen=True)
class Estimate:
    """A figure with a range around it.

    Attributes:
        value: The figure.
        low: The lower end.
        high: The upper end.
        count: How many groups or pairs it rests on.
    """

    value: float
    low: float
    high: float
    count: int


def intraclass_correlation(groups: Sequence[Sequence[float]]) -> Estimate | None:
    """Estimate ICC(1,1): one-way random effects, absolute agreement of single measurements.

    It is (F - 1) / (F - 1 + k), where F is the mean square between the groups over that within them, and k is the
    groups' size, or (N - sum(n²) / N) / (groups - 1) where their sizes n differ.

    Args:
        groups: The measurements of each target. Groups of one are passed over.

    Returns:
        The ICC with its 95% confidence interval from the F distribution. None with too few groups or no variance.
    """
    groups = [group for group in groups if len(group) > 1]
    if len(groups) < FEWEST_GROUPS:
        return None
    values = np.concatenate(groups, dtype=float)
    if not np.ptp(values):
        return None
    from scipy.special import fdtri  # Parsing one scan does without SciPy.

    sizes = np.array([len(group) for group in groups])
    means = np.array([sum(group) for group in groups]) / sizes
    between_df = len(groups) - 1
    within_df = len(values) - len(groups)
    between = sizes @ (means - values.mean()) ** 2 / between_df
    within = np.sum((values - np.repeat(means, sizes)) ** 2) / within_df
    size = (len(values) - sizes @ sizes / len(values)) / between_df
    scaled = between / np.array([1, *fdtri(between_df, within_df, [0.975, 0.025])])
    value, low, high = ((scaled - within) / (scaled + (size - 1) * within)).tolist()
    return Estimate(value, low, high, len(groups))


def limits_of_agreement(pairs: Sequence[tuple[float, float]]) -> Estimate | None:
    """Compare two measurements as Bland and Altman do.

    Args:
        pairs: The first and the second measurement of each target.

    Returns:
        The mean of the first less the second, and 1.96 standard deviations to either side. None with too few pairs.
    """
    if len(pairs) < FEWEST_GROUPS:
        return None
    differences = np.subtract(*np.transpose(pairs))
    bias = float(differences.mean())
    reach = 1.96 * float(differences.std(ddof=1))
    return Estimate(bias, bias - reach, bias + reach, len(pairs))


def rank_correlation(pairs: Sequence[tuple[float, float]]) -> float | None:
    """Compute Spearman's correlation, with mean ranks for ties. `scipy.stats` would be slow to load.

    Args:
        pairs: Two values of each target.

    Returns:
        From -1 to 1. None with too few pairs, or if either value never varies.
    """
    if len(pairs) < FEWEST_GROUPS or not np.ptp(pairs, axis=0).all():
        return None
    return correlation(*(_ranks(values) for values in zip(*pairs, strict=True)))


def _ranks(values: Sequence[float]) -> list[float]:
    ordered = sorted(values)
    return [(bisect_left(ordered, value) + bisect_right(ordered, value)) / 2 for value in values]
