"""The training questions as requests: those that evaluation would send, from the same cache."""

from collections.abc import Sequence

from crosslens.core import InputError, Prompt, Question, QuestionError, Request, digest
from crosslens.core.errors import join_names
from crosslens.core.progress import notify, progress
from crosslens.engine import Planner
from crosslens.media.store import FrameStore
from crosslens.runs import Job


class Lessons:
    """Making one decodes each video once. The frames then wait on disk until a step needs them."""

    def __init__(self, job: Job, store: FrameStore, allow_missing: bool = False) -> None:
        self.job = job
        self._planner = Planner(job, store)
        self._planned: dict[str, tuple[Question, Prompt]] = {}
        self.openings: dict[str, str] = {}
        """For each question, a name that it shares with those whose prompts open alike."""
        problems = []
        with (
            self._planner.decoding_ahead(job.questions) as upcoming,
            progress("Preparing frames", len(job.questions)) as advance,
        ):
            for question, wait in upcoming:
                try:
                    wait()
                    prompt = self._planner.plan(question)
                    request = self._planner.request(question, prompt)  # which finds damaged frames
                    self.openings[question.id] = _name_opening(request) or question.id
                    self._planned[question.id] = question, prompt
                except QuestionError as error:
                    problems.append(f"{question.id} ({error})")
                advance(failed=question.id not in self._planned)
        if problems:
            cause = (
                f"{len(problems):,} training questions cannot be shown: {join_names(problems, 3)}."
            )
            if not (allow_missing and self._planned):
                raise InputError(f"{cause} Fix them, or pass --allow-missing to leave them out.")
            notify(cause)

    @property
    def ids(self) -> Sequence[str]:
        return list(self._planned)

    def question(self, id: str) -> Question:
        return self._planned[id][0]

    def request(self, id: str) -> Request:
        return self._planner.request(*self._planned[id])

    def ideal_reply(self, id: str) -> str:
        return self.job.benchmark.ideal_reply(self.question(id))


def _name_opening(request: Request) -> str | None:
    """Return a digest of all that it holds up to its last frame, if it has any."""
    last = max((n for n, part in enumerate(request.parts) if not isinstance(part, str)), default=0)
    texts = [part for part in request.parts[:last] if isinstance(part, str)]
    frames = [frame.digest for frame in request.frames]
    return digest(request.system, texts, frames) if frames else None
