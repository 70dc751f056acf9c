"""Remembering results across threads, within a bound."""

import threading
from collections.abc import Callable, Hashable
from typing import Generic, TypeVar
from weakref import WeakValueDictionary

from cachetools import LRUCache

Value = TypeVar("Value")


class Locks:
    """A lock for each key, which lasts while anyone holds it or waits for it."""

    def __init__(self) -> None:
        self._guard = threading.Lock()
        self._locks: WeakValueDictionary[Hashable, threading.Lock] = WeakValueDictionary()

    def __getitem__(self, key: Hashable) -> threading.Lock:
        with self._guard:
            return self._locks.setdefault(key, threading.Lock())


class Memo(Generic[Value]):
    """Makes each value once, however many threads ask, and forgets the least recently used."""

    def __init__(self, capacity: int, weigh: Callable[[Value], int] = lambda value: 1) -> None:
        # A value larger than the whole cache is still kept, alone.
        self._values = LRUCache[Hashable, Value](capacity, lambda v: min(weigh(v), capacity))
        self._guard = threading.Lock()
        self._making = Locks()

    def get(self, key: Hashable, make: Callable[[], Value]) -> Value:
        with self._guard:
            if key in self._values:
                return self._values[key]
        with self._making[key]:
            with self._guard:  # another thread may have made it meanwhile
                if key in self._values:
                    return self._values[key]
            value = make()
            with self._guard:
                self._values[key] = value
            return value
