"""When each of a camera's consecutive files starts, and the one timeline that they make."""

import os
import re
from array import array
from bisect import bisect_right
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from itertools import accumulate, pairwise
from typing import NamedTuple

from crosslens.core import MediaError, Timeline, Video
from crosslens.media.limits import check_length

_CLOCK_SECONDS = 0.999
"""Names and metadata count whole seconds, so a smaller step is neither a gap nor an overlap."""
_OVERLAP_SECONDS = 5.0
"""The most by which a recorder repeats the end of one file at the start of the next."""
_DAY_SECONDS = 86400

_APART = r"[-_./\\ ]"
_TIME = rf"(?P<hour>\d\d)(?:{_APART}|[:h])?(?P<minute>\d\d)(?:{_APART}|[:m])?(?P<second>\d\d)"
_MILLISECONDS = r"(?:\.?(?P<milli>\d{3}))?"
_YEAR = r"(?P<year>(?:19|20)\d\d)"
_DATE = rf"(?<!\d){_YEAR}{_APART}?(?P<month>\d\d){_APART}?(?P<day>\d\d)(?:{_APART}|T| at )?"
_YEAR_FIRST = re.compile(
    rf"{_DATE}(?!\d{{4}}(?!\d))(?P<hour>\d\d)(?:{_APART}|[:h])?(?P<minute>\d\d)"
    rf"(?:(?:{_APART}|[:m])?(?P<second>\d\d){_MILLISECONDS})?(?!\d)"
)
_FOUR_DIGITS = re.compile(rf"{_DATE}(?P<hour>\d\d)(?P<minute>\d\d)(?!\d)")
_YEAR_LAST = tuple(
    re.compile(rf"(?<!\d)(?P<{a}>\d\d?)[-_.](?P<{b}>\d\d?)[-_.]{_YEAR}\D{{1,3}}{_TIME}(?!\d)")
    for a, b in (("day", "month"), ("month", "day"))
)
_UNIX = re.compile(r"(?<!\d)([12]\d{9})\.?(\d{3})?(?!\d)")
_TIME_OF_DAY = re.compile(
    r"(?<!\d)(?P<hour>\d\d)[-_.:h](?P<minute>\d\d)[-_.:m](?P<second>\d\d)(?!\d)"
)
# Straight after a letter, as in GX010042, they are a serial number.
_SIX_DIGITS = re.compile(r"(?<![^\W_])(?P<hour>\d\d)(?P<minute>\d\d)(?P<second>\d\d)(?!\d)")


class Recording(NamedTuple):
    """One file, with what it says of its own time."""

    path: str
    timeline: Timeline
    created: float | None = None
    """The creation time in its metadata, in seconds since 1970."""
    origin: float = 0.0
    """The timestamp of its first frame, which goes on from file to file in a split stream."""


@dataclass(frozen=True, slots=True)
class Playlist:
    """Recordings as one video."""

    timeline: Timeline
    paths: Sequence[str]
    first_frames: Sequence[int]
    assumption: str
    """What had to be assumed to place the files, if anything."""

    def locate(self, frame: int) -> tuple[str, int]:
        """Return the file that holds a frame, and the frame's number in it."""
        at = bisect_right(self.first_frames, frame) - 1
        return self.paths[at], frame - self.first_frames[at]


def join_recordings(video: Video, recordings: Sequence[Recording]) -> Playlist:
    """Place files by the times in their names, else by their metadata, else end to end."""
    check_length(video.path, sum(len(each.timeline) for each in recordings))
    starts, assumption = _find_starts(video, recordings)
    ordered = sorted(zip(starts, recordings, strict=True), key=lambda pair: pair[0])
    seconds, first_frames, gaps = array("d"), [], []
    end = 0.0
    for stated, recording in ordered:
        start = stated - ordered[0][0]
        if abs(start - end) < min(_CLOCK_SECONDS, recording.timeline.duration_seconds / 2):
            start = end
        if start > end:
            gaps.append((end, start))
        while seconds and seconds[-1] > start - 1e-6:  # the next file repeats these
            seconds.pop()
        first_frames.append(len(seconds))
        seconds.extend(start + time for time in recording.timeline.seconds)
        end = max(start + recording.timeline.duration_seconds, seconds[-1] + 1e-3)
    fps = len(seconds) / (end - sum(stop - start for start, stop in gaps))
    first = ordered[0][1].timeline
    timeline = Timeline(seconds, round(fps, 9), first.width, first.height, tuple(gaps))
    return Playlist(timeline, [each.path for _, each in ordered], first_frames, assumption)


def read_start_times(paths: Sequence[str]) -> list[float] | None:
    """Return the time in each file's name, in seconds, if all have a date and time that differ.

    A recorder may put the date in the names of folders, so whole paths are tried next.
    """
    whole = [os.path.splitext(path)[0] for path in paths]
    for names in ([os.path.basename(path) for path in whole], whole):
        if times := _read_all(_read_date(_YEAR_FIRST), names) or _read_all(_read_unix, names):
            return times
        readings = [t for each in _YEAR_LAST if (t := _read_all(_read_date(each), names))]
        if len({tuple(time - times[0] for time in times) for times in readings}) > 1:
            raise MediaError(
                f"The dates in the names of {paths[0]} and the files beside it can be read with "
                "the day or the month first. Rename them like 2024-01-31_14-25-00."
            )
        if readings:
            return readings[0]
    return None


def read_named_starts(paths: Sequence[str]) -> list[float] | None:
    """Return when each of a camera's files starts, even if it has only one."""
    if paths[1:]:
        return read_start_times(paths)
    name = os.path.splitext(os.path.basename(paths[0]))[0]
    return None if (start := _read_date(_YEAR_FIRST)(name)) is None else [start]


def _find_starts(video: Video, recordings: Sequence[Recording]) -> tuple[list[float], str]:
    paths = [each.path for each in recordings]
    lengths = [each.timeline.duration_seconds for each in recordings]
    if len(paths) == 1:
        return [0.0], ""
    if named := read_start_times(paths) or _read_times_of_day(_TIME_OF_DAY, paths):
        if clash := _find_overlap(named, lengths):
            raise _not_consecutive(video, [paths[at] for at in clash], "cover the same time")
        return named, ""
    if not video.files:
        _refuse_several_cameras(video, paths)
    for starts, assumption in _list_clocks(recordings, lengths):
        if not _find_overlap(starts, lengths):
            return starts, assumption
    if not video.files:
        _refuse_missing_number(video, paths)
    starts = list(accumulate(lengths[:-1], initial=0.0))
    return starts, "state no start times, so they are played end to end, in order"


def _list_clocks(
    recordings: Sequence[Recording], lengths: Sequence[float]
) -> Iterator[tuple[list[float], str]]:
    """Yield start times that are less sure than a date, and count only if the files fit them."""
    # Counters such as 000002 and 0002 read as times too, but their steps do not fit the files.
    times = _read_times_of_day(_SIX_DIGITS, [each.path for each in recordings])
    if times and all(abs(b - a) > 1 for a, b in pairwise(times)):
        yield times, "have six digits in their names, which are taken for the time of day"
    times = _read_all(_read_date(_FOUR_DIGITS), [each.path for each in recordings])
    if times and not any(
        times[b] - times[a] == 60 and step > _CLOCK_SECONDS
        for step, a, b in _list_steps(times, lengths)
    ):
        yield times, "have a date and four digits in their names, which are taken for the time"
    origins = [each.origin for each in recordings]
    if all(a < b for a, b in pairwise(origins)):
        yield origins, ""
    created = [each.created for each in recordings if each.created is not None]
    if len(set(created)) == len(recordings):
        # Some recorders stamp a file as they open it, and others as they close it.
        opened = [time - length for time, length in zip(created, lengths, strict=True)]
        if not _is_seamless(opened, lengths) or _is_seamless(created, lengths):
            yield created, "are taken to start at the creation times in their metadata"
        yield opened, "are taken to end at the creation times in their metadata"


def _list_steps(starts: Sequence[float], lengths: Sequence[float]) -> list[tuple[float, int, int]]:
    """Return the time from the end of each file to the start of the next, with their positions."""
    order = sorted(range(len(starts)), key=starts.__getitem__)
    return [(starts[b] - starts[a] - lengths[a], a, b) for a, b in pairwise(order)]


def _is_seamless(starts: Sequence[float], lengths: Sequence[float]) -> bool:
    return all(abs(step) < _CLOCK_SECONDS for step, _, _ in _list_steps(starts, lengths))


def _find_overlap(starts: Sequence[float], lengths: Sequence[float]) -> tuple[int, int] | None:
    for step, a, b in _list_steps(starts, lengths):
        if -step >= min(_OVERLAP_SECONDS, lengths[a] / 2):
            return a, b
    return None


def _refuse_several_cameras(video: Video, paths: Sequence[str]) -> None:
    """With no times to tell, a folder's files have to be named alike but for their numbers."""
    kinds = {re.sub(r"\d+", "0", path.casefold()): path for path in paths}
    folders = {os.path.dirname(path): path for path in paths}
    for unlike, why in ((kinds, "are not named alike"), (folders, "lie in different folders")):
        if len(unlike) > 1:
            raise _not_consecutive(video, list(unlike.values()), f"{why} and have no start times")
    stamps = set(map(_read_date(_YEAR_FIRST), map(os.path.basename, paths)))
    if None not in stamps or re.search(r"(?i)(cam|camera|ch|view)[-_ ]?\d+\.\w+$", paths[0]):
        raise _not_consecutive(video, paths, "look like different cameras")


def _refuse_missing_number(video: Video, paths: Sequence[str]) -> None:
    numbers = [int(re.findall(r"\d+", f"0 {os.path.splitext(path)[0]}")[-1]) for path in paths]
    steps = [b - a for a, b in pairwise(numbers)]
    if at := next((at for at, step in enumerate(steps, 1) if step > min(steps) >= 1), 0):
        raise _not_consecutive(video, paths[at - 1 :], "have a gap of unknown length")


def _not_consecutive(video: Video, paths: Sequence[str], why: str) -> MediaError:
    return MediaError(
        f"{video.path} cannot be played as one camera's recordings: {paths[0]} and {paths[1]} "
        f"{why}. List the files that follow one another, or give each camera a folder in which "
        "names hold the start time, like 2024-01-31_14-25-00.mp4."
    )


def _read_all(read: Callable[[str], float | None], names: Sequence[str]) -> list[float] | None:
    times = [time for name in names if (time := read(name)) is not None]
    return times if len(times) == len(names) and len(set(times)) > 1 else None


def _read_times_of_day(pattern: re.Pattern[str], paths: Sequence[str]) -> list[float] | None:
    """Where over half a day lies between two files, the recording is taken to pass midnight."""
    if not (times := _read_all(_read_date(pattern), [os.path.basename(path) for path in paths])):
        return None
    last, first = max(pairwise(sorted(times)), key=lambda pair: pair[1] - pair[0])
    passes = first - last > _DAY_SECONDS / 2
    return [time + _DAY_SECONDS * (passes and time <= last) for time in times]


def _read_date(pattern: re.Pattern[str]) -> Callable[[str], float | None]:
    def read(name: str) -> float | None:
        for match in pattern.finditer(name):
            found = {field: int(text or 0) for field, text in match.groupdict().items()}
            fields = {"year": 2000, "month": 1, "day": 1} | found
            milliseconds = fields.pop("milli", 0)
            with suppress(ValueError):
                return datetime(**fields, tzinfo=UTC).timestamp() + milliseconds / 1000
        return None

    return read


def _read_unix(name: str) -> float | None:
    match = _UNIX.search(name)
    return None if match is None else int(match[1]) + int(match[2] or 0) / 1000
