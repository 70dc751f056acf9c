"""`anthropic/`: the Messages API."""

import re
from dataclasses import replace
from typing import Any, ClassVar
from urllib.parse import urlsplit

from crosslens.core import (
    Connection,
    Content,
    Generation,
    Image,
    Message,
    Model,
    Reply,
    Request,
    StopError,
    Usage,
    VideoContent,
)
from crosslens.models._transport import wire
from crosslens.models.limits import MEGABYTE, Limits
from crosslens.models.prices import context_tokens
from crosslens.models.provider import CacheRule
from crosslens.models.providers.http import HttpModel, HttpProvider

_DEFAULT_MAX_TOKENS = 4096
"""The API needs a budget, and every model allows this one."""
_OUT_OF_ROOM = ("max_tokens", "model_context_window_exceeded")


class AnthropicProvider(HttpProvider):
    url_variable = "ANTHROPIC_BASE_URL"
    host = "api.anthropic.com"
    key_headers: ClassVar = dict.fromkeys(
        ("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"), ("authorization", "Bearer ")
    )
    headers: ClassVar = {"anthropic-version": "2026-10-21"}
    cache_rule = CacheRule(1024, bills_writes=True)

    def find_root(self, url: str) -> str:
        parts = urlsplit(url)
        return parts._replace(path=re.sub(r"/v1(/messages)?$", "", parts.path)).geturl()

    def find_limits(self) -> Limits:
        long_context = (context_tokens("anthropic", self.name) or 0) > 200_000
        return Limits(600 if long_context else 100, 32 * MEGABYTE, ((0, 8000), (20, 2000)))

    def count_image_tokens(self, width: int, height: int, detail: str | None) -> float:
        is_older = re.search(r"claude-3|-4(-[0-6]\b|-20)", self.name.lower())
        return min(width * height / 750, 1600 if is_older else 4800)

    def adjust(self, generation: Generation) -> Generation:
        sent = super().adjust(generation)
        return replace(sent, max_tokens=sent.max_tokens or _DEFAULT_MAX_TOKENS, image_detail=None)

    def connect(self, connection: Connection) -> Model:
        return HttpModel(self._ask, self.open_endpoint(connection))

    def _ask(self, endpoint: wire.Endpoint, request: Request) -> Reply:
        settings = request.generation
        effort = settings.reasoning_effort
        fields = {
            "model": self.name,
            "system": request.system or None,
            "messages": list(map(_build_message, request.messages, wire.split_shared(request))),
            "max_tokens": settings.max_tokens,
            "temperature": settings.temperature,
            "top_p": settings.top_p,
            "output_config": {"effort": effort} if effort else None,
            **settings.extra,
        }
        body = endpoint.send("/v1/messages", wire.Body(fields, request.images))
        return wire.parse_reply(body, _read_reply)


def _build_message(message: Message, shared: int) -> dict[str, Any]:
    """Only what a mark ends is written to the cache, so a request with no sibling pays for none."""
    blocks = []
    for count, part in enumerate(message.content, 1):
        # The API refuses a block of nothing but white space, such as a line break between images.
        if not isinstance(part, str) or part.strip():
            blocks.append(_build_block(part))
        if count == shared and blocks:
            blocks[-1]["cache_control"] = {"type": "ephemeral"}
    return {"role": message.role, "content": blocks}


def _build_block(part: Content) -> dict[str, Any]:
    match part:
        case str():
            return {"type": "text", "text": part}
        case Image():
            source = {"type": "base64", "media_type": part.media_type, "data": wire.base64_slot()}
            return {"type": "image", "source": source}
        case VideoContent():
            raise StopError("This provider takes no video.")


def _read_reply(message: Any) -> Reply:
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
            cache_write_tokens=wire.count(usage, "cache_creation_input_tokens"),
        ),
    )
