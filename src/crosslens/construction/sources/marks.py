"""One camera's tracks, whichever format they were read from."""

import math
import unicodedata
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from crosslens.construction.graph import Box
from crosslens.core import InputError
from crosslens.core.values import quote_value

LAYOUTS = ("sizes", "corners", "centres")
"""What a box's four numbers are: left, top, width and height; two corners; or centre and size."""


class Mark(NamedTuple):
    frame: int
    """It counts from 0."""
    box: Box | None
    """It is in pixels. None says that the object has gone."""
    uncovered: bool = True
    states: tuple[str, ...] = ()
    score: float | None = None
    """The confidence of the model that drew it."""


class Stretch(NamedTuple):
    """A label on a run of frames, with the first and the last of them."""

    label: str
    first: int
    last: int


@dataclass(slots=True)
class Track:
    labels: Counter[str] = field(default_factory=Counter)
    """How many of its marks have each class. A tracker may change its mind."""
    marks: list[Mark] = field(default_factory=list)
    is_doubtful: bool = False
    """Whether it may not be one whole, real object, so that it is never asked about."""

    @property
    def category(self) -> str:
        return self.labels.most_common(1)[0][0]


@dataclass(slots=True)
class Tracks:
    """One camera's tracks by id, and what their file knows about the video."""

    tracks: dict[str, Track] = field(default_factory=dict)
    stretches: list[Stretch] = field(default_factory=list)
    first: int = 0
    """The frames before this one were not annotated."""
    frames: int = 0
    fps: float | None = None
    size: tuple[int, int] | None = None
    is_sized: bool = False
    """Whether `size` is the one that the file itself gives."""
    is_relative: bool = False
    """Whether boxes are percentages of the picture, and frames are ticks of the annotation tool's
    own clock, so that neither depends on the video's size or rate."""
    interpolated: bool = False
    """Whether an object is there between any two marks, however far apart."""
    step: int = 1
    """Only one frame in so many was annotated."""
    ids_are_places: bool = False
    """Whether the ids only tell the file's tracks apart, and so mean nothing in another file."""
    layout: str = ""
    """One of `LAYOUTS`, unless the file's boxes were only assumed to hold sizes."""
    untracked: int = 0
    """How many boxes were left out because they have no id."""
    is_partial: bool = False
    """Whether the file itself says that some objects have no boxes."""
    is_predicted: bool = False
    """Whether a model drew the boxes."""
    source: str = ""
    """The name of the video that was annotated."""
    timestamps: Sequence[float] = ()
    """Those of the video's frames, if it is at hand and they are the frames that were annotated."""

    @property
    def extent(self) -> tuple[int, int]:
        """The picture's width and height in the units of the boxes."""
        size = (100, 100) if self.is_relative else self.size
        assert size
        return size

    def seconds(self, frame: int) -> float:
        assert self.fps
        return self.timestamps[frame] if frame < len(self.timestamps) else frame / self.fps

    def add(self, track: str | None, category: str, mark: Mark) -> None:
        self.frames = max(self.frames, mark.frame + 1)
        if track is None or track == "-1":
            self.untracked += 1
            return
        if track not in self.tracks:
            self.tracks[track] = Track()
        self.tracks[track].labels[category] += 1
        self.tracks[track].marks.append(mark)

    def list_boxes(self) -> list[Box]:
        return [mark.box for track in self.tracks.values() for mark in track.marks if mark.box]


def noun(label: str) -> str:
    label = unicodedata.normalize("NFC", label)
    return " ".join(label.replace("_", " ").strip("\"' ").lower().split()) or "object"


def parse_numbers(cells: Sequence[object], where: str) -> list[float]:
    try:
        numbers = list(map(float, cells))  # type: ignore[arg-type]
        if math.isfinite(sum(numbers)):
            return numbers
    except (TypeError, ValueError, OverflowError):
        pass
    raise InputError(
        f"{where}: {quote_value(list(cells))} are not all numbers. Check the manifest's format."
    )


def make_box(numbers: Sequence[float], layout: str = "sizes") -> Box:
    x, y, across, down = numbers
    if layout == "corners":
        return x, y, across, down
    if layout == "centres":
        return x - across / 2, y - down / 2, x + across / 2, y + down / 2
    return x, y, x + across, y + down


def make_mark(
    frame: float, box: Box, uncovered: bool, where: str, score: float | None = None
) -> Mark:
    # -1 is a file that counts from 0 where the format counts from 1. A frame is within any margin.
    if frame < -1 or frame % 1 or box[2] < box[0] or box[3] < box[1]:
        raise InputError(
            f"{where}: the frame is not a whole number from 0, or the box is inside out. "
            "Check the manifest's format."
        )
    return Mark(max(int(frame), 0), box, uncovered, (), score)
