"""What a question shows, as references to frames. No pixel has been touched yet."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field

from crosslens.core.errors import InputError
from crosslens.core.messages import Generation
from crosslens.core.question import Video, View


@dataclass(frozen=True, slots=True)
class Timeline:
    """What a video holds, known without decoding it. The size is as displayed, after rotation."""

    seconds: Sequence[float]
    """Each frame's real timestamp, in display order, counted from the first frame."""
    fps: float
    """The average rate, gaps aside."""
    width: int
    height: int
    gaps: tuple[tuple[float, float], ...] = ()
    """From when to when nothing was recorded, between one of a camera's files and the next."""

    def __len__(self) -> int:
        return len(self.seconds)

    @property
    def duration_seconds(self) -> float:
        return len(self) / self.fps + sum(stop - start for start, stop in self.gaps)


@dataclass(frozen=True, slots=True)
class Render:
    """How a frame becomes an image. Frames only ever shrink."""

    max_side: int | None = None
    max_pixels: int | None = None
    quality: int = 95
    keep_stored: bool = False
    """Send a JPEG or PNG that needs no resizing as its file's own bytes."""
    lanczos: bool = False
    """Shrink with a Lanczos filter rather than by area."""

    def scale(self, width: int, height: int) -> float:
        by_side = self.max_side / max(width, height) if self.max_side else 1.0
        by_area = math.sqrt(self.max_pixels / (width * height)) if self.max_pixels else 1.0
        return min(1.0, by_side, by_area)

    def size(self, width: int, height: int) -> tuple[int, int]:
        # Truncating the product, as the benchmarks' authors do, turns some widths into 359.
        scale = self.scale(width, height)
        return max(1, int(width * scale)), max(1, int(height * scale))


@dataclass(frozen=True, slots=True)
class Frame:
    """The `index`th frame of a video in display order, at `seconds` in the video's own time."""

    video: Video
    index: int
    seconds: float
    render: Render
    view: str = field(default="", compare=False)
    """The name of the view that it was sampled for."""


@dataclass(frozen=True, slots=True)
class Grid:
    """One moment from several cameras, stitched row by row into a single labelled image."""

    cells: tuple[Frame, ...]
    labels: tuple[str, ...]


def grid_shape(cells: int) -> tuple[int, int]:
    """The rows and columns of a near-square grid."""
    columns = math.ceil(math.sqrt(cells))
    return math.ceil(cells / columns), columns


Picture = Frame | Grid
Part = str | Picture


def frames_in(*pictures: Picture) -> list[Frame]:
    """The frames that pictures show, with each grid taken apart."""
    cells = (each.cells if isinstance(each, Grid) else (each,) for each in pictures)
    return [frame for own in cells for frame in own]


@dataclass(frozen=True, slots=True)
class Subtitle:
    """One line of a view's subtitles, timed in seconds of the video's own time."""

    start: float
    end: float
    text: str


@dataclass(frozen=True, slots=True)
class Clip:
    """The frames sampled from one view."""

    view: View
    timeline: Timeline
    frames: tuple[Frame, ...]
    subtitles: tuple[Subtitle, ...] = ()
    """The lines within the view's spans, in order. Only a run with `--subtitles` has any."""


@dataclass(frozen=True, slots=True)
class Footage:
    """What one question shows. Hidden views have no clip; `grids`, if any, show all the clips."""

    clips: tuple[Clip, ...] = ()
    grids: tuple[Grid, ...] = ()
    references: tuple[Frame, ...] = ()
    as_video: bool = False
    """Each clip will be sent as one video, so text between its frames would come after it."""
    is_blind: bool = False
    """The run shows no footage at all, so a question that names none can still be asked."""

    def labelled(self, label: str = "{}:\n", between: str = "") -> list[Part]:
        """Each clip's frames after its view's name, or the grids, which carry their own labels."""
        if self.grids:
            return list(self.grids)
        parts: list[Part] = []
        for clip in self.clips:
            parts += [(between if parts else "") + label.format(clip.view.name), *clip.frames]
        return parts


@dataclass(frozen=True, slots=True)
class Prompt:
    """One user turn, with references where its images will be."""

    parts: tuple[Part, ...]
    system: str | None = None
    generation: Generation = Generation()

    def __post_init__(self) -> None:
        for part in self.parts:
            if not isinstance(part, Part):
                raise InputError(
                    f"A Prompt's parts must be texts, frames or grids, and one is of the type "
                    f"{type(part).__name__}. Unpack a list, as in `(*footage.labelled(), text)`."
                )

    @property
    def pictures(self) -> list[Picture]:
        return [part for part in self.parts if not isinstance(part, str)]
