"""What a job would send, found by planning every request and rendering a few frames."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TypeVar

from crosslens.core import Frame, Picture, Prompt, Question, QuestionError, Render, Video
from crosslens.core.content import frames_in, grid_shape
from crosslens.core.progress import progress
from crosslens.core.threads import concurrently
from crosslens.engine.planner import Planner
from crosslens.media.store import FrameStore
from crosslens.models import Size, wire_bytes
from crosslens.runs import Job

_SAMPLED_QUESTIONS = 24
_SAMPLED_PICTURES = 4
_SPARE_SECONDS = 2

Item = TypeVar("Item")


@dataclass(frozen=True, slots=True)
class Outline:
    """One request, without its pixels."""

    question: Question
    text_bytes: int
    sizes: Mapping[Size, int]
    """How many images there are of each width and height."""
    max_tokens: int | None
    image_detail: str | None

    @property
    def images(self) -> int:
        return sum(self.sizes.values())

    @property
    def pixels(self) -> int:
        return sum(width * height * count for (width, height), count in self.sizes.items())


@dataclass(frozen=True, slots=True)
class Forecast:
    outlines: Sequence[Outline]
    errors: Mapping[str, QuestionError]
    """By question id, for those that could not be planned."""
    bytes_per_pixel: float
    cache_bytes: int
    overlong: Sequence[str]
    """The ids of those with a span that ends well after its video."""

    def sent_bytes(self, outline: Outline) -> int:
        image_bytes = round(outline.pixels * self.bytes_per_pixel)
        return wire_bytes(image_bytes, outline.text_bytes, outline.images)


def forecast(job: Job, questions: Sequence[Question], store: FrameStore, decode: bool) -> Forecast:
    """With `decode`, every frame goes into the cache, which shows damage inside a video too."""
    planner = Planner(job, store)

    def planned(question: Question) -> tuple[Question, Prompt | QuestionError]:
        try:
            return question, planner.plan(question)
        except QuestionError as error:
            return question, error

    outlines, errors = [], {}
    cached: dict[tuple[Video, Render], set[int]] = defaultdict(set)
    with progress("Planning", len(questions)) as advance:
        for question, prompt in concurrently(planned, questions, store.workers + 1):
            advance(failed=isinstance(prompt, QuestionError))
            if isinstance(prompt, QuestionError):
                errors[question.id] = prompt
                continue
            outlines.append(_outline(question, prompt, store))
            for frame in frames_in(*prompt.pictures):
                cached[frame.video, frame.render].add(frame.index)
    order = {question.id: position for position, question in enumerate(questions)}
    outlines.sort(key=lambda outline: order[outline.question.id])
    if decode:
        errors |= _decode_errors(planner, [outline.question for outline in outlines])
    sample = _spread([outline.question for outline in outlines], _SAMPLED_QUESTIONS)
    sent = pixels = 0
    for question in sample:
        pictures = _spread(planner.plan(question).pictures, _SAMPLED_PICTURES)
        try:
            sent += sum(len(image.data) for image in store.images(pictures))
            pixels += sum(math.prod(_size(picture, store)) for picture in pictures)
        except QuestionError as error:
            errors[question.id] = error
    density = sent / max(pixels, 1)
    stored = sum(_cached_pixels(*source, store) * len(kept) for source, kept in cached.items())
    if job.protocol.sampler == "stitched":
        stored += sum(outline.pixels for outline in outlines)
    overlong = [each.question.id for each in outlines if _is_overlong(each.question, store)]
    return Forecast(outlines, errors, density, round(stored * density), overlong)


def _is_overlong(question: Question, store: FrameStore) -> bool:
    return any(
        (span.stop_seconds or 0) > store.timeline(view.video).duration_seconds + _SPARE_SECONDS
        for view in question.views
        if not view.hidden
        for span in view.spans
    )


def _decode_errors(planner: Planner, questions: Sequence[Question]) -> dict[str, QuestionError]:
    errors = {}
    with (
        planner.decoding_ahead(questions) as upcoming,
        progress("Decoding", len(questions)) as advance,
    ):
        for question, wait in upcoming:
            try:
                wait()
                planner.request(question, planner.plan(question))
            except QuestionError as error:
                errors[question.id] = error
            advance(failed=question.id in errors)
    return errors


def _outline(question: Question, prompt: Prompt, store: FrameStore) -> Outline:
    text = (prompt.system or "") + "".join(part for part in prompt.parts if isinstance(part, str))
    sizes: dict[Size, int] = defaultdict(int)
    known: dict[str, Size] = {}
    for picture in prompt.pictures:
        source = picture.video.path if isinstance(picture, Frame) else ""
        if source not in known:
            known[source] = _size(picture, store)
        sizes[known[source]] += 1
    generation = prompt.generation
    return Outline(
        question, len(text.encode()), sizes, generation.max_tokens, generation.image_detail
    )


def _size(picture: Picture, store: FrameStore) -> Size:
    if isinstance(picture, Frame):
        timeline = store.timeline(picture.video)
        return picture.render.size(timeline.width, timeline.height)
    widths, heights = zip(*(_size(cell, store) for cell in picture.cells), strict=True)
    rows, columns = grid_shape(len(picture.cells))
    return columns * max(widths), rows * max(heights)


def _cached_pixels(video: Video, render: Render, store: FrameStore) -> int:
    """Of one frame. Images that are sent as stored take no room."""
    timeline = store.timeline(video)
    size = render.size(timeline.width, timeline.height)
    as_stored = render.keep_stored and video.images and size == (timeline.width, timeline.height)
    return 0 if as_stored else math.prod(size)


def _spread(items: Sequence[Item], most: int) -> list[Item]:
    return list(items[:: max(1, math.ceil(len(items) / most))])
