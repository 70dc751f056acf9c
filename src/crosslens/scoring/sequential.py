"""A confidence sequence: intervals that all hold at once, however often a growing sample is read.

For a normal score z at the share s of all questions, cosh(a z √s) exp(-a² s / 2) is a martingale
for any a. So is a mixture of them, which by Ville's inequality ever reaches 1/p with a chance of at
most p. Each a gives its narrowest interval at one share.
"""

import math
from bisect import bisect_left

_MIXTURE = {0.01: 0.1, 0.04: 0.15, 0.16: 0.55, 0.64: 0.2}
"""The weight of each share. Most goes to where a gap of a few points shows in a large benchmark."""
_BEST_Z = math.sqrt(2 * math.log(40))


def find_p(z: float, share: float) -> float:
    """Return the two-sided p-value of a normal score, valid whenever the looking stops."""
    evidence = 0.0
    for best, weight in _MIXTURE.items():
        a = _BEST_Z * math.sqrt(share / best)
        evidence += (
            weight * sum(math.exp(min(700, side * a * z - a * a / 2)) for side in (1, -1)) / 2
        )
    return 1 / max(1.0, evidence)


def find_bound(p: float, share: float) -> float:
    """Return the normal score at which `find_p` falls to `p`."""
    steps = range(400_000)
    return bisect_left(steps, True, key=lambda step: find_p(step / 10_000, share) <= p) / 10_000
