"""Which run is best on a score, and which cannot be told from it."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from statistics import NormalDist, fmean
from weakref import WeakKeyDictionary

from crosslens.benchmarks import Result
from crosslens.core import Credit, Metric
from crosslens.reporting.report.entries import RunEntry, is_rankable
from crosslens.reporting.report.sections import Section
from crosslens.runs import (
    Difference,
    Estimate,
    correct_together,
    paired_differences,
    unpaired_differences,
)
from crosslens.scoring.statistics import SIGNIFICANCE

_LEAST_SHARE = 0.9
"""A run over fewer of the questions than this, beside the largest, is not called the best."""
_TIE = 1e-9


@dataclass(frozen=True, slots=True)
class Standing:
    """One run's score on one benchmark."""

    section: Section
    entry: RunEntry
    metric: Metric
    score: Estimate


@dataclass(frozen=True, slots=True)
class Ranking:
    """Runs by name, on a score or on the plain mean of several."""

    scores: Mapping[str, Estimate]
    best: Sequence[str]
    """Those that share the highest score. None is far from complete, or was trained on the
    questions."""
    gaps: Mapping[str, Difference]
    """Each other run that can be ranked, minus the first of the best, corrected together."""

    def list_level(self) -> list[str]:
        """Return the other runs that cannot be told from the best."""
        return [n for n, gap in self.gaps.items() if not gap.is_significant and n not in self.best]


_RANKINGS = WeakKeyDictionary[Section, dict[tuple[str, bool], Ranking]]()


def list_standings(section: Section, name: str) -> dict[str, list[Standing]]:
    """Return each run that has this score, as `rank` takes them."""
    return {
        entry.name: [Standing(section, entry, entry.metrics[name], entry.summary.scores[name])]
        for entry in section.means
        if name in entry.summary.scores and name in entry.metrics
    }


def rank_score(section: Section, name: str, *, by_rule: bool = False) -> Ranking:
    """Rank a section's runs on one of its scores. That is done once, for all that show it."""
    known = _RANKINGS.setdefault(section, {})
    if (name, by_rule) not in known:
        known[name, by_rule] = rank(list_standings(section, name), by_rule=by_rule)
    return known[name, by_rule]


def rank(standings: Mapping[str, Sequence[Standing]], *, by_rule: bool = False) -> Ranking:
    """Rank runs by the mean of their standings, which are on the same benchmarks in turn."""
    scores = {name: _average([each.score for each in own]) for name, own in standings.items()}
    values = {name: s.authors_rule if by_rule else s.value for name, s in scores.items()}
    complete = [name for name, score in scores.items() if is_rankable(score)]
    fair = [n for n in complete if not any(s.entry.summary.trained_on for s in standings[n])]
    most = max((scores[name].n for name in fair), default=0)
    fair = [name for name in fair if scores[name].n >= _LEAST_SHARE * most]
    if not fair or len(scores) == 1:
        return Ranking(scores, (), {})
    top = max(values[name] for name in fair)
    best = [name for name in fair if values[name] > top - _TIE]
    others = [name for name in complete if name != best[0]]
    gaps = [contrast(standings[best[0]], standings[name], by_rule=by_rule) for name in others]
    return Ranking(scores, best, dict(zip(others, correct_together(gaps), strict=True)))


def contrast(
    before: Sequence[Standing], after: Sequence[Standing], *, by_rule: bool = False
) -> Difference:
    """Return the difference between two runs' means over the same benchmarks."""
    return _combine([_contrast(*pair, by_rule) for pair in zip(before, after, strict=True)])


def _combine(differences: Sequence[Difference]) -> Difference:
    """Return the mean of differences on benchmarks that are taken as independent."""
    if len(differences) == 1:
        return differences[0]
    normal, value = NormalDist(), fmean(each.value for each in differences)
    margin = math.hypot(*((each.high - each.low) / 2 for each in differences)) / len(differences)
    p = 2 * normal.cdf(normal.inv_cdf(SIGNIFICANCE / 2) * abs(value) / margin) if margin else 1.0
    return Difference(
        name="average",
        before=fmean(each.before for each in differences),
        after=fmean(each.after for each in differences),
        value=value,
        low=value - margin,
        high=value + margin,
        p=p,
        p_holm=p,
        n=sum(each.n for each in differences),
        pending=sum(each.pending for each in differences),
    )


def reverse(found: Difference) -> Difference:
    """Return the difference as the other run sees it."""
    swapped = replace(found, before=found.after, after=found.before)
    return replace(swapped, value=-found.value, low=-found.high, high=-found.low)


def _average(scores: Sequence[Estimate]) -> Estimate:
    if len(scores) == 1:
        return scores[0]
    value = fmean(score.value for score in scores)
    return Estimate(
        value,
        value - math.hypot(*(score.value - score.low for score in scores)) / len(scores),
        value + math.hypot(*(score.high - score.value for score in scores)) / len(scores),
        sum(score.n for score in scores),
        fmean(score.authors_rule for score in scores),
        fmean(score.ceiling for score in scores),
        sum(score.unasked for score in scores),
    )


def _contrast(before: Standing, after: Standing, by_rule: bool) -> Difference:
    """As in `compare`, they are paired on the questions that they share, if those are enough."""
    old, new = ({id for part in each.metric.parts for id in part} for each in (before, after))
    shared = (old & new).intersection(before.section.find_paired(before.entry, after.entry))
    parts = tuple(tuple(id for id in part if id in shared) for part in before.metric.parts)
    share = after.entry.run.share or before.entry.run.share
    sides = _list_results(before.entry, old, by_rule), _list_results(after.entry, new, by_rule)
    if all(parts):
        for found in paired_differences([replace(before.metric, parts=parts)], *sides, share):
            return found
    return unpaired_differences([(before.metric, after.metric)], *sides, share)[0]


def _list_results(entry: RunEntry, ids: set[str], by_rule: bool) -> list[Result]:
    def apply_rule(result: Result) -> Result:
        credits = result.score.credits
        if all(credit.value == credit.authors_rule for credit in credits.values()):
            return result
        ruled = {name: Credit(c.authors_rule, c.authors_rule) for name, c in credits.items()}
        return replace(result, score=replace(result.score, credits=ruled))

    results = map(entry.results.__getitem__, ids)
    return list(map(apply_rule, results) if by_rule else results)
