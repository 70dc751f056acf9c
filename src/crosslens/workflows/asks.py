"""`ask`: one question about some videos."""

from collections.abc import Sequence
from contextlib import closing
from pathlib import Path
from typing import Any

from crosslens.benchmarks.table.clocks import Aligner, list_offsets
from crosslens.core import InputError, Question, QuestionError, Video, View
from crosslens.core.errors import join_names
from crosslens.core.options import AskOptions, PathLike, user_path
from crosslens.core.progress import notify
from crosslens.engine import Asker, make_job, missing_media, refuse_unsuited
from crosslens.media.store import FrameStore
from crosslens.media.subtitles import find_beside
from crosslens.models import Gateway, ModelLike, find_provider


def ask(
    videos: PathLike | Sequence[PathLike], question: str, *, model: ModelLike, **options: Any
) -> str:
    """Put one question to a model, with the frames that `run custom` would show. Nothing is stored.

    Args:
        videos: Video files, or folders of recordings or frames. They are shown as Video 1,
            Video 2 and so on.
        question: The question, which is sent as it is.
        model: A spec or a Python object, as for `run`.
        **options: Any field of `AskOptions`, such as `base_url`, `frames` or `method`.

    Returns:
        The text of the reply.
    """
    chosen = AskOptions.parse(options)
    if not question.strip():
        raise InputError("The question is empty.")
    paths = [videos] if isinstance(videos, str | Path) else videos
    views = tuple(
        View(f"Video {n}", Video(str(path), square_pixels=True), subtitles=find_beside(path))
        for n, path in enumerate(map(user_path, paths), 1)
    )
    job = make_job("custom", chosen, {"instruction.open": ""})
    job = job.select(job.protocol, [_make_question(question, views)])
    job = job.with_subtitles() if chosen.subtitles else job
    refuse_unsuited(job, provider := find_provider(model, chosen))
    if missing := missing_media(job, job.questions):
        raise InputError(f"There is no video at {join_names(missing)}.")
    with (
        FrameStore() as store,
        Gateway(chosen).open(provider) as channel,
        closing(Asker(job.with_cues(chosen), store, channel)) as asker,
    ):
        (attempt,) = asker.ask(job.questions, lambda *kept: None)
    if (reply := attempt.reply) is None:
        raise QuestionError(attempt.error)
    if reply.finish != "stop":
        notify(
            "The model refused." if reply.finish == "refused" else "The reply hit the output limit."
        )
    return reply.text or reply.reasoning


def _make_question(text: str, views: tuple[View, ...]) -> Question:
    plain = Question(id="1", task="ask", kind="open", text=text, views=views)
    with FrameStore() as store:
        question = Aligner(store).shift(plain)
    if question.views != plain.views:
        notify(f"By their files' names, the videos start at {list_offsets(question)}.")
    return question
