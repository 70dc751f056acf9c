"""The cheap checks that `run` makes before it sends anything."""

import heapq
import math
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import islice

from crosslens.core import InputError, MediaError, Prompt, Question, QuestionError, Video
from crosslens.core.threads import concurrently
from crosslens.engine.planner import Planner
from crosslens.media.files import missing_files
from crosslens.media.fingerprints import (
    READS_AT_ONCE,
    fingerprint,
    is_partial,
    is_same_content,
    sample_content,
)
from crosslens.media.samplers import Timelines
from crosslens.media.store import FrameStore
from crosslens.models import Provider
from crosslens.runs import Attempt, Job, RunFolder

_MOST_LISTED = 200
_MOST_OPENED = 8
_PROMPTS_READ = 200


def refuse_unsuited(job: Job, model: Provider) -> None:
    """Refuse a kind of input, or a setting, that the model cannot take."""
    model.adjust(job.protocol.generation)
    if job.protocol.input == "video" and not model.takes_video:
        raise InputError(f"{model.spec} takes no video. Leave out --input video to send images.")


def missing_media(job: Job, questions: Sequence[Question]) -> list[str]:
    sound = [question for question in questions if not question.fault]
    videos = dict.fromkeys(video for question in sound for video in question.videos)
    beside = dict.fromkeys(path for q in sound for path in job.benchmark.side_files(q))
    return missing_files(videos) + [str(path) for path in beside if not path.is_file()]


def refuse_missing_media(job: Job, questions: Sequence[Question]) -> None:
    if missing := missing_media(job, questions):
        lines = [f"  {path}" for path in missing[:_MOST_LISTED]]
        if len(missing) > _MOST_LISTED:
            lines.append(f"  and {len(missing) - _MOST_LISTED:,} more, which `check` lists")
        raise InputError(
            f"{len(missing):,} media file(s) are missing:\n" + "\n".join(lines) + "\nPut them in "
            "place, or pass --allow-missing to run the other questions as an incomplete run."
        )


def refuse_changed_media(
    questions: Sequence[Question], attempts: Mapping[str, Attempt], others: Sequence[Question] = ()
) -> None:
    """Refuse to mix new replies with those about a video that has since been replaced.

    `others` may hold other shards' questions. A video that only those show is not read in full.
    """
    mine = {video for question in questions for video in question.videos}
    shown: dict[Video, dict[str, str]] = defaultdict(dict)
    for question in (*questions, *others):
        media = attempts[question.id].media if question.id in attempts else ()
        for video, content in zip(question.videos, media, strict=False):
            shown[video].setdefault(content, question.id)

    def refuse(video: Video) -> None:
        is_old = all(map(is_partial, shown[video]))
        with suppress(MediaError):  # footage may be cleared away once it has been asked about
            now = fingerprint(video) if video in mine and not is_old else sample_content(video)
            for content, id in shown[video].items():
                if not is_same_content(content, now):
                    raise InputError(
                        f"The data differs: {video.path} has changed since question {id} was "
                        "answered in this run. Choose another --out."
                    )
            if is_old and video in due and not store.looks_as_in_format_1(video):
                raise InputError(
                    f"Version 0.1.0 showed another track of {video.path}, or another shape, than "
                    "this one does, and the two are never mixed. Choose another --out."
                )

    unanswered = (q for q in questions if q.id not in attempts or not attempts[q.id].reply)
    due = {video for question in unanswered for video in question.videos}
    with FrameStore() as store:
        list(concurrently(refuse, shown, min(READS_AT_ONCE, len(shown))))


def refuse_changed_prompts(job: Job, folder: RunFolder, answered: Collection[str]) -> None:
    """Words in a benchmark's code are in no digest, so a few prompts are laid out again."""
    if job.protocol.scorer or job.sampler or job.method:  # these may load a model, or call one
        return
    questions = {question.id: question for question in job.questions}
    stored = (shown for shown in islice(folder.prompts, _PROMPTS_READ) if shown.id in answered)
    with FrameStore() as store:
        planner = Planner(job, store)
        for old in {questions[shown.id].task: shown for shown in stored}.values():
            with suppress(QuestionError):  # its footage may have been cleared away
                if _words(old.prompt()) != _words(planner.plan(questions[old.id])):
                    raise InputError(
                        f"{folder.path} holds another run: the prompt of question {old.id} has "
                        "changed since it was answered. Choose another --out."
                    )


def _words(prompt: Prompt) -> object:
    texts = [part if isinstance(part, str) else None for part in prompt.parts]
    return prompt.system, replace(prompt.generation, extra={}), texts


def refuse_too_many_images(
    job: Job, questions: Sequence[Question], timelines: Timelines, most: int
) -> None:
    """Look at the few heaviest questions. Any other that is over the limit fails on its own."""

    def bound(question: Question) -> float:
        frames = job.protocol.frames or math.inf
        views = sum(min(frames, len(view.video.images) or math.inf) for view in question.views)
        return views + job.extra_images(question)

    suspects = [question for question in questions if bound(question) > most]
    heaviest = heapq.nlargest(_MOST_OPENED, suspects, key=bound)
    over = {q.id: n for q in heaviest if (n := _image_count(job, q, timelines)) > most}
    if over:
        id, images = max(over.items(), key=lambda item: item[1])
        raise InputError(
            f"Question {id} needs {images:,} images in one request and the limit is {most:,}. "
            f"Nothing was sent. {frames_advice(job, heaviest, timelines, most)} If your limit is "
            "higher, set --max-images."
        )


def frames_advice(job: Job, questions: Sequence[Question], timelines: Timelines, most: int) -> str:
    """Name the largest `--frames` at which each of the questions has at most `most` images."""

    def too_many(frames: int) -> bool:
        trial = replace(job, protocol=replace(job.protocol, frames=frames))
        return any(_image_count(trial, question, timelines) > most for question in questions)

    room = most - max(map(job.extra_images, questions))
    frames = bisect_left(range(1, room + 1), True, key=too_many)
    if not frames:
        return "No --frames would fit; --sampler stitched puts all views in one image."
    return f"--frames {frames} would fit."


def _image_count(job: Job, question: Question, timelines: Timelines) -> int:
    """Every sampler spends the uniform budget, so this holds for all of them."""
    try:
        counts = [
            len(job.sample(question, position, timelines))
            for position, view in enumerate(question.views)
            if not view.hidden
        ]
    except QuestionError:  # it fails for that reason, and sends nothing
        return 0
    shown = max(counts, default=0) if job.protocol.sampler == "stitched" else sum(counts)
    return shown + job.extra_images(question)
