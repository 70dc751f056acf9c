"""`openai/` for OpenAI and every compatible server, and `azure/` for Azure OpenAI."""

import os
import re
from contextlib import closing, suppress
from dataclasses import replace
from typing import Any, ClassVar
from urllib.parse import parse_qsl, quote, urlsplit

import orjson

from crosslens.core import Connection, CrosslensError, Generation, InputError, Model
from crosslens.core.identity import Weights, list_weight_files, sample_weights
from crosslens.core.options import ServerOptions
from crosslens.models._transport import wire
from crosslens.models.failures import Unavailable
from crosslens.models.keys import read_key
from crosslens.models.limits import MEGABYTE, Limits
from crosslens.models.prices import Price, look_up_price
from crosslens.models.provider import CacheRule
from crosslens.models.providers.chat_model import ChatModel, Dialect
from crosslens.models.providers.google import count_gemini_tokens
from crosslens.models.providers.http import HttpProvider
from crosslens.models.software import LLAMA_CPP, OLLAMA, Software, recognise_software
from crosslens.models.spec import hide_credentials
from crosslens.models.tokens import count_squares

_REASONING_MODEL = re.compile(r"(ft:)?(o\d|gpt-[5-9](\.\d+)?)(?!.*chat)($|[-:])")
_OWN_MODEL = re.compile(r"(ft:)?(o\d|gpt-[4-9])")
_MARKS_CACHE = re.compile(r"(ft:)?gpt-(5\.[6-9]|[6-9])")
"""These bill for writing to the cache, and let a request say what is written."""
_UNSHRUNK = re.compile(r"gpt-(5\.[5-9]|[6-9])")
"""These keep an image's size unless a detail is named."""
_MISREAD = (CrosslensError, ValueError, LookupError, TypeError, AttributeError)
_LISTING_SECONDS = 10.0
_WEIGHT_BLOCKS = 64
"""Of each file. A large model has dozens, often on a network's disk."""
_AZURE_LIMITS = Limits(50)
_TILED = {
    r"gpt-4o-mini": (2833, 5667),
    r"gpt-4o|chatgpt-4o|gpt-4\.[15](?!-mini|-nano)|gpt-4-turbo": (85, 170),
    r"gpt-5(?![.]|-mini|-nano)": (70, 140),
    r"o[13](?!-mini)": (75, 150),
}
"""OpenAI's tiled models, with their tokens for each image and for each 512 px tile of it."""
_PATCHED = {r"gpt-.*-nano": 2.46, r"gpt-.*-mini": 1.62, r"o4-mini": 1.72, r"gpt-\d": 1.2}
"""Its other models count 32 px patches, times a factor."""


class OpenAIProvider(HttpProvider):
    """The Chat Completions API."""

    url_variable = "OPENAI_BASE_URL"
    host = "api.openai.com"
    key_headers: ClassVar = {"OPENAI_API_KEY": ("authorization", "Bearer ")}
    has_flex_tier = True

    def __init__(self, spec: str, server: ServerOptions) -> None:
        super().__init__(spec, server)
        self._reasons = bool(_REASONING_MODEL.match(self.name))
        # Ollama and older servers read only the older name, and ignore the newer without a word.
        newer = self._reasons or (self.is_hosted and self.host == OpenAIProvider.host)
        self._dialect = Dialect(
            budget_field="max_completion_tokens" if newer else "max_tokens",
            names_cache=bool(_OWN_MODEL.match(self.name)),
            marks_cache=bool(_MARKS_CACHE.match(self.name)),
        )
        self.takes_video = not self.is_hosted
        if self._dialect.names_cache:
            self.cache_rule = CacheRule(1024, bills_writes=self._dialect.marks_cache)

    def connect(self, connection: Connection) -> Model:
        return ChatModel(self, connection.base_url, self.open_endpoint(connection), self._dialect)

    def find_root(self, url: str) -> str:
        parts = urlsplit(url)
        return parts._replace(path=parts.path.removesuffix("/chat/completions") or "/v1").geturl()

    def read_key_headers(self) -> dict[str, str]:
        headers = super().read_key_headers()
        account = {"openai-organization": "OPENAI_ORG_ID", "openai-project": "OPENAI_PROJECT_ID"}
        return headers and headers | {k: read_key(v) for k, v in account.items() if read_key(v)}

    def identify(self, url: str | None) -> Weights:
        """Tell what the server lists of its model, and a digest of files that can be read here."""
        if self.is_hosted:
            return {}
        with closing(self.open_endpoint(Connection(url, 1, _LISTING_SECONDS))) as endpoint:
            try:
                found = self._read_listing(url, endpoint)
            except Unavailable:
                raise
            except _MISREAD:
                return {}  # many servers keep no such list
        # A checkpoint that is trained on keeps its path, and its size too.
        with suppress(OSError):
            if files := list_weight_files(str(found.pop("path") or found["root"] or "")):
                found["served files"] = sample_weights(files, _WEIGHT_BLOCKS)
        return {name: value for name, value in found.items() if value}

    def _read_listing(self, url: str | None, endpoint: wire.Endpoint) -> dict[str, Any]:
        """vLLM and SGLang list a root, llama.cpp a size and a path, and Ollama a digest."""
        listed = orjson.loads(endpoint.send("/models"))["data"]
        named = [model for model in listed if model["id"] in (self.name, f"{self.name}:latest")]
        software, found = recognise_software((named or listed)[0]), {"path": None}
        with suppress(*_MISREAD):
            if software.name == LLAMA_CPP.name:
                props = orjson.loads(endpoint.send("/props", beside_api=True))
                software = replace(software, slots=int(props["total_slots"]))
                found["path"] = props["model_path"]
            elif software.name == OLLAMA.name:
                tags = orjson.loads(endpoint.send("/api/tags", beside_api=True))["models"]
                (found["digest"],) = (t["digest"][:12] for t in tags if t["name"] == named[0]["id"])
        self._learn_software(url, software)
        (model,) = named or listed  # llama.cpp answers to any name
        meta = model.get("meta") or {}
        sizes = {"parameters": meta.get("n_params"), "bytes": meta.get("size")}
        return {"root": model.get("root") or (not named and model["id"]), **sizes, **found}

    def _learn_software(self, url: str | None, software: Software) -> None:
        self.software[url] = software
        self.takes_video &= software.takes_video
        if all(slots := [each.slots or 0 for each in self.software.values()]):
            # A request that waits in its queue takes the slot in which a sibling's prefix lies.
            self.prefix_cache, self.usual_concurrency = "per slot", sum(slots)

    def find_limits(self) -> Limits:
        if any((urlsplit(url).hostname or "").endswith(".openai.azure.com") for url in self.urls):
            return _AZURE_LIMITS
        return Limits(1500, 512 * MEGABYTE) if self.is_hosted else Limits()

    def find_price(self, tier: str | None = None) -> Price | None:
        """A server of one's own has none, whatever its model is called."""
        url = hide_credentials(self.urls[0]) if self.urls else None
        # Public services use HTTPS, so a local server is spared loading the catalogue.
        if url and urlsplit(url).scheme != "https":
            return None
        return look_up_price("openai", self.name, url, tier)

    def count_image_tokens(self, width: int, height: int, detail: str | None) -> float:
        name = self.name.lower()
        if name.startswith("gemini"):
            return count_gemini_tokens(name, width, height, detail)
        for pattern, (base, per_tile) in _TILED.items():
            if re.match(pattern, name):
                scale = min(1, 2048 / max(width, height), 768 / min(width, height))
                tiles = 0 if detail == "low" else count_squares(width, height, 512 / scale)
                return base + per_tile * tiles
        for pattern, factor in _PATCHED.items():
            if re.match(pattern, name):
                return factor * _count_patches(name, width, height, detail)
        return super().count_image_tokens(width, height, detail)

    def adjust(self, generation: Generation) -> Generation:
        if self._reasons and generation.reasoning_effort != "none":
            generation = replace(generation, temperature=None, top_p=None)
        return super().adjust(generation)


class AzureProvider(OpenAIProvider):
    """A deployment on Azure OpenAI: through the v1 API, or a dated one if a version is named."""

    url_variable = "AZURE_OPENAI_ENDPOINT"
    host = "azure.com"
    key_headers: ClassVar = {
        "AZURE_OPENAI_API_KEY": ("api-key", ""),
        "AZURE_OPENAI_AD_TOKEN": ("authorization", "Bearer "),
    }
    has_flex_tier = False

    def __init__(self, spec: str, server: ServerOptions) -> None:
        super().__init__(spec, server)
        self.takes_video = False

    def read_key_headers(self) -> dict[str, str]:
        if not self.urls:
            raise InputError(
                "An azure/ model needs its endpoint, such as https://NAME.openai.azure.com. "
                "Give it as --base-url or set AZURE_OPENAI_ENDPOINT."
            )
        return HttpProvider.read_key_headers(self)

    def find_root(self, url: str) -> str:
        parts = urlsplit(url)
        version = dict(parse_qsl(parts.query)).get("api-version", os.getenv("OPENAI_API_VERSION"))
        is_dated = version and version[0].isdigit() and "/v1" not in parts.path
        route = f"deployments/{quote(self.name, safe='')}" if is_dated else "v1"
        prefix = re.sub(r"/(openai|v1)(/.*)?$", "", parts.path)
        query = f"api-version={version if is_dated else 'v1'}"
        return parts._replace(path=f"{prefix}/openai/{route}", query=query).geturl()

    def identify(self, url: str | None) -> Weights:
        return {}  # its list holds models, and not deployments

    def find_limits(self) -> Limits:
        return _AZURE_LIMITS

    def find_price(self, tier: str | None = None) -> Price | None:
        return look_up_price("azure", self.name)


def _count_patches(name: str, width: int, height: int, detail: str | None) -> int:
    if not _UNSHRUNK.match(name):
        return min(count_squares(width, height, 32), 1536)
    side = 32 * max(1, width / 512, height / 512) if detail == "low" else 32
    return min(count_squares(width, height, side), 2500 if detail == "high" else 10_000)
