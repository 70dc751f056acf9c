"""The order of work: questions on the same videos together, so that caches hit."""

import re
from bisect import bisect_left
from collections.abc import Sequence
from itertools import accumulate, chain, pairwise

from crosslens.core import InputError, Question
from crosslens.core.links import link_questions


def parse_shard(text: str | None) -> tuple[int, int]:
    match = re.fullmatch(r"\s*(\d{1,6})\s*/\s*(\d{1,6})\s*", text or "0/1")
    if not match or int(match[1]) >= int(match[2]):
        raise InputError(f"--shard {text} must be I/N with I from 0 to N-1, such as 0/4.")
    return int(match[1]), int(match[2])


def split_evenly(questions: Sequence[Question], count: int) -> list[list[Question]]:
    """The whole order, cut into about equal stretches that are the same on every machine.

    A cut moves to the edge of a linked set when that is near, so that no video of the set is
    decoded twice. Only a set too large for that is split.
    """
    sets = list(link_questions(questions))
    edges = list(accumulate(map(len, sets), initial=0))

    def cut(number: int) -> int:
        even = len(questions) * number // count
        after = bisect_left(edges, even)
        edge = min(edges[max(0, after - 1) : after + 1], key=lambda edge: abs(edge - even))
        return edge if abs(edge - even) < len(questions) / count / 2 else even

    ordered = list(chain.from_iterable(sets))
    return [ordered[start:stop] for start, stop in pairwise(map(cut, range(count + 1)))]
