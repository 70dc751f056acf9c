"""One address of a Chat Completions API, and what is learnt there of the fields that it takes."""

import re
from dataclasses import dataclass, replace
from typing import Any

from crosslens.core import QuestionError, Reply, Request, StopError
from crosslens.models._transport import wire
from crosslens.models.calls import digest_prefix
from crosslens.models.failures import (
    ANY_LONGER_CONTEXT,
    Filtered,
    TooLarge,
    Unfaithful,
    UnsupportedSetting,
)
from crosslens.models.provider import Provider
from crosslens.models.providers import vllm
from crosslens.models.providers.attachments import Attachments
from crosslens.models.providers.chat import build_messages, join_stream, read_reply
from crosslens.models.software import OLLAMA, VLLM, Software

_ONLY_STREAMS = re.compile(
    r"only supports? stream|(enable|set) (the )?\W?stream|stream\w*\W* (must be|is required|only)"
    r"|non.?stream\w* .{0,30}not (support|allow)|(requires?|must use) \W?stream",
    re.IGNORECASE,
)
_NO_VIDEO = re.compile(r"at most 0 video|video_url|(not support|unsupported).{0,30}video", re.I)


@dataclass(frozen=True, slots=True)
class Dialect:
    """The fields that a server takes. A refusal may correct any of them."""

    budget_field: str
    names_cache: bool
    marks_cache: bool
    streams: bool = False

    def correct(self, refusal: QuestionError) -> "Dialect":
        # A reasoning model may have a name of its owner's choice, as on Azure.
        if isinstance(refusal, UnsupportedSetting) and refusal.setting == "max_tokens":
            return replace(self, budget_field="max_completion_tokens")
        if "prompt_cache" in str(refusal):
            return replace(self, names_cache=False, marks_cache=False)
        return replace(self, streams=True) if _ONLY_STREAMS.search(str(refusal)) else self


class ChatModel:
    def __init__(
        self, provider: Provider, url: str | None, endpoint: wire.Endpoint, dialect: Dialect
    ) -> None:
        self._provider, self._url, self._endpoint = provider, url, endpoint
        self._dialect = dialect
        self._vllm = vllm.VllmMedia(endpoint, provider.name)

    def reply(self, request: Request) -> Reply:
        dialect = self._dialect
        try:
            return wire.parse_reply(join_stream(self._send(request, dialect)), self._read)
        except Filtered:
            return Reply("", "refused")
        except TooLarge as error:
            if self._software.name:
                error.args = (
                    str(error).replace(ANY_LONGER_CONTEXT, self._software.longer_context),
                )
            raise
        except QuestionError as error:
            _refuse_video(request, error, StopError)
            if not error.is_free or (corrected := dialect.correct(error)) == dialect:
                raise
        self._dialect = corrected
        return self.reply(request)

    def tokenize(self, request: Request) -> list[int]:
        is_vllm = self._software.name == VLLM.name
        attachments = (
            self._vllm.attach(request) if is_vllm else Attachments(request, self._software.name)
        )
        try:
            return vllm.tokenize(self._endpoint, self._provider.name, request, attachments)
        except QuestionError as error:
            _refuse_video(request, error, Unfaithful)
            raise

    def close(self) -> None:
        self._endpoint.close()

    @property
    def _software(self) -> Software:
        return self._provider.software.get(self._url) or Software()

    def _send(self, request: Request, dialect: Dialect) -> bytes:
        def post(attachments: Attachments) -> bytes:
            fields = self._build_fields(request, dialect, attachments)
            return self._endpoint.send("/chat/completions", wire.Body(fields, attachments.files))

        if self._software.name == VLLM.name:
            return self._vllm.send(request, post)
        return post(Attachments(request, self._software.name))

    def _build_fields(
        self, request: Request, dialect: Dialect, attachments: Attachments
    ) -> dict[str, Any]:
        settings = request.generation
        mark = {"prompt_cache_breakpoint": {"mode": "explicit"}} if dialect.marks_cache else {}
        fields: dict[str, Any] = {
            "model": self._provider.name,
            "messages": build_messages(request, attachments.build, mark),
            dialect.budget_field: settings.max_tokens,
            "temperature": settings.temperature,
            "top_p": settings.top_p,
            "reasoning_effort": settings.reasoning_effort,
            "service_tier": self._provider.tier,
        }
        if dialect.names_cache and request.shared:
            fields["prompt_cache_key"] = digest_prefix(request)
        if dialect.marks_cache:  # with no mark, nothing is written
            fields["prompt_cache_options"] = {"mode": "explicit"}
        if dialect.streams or settings.extra.get("stream"):
            fields |= {"stream": True, "stream_options": {"include_usage": True}}
        return fields | attachments.fields | dict(settings.extra)

    def _read(self, document: Any) -> Reply:
        self._provider.learn_tier(document.get("service_tier"))
        if document.get("system_fingerprint") == "fp_ollama":  # a proxy may have hidden its list
            self._provider.software[self._url] = OLLAMA
        return read_reply(document)


def _refuse_video(request: Request, error: QuestionError, kind: type[StopError]) -> None:
    if request.videos and error.is_free and _NO_VIDEO.search(str(error)):
        raise kind(f"It takes no video there. {error} Leave out --input video.") from None
