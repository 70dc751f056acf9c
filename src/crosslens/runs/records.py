"""What a run folder stores. Any change but a new field with a default needs a new FORMAT."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from crosslens.core import (
    Frame,
    Generation,
    Grid,
    Part,
    Prompt,
    Protocol,
    Render,
    Reply,
    Usage,
    Verdict,
    Video,
    Wording,
)

FORMAT = 1


@dataclass(frozen=True, slots=True)
class Labels:
    """What a suite file calls a run's model and benchmark."""

    model: str
    benchmark: str


@dataclass(frozen=True, slots=True, kw_only=True)
class Manifest:
    format: int = FORMAT
    benchmark: str
    model: str
    data: str
    questions: int
    """How many there are, so that a copy that was cut short cannot shrink the denominator."""
    protocol: Protocol
    wording: Wording
    weights: str = ""
    """A digest of them, if the model is a local folder."""
    trained_on: tuple[str, ...] = ()
    """The questions that the model or the prompts were fitted to, or whose footage they were."""
    dropped_judges: tuple[str, ...] = ()
    """Their verdicts are kept, and count again once they are named again."""
    labels: Labels | None = None


@dataclass(frozen=True, slots=True)
class Attempt:
    """One try at a question: its reply, or why there is none."""

    id: str
    reply: Reply | None = None
    error: str = ""
    media: tuple[str, ...] = ()
    """The fingerprint of each of `Question.videos` when it was shown."""


@dataclass(frozen=True, slots=True)
class Ruling:
    """One try at judging a reply: its verdict, or why there is none."""

    id: str
    judge: str
    case: str
    """A digest of the question, key and reply. A verdict on any others does not count."""
    verdict: Verdict | None = None
    error: str = ""
    usage: Usage = field(default_factory=Usage)
    about: Mapping[str, Any] = field(default_factory=dict)
    """What `Protocol.judges` says of this judge."""


_Cell = tuple[int, int, float]


@dataclass(frozen=True, slots=True)
class Shown:
    """A prompt in short. A picture is a cell or a grid of them: (source, frame index, seconds)."""

    id: str
    system: str | None
    generation: Generation
    sources: list[tuple[str, Video, Render]]
    parts: list[str | _Cell | list[_Cell]]

    @classmethod
    def of(cls, id: str, prompt: Prompt) -> "Shown":
        sources: list[tuple[str, Video, Render]] = []

        def cell(frame: Frame) -> _Cell:
            source = frame.view, frame.video, frame.render
            if source not in sources:
                sources.append(source)
            return sources.index(source), frame.index, round(frame.seconds, 3)

        def short(part: Part) -> str | _Cell | list[_Cell]:
            if isinstance(part, Grid):
                return [cell(frame) for frame in part.cells]
            return part if isinstance(part, str) else cell(part)

        parts = [short(part) for part in prompt.parts]
        return cls(id, prompt.system, prompt.generation, sources, parts)

    def prompt(self) -> Prompt:
        def frame(source: int, index: int, seconds: float) -> Frame:
            view, video, render = self.sources[source]
            return Frame(video, index, seconds, render, view)

        def whole(part: str | _Cell | list[_Cell]) -> Part:
            if isinstance(part, list):
                cells = tuple(frame(*cell) for cell in part)
                return Grid(cells, tuple(cell.view for cell in cells))
            return part if isinstance(part, str) else frame(*part)

        return Prompt(tuple(map(whole, self.parts)), self.system, self.generation)
