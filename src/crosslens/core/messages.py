"""What a model is sent, and what it replies."""

import io
import math
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, Literal, get_args

import pybase64
import xxhash

if TYPE_CHECKING:
    from PIL import Image as Pillow

Finish = Literal["stop", "length", "refused"]
_FINISHES = get_args(Finish)


@dataclass(frozen=True, slots=True)
class Generation:
    """Generation settings. None leaves one to the model."""

    max_tokens: int | None = None
    temperature: float | None = None
    top_p: float | None = None
    reasoning_effort: str | None = None
    image_detail: str | None = None
    extra: Mapping[str, Any] = field(default_factory=dict)
    """Further fields of the request body, as the provider spells them."""


@dataclass(frozen=True, slots=True)
class Image:
    """An encoded picture. A frame also tells which camera it is from, and when."""

    data: bytes = field(repr=False)
    media_type: str = "image/jpeg"
    view: str = ""
    """The camera's name. A grid has those of all its cells, joined by commas."""
    seconds: float | None = None
    """Its time on the clock that the views share."""

    @property
    def base64(self) -> bytes:
        """Its `data` as a request carries it."""
        return pybase64.b64encode(self.data)

    @property
    def digest(self) -> str:
        """A name for its bytes."""
        return xxhash.xxh3_128_hexdigest(self.data)

    def label(self, view: str, seconds: float | None) -> "Image":
        """Return the same bytes as a frame of that view.

        Args:
            view: The camera's name.
            seconds: The frame's time on the shared clock, if it is known.
        """
        return Image(self.data, self.media_type, view, seconds)

    def open(self) -> "Pillow.Image":
        """Return it as a Pillow image."""
        from PIL import Image as Pillow

        return Pillow.open(io.BytesIO(self.data))


@dataclass(frozen=True, slots=True)
class VideoContent:
    """One view as a video that holds exactly these frames, each at its own time."""

    frames: tuple[Image, ...]

    @property
    def view(self) -> str:
        return self.frames[0].view

    @property
    def seconds(self) -> list[float]:
        """The frames' times on the clock that the views share."""
        return [frame.seconds or 0.0 for frame in self.frames]


Content = str | Image | VideoContent


@dataclass(frozen=True, slots=True)
class Message:
    """One turn of a conversation."""

    role: Literal["user", "assistant"]
    content: tuple[Content, ...]


@dataclass(frozen=True, slots=True, init=False)
class Request:
    """Exactly what a model is sent: a conversation that ends with the user's turn."""

    messages: tuple[Message, ...]
    system: str | None
    generation: Generation
    affinity: str
    """Requests that share it go to the same replica, whose caches then hit."""
    shared: int
    """How many of its leading `parts` other requests begin with too. With 0, none will come that
    could read a cache of it."""

    def __init__(
        self,
        parts: Sequence[Content] | None = None,
        system: str | None = None,
        generation: Generation = Generation(),
        affinity: str = "",
        *,
        messages: Sequence[Message] = (),
        shared: int = 0,
    ) -> None:
        """Make a request of one turn from its `parts`, or of several from `messages`."""
        turns = tuple(messages) if parts is None else (Message("user", tuple(parts)),)
        values = turns, system, generation, affinity, shared
        for name, value in zip(self.__slots__, values, strict=True):
            object.__setattr__(self, name, value)

    @property
    def parts(self) -> tuple[Content, ...]:
        """The conversation as one turn, for a model that takes no more. Nothing is left out."""
        parts = self.messages[0].content
        for message in self.messages[1:]:
            parts += (f"\n\n{message.role.title()}: ", *message.content)
        return parts

    @property
    def images(self) -> list[Image]:
        """The pictures that are sent as images, in order."""
        return [part for part in self.parts if isinstance(part, Image)]

    @property
    def videos(self) -> list[VideoContent]:
        """The views that are sent as videos, under `--input video`."""
        return [part for part in self.parts if isinstance(part, VideoContent)]

    @property
    def frames(self) -> list[Image]:
        """Every picture in order, whether it is sent as an image or inside a video."""
        frames: list[Image] = []
        for part in self.parts:
            if not isinstance(part, str):
                frames += [part] if isinstance(part, Image) else part.frames
        return frames

    @property
    def text(self) -> str:
        """All the text of `parts`, without the system line."""
        return "".join(part for part in self.parts if isinstance(part, str))

    def extend(self, *parts: Content) -> "Request":
        """Return the request with more content at the end of its last turn.

        Args:
            *parts: Texts, images or videos.
        """
        *earlier, last = self.messages
        return replace(self, messages=(*earlier, Message(last.role, (*last.content, *parts))))


@dataclass(frozen=True, slots=True)
class Usage:
    """Tokens as billed: input includes those read from or written to a cache, output reasoning."""

    input_tokens: int = 0
    output_tokens: int = 0
    cached_tokens: int = 0
    dollars: float | None = None
    """None where no price is known."""
    cache_write_tokens: int = 0

    @classmethod
    def total(cls, usages: Iterable["Usage"]) -> "Usage":
        """Add up tokens and dollars.

        Args:
            usages: What each of several calls or runs used.
        """
        items = list(usages)
        priced = [item.dollars for item in items if item.dollars is not None]
        return cls(
            sum(item.input_tokens for item in items),
            sum(item.output_tokens for item in items),
            sum(item.cached_tokens for item in items),
            math.fsum(priced) if priced else None,
            sum(item.cache_write_tokens for item in items),
        )


@dataclass(frozen=True, slots=True)
class Reply:
    """What a model said, and how it ended."""

    text: str
    finish: Finish = "stop"
    reasoning: str = ""
    """Thinking that the server returned apart from the text."""
    usage: Usage = Usage()

    def __post_init__(self) -> None:
        # A reply that is not as annotated would be stored, and then could not be read back.
        is_text = isinstance(self.text, str) and isinstance(self.reasoning, str)
        if not (is_text and self.finish in _FINISHES and isinstance(self.usage, Usage)):
            raise ValueError(f"A Reply needs text, a Usage and a finish from {_FINISHES}.")
        for name in ("text", "reasoning"):  # no file can hold half of a character
            if not (said := getattr(self, name)).isascii():
                object.__setattr__(self, name, re.sub("[\ud800-\udfff]", "\ufffd", said))
