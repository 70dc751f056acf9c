"""Which probes one server needs, and what follows from them."""

import threading
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from itertools import dropwhile
from typing import Protocol, runtime_checkable

from crosslens.core import Content, CrosslensError, Request, TransientError, Usage
from crosslens.core.progress import notify
from crosslens.models.failures import SHRINK, TooLarge, Unfaithful
from crosslens.models.probes.blanks import draw_blank, make_probe
from crosslens.models.probes.images import Count, ImageAudit, copy_blank
from crosslens.models.probes.videos import VideoAudit
from crosslens.models.provider import Provider
from crosslens.models.software import LLAMA_CPP, SGLANG, VLLM, Software
from crosslens.models.tokens import Size, count_text_bytes, image_sizes

_FAILURES_TO_GIVE_UP = 3
_SEND_IMAGES = "or leave out --input video"


@runtime_checkable
class Tokenizing(Protocol):
    def tokenize(self, request: Request) -> list[int]:
        """Return the tokens that the model would read. The model itself does no work."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Findings:
    """What `check --probe` learnt of one server. None stands for what it cannot tell."""

    software: str
    context_tokens: int | None
    frame_tokens: Sequence[tuple[Size, float]]
    """The cost of an image, or of a video's frame, for each width and height."""
    keeps_order: bool | None
    fitting_frames: int | None
    """How many frames the probed request could hold."""
    problem: str
    """Why a run would stop or fail there, with the remedy. It is empty if all is well."""


class Inspector:
    """Watches one address. `ask` sends the model a probe, and `tokenize` only the server."""

    def __init__(
        self,
        provider: Provider,
        url: str | None,
        ask: Count,
        tokenize: Callable[[Request], list[int]] | None,
    ) -> None:
        self._provider, self._url, self._ask, self._tokenize = provider, url, ask, tokenize
        self._images, self._videos = ImageAudit(self._measure, ask), VideoAudit(self._measure)
        self._has_tried_tokenizer = self._counts_itself = False
        self._keeps_order: bool | None = None
        self._fitting: int | None = None
        self._failures = 0
        self._verdict = ""
        self._lock = threading.Lock()

    def check_request(self, request: Request) -> None:
        """Raise `StopError` if a server that has named itself would reorder or thin a request."""
        software = self._software
        if request.videos and not software.takes_video:
            raise Unfaithful(f"{software.name} takes no video. Leave out --input video.")
        if software.name not in (VLLM.name, SGLANG.name) or not request.frames:
            return
        with self._probing() as may_probe:
            if may_probe:
                self._try_tokenizer(request)
            self._check_order(request)
            if may_probe:
                self._check_videos(request)

    def check_reply(self, request: Request, usage: Usage) -> None:
        """Raise `StopError` if the count of a reply leads to proof that frames were lost."""
        self.check_request(request)  # the server may have been away then
        tokens, software = count_prompt(usage), self._software
        # llama.cpp refuses what does not fit, and keeps each image in its place.
        if not (tokens and request.frames) or software.name == LLAMA_CPP.name:
            return
        with self._probing() as may_probe:
            if may_probe and request.videos:
                self._check_videos(request)
            elif may_probe:
                self._check_images(request, tokens)

    def survey(self, request: Request, sizes: Iterable[Size]) -> Findings:
        """Try a blank copy of a request, whatever the server, and price frames of these sizes."""
        problem, costs = "", {}
        audit = self._videos if request.videos else self._images
        try:
            self.check_request(request)
            costs = {size: cost for size in sizes if (cost := audit.find_cost(request, size))}
            self._fitting = self._count_fitting(request, costs)
            if self._fitting is not None and self._fitting < len(request.frames):
                raise TooLarge(
                    f"The largest request has {len(request.frames):,} frames, and about "
                    f"{self._fitting:,} fit. {SHRINK}, or serve the model with "
                    f"{self._software.longer_context}."
                )
            self._check_videos(request)
            if request.images and not request.videos:
                self._check_images(request, self._ask(copy_blank(request, image_sizes(request))))
        except CrosslensError as error:
            problem = str(error)
        return Findings(
            software=self._software.name,
            context_tokens=self._software.context_tokens,
            frame_tokens=sorted(costs.items()),
            keeps_order=self._keeps_order,
            fitting_frames=self._fitting,
            problem=problem,
        )

    @property
    def _software(self) -> Software:
        return self._provider.software.get(self._url) or Software()

    @contextmanager
    def _probing(self) -> Iterator[bool]:
        """Only a finding stops a run. A server that cannot answer probes is left in peace."""
        with self._lock:
            if self._verdict:
                raise Unfaithful(self._verdict)
            try:
                yield self._failures < _FAILURES_TO_GIVE_UP
            except Unfaithful as finding:
                self._verdict = str(finding)
                raise
            except CrosslensError as error:
                # A server that has answered probes will do so again once its trouble has passed.
                if not (isinstance(error, TransientError) and self._software.name):
                    self._failures += 1
                    if self._failures == _FAILURES_TO_GIVE_UP:
                        notify(f"The server answers no probes, so lost frames go unseen. {error}")

    def _measure(self, probe: Request, reuse: bool = False) -> int:
        if self._tokenize and self._counts_itself:
            return len(self._tokenize(probe))
        return self._ask(probe, reuse)

    def _try_tokenizer(self, like: Request) -> None:
        """Learn whether it tells an image's place, and whether it counts an image's tokens."""
        if self._has_tried_tokenizer or self._tokenize is None:
            return
        image = draw_blank()
        layouts: list[list[Content]] = [["A", image, "B"], ["A", "B", image], ["B", "A", image]]
        try:
            between, after, swapped = (self._tokenize(make_probe(like, p)) for p in layouts)
        except TransientError:
            raise
        except CrosslensError:  # many proxies pass on only the API itself
            pass
        else:
            if after != swapped:
                self._keeps_order = between != after
                self._counts_itself = self._software.name == VLLM.name
        self._has_tried_tokenizer = True

    def _check_order(self, request: Request) -> None:
        is_interleaved = any(
            not isinstance(part, str)
            for message in request.messages
            for part in dropwhile(lambda part: not isinstance(part, str), message.content)
        )
        if self._keeps_order is False and is_interleaved:
            raise Unfaithful(
                f"{self._software.name} moves the frames away from their place in the text, so the "
                "model cannot tell which camera each is from. Serve it with "
                f"{self._software.parts_in_order}."
            )

    def _check_videos(self, request: Request) -> None:
        for video in request.videos:
            if lost := self._videos.count_lost(request, video):
                frames, seconds = len(video.frames), video.seconds[-1] - video.seconds[0]
                raise Unfaithful(
                    f"The server keeps only about {frames - lost:,} of a video's {frames:,} frames "
                    f"over {seconds:.3g} s. Serve the model with {self._software.whole_videos}, "
                    f"{_SEND_IMAGES}."
                )

    def _check_images(self, request: Request, tokens: int) -> None:
        if lost := self._images.count_lost(request, tokens):
            images = len(request.images)
            self._fitting = max(0, images - lost)
            raise Unfaithful(
                f"The server dropped frames: it counted {tokens:,} prompt tokens, enough for about "
                f"{self._fitting:,} of the {images:,} images and their text. Serve the model with "
                f"{self._software.longer_context}. {SHRINK} otherwise."
            )

    def _count_fitting(self, request: Request, costs: Mapping[Size, float]) -> int | None:
        context, sizes = self._software.context_tokens, image_sizes(request)
        if not (context and (visual := sum(costs.get(size, 0) for size in sizes))):
            return None
        text = count_text_bytes(request) / 3
        if not request.videos:
            with suppress(TooLarge):
                text = self._images.predict_tokens(request) - visual
        room = context - text - (request.generation.max_tokens or 0)
        return max(0, int(room * len(sizes) / visual))


def count_prompt(usage: Usage) -> int:
    """Return the whole prompt's tokens. A count below the cached tokens has left them out."""
    return usage.input_tokens + usage.cached_tokens * (usage.cached_tokens > usage.input_tokens > 0)
