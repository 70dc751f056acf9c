"""Embeddings from a server, sent the way chat requests are: retried, spread and paid for."""

import re
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
import orjson
import pybase64
from numpy.typing import NDArray

from crosslens.core import Connection, Generation, Reply, Request, Usage
from crosslens.models._transport import wire
from crosslens.models._transport.client import open_model
from crosslens.models.embeddings.texts import Access
from crosslens.models.failures import TooLarge
from crosslens.models.providers.openai import openai_client, post

Vector = NDArray[np.float32]


class EmbeddingService:
    def __init__(self, name: str, access: Access) -> None:
        self._arrived: dict[str, Vector] = {}
        self._model = open_model(
            f"openai/{name}",
            [url.rstrip("/").removesuffix("/embeddings") for url in access.base_urls],
            concurrency=access.connection.concurrency,
            timeout_seconds=access.connection.timeout_seconds,
            budget=access.budget,
            build=partial(_Endpoint, arrived=self._arrived),
        )

    def vectors(self, texts: Sequence[str]) -> tuple[list[Vector], Usage]:
        """No text may be in two calls at once."""
        reply = self._model.reply(Request(tuple(texts), generation=Generation(max_tokens=1)))
        return [self._arrived.pop(text) for text in texts], reply.usage

    def close(self) -> None:
        self._model.close()


class _Endpoint:
    """One attempt at a request's texts. A reply holds only text, so vectors go to `arrived`."""

    def __init__(self, name: str, connection: Connection, arrived: dict[str, Vector]) -> None:
        self._name, self._arrived = name, arrived
        self._client = openai_client(connection)

    def reply(self, request: Request) -> Reply:
        texts = [part for part in request.parts if isinstance(part, str)]

        def read(document: Any) -> Reply:
            rows = document["data"]
            by_index = {row.get("index", at): row["embedding"] for at, row in enumerate(rows)}
            if len(rows) != len(texts):
                raise ValueError("not one embedding for each text")
            self._arrived.update({text: _vector(by_index[at]) for at, text in enumerate(texts)})
            return Reply("", usage=Usage(wire.count(document.get("usage"), "prompt_tokens")))

        body = orjson.dumps({"model": self._name, "input": texts, "encoding_format": "base64"})
        try:
            return wire.parsed(post(self._client, "/embeddings", body), read)
        except TooLarge as error:  # its remedy speaks of frames
            said = "".join(re.findall(r" \(HTTP.*\)", str(error)))
            raise TooLarge(f"A text is longer than the embedder's server takes{said}.") from None

    def close(self) -> None:
        self._client.close()


def _vector(embedding: str | list[float]) -> Vector:
    """Some servers send numbers though base64 was asked for."""
    if isinstance(embedding, str):
        return np.frombuffer(pybase64.b64decode(embedding), dtype="<f4")
    return np.array(embedding, dtype=np.float32).reshape(len(embedding))
