"""Runs that differ only in their seed, as one mean."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace
from statistics import fmean, stdev

from crosslens.benchmarks import Result
from crosslens.core import Credit, digest
from crosslens.core.identity import UNNAMED
from crosslens.reporting.report.entries import DATA, SEED, RunEntry
from crosslens.reporting.report.names import join_traits, number_twins
from crosslens.runs import Estimate, estimate


def average_repeats(entries: Sequence[RunEntry]) -> list[RunEntry]:
    """Return the entries with each set of repeats replaced by its mean."""
    sets: dict[object, list[RunEntry]] = defaultdict(list)
    for entry in entries:
        sets[_identify(entry)].append(entry)
    means = []
    for alike in sets.values():
        is_repeat = len(alike) == len(set(map(_find_seed, alike))) > 1
        means += [_average(alike)] if is_repeat else alike
    for entry, name in zip(means, number_twins([each.name for each in means]), strict=True):
        entry.name = name
    return means


def measure_spread(entry: RunEntry, name: str, *, by_rule: bool = False) -> float | None:
    """Return a score's standard deviation over the seeds, if there are several."""
    scores = [each.summary.scores[name] for each in entry.repeats if name in each.summary.scores]
    values = [score.authors_rule if by_rule else score.value for score in scores]
    return stdev(values) if len(values) > 1 else None


def _find_seed(entry: RunEntry) -> object:
    labels = entry.run.labels
    return labels.sweep.get("seed") if labels and labels.sweep else entry.run.protocol.seed


def _identify(entry: RunEntry) -> object:
    """Return what repeats share. A run that has not ended would only blur their mean."""
    run = entry.run
    if _find_seed(entry) is None or run.early_stop or entry.summary.counts.get("unasked"):
        return entry
    swept = {k: v for k, v in run.labels.sweep.items() if k != "seed"} if run.labels else {}
    weights = dict(run.weights)
    if run.labels and str(weights.get("revision")).startswith(UNNAMED):
        del weights["revision"]  # one table of a suite is one model, named or not
    varying = (SEED, DATA) if run.protocol.limit else ()
    settings = {name: value for name, value in entry.settings.items() if name not in varying}
    return digest(entry.model, run.model, swept, weights, settings)


def _average(repeats: Sequence[RunEntry]) -> RunEntry:
    """Each question gets its mean credit, so intervals and tests still count questions once."""
    first, by_id = repeats[0], defaultdict(list)
    for entry in repeats:
        for id in entry.originals:
            by_id[id].append(entry.results[id])
    results = [_average_results(own, len(repeats)) for own in by_id.values()]
    data = sorted({entry.run.protocol.data for entry in repeats})
    protocol = replace(first.run.protocol, seed=None, data=digest(data) if data[1:] else data[0])
    run = replace(
        first.run,
        job=replace(first.run.job, questions=[result.question for result in results]),
        protocol=replace(protocol, rotate=False),
        results=results,
    )
    traits = {name: value for name, value in first.traits.items() if name != SEED}
    mean = RunEntry(run, first.summary, first.model, join_traits(first.model, traits), traits)
    summaries = [entry.summary for entry in repeats]
    shared = [name for name in first.summary.scores if all(name in s.scores for s in summaries)]
    mean.repeats, mean.files = repeats, first.files
    mean.summary = replace(
        first.summary,
        protocol=protocol,
        complete=all(summary.complete for summary in summaries),
        counts=sum((Counter(summary.counts) for summary in summaries), Counter()),
        scores={name: _average_scores(mean, name) for name in shared},
        trained_on=max(summary.trained_on for summary in summaries),
    )
    return mean


def _average_results(results: Sequence[Result], repeats: int) -> Result:
    shares = [result.question.stands_for for result in results]
    question = replace(results[0].question, stands_for=sum(shares) / repeats)
    if pending := [result for result in results if result.score.is_pending()]:
        return replace(pending[0], question=question)
    credits = {}
    for measure in dict.fromkeys(name for result in results for name in result.score.credits):
        earned = [result.score.credit(measure) for result in results]
        credits[measure] = Credit(
            fmean([credit.value for credit in earned], shares),
            fmean([credit.authors_rule for credit in earned], shares),
        )
    return replace(results[0], question=question, score=replace(results[0].score, credits=credits))


def _average_scores(mean: RunEntry, name: str) -> Estimate:
    scores = [entry.summary.scores[name] for entry in mean.repeats]
    value, low, high, authors_rule, ceiling = (
        fmean(getattr(score, part) for score in scores)
        for part in ("value", "low", "high", "authors_rule", "ceiling")
    )
    n = scores[0].n
    if metric := mean.metrics.get(name):  # one judge's or a circular score keeps a run's interval
        pooled = estimate(metric, mean.results)
        low, high, n = min(value, pooled.low), max(value, pooled.high), pooled.n
    return Estimate(value, low, high, n, authors_rule, ceiling)
