"""The sample that `--limit` draws."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace

from crosslens.core.errors import InputError
from crosslens.core.protocol import digest
from crosslens.core.question import Question


def parse_limit(limit: object) -> int | str:
    """Return a count, or a share in the form "10%"."""
    text = str(limit).replace(" ", "")
    if re.fullmatch(r"[-+]?\d{1,12}", text):
        if int(text) < 1:
            raise InputError(f"--limit must be at least 1, not {text}.")
        return int(text)
    if re.fullmatch(r"\d*[.,]?\d+%", text) and 0 < _percent(text) <= 100:
        return f"{_percent(text):g}%"
    raise InputError(f"--limit must be a whole number or a share such as 10%, not {limit!r}.")


def count_limit(limit: int | str | None, total: int) -> int | None:
    """Return how many of `total` questions a limit stands for. 100% is no limit."""
    if not isinstance(limit, str):
        return limit
    return max(1, round(total * _percent(limit) / 100)) if _percent(limit) < 100 else None


def draw_sample(questions: Sequence[Question], size: int, seed: int) -> list[Question]:
    """Draw at random, giving each task its share, and at least one question if there is room.

    The draw does not depend on the order of the files, and a larger sample contains a smaller one.
    """
    by_task: dict[str, list[str]] = defaultdict(list)
    for id, task in sorted(((q.id, q.task) for q in questions), key=lambda q: digest(seed, q[0])):
        by_task[task].append(id)
    turns = [
        (rank and (rank + 0.5) / len(ids), digest(seed, id), id)
        for ids in by_task.values()
        for rank, id in enumerate(ids)
    ]
    drawn = {id for *_, id in sorted(turns)[:size]}
    return _weigh_back([question for question in questions if question.id in drawn], questions)


def _weigh_back(sample: list[Question], whole: Sequence[Question]) -> list[Question]:
    """Undo the excess of small tasks, which get a question however few they have.

    Where that can move a pooled score by at most half of its standard error, the questions stay
    equal, so that the score is the plain share of right answers.
    """
    drawn, sizes = Counter(q.task for q in sample), Counter(q.task for q in whole)
    total = sum(sizes[task] for task in drawn)
    due = {task: len(sample) * sizes[task] / total for task in drawn}
    if sum(abs(drawn[task] - due[task]) for task in drawn) <= math.sqrt(len(sample)) / 2:
        return sample
    return [replace(q, stands_for=q.stands_for * due[q.task] / drawn[q.task]) for q in sample]


def _percent(text: str) -> float:
    return float(text.removesuffix("%").replace(",", "."))
