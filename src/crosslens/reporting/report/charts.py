"""Charts of bars and of differences. One template draws them for the page and for an SVG file."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from math import ceil, floor

from crosslens.core.charts import (
    LineChart,
    choose_ticks,
    draw_file,
    draw_line_chart,
    draw_marker,
    format_tick,
)
from crosslens.core.values import percent
from crosslens.reporting.pages import load_macros
from crosslens.reporting.report.tables import format_points, score_cell
from crosslens.runs import Difference, Estimate

CAREFUL = "Replies are read as a careful person would, not by the authors' rule."
BY_RULE = "Replies are scored by the authors' rule."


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
    rule: str = CAREFUL
    """What its file says of how the replies were scored."""


@dataclass(frozen=True, slots=True)
class Gap:
    """One difference with its interval, from -1 to 1."""

    label: str
    value: float
    low: float
    high: float
    is_clear: bool
    link: str = ""
    is_main: bool = False

    @classmethod
    def of(cls, label: str, found: Difference, link: str = "", is_main: bool = False) -> "Gap":
        return cls(label, found.value, found.low, found.high, found.is_significant, link, is_main)

    @property
    def texts(self) -> list[str]:
        return list(map(format_points, (self.value, self.low, self.high)))


@dataclass(frozen=True, slots=True)
class DifferenceChart:
    title: str
    gaps: Sequence[Gap]
    left: str
    """What it means to lie left of 0."""
    right: str
    note: str

    @property
    def ticks(self) -> dict[float, str]:
        """Round differences that reach past every interval, and a little past 0."""
        ends = [100 * end for gap in self.gaps for end in (gap.low, gap.high)]
        reach = max(map(abs, ends)) / 50
        return {tick / 100: format_tick(tick) for tick in choose_ticks([*ends, -reach, reach], 4)}


AnyChart = Chart | DifferenceChart | LineChart


def draw_chart(chart: AnyChart, warnings: Sequence[str]) -> str:
    """Return an SVG file that says how its scores were made, since it will be seen alone."""
    draw, rule = load_macros("report/charts.html"), getattr(chart, "rule", CAREFUL)
    note = " ".join(filter(None, [chart.note, rule, *warnings]))
    match chart:
        case LineChart():
            return draw_line_chart(replace(chart, note=f"Whiskers are 95% intervals. {note}"))
        case DifferenceChart():
            drawing, height = draw.gaps_file(chart), draw.gaps_height(chart)
            return draw_file(chart.title, [], drawing, int(height), note)
        case Chart():
            legend = [(name, draw_marker(colour)) for name, colour in chart.legend]
            legend += [(n, draw.mark(n, 0, -6, 6, n)) for n in draw.levels(chart).split()]
            drawing, height = draw.bars_file(chart), draw.bars_height(chart)
            return draw_file(chart.title, legend, drawing, int(height), note)


def score_bar(score: Estimate | None, name: str, colour: str, by_rule: bool = False) -> Bar:
    """Draw a score. What pending questions could still add is faint, in place of the interval."""
    if score is None:
        return Bar((), "\N{EN DASH}")
    cell = score_cell(score, by_rule=by_rule)
    title = f"{name}: {cell.text}" + (cell.small and f" ({cell.small})")
    if score.unasked:
        so_far = [] if score.so_far is None or by_rule else [score.so_far]
        segments = [Segment(0, max(0, share), colour, title, faint=True) for share in so_far]
        return Bar(segments, f"{100 * so_far[0]:.0f} so far" if so_far else cell.text)
    value = score.authors_rule if by_rule else score.value
    earned = Segment(0, max(0, value), colour, title)
    if (pending := score.ceiling - score.value) > 0:
        rest = Segment(earned.stop, value + pending, colour, title, faint=True)
        low, high = floor(round(100 * value, 6)), ceil(round(100 * (value + pending), 6))
        return Bar((earned, rest), f"{low} to {high}")
    return Bar((earned,), percent(value), None if by_rule else (max(0, score.low), score.high))


def stack_bar(counts: Mapping[str, int], colours: Iterable[tuple[str, str]]) -> Bar:
    total, start, segments = sum(counts.values()), 0.0, []
    for name, colour in colours:
        if count := counts.get(name, 0):
            segments.append(Segment(start, start + count / total, colour, f"{name}: {count:,}"))
            start = segments[-1].stop
    return Bar(segments, f"{total:,}")
