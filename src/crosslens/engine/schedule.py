"""Which question goes next, so that the model works on each video's frames once."""

import math
import threading
from collections import defaultdict, deque
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from itertools import takewhile
from typing import Generic, TypeVar

from crosslens.core import Prompt, Question, QuestionError, Span, Video
from crosslens.core.memo import Memo

Item = TypeVar("Item")
Use = tuple[Video, tuple[Span, ...], int]

_WORTH_ANOTHER_SLOT = 32
_ROOM_BYTES = 300_000_000
_FIRST_ADMITTED = 16


def list_uses(question: Question) -> list[Use]:
    """Questions that have a use in common are likely to be shown the same frames of that view."""
    return [(v.video, v.spans, len(question.views)) for v in question.views if not v.hidden]


class Schedule(Generic[Item]):
    """Hands out items in their order, but holds back one whose frames the model is still reading.

    The first question on a video goes alone, and its siblings as soon as it has answered, ahead of
    all new work, while the cache still holds the frames. Other videos fill the server meanwhile.
    Where a cache belongs to one of the server's slots, siblings also follow each other `in_turn`.
    """

    def __init__(
        self, items: Iterable[Item], uses_of: Callable[[Item], Sequence[Hashable]], in_turn: bool
    ) -> None:
        self._items, self._uses_of, self._in_turn = iter(items), uses_of, in_turn
        self._seen: set[Hashable] = set()
        self._waiting: dict[Hashable, deque[Item]] = {}
        """For each use that is being read now, the items that wait for it."""
        self._reading: dict[int, list[Hashable]] = {}
        self._released: deque[Item] = deque()
        self._postponed: list[Item] = []
        self._drawn, self._allowed = 0, math.inf
        self._next = next(self._items, None)
        self._is_halted = False
        self._changed = threading.Condition()

    def __iter__(self) -> Iterator[Item]:
        """Yield each item when it may go. Every one has to be passed to `finish`."""
        while True:
            with self._changed:
                while (item := self._take()) is None:
                    if self._is_halted or (self._next is None and not self._reading):
                        return
                    self._changed.wait()
            yield item

    def finish(self, item: Item, again: bool = False) -> None:
        """Free what waits for an item. With `again`, it is handed out once more after the rest."""
        with self._changed:
            self._postponed += [item] * again
            for use in self._reading.pop(id(item)):
                siblings = self._waiting.pop(use)
                if not self._in_turn or len(siblings) >= _WORTH_ANOTHER_SLOT:
                    self._seen.add(use)
                self._released.extendleft(reversed(siblings))
            self._changed.notify_all()

    def allow(self, count: float) -> None:
        """Hand out none but the first `count` items for now."""
        with self._changed:
            self._allowed = count
            self._changed.notify_all()

    def halt(self) -> None:
        """Hand out no more."""
        with self._changed:
            self._is_halted = True
            self._changed.notify_all()

    def _take(self) -> Item | None:
        while not self._is_halted:
            if self._released:
                item = self._released.popleft()
            elif self._next is None or self._drawn >= self._allowed:
                if self._reading or not self._postponed:
                    return None
                self._released += self._postponed
                self._postponed.clear()
                continue
            else:
                item, self._next = self._next, next(self._items, None)
                self._drawn += 1
            new = [use for use in dict.fromkeys(self._uses_of(item)) if use not in self._seen]
            if (busy := next((use for use in new if use in self._waiting), None)) is None:
                self._waiting.update((use, deque()) for use in new)
                self._reading[id(item)] = new
                return item
            self._waiting[busy].append(item)
        return None


class Room:
    """Keeps the frames of the questions under way within a bound, whatever the concurrency."""

    def __init__(self) -> None:
        self._inside = 0
        self._usual_bytes = _ROOM_BYTES / _FIRST_ADMITTED
        self._is_measured = False
        self._changed = threading.Condition()

    @contextmanager
    def enter(self) -> Iterator[None]:
        with self._changed:
            self._changed.wait_for(lambda: self._inside * self._usual_bytes < _ROOM_BYTES)
            self._inside += 1
        try:
            yield
        finally:
            with self._changed:
                self._inside -= 1
                self._changed.notify()

    def weigh(self, size: int) -> None:
        """Learn how many bytes of frames a question holds."""
        with self._changed:
            usual = 0.95 * self._usual_bytes + 0.05 * size if self._is_measured else size
            self._usual_bytes, self._is_measured = usual, True
            self._changed.notify(max(0, int(_ROOM_BYTES / max(usual, 1)) - self._inside))


class SharedPrefixes:
    """Tells how much of a prompt the other questions on the same footage begin with too."""

    def __init__(self, questions: Sequence[Question], plan: Callable[[Question], Prompt]) -> None:
        self._plan = plan
        self._pairs: dict[Hashable, list[Question]] = defaultdict(list)
        self._prompts: Memo[Prompt] = Memo(256)
        for question in questions:
            if not question.fault and len(pair := self._pairs[self._name(question)]) < 2:
                pair.append(question)

    def count(self, question: Question, prompt: Prompt) -> int:
        """Return how many leading parts it has in common with a sibling, if any is a picture."""
        others = [q for q in self._pairs.get(self._name(question), ()) if q.id != question.id]
        if not others or not question.views:
            return 0
        try:
            theirs = self._prompts.get(others[0].id, partial(self._plan, others[0]))
        except QuestionError:
            return 0
        if theirs.system != prompt.system:
            return 0
        pairs = zip(prompt.parts, theirs.parts, strict=False)
        common = [part for part, _ in takewhile(lambda pair: pair[0] == pair[1], pairs)]
        return len(common) if any(not isinstance(part, str) for part in common) else 0

    @staticmethod
    def _name(question: Question) -> Hashable:
        return tuple((view.video.path, view.spans, view.hidden) for view in question.views)
