"""`openai/` for OpenAI and every compatible server, and `azure/` for Azure OpenAI."""

import os
import re
from typing import TYPE_CHECKING, Any
from urllib.parse import parse_qsl, quote, urlsplit

import httpx2

from crosslens.core import (
    Connection,
    Image,
    InputError,
    QuestionError,
    Reply,
    Request,
    TransientError,
    Usage,
)
from crosslens.models._transport import wire
from crosslens.models.deferred import import_deferring
from crosslens.models.failures import UnsupportedSetting, http_failure
from crosslens.models.keys import read_key, read_key_or_token

if not TYPE_CHECKING:
    # These two packages are over half of the SDK's import time, and a third of a short run's.
    import_deferring("openai", "openai.types", "openai.types.responses")

import openai

_OPENAI = "https://api.openai.com/v1"
_REASONING_MODEL = re.compile(r"(ft:)?(o\d|gpt-[5-9](\.\d+)?)(?!.*chat)($|[-:])")
_FILTERED = ("content_filter", "content_policy_violation")


def openai_client(connection: Connection) -> openai.OpenAI:
    """The SDK's client for `connection.base_url`, which may lack /v1 or name the endpoint."""
    url = urlsplit(connection.base_url or _OPENAI)
    root = url._replace(path=url.path.removesuffix("/chat/completions") or "/v1", query="").geturl()
    return openai.OpenAI(
        api_key=read_key("OPENAI_API_KEY", required=url.hostname == "api.openai.com"),
        base_url=root,
        default_query=dict(parse_qsl(url.query)),
        max_retries=0,
        timeout=wire.timeout(connection),
        http_client=wire.http_client(root, connection),
    )


def post(client: openai.OpenAI, path: str, body: wire.Body | bytes) -> bytes:
    """One attempt. The SDK's typed methods take ten times the CPU for a body of 128 images."""
    try:
        options = wire.length_option(body)
        return client.post(path, cast_to=httpx2.Response, content=body, options=options).content
    except openai.APIStatusError as error:
        if error.code in _FILTERED:
            raise _Filtered("The provider filtered the input.") from None
        response = error.response
        raise http_failure(response.status_code, response.headers, response.content) from None
    except openai.APIConnectionError as error:
        raise wire.connection_failure(error.__cause__) from None


class _Filtered(QuestionError):
    """The provider's content filter turned the prompt away."""


class OpenAIModel:
    """The Chat Completions API."""

    def __init__(self, name: str, connection: Connection) -> None:
        self._name = name
        self._client = self._connect(connection)
        self._reasons = bool(_REASONING_MODEL.match(name))
        # Ollama and older servers read only the older name, and ignore the newer without a word.
        newer = self._reasons or self._client.base_url.host == "api.openai.com"
        self._budget_field = "max_completion_tokens" if newer else "max_tokens"

    def _connect(self, connection: Connection) -> openai.OpenAI:
        return openai_client(connection)

    def reply(self, request: Request) -> Reply:
        budget_field = self._budget_field
        try:
            body = post(self._client, "/chat/completions", self._body(request, budget_field))
        except _Filtered:
            return Reply("", "refused")
        except UnsupportedSetting as error:
            if error.setting != "max_tokens" or budget_field != "max_tokens":
                raise
            # A reasoning model under a name of its owner's choice, as on Azure.
            self._budget_field = "max_completion_tokens"
            raise TransientError(str(error), wait_seconds=0) from None
        return wire.parsed(body, _reply)

    def close(self) -> None:
        self._client.close()

    def _body(self, request: Request, budget_field: str) -> wire.Body:
        settings = request.generation
        detail = {"detail": settings.image_detail} if settings.image_detail else {}

        def part(item: str | Image) -> dict[str, Any]:
            if isinstance(item, str):
                return {"type": "text", "text": item}
            url = wire.base64_slot(f"data:{item.media_type};base64,")
            return {"type": "image_url", "image_url": {"url": url, **detail}}

        texts = [item for item in request.parts if isinstance(item, str)]
        # Servers of text-only models, such as judges, may take nothing but a plain string.
        content = "".join(texts) if not request.images else list(map(part, request.parts))
        system = [{"role": "system", "content": request.system}] if request.system else []
        samples = not self._reasons or settings.reasoning_effort == "none"
        fields = {
            "model": self._name,
            "messages": [*system, {"role": "user", "content": content}],
            budget_field: settings.max_tokens,
            "temperature": settings.temperature if samples else None,
            "top_p": settings.top_p if samples else None,
            "reasoning_effort": settings.reasoning_effort,
            **settings.extra,
        }
        return wire.Body(fields, request.images)


class AzureModel(OpenAIModel):
    """A deployment on Azure OpenAI: through the v1 API, or a dated one if a version is named."""

    def _connect(self, connection: Connection) -> openai.OpenAI:
        if not connection.base_url:
            raise InputError(
                "An azure/ model needs its endpoint, such as https://NAME.openai.azure.com. "
                "Give it as --base-url or set AZURE_OPENAI_ENDPOINT."
            )
        url = urlsplit(connection.base_url)
        version = dict(parse_qsl(url.query)).get("api-version", os.getenv("OPENAI_API_VERSION"))
        dated = version and version[0].isdigit() and "/v1" not in url.path
        route = f"deployments/{quote(self._name, safe='')}" if dated else "v1"
        prefix = re.sub(r"/(openai|v1)(/.*)?$", "", url.path)
        root = url._replace(path=f"{prefix}/openai/{route}", query="").geturl()
        hosted = (url.hostname or "").endswith(".azure.com")
        key, token = read_key_or_token("AZURE_OPENAI_API_KEY", "AZURE_OPENAI_AD_TOKEN", hosted)
        return openai.AzureOpenAI(
            api_key=key,
            azure_ad_token=token,
            base_url=root,
            api_version=version if dated else "v1",
            max_retries=0,
            timeout=wire.timeout(connection),
            http_client=wire.http_client(root, connection),
        )


def _reply(document: Any) -> Reply:
    choice = document["choices"][0]
    finish = choice.get("finish_reason")
    if finish in ("abort", "error", "parse_error"):
        raise TransientError(f"The server gave up on the reply (finish reason {finish!r}).")
    message = (choice.get("message") or {}) if finish == "content_filter" else choice["message"]
    refusal = _text(message.get("refusal"))
    refused = refusal or finish == "content_filter"
    usage = document.get("usage") or {}
    input_tokens = wire.count(usage, "prompt_tokens")
    return Reply(
        _text(message.get("content")) or refusal,
        "refused" if refused else "length" if finish in ("length", "model_length") else "stop",
        _text(message.get("reasoning") or message.get("reasoning_content")),
        Usage(
            input_tokens,
            # Some gateways leave reasoning out of the completion's count, but not of the total.
            max(
                wire.count(usage, "completion_tokens"),
                wire.count(usage, "total_tokens") - input_tokens if input_tokens else 0,
            ),
            wire.count(usage.get("prompt_tokens_details"), "cached_tokens"),
        ),
    )


def _text(content: Any) -> str:
    """Content comes as a string, as null, or as a list of parts."""
    if content is None or isinstance(content, str):
        return content or ""
    return "".join(part["text"] for part in content if part["type"] == "text")
