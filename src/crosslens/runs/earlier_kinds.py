"""A run of 0.1.0 goes on with its questions as it began them.

That version took a key such as `Yes`, `0:42` or `four` for free text, and any whole number for a
count. Nor did it read times in files' names. Asking the remaining questions in another way would
mix two prompts in one score.
"""

from collections.abc import Sequence
from dataclasses import replace

from crosslens.benchmarks.table.keys import KeyReader, name_unit
from crosslens.core import InputError, Question
from crosslens.core.files import Row
from crosslens.runs.identity import find_change
from crosslens.runs.job import Job


def keep_earlier_kinds(job: Job, stored: Job) -> Job:
    """Return the job with the stored kind and clock wherever the same row is now read otherwise."""
    before = {question.id: question for question in stored.questions}

    def keep(questions: Sequence[Question]) -> list[Question]:
        return [
            _keep_kind(was, _keep_clock(was, now)) if (was := before.get(now.id)) else now
            for now in questions
        ]

    kept = replace(job, questions=keep(job.questions), pool=keep(job.pool))
    is_untouched = kept.questions == list(job.questions)
    if is_untouched or find_change(stored.questions, kept.questions, keys_may_change=False):
        return kept
    return replace(kept, protocol=replace(job.protocol, data=stored.protocol.data))


def _keep_clock(was: Question, now: Question) -> Question:
    """Take out what the files' names added. Offsets that a row now states are a real change."""
    added = now.details.keys() - was.details.keys()
    if "is_timed" in added:
        now = replace(now, text=now.text.rpartition(" (")[0], details=was.details)
    if "is_aligned" in added:
        views = tuple(replace(view, offset_seconds=0.0) for view in now.views)
        now = replace(now, views=views, details=was.details)
    return now


def _keep_kind(was: Question, now: Question) -> Question:
    if not _is_read_anew(was, now):
        return now
    text = was.text if now.text == name_unit(was.text, was.answer) else now.text
    return replace(
        now, kind=was.kind, task=was.task, text=text, answer=was.answer, rubric=was.rubric
    )


def _is_read_anew(was: Question, now: Question) -> bool:
    later = {"yes_no", "moment", "number", "count"} - {was.kind}
    if was.kind not in ("open", "count") or now.kind not in later:
        return False
    try:
        _, key = KeyReader(Row({"answer": was.answer}, was.id), ()).read([now.kind])
    except InputError:
        return False
    return key == now.answer
