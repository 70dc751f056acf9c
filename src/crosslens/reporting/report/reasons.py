"""Why questions failed or are unjudged. Reasons that differ only in their numbers are one."""

import re
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from crosslens.benchmarks import Result
from crosslens.reporting.private import label, message
from crosslens.reporting.report.entries import RunEntry

MOST_REASONS = 20
"""How many get a row and a filter."""

_NUMBERED = re.compile(r"([\w-]*\d(?:[\w-]|[.,:](?=\d))*)", re.ASCII)
"""A number, or a word with a digit, such as a request's id or the stem of `cam3.mp4`."""
_LONGEST = 400


@dataclass(frozen=True, slots=True)
class Reason:
    text: str
    """What its messages share, with an ellipsis where they differ."""
    counts: Mapping[RunEntry, int]
    ids: frozenset[str]


def describe_reason(result: Result) -> str:
    """Return why a question that was asked has no score, if it has none."""
    if not result.score.reason or result.score.status == "unasked":
        return ""
    return label(message(result.score.reason, result.question.videos))[:_LONGEST]


def group_reasons(entries: Sequence[RunEntry]) -> list[Reason]:
    """Return the runs' reasons, the commonest first."""
    groups: dict[tuple[str, ...], list[tuple[RunEntry, str, list[str]]]] = defaultdict(list)
    for entry in entries:
        for result in entry.run.results:
            if text := describe_reason(result):
                pieces = _NUMBERED.split(text)
                groups[tuple(pieces[::2])].append((entry, result.question.id, pieces))
    reasons = []
    for members in sorted(groups.values(), key=len, reverse=True):
        runs, ids, texts = zip(*members, strict=True)
        places = map(set, zip(*texts, strict=True))
        text = "".join(
            each.pop() if len(each) == 1 else "\N{HORIZONTAL ELLIPSIS}" for each in places
        )
        reasons.append(Reason(text, Counter(runs), frozenset(ids)))
    return reasons
