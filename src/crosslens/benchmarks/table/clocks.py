"""Cameras that film together go on one clock, by the start times in their files' names."""

import re
from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from typing import NamedTuple

from crosslens.benchmarks.table.daytimes import DaytimeReader
from crosslens.core import MediaError, Question, Video
from crosslens.core.errors import join_names
from crosslens.core.progress import notify
from crosslens.core.rows import Row
from crosslens.media.files import is_video, list_files
from crosslens.media.recordings import read_named_starts
from crosslens.media.store import FrameStore

_CLOCK_SECONDS = 1
"""Names count whole seconds, so cameras that start within one may be in step."""
_LONGEST_FILE_SECONDS = 86400
_NAMES_A_TIME = re.compile(
    r"\d:[0-5]\d|\b(?:at|after|before|from|to) [\d.]+ ?s(?:ec|ec\w+)?\b", re.I
)


class _Camera(NamedTuple):
    start: float
    last_start: float
    last_file: Video


class Aligner:
    """Gives offsets to the cameras of questions that state none."""

    def __init__(self, store: FrameStore) -> None:
        self._store, self._find_camera = store, cache(_find_camera)
        self._daytimes = DaytimeReader(store)
        self._aligned: list[Question] = []

    def shift(self, question: Question) -> Question:
        """Return the question with its cameras' offsets, or itself if their names give none."""
        if len(question.views) < 2 or not (offsets := self._find_offsets(question)):
            return question
        pairs = zip(question.views, offsets, strict=True)
        return replace(question, views=tuple(replace(v, offset_seconds=by) for v, by in pairs))

    def align(self, question: Question, row: Row) -> Question:
        """Shift a row's question, unless that leaves it unclear what the row's times mean."""
        if converted := self._daytimes.convert(question, row):
            return converted
        if (aligned := self.shift(question)) is question:
            return question
        words = "\n".join([question.text, *question.options])
        if question.kind in ("interval", "moment") or _NAMES_A_TIME.search(words):
            raise row.error(
                "offset",
                "By their files' names its cameras start at different times, so it is unclear "
                f"where its own times count from. Give the offsets ({list_offsets(aligned)}) if "
                "they count from the first camera's start, or an offset of 0 if from each video's. "
                "A key may also be a time of day, such as 10:00:05.",
            )
        if row.keys() & {"start", "end", "time_range"}:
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

    def _find_offsets(self, question: Question) -> Sequence[float]:
        """Clips that never run together get none, since their times would give their order away."""
        try:
            cameras = list(filter(None, (self._find_camera(view.video) for view in question.views)))
            starts = [camera.start for camera in cameras]
            if len(cameras) < len(question.views) or max(starts) - min(starts) <= _CLOCK_SECONDS:
                return ()
            if not all(self._runs_at(camera, max(starts)) for camera in cameras):
                return ()
        except MediaError:  # which the question will report
            return ()
        return [round(start - min(starts), 3) for start in starts]

    def _runs_at(self, camera: _Camera, time: float) -> bool:
        """Only a file that may reach that far is opened."""
        into = time - camera.last_start
        if not 0 < into < _LONGEST_FILE_SECONDS:
            return into <= 0
        return into + _CLOCK_SECONDS < self._store.timeline(camera.last_file).duration_seconds


def _find_camera(video: Video) -> _Camera | None:
    paths = list_files(video)
    if not (paths and is_video(paths[0]) and (starts := read_named_starts(paths))):
        return None
    last_start, last_path = max(zip(starts, paths, strict=True))
    return _Camera(min(starts), last_start, Video(last_path, track=video.track))


def list_offsets(question: Question) -> str:
    return join_names((f"{view.offset_seconds:g} s for {view.name}" for view in question.views), 4)
