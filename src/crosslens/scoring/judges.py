"""Judges: a benchmark states a case, a judge decides it, and the engine stores the verdict."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeVar

from crosslens.core import QuestionError, Reply, Request, Verdict, digest
from crosslens.scoring.cut_off import find_final_text

ATTEMPTS = 3
JUDGE_TOKENS = 8192
"""A judge's output limit, which leaves room to reason before the verdict."""

Value = TypeVar("Value")


class Unusable(QuestionError):
    """A model replied each time, but never in the form asked for."""


@dataclass(frozen=True, slots=True)
class Inquiry:
    """A case for a language model. `read` raises ValueError for a verdict that is unusable."""

    request: Request
    read: Callable[[str], Verdict]


@dataclass(frozen=True, slots=True)
class Pair:
    """A case for an embedder: how well `candidate` says what `reference` says."""

    reference: str
    candidate: str


Case = Inquiry | Pair


def fenced(text: str) -> str:
    """Untrusted text between two marker lines that it cannot contain, being named after it."""
    mark = digest(text)[:10]
    return f"<<<data {mark}>>>\n{text}\n<<<end of data {mark}>>>"


def decide(inquiry: Inquiry, judge: Callable[[Request], Reply]) -> Verdict:
    """Ask until the verdict is usable. One is never guessed, or taken from cut-off thinking."""

    def read(reply: Reply) -> Verdict:
        text = find_final_text(reply)
        if reply.finish == "length" and not text:
            raise ValueError("it ran out of tokens while thinking")
        return inquiry.read(text)

    try:
        return until_usable(judge, inquiry.request, read)
    except Unusable as error:
        message = f"The judge gave no usable verdict in {ATTEMPTS} tries: {error}"
        raise QuestionError(message) from error


def until_usable(
    ask: Callable[[Request], Reply], request: Request, read: Callable[[Reply], Value]
) -> Value:
    """Ask again while `read` raises ValueError, telling the model what was wrong."""
    for _ in range(ATTEMPTS):
        reply = ask(request)
        try:
            return read(reply)
        except ValueError as error:
            problem = error
        # At temperature 0 the same words would only bring the same reply again.
        reminder = f"\n\nAn earlier reply was unusable ({problem}). Keep to the form asked for."
        request = request.extend(reminder)
    raise Unusable(str(problem))
