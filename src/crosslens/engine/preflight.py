"""The cheap checks that `run` makes before it sends anything."""

import heapq
import math
from bisect import bisect_left
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache
from itertools import islice

from crosslens.core import InputError, MediaError, Prompt, Question, QuestionError
from crosslens.engine.planner import Planner
from crosslens.media.files import fingerprint, missing_files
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


def refuse_changed_media(questions: Sequence[Question], attempts: Mapping[str, Attempt]) -> None:
    """Replies about a video that has since been replaced must not be mixed with new ones."""
    fingerprint_once = cache(fingerprint)
    for question in questions:
        attempt = attempts.get(question.id)
        for video, shown in zip(question.videos, attempt.media if attempt else (), strict=False):
            with suppress(MediaError):  # footage may be cleared away once it has been asked about
                if fingerprint_once(video) != shown:
                    raise InputError(
                        f"The data differs: {video.path} has changed since question {question.id} "
                        "was answered in this run. Choose another --out."
                    )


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
    """The largest `--frames` at which each of the questions has at most `most` images."""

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
