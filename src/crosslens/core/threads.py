"""The one way that crosslens does many blocking things at once."""

import queue
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from itertools import islice
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")

WAKE_SECONDS = 0.2
"""The longest that the main thread sleeps. A wait with no limit misses a Ctrl-C that comes just
before it, or that the system hands to another thread."""


def receive(inbox: queue.SimpleQueue[Item]) -> Item:
    """Wait for the next item, or for Ctrl-C."""
    while True:
        with suppress(queue.Empty):
            return inbox.get(timeout=WAKE_SECONDS)


def concurrently(
    work: Callable[[Item], Result], items: Iterable[Item], threads: int
) -> Iterator[Result]:
    """Yield `work(item)` for each item as it finishes, drawing items only as threads come free.

    After an error no item is started; those under way finish, so that what they paid for is
    kept, and then the error is raised. Ctrl-C does not wait: the threads are daemons, which a
    `ThreadPoolExecutor`'s are not.
    """
    remaining = iter(items)
    drawing = threading.Lock()
    stopped = threading.Event()
    errors: list[BaseException] = []
    results: queue.SimpleQueue[tuple[Result] | None] = queue.SimpleQueue()

    def serve() -> None:
        try:
            while True:
                with drawing:
                    drawn = [] if stopped.is_set() else list(islice(remaining, 1))
                if not drawn:
                    return
                results.put((work(drawn[0]),))
        except BaseException as error:
            errors.append(error)
            stopped.set()
        finally:
            results.put(None)

    try:
        for _ in range(threads):
            threading.Thread(target=serve, daemon=True).start()
        for _ in range(threads):
            while (result := receive(results)) is not None:
                yield result[0]
    finally:
        stopped.set()
    if errors:
        raise errors[0]
