"""Cameras that film together go on one clock, by the start times in their files' names."""

import re
from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from typing import NamedTuple

from crosslens.benchmarks.table.daytimes import DaytimeReader
from crosslens.benchmarks.table.views import states_offset
from crosslens.core import MediaError, Question, Video
from crosslens.core.errors import join_names
from crosslens.core.progress import notify
from crosslens.core.rows import Row
from crosslens.media.daytimes import CLOCK_SECONDS, DAY_SECONDS, TIME_OF_DAY, find_zone
from crosslens.media.files import is_video, list_files
from crosslens.media.recordings import read_named_starts
from crosslens.media.store import FrameStore

_NAMES_A_TIME = re.compile(
    r"\d:[0-5]\d|\b(?:at|after|before|from|to) [\d.]+ ?s(?:ec|ec\w+)?\b", re.I
)
_VIDEOS = r"(?:video|clip|recording|camera)s?"
_ASKS_FOR_THE_OFFSETS = re.compile(
    r"\bsync|\boffset\b"
    rf"|\b{_VIDEOS}(?: \w)? (?:was |were |is )?(?:start|beg[aiu]n|record|film|shot|taken|come)\w* "
    r"(?:recording |filming )?(?:first|last|earl|late|before|after)"
    r"|\b(?:order|sort|arrange)(?: of| were)? (?:the|these) (?:\w+ )?(?:video|clip|recording)s"
    r"|\b(?:video|clip|recording)s in(?:to)? (?:\w+ ){0,2}order",
    re.IGNORECASE,
)


class _Camera(NamedTuple):
    start: float
    last_start: float
    last_file: Video
    zone: str


class Aligner:
    """Gives offsets to the cameras of questions that state none."""

    def __init__(self, store: FrameStore) -> None:
        self._store, self._find_camera = store, cache(_find_camera)
        self._daytimes = DaytimeReader(store)
        self._aligned: list[Question] = []

    @property
    def doubts(self) -> list[str]:
        """What is wrong with rows in a way that only the whole table shows."""
        return self._daytimes.parser.doubts

    def shift(self, question: Question) -> Question:
        """Put a question that states no offsets on the clock of its files' names, if any."""
        return self._daytimes.explain(self._add_offsets(question))

    def align(self, question: Question, row: Row) -> Question:
        """Shift a row's question, unless that leaves it unclear what the row's times mean."""
        has_offsets = states_offset(row)
        if (converted := self._daytimes.convert(question, row, has_offsets)) or has_offsets:
            return self._daytimes.explain(converted or question)
        aligned = self.shift(question)
        if aligned.views == question.views:
            return aligned
        words = "\n".join([question.text, *question.options])
        if aligned.text != question.text:
            words = TIME_OF_DAY.sub("", words)
        if question.kind in ("interval", "moment") or _NAMES_A_TIME.search(words):
            raise row.error(
                "offset",
                "By their files' names its cameras start at different times, so it is unclear "
                f"where its own times count from. Give the offsets ({list_offsets(aligned)}) if "
                "they count from the first camera's start, or an offset of 0 if from each video's. "
                "Or write times of day, such as 10:00:05.",
            )
        if row.keys() & {"start", "end", "time_range"} and any(v.spans for v in question.views):
            raise row.error(
                "start",
                "By their files' names its cameras start at different times "
                f"({list_offsets(aligned)}), so one span would show other moments in each. Write "
                "it as times of day, such as 10:00:05, or give each video its own. An offset of 0 "
                "keeps it as it is.",
            )
        self._aligned.append(aligned)
        return aligned

    def tell(self) -> None:
        if self._aligned:
            first = self._aligned[0]
            notify(
                f"The cameras of {len(self._aligned):,} question(s) are put on one clock by the "
                f"times in their files' names, as in {first.id}: {list_offsets(first)}. An "
                "`offset` of your own replaces that."
            )

    def _add_offsets(self, question: Question) -> Question:
        if len(question.views) < 2 or _ASKS_FOR_THE_OFFSETS.search(question.text):
            return question
        if not (offsets := self._find_offsets(question)):
            return question
        pairs = zip(question.views, offsets, strict=True)
        views = tuple(replace(view, offset_seconds=offset) for view, offset in pairs)
        return replace(question, views=views, details={**question.details, "is_aligned": True})

    def _find_offsets(self, question: Question) -> Sequence[float]:
        """Clips that never run together get none, since their times would give their order away."""
        try:
            cameras = list(filter(None, (self._find_camera(view.video) for view in question.views)))
            starts = [camera.start for camera in cameras]
            if len(cameras) < len(question.views) or max(starts) - min(starts) <= CLOCK_SECONDS:
                return ()
            if len({camera.zone for camera in cameras}) > 1:
                return ()
            if not all(self._runs_at(camera, max(starts)) for camera in cameras):
                return ()
        except MediaError:  # which the question will report
            return ()
        return [round(start - min(starts), 3) for start in starts]

    def _runs_at(self, camera: _Camera, time: float) -> bool:
        """Only a file that may reach that far is opened."""
        into = time - camera.last_start
        if not 0 < into < DAY_SECONDS:
            return into <= 0
        return into + CLOCK_SECONDS < self._store.timeline(camera.last_file).duration_seconds


def _find_camera(video: Video) -> _Camera | None:
    paths = list_files(video)
    if not (paths and is_video(paths[0]) and (starts := read_named_starts(paths))):
        return None
    if not (zone := find_zone(paths[0])):
        return None
    last_start, last_path = max(zip(starts, paths, strict=True))
    return _Camera(min(starts), last_start, Video(last_path, track=video.track), zone)


def list_offsets(question: Question) -> str:
    return join_names((f"{view.offset_seconds:g} s for {view.name}" for view in question.views), 4)
