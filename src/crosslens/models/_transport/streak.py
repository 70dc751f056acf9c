"""Stopping a run in which every question fails the same way."""

import re
import threading
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager

from crosslens.core import QuestionError, StopError
from crosslens.models.failures import AllTooLarge, TooLarge

# How many must fail alike with no reply in between. Questions on the same videos come together
# and are of one size, so a row of oversized ones says less than a row of other failures.
_AT_THE_START = 16
_AT_THE_START_IF_TOO_LARGE = 32
_AFTER_A_REPLY = 100


class Streak:
    def __init__(self) -> None:
        self._failures: Counter[str] = Counter()
        self._has_worked = False
        self._verdict: tuple[int, QuestionError] | None = None
        self._under_way = 0
        self._closed = False
        self._changed = threading.Condition()

    @contextmanager
    def watching(self) -> Iterator[None]:
        """Surround all the attempts at one question."""
        with self._changed:
            # Refusals come back sooner than replies, so hear out those under way before stopping.
            self._changed.wait_for(lambda: self._closed or not (self._verdict and self._under_way))
            if self._verdict:
                count, last = self._verdict
                message = f"{count} questions in a row failed alike. {last}"
                if isinstance(last, TooLarge):
                    raise AllTooLarge(message, last.fitting_images)
                raise StopError(message)
            self._under_way += 1
        try:
            yield
        except QuestionError as error:
            with self._changed:
                self._count(error)
            raise
        else:
            with self._changed:
                self._has_worked, self._verdict = True, None
                self._failures.clear()
        finally:
            with self._changed:
                self._under_way -= 1
                self._changed.notify_all()

    def close(self) -> None:
        with self._changed:
            self._closed = True
            self._changed.notify_all()

    def _count(self, error: QuestionError) -> None:
        too_large = isinstance(error, TooLarge)
        if self._has_worked and too_large:
            return
        way = re.sub(r"\S*\d\S*", "", str(error))  # without sizes and request ids
        self._failures[way] += 1
        at_the_start = _AT_THE_START_IF_TOO_LARGE if too_large else _AT_THE_START
        if self._failures[way] >= (_AFTER_A_REPLY if self._has_worked else at_the_start):
            self._verdict = self._failures[way], error
