"""Put questions to a model, with decoding running ahead of the requests."""

import threading
from collections.abc import Callable, Generator, Sequence
from functools import cache
from itertools import takewhile

from crosslens.core import Model, Prompt, Question, QuestionError, StopError
from crosslens.core.threads import concurrently
from crosslens.engine.planner import Planner
from crosslens.engine.preflight import frames_advice
from crosslens.media.files import fingerprint
from crosslens.media.store import FrameStore
from crosslens.runs import Attempt, Job, Shown

Keep = Callable[[Attempt, Shown | None], None]


class Asker:
    def __init__(self, job: Job, store: FrameStore, model: Model, concurrency: int) -> None:
        self._job = job
        self._store = store
        self._model = model
        self._concurrency = concurrency
        self._planner = Planner(job, store)
        self._fingerprint = cache(fingerprint)
        self._halted = threading.Event()

    def ask(self, questions: Sequence[Question], keep: Keep) -> Generator[Attempt, None, None]:
        """Yield each attempt once the thread that made it has passed it to `keep`."""

        def attempt(upcoming: tuple[Question, Callable[[], Prompt]]) -> Attempt:
            outcome, shown = self._attempt(*upcoming)
            keep(outcome, shown)
            return outcome

        with self._planner.decoding_ahead(questions) as upcoming:
            wanted = takewhile(lambda _: not self._halted.is_set(), upcoming)
            yield from concurrently(attempt, wanted, min(self._concurrency, len(questions)))

    def halt(self) -> None:
        """Start no more questions, but let those under way finish."""
        self._halted.set()

    def _attempt(
        self, question: Question, ready: Callable[[], Prompt]
    ) -> tuple[Attempt, Shown | None]:
        shown = None
        try:
            prompt = ready()
            shown = Shown.of(question.id, prompt)
            media = tuple(map(self._fingerprint, question.videos))
            reply = self._model.reply(self._planner.request(question, prompt))
        except QuestionError as error:
            return Attempt(question.id, error=self._explained(error, question)), shown
        except StopError as error:
            raise StopError(self._explained(error, question)) from error
        return Attempt(question.id, reply, media=media), shown

    def _explained(self, error: Exception, question: Question) -> str:
        if (fitting := getattr(error, "fitting_images", None)) is None:
            return str(error)
        return f"{error} {frames_advice(self._job, [question], self._store.timeline, fitting)}"
