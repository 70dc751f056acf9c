"""A run's scores with their intervals, and an account of every question: `summary.json`."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from typing import get_args

from crosslens.benchmarks import Result
from crosslens.benchmarks.contract import check_metrics
from crosslens.core import MAIN, Credit, Metric, Protocol, Score, Status, Usage
from crosslens.core.disk import write_json
from crosslens.core.identity import Weights
from crosslens.core.score import PENDING
from crosslens.runs.published import Comparability
from crosslens.runs.records import FORMAT, EarlyStop
from crosslens.runs.results import Run
from crosslens.scoring.statistics import (
    Observation,
    Parts,
    clustered_mean,
    mean_value,
    score_interval,
)

_MOST_PROBLEMS = 20
_LOGGED = ("value", "low", "high", "authors_rule", "n")


@dataclass(frozen=True, slots=True)
class Estimate:
    """A score from 0 to 1, with its 95% interval over `n` questions."""

    value: float
    """The score, with the replies read as a careful person would."""
    low: float
    """The lower end of `value`'s interval."""
    high: float
    """The upper end of `value`'s interval."""
    n: int
    """The number of questions, whatever their outcome."""
    authors_rule: float
    """The score of the same replies by the benchmark authors' own rule."""
    ceiling: float
    """What `value` would be if every failed, unjudged and unasked question earned full credit."""
    unasked: int = 0
    """How many of its questions are still to come."""
    so_far: float | None = None
    """While some questions are unasked, the score on those that have been scored."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Summary:
    """What `run` returns and `summary.json` holds."""

    format: int = FORMAT
    """The version of the run's format."""
    benchmark: str
    """The benchmark's name."""
    model: str
    """The model's spec."""
    complete: bool
    """Whether no selected question failed, is unjudged or is unasked."""
    protocol: Protocol
    """Every setting that can change a score, with digests of the `data` and `prompts`, the
    `reader`'s version and the `judges`. `generation` holds the settings as they were sent, and
    `varied` those that differed between requests."""
    weights: Weights = field(default_factory=dict)
    """What is known of the weights, such as a commit and a precision, or a server's model root."""
    counts: Mapping[str, int]
    """The `total`, and how many questions had each outcome. `unasked` is there only while some
    are."""
    hit_limit: int = 0
    """How many replies hit the output limit, whether or not their answers counted."""
    scores: Mapping[str, Estimate]
    """Each score, by its name."""
    unjudged_scores: Sequence[str] = ()
    """Scores that cannot be given, because a task that they need has no verdict or key."""
    problems: Mapping[str, int] = field(default_factory=dict)
    """The commonest reasons for failed and unjudged questions, and how many each holds for."""
    usage: Usage = field(default_factory=Usage)
    """The model's `input_tokens`, `output_tokens`, `cached_tokens`, `cache_write_tokens` and
    `dollars`, which is null where no price is known."""
    judge_usage: Usage = field(default_factory=Usage)
    """The judges' tokens and dollars, in the form of `usage`."""
    trained_on: int = 0
    """How many of the questions the model or its prompts were fitted to, or share such footage."""
    early_stop: EarlyStop | None = None
    """Why `--against` or `--until` ended the run: the `finding`, after how many `questions`, and
    the `difference` with its interval. The scores' intervals allow for the stop."""
    shard_complete: bool | None = None
    """Returned to a shard: whether its own questions were all scored."""
    like: Comparability | None = None
    """Returned by a run with `like`: that row's scores, and what still differs from it."""

    def flatten(self, prefix: str = "") -> dict[str, float]:
        """Return its numbers in one dictionary, as W&B, MLflow and TensorBoard log them.

        Args:
            prefix: What each name begins with, such as "crossvid/".
        """
        numbers: dict[str, float | None] = {"complete": self.complete}
        for name, score in self.scores.items():
            # MLflow takes few signs in a name, and keeps a folder for what stands before a slash.
            plain = re.sub(r"[^\w.-]+", "_", name.replace("/", ".")).strip("._")
            while f"n/{plain}" in numbers:
                plain += "_"
            numbers |= {f"{part}/{plain}": getattr(score, part) for part in _LOGGED}
        numbers |= {f"counts/{name}": count for name, count in self.counts.items()}
        for who, usage in (("usage", self.usage), ("judge_usage", self.judge_usage)):
            numbers |= {f"{who}/{name}": amount for name, amount in asdict(usage).items()}
        return {prefix + name: float(n) for name, n in numbers.items() if n is not None}


def summarise(run: Run) -> Summary:
    """Summarise without writing anything."""
    scores: dict[str, Estimate] = {}
    unjudged = []
    metrics = metrics_of(run, run.results)
    check_metrics(run.job.benchmark, metrics, {each.question.id: each for each in run.results})
    for prefix, results in _panels(run).items():
        by_id = {result.question.id: result for result in results}
        for metric in metrics:
            if not all(id in by_id for part in metric.parts for id in part):
                continue  # a judge has no `overall` of its own where it saw only some questions
            if _awaits_judging(metric, by_id):
                unjudged.append(prefix + metric.name)
            else:
                scores[prefix + metric.name] = estimate(metric, by_id, run.share)
    counts = Counter(result.score.status for result in run.results)
    problems = Counter(result.score.reason for result in run.results if result.score.reason)
    return Summary(
        benchmark=run.job.name,
        model=run.model,
        complete=not any(counts[status] for status in PENDING),
        protocol=run.protocol,
        weights=run.weights,
        counts={"total": len(run.results)}
        | {name: counts[name] for name in get_args(Status) if counts[name] or name != "unasked"},
        hit_limit=sum(bool(r.reply and r.reply.finish == "length") for r in run.results),
        scores=scores,
        unjudged_scores=unjudged,
        problems=dict(problems.most_common(_MOST_PROBLEMS)),
        usage=run.usage,
        judge_usage=run.judge_usage,
        early_stop=run.early_stop,
        trained_on=len(run.folder.manifest().trained_on),
    )


def write_summary(run: Run) -> Summary:
    summary = summarise(run)
    write_json(run.folder.summary_path, summary)
    return summary


def metrics_of(run: Run, results: Sequence[Result]) -> list[Metric]:
    """Return the scores that can be formed from some of a run's results."""
    return run.job.list_metrics(result.question for result in results)


def is_right(result: Result) -> bool:
    """Where credit comes in degrees, as overlap does, half of it counts as right."""
    return result.score.credit().value >= 0.5


def circular(results: Sequence[Result]) -> list[Result]:
    """Each question with the score of its worst rotation, so that it is right only if all are."""
    turns: dict[str, list[Result]] = defaultdict(list)
    for result in results:
        turns[result.question.copy_of or result.question.id].append(result)

    def worst(scores: list[Score]) -> Score:
        # One wrong rotation settles it, whatever a failed one would have brought.
        score = min(scores, key=lambda score: (score.credit().value, score.is_pending()))
        if len(scores) == 1 or MAIN not in score.credits:
            return score
        strict = min(score.credit().authors_rule for score in scores)
        return replace(score, credits={**score.credits, MAIN: Credit(score.credit().value, strict)})

    return [
        replace(result, score=worst([turn.score for turn in turns[result.question.id]]))
        for result in results
        if not result.question.copy_of
    ]


def observations(
    metric: Metric, results: Mapping[str, Result], value: Callable[[Score], float]
) -> Parts:
    def observed(result: Result) -> Observation:
        question = result.question
        return Observation(
            value(result.score), question.weight * question.stands_for, question.cluster
        )

    return [[observed(results[id]) for id in part] for part in metric.parts]


def estimate(metric: Metric, results: Mapping[str, Result], share: float | None = None) -> Estimate:
    measure = metric.measure
    mean = clustered_mean(observations(metric, results, lambda score: score.credit(measure).value))
    strict = observations(metric, results, lambda score: score.credit(measure).authors_rule)
    waiting = [id for part in metric.parts for id in part if results[id].score.is_pending(measure)]
    ceiling = mean.value
    if waiting:
        ceiling += mean_value(observations(metric, results, lambda s: float(s.is_pending(measure))))
    low, high = score_interval(replace(mean, share=share))
    n = sum(map(len, metric.parts))
    whole = Estimate(mean.value, low, high, n, mean_value(strict), ceiling)
    unasked = sum(results[id].score.status == "unasked" for id in waiting)
    if not unasked:
        return whole
    scored = (
        [id for id in part if not results[id].score.is_pending(measure)] for part in metric.parts
    )
    parts = tuple(map(tuple, filter(None, scored)))
    seen = observations(replace(metric, parts=parts), results, lambda s: s.credit(measure).value)
    return replace(whole, unasked=unasked, so_far=mean_value(seen) if parts else None)


def _panels(run: Run) -> dict[str, Sequence[Result]]:
    """Each way of scoring the run, by the prefix of its scores' names."""
    panels = {"": run.results}
    judges = run.protocol.judges
    if len(judges) > 1 or any(question.kind == "description" for question in run.job.questions):
        panels |= {f"{judge}/": run.judged_by(judge) for judge in judges}
    if run.protocol.rotate:
        panels["circular/"] = circular(run.results)
    return panels


def _awaits_judging(metric: Metric, results: Mapping[str, Result]) -> bool:
    """Whether some part has questions that wait for a judge or key, and none with credit."""
    for part in metric.parts:
        scores = [results[id].score for id in part]
        waiting = any(s.status == "unjudged" and s.is_pending(metric.measure) for s in scores)
        if waiting and not any(
            s.answer is not None and metric.measure in s.credits for s in scores
        ):
            return True
    return False
