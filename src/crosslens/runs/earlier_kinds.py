"""A run of 0.1.0 goes on with the kinds that it began with.

That version took a key such as `Yes`, `0:42` or `four` for free text, and any whole number for a
count. Asking the remaining questions as another kind would mix two prompts in one score.
"""

from collections.abc import Sequence
from dataclasses import replace

from crosslens.benchmarks.table.keys import KeyReader
from crosslens.core import InputError, Question
from crosslens.core.files import Row
from crosslens.runs.identity import find_change
from crosslens.runs.job import Job


def keep_earlier_kinds(job: Job, stored: Job) -> Job:
    """Return the job with the stored kind wherever the same key is now read as another."""
    before = {question.id: question for question in stored.questions}

    def keep(questions: Sequence[Question]) -> list[Question]:
        return [
            replace(now, kind=was.kind, task=was.task, answer=was.answer, rubric=was.rubric)
            if (was := before.get(now.id)) and _is_read_anew(was, now)
            else now
            for now in questions
        ]

    kept = replace(job, questions=keep(job.questions), pool=keep(job.pool))
    is_untouched = kept.questions == list(job.questions)
    if is_untouched or find_change(stored.questions, kept.questions, keys_may_change=False):
        return kept
    return replace(kept, protocol=replace(job.protocol, data=stored.protocol.data))


def _is_read_anew(was: Question, now: Question) -> bool:
    later = {"yes_no", "moment", "number", "count"} - {was.kind}
    if was.kind not in ("open", "count") or now.kind not in later:
        return False
    try:
        _, key = KeyReader(Row({"answer": was.answer}, was.id), ()).read([now.kind])
    except InputError:
        return False
    return key == now.answer
