"""What a model is sent, and what it replies."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, get_args

import pybase64

from crosslens.core.content import Generation


@dataclass(frozen=True)
class Image:
    data: bytes
    media_type: str = "image/jpeg"

    @cached_property
    def base64(self) -> bytes:
        """Kept, since one image is often in several requests."""
        return pybase64.b64encode(self.data)


@dataclass(frozen=True, slots=True)
class Request:
    """Exactly what a model is sent."""

    parts: tuple[str | Image, ...]
    system: str | None = None
    generation: Generation = Generation()
    affinity: str = ""
    """Requests that share it go to the same replica, whose caches then hit."""

    @property
    def images(self) -> list[Image]:
        return [part for part in self.parts if isinstance(part, Image)]


Finish = Literal["stop", "length", "refused"]


_FINISHES = get_args(Finish)


@dataclass(frozen=True, slots=True)
class Usage:
    """Tokens as billed: input includes the cached ones, output includes reasoning."""

    input_tokens: int = 0
    output_tokens: int = 0
    cached_tokens: int = 0
    dollars: float | None = None
    """None where no price is known."""

    @classmethod
    def total(cls, usages: Iterable["Usage"]) -> "Usage":
        items = list(usages)
        priced = [item.dollars for item in items if item.dollars is not None]
        return cls(
            sum(item.input_tokens for item in items),
            sum(item.output_tokens for item in items),
            sum(item.cached_tokens for item in items),
            math.fsum(priced) if priced else None,
        )


@dataclass(frozen=True, slots=True)
class Reply:
    text: str
    finish: Finish = "stop"
    reasoning: str = ""
    """Thinking that the server returned apart from the text. It is stored, never scored."""
    usage: Usage = Usage()

    def __post_init__(self) -> None:
        # A reply that is not as annotated would be stored, and then could not be read back.
        is_text = isinstance(self.text, str) and isinstance(self.reasoning, str)
        if not (is_text and self.finish in _FINISHES and isinstance(self.usage, Usage)):
            raise ValueError(f"A Reply needs text, a Usage and a finish from {_FINISHES}.")
