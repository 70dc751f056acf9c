"""What a method works with: a question's frames, and models to ask about them."""

import math
import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from crosslens.core import (
    Answer,
    Content,
    Frame,
    Generation,
    Image,
    Message,
    Part,
    Picture,
    Prompt,
    Question,
    QuestionError,
    Reply,
    Request,
    VideoContent,
)
from crosslens.core.ablations import position_of
from crosslens.core.errors import join_names
from crosslens.core.options import MAX_FRAMES, Names, ServerOptions, as_names
from crosslens.core.values import quote_value
from crosslens.core.wording import join_parts
from crosslens.engine.planner import Planner, override_settings
from crosslens.engine.schedule import SharedPrefixes
from crosslens.media.samplers import frame_at, moments
from crosslens.media.store import FrameStore
from crosslens.models import Call, Channel, ModelLike, Provider
from crosslens.runs import Job, Shown
from crosslens.scoring.credit import answer_in
from crosslens.scoring.readers.text import visible_text

Askable = Content | Sequence[Content | Message] | Request
"""Text, a list of texts and frames, a list of messages, or a whole request."""

OpenModel = Callable[[ModelLike, ServerOptions], Channel]


@dataclass(frozen=True, slots=True)
class ShownCamera:
    """A view that a method may look at, and when, in seconds on the clock that the views share."""

    number: int
    name: str
    spans: Sequence[tuple[float, float]]

    @property
    def start(self) -> float:
        return min(start for start, _ in self.spans)

    @property
    def end(self) -> float:
        return max(end for _, end in self.spans)


class Context:
    """A method's way to the footage and the models, for one question.

    Every call is stored and costed. When a run resumes, the method starts again and each call that
    it repeats gets its stored reply, so a method should ask the same given the same replies.
    """

    def __init__(
        self,
        job: Job,
        question: Question,
        planner: Planner,
        store: FrameStore,
        model: Channel,
        open_model: OpenModel,
        prefixes: SharedPrefixes,
        weigh: Callable[[int], None],
    ) -> None:
        self.protocol = job.protocol
        self.calls: list[Call] = []
        """Those that have been answered so far, in order."""
        self._job, self._question, self._planner, self._store = job, question, planner, store
        self._model, self._open_model, self._prefixes = model, open_model, prefixes
        self._weigh, self._bytes = weigh, 0
        self._pictures: dict[int, tuple[Image, Picture]] = {}
        self._asked: list[tuple[Request, Generation]] = []
        self._requests: list[tuple[Provider, Request]] = []
        self._asking = threading.Lock()
        self._prompts: dict[int | None, Prompt] = {}

    @property
    def cameras(self) -> list[ShownCamera]:
        """The views that may be looked at. An ablation such as `--blind` takes some away."""
        return [
            ShownCamera(number, view.name, self._planner.find_clock(view).spans)
            for number, view in enumerate(self._question.views, 1)
            if not view.hidden
        ]

    def frames(
        self,
        view: int | str = 1,
        start: float | None = None,
        end: float | None = None,
        count: int | None = None,
    ) -> list[Image]:
        """Return evenly spaced frames of one camera, at the protocol's size.

        Only footage that belongs to the question is given, and a view that an ablation hides gives
        none.

        Args:
            view: The camera's number from 1, or its name.
            start: Seconds on the shared clock. By default, where the view begins.
            end: Seconds on the shared clock. By default, where the view ends.
            count: How many frames. By default, the camera's share of `--frames`. A stretch that
                has fewer gives each once.
        """
        views = self._question.views
        position = view - 1 if isinstance(view, int) else position_of(view, self._question)
        if position is None or not 0 <= position < len(views):
            names = join_names(f"{n} ({each.name})" for n, each in enumerate(views, 1))
            raise QuestionError(f"The method asks for the view {view!r}, and there are: {names}.")
        if (shown := views[position]).hidden:
            return []
        if count is None:
            count = len(self._job.sample(self._question, position, self._store.timeline))
        if not 0 <= count <= MAX_FRAMES:
            raise QuestionError(f"A method may take 0 to {MAX_FRAMES:,} frames, not {count:,}.")
        if not count:
            return []
        first, last = -math.inf if start is None else start, math.inf if end is None else end
        whole = (clock := self._planner.find_clock(shown)).spans
        spans = [(max(a, first), min(b, last)) for a, b in whole if max(a, first) <= min(b, last)]
        if not spans:
            raise QuestionError(
                f"The method asks for {first:g} to {last:g} s of {shown.name!r}, which shows only "
                f"{join_names(f'{a:g} to {b:g} s' for a, b in whole)}."
            )
        timeline, render = (
            self._store.timeline(shown.video),
            self._job.benchmark.render(self.protocol),
        )
        indices = (frame_at(timeline, clock.find(at)) for at in moments(spans, count))
        frames = [
            Frame(shown.video, index, float(timeline.seconds[index]), render, shown.name)
            for index in dict.fromkeys(indices)
        ]
        return [part for part in self._render(frames) if isinstance(part, Image)]

    def request(self, frames: int | None = None) -> Request:
        """Return the benchmark's own request for the question, with its frames and instruction.

        Args:
            frames: A frame budget in the place of the protocol's.
        """
        prompt = self._plan(frames)
        contents, arrange = self._render(prompt.parts), self._planner.arrange
        common = len(contents)  # every vote repeats all of it
        if self.protocol.samples == 1:
            common = 0 if self._job.method else self._prefixes.count(self._question, prompt)
        affinity, shared = self._question.cluster, len(arrange(contents[:common]))
        return Request(arrange(contents), prompt.system, prompt.generation, affinity, shared=shared)

    def count_frames(self, frames: int | None = None) -> int:
        """Return how many images `request` would hold, without decoding any.

        Args:
            frames: The frame budget, if it is not the run's.
        """
        return len(self._plan(frames).pictures)

    def ask(
        self,
        content: Askable,
        *,
        model: ModelLike = None,
        base_url: Names | None = None,
        api_key_env: str | None = None,
        system: str | None = None,
        **settings: Any,
    ) -> Reply:
        """Ask a model once. Asking the same again draws another sample.

        Args:
            content: Text, a list of texts and frames, a list of `Message`s, or a `Request`.
            model: A second model, as a spec or a Python object. By default, the one under test.
            base_url: The second model's server, if it is not that of the one under test.
            api_key_env: The variable that holds the second model's key.
            system: A system line.
            **settings: Fields of `Generation`, such as `max_tokens`, in the place of the run's.
        """
        request = content if isinstance(content, Request) else self._make_request(content)
        if system or settings:
            generation = override_settings(request.generation, Generation(**settings))
            request = replace(request, system=system or request.system, generation=generation)
        channel = self._model
        if model is not None:
            server = ServerOptions(base_url=as_names(base_url), api_key_env=api_key_env)
            channel = self._open_model(model, server)
        with self._asking:
            sample = self._requests.count((channel.provider, request))
            self._requests.append((channel.provider, request))
        sent = channel.provider.adjust(request.generation)
        try:
            self.calls.append(call := channel.about(self._question.id).call(request, sample))
            sent = call.generation
        finally:  # what a failed question showed may explain why it failed
            if model is None:
                self._asked.append((request, sent))
        assert call.reply is not None
        return call.reply

    def chat(self, **options: Any) -> "Chat":
        """Begin a conversation.

        Args:
            **options: Those of `ask`. They hold for every turn.
        """
        return Chat(partial(self.ask, **options))

    def read(self, reply: Reply | str) -> Answer | None:
        """Return the answer that the scorer would read in a reply, or None.

        Args:
            reply: What a model said.
        """
        return answer_in(self._question, reply)

    def describe_shown(self) -> Shown | None:
        """Return what the model under test was shown, with each turn once."""
        if not self._asked:
            return None
        turns = [m for request, _ in self._asked for m in request.messages if m.role == "user"]
        parts: list[Part] = []
        for turn in (turn for at, turn in enumerate(turns) if turn not in turns[:at]):
            parts += ["\n\n"] * bool(parts) + [p for c in turn.content for p in self._refer_to(c)]
        request, sent = self._asked[-1]
        return Shown.of(
            self._question.id, Prompt(join_parts(parts), request.system, request.generation), sent
        )

    def _plan(self, frames: int | None = None) -> Prompt:
        # In Python 3.11 a `cached_property` would make the threads of all questions take turns.
        if frames not in self._prompts:
            planner = self._planner if frames is None else self._planner.with_frames(frames)
            self._prompts[frames] = planner.plan(self._question)
        return self._prompts[frames]

    def _make_request(self, content: Content | Sequence[Content | Message]) -> Request:
        items = [content] if isinstance(content, Content) else list(content)
        messages = [item for item in items if isinstance(item, Message)]
        parts = [item for item in items if isinstance(item, Content)]
        if len(items) not in (len(messages), len(parts)) or not items:
            raise QuestionError(
                "context.ask takes a flat list of texts and frames, such as [*frames, text], or "
                "one of messages. It was given "
                f"{quote_value([type(item).__name__ for item in items])}."
            )
        generation, affinity = self._plan().generation, self._question.cluster
        return Request(parts or None, None, generation, affinity, messages=messages)

    def _render(self, parts: Sequence[Part]) -> list[Content]:
        contents = self._planner.render(self._question, parts)
        for part, content in zip(parts, contents, strict=True):
            if not isinstance(part, str) and isinstance(content, Image):
                self._pictures[id(content)] = content, part  # holding it keeps its id its own
        self._bytes += sum(len(each.data) for each in contents if isinstance(each, Image))
        self._weigh(self._bytes)
        return contents

    def _refer_to(self, content: Content) -> list[Part]:
        match content:
            case str():
                return [content]
            case Image():
                known = self._pictures.get(id(content))
                return [known[1] if known else "[an image that the method made]"]
            case VideoContent():
                return [part for frame in content.frames for part in self._refer_to(frame)]


class Chat:
    """A conversation, in which the model sees all the earlier turns."""

    def __init__(self, ask: Callable[[Askable], Reply]) -> None:
        self.messages: list[Message] = []
        self._ask = ask
        self._opening: Request | None = None

    def ask(self, content: Content | Sequence[Content] | Request) -> Reply:
        """Add the user's turn and return the model's. A `Request` also brings its settings."""
        if isinstance(content, Request):
            self._opening, turns = content, list(content.messages)
        else:
            parts = (content,) if isinstance(content, Content) else tuple(content)
            turns = [Message("user", parts)]
        messages = [*self.messages, *turns]
        reply = self._ask(
            replace(self._opening, messages=tuple(messages)) if self._opening else messages
        )
        self.messages = [*messages, Message("assistant", (visible_text(reply.text) or "...",))]
        return reply
