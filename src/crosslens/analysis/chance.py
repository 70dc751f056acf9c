"""What guessing would score."""

import math
from collections.abc import Mapping

from crosslens.core import MAIN, Metric, Question
from crosslens.scoring.statistics import Observation, mean_value


def chance(question: Question) -> float | None:
    """The credit of a uniform guess, or None where the possible answers cannot be listed."""
    options = len(question.options)
    if question.kind == "order":
        items = len(question.answer) if isinstance(question.answer, list) else options
        return 1 / math.factorial(items) if items else None
    if question.kind == "yes_no":
        return 0.5
    if not options:
        return None
    return {"choice": 1 / options, "multi": 1 / (2**options - 1)}.get(question.kind)


def chance_of(metric: Metric, questions: Mapping[str, Question]) -> float | None:
    """A metric's value under guessing, if each of its questions has a chance level."""
    if metric.measure != MAIN:
        return None
    parts = []
    for part in metric.parts:
        observed = []
        for question in map(questions.__getitem__, part):
            if (level := chance(question)) is None:
                return None
            weight = question.weight * question.stands_for
            observed.append(Observation(level, weight, question.cluster))
        parts.append(observed)
    return mean_value(parts)
