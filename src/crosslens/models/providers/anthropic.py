"""`anthropic/`: the Messages API."""

import re
from typing import Any
from urllib.parse import parse_qsl, urlsplit

import anthropic
import httpx2

from crosslens.core import Connection, Image, Reply, Request, Usage
from crosslens.models._transport import wire
from crosslens.models.failures import http_failure
from crosslens.models.keys import read_key_or_token

_DEFAULT_MAX_TOKENS = 4096
"""The API needs a budget, and every model allows this one."""
_OUT_OF_ROOM = ("max_tokens", "model_context_window_exceeded")


class AnthropicModel:
    def __init__(self, name: str, connection: Connection) -> None:
        self._name = name
        url = urlsplit(connection.base_url or "https://api.anthropic.com")
        root = url._replace(path=re.sub(r"/v1(/messages)?$", "", url.path), query="").geturl()
        hosted = url.hostname == "api.anthropic.com"
        key, token = read_key_or_token("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", hosted)
        self._client = anthropic.Anthropic(
            api_key=key,
            auth_token=token,
            base_url=root,
            default_query=dict(parse_qsl(url.query)),
            max_retries=0,
            timeout=wire.timeout(connection),
            http_client=wire.http_client(root, connection),
        )

    def reply(self, request: Request) -> Reply:
        body = self._body(request)
        # `messages.create` takes no temperature, and by default refuses a large `max_tokens`.
        try:
            response = self._client.post(
                "/v1/messages",
                cast_to=httpx2.Response,
                content=body,
                options=wire.length_option(body),
            )
        except anthropic.APIStatusError as error:
            raise http_failure(
                error.status_code, error.response.headers, error.response.content
            ) from None
        except anthropic.APIConnectionError as error:
            raise wire.connection_failure(error.__cause__) from None
        return wire.parsed(response.content, _reply)

    def close(self) -> None:
        self._client.close()

    def _body(self, request: Request) -> wire.Body:
        settings = request.generation
        # The API refuses a block of nothing but white space, such as a line break between images.
        blocks = [_block(p) for p in request.parts if isinstance(p, Image) or p.strip()]
        effort = settings.reasoning_effort
        fields = {
            "model": self._name,
            "system": request.system or None,
            "messages": [{"role": "user", "content": blocks}],
            "max_tokens": settings.max_tokens or _DEFAULT_MAX_TOKENS,
            "temperature": settings.temperature,
            "top_p": settings.top_p,
            "output_config": {"effort": effort} if effort else None,
            **settings.extra,
        }
        return wire.Body(fields, request.images)


def _block(part: str | Image) -> dict[str, Any]:
    if isinstance(part, str):
        return {"type": "text", "text": part}
    source = {"type": "base64", "media_type": part.media_type, "data": wire.base64_slot()}
    return {"type": "image", "source": source}


def _reply(message: Any) -> Reply:
    def said(kind: str) -> str:
        return "".join(block[kind] for block in message["content"] if block["type"] == kind)

    reason, usage = message.get("stop_reason"), message.get("usage")
    cached = wire.count(usage, "cache_read_input_tokens")
    return Reply(
        said("text"),
        "refused" if reason == "refusal" else "length" if reason in _OUT_OF_ROOM else "stop",
        said("thinking"),
        Usage(
            wire.count(usage, "input_tokens", "cache_creation_input_tokens") + cached,
            wire.count(usage, "output_tokens"),
            cached,
        ),
    )
