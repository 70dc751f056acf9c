"""Which questions belong together, because they share footage."""

from collections import defaultdict, deque
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence

from crosslens.core.question import Question, Video


def _videos(question: Question) -> list[Video]:
    return [view.video for view in question.views]


def link_questions(
    questions: Sequence[Question], ties: Callable[[Question], Iterable[Hashable]] = _videos
) -> Iterator[list[Question]]:
    """Sets of questions that are connected by shared videos or other ties, listed tie by tie."""
    users: dict[Hashable, list[Question]] = defaultdict(list)
    for question in questions:
        for tie in ties(question):
            users[tie].append(question)
    placed: set[str] = set()
    for first in questions:
        together = []
        waiting = deque([first])
        while waiting:
            question = waiting.popleft()
            if question.id not in placed:
                placed.add(question.id)
                together.append(question)
                for tie in ties(question):
                    waiting += users.pop(tie, ())
        if together:
            yield together
