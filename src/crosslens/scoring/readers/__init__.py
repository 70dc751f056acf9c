"""What a reply answers, as a careful person would read it, or None. Nothing is ever guessed."""

from collections.abc import Sequence
from functools import cache
from pkgutil import resolve_name
from typing import Any

from crosslens.core import Answer
from crosslens.core.errors import unknown
from crosslens.scoring.readers.reader import Reader
from crosslens.scoring.readers.text import MAX_REPLY_CHARS, json_in, visible_text

__all__ = ["MAX_REPLY_CHARS", "VERSION", "json_in", "read_answer", "visible_text"]

VERSION = 2
"""Part of every run's protocol. Raise it whenever a release reads some reply differently."""

# Each is imported on first use, since compiling every kind's patterns would slow each start-up.
_READERS = {
    "choice": "letters:ChoiceReader",
    "multi": "letters:MultiReader",
    "order": "order:OrderReader",
    "interval": "times:IntervalReader",
    "moment": "times:MomentReader",
    "count": "numbers:CountReader",
    "number": "numbers:NumberReader",
    "yes_no": "yes_no:YesNoReader",
}


def read_answer(
    reply: str, kind: str, options: Sequence[str] = (), n: int | None = None, *, question: str = ""
) -> Answer | None:
    """Return the answer that a reply gives, or None for a refusal, a hedge or cut-off reasoning.

    Args:
        reply: The model's text. Reading takes time linear in its length.
        kind: The form of the answer: choice "B", multi "BD", order [2, 3, 1], interval
            [15.0, 23.0] and moment 15.0 in seconds, count 4, number 2.5, or yes_no "yes".
        options: The options' texts, without their letters.
        n: The number of things to put in order.
        question: The question's text. Numbers that a reply repeats from it are not answers.
    """
    if kind not in _READERS:
        raise unknown("kind of answer", kind, _READERS)
    reader: Reader = _load_reader(kind)(options, n, question)
    if (answer := reader.read_bare(reply.strip())) is not None:
        return answer
    text = visible_text(reply)
    return reader.read(text) if len(text) <= MAX_REPLY_CHARS else None


@cache
def _load_reader(kind: str) -> Any:
    return resolve_name(f"{__name__}.{_READERS[kind]}")
