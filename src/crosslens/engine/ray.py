"""The same asking, spread over a Ray cluster. Only the process that started it writes the run."""

import math
import os
import queue
import threading
from collections import deque
from collections.abc import Generator, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from typing import Any

import ray
from ray.exceptions import RayError, RayTaskError
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from crosslens.core import CrosslensError, InputError, Question, StopError
from crosslens.core.options import RunOptions, as_names
from crosslens.core.progress import notify
from crosslens.engine.asker import Asker, Keep
from crosslens.engine.serving import concurrency_of, connect_model
from crosslens.engine.shards import split_evenly
from crosslens.media.store import FrameStore
from crosslens.models import Budget, split_spec, urls_of
from crosslens.runs import Attempt, Job, Shown

_STRETCHES_PER_WORKER = 8

_Message = tuple[Attempt, Shown | None] | CrosslensError


class _Worker:
    """An actor with its own decoders, cache and model. Keys come from its node's environment."""

    def __init__(
        self, job: Job, spec: str, options: RunOptions, dollars: float | None, cache: dict[str, str]
    ) -> None:
        os.environ.update(cache)
        self._job, self._spec, self._options, self._dollars = job, spec, options, dollars
        self._asker: Asker | None = None
        self._halted = False

    def ask(self, questions: Sequence[Question]) -> Iterator[_Message]:
        shown: dict[str, Shown | None] = {}
        try:
            asker = self._asker = self._asker or self._open()
            if not self._halted:
                for attempt in asker.ask(questions, lambda made, saw: shown.update({made.id: saw})):
                    yield attempt, shown.pop(attempt.id)
        except CrosslensError as error:  # raised, Ray would wrap its message in a traceback
            yield InputError(str(error)) if isinstance(error, InputError) else StopError(str(error))

    def halt(self) -> None:
        self._halted = True
        if self._asker:
            self._asker.halt()

    def _open(self) -> Asker:
        budget = Budget(self._dollars, prices=self._options.get("price"))
        model = connect_model(self._spec, self._options, budget)
        return Asker(self._job, FrameStore(), model, concurrency_of(self._options))


def ask_on_cluster(
    address: str,
    job: Job,
    questions: Sequence[Question],
    spec: str,
    options: RunOptions,
    budget: Budget,
    keep: Keep,
) -> Generator[Attempt, None, None]:
    """Like `Asker.ask`. What a worker had not answered when it died goes to the others."""
    with _workers(address, job, spec, options, budget) as workers:
        # A stretch has to be long enough to fill a worker's share of the concurrency.
        count = min(len(workers) * _STRETCHES_PER_WORKER, len(questions) // concurrency_of(options))
        waiting = deque(filter(None, split_evenly(questions, max(count, len(workers)))))
        idle, busy = deque(workers), dict[Any, dict[str, Question]]()
        news: queue.SimpleQueue[tuple[Any, _Message | Exception | None]] = queue.SimpleQueue()
        stop: Exception | None = None
        while busy or (waiting and idle and not stop):
            while waiting and idle and not stop:
                worker, stretch = idle.popleft(), waiting.popleft()
                busy[worker] = {question.id: question for question in stretch}
                threading.Thread(target=_relay, args=(worker, stretch, news), daemon=True).start()
            worker, message = news.get()
            if isinstance(message, tuple):
                attempt, shown = message
                keep(attempt, shown)
                budget.spent_dollars += (attempt.reply and attempt.reply.usage.dollars) or 0.0
                del busy[worker][attempt.id]
                yield attempt
            elif message is None:
                del busy[worker]
                idle.append(worker)
            elif isinstance(message, CrosslensError):
                stop = stop or message
                for other in busy:
                    other.halt.remote()
            elif isinstance(message, RayError) and not isinstance(message, RayTaskError):
                left = list(busy.pop(worker).values())
                notify(f"A Ray worker was lost. The others take its {len(left):,} questions.")
                waiting.extendleft([left] if left else [])
            else:
                raise message
        if stop:
            raise stop
        if waiting:
            raise StopError("Every Ray worker was lost. Run the same command to go on.")


def _relay(worker: Any, questions: Sequence[Question], news: "queue.SimpleQueue[Any]") -> None:
    """Pass on a worker's messages, then None, or the exception that ended them."""
    try:
        for reference in worker.ask.remote(questions):
            news.put((worker, ray.get(reference)))
    except Exception as error:
        news.put((worker, error))
    else:
        news.put((worker, None))


@contextmanager
def _workers(
    address: str, job: Job, spec: str, options: RunOptions, budget: Budget
) -> Iterator[list[Any]]:
    """One for each GPU if the model runs in process and there are any, else one for each node."""
    with ExitStack() as stack:
        if not ray.is_initialized():
            _join(address)
            stack.callback(ray.shutdown)
        provider, _ = split_spec(spec)
        places = _places(use_gpus=provider == "hf")
        shared: RunOptions = {
            **options,
            "base_url": urls_of(provider, as_names(options.get("base_url"))),
            "concurrency": concurrency_of(options)
            if provider == "hf"
            else max(1, concurrency_of(options) // len(places)),
        }
        # Equal shares of what is left can never add up to more than the cap.
        left = None if budget.max_dollars is None else budget.max_dollars - budget.spent_dollars
        dollars = None if left is None else max(0.0, left) / len(places)
        cache = {
            name: text for name, text in os.environ.items() if name.startswith("CROSSLENS_CACHE")
        }
        actor = ray.remote(max_concurrency=2)(_Worker)
        workers = [
            actor.options(**place).remote(replace(job, questions=()), spec, shared, dollars, cache)
            for place in places
        ]
        for worker in workers:
            stack.callback(ray.kill, worker)
        yield workers


def _join(address: str) -> None:
    try:
        ray.init(address=address, log_to_driver=False, logging_level="ERROR")
    except (ConnectionError, ValueError) as error:
        raise InputError(f"No Ray cluster answers at {address}: {error}") from error


def _places(use_gpus: bool) -> list[dict[str, Any]]:
    if use_gpus and (gpus := math.floor(ray.available_resources().get("GPU", 0))):
        return [{"num_gpus": 1}] * gpus
    nodes = [node for node in ray.nodes() if node["Alive"] and node["Resources"].get("CPU")]
    if not nodes:
        raise InputError("The Ray cluster has no node with a CPU to work on.")
    return [
        {"scheduling_strategy": NodeAffinitySchedulingStrategy(node["NodeID"], soft=False)}
        for node in nodes
    ]
