"""Means with honest uncertainty. Questions on the same footage count as one cluster."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from importlib import import_module
from statistics import fmean
from typing import NamedTuple

from crosslens.scoring.sequential import find_bound, find_p

SIGNIFICANCE = 0.05


class Observation(NamedTuple):
    value: float
    weight: float
    cluster: str


Parts = Sequence[Sequence[Observation]]


class Contrast(NamedTuple):
    """A difference with its 95% interval, which excludes 0 exactly when `p` is under 0.05."""

    value: float
    low: float
    high: float
    p: float


@dataclass(frozen=True, slots=True)
class Mean:
    value: float
    variance: float
    clusters: float
    """How many equal clusters the data is worth."""
    share: float | None = None
    """The share of all questions that it covers, if how it looked decided when to stop asking.
    Its interval and p-value then come from a confidence sequence."""

    @property
    def freedom(self) -> float:
        return max(1.0, self.clusters - 1)


def mean_value(parts: Parts) -> float:
    """The plain mean of each part's weighted mean."""
    return math.fsum(map(_weighted_mean, parts)) / len(parts)


def clustered_mean(parts: Parts) -> Mean:
    """`mean_value` with its cluster-robust variance, by linearisation (the CR2 estimator).

    A cluster may reach across parts. A part that is all one cluster says nothing about other
    footage, so its questions are taken as independent and the result speaks of that footage.
    """
    influence: dict[object, float] = defaultdict(float)
    shares: dict[object, float] = defaultdict(float)
    independent = 0.0
    for position, part in enumerate(parts):
        mean, total = _weighted_mean(part), math.fsum(seen.weight for seen in part)
        residuals: dict[object, float] = defaultdict(float)
        leverage: dict[object, float] = defaultdict(float)
        for cluster, (value, weight, _) in zip(_clusters(position, part), part, strict=True):
            residual = weight / total * (value - mean) / len(parts)
            residuals[cluster] += residual
            leverage[cluster] += weight / total
            independent += residual**2
        for cluster, residual in residuals.items():
            influence[cluster] += residual / math.sqrt(max(1 - leverage[cluster], 1e-12))
            shares[cluster] += leverage[cluster] / len(parts)
    # With few clusters the estimate can fall under that of independent questions by chance.
    variance = max(independent, math.fsum(term**2 for term in influence.values()))
    return Mean(mean_value(parts), variance, 1 / math.fsum(s**2 for s in shares.values()))


def interval(mean: Mean) -> tuple[float, float]:
    """A 95% interval for a mean of any values, such as paired differences."""
    margin = _critical_value(mean) * math.sqrt(mean.variance)
    return mean.value - margin, mean.value + margin


def score_interval(mean: Mean) -> tuple[float, float]:
    """A 95% interval for a score from 0 to 1: Wilson's, at the sample size that the variance
    implies, so that it stays inside the range and does not collapse at either end."""
    p = mean.value
    if not 0 <= p <= 1:  # a cosine can be negative
        return interval(mean)
    pull = _critical_value(mean) ** 2 / _effective_size(mean)
    centre = (p + pull / 2) / (1 + pull)
    margin = math.sqrt(pull * p * (1 - p) + pull**2 / 4) / (1 + pull)
    return min(p, max(0.0, centre - margin)), max(p, min(1.0, centre + margin))


def compare_paired(before: Parts, after: Parts, share: float | None = None) -> Contrast:
    """The difference between two scores of the same questions, in the same order.

    The variance allows for two more changes, one each way, after Bonett and Price. Without them a
    handful of changed answers would look like certainty.
    """
    changes = [
        [
            Observation(new.value - old.value, old.weight, old.cluster)
            for old, new in zip(olds, news, strict=True)
        ]
        for olds, news in zip(before, after, strict=True)
    ]
    mean = clustered_mean(changes)
    variance = mean.variance + 2 * _squared_step(changes)
    return _contrast(Mean(mean.value, variance, mean.clusters, share))


def compare_unpaired(before: Parts, after: Parts, share: float | None = None) -> Contrast:
    """The difference between scores of unrelated questions, by Welch's method.

    Each variance allows for one more right and one more wrong answer, after Agresti and Caffo.
    """
    first, second = clustered_mean(before), clustered_mean(after)
    one, other = _padded_variance(first), _padded_variance(second)
    freedom = (one + other) ** 2 / (one**2 / first.freedom + other**2 / second.freedom or 1)
    return _contrast(Mean(second.value - first.value, one + other, freedom + 1, share))


def holm(p_values: Sequence[float]) -> list[float]:
    """Adjusted so that the chance of any false finding among them stays at the level used."""
    adjusted, floor = list(p_values), 0.0
    for rank, at in enumerate(sorted(range(len(p_values)), key=p_values.__getitem__)):
        adjusted[at] = floor = max(floor, min(1.0, (len(p_values) - rank) * p_values[at]))
    return adjusted


def load_distributions() -> None:
    """Import what intervals need, which takes 0.2 s, for a caller that is waiting anyway."""
    import_module("scipy.special")


def _critical_value(mean: Mean) -> float:
    from scipy.special import ndtr, stdtrit

    tail = SIGNIFICANCE / 2 if mean.share is None else ndtr(-find_bound(SIGNIFICANCE, mean.share))
    return -float(stdtrit(mean.freedom, max(tail, 1e-30)))


def _two_sided_p(t: float, mean: Mean) -> float:
    from scipy.special import ndtri, stdtr

    tail = float(stdtr(mean.freedom, -t))
    return 2 * tail if mean.share is None else find_p(-ndtri(max(tail, 1e-300)), mean.share)


def _contrast(mean: Mean) -> Contrast:
    low, high = interval(mean)
    t = abs(mean.value) / math.sqrt(max(mean.variance, 1e-30))
    p = _two_sided_p(t, mean)
    return Contrast(mean.value, max(-1.0, low), min(1.0, high), p)


def _squared_step(changes: Parts) -> float:
    """How far one more change would move the mean. It is a whole cluster's as far as some clusters
    have not changed yet, and at least one question's."""
    clusters: dict[object, float] = defaultdict(float)
    questions, shares = [], []
    for position, part in enumerate(changes):
        total = math.fsum(seen.weight for seen in part) * len(changes)
        for cluster, (value, weight, _) in zip(_clusters(position, part), part, strict=True):
            clusters[cluster] += weight / total * value
            shares.append(weight / total)
            if value:
                questions.append(weight / total * value)
    moved = [step**2 for step in clusters.values() if abs(step) > 1e-12]
    by_cluster = fmean(moved) * (1 - len(moved) / len(clusters)) if moved else 0.0
    return max(by_cluster, fmean(step**2 for step in questions or shares))


def _padded_variance(mean: Mean) -> float:
    if not 0 <= mean.value <= 1:
        return mean.variance
    size = _effective_size(mean)
    p = (mean.value * size + 1) / (size + 2)
    return p * (1 - p) / size


def _effective_size(mean: Mean) -> float:
    """How many independent right-or-wrong questions would have this variance."""
    p = mean.value
    return p * (1 - p) / mean.variance if 0 < p < 1 and mean.variance > 1e-20 else mean.clusters


def _clusters(position: int, part: Sequence[Observation]) -> Sequence[object]:
    names = [seen.cluster for seen in part]
    return names if len(set(names)) > 1 else [(position, at) for at in range(len(part))]


def _weighted_mean(part: Sequence[Observation]) -> float:
    return fmean([seen.value for seen in part], [seen.weight for seen in part])
