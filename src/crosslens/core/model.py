"""What crosslens asks of a model. Calls block, and come from many threads at once."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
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
    """One replica's address, with its scheme. It is None if the user gave none."""
    concurrency: int = 16
    timeout_seconds: float = 600.0
    api_key: str = field(default="", repr=False)
    """The key that `--api-key-env` or the provider's `key_variable` names, or "" for none."""


class Model(Protocol):
    """What a provider makes for each address."""

    def reply(self, request: Request) -> Reply:
        """Answer once, or raise `TransientError`, `QuestionError` or `StopError`.

        A run records `request.generation` as sent. Raise `StopError` for a setting that you cannot
        send, or take it out in `Provider.adjust`.
        """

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
        return replace(returned, usage=_make_storable(returned.usage))
    if isinstance(returned, str):
        return Reply(returned)
    raise QuestionError(f"{who} must return text or a Reply, but gave {quote_value(returned)}.")


def _make_storable(usage: Usage) -> Usage:
    """Counts may be NumPy's or PyTorch's numbers, or None where a server left them out."""
    return Usage(
        input_tokens=int(usage.input_tokens or 0),
        output_tokens=int(usage.output_tokens or 0),
        cached_tokens=int(usage.cached_tokens or 0),
        cache_write_tokens=int(usage.cache_write_tokens or 0),
        dollars=None if usage.dollars is None else float(usage.dollars),
    )
