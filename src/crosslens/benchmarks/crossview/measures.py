"""Credit for counts and summaries, and the authors' own rule for each kind of reply."""

import re
from functools import cache, lru_cache, partial
from types import SimpleNamespace
from typing import Any

from crosslens.core import MAIN, Credit, Verdict
from crosslens.scoring.credit import count_credit
from crosslens.scoring.readers import visible_text

EXACT = "exact"
ROUGE = ("rouge1", "rouge2", "rougeL")


def first_token(reply: str) -> str:
    """What the authors' budget of one token leaves of a reply, taking a word to be a token."""
    found = re.match(r"[^\W\d_]+|.?", reply.strip().lower(), re.DOTALL)
    return found[0] if found else ""


def count_credits(key: int, answer: object, reply: str) -> dict[str, Credit]:
    """The authors take the first number in the reply, and compare text for an exact match."""
    first = re.search(r"-?\d+\.?\d*", reply)
    value = count_credit(answer, key) if isinstance(answer, int) else 0.0
    return {
        MAIN: Credit(value, count_credit(float(first[0]), key) if first else 0.0),
        EXACT: Credit(float(answer == key), float(reply.strip() == str(key))),
    }


def rouge_credits(reference: str, answer: str, reply: str) -> dict[str, Credit]:
    """The authors score the whole reply, reasoning included."""
    ours = rouge(reference, answer)
    theirs = ours if reply.strip() == answer else rouge(reference, reply)
    return dict(zip(ROUGE, map(Credit, ours, theirs), strict=True))


def rouge(reference: str, candidate: str) -> list[float]:
    """Return the F-measures of ROUGE-1, -2 and -L, with stemming."""
    scores = _make_scorer().score(reference, candidate)
    return [float(scores[name].fmeasure) for name in ROUGE]


def read_verdict(text: str) -> Verdict:
    """A number outside the scale, or outside its tags, may mean anything, so it is unusable."""
    found = re.findall(r"<score>[\s*]*(\d*\.?\d+)[\s*]*</score>", visible_text(text), re.IGNORECASE)
    if not found:
        raise ValueError("it has no number between <score> and </score>")
    if (score := float(found[-1])) > 1:
        raise ValueError("its score is not between 0 and 1")
    return Verdict({MAIN: Credit(score, score)}, {"score": score})


@cache
def _make_scorer() -> Any:
    """It has `rouge-score`'s own tokenizer, but stems each distinct word once."""
    from nltk.stem.porter import PorterStemmer
    from rouge_score.rouge_scorer import RougeScorer
    from rouge_score.tokenize import tokenize

    stemmer = SimpleNamespace(stem=lru_cache(100_000)(PorterStemmer().stem))
    return RougeScorer(
        ROUGE, tokenizer=SimpleNamespace(tokenize=partial(tokenize, stemmer=stemmer))
    )
