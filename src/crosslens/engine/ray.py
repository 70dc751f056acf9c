"""The same asking, spread over a Ray cluster. Only the process that started it writes the run."""

import math
import os
import queue
import sys
import threading
import time
from collections import deque
from collections.abc import Generator, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from typing import Any

import ray
import ray.cloudpickle
from ray.exceptions import RayError, RayTaskError
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from crosslens.core import CrosslensError, InputError, Question, StopError
from crosslens.core.code import MODULE_PREFIX, describe_failure
from crosslens.core.options import Spending
from crosslens.core.progress import notify
from crosslens.core.threads import receive
from crosslens.engine.asker import Asker, Keep
from crosslens.engine.shards import split_evenly
from crosslens.media.store import FrameStore
from crosslens.models import Call, Gateway, Provider, secrets_in
from crosslens.runs import Attempt, Job, Shown

_STRETCHES_PER_WORKER = 8
_RELAY_END_SECONDS = 10.0

_Message = tuple[Attempt, Shown | None] | Call | CrosslensError


class _NodeWorker:
    """An actor with its own decoders, cache and gateway. Keys come from its node's environment."""

    def __init__(
        self,
        job: Job,
        model: Provider,
        spending: Spending,
        underestimates: dict[str, float],
        known: Mapping[bool, list[Call]],
        environment: dict[str, str],
    ) -> None:
        os.environ.update(environment)
        self._job, self._model, self._gateway = job, model, Gateway(spending)
        self._gateway.budget.underestimates = underestimates
        for reused, calls in known.items():
            self._gateway.recall(calls, reused)
        self._news: queue.SimpleQueue[_Message | None] = queue.SimpleQueue()
        self._stored: dict[str, threading.Event] = {}
        self._opened = ExitStack()
        self._asker: Asker | None = None
        self._halted = False

    def ask(self, questions: Sequence[Question]) -> Iterator[_Message]:
        threading.Thread(target=self._work, args=(questions,), daemon=True).start()
        while (message := self._news.get()) is not None:
            yield message

    def acknowledge(self, id: str) -> None:
        self._stored.pop(id).set()

    def halt(self) -> None:
        self._halted = True
        if self._asker:
            self._asker.halt()

    def _work(self, questions: Sequence[Question]) -> None:
        try:
            if self._asker is None:
                self._model.confirm_all()
                channel = self._opened.enter_context(self._gateway.open(self._model))
                self._asker = Asker(self._job, FrameStore(), channel)
            with self._gateway.reporting(self._report):
                if not self._halted:
                    list(self._asker.ask(questions, lambda *kept: self._news.put(kept)))
        except Exception as error:  # raised, Ray would wrap its message in a traceback
            said = str(error) if isinstance(error, CrosslensError) else describe_failure(error)
            self._news.put(InputError(said) if isinstance(error, InputError) else StopError(said))
        finally:
            self._news.put(None)

    def _report(self, call: Call) -> None:
        """A paid request leaves only once the process that writes the run has stored its charge."""
        if call.seconds is not None:
            self._news.put(call)
            return
        self._stored[call.id] = stored = threading.Event()
        self._news.put(call)
        stored.wait()


def ask_on_cluster(
    address: str,
    job: Job,
    questions: Sequence[Question],
    model: Provider,
    gateway: Gateway,
    keep: Keep,
) -> Generator[Attempt, None, None]:
    """Like `Asker.ask`. What a worker had not answered when it died goes to the others."""
    relays: list[threading.Thread] = []
    with _start_workers(address, job, model, gateway, relays) as workers:
        # A stretch has to be long enough to fill a worker's share of the concurrency.
        count = min(
            len(workers) * _STRETCHES_PER_WORKER, len(questions) // gateway.concurrency_of(model)
        )
        waiting = deque(filter(None, split_evenly(questions, max(count, len(workers)))))
        idle, busy = deque(workers), dict[Any, dict[str, Question]]()
        news: queue.SimpleQueue[tuple[Any, _Message | Exception | None]] = queue.SimpleQueue()
        stop: Exception | None = None
        while busy or (waiting and idle and not stop):
            while waiting and idle and not stop:
                worker, stretch = idle.popleft(), waiting.popleft()
                busy[worker] = {question.id: question for question in stretch}
                relay = threading.Thread(target=_relay, args=(worker, stretch, news), daemon=True)
                relay.start()
                relays.append(relay)
            worker, message = receive(news)
            if isinstance(message, tuple):
                attempt, shown = message
                keep(attempt, shown)
                del busy[worker][attempt.id]
                yield attempt
            elif isinstance(message, Call):
                gateway.report(message)
                if message.seconds is None:
                    worker.acknowledge.remote(message.id)
                elif message.is_answered and message.role == "model":
                    model.learn(message.weights)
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


def _leave(relays: Sequence[threading.Thread]) -> None:
    """Ray ends the process if a thread so much as drops a reference after its shutdown."""
    deadline = time.monotonic() + _RELAY_END_SECONDS
    for relay in relays:
        relay.join(deadline - time.monotonic())
    ray.shutdown()


@contextmanager
def _start_workers(
    address: str, job: Job, model: Provider, gateway: Gateway, relays: Sequence[threading.Thread]
) -> Iterator[list[Any]]:
    """One for each GPU if the model runs in process and there are any, else one for each node."""
    with ExitStack() as stack:
        if not ray.is_initialized():
            _join(address)
            stack.callback(_leave, relays)
        places, spending = _places(use_gpus=model.in_process), gateway.spending
        if not model.in_process:
            concurrency = max(1, gateway.concurrency_of(model) // len(places))
            spending = replace(spending, concurrency=concurrency)
        if (cap := gateway.budget.max_dollars) is not None:
            # Equal shares of what is left can never add up to more than the cap.
            left = max(0.0, cap - gateway.budget.spent_dollars)
            spending = replace(spending, max_cost=left / len(places))
        environment = {
            name: text
            for name, text in os.environ.items()
            if name.startswith("CROSSLENS_")
            and text not in secrets_in((), model.server.api_key_env)
        }
        for name, module in list(sys.modules.items()):
            if MODULE_PREFIX in name:  # no worker could import a user's file by this name
                ray.cloudpickle.register_pickle_by_value(module)
        known = {r: [c for c in gateway.known.values() if c.reused == r] for r in (False, True)}
        arguments = (
            replace(job, questions=(), pool=()),
            model,
            spending,
            gateway.budget.underestimates,
            ray.put(known),
            environment,
        )
        actor = ray.remote(max_concurrency=3)(_NodeWorker)
        workers = [actor.options(**place).remote(*arguments) for place in places]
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
