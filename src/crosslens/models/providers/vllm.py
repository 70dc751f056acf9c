"""What vLLM offers beyond the common API: its tokenizer, a cache of media, and exact times."""

import threading
from collections.abc import Callable
from typing import Any

import orjson
from cachetools import LRUCache

from crosslens.core import CrosslensError, QuestionError, Request, TransientError, VideoContent
from crosslens.models._transport import wire
from crosslens.models.probes.blanks import draw_blank, draw_video
from crosslens.models.providers.attachments import Attachments
from crosslens.models.providers.chat import build_messages
from crosslens.models.software import VLLM

_REMEMBERED = 4096
"""About as many small frames as its cache of 4 GiB holds."""
_SPARE_MISSES = 8
_TOKENIZER_FIELDS = (
    "chat_template",
    "chat_template_kwargs",
    "media_io_kwargs",
    "mm_processor_kwargs",
)


def tokenize(
    endpoint: wire.Endpoint, model: str, request: Request, attachments: Attachments
) -> list[int]:
    """Return the tokens of a whole prompt. SGLang answers the same call."""
    extra = request.generation.extra
    fields = {"model": model, "messages": build_messages(request, attachments.build, {})}
    fields |= attachments.fields | {k: extra[k] for k in _TOKENIZER_FIELDS if k in extra}
    body = endpoint.send("/tokenize", wire.Body(fields, attachments.files), beside_api=True)
    try:
        return list(orjson.loads(body)["tokens"])
    except (ValueError, LookupError, TypeError):
        raise QuestionError("The server has no tokenizer.") from None


class VllmMedia:
    """What one vLLM server takes and holds. Its tokenizer tells, when that first matters."""

    def __init__(self, endpoint: wire.Endpoint, model: str) -> None:
        self._endpoint, self._model = endpoint, model
        self._takes_names: bool | None = None
        self._video_options: dict[str, Any] | None = None
        self._sent: LRUCache[str, bool] = LRUCache(_REMEMBERED)
        self._credit = _SPARE_MISSES
        self._lock = threading.Lock()

    def attach(self, request: Request, cached: frozenset[str] | None = None) -> Attachments:
        with self._lock:
            if request.videos and self._video_options is None:
                self._video_options = self._try_video_fields()
        return Attachments(request, VLLM.name, **self._video_options or {}, cached=cached)

    def send(self, request: Request, post: Callable[[Attachments], bytes]) -> bytes:
        """Send by name what the server has seen, and all of it again if it has lost any."""
        with self._lock:
            if self._takes_names is None and request.frames:
                self._takes_names = self._try_name()
            # Where its cache is off or too small, every try would be a miss.
            cached = frozenset(self._sent) if self._takes_names and self._credit > 0 else None
        attachments = self.attach(request, cached)
        try:
            body, gain = post(attachments), min(attachments.left_out, 1)
        except QuestionError as error:
            if not (attachments.left_out and error.is_free):
                raise
            gain = -_is_miss(error)
            body = post(attachments := self.attach(request, frozenset()))
        with self._lock:
            self._credit += gain
            self._sent.update(dict.fromkeys(attachments.names, True))
        return body

    def _try_name(self) -> bool:
        """Only a server that misses an unknown image is known to look names up."""
        probe = Request([image := draw_blank()])
        try:
            tokenize(self._endpoint, self._model, probe, Attachments(probe, cached={image.digest}))
        except CrosslensError as error:
            return _is_miss(error)
        return False

    def _try_video_fields(self) -> dict[str, Any]:
        frames, prompts = draw_video(2, 1.0).frames, []
        for start in (3.0, 70.0):
            video = VideoContent(tuple(f.label("probe", start + n) for n, f in enumerate(frames)))
            probe = Request([video])
            exact = Attachments(probe, VLLM.name, takes_fields=True, takes_times=True)
            try:
                prompts.append(tokenize(self._endpoint, self._model, probe, exact))
            except TransientError:
                raise
            except CrosslensError:
                return {}
        return {"takes_fields": True, "takes_times": prompts[0] != prompts[1]}


def _is_miss(error: CrosslensError) -> bool:
    return "cache miss" in str(error).lower()
