"""The sample that `--limit` draws."""

from collections import defaultdict
from collections.abc import Sequence

from crosslens.core.protocol import digest
from crosslens.core.question import Question


def draw_sample(questions: Sequence[Question], size: int, seed: int) -> list[Question]:
    """A random sample in which each task has its share, and at least one question if there is room.

    It does not depend on the order of the files, and a larger sample contains a smaller one.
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
    return [question for question in questions if question.id in drawn]
