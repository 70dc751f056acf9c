"""A model that is asked each distinct request once, however often a command is run."""

import hashlib
import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from crosslens.core import Image, InputError, Model, Reply, Request, Usage, digest
from crosslens.core.journal import Journal
from crosslens.core.memo import Locks
from crosslens.core.options import PathLike
from crosslens.core.progress import notify
from crosslens.core.threads import concurrently
from crosslens.engine.planner import Planner
from crosslens.engine.preflight import refuse_changed_media, refuse_missing_media
from crosslens.media.store import FrameStore
from crosslens.runs import FORMAT, Job, RunFolder, weights_digest

REQUESTS = "requests"


@dataclass(frozen=True, slots=True)
class Remembered:
    request: str
    reply: Reply
    format: int = FORMAT


def spent_in(home: Path) -> list[Usage]:
    """What the replies that are stored there cost, from all models."""
    return [stored.reply.usage for stored in Journal(home / REQUESTS, Remembered)]


class RememberingModel:
    """Requests are told apart by their very bytes. The model is opened only once one is new."""

    def __init__(self, spec: str, connect: Callable[[], Model], home: Path) -> None:
        self.asked = 0
        self._spec, self._connect = spec, connect
        self._journal = Journal(home / REQUESTS, Remembered)
        self._replies = {stored.request: _free(stored.reply) for stored in self._journal}
        self._model: Model | None = None
        self._opening = threading.Lock()
        self._asking = Locks()

    def reply(self, request: Request) -> Reply:
        name = self._name(request)
        with self._asking[name]:
            if name in self._replies:
                return self._replies[name]
            with self._opening:
                self._model = model = self._model or self._connect()
                self.asked += 1
            reply = model.reply(request)
            self._remember(name, reply)
            return reply

    def learn_from(self, run: PathLike, job: Job) -> None:
        """Take in an earlier diagnosis's replies, or a run's replies to the job's questions.

        One is used only if the same request comes up, so any protocol is safe to learn from.
        """
        folder = RunFolder(run)
        if (folder.path / REQUESTS).is_dir() and not folder.exists():
            for stored in list(Journal(folder.path / REQUESTS, Remembered)):
                self._remember(stored.request, _free(stored.reply))
            return
        manifest = folder.manifest()
        if (model := manifest.model) != self._spec:
            raise InputError(f"--reuse {run} is a run of {model}, not of {self._spec}.")
        if weights_digest(model) not in ("", manifest.weights):
            raise InputError(f"The weights of {model} have changed since --reuse {run} was made.")
        ids, earlier = {question.id for question in job.questions}, folder.job()
        replies = folder.replies()
        wanted = {q.id: q for q in earlier.questions if (q.copy_of or q.id) in ids}
        prompts = {s.id: s for s in folder.prompts if s.id in wanted and s.id in replies}
        questions = [wanted[id] for id in prompts]
        if not questions:
            notify(f"{run} records no request for any of these questions, so it is not reused.")
        refuse_missing_media(job, questions)
        refuse_changed_media(questions, folder.latest_attempts())
        with FrameStore() as store:
            planner = Planner(earlier, store)

            def named(id: str) -> tuple[str, Reply]:
                return self._name(planner.request(wanted[id], prompts[id].prompt())), replies[id]

            for name, reply in concurrently(named, prompts, store.workers):
                self._remember(name, _free(reply))

    def close(self) -> None:
        self._journal.close()
        if self._model is not None:
            self._model.close()

    def _remember(self, name: str, reply: Reply) -> None:
        if name not in self._replies:
            self._replies[name] = _free(reply)
            self._journal.append(Remembered(name, reply))

    def _name(self, request: Request) -> str:
        return digest(self._spec, request.system, request.generation, _digested(request.parts))


def _free(reply: Reply) -> Reply:
    """A repeat costs nothing."""
    return replace(reply, usage=Usage())


def _digested(parts: Sequence[str | Image]) -> list[str | list[str]]:
    return [p if isinstance(p, str) else [hashlib.sha256(p.data).hexdigest()] for p in parts]
