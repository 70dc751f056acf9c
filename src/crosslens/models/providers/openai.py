"""`openai/` for OpenAI and every compatible server, and `azure/` for Azure OpenAI."""

import os
import re
from contextlib import closing
from dataclasses import replace
from typing import Any, ClassVar
from urllib.parse import parse_qsl, quote, urlsplit

import orjson

from crosslens.core import (
    Connection,
    Content,
    CrosslensError,
    Generation,
    Image,
    InputError,
    Message,
    Reply,
    Request,
    StopError,
    TransientError,
    Usage,
    VideoContent,
)
from crosslens.core.identity import Weights
from crosslens.core.options import ServerOptions
from crosslens.models._transport import wire
from crosslens.models.failures import Filtered, Unavailable, UnsupportedSetting
from crosslens.models.keys import read_key
from crosslens.models.limits import MEGABYTE, Limits
from crosslens.models.prices import Price, look_up_price
from crosslens.models.providers.google import count_gemini_tokens
from crosslens.models.providers.http import HttpProvider
from crosslens.models.spec import hide_credentials
from crosslens.models.tokens import count_squares

_REASONING_MODEL = re.compile(r"(ft:)?(o\d|gpt-[5-9](\.\d+)?)(?!.*chat)($|[-:])")
_LISTING_SECONDS = 10.0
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

    def __init__(self, spec: str, server: ServerOptions) -> None:
        super().__init__(spec, server)
        self._reasons = bool(_REASONING_MODEL.match(self.name))
        # Ollama and older servers read only the older name, and ignore the newer without a word.
        newer = self._reasons or (self.is_hosted and self.host == OpenAIProvider.host)
        self._budget_field = "max_completion_tokens" if newer else "max_tokens"

    def find_root(self, url: str) -> str:
        parts = urlsplit(url)
        return parts._replace(path=parts.path.removesuffix("/chat/completions") or "/v1").geturl()

    def read_key_headers(self) -> dict[str, str]:
        headers = super().read_key_headers()
        account = {"openai-organization": "OPENAI_ORG_ID", "openai-project": "OPENAI_PROJECT_ID"}
        return headers and headers | {k: read_key(v) for k, v in account.items() if read_key(v)}

    def identify(self, url: str | None) -> Weights:
        """vLLM and SGLang list a model's root, and llama.cpp its number of parameters and size."""
        if self.is_hosted:
            return {}
        with closing(self.open_endpoint(Connection(url, 1, _LISTING_SECONDS))) as endpoint:
            try:
                listed = orjson.loads(endpoint.send("/models"))["data"]
                named = [model for model in listed if model["id"] == self.name]
                (model,) = named or listed  # llama.cpp answers to any name
                meta = model.get("meta") or {}
                found = {"root": model.get("root") or (not named and model["id"])}
                found |= {"parameters": meta.get("n_params"), "bytes": meta.get("size")}
            except Unavailable:
                raise
            except (CrosslensError, ValueError, LookupError, TypeError, AttributeError):
                return {}  # many servers keep no such list
        return {name: value for name, value in found.items() if value}

    def find_limits(self) -> Limits:
        if any((urlsplit(url).hostname or "").endswith(".openai.azure.com") for url in self.urls):
            return _AZURE_LIMITS
        return Limits(1500, 512 * MEGABYTE) if self.is_hosted else Limits()

    def find_price(self) -> Price | None:
        """A server of one's own has none, whatever its model is called."""
        url = hide_credentials(self.urls[0]) if self.urls else None
        # Public services use HTTPS, so a local server is spared loading the catalogue.
        if url and urlsplit(url).scheme != "https":
            return None
        return look_up_price("openai", self.name, url)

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
                return factor * min(count_squares(width, height, 32), 1536)
        return super().count_image_tokens(width, height, detail)

    def adjust(self, generation: Generation) -> Generation:
        if self._reasons and generation.reasoning_effort != "none":
            generation = replace(generation, temperature=None, top_p=None)
        return super().adjust(generation)

    def ask(self, endpoint: wire.Endpoint, request: Request) -> Reply:
        budget_field = self._budget_field
        try:
            body = endpoint.send("/chat/completions", self._build_body(request, budget_field))
        except Filtered:
            return Reply("", "refused")
        except UnsupportedSetting as error:
            if error.setting != "max_tokens" or budget_field != "max_tokens":
                raise
            # A reasoning model under a name of its owner's choice, as on Azure.
            self._budget_field = "max_completion_tokens"
            again = TransientError(str(error), wait_seconds=0)
            again.is_free = True
            raise again from None
        return wire.parse_reply(body, _read_reply)

    def _build_body(self, request: Request, budget_field: str) -> wire.Body:
        settings = request.generation
        system = [{"role": "system", "content": request.system}] if request.system else []
        fields = {
            "model": self.name,
            "messages": [*system, *(_build_message(m, settings) for m in request.messages)],
            budget_field: settings.max_tokens,
            "temperature": settings.temperature,
            "top_p": settings.top_p,
            "reasoning_effort": settings.reasoning_effort,
            **settings.extra,
        }
        return wire.Body(fields, request.images)


class AzureProvider(OpenAIProvider):
    """A deployment on Azure OpenAI: through the v1 API, or a dated one if a version is named."""

    url_variable = "AZURE_OPENAI_ENDPOINT"
    host = "azure.com"
    key_headers: ClassVar = {
        "AZURE_OPENAI_API_KEY": ("api-key", ""),
        "AZURE_OPENAI_AD_TOKEN": ("authorization", "Bearer "),
    }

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

    def find_price(self) -> Price | None:
        return look_up_price("azure", self.name)


def _build_message(message: Message, settings: Generation) -> dict[str, Any]:
    def build(part: Content) -> dict[str, Any]:
        match part:
            case str():
                return {"type": "text", "text": part}
            case Image():
                url = wire.base64_slot(f"data:{part.media_type};base64,")
                detail = {"detail": settings.image_detail} if settings.image_detail else {}
                return {"type": "image_url", "image_url": {"url": url, **detail}}
            case VideoContent():
                raise StopError("This provider takes no video.")

    texts = [part for part in message.content if isinstance(part, str)]
    # Servers of text-only models, such as judges, may take nothing but a plain string.
    is_text = len(texts) == len(message.content)
    content = "".join(texts) if is_text else list(map(build, message.content))
    return {"role": message.role, "content": content}


def _read_reply(document: Any) -> Reply:
    choice = document["choices"][0]
    finish = choice.get("finish_reason")
    if finish in ("abort", "error", "parse_error"):
        raise TransientError(f"The server gave up on the reply (finish reason {finish!r}).")
    message = (choice.get("message") or {}) if finish == "content_filter" else choice["message"]
    refusal = _read_text(message.get("refusal"))
    refused = refusal or finish == "content_filter"
    usage = document.get("usage") or {}
    input_tokens = wire.count(usage, "prompt_tokens")
    return Reply(
        _read_text(message.get("content")) or refusal,
        "refused" if refused else "length" if finish in ("length", "model_length") else "stop",
        _read_text(message.get("reasoning") or message.get("reasoning_content")),
        Usage(
            input_tokens,
            # Some gateways leave reasoning out of the completion's count, but not of the total.
            max(
                wire.count(usage, "completion_tokens"),
                wire.count(usage, "total_tokens") - input_tokens if input_tokens else 0,
            ),
            wire.count(usage.get("prompt_tokens_details"), "cached_tokens"),
            cache_write_tokens=wire.count(usage.get("prompt_tokens_details"), "cache_write_tokens"),
        ),
    )


def _read_text(content: Any) -> str:
    """Content comes as a string, as null, or as a list of parts."""
    if content is None or isinstance(content, str):
        return content or ""
    return "".join(part["text"] for part in content if part["type"] == "text")
