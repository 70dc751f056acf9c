"""Times of day, as a recorder prints them in its picture, become seconds of the footage."""

import re
from collections.abc import Mapping
from dataclasses import replace
from functools import cache
from typing import NamedTuple

from crosslens.benchmarks.table.times import mark_doubtful_times
from crosslens.core import MediaError, Question, Span, Video, View
from crosslens.core.rows import Row
from crosslens.core.values import parse_seconds
from crosslens.media.daytimes import (
    DAY_SECONDS,
    TIME_OF_DAY,
    DaytimeParser,
    clocks_agree,
    find_clock_times,
    read_local_start,
)
from crosslens.media.store import FrameStore

_IN_WORDS = re.compile(rf"({TIME_OF_DAY.pattern})( ?[ap]\.?m\b)?", re.IGNORECASE)
_READS_A_CLOCK = re.compile(r"\bclock|\btime ?(?:stamp|code)", re.IGNORECASE)


class _Period(NamedTuple):
    start: float
    end: float


class DaytimeReader:
    """Reads a time such as 10:00:05 by the start times in the files' names."""

    def __init__(self, store: FrameStore) -> None:
        self._store, self._find_period = store, cache(self._read_period)
        self.parser = DaytimeParser()

    def convert(self, question: Question, row: Row, has_offsets: bool) -> Question | None:
        """Return the question on its cameras' shared clock, or None if it has no time of day."""
        own, key = _list_times(question)
        cells = [row.get(name) for name in ("start", "end", "time_range", "videos", "answer")]
        if not (find_clock_times(cells, own + key) and (periods := self._list_periods(question))):
            return None
        origin, length = _measure(periods)
        offsets = [view.offset_seconds for view in question.views]
        if key and length < min(offsets) <= min(key) <= max(offsets) + length:
            key = []  # The offsets are times of day themselves, so the key is on their clock.
        field = "start" if own else "answer"
        written = find_clock_times(cells, own + key)
        if not (written and (seconds := self.parser.place(written, origin, length, row, field))):
            return None
        if not seconds.keys() >= {*key, *own} - {0}:
            raise row.error(
                "answer" if set(key) - seconds.keys() else "start",
                "Only some of the row's times are times of day. Write all of them in one way.",
            )
        if not has_offsets:
            offsets = [round(period.start - origin, 3) for period in periods]
        elif not clocks_agree([period.start for period in periods], offsets):
            raise row.error(
                field,
                f"{written[max(seconds)]} is a time of day, but the row's offsets differ from "
                "those in its files' names, so it is unclear by which camera's clock. Write "
                "seconds, or take the offsets out.",
            )
        base = min(offsets)
        views = tuple(
            replace(
                _cut_view(view, seconds, _Period(by - base, by - base + end - start), row),
                offset_seconds=by,
            )
            for view, (start, end), by in zip(question.views, periods, offsets, strict=True)
        )
        doubts = mark_doubtful_times(row)
        tags = {name: label for name, label in question.tags.items() if name not in doubts}
        if moved := [round(seconds.get(time, 0.0) + base, 3) for time in key]:
            question = replace(question, answer=moved if moved[1:] else moved[0])
            if (zero := round(origin % DAY_SECONDS - base, 3)) > base + length:
                question = replace(question, rubric={**question.rubric, "daytime_at_zero": zero})
        return replace(question, views=views, tags=tags)

    def explain(self, question: Question) -> Question:
        """Add where the times of day in its words fall, since frames carry only seconds."""
        named = _IN_WORDS.findall("\n".join([question.text, *question.options]))
        if not named or _READS_A_CLOCK.search(question.text):
            return question
        periods = self._list_periods(question)
        offsets = [view.offset_seconds for view in question.views]
        if not (periods and clocks_agree([period.start for period in periods], offsets)):
            return question
        origin, length = _measure(periods)
        said = []
        for time, half in dict.fromkeys(named):
            seconds = parse_seconds(time)
            if half:
                seconds = seconds % (DAY_SECONDS / 2) + DAY_SECONDS / 2 * ("p" in half.lower())
            into = (seconds - int(origin)) % DAY_SECONDS - origin % 1
            if into <= length and (half or seconds > length):
                said.append(f"{time}{half} = {round(max(into, 0) + min(offsets), 1):.10g} s")
        if not said:
            return question
        text = f"{question.text} ({', '.join(said)})"
        return replace(question, text=text, details={**question.details, "is_timed": True})

    def _list_periods(self, question: Question) -> list[_Period]:
        """Return when each camera records, or nothing unless all their names tell."""
        periods = list(filter(None, (self._find_period(view.video) for view in question.views)))
        return periods if len(periods) == len(question.views) else []

    def _read_period(self, video: Video) -> _Period | None:
        try:
            if (start := read_local_start(video)) is None:
                return None
            return _Period(start, start + self._store.timeline(video).duration_seconds)
        except MediaError:  # which the question will report
            return None


def _measure(periods: list[_Period]) -> tuple[float, float]:
    """Return when the first camera starts, and how long it is until the last one ends."""
    origin = min(period.start for period in periods)
    return origin, max(period.end for period in periods) - origin


def _list_times(question: Question) -> tuple[list[float], list[float]]:
    """Return the times of its spans, and those of its key."""
    spans = (span for view in question.views for span in view.spans)
    own = [t for span in spans for t in (span.start_seconds, span.stop_seconds) if t is not None]
    match question.kind, question.answer:
        case "interval", [first, last]:
            return own, [first, last]
        case "moment", float(moment) | int(moment):
            return own, [moment]
    return own, []


def _cut_view(view: View, seconds: Mapping[float, float], period: _Period, row: Row) -> View:
    spans = []
    for span in view.spans:
        start = max(seconds.get(span.start_seconds, 0.0), period.start)
        stop = None if span.stop_seconds is None else seconds[span.stop_seconds]
        if start >= min(period.end, period.end if stop is None else stop):
            raise row.error("videos", f"{view.name} was not recording at that time. Leave it out.")
        spans.append(Span(round(start - period.start, 3), stop and round(stop - period.start, 3)))
    return replace(view, spans=tuple(spans))
