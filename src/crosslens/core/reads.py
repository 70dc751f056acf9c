"""The files that a user's own code reads, such as a prompt beside a method."""

import inspect
import os
import re
import sys
import sysconfig
import threading
import time
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from stat import S_ISREG
from typing import Any

_PACKAGE = str(Path(__file__).parents[1]) + os.sep
_LIBRARIES = _PACKAGE, sysconfig.get_path("stdlib"), "<frozen"
_NO_INPUT = re.compile(r"^/(proc|sys|dev|etc)/|/\.cache/|\.pyc?$")

_listening: list["Reads"] = []
_outputs: set[str] = set()
"""What the code has written to, such as a cache or a log, in any run of this process."""
_read_once: defaultdict[str, set[str]] = defaultdict(set)
"""By source file, what it may have kept in memory, and so would not open in a later run."""


class Reads:
    """Notes the files that are opened from these source files, through any library or thread.

    A file that the code writes, or has another program write meanwhile, is not one of its inputs.
    """

    def __init__(self, sources: Sequence[str], earlier: Iterable["Reads"] = ()) -> None:
        self.sources = sources
        self._states: dict[str, object] = {p: s for r in earlier for p, s in r._states.items()}
        """How each file stood when it was first read."""
        for path in _read_once[sources[0]] if sources else ():
            if state := _read_state(path):
                self._states.setdefault(path, state)
        self._news = {*self._states}
        self._readers: set[tuple[str, int]] = set()
        self._read_again: set[str] = set()
        self._began = time.time()

    @contextmanager
    def listen(self) -> Iterator[None]:
        if not self.sources:
            yield
            return
        _install_hook()
        _listening.append(self)
        try:
            yield
        finally:
            _listening.remove(self)

    def note(self, path: str, is_written: bool) -> None:
        """It takes no lock, since the code may fork a process while another thread is in here."""
        if is_written:
            _outputs.add(path)
        elif (state := _read_state(path)) and not self._began <= state[0] <= time.time():
            self._states.setdefault(path, state)
            if (reader := (path, threading.get_ident())) in self._readers:
                self._read_again.add(path)
            self._readers.add(reader)
        if path in self._states:
            self._news.add(path)

    def hand_on(self, paths: Iterable[str]) -> None:
        """Have later runs count these files too, unless the code opens them for every use."""
        if self.sources:
            _read_once[self.sources[0]] |= {*paths}
            _read_once[self.sources[0]] -= self._read_again

    def take_news(self) -> dict[str, bool]:
        """Return the files opened since the last call, each with whether it is still an input."""
        news = [self._news.pop() for _ in range(len(self._news))]
        return {path: not is_output(path) for path in news}

    def has_changed(self, path: str) -> bool:
        return not is_output(path) and self._states[path] != _read_state(path)

    def is_stale(self) -> bool:
        return any(map(self.has_changed, self._states))


def is_output(path: str) -> bool:
    return path in _outputs


def is_users_file(file: str) -> bool:
    return not file.startswith(_LIBRARIES) and not re.search(r"\b(site|dist)-packages\b", file)


def _read_state(path: str) -> tuple[float, int] | None:
    try:
        status = os.stat(path)
    except (OSError, ValueError):
        return None
    return (status.st_mtime, status.st_size) if S_ISREG(status.st_mode) else None


@cache
def _install_hook() -> None:
    sys.addaudithook(_hear)  # it cannot be removed, so it idles while nobody listens


def _hear(event: str, arguments: tuple[Any, ...]) -> None:
    if not _listening or event not in ("open", "os.rename"):
        return
    given = arguments[event == "os.rename"]
    if isinstance(given, int):
        return
    path = os.path.abspath(os.fsdecode(given))
    if _NO_INPUT.search(path) or not is_users_file(path):
        return
    is_written = event == "os.rename" or bool(arguments[2] & (os.O_WRONLY | os.O_RDWR))
    callers = {*_list_callers()}
    for reads in [*_listening]:
        if not callers.isdisjoint(reads.sources):
            reads.note(path, is_written)


def _list_callers() -> Iterator[str]:
    """Yield the source files on the stack, as far back as the last call from crosslens."""
    frame = inspect.currentframe()
    while frame and (file := frame.f_code.co_filename) == __file__:
        frame = frame.f_back
    while frame and not (file := frame.f_code.co_filename).startswith(_PACKAGE):
        yield file
        frame = frame.f_back
