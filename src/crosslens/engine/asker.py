"""Puts questions to a model by a method, with decoding running ahead of the requests."""

import inspect
import math
import threading
from collections.abc import Callable, Generator, Hashable, Sequence
from contextlib import ExitStack
from dataclasses import replace

from crosslens.core import CrosslensError, Question, QuestionError, Reply, StopError, Usage
from crosslens.core.code import describe_failure
from crosslens.core.model import as_reply
from crosslens.core.options import ServerOptions
from crosslens.core.threads import concurrently
from crosslens.engine.context import Context
from crosslens.engine.methods import ask_once, vote
from crosslens.engine.own_files import OwnFiles
from crosslens.engine.planner import Planner, Upcoming
from crosslens.engine.preflight import frames_advice
from crosslens.engine.schedule import Room, Schedule, SharedPrefixes, list_uses
from crosslens.media.fingerprints import Watch
from crosslens.media.store import FrameStore
from crosslens.models import Channel, ModelLike, find_provider, locate_helper
from crosslens.models.failures import GaveUp
from crosslens.runs import Attempt, Job, Shown

Keep = Callable[[Attempt, Shown | None], None]

_CRASHES_TO_STOP = 8


class _Postponed(Exception):
    """A question met only errors that may pass, so it gets another turn after the others."""


class Asker:
    def __init__(self, job: Job, store: FrameStore, model: Channel) -> None:
        self._job, self._store, self._model = job, store, model
        self._planner = Planner(job, store)
        method = job.method or ask_once
        self._method = vote(method, job.protocol.samples) if job.protocol.samples > 1 else method
        self._watch, self._files = Watch(), OwnFiles(job)
        self._halted = False
        self._schedule: Schedule[Upcoming] | None = None
        self._room = Room()
        self._has_replies = False
        self._postponed: set[str] = set()
        self._crashes = 0
        self._helpers: dict[object, Channel] = {}
        self._opened = ExitStack()
        self._opening = threading.Lock()

    def ask(
        self, questions: Sequence[Question], keep: Keep, allowed: float = math.inf
    ) -> Generator[Attempt, None, None]:
        """Yield each attempt once the thread that made it has passed it to `keep`.

        Only the first `allowed` questions are asked, until `allow` says otherwise.
        """
        prefixes = SharedPrefixes(questions, self._planner.plan)
        caching = self._model.provider.prefix_cache

        def uses_of(upcoming: Upcoming) -> Sequence[Hashable]:
            return () if caching == "none" else list_uses(upcoming[0])

        def attempt(upcoming: Upcoming) -> Attempt | None:
            try:
                with self._room.enter():
                    outcome, shown = self._attempt(*upcoming, prefixes)
                keep(outcome, shown)
            except _Postponed:
                schedule.finish(upcoming, again=True)
                return None
            except BaseException:
                schedule.halt()
                raise
            schedule.finish(upcoming)
            return outcome

        # Nobody knows beforehand which frames a method will want.
        ahead = self._planner.decoding_ahead(questions, self._job.method is None)
        with self._files.reads.listen(), ahead as upcoming:
            self._schedule = schedule = Schedule(upcoming, uses_of, in_turn=caching == "per slot")
            schedule.allow(allowed)
            try:
                if not self._halted:
                    threads = min(self._model.concurrency, len(questions))
                    yield from filter(None, concurrently(attempt, schedule, threads))
            finally:
                schedule.halt()

    def allow(self, count: float) -> None:
        if self._schedule:
            self._schedule.allow(count)

    def halt(self) -> None:
        """Start no more questions, but let those under way finish."""
        self._halted = True
        if self._schedule:
            self._schedule.halt()

    def close(self) -> None:
        self._opened.close()

    def _attempt(
        self, question: Question, wait: Callable[[], None], prefixes: SharedPrefixes
    ) -> tuple[Attempt, Shown | None]:
        context = Context(
            self._job,
            question,
            self._planner,
            self._store,
            self._model,
            self._open_helper,
            prefixes,
            self._room.weigh,
        )
        try:
            if question.fault:
                raise QuestionError(question.fault)
            self._watch.begin(question.videos)
            wait()
            reply = self._run_method(question, context)
            media = self._watch.confirm(question.videos)
        except QuestionError as error:
            if (
                isinstance(error, GaveUp)
                and self._has_replies
                and question.id not in self._postponed
            ):
                self._postponed.add(question.id)
                raise _Postponed from error
            return Attempt(
                question.id, error=self._explain(error, question)
            ), context.describe_shown()
        except StopError as error:
            raise StopError(self._explain(error, question)) from error
        calls, self._has_replies = context.calls, True
        seconds = round(sum(call.seconds or 0 for call in calls), 4)
        reply = replace(reply, usage=Usage.total(call.usage for call in calls))
        files = self._files.confirm()
        attempt = Attempt(question.id, reply, "", media, len(calls), seconds, files)
        return attempt, context.describe_shown()

    def _run_method(self, question: Question, context: Context) -> Reply:
        try:
            returned = self._method(self._hide_key(question), context)
        except CrosslensError:
            raise
        except Exception as error:
            if self._job.method is None:
                raise
            # A bug would otherwise pay for the calls before it on every question.
            self._crashes += 1
            kind = StopError if self._crashes >= _CRASHES_TO_STOP else QuestionError
            raise kind(f"The method failed. {describe_failure(error)}") from error
        self._crashes = 0
        # Text that is a model's own reply keeps how that ended, such as by being cut off.
        said = (call.reply for call in reversed(context.calls) if call.reply)
        own = next((reply for reply in said if reply.text == returned), None)
        return own or as_reply(returned, "The method")

    def _hide_key(self, question: Question) -> Question:
        # Where each clip was cut from may be the answer.
        if getattr(self._job.benchmark, "cuts_clips", False):
            question = replace(question, views=tuple(replace(v, spans=()) for v in question.views))
        return question.without_key()

    def _open_helper(self, model: ModelLike, server: ServerOptions) -> Channel:
        is_spec = isinstance(model, str)
        key = model if is_spec or inspect.ismethod(model) else id(model), server
        with self._opening:
            if key not in self._helpers:
                beside = self._model.provider
                provider = find_provider(
                    model, locate_helper(model, server, beside) if is_spec else server
                )
                opened = self._model.gateway.open(provider, "helper")
                self._helpers[key] = self._opened.enter_context(opened)
            return self._helpers[key]

    def _explain(self, error: Exception, question: Question) -> str:
        if (fitting := getattr(error, "fitting_images", None)) is None or self._job.method:
            return str(error)
        return f"{error} {frames_advice(self._job, [question], self._store.timeline, fitting)}"
