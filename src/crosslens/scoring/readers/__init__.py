"""What a reply answers, as a careful person would read it, or None. Nothing is ever guessed."""

from collections.abc import Sequence
from functools import cache
from importlib import import_module

from crosslens.core import Answer
from crosslens.core.errors import unknown
from crosslens.scoring.readers.statements import Reader
from crosslens.scoring.readers.text import MAX_REPLY_CHARS, json_in, visible_text

__all__ = ["MAX_REPLY_CHARS", "VERSION", "json_in", "read_answer", "visible_text"]

VERSION = 2
"""Part of every run's protocol. Raise it whenever a release reads some reply differently."""

_KINDS = ("choice", "multi", "order", "interval", "count", "number", "yes_no", "moment")


def read_answer(
    reply: str, kind: str, options: Sequence[str] = (), n: int | None = None, *, question: str = ""
) -> Answer | None:
    """The answer that `reply` gives, or None for a refusal, a hedge or reasoning that is cut off.

    By `kind`: choice "B", multi "BD", order [2, 3, 1], interval [15.0, 23.0] in seconds, count 4.
    `options` are the options' texts without their letters, and `n` is the number of things to
    put in order. Time is linear in the reply's length.
    """
    reader = _reader_for(kind)(options, n)
    if (answer := reader.bare(reply.strip())) is not None:
        return answer
    text = visible_text(reply)
    if (answer := reader.bare(text)) is not None:
        return answer
    return reader.read(text) if len(text) <= MAX_REPLY_CHARS else None


@cache
def _reader_for(kind: str) -> type[Reader]:
    """Imported on first use, since compiling every kind's patterns would slow each start-up."""
    if kind not in _KINDS:
        raise unknown("kind of answer", kind, _KINDS)
    name = kind.title().replace("_", "")
    reader: type[Reader] = getattr(import_module(f"{__name__}.{kind}"), f"{name}Reader")
    return reader
