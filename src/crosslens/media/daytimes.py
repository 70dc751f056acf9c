"""Times of day, which the start times in files' names turn into seconds of the footage."""

import os
import re
from collections.abc import Iterable, Sequence
from typing import Literal

from crosslens.core import Video
from crosslens.core.rows import Row
from crosslens.core.values import parse_seconds
from crosslens.media.files import is_video, list_files
from crosslens.media.recordings import read_named_starts

CLOCK_SECONDS = 1
"""Names count whole seconds, so cameras that start within one may be in step."""
DAY_SECONDS = 86400
TIME_OF_DAY = re.compile(r"(?<![\d:])(?:[01]?\d|2[0-3]):[0-5]\d:[0-5]\d(?:\.\d+)?")
_TWO_PARTS = re.compile(r"(?<![\d:])\d+:[0-5]\d(?![\d:])")
_IN_UTC = re.compile(r"^PXL_|\dZ(?![A-Za-z])|(?<!\d)[12]\d{9}(?:\d{3})?(?!\d)")
_NAMED_WHEN_SAVED = re.compile(r"WhatsApp Video |signal-\d")


def find_zone(path: str) -> Literal["local", "UTC"] | None:
    """Return the time zone of a file's name, or None if a messenger named it on saving."""
    name = os.path.basename(path)
    return None if _NAMED_WHEN_SAVED.match(name) else "UTC" if _IN_UTC.search(name) else "local"


def read_local_start(video: Video) -> float | None:
    """Return when a camera starts, if its files' names give the time that a person there read."""
    paths = list_files(video)
    is_local = paths and is_video(paths[0]) and find_zone(paths[0]) == "local"
    return min(starts) if is_local and (starts := read_named_starts(paths)) else None


def clocks_agree(starts: Sequence[float], offsets: Sequence[float]) -> bool:
    """Tell whether offsets put cameras where their files' names do."""
    zeros = [start - offset for start, offset in zip(starts, offsets, strict=True)]
    return max(zeros) - min(zeros) <= CLOCK_SECONDS


def find_clock_times(cells: Iterable[object], times: Sequence[float]) -> dict[float, str]:
    """Return how each of the times is written in the cells, if that is with a colon."""
    text = " ".join(map(str, cells))
    found = _TWO_PARTS.findall(text) + TIME_OF_DAY.findall(text)
    return {time: each for each in found if (time := parse_seconds(each)) in times}


class DaytimeParser:
    """Tells one table's times of day from its times that count from a video's start."""

    def __init__(self) -> None:
        self._doubts: list[str] = []
        self._has_minutes = False

    @property
    def doubts(self) -> list[str]:
        """The rows whose 10:05 fits both ways, unless another row shows that it is m:ss."""
        return [] if self._has_minutes else self._doubts

    def place(
        self, written: dict[float, str], start: float, length: float, row: Row, field: str
    ) -> dict[float, float]:
        """Return each time as seconds from `start`, or nothing if they are not times of day."""
        full = {time: time for time, text in written.items() if text.count(":") == 2}
        of_day = full or {time: time * 60 for time in written}
        first, last = min(of_day), max(of_day.values())
        # A span may begin before the footage does, so the last time tells which day is meant.
        shift = last - (last - start) % DAY_SECONDS
        seconds = {time: round(daytime - shift, 3) for time, daytime in of_day.items()}
        if not (full or (last < DAY_SECONDS and -3600 < seconds[first] < length)):
            self._has_minutes |= first < length
            return {}
        # In a day's footage that starts at midnight, both readings are the same.
        is_same = full and abs(shift) <= 1 and length <= DAY_SECONDS + 1
        if seconds[first] >= length or is_same or not (full or last):
            return {}
        if first >= length:
            return seconds
        doubt = row.error(
            field,
            f"{written[first]} may be a time of day, or count from the video's start. Write "
            f"seconds: {max(seconds[first], 0):.10g} for the time of day, or else {first:.10g}.",
        )
        if full:
            raise doubt
        self._doubts.append(str(doubt))
        return {}
