"""The record of a call to any model: what was sent, what came back, its time and its cost."""

import hashlib
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Literal, TypeVar

import orjson

from crosslens.core import Content, Generation, Image, Reply, Request, Usage, VideoContent, digest
from crosslens.core.identity import Weights
from crosslens.core.journal import Journal
from crosslens.models.spec import hide_credentials
from crosslens.models.tokens import image_sizes

Role = Literal["model", "helper", "judge", "probe"]
"""A helper is a method's second model, or one that writes questions or prompts. A probe finds out
what a server does with frames."""

FORMAT_1 = "1:"
"""Begins the digest of a request that version 0.1.0 stored."""


@dataclass(frozen=True, slots=True)
class Frames:
    """Neighbouring images of one view. An image that is no frame has no time."""

    view: str
    seconds: list[float | None]
    is_video: bool = False


@dataclass(frozen=True, slots=True)
class Turn:
    role: str
    content: list[str | Frames]


@dataclass(frozen=True, slots=True, kw_only=True)
class Call:
    """One attempt at a request.

    One that costs money is first written as it leaves, with the most that it may cost, and again
    under the same `id` when it has ended. So a process that is killed has still counted it.
    A cost that turns out higher is written in between, as soon as it is known.
    """

    id: str = ""
    model: str
    role: Role
    question: str = ""
    request: str = ""
    """A digest of all that was asked, images included."""
    started_at: float = 0.0
    seconds: float | None = None
    """How long it took, or None if it was never seen to end."""
    usage: Usage = field(default_factory=Usage)
    """What it was charged."""
    estimate: int = 0
    """The input tokens that it was expected to have, if it costs money."""
    weights: Weights = field(default_factory=dict)
    generation: Generation = field(default_factory=Generation)
    """The settings as they were sent."""
    system: str | None = None
    messages: Sequence[Turn] = ()
    reply: Reply | None = None
    error: str = ""
    """Why there is no reply, or why the reply does not count."""
    reused: bool = False
    """Nothing was sent, since an earlier run had the reply."""

    @property
    def is_answered(self) -> bool:
        return self.reply is not None and not self.error


@dataclass(frozen=True, slots=True, kw_only=True)
class Charge:
    """The part of a `Call` that accounts need. It is several times quicker to read."""

    id: str = ""
    model: str = ""
    role: str
    question: str = ""
    seconds: float | None = None
    usage: Usage
    estimate: int = 0
    generation: dict[str, Any] = field(default_factory=dict)
    error: str = ""
    reused: bool = False

    @property
    def is_answered(self) -> bool:
        return self.seconds is not None and not self.error


@dataclass(frozen=True, slots=True)
class _Format1:
    request: str
    reply: Reply


_Record = TypeVar("_Record", Call, Charge)


def open_calls(folder: Path) -> Journal[Call]:
    return Journal(folder / "calls", Call)


def merge_calls(records: Iterable[_Record]) -> Iterator[_Record]:
    """Yield each call once, as it ended. Those that never did come last."""
    under_way: dict[str, _Record] = {}
    for call in records:
        if call.seconds is None:
            under_way[call.id] = call
        else:
            under_way.pop(call.id, None)
            yield call
    yield from under_way.values()


def read_format_1(folder: Path) -> Iterator[Call]:
    """Yield the replies that version 0.1.0 kept for `diagnose`, `generate` and `--reuse`."""
    for stored in Journal(folder / "requests", _Format1):
        request, reply = FORMAT_1 + stored.request, stored.reply
        yield Call(model="", role="model", request=request, usage=reply.usage, reply=reply)


def digest_request(spec: str, request: Request, sample: object = 0) -> str:
    """Name a request by its very bytes. Each `sample` of one request is a request of its own."""
    turns = [(turn.role, list(map(_describe, turn.content))) for turn in request.messages]
    settings = {
        name: value for name, value in asdict(request.generation).items() if value is not None
    }
    return digest(spec, request.system, settings, turns, sample)


def digest_prefix(request: Request) -> str:
    """Name what a request has in common with its siblings."""
    return digest(request.system, list(map(_describe, request.parts[: request.shared])))


def digest_probe(spec: str, url: str | None, probe: Request) -> str:
    """Name a probe by its shape, since its pictures are new each time."""
    shape = probe.text, image_sizes(probe), [video.seconds for video in probe.videos]
    return digest(spec, url and hide_credentials(url), asdict(probe.generation), shape)


def digest_format_1(spec: str, request: Request) -> str:
    names = "max_tokens", "temperature", "top_p", "reasoning_effort", "image_detail", "extra"
    settings = orjson.dumps(
        {
            name: orjson.Fragment(
                orjson.dumps(getattr(request.generation, name), option=orjson.OPT_SORT_KEYS)
            )
            for name in names
        }
    )
    parts = [
        [hashlib.sha256(p.data).hexdigest()] if isinstance(p, Image) else str(p)
        for p in request.parts
    ]
    return FORMAT_1 + digest(spec, request.system, orjson.Fragment(settings), parts)


def outline_messages(request: Request) -> list[Turn]:
    """Return the conversation with each image as its view and time."""
    turns = []
    for message in request.messages:
        content: list[str | Frames] = []
        for part in message.content:
            last = content[-1] if content else None
            if isinstance(part, str):
                content.append(part)
            elif isinstance(part, VideoContent):
                content.append(Frames(part.view, list(map(_round, part.seconds)), is_video=True))
            elif isinstance(last, Frames) and last.view == part.view and not last.is_video:
                last.seconds.append(_round(part.seconds))
            else:
                content.append(Frames(part.view, [_round(part.seconds)]))
        turns.append(Turn(message.role, content))
    return turns


def _describe(part: Content) -> object:
    match part:
        case str():
            return part
        case Image():
            return part.digest, part.view, _round(part.seconds)
        case VideoContent():
            return {"video": list(map(_describe, part.frames))}


def _round(seconds: float | None) -> float | None:
    return seconds and round(seconds, 3)
