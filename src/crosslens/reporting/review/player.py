"""Frames for the page to play.

The page draws JPEGs from the same decoder that feeds a model, and plays no video file itself. So it
plays whatever crosslens reads, and a time means the same frame on the page as in a run.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from pydantic import Field

from crosslens.construction.rows import Record
from crosslens.core import Frame, InputError, MediaError, Render, Video, View, digest
from crosslens.core.threads import concurrently
from crosslens.media.samplers import frame_at, pieces
from crosslens.media.store import FrameStore
from crosslens.reporting.pages import data_url

_QUALITY = 80


@dataclass(frozen=True, slots=True)
class FrameRange:
    """The frames on screen at `count` times, `step` seconds apart, in a video's own time."""

    video: str
    start: Annotated[float, Field(allow_inf_nan=False)]
    step: Annotated[float, Field(ge=0, allow_inf_nan=False)]
    count: Annotated[int, Field(ge=1, le=120)]
    side: Annotated[int, Field(ge=16, le=8192)]


class Player:
    """Plays only the videos that it has described, which the page names by a key and no path."""

    def __init__(self, store: FrameStore) -> None:
        self._store = store
        self._videos: dict[str, Video] = {}

    def describe(self, views: Sequence[View]) -> list[Record]:
        """Return each view as a camera of the page. One that cannot be read has a `problem`."""
        found = concurrently(
            lambda at: (at, self._describe(views[at])), range(len(views)), self._store.workers
        )
        return [camera for _, camera in sorted(found, key=lambda pair: pair[0])]

    def read(self, stretch: FrameRange) -> list[Record]:
        """Return each frame once, with its own time and those of its neighbours."""
        if (video := self._videos.get(stretch.video)) is None:
            raise InputError("There is no such video. Reload the page.")
        timeline, render = self._store.timeline(video), Render(stretch.side, quality=_QUALITY)
        times, last = timeline.seconds, len(timeline) - 1
        wanted = (stretch.start + number * stretch.step for number in range(stretch.count))
        indices = sorted({frame_at(timeline, seconds) for seconds in wanted})
        images = self._store.images([Frame(video, at, times[at], render) for at in indices])
        return [
            {
                "source": data_url(image),
                "seconds": times[at],
                "previous": times[max(at - 1, 0)],
                "next": times[at + 1] if at < last else times[at] + 1 / timeline.fps,
            }
            for at, image in zip(indices, images, strict=True)
        ]

    def _describe(self, view: View) -> Record:
        video, key = view.video, digest(repr(view.video))
        camera = {"name": view.name, "file": Path(video.path).name, "offset": view.offset_seconds}
        try:
            timeline = self._store.timeline(video)
        except MediaError as error:
            return camera | {"problem": str(error)}
        self._videos[key] = video
        return camera | {
            "video": key,
            "duration": pieces(View(view.name, video), timeline)[0][1],
            "gaps": timeline.gaps,
            "fps": timeline.fps,
            "width": timeline.width,
            "height": timeline.height,
        }
