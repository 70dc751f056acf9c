"""`py/`: a user's function or object as the model."""

import inspect
import queue
import threading
from collections.abc import Callable, Iterable
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from crosslens.core import Connection, InputError, Model, Reply, Request, StopError
from crosslens.core.code import describe_failure, load_code, split_reference
from crosslens.core.model import as_reply
from crosslens.core.options import ServerOptions
from crosslens.core.outline import describe_code
from crosslens.models.provider import Provider
from crosslens.models.unseen_video import refuse_unseen_videos, watch_videos

_GATHER_SECONDS = 0.02

_Waiting = tuple[Request, Future[Reply]]


class PythonProvider(Provider):
    """The model is `py/FILE.py:NAME`, or the `target` itself."""

    in_process = True
    takes_video = True
    prefix_cache = "none"

    def __init__(self, spec: str, server: ServerOptions, target: Any = None) -> None:
        super().__init__(spec, server)
        self._target = target
        self._reference = "" if target is not None else "{}:{}".format(*split_reference(self.name))

    def check(self) -> None:
        """The file is run only now, since it may well load the weights."""
        if self._target is None:
            self._target = load_code(self._reference)
        if inspect.isclass(self._target):
            try:
                self._target = self._target()
            except Exception as error:
                raise InputError(
                    f"{self.spec} cannot be made. {describe_failure(error)}"
                ) from error
        if not hasattr(self._target, "reply_batch"):
            if not callable(getattr(self._target, "reply", self._target)):
                raise InputError(
                    f"The model {self.spec} must be a spec such as 'openai/NAME', a function of "
                    "a request, or an object with reply_batch(requests)."
                )
            self.usual_concurrency = 1  # a model in memory is seldom safe to call from threads

    def describe_code(self) -> str | None:
        return describe_code(load_code(self._reference)) if self._reference else None

    def connect(self, connection: Connection) -> Model:
        if hasattr(self._target, "reply_batch"):
            return _Batches(self._target.reply_batch)
        return _Calls(getattr(self._target, "reply", self._target))


@dataclass(frozen=True, slots=True)
class _Calls:
    function: Callable[[Request], object]

    def reply(self, request: Request) -> Reply:
        said = self.function(watched := watch_videos(request))
        refuse_unseen_videos(watched)
        return as_reply(said, "The model")

    def close(self) -> None:
        """The object is the user's, and may be about to train again."""


class _Batches:
    """One thread hands the object all the requests that are waiting."""

    def __init__(self, reply_batch: Callable[[list[Request]], Iterable[object]]) -> None:
        self._reply_batch = reply_batch
        self._waiting: queue.SimpleQueue[_Waiting | None] = queue.SimpleQueue()
        threading.Thread(target=self._serve, daemon=True).start()

    def reply(self, request: Request) -> Reply:
        future: Future[Reply] = Future()
        self._waiting.put((watched := watch_videos(request), future))
        reply = future.result()
        refuse_unseen_videos(watched)
        return reply

    def close(self) -> None:
        self._waiting.put(None)

    def _serve(self) -> None:
        while True:
            batch = [self._waiting.get()]
            with suppress(queue.Empty):
                while batch[-1] is not None:
                    batch.append(self._waiting.get(timeout=_GATHER_SECONDS))
            if batch[-1] is None:
                for _, future in filter(None, batch):
                    future.set_exception(StopError("The model was closed."))
                return
            self._answer(list(filter(None, batch)))

    def _answer(self, batch: list[_Waiting]) -> None:
        """A batch that raises is tried again in halves, so a fault ends only its own question."""
        try:
            said = list(self._reply_batch([request for request, _ in batch]))
            if len(said) != len(batch):
                raise StopError(f"reply_batch gave {len(said)} replies to {len(batch)} requests.")
            replies = [as_reply(each, "reply_batch") for each in said]
        except BaseException as error:
            if len(batch) > 1 and isinstance(error, Exception) and not isinstance(error, StopError):
                self._answer(batch[: len(batch) // 2])
                self._answer(batch[len(batch) // 2 :])
                return
            for _, future in batch:
                future.set_exception(error)
            return
        for (_, future), reply in zip(batch, replies, strict=True):
            future.set_result(reply)
