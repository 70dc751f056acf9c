"""One camera's tracks, whichever format they were read from."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from crosslens.construction.graph import Box
from crosslens.core import InputError
from crosslens.core.values import quote_value


class Mark(NamedTuple):
    frame: int
    """From 0."""
    box: Box | None
    """In pixels. None says that the object has gone."""
    uncovered: bool = True
    states: tuple[str, ...] = ()


@dataclass(slots=True)
class Track:
    category: str
    marks: list[Mark] = field(default_factory=list)


@dataclass(slots=True)
class Tracks:
    """One camera's tracks by id, and what their file knows about the video."""

    tracks: dict[str, Track] = field(default_factory=dict)
    frames: int = 0
    fps: float | None = None
    size: tuple[int, int] | None = None
    interpolated: bool = False
    """Whether an object is there between any two marks, however far apart."""
    step: int = 1
    """Only one frame in so many was annotated."""
    ids_are_places: bool = False
    """Whether the ids only count the file's tracks, and so mean nothing in another file."""
    source: str = ""
    """The name of the video that was annotated."""
    timestamps: Sequence[float] = ()
    """Those of the video's frames, if it is at hand and they are the frames that were annotated."""

    def seconds(self, frame: int) -> float:
        assert self.fps
        return self.timestamps[frame] if frame < len(self.timestamps) else frame / self.fps

    def add(self, track: str, category: str, mark: Mark) -> None:
        self.tracks.setdefault(track, Track(category)).marks.append(mark)
        self.frames = max(self.frames, mark.frame + 1)


def noun(label: str) -> str:
    return " ".join(label.replace("_", " ").strip("\"' ").lower().split()) or "object"


def numbers_in(cells: Sequence[str | None], where: str) -> list[float]:
    try:
        numbers = list(map(float, cells))  # type: ignore[arg-type]
        if math.isfinite(sum(numbers)):
            return numbers
    except (TypeError, ValueError):
        pass
    raise InputError(
        f"{where}: {quote_value(list(cells))} are not all numbers. Remove any title or header, and "
        "check the manifest's format."
    )


def checked_mark(frame: float, box: Box, uncovered: bool, where: str) -> Mark:
    # -1 is a file that counts from 0 where the format counts from 1. A frame is within any margin.
    if frame < -1 or frame % 1 or box[2] < box[0] or box[3] < box[1]:
        raise InputError(
            f"{where}: the frame is not a whole number from 0, or the box is inside out. "
            "Check the manifest's format."
        )
    return Mark(max(int(frame), 0), box, uncovered)
