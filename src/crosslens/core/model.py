"""What crosslens asks of a model. Calls block, and come from many threads at once."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Protocol

from crosslens.core.errors import QuestionError
from crosslens.core.messages import Reply, Request, Usage
from crosslens.core.values import quote_value

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray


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


def as_reply(returned: object, who: str) -> Reply:
    """Take what a user's code returned for a reply."""
    if isinstance(returned, Reply):
        return returned
    if isinstance(returned, str):
        return Reply(returned)
    raise QuestionError(f"{who} must return text or a Reply, but gave {quote_value(returned)}.")
