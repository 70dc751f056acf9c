"""Line charts as SVG, and the title, legend and note around any chart that is a file.

Lengths across a chart are percentages, so it fits any width while its text keeps its size.
"""

import math
import textwrap
from collections.abc import Sequence
from dataclasses import dataclass
from html import escape
from itertools import pairwise

PLOT_HEIGHT = 290

_TOP, _BOTTOM = 26, PLOT_HEIGHT - 44
_LEFT_PERCENT, _RIGHT_PERCENT = 14, 96
_FILE_WIDTH, _FILE_MARGIN, _LINE_HEIGHT = 640, 16, 17
_MOST_TICKS = 7
_MARKERS = (
    "M-4 0a4 4 0 1 0 8 0a4 4 0 1 0-8 0",
    "M0-5L5 4H-5z",
    "M-3.6-3.6h7.2v7.2h-7.2z",
    "M0-5L5 0L0 5L-5 0z",
)
_DASHES = ("none", "7 5", "1 5", "9 5 1 5")
SHAPES = len(_MARKERS)


@dataclass(frozen=True, slots=True)
class Point:
    x: float
    y: float
    interval: tuple[float, float] | None = None
    title: str = ""
    """What pointing at it shows."""


@dataclass(frozen=True, slots=True)
class Series:
    name: str
    colour: str
    points: Sequence[Point]
    marker: int | None = 0
    """Which shape its points have, and which dashes its line. With None it is only a line."""


@dataclass(frozen=True, slots=True)
class LineChart:
    title: str
    x_name: str
    y_name: str
    series: Sequence[Series]
    note: str = ""
    logarithmic: bool = False
    """Whether the x axis is. Every x must then be above 0."""
    from_zero: bool = False
    """Whether a linear x axis starts at 0, so that a small difference looks small."""
    is_joined: bool = True
    """Whether lines join the points of a series."""


def draw_line_chart(chart: LineChart) -> str:
    """Return the chart as a whole SVG file."""
    legend = [(each.name, draw_marker(each.colour, each.marker)) for each in chart.series]
    return draw_file(chart.title, legend, draw_plot(chart), PLOT_HEIGHT, chart.note)


def draw_plot(chart: LineChart) -> str:
    """Return the axes and series, for an `svg` element that is `PLOT_HEIGHT` high."""
    points = [point for each in chart.series for point in each.points] or [Point(1, 0)]
    scale = math.log if chart.logarithmic else float
    xs = sorted({point.x for point in points})
    y_ticks = choose_ticks([y for point in points for y in (point.y, *(point.interval or ()))])
    is_from_zero = chart.from_zero and not chart.logarithmic
    x_ticks = choose_ticks([0, *xs], 4) if is_from_zero else _choose_x_ticks(xs, chart.logarithmic)
    left, right = scale(min(xs[0], x_ticks[0])), scale(max(xs[-1], x_ticks[-1]))

    def across(x: float) -> str:
        share = (scale(x) - left) / (right - left) if right > left else 0.5
        return f"{_LEFT_PERCENT + share * (_RIGHT_PERCENT - _LEFT_PERCENT):.2f}%"

    def up(y: float) -> str:
        return f"{_BOTTOM - (y - y_ticks[0]) / (y_ticks[-1] - y_ticks[0]) * (_BOTTOM - _TOP):.1f}"

    shapes = [
        _draw_text("0", 12, chart.y_name, "start"),
        _draw_text("55%", PLOT_HEIGHT - 6, chart.x_name + ", log scale" * chart.logarithmic),
        *(_draw_text(across(x), _BOTTOM + 18, format_tick(x)) for x in x_ticks),
    ]
    for tick in y_ticks:
        y = up(tick)
        ends = f"{_LEFT_PERCENT - 3}%", y, "100%", y
        shapes.append(_draw_line(*ends, 'stroke="currentColor" opacity=".12"'))
        shapes.append(_draw_text(f"{_LEFT_PERCENT - 4}%", float(y) + 4, format_tick(tick), "end"))
    for at, each in enumerate(chart.series):
        # Series at the same few x stand a little apart, so that their intervals all show.
        apart = len(xs) < len(points) and any(point.interval for point in each.points)
        shift = (at - (len(chart.series) - 1) / 2) * min(4, 16 / len(chart.series)) * apart
        shapes.append(f'<g stroke="{each.colour}" transform="translate({shift:.1f})">')
        previous = None
        dashes = f' stroke-dasharray="{_DASHES[each.marker % SHAPES]}"' if each.marker else ""
        for point in sorted(each.points, key=lambda point: point.x):
            x, y = across(point.x), up(point.y)
            if previous and chart.is_joined:
                shapes.append(_draw_line(*previous, x, y, f'stroke-width="2"{dashes}'))
            if point.interval:
                low, high = map(up, point.interval)
                shapes.append(_draw_line(x, low, x, high, 'stroke-width="1.5" opacity=".5"'))
            if each.marker is not None:
                marker = f"<title>{escape(point.title)}</title>"
                marker += draw_marker(each.colour, each.marker)
                shapes.append(f'<svg x="{x}" y="{y}" overflow="visible"><g>{marker}</g></svg>')
            previous = x, y
        shapes.append("</g>")
    return "\n".join(shapes)


def draw_marker(colour: str, marker: int | None = 0) -> str:
    """Return a shape around the origin."""
    path = "M-5-1h10v2h-10z" if marker is None else _MARKERS[marker % SHAPES]
    return f'<path d="{path}" fill="{colour}" stroke="none"/>'


def draw_file(
    title: str, legend: Sequence[tuple[str, str]], drawing: str, height: int, note: str = ""
) -> str:
    """Return an SVG file on white.

    Args:
        title: What stands above the chart.
        legend: Each name, with the SVG of its sign around the origin.
        drawing: The chart's own SVG elements.
        height: How high those are.
        note: What stands under the chart.
    """
    shapes, y = [], _FILE_MARGIN
    for line in textwrap.wrap(title, 68):
        y += _LINE_HEIGHT + 2
        shapes.append(f'<text y="{y - 5}" font-size="16" font-weight="700">{escape(line)}</text>')
    for name, sign in legend:
        y += _LINE_HEIGHT
        shapes.append(f'<g transform="translate(5 {y - 4})">{sign}</g>')
        shapes.append(f'<text x="16" y="{y}" font-size="12">{escape(name[:100])}</text>')
    shapes.append(f'<svg y="{y + 10}" height="{height}" overflow="visible">\n{drawing}\n</svg>')
    y += 10 + height
    for line in textwrap.wrap(note, 104):
        y += _LINE_HEIGHT - 2
        shapes.append(_draw_text("0", y, line, "start"))
    width, whole = _FILE_WIDTH, y + _FILE_MARGIN
    return "\n".join([
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{whole}" '
        f'viewBox="0 0 {width} {whole}" font-family="Helvetica, Arial, sans-serif" '
        'color="#1b1f24" fill="#1b1f24">',
        f"<title>{escape(title)}</title><desc>{escape(note)}</desc>",
        f'<rect width="{width}" height="{whole}" fill="#fff"/>',
        f'<svg x="{_FILE_MARGIN}" width="{width - 2 * _FILE_MARGIN}" overflow="visible">',
        *shapes,
        "</svg>\n</svg>\n",
    ])  # fmt: skip


def choose_ticks(values: Sequence[float], parts: int = 5) -> list[float]:
    """Return round numbers, evenly spaced, from at or below the values to at or above them."""
    low, high = min(values), max(values)
    if high - low < 1e-9:
        low, high = low - (abs(low) or 1) / 2, high + (abs(high) or 1) / 2
    power = 10.0 ** math.floor(math.log10((high - low) / parts))
    step = next(power * n for n in (1, 2, 5, 10) if power * n * parts >= (high - low) * 0.999)
    first, last = math.floor(round(low / step, 9)), math.ceil(round(high / step, 9))
    return [round(n * step, 12) for n in range(first, last + 1)]


def format_tick(value: float) -> str:
    for size, unit in ((1e6, "M"), (1e3, "k")):
        if abs(value) >= size and value % (size / 10) == 0:
            return f"{value / size:g}{unit}"
    return f"{value:z,.10f}".rstrip("0").rstrip(".").replace("-", "\N{MINUS SIGN}")


def _choose_x_ticks(xs: Sequence[float], logarithmic: bool) -> list[float]:
    """A few whole numbers, such as frame counts, are their own ticks unless those would collide."""
    places = [math.log(x) if logarithmic else x for x in xs]
    room = (places[-1] - places[0]) / (1.5 * _MOST_TICKS)
    crowded = any(after - before < room for before, after in pairwise(places))
    if len(xs) <= _MOST_TICKS and not crowded and all(x == round(x) for x in xs):
        return list(xs)
    if not logarithmic:
        return choose_ticks(xs, 4)
    powers = range(math.floor(math.log10(xs[0])), math.ceil(math.log10(xs[-1])) + 1)
    steps = (1, 2, 5) if xs[-1] < 50 * xs[0] else (1,)
    ticks = [round(n * 10.0**power, 12) for power in powers for n in steps]
    low, high = max(t for t in ticks if t <= xs[0]), min(t for t in ticks if t >= xs[-1])
    return [tick for tick in ticks if low <= tick <= high]


def _draw_line(x1: str, y1: str, x2: str, y2: str, style: str) -> str:
    return f'<line x1="{x1}" y1="{y1}" x2="{x2}" y2="{y2}" stroke-linecap="round" {style}/>'


def _draw_text(x: str, y: float, words: str, anchor: str = "middle") -> str:
    style = f'font-size="11" opacity=".7" text-anchor="{anchor}"'
    return f'<text x="{x}" y="{y:.1f}" {style}>{escape(words)}</text>'
