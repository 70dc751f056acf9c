"""Free-text answers to the questions of a table."""

import re

from crosslens.core import MAIN, Credit, Generation, Question, Request, Verdict, Wording
from crosslens.scoring.judges import JUDGE_TOKENS, Case, Inquiry, Pair, fenced
from crosslens.scoring.readers import json_in, visible_text

_JUDGING = Generation(max_tokens=JUDGE_TOKENS, temperature=0.0)


def make_case(question: Question, reply: str, wording: Wording) -> Case | None:
    """Return what a judge has to decide, unless the reply is empty or is the key itself."""
    answer = visible_text(reply)
    if not answer or question.answer is None or is_exact(question, answer):
        return None
    if question.kind == "description":
        return Pair(str(question.answer), answer)
    if question.kind != "open":
        return None
    text = wording.text(
        "judge", question=question.text, reference=str(question.answer), candidate=fenced(answer)
    )
    return Inquiry(Request((text,), generation=_JUDGING), _read_verdict)


def is_exact(question: Question, answer: str) -> bool:
    """Tell whether an open question's reply is its key, but for case, emphasis and a full stop."""

    def spelling(text: str) -> list[str]:
        return re.sub(r"[*\"]", "", text).casefold().strip().rstrip(".!。").split()

    is_keyed = question.kind == "open" and isinstance(question.answer, str)
    return is_keyed and bool(answer) and spelling(answer) == spelling(str(question.answer))


def _read_verdict(reply: str) -> Verdict:
    verdict = json_in(reply) or {}
    if not isinstance(correct := verdict.get("correct"), bool):
        raise ValueError('it holds no JSON object whose "correct" is true or false')
    credit = Credit(float(correct), float(correct))
    return Verdict({MAIN: credit}, {"correct": correct, "reason": str(verdict.get("reason", ""))})
