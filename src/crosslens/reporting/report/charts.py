"""Horizontal bars from 0 to 100%. One template draws them for the page and for an SVG file."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from math import ceil, floor

from crosslens.core.values import percent
from crosslens.reporting.report.tables import score_cell
from crosslens.runs import Estimate


@dataclass(frozen=True, slots=True)
class Segment:
    start: float
    stop: float
    colour: str
    title: str
    faint: bool = False


@dataclass(frozen=True, slots=True)
class Bar:
    segments: Sequence[Segment]
    text: str = ""
    interval: tuple[float, float] | None = None


@dataclass(frozen=True, slots=True)
class Group:
    label: str
    bars: Sequence[Bar]
    note: str = ""
    link: str = ""
    chance: float | None = None
    human: float | None = None


@dataclass(frozen=True, slots=True)
class Chart:
    title: str
    groups: Sequence[Group]
    legend: Sequence[tuple[str, str]]
    """Names and their colours."""
    note: str = ""


def score_bar(score: Estimate | None, name: str, colour: str, *, by_rule: bool = False) -> Bar:
    """What pending questions could still add is faint, and takes the place of the interval."""
    if score is None:
        return Bar((), "\N{EN DASH}")
    cell = score_cell(score, by_rule=by_rule)
    title = f"{name}: {cell.text}" + (cell.small and f" ({cell.small})")
    value = score.authors_rule if by_rule else score.value
    earned = Segment(0, max(0, value), colour, title)
    if (pending := score.ceiling - score.value) > 0:
        rest = Segment(earned.stop, value + pending, colour, title, faint=True)
        low, high = floor(round(100 * value, 6)), ceil(round(100 * (value + pending), 6))
        return Bar((earned, rest), f"{low} to {high}")
    return Bar((earned,), percent(value), None if by_rule else (max(0, score.low), score.high))


def stacked_bar(counts: Mapping[str, int], colours: Iterable[tuple[str, str]]) -> Bar:
    total, start, segments = sum(counts.values()), 0.0, []
    for name, colour in colours:
        if count := counts.get(name, 0):
            segments.append(Segment(start, start + count / total, colour, f"{name}: {count:,}"))
            start = segments[-1].stop
    return Bar(segments, f"{total:,}")
