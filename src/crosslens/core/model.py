"""What crosslens asks of a model. Calls block, and come from many threads at once."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal, Protocol, get_args

from crosslens.core.prompt import Request

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray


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


@dataclass(frozen=True, slots=True)
class Connection:
    """How to reach a model. It comes from the user's call alone and is never stored."""

    base_url: str | None = None
    concurrency: int = 16
    timeout_seconds: float = 600.0


class Model(Protocol):
    def reply(self, request: Request) -> Reply:
        """Answer once, or raise `TransientError`, `QuestionError` or `StopError`."""

    def close(self) -> None:
        """Release connections or weights."""


@dataclass(frozen=True, slots=True)
class Embedding:
    """A text's vector, or why it has none."""

    text: str
    vector: "NDArray[np.float32] | None"
    truncated: bool = False
    error: str = ""


class Embedder(Protocol):
    """Making one checks its name and loads nothing. It is called from one thread."""

    @property
    def identity(self) -> str:
        """A digest of all that decides its vectors. They are cached under it."""

    def about(self) -> Mapping[str, Any]:
        """JSON values for the run's protocol, such as the token limit. It may load the model."""

    def embed(self, texts: Sequence[str]) -> Iterator[tuple[Sequence[Embedding], Usage]]:
        """Yield batches as they are done, in any order, each with what it cost."""

    def close(self) -> None:
        """Release connections or weights."""
