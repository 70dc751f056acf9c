"""Embeddings from a server. They go through the gateway, as chat requests do."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import orjson
import pybase64
from numpy.typing import NDArray

from crosslens.core import Connection, Generation, Model, Reply, Request, Usage
from crosslens.core.options import ServerOptions
from crosslens.models._transport import wire
from crosslens.models.failures import TooLarge
from crosslens.models.gateway import Channel
from crosslens.models.providers.http import HttpModel
from crosslens.models.providers.openai import OpenAIProvider

Vector = NDArray[np.float32]


class EmbeddingProvider(OpenAIProvider):
    """A request's parts are the texts. A reply holds only text, so vectors wait in `_arrived`."""

    def __init__(self, name: str, server: ServerOptions) -> None:
        urls = tuple(url.rstrip("/").removesuffix("/embeddings") for url in server.base_url)
        super().__init__(f"openai/{name}", replace(server, base_url=urls))
        self._arrived: dict[str, Vector] = {}

    def embed(self, channel: Channel, texts: Sequence[str]) -> list[Vector]:
        """No text may be in two calls at once."""
        channel.call(Request(tuple(texts), generation=Generation(max_tokens=1)))
        return [self._arrived.pop(text) for text in texts]

    def connect(self, connection: Connection) -> Model:
        return HttpModel(self._ask, self.open_endpoint(connection))

    def _ask(self, endpoint: wire.Endpoint, request: Request) -> Reply:
        texts = [part for part in request.parts if isinstance(part, str)]

        def read(document: Any) -> Reply:
            rows = document["data"]
            by_index = {row.get("index", at): row["embedding"] for at, row in enumerate(rows)}
            if len(rows) != len(texts):
                raise ValueError("not one embedding for each text")
            self._arrived.update({text: _decode(by_index[at]) for at, text in enumerate(texts)})
            return Reply("ok", usage=Usage(wire.count(document.get("usage"), "prompt_tokens")))

        body = orjson.dumps({"model": self.name, "input": texts, "encoding_format": "base64"})
        try:
            return wire.parse_reply(endpoint.send("/embeddings", body), read)
        except TooLarge as error:  # its remedy speaks of frames
            said = "".join(re.findall(r" \(HTTP.*\)", str(error)))
            error.args = (f"A text is longer than the embedder's server takes{said}.",)
            raise


def _decode(embedding: str | list[float]) -> Vector:
    """Some servers send numbers though base64 was asked for."""
    if isinstance(embedding, str):
        return np.frombuffer(pybase64.b64decode(embedding), dtype="<f4")
    return np.array(embedding, dtype=np.float32).reshape(len(embedding))
