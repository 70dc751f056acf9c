"""The threads that talk to one server, each over a connection of its own."""

import threading
from collections.abc import Callable
from concurrent.futures import Future
from queue import SimpleQueue
from typing import Any, TypeVar

import httpx2

Result = TypeVar("Result")
_Errand = tuple[Callable[[httpx2.Client], Any], Future[Any]]


class Lanes:
    """Runs each exchange on a free thread, and adds one when none is free.

    A client that threads share polls all of its idle connections twice a request, so it gets slower
    the further a run falls behind. The threads are daemons, so that Ctrl-C waits for no reply.
    """

    def __init__(self, open_client: Callable[[], httpx2.Client]) -> None:
        self._open_client = open_client
        self._errands: SimpleQueue[_Errand | None] = SimpleQueue()
        self._clients: list[httpx2.Client] = []
        self._free = 0
        self._is_closed = False
        self._lock = threading.Lock()
        self._add_lane()  # so that a proxy which cannot be used is refused at once

    def submit(self, exchange: Callable[[httpx2.Client], Result]) -> Future[Result]:
        outcome: Future[Result] = Future()
        with self._lock:
            if self._is_closed:
                raise RuntimeError("The connection to the server was closed.")
            if not self._free:
                self._add_lane()
            self._free -= 1
            self._errands.put((exchange, outcome))
        return outcome

    def close(self) -> None:
        with self._lock:
            self._is_closed = True
        for client in self._clients:
            self._errands.put(None)
            client.close()

    def _add_lane(self) -> None:
        self._clients.append(client := self._open_client())
        threading.Thread(target=self._serve, args=(client,), daemon=True).start()
        self._free += 1

    def _serve(self, client: httpx2.Client) -> None:
        while errand := self._errands.get():
            exchange, outcome = errand
            try:
                outcome.set_result(self._run(exchange, client))
            except Exception as error:
                outcome.set_exception(error)
            del errand, exchange, outcome  # they hold a request's images

    def _run(self, exchange: Callable[[httpx2.Client], Result], client: httpx2.Client) -> Result:
        try:
            return exchange(client)
        finally:  # before the caller goes on, whose next request would otherwise add a lane
            with self._lock:
                self._free += 1
