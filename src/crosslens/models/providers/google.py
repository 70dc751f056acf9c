"""`google/`: the Gemini API."""

import re
from dataclasses import replace
from typing import Any, ClassVar
from urllib.parse import quote, urlsplit

from crosslens.core import (
    Content,
    Generation,
    Image,
    Message,
    Reply,
    Request,
    StopError,
    TransientError,
    Usage,
    VideoContent,
)
from crosslens.models._transport import wire
from crosslens.models.limits import MEGABYTE, Limits
from crosslens.models.providers.http import HttpProvider
from crosslens.models.tokens import count_squares

_REFUSED = re.compile(r"SAFETY|RECITATION|LANGUAGE|BLOCKLIST|PROHIBITED|SPII|ESCALATION|ARMOR")
_BODY_FIELDS = ("safetysettings", "cachedcontent", "tools", "toolconfig")
_THINKING_TOKENS = {"none": 0, "minimal": 512, "low": 1024, "medium": 8192, "high": 24_576}


class GoogleProvider(HttpProvider):
    url_variable = "GOOGLE_GEMINI_BASE_URL"
    host = "generativelanguage.googleapis.com"
    key_headers: ClassVar = dict.fromkeys(
        ("GOOGLE_API_KEY", "GEMINI_API_KEY"), ("x-goog-api-key", "")
    )
    field_names: ClassVar = {"max_tokens": "maxOutputTokens", "top_p": "topP"}

    def find_root(self, url: str) -> str:
        parts = urlsplit(url)
        has_version = re.search(r"/v1(alpha|beta)?$", parts.path)
        return url if has_version else parts._replace(path=f"{parts.path}/v1").geturl()

    def find_limits(self) -> Limits:
        return Limits(3600, 100 * MEGABYTE)

    def count_image_tokens(self, width: int, height: int, detail: str | None) -> float:
        return count_gemini_tokens(self.name.lower(), width, height, detail)

    def adjust(self, generation: Generation) -> Generation:
        extra = dict(generation.extra)
        nested = extra.pop("generationConfig", None) or extra.pop("generation_config", None) or {}
        return super().adjust(replace(generation, extra=extra | nested))

    def ask(self, endpoint: wire.Endpoint, request: Request) -> Reply:
        extra = request.generation.extra
        outer = {k: v for k, v in extra.items() if k.replace("_", "").lower() in _BODY_FIELDS}
        config = _build_config(self.name, request.generation)
        config |= {name: value for name, value in extra.items() if name not in outer}
        fields = {
            "contents": list(map(_build_content, request.messages)),
            "systemInstruction": {"parts": [{"text": request.system}]} if request.system else None,
            "generationConfig": {k: v for k, v in config.items() if v is not None},
            **outer,
        }
        folder = "" if self.name.startswith(("models/", "tunedModels/")) else "models/"
        path = f"/{folder}{quote(self.name)}:generateContent"
        return wire.parse_reply(endpoint.send(path, wire.Body(fields, request.images)), _read_reply)


def count_gemini_tokens(name: str, width: int, height: int, detail: str | None) -> int:
    if not re.search(r"gemini-[12]", name):
        return 280 if detail == "low" else 1120
    if detail == "low" or max(width, height) <= 384:
        return 64 if detail == "low" else 258
    return 258 * count_squares(width, height, min(max(min(width, height) / 1.5, 256), 768))


def _build_config(name: str, settings: Generation) -> dict[str, Any]:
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


def _build_content(message: Message) -> dict[str, Any]:
    role = "model" if message.role == "assistant" else "user"
    return {"role": role, "parts": list(map(_build_part, message.content))}


def _build_part(part: Content) -> dict[str, Any]:
    match part:
        case str():
            return {"text": part}
        case Image():
            return {"inlineData": {"mimeType": part.media_type, "data": wire.base64_slot()}}
        case VideoContent():
            raise StopError("This provider takes no video.")


def _read_reply(document: Any) -> Reply:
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
