"""`google/`: the Gemini API."""

import math
import re
from typing import Any
from urllib.parse import parse_qsl, urlsplit

import httpx2
from google import genai
from google.genai import errors, types

from crosslens.core import (
    Connection,
    Generation,
    Image,
    Reply,
    Request,
    StopError,
    TransientError,
    Usage,
)
from crosslens.models._transport import wire
from crosslens.models.failures import http_failure
from crosslens.models.keys import read_key

_HOST = "generativelanguage.googleapis.com"
_REFUSED = re.compile(r"SAFETY|RECITATION|LANGUAGE|BLOCKLIST|PROHIBITED|SPII|ESCALATION|ARMOR")
_BODY_FIELDS = ("safetysettings", "generationconfig", "cachedcontent", "tools", "toolconfig")
_THINKING_TOKENS = {"none": 0, "minimal": 512, "low": 1024, "medium": 8192, "high": 24_576}


class GoogleModel:
    def __init__(self, name: str, connection: Connection) -> None:
        self._name = name
        url = urlsplit(connection.base_url or f"https://{_HOST}")
        path = re.fullmatch(r"(.*?)(?:/(v1(?:alpha|beta)?))?", url.path)
        assert path is not None
        root = url._replace(path=path[1], query="").geturl()
        self._http = wire.http_client(root, connection)
        self._http.params = httpx2.QueryParams(dict(parse_qsl(url.query)))
        self._client = genai.Client(
            vertexai=False,  # whatever the environment says, so no cloud credentials are sought
            api_key=read_key("GOOGLE_API_KEY", "GEMINI_API_KEY", required=url.hostname == _HOST),
            http_options=types.HttpOptions(
                base_url=root,
                api_version=path[2],
                timeout=math.ceil(connection.timeout_seconds * 1000),
                httpx_client=self._http,
            ),
        )

    def reply(self, request: Request) -> Reply:
        # The parts go as `extra_body`, which spares them the SDK's slow checking and copying.
        config = types.GenerateContentConfig(
            http_options=types.HttpOptions(extra_body=self._body(request)),
            automatic_function_calling=types.AutomaticFunctionCallingConfig(disable=True),
            should_return_http_response=True,
        )
        try:
            result = self._client.models.generate_content(
                model=self._name, contents="replaced by extra_body", config=config
            )
        except errors.APIError as error:
            response: Any = error.response
            raise http_failure(response.status_code, response.headers, response.content) from None
        except httpx2.RequestError as error:
            raise wire.connection_failure(error) from None
        assert result.sdk_http_response is not None
        return wire.parsed((result.sdk_http_response.body or "").encode(), _reply)

    def close(self) -> None:
        self._http.close()

    def _body(self, request: Request) -> dict[str, Any]:
        extra = request.generation.extra
        outer = {k: v for k, v in extra.items() if k.replace("_", "").lower() in _BODY_FIELDS}
        config = {
            **_generation_config(self._name, request.generation),
            **{name: value for name, value in extra.items() if name not in outer},
            **(outer.pop("generationConfig", None) or outer.pop("generation_config", None) or {}),
        }
        system = {"parts": [{"text": request.system}]}
        return {
            "contents": [{"role": "user", "parts": list(map(_part, request.parts))}],
            **({"systemInstruction": system} if request.system else {}),
            "generationConfig": {k: v for k, v in config.items() if v is not None},
            **outer,
        }


def _generation_config(name: str, settings: Generation) -> dict[str, Any]:
    config: dict[str, Any] = {
        "maxOutputTokens": settings.max_tokens,
        "temperature": settings.temperature,
        "topP": settings.top_p,
    }
    if settings.image_detail in ("low", "high"):
        config["mediaResolution"] = f"MEDIA_RESOLUTION_{settings.image_detail.upper()}"
    if effort := settings.reasoning_effort:
        # Gemini 2.5 knows only budgets of tokens, and no level turns thinking off.
        by_budget = effort == "none" or ("gemini-2" in name and effort in _THINKING_TOKENS)
        config["thinkingConfig"] = (
            {"thinkingBudget": _THINKING_TOKENS[effort]}
            if by_budget
            else {"thinkingLevel": effort.upper()}
        )
    return config


def _part(part: str | Image) -> dict[str, Any]:
    if isinstance(part, str):
        return {"text": part}
    data = part.base64.decode()
    return {"inlineData": {"mimeType": part.media_type, "data": data}}


def _reply(document: Any) -> Reply:
    counts = document.get("usageMetadata")
    usage = Usage(
        wire.count(counts, "promptTokenCount"),
        wire.count(counts, "candidatesTokenCount", "thoughtsTokenCount"),
        wire.count(counts, "cachedContentTokenCount"),
    )
    if (document.get("promptFeedback") or {}).get("blockReason"):
        return Reply("", "refused", usage=usage)
    if not document.get("candidates") and usage.output_tokens:
        return Reply("", "length", usage=usage)  # thinking used up the budget
    candidate = document["candidates"][0]
    parts = (candidate.get("content") or {}).get("parts") or []
    text = "".join(part.get("text", "") for part in parts if not part.get("thought"))
    thoughts = "".join(part.get("text", "") for part in parts if part.get("thought"))
    reason = candidate.get("finishReason") or "STOP"
    if reason == "STOP":
        return Reply(text, "stop", thoughts, usage)
    if reason in ("MAX_TOKENS", "CONTINUATION"):
        return Reply(text, "length", thoughts, usage)
    if _REFUSED.search(reason):
        return Reply(text, "refused", thoughts, usage)
    if reason == "PUP_LIMITED_DISABLED":
        raise StopError("Google has limited this account under its use policy.")
    raise TransientError(f"The server gave up on the reply (finish reason {reason!r}).")
