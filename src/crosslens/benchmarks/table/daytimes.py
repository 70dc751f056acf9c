"""Times of day, as a recorder prints them in its picture, become seconds of the footage."""

import re
from collections.abc import Mapping
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import NamedTuple

from crosslens.benchmarks.table.times import mark_doubtful_times
from crosslens.core import MediaError, Question, Span, Video, View
from crosslens.core.rows import Row
from crosslens.core.values import parse_seconds
from crosslens.media.files import is_video, list_files
from crosslens.media.recordings import read_named_starts
from crosslens.media.store import FrameStore

_DAY_SECONDS = 86400
_TIME_OF_DAY = re.compile(r"(?<![\d:])(?:[01]?\d|2[0-3]):[0-5]\d:[0-5]\d(?:\.\d+)?")
_UNIX_TIME = re.compile(r"(?<!\d)[12]\d{9}(?:\d{3})?(?!\d)")


class _Period(NamedTuple):
    start: float
    end: float


class DaytimeReader:
    """Reads a span or key such as 10:00:05 by the start times in the files' names."""

    def __init__(self, store: FrameStore) -> None:
        self._store, self._find_period = store, cache(self._read_period)

    def convert(self, question: Question, row: Row) -> Question | None:
        """Return the question on its cameras' shared clock, or None if it has no time of day."""
        own, key = _list_times(question)
        cells = (str(row.get(name)) for name in ("start", "end", "time_range", "videos", "answer"))
        written = {parse_seconds(text): text for text in _TIME_OF_DAY.findall(" ".join(cells))}
        if not (written := {time: text for time, text in written.items() if time in own + key}):
            return None
        periods = list(filter(None, (self._find_period(view.video) for view in question.views)))
        if not periods or len(periods) < len(question.views):
            return None
        origin = min(period.start for period in periods)
        length = max(period.end for period in periods) - origin
        if not (seconds := _place_times(written, origin, length, row)):
            return None
        if not seconds.keys() >= {*key, *own} - {0}:
            raise row.error(
                "answer" if set(key) - seconds.keys() else "start",
                "Only some of the row's times are times of day. Write all of them in one way.",
            )
        views = tuple(
            _move_view(view, seconds, _Period(period.start - origin, period.end - origin), row)
            for view, period in zip(question.views, periods, strict=True)
        )
        doubts = mark_doubtful_times(row)
        tags = {name: label for name, label in question.tags.items() if name not in doubts}
        if moved := [seconds.get(time, 0.0) for time in key]:
            question = replace(question, answer=moved if moved[1:] else moved[0])
        return replace(question, views=views, tags=tags)

    def _read_period(self, video: Video) -> _Period | None:
        try:
            paths = list_files(video)
            # A Unix time says nothing of the time zone in which a person read the clock.
            if not (paths and is_video(paths[0])) or _UNIX_TIME.search(Path(paths[0]).name):
                return None
            if not (starts := read_named_starts(paths)):
                return None
            return _Period(min(starts), min(starts) + self._store.timeline(video).duration_seconds)
        except MediaError:  # which the question will report
            return None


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


def _place_times(
    written: Mapping[float, str], origin: float, length: float, row: Row
) -> dict[float, float]:
    """Return each time as seconds from `origin`, or nothing if they are not times of day."""
    first = min(written)
    # A span may begin before the footage does, so the last time tells which day is meant.
    shift = max(written) - (max(written) - origin) % _DAY_SECONDS
    # In a day's footage that starts at midnight, both readings are the same.
    if first - shift >= length or (abs(shift) <= 1 and length <= _DAY_SECONDS + 1):
        return {}
    if first < length:
        by_day = max(first - shift, 0)
        raise row.error(
            "start" if row.keys() & {"start", "end", "time_range"} else "answer",
            f"{written[first]} may be a time of day, or count from the video's start. Write "
            f"seconds: {by_day:.10g} for the time of day, or else {first:.10g}.",
        )
    return {time: round(time - shift, 3) for time in written}


def _move_view(view: View, seconds: Mapping[float, float], period: _Period, row: Row) -> View:
    spans = []
    for span in view.spans:
        start = max(seconds.get(span.start_seconds, 0.0), period.start)
        stop = None if span.stop_seconds is None else seconds[span.stop_seconds]
        if start >= min(period.end, period.end if stop is None else stop):
            raise row.error("videos", f"{view.name} was not recording at that time. Leave it out.")
        spans.append(Span(round(start - period.start, 3), stop and round(stop - period.start, 3)))
    return replace(view, spans=tuple(spans), offset_seconds=round(period.start, 3))
