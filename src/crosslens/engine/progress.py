"""Takes a run through its questions, and shows how it stands meanwhile."""

from bisect import bisect_left
from collections.abc import Generator, Sequence
from contextlib import ExitStack, closing
from dataclasses import replace
from functools import cached_property

from crosslens.benchmarks import Result
from crosslens.core import Question
from crosslens.core.errors import require
from crosslens.core.progress import notify, progress
from crosslens.core.values import percent
from crosslens.engine.asker import Asker, Keep
from crosslens.engine.early_stop import Monitor
from crosslens.engine.judges import Judge, judge_replies
from crosslens.engine.moments import describe_lost_evidence
from crosslens.engine.preflight import refuse_too_many_images
from crosslens.media.store import FrameStore
from crosslens.models import Gateway, Provider
from crosslens.runs import Attempt, Job, RunFolder, Shown, read_run, score_attempt
from crosslens.scoring.credit import FREE_TEXT
from crosslens.scoring.statistics import load_distributions


def ask_questions(
    folder: RunFolder,
    job: Job,
    due: Sequence[Question],
    model: Provider,
    gateway: Gateway,
    judges: Sequence[Judge],
    ray: str | None,
    monitor: Monitor | None,
) -> None:
    """Ask the questions that are due and store each attempt, until any `monitor` has enough."""
    standing = _Standing(folder, job, judges, gateway)
    if monitor:
        monitor.update(standing.attempts, standing.score)
        ids = {question.id for question in due}
        due = (
            []
            if monitor.stopped
            else [question for question in monitor.order if question.id in ids]
        )
    if not due:
        return

    def keep(attempt: Attempt, shown: Shown | None) -> None:
        if shown is not None:
            folder.prompts.append(shown)
        folder.attempts.append(attempt)

    with FrameStore() as store, ExitStack() as stack:
        if (most := model.limits.max_images) and job.method is None:
            refuse_too_many_images(job, due, store.timeline, most)
        if lost := describe_lost_evidence(job, due, store):
            notify(lost)
        if ray:
            require("ray", "ray")
            from crosslens.engine.ray import ask_on_cluster

            attempts = ask_on_cluster(ray, job, due, model, gateway, keep)
        else:
            channel = stack.enter_context(gateway.open(model))
            asker = stack.enter_context(closing(Asker(job, store, channel)))
            attempts = (
                _ask_monitored(asker, due, keep, monitor, standing, channel.concurrency)
                if monitor
                else asker.ask(due, keep)
            )
        all_asked = max(1, len(due) - gateway.concurrency_of(model))
        with closing(attempts), progress(f"Asking {model.spec}", len(due)) as advance:
            for count, attempt in enumerate(attempts, 1):
                standing.add(attempt)
                advance(failed=attempt.reply is None, note=standing.describe)
                if count == all_asked:  # only waiting is left, and then the summary
                    load_distributions()


class _Standing:
    """How a run stands. Replies are read only when someone wants to know."""

    def __init__(
        self, folder: RunFolder, job: Job, judges: Sequence[Judge], gateway: Gateway
    ) -> None:
        self._folder, self._job, self._judges, self._gateway = folder, job, judges, gateway
        self._questions = {question.id: question for question in job.questions}
        self._uncounted: list[Attempt] = []
        self._credit = self._weight = 0.0
        self._unreadable = 0

    @cached_property
    def attempts(self) -> dict[str, Attempt]:
        """By question, the stored replies and all attempts since."""
        return {id: a for id, a in self._folder.latest_attempts().items() if a.reply}

    def add(self, attempt: Attempt) -> None:
        self._uncounted.append(attempt)

    def score(self, questions: Sequence[Question]) -> Sequence[Result]:
        """Return these questions' results, with any free text judged."""
        job, attempts = replace(self._job, questions=questions), self.attempts
        if not (self._judges and any(question.kind in FREE_TEXT for question in questions)):
            return [score_attempt(job, q, attempts[q.id]) for q in questions]
        replies = {q.id: reply for q in questions if (reply := attempts[q.id].reply)}
        judge_replies(self._folder, job, replies, self._judges)
        return read_run(self._folder.path, job, [judge.name for judge in self._judges]).results

    def describe(self) -> str:
        """Say how the questions of this call have scored so far, and what has been spent."""
        while self._uncounted:
            attempt = self._uncounted.pop()
            question = self._questions[attempt.id]
            if question.kind in FREE_TEXT or question.copy_of:
                continue
            if not (score := score_attempt(self._job, question, attempt).score).is_pending():
                weight = question.weight * question.stands_for
                self._credit += score.credit().value * weight
                self._weight += weight
                self._unreadable += score.status == "unreadable"
        words = [f"score {percent(self._credit / self._weight)}"] if self._weight else []
        words.append(f"{self._unreadable:,} unreadable")
        if dollars := self._gateway.budget.spent_dollars:
            words.append(f"${dollars:,.2f}")
        return "  ".join(words)


def _ask_monitored(
    asker: Asker,
    due: Sequence[Question],
    keep: Keep,
    monitor: Monitor,
    standing: _Standing,
    concurrency: int,
) -> Generator[Attempt, None, None]:
    """Run only a little past the next look, since what is asked after the stop is not counted."""
    places = {question.id: at for at, question in enumerate(monitor.order)}

    def count_allowed() -> int:
        ahead = monitor.next_look + max(2 * concurrency, monitor.next_look // 50)
        return bisect_left(due, ahead, key=lambda question: places[question.id])

    with closing(asker.ask(due, keep, count_allowed())) as attempts:
        for attempt in attempts:
            standing.attempts[attempt.id] = attempt
            monitor.update([attempt.id], standing.score)
            if monitor.stopped:
                asker.halt()
            else:
                asker.allow(count_allowed())
            yield attempt
