"""Credit for an answer against its key, by the kind of question."""

from collections.abc import Callable, Sequence
from functools import partial
from statistics import fmean
from typing import cast

from crosslens.core import Answer, Credit, Grade, Question, Reply, Verdict
from crosslens.scoring.cut_off import find_final_text
from crosslens.scoring.readers import read_answer, visible_text

FREE_TEXT = ("open", "description")

# VSI-Bench's thresholds of 0.5 to 0.95, rounded as in its code, which decides errors on the line.
_ALLOWED_ERRORS = [1 - (0.5 + step * ((0.95 - 0.5) / 9)) for step in range(10)]


def answer_in(question: Question, reply: Reply | str) -> Answer | None:
    """Return what a reply answers. For free text, that is all of it but the reasoning."""
    text = reply if isinstance(reply, str) else final_text(question, reply)
    if question.kind in FREE_TEXT:
        return visible_text(text).strip() or None
    key = question.answer
    length = len(key) if question.kind == "order" and isinstance(key, list) else None
    answer = read_answer(text, question.kind, question.options, length, question=question.text)
    # Where the key was a time of day, a model may read the same clock in the picture.
    match answer, question.rubric.get("daytime_at_zero"):
        case float(moment), float(zero) if moment > zero - 1:
            return round(moment - zero, 3)
        case [float(first), float(last)], float(zero) if first > zero - 1:
            return [round(first - zero, 3), round(last - zero, 3)]
    return answer


def final_text(question: Question, reply: Reply) -> str:
    """Return the text that is graded, which is "" if the reply was cut off before its answer."""
    read = None if question.kind in FREE_TEXT else partial(answer_in, question)
    return find_final_text(reply, read)


def grade_reply(
    grade: Callable[[Question, str, Sequence[Verdict]], Grade],
    question: Question,
    reply: Reply,
    verdicts: Sequence[Verdict] = (),
) -> Grade:
    """Apply a benchmark's `grade` to the final text. The authors' rule still sees the raw text."""
    text = final_text(question, reply)
    final = grade(question, text, verdicts)
    if text == reply.text:
        return final
    raw = grade(question, reply.text, verdicts).credits
    credits = {
        measure: Credit(credit.value, raw.get(measure, credit).authors_rule)
        for measure, credit in final.credits.items()
    }
    return Grade(final.answer, credits)


def credit_for(question: Question, answer: Answer | None) -> float:
    """Return an answer's credit: in degrees for an interval or a number, else all or nothing."""
    if answer is None or question.answer is None:
        return 0.0
    if question.kind == "interval":
        return iou(cast("list[float]", answer), cast("list[float]", question.answer))
    if question.kind == "number":
        return relative_accuracy(cast("float", answer), cast("float", question.answer))
    if question.kind == "moment":
        error = abs(cast("float", answer) - cast("float", question.answer))
        return float(round(error, 6) <= question.rubric.get("tolerance", 0))
    return float(answer == question.answer)


def relative_accuracy(number: float, key: float) -> float:
    """Return the share of the bounds 5%, 10%, ... 50% that the relative error stays within."""
    if not key:
        return float(number == 0)
    return fmean(abs(number - key) / abs(key) <= allowed for allowed in _ALLOWED_ERRORS)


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
