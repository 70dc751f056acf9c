"""What a reply predicts, and the marking of open answers: an exact match, or else a judge."""

import json
import re
import unicodedata
from collections.abc import Sequence
from contextlib import suppress

from crosslens.core import MAIN, Credit, Generation, Grade, Question, Request, Verdict, Wording
from crosslens.scoring.credit import mean_credits
from crosslens.scoring.judges import JUDGE_TOKENS, Inquiry, fenced
from crosslens.scoring.readers import json_in, visible_text

PASS_MARK = 4
# The authors allow 512 tokens, which a judge that reasons spends before its verdict.
_JUDGING = Generation(max_tokens=JUDGE_TOKENS, temperature=0.01, top_p=0.9)
# Signs, decimal points and arrows carry meaning. Quotes, commas and full stops do not.
_TOKEN = re.compile(r"\.?\d+(?:[.,]\d+)*|[^\W\d]+|[^\s\w.,!\"'`*]")


def authors_prediction(reply: str) -> object:
    """The authors read the whole reply as JSON, or else from its first `{` to the next `}`."""
    start = reply.find("{")
    for text in (reply, reply[start : reply.find("}", start) + 1]):
        with suppress(ValueError, RecursionError):
            if isinstance(found := json.loads(text), dict):
                return found.get("prediction", "")
    return ""


def prediction_in(reply: str) -> str:
    """The `prediction` of the reply's JSON object or, if it has none, all that the reply says."""
    fields = {name.casefold(): value for name, value in (json_in(reply) or {}).items()}
    found = fields.get("prediction", visible_text(reply))
    if isinstance(found, str):
        return found.strip()
    return "" if found is None else json.dumps(found, ensure_ascii=False)


def inquiry(question: Question, reply: str, wording: Wording) -> Inquiry | None:
    prediction = prediction_in(reply)
    if not prediction or _matches(question, prediction):
        return None
    text = wording.text(
        "judge",
        question=question.text,
        answer=str(question.answer),
        detailed_answer=str(question.rubric.get("detailed_answer", question.answer)),
        prediction=fenced(prediction),
    )
    return Inquiry(Request((text,), generation=_JUDGING), _verdict)


def grade_open(question: Question, reply: str, verdicts: Sequence[Verdict]) -> Grade:
    prediction = prediction_in(reply)
    if not prediction or _matches(question, prediction):
        value = float(bool(prediction))
    elif verdicts:
        value = mean_credits(verdicts)[MAIN].value
    else:
        return Grade(prediction, {})
    return Grade(prediction or None, {MAIN: Credit(value, _authors_credit(question, reply, value))})


def _matches(question: Question, prediction: str) -> bool:
    return _words(prediction) == _words(str(question.answer))


def _words(text: str) -> list[str]:
    folded = unicodedata.normalize("NFKC", text).casefold()
    return _TOKEN.findall(re.sub(r"(?<=[a-z])-(?=[a-z])", " ", folded))


def _verdict(text: str) -> Verdict:
    found = json_in(text) or {}
    if not (mark := re.fullmatch(r"\s*([0-5])(?:\.0)?\s*", str(found.get("mark")))):
        raise ValueError('it has no JSON object with an integer "mark" from 0 to 5')
    credit = float(int(mark[1]) >= PASS_MARK)
    details = {"mark": int(mark[1]), "reason": str(found.get("reason", ""))}
    return Verdict({MAIN: Credit(credit, credit)}, details)


def _authors_credit(question: Question, reply: str, judged: float) -> float:
    """Their shortcut passes any prediction that contains the key. Past it, our verdict stands
    in for their judge's, unless that would have been shown an empty prediction."""
    key, prediction = question.rubric.get("answer_text", question.answer), authors_prediction(reply)
    if isinstance(key, str):
        if not isinstance(prediction, str):  # their script raises
            return 0.0
        key, prediction = key.lower(), prediction.lower()
    if str(key) in str(prediction):
        return 1.0
    return 0.0 if prediction == "" else judged
