"""How much a score differs between two sets of results, and how sure that is."""

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

from crosslens.benchmarks import Result
from crosslens.core import Metric, Question
from crosslens.runs.summary import observations
from crosslens.scoring.statistics import (
    SIGNIFICANCE,
    Contrast,
    Parts,
    compare_paired,
    compare_unpaired,
    holm,
    mean_value,
)


@dataclass(frozen=True, slots=True, kw_only=True)
class Difference:
    """`value` is `after - before`, from -1 to 1, with its 95% interval and two-sided p-value."""

    name: str
    before: float
    after: float
    value: float
    low: float
    high: float
    p: float
    p_holm: float
    """Corrected for the differences that it is reported with; see `corrected`."""
    n: int
    """The questions compared: pairs, or if unpaired those of both sides together."""
    pending: int
    """Further questions, left out because they failed or are unjudged. Show it when above 0."""

    @property
    def is_significant(self) -> bool:
        return self.p_holm < SIGNIFICANCE


def paired_differences(
    metrics: Iterable[Metric],
    before: Iterable[Result],
    after: Iterable[Result],
    share: float | None = None,
) -> list[Difference]:
    """Return each metric's difference on the same questions, Holm-corrected together.

    Both sides must hold every question of the metrics. A question that failed or is unjudged on
    either side is left out of both, and a metric that loses a whole part that way is left out.
    `share` is that of a run that was stopped early.
    """
    sides = _by_id(before), _by_id(after)
    found = []
    for metric in metrics:
        if scored := _scored(metric, *sides):
            first, second = (_credits(scored, side) for side in sides)
            n = _size(scored)
            found.append(
                _difference(
                    metric.name,
                    first,
                    second,
                    compare_paired(first, second, share),
                    n,
                    _size(metric) - n,
                )
            )
    return correct_together(found)


def unpaired_differences(
    metrics: Iterable[tuple[Metric, Metric]],
    before: Iterable[Result],
    after: Iterable[Result],
    share: float | None = None,
) -> list[Difference]:
    """Return differences between unlike questions, given each score's metric on either side."""
    sides = _by_id(before), _by_id(after)
    found = []
    for old, new in metrics:
        if (one := _scored(old, sides[0])) and (other := _scored(new, sides[1])):
            first, second = _credits(one, sides[0]), _credits(other, sides[1])
            n = _size(one) + _size(other)
            pending = _size(old) + _size(new) - n
            found.append(
                _difference(
                    old.name, first, second, compare_unpaired(first, second, share), n, pending
                )
            )
    return correct_together(found)


def correct_together(differences: Sequence[Difference]) -> list[Difference]:
    """Set `p_holm` for exactly this family of differences."""
    adjusted = holm([difference.p for difference in differences])
    return [replace(found, p_holm=p) for found, p in zip(differences, adjusted, strict=True)]


def _difference(
    name: str, first: Parts, second: Parts, contrast: Contrast, n: int, pending: int
) -> Difference:
    value, low, high, p = contrast
    return Difference(
        name=name,
        before=mean_value(first),
        after=mean_value(second),
        value=value,
        low=low,
        high=high,
        p=p,
        p_holm=p,
        n=n,
        pending=pending,
    )


def _scored(metric: Metric, *sides: Mapping[str, Result]) -> Metric | None:
    parts = metric.parts
    for side in sides:
        parts = tuple(
            tuple(id for id in part if not side[id].score.is_pending(metric.measure))
            for part in parts
        )
    return replace(metric, parts=parts) if parts and all(parts) else None


def _credits(metric: Metric, results: Mapping[str, Result]) -> Parts:
    return observations(metric, results, lambda score: score.credit(metric.measure).value)


def _size(metric: Metric) -> int:
    return sum(map(len, metric.parts))


def _by_id(results: Iterable[Result]) -> dict[str, Result]:
    return {result.question.id: result for result in results}


def is_same_question(old: Question, new: Question) -> bool:
    """Whether two questions of one id ask the same, however each was ablated."""

    def describe(question: Question) -> object:
        views = [(os.path.basename(view.video.path), view.spans) for view in question.views]
        return question.kind, question.text, question.options, views

    is_keyed_alike = old.answer is None or new.answer is None or old.answer == new.answer
    return is_keyed_alike and describe(old) == describe(new)
