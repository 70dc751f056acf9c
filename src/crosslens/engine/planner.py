"""From a question to its prompt, and from there to bytes. Each video is decoded once."""

import copy
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import fields, replace
from functools import cache, partial

from crosslens.core import (
    Clip,
    Content,
    Footage,
    Frame,
    Generation,
    Grid,
    Image,
    InputError,
    Part,
    Prompt,
    Question,
    QuestionError,
    Request,
    Video,
    VideoContent,
    View,
)
from crosslens.core.wording import join_parts
from crosslens.engine.clock import Clock
from crosslens.engine.user_sampler import UserSampler
from crosslens.media.samplers import SAMPLERS, Sampler, Sampling, Timelines
from crosslens.media.store import FrameStore
from crosslens.media.subtitles import lines_in_view
from crosslens.runs import Job

Upcoming = tuple[Question, Callable[[], None]]
"""A question, and a call that waits for its frames."""

_THINKING_TOKENS = 4096


class Planner:
    """Evaluation, the preflight and training all get their prompts here."""

    def __init__(self, job: Job, store: FrameStore) -> None:
        self._job = job
        self._store = store
        self._sampler = _choose_sampler(job, store)
        self._render = job.benchmark.render(job.protocol)

    def plan(self, question: Question) -> Prompt:
        """Lay out the prompt, with frames by reference. It takes timelines, but no pixels."""
        if question.fault:
            raise QuestionError(question.fault)
        job, footage = self._job, self._footage(question)
        prompt = job.benchmark.prompt(question, footage, job.wording)
        if not isinstance(prompt, Prompt):
            raise InputError(f"{job.benchmark.card.title}'s `prompt` must return a Prompt.")
        due = len(footage.grids) or sum(len(clip.frames) for clip in footage.clips)
        if len(prompt.pictures) < due:
            raise InputError(
                f"The prompt for {question.id} leaves out its frames. Put {{frames}} back in "
                "the template, or use --blind to ask without them."
            )
        if question.copy_of:
            self._refuse_fixed_options(question, footage, prompt)
        parts = [self._context(question), *self._cues(question), *prompt.parts]
        generation = prompt.generation
        if job.protocol.think:
            parts += job.wording.fill("think")
            tokens = generation.max_tokens and max(generation.max_tokens, _THINKING_TOKENS)
            generation = replace(generation, max_tokens=tokens)
        generation = override_settings(generation, job.protocol.generation)
        return Prompt(join_parts(parts), prompt.system, generation)

    def request(self, question: Question, prompt: Prompt) -> Request:
        """Return the bytes to send, from the cache where it has them."""
        parts = self.arrange(self.render(question, prompt.parts))
        return Request(parts, prompt.system, prompt.generation, affinity=question.cluster)

    def render(self, question: Question, parts: Sequence[Part]) -> list[Content]:
        """Put its bytes in the place of each picture, labelled with its view and its time."""
        views = {view.name: view for view in question.views}
        clock_of = cache(lambda name: self.find_clock(views[name]))

        def label(part: Part, content: Content) -> Content:
            if isinstance(part, str) or not isinstance(content, Image):
                return content
            frame = part if isinstance(part, Frame) else part.cells[0]
            if frame.view not in views:  # a reference image
                return content
            name = frame.view if isinstance(part, Frame) else ", ".join(part.labels)
            return content.label(name, clock_of(frame.view).tell(frame.seconds))

        return list(map(label, parts, self._store.rendered(parts)))

    def find_clock(self, view: View) -> Clock:
        return Clock.of(self._job, view, self._store.timeline(view.video))

    def arrange(self, contents: Sequence[Content]) -> Sequence[Content]:
        """Under `--input video`, join each view's frames into a video where its first one stood."""
        if self._job.protocol.input != "video":
            return contents
        views: dict[str, dict[float | None, Image]] = defaultdict(dict)
        arranged: list[Content | dict[float | None, Image]] = []
        for content in contents:
            if isinstance(content, Image) and content.view:
                arranged += [] if content.view in views else [views[content.view]]
                views[content.view][content.seconds] = content  # a video has a moment once
            elif isinstance(content, str) and arranged and isinstance(arranged[-1], str):
                arranged[-1] += content
            else:
                arranged.append(content)
        return [VideoContent(tuple(a.values())) if isinstance(a, dict) else a for a in arranged]

    def with_frames(self, frames: int) -> "Planner":
        """Return a planner for the same job under another frame budget."""
        other = copy.copy(self)
        other._job = replace(self._job, protocol=replace(self._job.protocol, frames=frames))
        return other

    @contextmanager
    def decoding_ahead(
        self, questions: Sequence[Question], decodes: bool = True
    ) -> Iterator[Iterator[Upcoming]]:
        """Yield the questions in order, with their frames on the way.

        Videos are decoded in order of first use, for all of their questions in one pass, and
        only a few ahead of the last question drawn. Frames wait on disk, not in memory.
        """
        uses: dict[Video, list[tuple[Question, int]]] = defaultdict(list)
        for question in questions:
            for position, view in enumerate(question.views):
                if decodes and not view.hidden and not question.fault:
                    uses[view.video].append((question, position))
        videos = list(uses)
        rank = {video: position for position, video in enumerate(videos)}
        decoded: list[Future[None]] = []
        pool = ThreadPoolExecutor(self._store.workers + 1)

        def wait(needed: list[int]) -> None:
            for position in needed:
                decoded[position].result()

        def upcoming() -> Iterator[Upcoming]:
            for question in questions:
                needed = [rank[video] for video in question.videos if video in rank]
                reach = max(needed, default=0) + 16 + 4 * self._store.workers
                for video in videos[len(decoded) : reach]:
                    decoded.append(pool.submit(self._decode, video, uses[video]))
                yield question, partial(wait, needed)

        try:
            yield upcoming()
        finally:
            pool.shutdown(wait=False, cancel_futures=True)

    def _decode(self, video: Video, uses: Sequence[tuple[Question, int]]) -> None:
        self._store.timeline(video)
        wanted: set[int] = set()
        timelines = cache(self._store.timeline)
        for question, view in uses:
            with suppress(QuestionError):  # it is raised again for that question alone
                wanted.update(self._indices(question, view, timelines))
        self._store.prepare(video, wanted, self._render)

    def _indices(self, question: Question, view: int, timelines: Timelines) -> Sequence[int]:
        uniform = partial(self._job.sample, question, timelines=timelines)
        return self._sampler(Sampling(question, timelines, uniform), view)

    def _footage(self, question: Question) -> Footage:
        clips = []
        timelines = cache(self._store.timeline)  # each look-up asks the disk whether it changed
        for position, view in enumerate(question.views):
            if not view.hidden:
                timeline = timelines(view.video)
                frames = tuple(
                    Frame(
                        view.video, index, float(timeline.seconds[index]), self._render, view.name
                    )
                    for index in self._indices(question, position, timelines)
                )
                lines = lines_in_view(self._job.subtitles.get(view.subtitles, ()), view, timeline)
                clips.append(Clip(view, timeline, frames, lines))
        grids: tuple[Grid, ...] = ()
        if self._job.protocol.sampler == "stitched":
            labels = tuple(clip.view.name for clip in clips)
            moments = zip(*(clip.frames for clip in clips), strict=True)
            grids = tuple(Grid(cells, labels) for cells in moments)
        references = tuple(Frame(image, 0, 0.0, self._render) for image in question.references)
        protocol = self._job.protocol
        return Footage(tuple(clips), grids, references, protocol.input == "video", protocol.blind)

    def _refuse_fixed_options(self, question: Question, footage: Footage, prompt: Prompt) -> None:
        """A rotated key would be false under a prompt that does not follow the options."""
        job = self._job
        other = replace(question, options=(*question.options[1:], question.options[0]))
        if other != question and job.benchmark.prompt(other, footage, job.wording) == prompt:
            raise InputError(
                f"The prompt for {question.copy_of} does not lay out the question's options, so "
                "they cannot be rotated. Put {options} in the template, or leave out --rotate."
            )

    def _cues(self, question: Question) -> Sequence[Part]:
        if self._job.protocol.cues is None:
            return ()
        top, side = self._job.cues[question.copy_of or question.id].renders()
        return self._job.wording.fill(
            "cues", top=[Frame(top, 0, 0.0, self._render)], side=[Frame(side, 0, 0.0, self._render)]
        )

    def _context(self, question: Question) -> str:
        wording = self._job.wording
        scopes = dict.fromkeys(["all", question.tags.get("domain"), question.task])
        names = [name for scope in scopes if (name := f"context.{scope}") in wording.templates]
        return "".join(f"{text}\n\n" for name in names if (text := wording.text(name).strip()))


def _choose_sampler(job: Job, store: FrameStore) -> Sampler:
    if job.sampler is not None:
        return UserSampler(job.sampler)
    if job.protocol.scorer is None:
        return SAMPLERS[job.protocol.sampler]
    from crosslens.engine.keyframes import Keyframes

    return Keyframes(job.protocol.scorer, store)


def override_settings(own: Generation, overrides: Generation) -> Generation:
    given = {item.name: getattr(overrides, item.name) for item in fields(overrides)}
    given["extra"] = {**own.extra, **overrides.extra}
    return replace(own, **{name: value for name, value in given.items() if value is not None})
