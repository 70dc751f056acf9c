"""From a judge's name to embeddings, with each distinct text embedded once."""

import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from crosslens.core import Embedder, Embedding, InputError, Usage
from crosslens.core.hooks import call_hook, expect, guard_hooks
from crosslens.core.options import ServerOptions, Spending
from crosslens.core.plugins import load_plugin, plugin_names
from crosslens.core.progress import progress
from crosslens.models.embeddings.presets import ALL_PRESETS, PRESETS
from crosslens.models.gateway import Gateway

_SAVE_EVERY_SECONDS = 10
_SAME_COSINE = 0.995
"""One model in half precision differs from itself by less, whatever the batch."""


@dataclass(frozen=True, slots=True)
class Access:
    """What an embedder needs beside its name. Its class is called with both."""

    server: ServerOptions = field(default_factory=ServerOptions)
    gateway: Gateway = field(default_factory=lambda: Gateway(Spending()))
    revision: str | None = None
    """That of the verdicts which a run already holds. A preset goes on with it."""

    @property
    def base_urls(self) -> Sequence[str]:
        return self.server.base_url


def expand_judges(judges: Iterable[str]) -> list[str]:
    """Return each judge under its one fixed name, with `paper` as the five presets."""
    names: list[str] = []
    for judge in map(str.strip, judges):
        kind, slash, name = judge.partition("/")
        if judge.lower() == ALL_PRESETS:
            names += PRESETS
        else:
            names.append(kind.lower() + slash + name.rstrip("/"))
    return list(dict.fromkeys(names))


def is_embedder(judge: str) -> bool:
    return judge.lower() in PRESETS or judge.partition("/")[0].lower() in plugin_names("embedder")


def open_embedder(judge: str, access: Access) -> Embedder:
    """Return the embedder of that name. Nothing is loaded or sent yet."""
    if judge in PRESETS:
        from crosslens.models.embeddings.embedders import SentenceEmbedder

        return SentenceEmbedder(PRESETS[judge], access)
    kind, _, name = judge.partition("/")
    if not name:
        raise InputError(f"The judge {judge!r} has no name. Write it as {kind}/NAME.")
    make = load_plugin("embedder", kind)
    embedder: Embedder = call_hook(judge, lambda: make(name, access))
    about = expect(Mapping, "a dict of JSON values")
    guard_hooks(type(embedder), {"about": about, "embed": _check_batches, "close": None})
    return embedder


def _check_batches(batches: Iterable[Any]) -> Iterator[Any]:
    """A generator does its work, and so fails, only as it is read."""
    read = partial(next, iter(batches), None)
    check = expect(tuple | None, "pairs of a list of Embeddings and a Usage")
    return iter(lambda: call_hook("embed", read, check), None)


def embed_once(
    embedder: Embedder, texts: Iterable[str], label: str, paid: Callable[[Usage, float], None]
) -> tuple[dict[str, Embedding], Mapping[str, Any]]:
    """Return every text's embedding, and what the embedder says of itself.

    It is asked only for what the cache lacks, and what it has given survives an interruption.
    """
    from crosslens.models.embeddings.cache import EmbeddingCache

    cache, distinct = EmbeddingCache(embedder.identity), dict.fromkeys(texts)
    if (about := cache.read_about()) is None:
        cache.write_about(about := dict(embedder.about()))
    found = cache.read(distinct)
    missing = [text for text in distinct if text not in found]
    replaced = InputError(
        "The embedder's vectors differ from those that it gave before, so another model has taken "
        f"its name. Delete {cache.folder}, and serve each model under a name of its own."
    )
    if missing and found and not _gives_again(embedder, found[min(found, key=len)], paid):
        raise replaced
    unsaved: list[Embedding] = []
    saved_at = began_at = time.monotonic()
    try:
        with progress(label, len(missing)) as advance:
            for batch, usage in embedder.embed(missing) if missing else ():
                unsaved += batch
                paid(usage, time.monotonic() - began_at)
                began_at = time.monotonic()
                for embedding in batch:
                    found[embedding.text] = embedding
                    advance(failed=embedding.vector is None)
                if time.monotonic() - saved_at > _SAVE_EVERY_SECONDS:
                    cache.write(unsaved)
                    unsaved, saved_at = [], time.monotonic()
    finally:
        cache.write(unsaved)
    if len({one.vector.shape for one in found.values() if one.vector is not None}) > 1:
        raise replaced
    return found, about


def _gives_again(
    embedder: Embedder, cached: Embedding, paid: Callable[[Usage, float], None]
) -> bool:
    """Whether new vectors may stand beside cached ones. A served name proves nothing."""
    began_at = time.monotonic()
    (((fresh,), usage),) = embedder.embed([cached.text])
    paid(usage, time.monotonic() - began_at)
    if fresh.vector is None or cached.vector is None:
        return True
    is_same_size = fresh.vector.shape == cached.vector.shape
    return is_same_size and float(fresh.vector @ cached.vector) > _SAME_COSINE
