"""What a benchmark's files are loaded into. Nothing here has touched a pixel."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from itertools import count
from string import ascii_uppercase as LETTERS
from typing import Any, Literal

from crosslens.core.errors import InputError
from crosslens.core.values import plain_words

Kind = Literal[
    "choice",  # "B"
    "multi",  # "BD", sorted
    "order",  # [2, 3, 1]
    "interval",  # [15.0, 23.0], in seconds
    "moment",  # 15.0, in seconds
    "count",  # 4
    "number",  # 2.5
    "yes_no",  # "yes" or "no"
    "open",  # text
    "description",  # text
]

Answer = str | int | float | list[int] | list[float]


@dataclass(frozen=True, slots=True)
class Video:
    """A video file, an image, or a folder or list of either. Paths are absolute."""

    path: str
    """The file or folder. With `images` or `files`, it only names them in messages."""
    images: tuple[str, ...] = ()
    fps: float = 1.0
    """The rate that gives images their timestamps. A video file has its own."""
    files: tuple[str, ...] = ()
    """One camera's consecutive recordings, which play as one video with any gaps kept."""
    track: int = 1
    """Which of a file's video tracks is shown, counted from 1."""
    square_pixels: bool = False
    """Whether to shape frames as a player does, where a file's pixels are not square."""

    @property
    def paths(self) -> tuple[str, ...]:
        """The files that it lists, or else its own file or folder."""
        return self.images or self.files or (self.path,)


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
    subtitles: str = ""
    """The absolute path of its subtitle file, which is read only under `--subtitles`."""
    subtitles_offset_seconds: float = 0.0
    """A line at `t` in that file is at `t + subtitles_offset_seconds` in the video."""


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
        """What it shares with the questions that intervals take as not independent of it."""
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
        """Return the options, one to a line: lettered, or numbered if they are to be ordered.

        Args:
            separator: What stands between each label and its option.
        """
        labels = count(1) if self.kind == "order" else LETTERS
        pairs = zip(labels, self.options, strict=False)
        return "\n".join(f"{label}{separator}{text}" for label, text in pairs)
