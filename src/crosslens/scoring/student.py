"""Student's t distribution. Importing SciPy for it would take a third of a cached run's time."""

import math
from functools import lru_cache
from itertools import count
from statistics import NormalDist

_PRECISION = 1e-13


def two_sided_p(t: float, freedom: float) -> float:
    """The chance of a value at least this far from 0."""
    return _incomplete_beta(
        freedom / 2, 0.5, freedom / (freedom + t * t), t * t / (freedom + t * t)
    )


@lru_cache(1024)
def critical_value(p: float, freedom: float) -> float:
    """The inverse of `two_sided_p`. The tail is convex, so Newton's steps only ever rise to it."""
    t = NormalDist().inv_cdf(1 - p / 2)
    while (step := (two_sided_p(t, freedom) - p) / (2 * _density(t, freedom))) > 1e-9:
        t += step
    return t + step


def _density(t: float, freedom: float) -> float:
    falloff = (freedom + 1) / 2 * math.log1p(t * t / freedom)
    return math.exp(-falloff - _log_beta(freedom / 2, 0.5)) / math.sqrt(freedom)


def _incomplete_beta(a: float, b: float, x: float, rest: float) -> float:
    """Regularised, by the continued fraction of DLMF 8.17.22. `rest` is 1 - x, unrounded."""
    if x == 0:
        return 0.0
    if x > (a + 1) / (a + b + 2):  # the fraction converges quickly only below this
        return 1 - _incomplete_beta(b, a, rest, x)
    fraction, above, below = 1.0, 1.0, 0.0
    for m in count():
        odd = -(a + m) * (a + b + m) * x / ((a + 2 * m) * (a + 2 * m + 1))
        even = (m + 1) * (b - m - 1) * x / ((a + 2 * m + 1) * (a + 2 * m + 2))
        for term in (odd, even):
            above, below = 1 + term / above, 1 / (1 + term * below)
            fraction *= above * below
        if not abs(above * below - 1) > _PRECISION:
            break
    return math.exp(a * math.log(x) + b * math.log(rest) - _log_beta(a, b)) / (a * fraction)


def _log_beta(a: float, b: float) -> float:
    return math.lgamma(a) + math.lgamma(b) - math.lgamma(a + b)
