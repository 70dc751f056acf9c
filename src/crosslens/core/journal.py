"""Append-only JSON Lines. Each writer has a file of its own, so that NFS cannot mix lines."""

import os
import secrets
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO, Generic, TypeVar

import orjson
from pydantic import TypeAdapter

from crosslens.core import StopError
from crosslens.core.progress import notify

Record = TypeVar("Record")
Parsed = TypeVar("Parsed")

_SYNC_EVERY_SECONDS = 2


class Journal(Generic[Record]):
    """A folder of such files, holding dataclasses of one type. Appending is thread-safe."""

    def __init__(self, folder: Path, record_type: type[Record]) -> None:
        self._folder = folder
        self._record_type = record_type
        self._file: BinaryIO | None = None
        self._lock = threading.Lock()
        self._synced = time.monotonic()

    def __iter__(self) -> Iterator[Record]:
        """Every whole record, oldest writer first."""
        if self._paths():
            yield from self.read(TypeAdapter(self._record_type).validate_json)

    def read(self, parse: Callable[[bytes], Parsed]) -> Iterator[Parsed]:
        """Likewise in another form. `parse` raises ValueError for a line that is no record."""
        for path in self._paths():
            with path.open("rb") as lines:
                for number, line in enumerate(lines, 1):
                    try:
                        yield parse(line)
                    except ValueError:
                        # A line with no end is being written, or was when its writer was killed.
                        if line.strip() and line.endswith(b"\n"):
                            notify(f"{path}, line {number} is damaged and was passed over.")

    def append(self, record: Record) -> None:
        line = memoryview(orjson.dumps(record, option=orjson.OPT_APPEND_NEWLINE))
        with self._lock:
            try:
                if self._file is None:
                    self._folder.mkdir(parents=True, exist_ok=True)
                    name = f"{time.time_ns()}-{secrets.token_hex(4)}.jsonl"
                    self._file = (self._folder / name).open("xb", buffering=0)
                while line:
                    line = line[self._file.write(line) :]
                if time.monotonic() - self._synced > _SYNC_EVERY_SECONDS:
                    os.fsync(self._file.fileno())
                    self._synced = time.monotonic()
            except OSError as error:
                self._close()  # nothing may follow a torn line
                raise StopError(
                    f"Cannot write to {self._folder}: {error.strerror}. Make room there, or get "
                    "leave to write, then run the same command to go on."
                ) from error

    def close(self) -> None:
        with self._lock:
            self._close()

    def _paths(self) -> list[Path]:
        return sorted(self._folder.glob("[!.]*.jsonl"))

    def _close(self) -> None:
        if self._file is not None:
            with suppress(OSError):
                self._file.close()
            self._file = None
