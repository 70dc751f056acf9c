"""A user's function as the sampler."""

import operator
import threading
from collections.abc import Callable, Iterable, Sequence
from functools import partial

from crosslens.core import CrosslensError, Question, QuestionError, Timeline, View
from crosslens.core.code import describe_failure
from crosslens.core.errors import join_names
from crosslens.core.memo import Memo
from crosslens.media.samplers import Sampling, frame_at, pieces

_REMEMBERED = 100_000


class UserSampler:
    """Calls `select(question, view, timeline, count)`, which returns frame indices.

    It is called once for each view, so that it may be slow or random, and never from two threads.
    """

    def __init__(self, select: Callable[[Question, View, Timeline, int], Iterable[int]]) -> None:
        self._select = select
        self._chosen: Memo[Sequence[int]] = Memo(_REMEMBERED, lambda indices: 1)
        self._calling = threading.Lock()

    def __call__(self, sampling: Sampling, view: int) -> Sequence[int]:
        count = len(sampling.uniform(view))
        key = sampling.question.id, view, count
        return self._chosen.get(key, partial(self._choose, sampling, view, count))

    def _choose(self, sampling: Sampling, position: int, count: int) -> Sequence[int]:
        question = sampling.question.without_key()
        view = question.views[position]
        timeline = sampling.timelines(view.video)
        try:
            with self._calling:
                indices = sorted(map(operator.index, self._select(question, view, timeline, count)))
        except CrosslensError:
            raise
        except Exception as error:
            raise QuestionError(f"The sampler failed. {describe_failure(error)}") from error
        if not 0 < len(indices) <= count:
            raise QuestionError(
                f"The sampler chose {len(indices)} frames of {view.name!r}, and may choose from 1 "
                f"to {count}. Raise --frames for more."
            )
        spans = [(frame_at(timeline, a), frame_at(timeline, b)) for a, b in pieces(view, timeline)]
        for index in indices:
            if not any(first <= index <= last for first, last in spans):
                raise QuestionError(
                    f"The sampler chose frame {index} of {view.name!r}, and the question shows "
                    f"only the frames {join_names(f'{a} to {b}' for a, b in spans)}."
                )
        return indices
