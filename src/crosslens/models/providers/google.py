"""`google/`: the Gemini API."""

import math
import re
from dataclasses import replace
from typing import Any, ClassVar
from urllib.parse import quote, urlsplit

from crosslens.core import (
    Connection,
    Content,
    Generation,
    Image,
    InputError,
    Model,
    QuestionError,
    Reply,
    Request,
    StopError,
    TransientError,
    Usage,
    VideoContent,
)
from crosslens.models._transport import wire
from crosslens.models.limits import MEGABYTE, Limits
from crosslens.models.provider import CacheRule
from crosslens.models.providers.http import HttpModel, HttpProvider
from crosslens.models.tokens import count_squares
from crosslens.models.video import find_step, keeps_time, mux_frames, refuse_retiming

_RESOLUTIONS = ("low", "medium", "high")
_MOST_FPS = 24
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
    takes_video = True
    has_flex_tier = True
    cache_rule = CacheRule(4096, bills_writes=False)

    def find_root(self, url: str) -> str:
        parts = urlsplit(url)
        has_version = re.search(r"/v1(alpha|beta)?$", parts.path)
        return url if has_version else parts._replace(path=f"{parts.path}/v1").geturl()

    def find_limits(self) -> Limits:
        return Limits(3600, 100 * MEGABYTE)

    def count_image_tokens(self, width: int, height: int, detail: str | None) -> float:
        return count_gemini_tokens(self.name.lower(), width, height, detail)

    def count_frame_tokens(self, width: int, height: int, detail: str | None) -> float:
        if re.search(r"gemini-[12]", self.name.lower()):
            return 66 if detail == "low" else 258
        return 280 if detail == "high" else 70

    def adjust(self, generation: Generation) -> Generation:
        if generation.image_detail not in (None, "auto", *_RESOLUTIONS):
            raise InputError(
                f"Gemini has no --image-detail {generation.image_detail}. Choose from: "
                f"{', '.join(_RESOLUTIONS)}."
            )
        extra = dict(generation.extra)
        nested = extra.pop("generationConfig", None) or extra.pop("generation_config", None) or {}
        return super().adjust(replace(generation, extra=extra | nested))

    def connect(self, connection: Connection) -> Model:
        # The service ends a request that waits in its queue for longer than this.
        waits = {"x-server-timeout": str(math.ceil(connection.timeout_seconds))}
        return HttpModel(self._ask, self.open_endpoint(connection, waits if self.tier else {}))

    def _ask(self, endpoint: wire.Endpoint, request: Request) -> Reply:
        extra = request.generation.extra
        outer = {k: v for k, v in extra.items() if k.replace("_", "").lower() in _BODY_FIELDS}
        config = _build_config(self.name, request.generation)
        config |= {name: value for name, value in extra.items() if name not in outer}
        files: list[Image] = []
        contents = [
            {
                "role": "model" if message.role == "assistant" else "user",
                "parts": [_build_part(part, files) for part in message.content],
            }
            for message in request.messages
        ]
        fields = {
            "contents": contents,
            "serviceTier": self.tier,
            "systemInstruction": {"parts": [{"text": request.system}]} if request.system else None,
            "generationConfig": {k: v for k, v in config.items() if v is not None},
            **outer,
        }
        folder = "" if self.name.startswith(("models/", "tunedModels/")) else "models/"
        path = f"/{folder}{quote(self.name)}:generateContent"
        return wire.parse_reply(endpoint.send(path, wire.Body(fields, files)), self._read)

    def _read(self, document: Any) -> Reply:
        self.learn_tier((document.get("usageMetadata") or {}).get("serviceTier"))
        return _read_reply(document)


def count_gemini_tokens(name: str, width: int, height: int, detail: str | None) -> int:
    if not re.search(r"gemini-[12]", name):
        return {"low": 280, "medium": 560}.get(detail or "", 1120)
    if detail in ("low", "medium") or max(width, height) <= 384:
        return 64 if detail == "low" else 258
    return 258 * count_squares(width, height, min(max(min(width, height) / 1.5, 256), 768))


def _build_config(name: str, settings: Generation) -> dict[str, Any]:
    config: dict[str, Any] = {
        "maxOutputTokens": settings.max_tokens,
        "temperature": settings.temperature,
        "topP": settings.top_p,
    }
    if settings.image_detail in _RESOLUTIONS:
        config["mediaResolution"] = f"MEDIA_RESOLUTION_{settings.image_detail}".upper()
    if effort := settings.reasoning_effort:
        # Gemini 2.5 knows only budgets of tokens, and no level turns thinking off.
        by_budget = effort == "none" or ("gemini-2" in name and effort in _THINKING_TOKENS)
        config["thinkingConfig"] = (
            {"thinkingBudget": _THINKING_TOKENS[effort]}
            if by_budget
            else {"thinkingLevel": effort.upper()}
        )
    return config


def _build_part(part: Content, files: list[Image]) -> dict[str, Any]:
    """Return a part with a slot for its bytes, which join `files`."""
    match part:
        case str():
            return {"text": part}
        case Image():
            files.append(part)
            return {"inlineData": {"mimeType": part.media_type, "data": wire.base64_slot()}}
        case VideoContent() if len(part.frames) == 1:
            return _build_part(part.frames[0], files)
        case VideoContent():
            file, metadata = _mux_at_rate(part)
            return _build_part(file, files) | {"videoMetadata": metadata}


def _mux_at_rate(video: VideoContent) -> tuple[Image, dict[str, Any]]:
    """Gemini samples at the rate that it is given, so a frame lies wherever it will look."""
    frames, seconds = list(video.frames), video.seconds
    start = 0.0 if keeps_time(seconds, find_step(seconds)) else round(seconds[0], 3)
    if not keeps_time(seconds, step := find_step(seconds, start), start):
        raise refuse_retiming(video, "Gemini")
    if step < 1 / _MOST_FPS:
        raise QuestionError(f"Gemini takes at most {_MOST_FPS} frames a second. Set a lower --fps.")
    times = [start + number * step for number in range(len(frames))]
    if start <= 0:
        return mux_frames(frames, times), {"fps": 1 / step}
    # A copy of the first frame fills the time before the start, and the offset cuts it off.
    padded = mux_frames([frames[0], *frames], [0.0, *times])
    end = f"{times[-1] + step:.3f}s"
    return padded, {"fps": 1 / step, "startOffset": f"{start:.3f}s", "endOffset": end}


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
