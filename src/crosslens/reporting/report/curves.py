"""The main score against frames, size, training step, tokens, seconds and dollars."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean

from crosslens.core.charts import SHAPES, LineChart, Point, Series
from crosslens.reporting.private import label
from crosslens.reporting.report.entries import RunEntry, is_rankable
from crosslens.reporting.report.names import COLOURS, join_traits, number_twins
from crosslens.reporting.report.scores import entry_cell, list_notes
from crosslens.reporting.report.sections import Section
from crosslens.reporting.report.tables import Cell, Table
from crosslens.reporting.report.topics import Exhibit, Topic, run_cell
from crosslens.runs import name_setting

_STEP = re.compile(r"(?:step|checkpoint|ckpt|iter(?:ation)?)[-_= ]?(\d+)", re.IGNORECASE)
_LEAST_RATIO = 8
"""Values that reach over this factor go on a logarithmic axis."""


@dataclass(frozen=True, slots=True)
class _Axis:
    name: str
    measure: Callable[[RunEntry], float | None]
    traits: tuple[str, ...] = ()
    """What may differ along one of its lines. A cost has none, and follows another's lines."""


def curves_topic(section: Section) -> Topic | None:
    """Return the curves of a sweep, or with no setting to follow only the runs' costs."""
    main = section.main_score
    scores = {entry: entry.summary.scores.get(main) for entry in section.means}
    entries = [entry for entry, score in scores.items() if score and is_rankable(score)]
    if len(entries) < 2:
        return None
    figures, followed, is_joined = [], None, True
    for axis in _SETTINGS:
        xs, lines = _place(entries, axis), _list_lines(entries, axis.traits)
        groups = [entries] if axis.traits == _WEIGHTS else lines.values()
        if any(len({xs[entry] for entry in group if entry in xs}) > 1 for group in groups):
            figures.append(_draw(section, axis, xs, lines))
            if not followed:
                # Training does not set the cost, so along it a line would only zigzag.
                followed, is_joined = lines, axis.traits != _WEIGHTS
    for axis in _COSTS:
        if len(set((xs := _place(entries, axis)).values())) > 1:
            lines = followed or _list_lines(entries, ())
            figures.append(_draw(section, axis, xs, lines, is_joined))
    about = "Whiskers are 95% intervals, which overlap more than the paired differences do."
    if left_out := len(scores) - len(entries):
        about += f" {left_out} whose {label(main)} is far from complete are left out."
    return Topic("Curves" if followed else "Costs", about, figures) if figures else None


def _place(entries: Sequence[RunEntry], axis: _Axis) -> dict[RunEntry, float]:
    xs = {entry: [axis.measure(each) for each in entry.repeats or [entry]] for entry in entries}
    known = {entry: [x for x in own if x is not None] for entry, own in xs.items()}
    return {entry: fmean(own) for entry, own in known.items() if own == xs[entry]}


def _list_lines(entries: Sequence[RunEntry], along: Sequence[str]) -> dict[str, list[RunEntry]]:
    """Return the runs that are alike but for the traits `along`, by a name for each line."""

    def drop_step(name: str) -> str:
        return _STEP.sub("", name) if along == _WEIGHTS else name

    lines, names = defaultdict(list), {}
    for entry in entries:
        traits = {name: value for name, value in entry.traits.items() if name not in along}
        model = re.sub(r"^ *\d*$", "checkpoints", drop_step(entry.model).strip("-_/ "))
        name = join_traits(model, traits) if along else entry.name
        key = name, drop_step(entry.run.model)
        lines[key].append(entry)
        names[key] = name
    return dict(zip(number_twins(list(names.values())), lines.values(), strict=True))


def _draw(
    section: Section,
    axis: _Axis,
    xs: Mapping[RunEntry, float],
    lines: Mapping[str, Sequence[RunEntry]],
    is_joined: bool = True,
) -> Exhibit:
    main, series, rows = section.main_score, [], []
    colours, shapes = [own[0].colour for own in lines.values()], Counter[str]()
    if len(set(colours)) == 1 or max(Counter(colours).values()) > SHAPES:
        colours = [COLOURS[at % len(COLOURS)] for at in range(len(lines))]
    for (name, own), colour in zip(lines.items(), colours, strict=True):
        points = []
        for entry in sorted(filter(xs.__contains__, own), key=xs.__getitem__):
            score, cell = entry.summary.scores[main], entry_cell(entry, main)
            high = min(1.0, score.high + score.ceiling - score.value)
            x = float(f"{xs[entry]:.6g}")
            title = f"{entry.name}: {cell.text} ({cell.small}) at {x:,g} {axis.name}"
            points.append(Point(x, 100 * score.value, (100 * score.low, 100 * high), title))
            rows.append([run_cell(entry), Cell(f"{x:,g}", value=x), cell])
        if points:
            series.append(Series(name, colour, points, shapes[colour]))
            shapes[colour] += 1
    least, most = min(xs.values()), max(xs.values())
    is_wide = axis.traits != _WEIGHTS and 0 < _LEAST_RATIO * least <= most
    title = f"{label(main)} against {axis.name}"
    chart = LineChart(
        title,
        axis.name,
        f"{label(main)}, %",
        series,
        logarithmic=is_wide,
        from_zero=axis in _COSTS,
        is_joined=is_joined,
    )
    table = Table(title, ["Model", axis.name, label(main)], rows, list_notes(list(xs)))
    return Exhibit(f"against {axis.name}", table, chart)


def _find_step(entry: RunEntry) -> float | None:
    weights = entry.run.weights
    revision = str(weights.get("revision", ""))
    if revision.isdecimal() and len(revision) < 10:  # longer ones are dates or commits
        return int(revision)
    named = _STEP.search(revision)
    if not named and isinstance(step := weights.get("step"), int):
        return step
    named = named or _STEP.search(entry.run.model) or _STEP.search(entry.model)
    return int(named[1]) if named else None


def _count_frames(entry: RunEntry) -> float | None:
    return None if entry.run.protocol.blind else entry.run.protocol.frames


def _count_replies(entry: RunEntry) -> int:
    return max(1, sum(entry.results[id].reply is not None for id in entry.originals))


def _count_tokens(entry: RunEntry) -> float | None:
    usage = entry.run.usage
    return (usage.input_tokens + usage.output_tokens) / _count_replies(entry) or None


def _count_seconds(entry: RunEntry) -> float | None:
    seconds = [attempt.seconds for id, attempt in entry.attempts.items() if id in entry.results]
    return sum(filter(None, seconds)) / _count_replies(entry) or None


def _count_dollars(entry: RunEntry) -> float | None:
    dollars = entry.run.usage.dollars
    return dollars and dollars / _count_replies(entry)


def _follow_setting(option: str, name: str) -> _Axis:
    return _Axis(name, lambda entry: getattr(entry.run.protocol, option), (name_setting(option),))


_WEIGHTS = ("revision", "step")
_SETTINGS = (
    _Axis("training step", _find_step, _WEIGHTS),
    _Axis("frames", _count_frames, ("frames",)),
    _follow_setting("fps", "frames a second"),
    _follow_setting("max_side", "pixels on the long side"),
    _follow_setting("max_pixels", "pixels a frame"),
    _follow_setting("samples", "votes"),
)
_COSTS = (
    _Axis("tokens a question", _count_tokens),
    _Axis("seconds a question", _count_seconds),
    _Axis("dollars a question", _count_dollars),
)
