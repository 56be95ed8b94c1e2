import numpy as np
import pytest
from scipy import stats

from shadowlayer.cohort.agreement import intraclass_correlation, limits_of_agreement, rank_correlation


def test_the_icc_of_shrout_and_fleiss():
    """Psychological Bulletin 86:420 (1979), table 2. The expected figures are those that other packages test for."""
    ratings = [[9, 2, 5, 8], [6, 1, 3, 2], [8, 4, 6, 8], [7, 1, 2, 6], [10, 5, 6, 9], [6, 2, 4, 7]]
    found = intraclass_correlation(ratings)
    assert (found.value, found.low, found.high) == pytest.approx((0.1657418, -0.1329323, 0.7225601), abs=1e-6)


def test_the_limits_of_bland_and_altman():
    """Lancet 327:307 (1986): peak flow by two meters, whose differences have a mean of -2.1 and an SD of 38.8."""
    large = [494, 395, 516, 434, 476, 557, 413, 442, 650, 433, 417, 656, 267, 478, 178, 423, 427]
    mini = [512, 430, 520, 428, 500, 600, 364, 380, 658, 445, 432, 626, 260, 477, 259, 350, 451]
    found = limits_of_agreement(list(zip(large, mini, strict=True)))
    assert (found.value, (found.high - found.low) / 2 / 1.96) == pytest.approx((-2.1, 38.8), abs=0.05)
    assert (found.low, found.high) == pytest.approx((-78.1, 73.9), abs=0.05)


def test_the_icc_of_groups_of_unequal_size_finds_the_true_share_of_variance():
    rng = np.random.default_rng(0)
    groups = [rng.normal(rng.normal(0, 2), 1, rng.integers(1, 7)).tolist() for _ in range(3000)]
    found = intraclass_correlation(groups)
    assert found.low < 4 / 5 < found.high < found.low + 0.03


def test_the_rank_correlation_with_ties_is_scipys():
    pairs = np.random.default_rng(0).integers(0, 4, (30, 2)).cumsum(axis=1)
    assert rank_correlation(pairs.tolist()) == pytest.approx(stats.spearmanr(*pairs.T).statistic)


def test_too_few_or_constant_values_give_no_statistic_and_no_warning():
    assert intraclass_correlation([[1, 2], [3, 4], [5]]) is intraclass_correlation([[0, 0]] * 3) is None
    assert limits_of_agreement([(1, 2), (3, 4)]) is rank_correlation([(1, 2), (1, 3), (1, 4)]) is None
    assert intraclass_correlation([[1, 1], [2, 2], [3, 3]]).low == 1
