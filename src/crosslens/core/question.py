"""What a benchmark's files are loaded into. Nothing here has touched a pixel."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from itertools import count
from string import ascii_uppercase as LETTERS
from typing import Any, Literal

from crosslens.core.errors import InputError
from crosslens.core.values import plain_words

Kind = Literal["choice", "multi", "order", "interval", "count", "open", "description"]

# By kind: "B", "BD" (sorted), [2, 3, 1], [15.0, 23.0] (seconds), 4, and text for the last two.
Answer = str | int | list[int] | list[float]


@dataclass(frozen=True, slots=True)
class Video:
    """A video file, one image, a folder of images, or the listed `images`. Paths are absolute.

    With `images`, `path` only names them in messages. `fps` gives images their timestamps; a
    video file has its own.
    """

    path: str
    images: tuple[str, ...] = ()
    fps: float = 1.0


@dataclass(frozen=True, slots=True)
class Span:
    """Part of a video in its own time. With no `stop_seconds` it runs to the end."""

    start_seconds: float
    stop_seconds: float | None = None

    def __post_init__(self) -> None:
        stop = math.inf if self.stop_seconds is None else self.stop_seconds
        if not 0 <= self.start_seconds < stop:
            raise InputError(
                f"The span from {self.start_seconds:g} to {stop:g} s is empty or starts before 0. "
                "Check its start and end."
            )


@dataclass(frozen=True, slots=True)
class View:
    """One video as a question uses it: whole, or the `spans` played one after another.

    A moment at `t` in the video is at `t + offset_seconds` on the clock that the views share.
    A `hidden` view keeps its place and its share of the frame budget but is not shown, so an
    ablation leaves the frames of the other views as they were.
    """

    name: str
    video: Video
    spans: tuple[Span, ...] = ()
    offset_seconds: float = 0.0
    hidden: bool = False


@dataclass(frozen=True, slots=True, kw_only=True)
class Question:
    """One question of any benchmark."""

    id: str
    """Unique within the benchmark."""
    task: str
    kind: Kind
    text: str
    views: tuple[View, ...] = ()
    references: tuple[Video, ...] = ()
    """Single images that the text refers to. They are outside the frame budget."""
    options: tuple[str, ...] = ()
    """Without their letters."""
    answer: Answer | None = None
    """The key, or None where the benchmark withholds it."""
    group: str = ""
    """The scene or footage that it is about, named alike on every machine. Questions of one
    group are not independent, so intervals cluster by it and splits keep it whole."""
    weight: float = 1.0
    """Its share in a pooled score, such as CrossVid's number of scoring points."""
    tags: Mapping[str, str] = field(default_factory=dict)
    """Labels to break scores down by, such as `domain` or `split`."""
    details: Mapping[str, Any] = field(default_factory=dict)
    """JSON values that only its benchmark understands. No absolute paths."""
    rubric: Mapping[str, Any] = field(default_factory=dict)
    """JSON values that belong to the key, such as scoring points. The model never sees them."""
    fault: str | None = None
    """Why a published row cannot be asked. It stays in the denominator, as failed."""
    stands_for: float = 1.0
    """What its weight is multiplied by in a sample that holds too many or too few of its task."""
    copy_of: str = ""
    """The id of the question that this one repeats with its options rotated."""

    @property
    def cluster(self) -> str:
        return self.group or self.copy_of or self.id

    @property
    def videos(self) -> tuple[Video, ...]:
        """All that the model will be shown."""
        return (*(view.video for view in self.views if not view.hidden), *self.references)

    def without_key(self) -> "Question":
        """Return the question as a user's method may see it. Details can hold the evidence."""
        return replace(self, answer=None, rubric={}, details={})

    @property
    def has_twin_options(self) -> bool:
        """Whether two options are the same but for case, spacing and a full stop."""
        return len(set(map(plain_words, self.options))) < len(self.options)

    def option_lines(self, separator: str = ". ") -> str:
        """Lettered, or numbered if they are to be put in order."""
        labels = count(1) if self.kind == "order" else LETTERS
        pairs = zip(labels, self.options, strict=False)
        return "\n".join(f"{label}{separator}{text}" for label, text in pairs)
