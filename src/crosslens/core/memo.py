"""Remembering results across threads, within a bound."""

import threading
from collections import OrderedDict
from collections.abc import Callable, Hashable
from typing import Generic, TypeVar
from weakref import WeakValueDictionary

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
        self._room, self._weigh = capacity, weigh
        self._values: OrderedDict[Hashable, Value] = OrderedDict()
        self._guard = threading.Lock()
        self._making = Locks()

    def get(self, key: Hashable, make: Callable[[], Value]) -> Value:
        with self._making[key]:
            with self._guard:
                if key in self._values:
                    self._values.move_to_end(key)
                    return self._values[key]
            value = make()
            with self._guard:
                self._values[key] = value
                self._room -= self._weigh(value)
                while self._room < 0 and len(self._values) > 1:
                    self._room += self._weigh(self._values.popitem(last=False)[1])
            return value
