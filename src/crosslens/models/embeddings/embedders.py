"""`st/` for sentence-transformers in this process, and `openai-embed/` for a server."""

import gc
import os
import sys
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from crosslens.core import Embedding, InputError, QuestionError, Usage, digest
from crosslens.core.errors import require, unknown
from crosslens.core.threads import concurrently
from crosslens.models.embeddings.pins import PINS, refuse_wrong_libraries
from crosslens.models.embeddings.presets import PRESETS, EmbedderConfig
from crosslens.models.embeddings.texts import Access
from crosslens.models.embeddings.weights import locate, locate_commit
from crosslens.models.local.lengths import split_into_batches
from crosslens.models.local.weights import (
    describe_error,
    hide_progress_bars,
    is_trusted,
    refuse_untrusted,
)
from crosslens.models.registry import find_provider
from crosslens.models.spec import hide_credentials

Batches = Iterator[tuple[Sequence[Embedding], Usage]]

_PRECISIONS = ("float32", "bfloat16", "float16")
# On a CPU, a batch whose activations leave the processor's cache is slower for each token.
_BATCH_TOKENS = {"cpu": 1024, "accelerator": 8192}
_COUNTED_AT_ONCE = 1024
_SERVED_TOKENS = 8192
_SERVED_TEXTS = 32


class SentenceEmbedder:
    """A preset, a Hub id or a folder. The weights load at the first text that needs them."""

    def __init__(self, name: str | EmbedderConfig, access: Access) -> None:
        require("local", "torch", "sentence_transformers")
        recipe = (
            name
            if isinstance(name, EmbedderConfig)
            else EmbedderConfig(name, remote_code=is_trusted())
        )
        precision = os.environ.get("CROSSLENS_JUDGE_DTYPE") or recipe.precision
        if precision not in _PRECISIONS:
            raise unknown("CROSSLENS_JUDGE_DTYPE", precision, _PRECISIONS)
        self._presets = [preset for preset in PRESETS if PRESETS[preset] is name]
        if self._presets and (pin := PINS.get(recipe.source)):
            source, self._revision = recipe.source, access.revision or pin.revision
            if not access.revision:
                refuse_wrong_libraries(self._presets)
                locate_commit([source], self._revision)  # a gated one is refused before the run
        else:
            source, self._revision = locate(recipe.source)
        self._recipe = replace(recipe, source=source, precision=precision)
        self.identity = digest(self._revision, replace(self._recipe, source=""))

    def about(self) -> Mapping[str, Any]:
        return {
            "revision": self._revision,
            "precision": self._recipe.precision,
            "max_tokens": self._token_limit(),
        }

    def embed(self, texts: Sequence[str]) -> Batches:
        limit, counts = self._token_limit() or sys.maxsize, self._token_counts(texts)
        on_cpu = self._model.device.type == "cpu"
        sizes = {text: min(count, limit) for text, count in counts.items()}
        for batch in split_into_batches(sizes, _BATCH_TOKENS["cpu" if on_cpu else "accelerator"]):
            made = self._embed_or_halve(batch)
            yield [replace(one, truncated=counts[one.text] > limit) for one in made], Usage()

    def close(self) -> None:
        if vars(self).pop("_model", None) is not None:
            gc.collect()  # modules refer to one another, so only this frees their weights
            sys.modules["torch"].cuda.empty_cache()

    @cached_property
    def _model(self) -> Any:
        try:
            refuse_wrong_libraries(self._presets)
            return _load(self._recipe, self._revision)
        except InputError as error:  # the run's other judges may still do their part
            raise QuestionError(str(error)) from None
        except Exception as error:
            if not self._recipe.remote_code:
                refuse_untrusted(self._recipe.source, error)
            raise QuestionError(
                f"{self._recipe.source} cannot be loaded here ({describe_error(error)}). If it "
                "needs other versions of its libraries, run `crosslens score` from an environment "
                "that has them."
            ) from error

    def _token_limit(self) -> int | None:
        limit = self._recipe.max_tokens or self._model.max_seq_length
        return int(limit) if limit and limit < sys.maxsize else None

    def _token_counts(self, texts: Sequence[str]) -> dict[str, int]:
        tokenizer = self._model.tokenizer
        if not callable(tokenizer):  # static embeddings, which have no limit and no padding
            return {text: len(text.split()) for text in texts}
        counts: list[int] = []
        for start in range(0, len(texts), _COUNTED_AT_ONCE):
            some = list(texts[start : start + _COUNTED_AT_ONCE])
            counts += map(len, tokenizer(some, truncation=False, verbose=False)["input_ids"])
        return dict(zip(texts, counts, strict=True))

    def _embed_or_halve(self, texts: Sequence[str]) -> list[Embedding]:
        """A batch that does not fit in memory is halved, until only the text at fault fails."""
        try:
            return list(map(unit_embedding, texts, self._encode(list(texts))))
        except (RuntimeError, MemoryError) as error:
            problem = f"The judge could not embed a text ({describe_error(error)})."
        if len(texts) == 1:
            return [Embedding(texts[0], None, error=problem)]
        half = len(texts) // 2
        return self._embed_or_halve(texts[:half]) + self._embed_or_halve(texts[half:])

    def _encode(self, texts: list[str]) -> Any:
        import torch

        with torch.inference_mode():
            if self._recipe.call == "own":
                rows = self._model.encode(texts, instruction="", max_length=self._token_limit())
            else:
                encode = getattr(self._model, self._recipe.call, self._model.encode)
                rows = encode(
                    texts, batch_size=len(texts), convert_to_tensor=True, show_progress_bar=False
                )
        return rows.float().cpu().numpy()


class ServedEmbedder:
    """The `/embeddings` endpoint of OpenAI or of any compatible server."""

    def __init__(self, name: str, access: Access) -> None:
        from crosslens.models.embeddings.service import EmbeddingProvider

        self._gateway, self._provider = access.gateway, EmbeddingProvider(name, access.server)
        self._gateway.check(self._provider)
        urls = find_provider(f"openai/{name}", access.server).urls
        self.identity = digest(name, sorted(map(hide_credentials, urls)))

    def about(self) -> Mapping[str, Any]:
        return {"precision": None, "max_tokens": None}  # a server does not tell

    def embed(self, texts: Sequence[str]) -> Batches:
        def embed_or_halve(batch: Sequence[str]) -> list[Embedding]:
            try:
                return list(map(unit_embedding, batch, self._provider.embed(channel, batch)))
            except QuestionError as error:
                if len(batch) == 1:
                    return [Embedding(batch[0], None, error=str(error))]
            half = len(batch) // 2
            return embed_or_halve(batch[:half]) + embed_or_halve(batch[half:])

        sizes = {text: max(len(text) // 3, _SERVED_TOKENS // _SERVED_TEXTS) for text in texts}
        # Shortest first: if the long texts are over a limit, the server is known to work by then.
        batches = list(split_into_batches(sizes, _SERVED_TOKENS))[::-1]
        with self._gateway.open(self._provider, "judge") as channel:
            for made in concurrently(
                embed_or_halve, batches, min(channel.concurrency, len(batches))
            ):
                yield made, Usage()  # the gateway has counted it

    def close(self) -> None:
        """Its connections last only as long as `embed`."""


def unit_embedding(text: str, numbers: ArrayLike) -> Embedding:
    vector = np.asarray(numbers, dtype=np.float64)
    length = np.linalg.norm(vector)
    if not 0 < length < np.inf:
        return Embedding(text, None, error="The judge gave an embedding that is 0 or not a number.")
    return Embedding(text, (vector / length).astype(np.float32))


def _load(recipe: EmbedderConfig, revision: str) -> Any:
    import torch
    import transformers

    hide_progress_bars()
    # Some presets run only under transformers 4, which knows this setting by its older name.
    dtype = "torch_dtype" if transformers.__version__.startswith("4.") else "dtype"
    weights = {dtype: getattr(torch, recipe.precision)}
    if recipe.eager_attention:
        weights["attn_implementation"] = "eager"
    origin = {
        "revision": None if os.path.isdir(recipe.source) else revision,
        "trust_remote_code": recipe.remote_code,
    }
    if recipe.call == "own":
        model = transformers.AutoModel.from_pretrained(recipe.source, **origin, **weights)
        return model.to("cuda" if torch.cuda.is_available() else "cpu").eval()

    from sentence_transformers import SentenceTransformer

    model = SentenceTransformer(recipe.source, **origin, model_kwargs=weights)
    if recipe.max_tokens:
        model.max_seq_length = recipe.max_tokens
    if recipe.pad_left:
        model.tokenizer.padding_side = "left"
    return model
