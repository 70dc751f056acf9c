"""Decoding processes, started on demand, so that a crash or a hang costs one file at most."""

import marshal
import os
import subprocess
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Any, cast

from crosslens.core import MediaError, StopError
from crosslens.core.threads import concurrently
from crosslens.media._decode.index import Irregular

HANG_SECONDS = 120.0
"""How long a worker may go without finishing a single packet."""
PIECES_PER_WORKER = 4
"""Work is cut finer than the workers are many, so that they end together."""

# Unlike multiprocessing, this never imports the user's script a second time.
_START = (
    "import sys; sys.path[:] = sys.argv[1:]; "
    "from crosslens.media._decode.worker import serve; serve()"
)
_ENVIRONMENT = {
    "OPENBLAS_NUM_THREADS": "1",  # NumPy would start a thread for every core, in every worker
    "PYTHONWARNINGS": "ignore",
}
_WATCH_SECONDS = 0.25


def usable_cores() -> int:
    """Those that this process may run on, within a container's quota."""
    affinity = getattr(os, "sched_getaffinity", None)
    cores = len(affinity(0)) if affinity else os.cpu_count() or 1
    with suppress(OSError, ValueError):
        quota, period = map(int, Path("/sys/fs/cgroup/cpu.max").read_text().split())
        return min(cores, -(-quota // period))
    return cores


class _Lost(Exception):
    """The worker ended in the middle of a job."""


class _Worker:
    def __init__(self) -> None:
        try:
            self.process = subprocess.Popen(
                [sys.executable, "-c", _START, *map(str, sys.path)],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                env=os.environ | _ENVIRONMENT,
                start_new_session=True,  # out of the reach of Ctrl-C
            )
        except OSError as error:
            raise StopError(f"A decoding process could not be started: {error}.") from None
        self._requests = cast(IO[bytes], self.process.stdin)
        self._replies = cast(IO[bytes], self.process.stdout)
        self.subject = ""
        self.is_ready = False
        self.silent_seconds = 0.0

    def exchange(self, request: tuple[Any, ...], take: Callable[[str, bytes], None]) -> list[str]:
        """Send a job, pass on its entries, and return how it ended."""
        self.silent_seconds = 0
        with suppress(OSError):  # if it is gone, reading says so
            self._requests.write(marshal.dumps(request))
            self._requests.flush()
        while True:
            try:
                kind, *content = marshal.load(self._replies)
            except (EOFError, OSError, ValueError):
                raise _Lost from None
            self.is_ready, self.silent_seconds = True, 0
            if kind == "entry":
                take(*content)
            elif kind not in ("ready", "alive"):
                return [kind, *content]

    def stop(self) -> None:
        self.process.kill()
        self.process.wait()
        for pipe in (self._requests, self._replies):
            with suppress(OSError):
                pipe.close()


class Pool:
    def __init__(self, size: int) -> None:
        self.size = size
        self._idle: list[_Worker] = []
        self._busy: set[_Worker] = set()
        self._changed = threading.Condition()
        self._closed = threading.Event()
        self._has_started = False

    @property
    def free(self) -> int:
        return self.size - len(self._busy)

    def run(
        self, job: str, subject: str, *arguments: Any, take: Callable[[str, bytes], None]
    ) -> None:
        """Run a method of `worker.Jobs` on the file named `subject`, and `take` each entry.

        A crash may be no fault of the file's, so the job gets one more try, in a new process.
        """
        for is_retry in (False, True):
            try:
                with self._borrow(subject, fresh=is_retry) as worker:
                    kind, *why = worker.exchange((job, subject, *arguments), take)
                break
            except _Lost:
                self._check_open()
                status = worker.process.returncode
                if worker.silent_seconds > HANG_SECONDS:
                    raise MediaError(
                        f"Decoding {subject} made no progress for {HANG_SECONDS:g} s. The file is "
                        "damaged, or its disk has stopped answering."
                    ) from None
                if is_retry and not worker.is_ready:
                    raise StopError(
                        f"The decoder did not start (exit status {status}). Check that "
                        f"{sys.executable} can import av and PIL."
                    ) from None
                if is_retry:
                    raise MediaError(
                        f"The decoder crashed twice on {subject} (exit status {status}). The file "
                        "is damaged, or memory ran out."
                    ) from None
        if kind == "irregular":
            raise Irregular
        if kind == "failed":
            raise MediaError(*why)

    def run_all(self, jobs: Sequence[tuple[Any, ...]], take: Callable[[str, bytes], None]) -> None:
        """Run several jobs side by side, each given as the arguments of `run`."""
        threads = min(len(jobs), self.size)
        list(concurrently(lambda job: self.run(*job, take=take), jobs, threads))

    def close(self) -> None:
        with self._changed:
            self._closed.set()
            self._changed.notify_all()
            idle, busy, self._idle = self._idle, list(self._busy), []
        for worker in (*idle, *busy):
            worker.process.kill()
        for worker in idle:
            worker.stop()
        for worker in busy:  # the threads that borrowed these close their pipes
            worker.process.wait()

    def _check_open(self) -> None:
        if self._closed.is_set():
            raise StopError("The frame store has been closed.")

    @contextmanager
    def _borrow(self, subject: str, fresh: bool) -> Iterator[_Worker]:
        with self._changed:
            self._changed.wait_for(lambda: self.free or self._closed.is_set())
            self._check_open()
            if not self._has_started:
                self._has_started = True
                threading.Thread(target=self._watch, daemon=True).start()
            if fresh and self._idle:
                self._idle.pop().stop()
            if fresh or not self._idle:
                worker = _Worker()
            else:
                worker = max(self._idle, key=lambda idle: (idle.subject == subject, idle.is_ready))
                self._idle.remove(worker)
            worker.subject = subject
            self._busy.add(worker)
        reusable = False
        try:
            yield worker
            reusable = True
        finally:
            with self._changed:
                self._busy.remove(worker)
                self._changed.notify()
                if reusable := reusable and not self._closed.is_set():
                    self._idle.append(worker)
            if not reusable:
                worker.stop()

    def _watch(self) -> None:
        # Counting rounds rather than reading a clock means that a suspended run is no hang.
        while not self._closed.wait(_WATCH_SECONDS):
            with self._changed:
                for worker in self._busy:
                    worker.silent_seconds += _WATCH_SECONDS
                    if worker.silent_seconds > HANG_SECONDS:
                        worker.process.kill()
