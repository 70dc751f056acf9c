"""Credit for an answer against its key, by the kind of question."""

from collections.abc import Sequence
from statistics import fmean
from typing import cast

from crosslens.core import Answer, Credit, Question, Verdict
from crosslens.scoring.readers import read_answer, visible_text

FREE_TEXT = ("open", "description")


def answer_in(question: Question, reply: str) -> Answer | None:
    """What a reply answers. For free text, that is all of it but the reasoning."""
    if question.kind in FREE_TEXT:
        return visible_text(reply).strip() or None
    key = question.answer
    length = len(key) if question.kind == "order" and isinstance(key, list) else None
    return read_answer(reply, question.kind, question.options, length)


def credit_for(question: Question, answer: Answer | None) -> float:
    """Overlap for an interval; all or nothing for the other kinds that a reader covers."""
    if answer is None or question.answer is None:
        return 0.0
    if question.kind == "interval":
        return iou(cast("list[float]", answer), cast("list[float]", question.answer))
    return float(answer == question.answer)


def iou(first: Sequence[float], second: Sequence[float]) -> float:
    hull = max(first[1], second[1]) - min(first[0], second[0])
    overlap = min(first[1], second[1]) - max(first[0], second[0])
    return overlap / hull if overlap > 0 else 0.0


def count_credit(count: float, key: float) -> float:
    """Partial credit that falls with the relative error. A key of 0 has to be hit."""
    return max(0.0, 1 - abs(count - key) / abs(key)) if key else float(count == 0)


def mean_credits(verdicts: Sequence[Verdict]) -> dict[str, Credit]:
    """Each measure, averaged over the judges."""
    return {
        measure: Credit(
            fmean(verdict.credits[measure].value for verdict in verdicts),
            fmean(verdict.credits[measure].authors_rule for verdict in verdicts),
        )
        for measure in (verdicts[0].credits if verdicts else ())
    }
