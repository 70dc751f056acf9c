import random

import pytest
from scipy import stats

from crosslens.scoring.student import critical_value, two_sided_p

FREEDOMS = [1, 1.01, 2, 2.5, 30, 9014, 1e5, 1e6]
FREEDOMS += [10 ** random.Random(seed).uniform(0, 5) for seed in range(40)]


@pytest.mark.parametrize("t", [0, 1e-9, 0.01, 0.5, 1, 1.7, 1.74, 1.96, -3, 8, 40, 1e6, 1e15])
def test_p_values_are_scipys(t):
    expected = [2 * stats.t.sf(abs(t), freedom) for freedom in FREEDOMS]
    found = [two_sided_p(t, freedom) for freedom in FREEDOMS]
    assert found == pytest.approx(expected, rel=1e-8, abs=1e-300)


def test_critical_values_are_scipys():
    expected = stats.t.ppf(0.975, FREEDOMS)
    assert [critical_value(0.05, freedom) for freedom in FREEDOMS] == pytest.approx(
        expected, rel=1e-8
    )
