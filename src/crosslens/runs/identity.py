"""Whether two questions, or two showings of a video, are the same."""

import os
from collections.abc import Mapping, Sequence
from typing import Any

import orjson

from crosslens.core import Question, Video
from crosslens.core.errors import join_names
from crosslens.media.fingerprints import is_same_content
from crosslens.runs.records import Attempt


def describe_question(question: Question) -> dict[str, Any]:
    """Return all of a question that can reach the model, wherever its files lie."""
    return {
        "id": question.id,
        "task": question.task,
        "kind": question.kind,
        "text": question.text,
        "options": question.options,
        "videos": [
            (view.name, _names(view.video), view.spans, view.offset_seconds)
            for view in question.views
        ],
        "images": [_names(image) for image in question.references],
        "details": question.details,
    }


def describe_key(question: Question) -> tuple[Any, ...]:
    return question.answer, question.rubric


def _names(video: Video) -> tuple[Any, ...]:
    names = [os.path.basename(path) for path in video.paths]
    # Stored digests hold no track for the first.
    return (names, video.fps) if video.track == 1 else (names, video.fps, video.track)


def find_change(
    stored: Sequence[Question], loaded: Sequence[Question], keys_may_change: bool
) -> str | None:
    """Say how the questions differ. A key may always arrive where it had been withheld."""
    before = {question.id: question for question in stored}
    if added := [question.id for question in loaded if question.id not in before]:
        return f"it has new questions ({join_names(added, 3)})"
    if gone := before.keys() - {question.id for question in loaded}:
        return f"it lacks questions ({join_names(sorted(gone), 3)})"
    for question in loaded:
        old = before[question.id]
        for (name, was), now in zip(
            describe_question(old).items(), describe_question(question).values(), strict=True
        ):
            if not _same(was, now):
                return f"the {name} of question {question.id} changed"
        if not (
            keys_may_change
            or old.answer is None
            or _same(describe_key(old), describe_key(question))
        ):
            return (
                f"the answer of question {question.id} changed (`crosslens score RUN --data PATH` "
                "scores the stored replies against corrected answers)"
            )
    return None


def reject_mixed(
    questions: Sequence[Question], attempts: Mapping[str, Attempt]
) -> dict[str, Attempt]:
    """Return the attempts, with a failure in the place of each that saw a video in another state.

    Processes that share a run cannot see what the others are showing, so it is settled here.
    """
    first: dict[Video, tuple[str, str]] = {}
    kept = dict(attempts)
    for question in questions:
        media = attempts[question.id].media if question.id in attempts else ()
        for video, shown in zip(question.videos, media, strict=False):
            id, content = first.setdefault(video, (question.id, shown))
            if not is_same_content(content, shown):
                error = f"{video.path} was not the same file as for question {id}."
                kept[question.id] = Attempt(question.id, error=f"{error} Choose another --out.")
    return kept


def _same(stored: object, loaded: object) -> bool:
    """Compare as JSON, where a tuple is a list and 3 is 3.0."""
    return bool(orjson.loads(orjson.dumps(stored)) == orjson.loads(orjson.dumps(loaded)))
