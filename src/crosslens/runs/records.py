"""What a run folder stores. Any change but a new field with a default needs a new FORMAT."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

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
from crosslens.core.identity import Weights

FORMAT = 2


@dataclass(frozen=True, slots=True)
class Labels:
    """What a suite file calls a run's model and benchmark."""

    model: str
    benchmark: str
    sweep: Mapping[str, str] = field(default_factory=dict)
    """The value of each swept option, as the file writes it."""


@dataclass(frozen=True, slots=True, kw_only=True)
class RunManifest:
    format: int = FORMAT
    benchmark: str
    model: str
    data: str
    questions: int
    """How many there are, so that a copy that was cut short cannot shrink the denominator."""
    protocol: Protocol
    wording: Wording
    weights: Weights = field(default_factory=dict)
    trained_on: tuple[str, ...] = ()
    """The questions that the model or the prompts were fitted to, or whose footage they were."""
    dropped_judges: tuple[str, ...] = ()
    """Their verdicts are kept, and count again once they are named again."""
    labels: Labels | None = None
    declaration: Mapping[str, Any] | None = None
    """The user's `benchmark.toml`, so that the run can be scored once that file is gone."""


@dataclass(frozen=True, slots=True)
class Attempt:
    """One try at a question: its reply, or why there is none."""

    id: str
    reply: Reply | None = None
    error: str = ""
    media: tuple[str, ...] = ()
    """The fingerprint of each of `Question.videos` when it was shown."""
    calls: int = 0
    """How many calls it took. With none, as after an import, its usage is in no other record."""
    seconds: float | None = None
    """How long those calls took."""
    files: Mapping[str, str] = field(default_factory=dict)
    """The digest of each file that the method or sampler had read since the last reply."""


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
    """What it cost, in format 1. Since then that stands in the run's calls."""
    about: Mapping[str, Any] = field(default_factory=dict)
    """What `Protocol.judges` says of this judge."""


_Cell = tuple[int, int, float]


@dataclass(frozen=True, slots=True)
class Shown:
    """What the model was shown for a question, over all of its calls, with the settings as sent.

    A picture is a cell or a grid of them: (source, frame index, seconds).
    """

    id: str
    system: str | None
    generation: Generation
    sources: list[tuple[str, Video, Render]]
    parts: list[str | _Cell | list[_Cell]]
    planned: Generation | None = None
    """The settings before the provider changed any. In format 1, `generation` holds these."""

    @classmethod
    def of(cls, id: str, prompt: Prompt, sent: Generation) -> "Shown":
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
        planned = None if sent == prompt.generation else prompt.generation
        return cls(id, prompt.system, sent, sources, parts, planned)

    def prompt(self) -> Prompt:
        def frame(source: int, index: int, seconds: float) -> Frame:
            view, video, render = self.sources[source]
            return Frame(video, index, seconds, render, view)

        def whole(part: str | _Cell | list[_Cell]) -> Part:
            if isinstance(part, list):
                cells = tuple(frame(*cell) for cell in part)
                return Grid(cells, tuple(cell.view for cell in cells))
            return part if isinstance(part, str) else frame(*part)

        return Prompt(tuple(map(whole, self.parts)), self.system, self.planned or self.generation)


SAMPLED = "sampled digest"
"""All that format 1 knew of weights: a digest of some blocks of a local model's files."""


def migrate_manifest(stored: dict[str, Any]) -> dict[str, Any]:
    """Bring a manifest of any earlier format up to this one."""
    if isinstance(weights := stored.get("weights"), str):
        stored = stored | {"weights": {SAMPLED: weights} if weights else {}}
    return stored | {"format": FORMAT}


@dataclass(frozen=True, slots=True, kw_only=True)
class EarlyStop:
    """Why `--against` or `--until` ended a run, and after how many questions."""

    finding: Literal["better", "worse", "same", "precise", "undecided"]
    """Against the baseline, or `precise` once the score's own interval was narrow enough."""
    score: str
    """The name of the score that was watched."""
    questions: int
    of: int
    """How many the whole run has."""
    seed: int
    against: str | None = None
    difference: tuple[float, float, float] | None = None
    """The score less the baseline's, then the ends of its interval."""

    @property
    def share(self) -> float:
        return self.questions / self.of


@dataclass(frozen=True, slots=True)
class Stopped:
    """What `stopped.json` holds. Replies to other questions were under way, and do not count."""

    stop: EarlyStop
    ids: Sequence[str]
