"""From a study's two sets of results to a verdict in plain words."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from statistics import fmean
from typing import Any, Literal

from crosslens.analysis.studies import Trial
from crosslens.benchmarks import Result, pooled
from crosslens.core.score import UNANSWERED
from crosslens.runs import Difference, correct_together, paired_differences
from crosslens.scoring.statistics import SIGNIFICANCE

_NEGLIGIBLE = 0.05
_MANY_UNREAD = 0.1
_FEW_SCENES = 10


@dataclass(frozen=True, slots=True)
class Finding:
    """What one thing is worth: `worth.before` is the score without it, and `after` with it."""

    study: str
    worth: Difference
    effect: Literal["positive", "negative", "none"]
    """`none` is the lack of evidence. The interval says how much could have been missed."""
    verdict: str
    remarks: Sequence[str]


def findings_of(trials: Sequence[tuple[str, Trial]]) -> list[Finding]:
    """The main rows are corrected together, and each series of details on its own."""
    families: dict[str, list[tuple[str, Trial, Difference]]] = defaultdict(list)
    for study, trial in trials:
        if worth := _worth(trial):
            families[study if trial.is_detail else ""].append((study, trial, worth))
    findings = []
    for family in families.values():
        worths = correct_together([worth for *_, worth in family])
        for (study, trial, _), worth in zip(family, worths, strict=True):
            findings.append(_finding(study, trial, worth, len(family)))
    return findings


def _worth(trial: Trial, **changes: Any) -> Difference | None:
    # Weights rank questions within one task, and would let that task outweigh the others.
    without, with_it = (
        [replace(r, question=replace(r.question, weight=1.0, **changes)) for r in side]
        for side in (trial.without, trial.with_it)
    )
    metric = pooled(trial.name, [result.question for result in without])
    for worth in paired_differences([metric], without, with_it):
        return worth if worth.value > 0 else replace(worth, p=min(1.0, worth.p * trial.best_of))
    return None


def _finding(study: str, trial: Trial, worth: Difference, tests: int) -> Finding:
    remarks = list(_remarks(trial, worth))
    if trial.matters or (worth.is_significant and worth.value > 0):
        return Finding(study, worth, "positive", trial.helps, remarks)
    if worth.is_significant:
        return Finding(study, worth, "negative", trial.hurts, remarks)
    verdict = "no effect" if max(-worth.low, worth.high) < _NEGLIGIBLE else "no clear effect"
    # A few scenes can prove little about others, however plain the effect on them is.
    scenes = len({result.question.cluster for result in trial.without})
    local = _worth(trial, group="") if scenes < _FEW_SCENES else None
    if local and local.p * tests < SIGNIFICANCE:
        verdict = f"{trial.helps if local.value > 0 else trial.hurts}, on this footage"
        remarks.append(f"{scenes} scenes are too few to say that it holds for other footage.")
    return Finding(study, worth, "none", verdict, remarks)


def _remarks(trial: Trial, worth: Difference) -> Iterator[str]:
    if trial.remark:
        yield trial.remark
    ids = {result.question.id for result in trial.without}
    without, with_it = (
        _unread([result for result in side if result.question.id in ids])
        for side in (trial.without, trial.with_it)
    )
    if abs(without - with_it) > _MANY_UNREAD:
        yield f"{without:.0%} of replies gave no answer without it, and {with_it:.0%} with it."
    if worth.pending:
        yield f"{worth.pending:,} failed or unjudged questions are left out."


def _unread(results: Sequence[Result]) -> float:
    return fmean(r.score.status in UNANSWERED for r in results)
