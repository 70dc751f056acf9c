"""A decoding process. It takes jobs on standard input and ends when that closes.

A job is a method of `Jobs`, and yields the named entries that the cache will hold.
"""

import marshal
import os
import queue
import sys
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, suppress
from typing import Any

from av import VideoFrame
from PIL import Image

from crosslens.core import MediaError, Render, Timeline
from crosslens.media._decode.decoder import plain, prime, sparse
from crosslens.media._decode.index import Gop, Index, Irregular, Order
from crosslens.media._decode.indexer import build_index
from crosslens.media._decode.pixels import frame_jpeg, stretch_size
from crosslens.media._decode.source import Source
from crosslens.media.limits import check_size

Entries = Iterator[tuple[str, bytes]]
Settings = tuple[Any, ...]
"""The fields of a `Render`."""
Track = tuple[str, str, int]
"""The fields of a `FileTrack`."""

_HEARTBEAT_SECONDS = 0.25


def _threaded(job: Callable[..., Entries]) -> Callable[..., Entries]:
    """Decoder threads report errors late, so that those of an open GOP's first frames, which are
    expected, look like damage. A single thread has the last word."""

    def run(jobs: "Jobs", threads: int, *arguments: Any) -> Entries:
        if threads > 1:
            with suppress(MediaError, Irregular):
                yield from job(jobs, threads, *arguments)
                return
        yield from job(jobs, 1, *arguments)

    return run


class Jobs:
    """Only stills need NumPy, which would be a third of the time that a worker takes to start."""

    def __init__(self, alive: Callable[[], None]) -> None:
        self._alive = alive
        self._kept: dict[tuple[Track, int], Source] = {}

    def index(self, path: str, track: int) -> Entries:
        yield from build_index(lambda: Source(path, self._alive, track=track)).serialise().items()

    @_threaded
    def sparse_frames(
        self,
        threads: int,
        track: Track,
        settings: Settings,
        aspect: float,
        order: Order,
        gops: Sequence[tuple[int, ...]],
        frames: Sequence[int],
    ) -> Entries:
        # The file stays open, because the next job is often another piece of it.
        if (track, threads) not in self._kept:
            self.forget()
            prime(self._kept.setdefault((track, threads), self._open(track, threads)))
        source, render = self._kept[track, threads], Render(*settings)
        try:
            for index, frame in sparse(source, order, [Gop(*gop) for gop in gops], frames):
                yield str(index), _render(source, frame, render, aspect)
        except MediaError:
            raise Irregular from None  # seeking may be at fault, so a plain decode decides

    @_threaded
    def plain_frames(
        self,
        threads: int,
        track: Track,
        settings: Settings,
        aspect: float,
        frames: Sequence[int],
        total: int | None,
    ) -> Entries:
        """With `total`, go on to the end and check that the file has as many frames."""
        wanted, render, count = set(frames), Render(*settings), 0
        with closing(self._open(track, threads)) as source:
            for count, frame in enumerate(plain(source), 1):
                if count - 1 in wanted:
                    yield str(count - 1), _render(source, frame, render, aspect)
                if total is None and count > frames[-1]:
                    return
            if count != total:
                raise source.damaged(f"it decodes to {count:,} frames, which its index contradicts")

    def still_index(self, path: str) -> Entries:
        from crosslens.media._decode.stills import still_size

        yield from Index(Timeline([0.0], 1.0, *still_size(path))).serialise().items()

    def stills(self, paths: Sequence[tuple[str, str]], settings: Settings) -> Entries:
        from crosslens.media._decode.stills import still_jpeg

        for name, path in paths:
            yield name, still_jpeg(path, Render(*settings))

    def grid(
        self, name: str, cells: Sequence[bytes], labels: Sequence[str], settings: Settings
    ) -> Entries:
        from crosslens.media.grids import stitch

        yield name, stitch(cells, labels, Render(*settings))

    def forget(self) -> None:
        while self._kept:
            self._kept.popitem()[1].close()

    def _open(self, track: Track, threads: int) -> Source:
        path, _, number = track
        return Source(path, self._alive, threads, number)


def _render(source: Source, frame: VideoFrame, render: Render, aspect: float) -> bytes:
    check_size(source.path, *(size := stretch_size(frame, aspect)))
    return frame_jpeg(frame, render, render.size(*size))


def serve() -> None:
    # Whatever a library prints must not land among the replies.
    replies = os.fdopen(os.dup(sys.stdout.fileno()), "wb")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
    last_sent = 0.0

    def send(*message: str | bytes) -> None:
        nonlocal last_sent
        last_sent = time.monotonic()
        try:
            replies.write(marshal.dumps(message))
            replies.flush()
        except OSError:
            os._exit(0)

    def alive() -> None:
        if time.monotonic() - last_sent > _HEARTBEAT_SECONDS:
            send("alive")

    requests: queue.SimpleQueue[tuple[Any, ...]] = queue.SimpleQueue()
    threading.Thread(target=_listen, args=(requests,), daemon=True).start()
    Image.MAX_IMAGE_PIXELS = None  # `limits` has its own, with a message that names the file
    jobs = Jobs(alive)
    send("ready")
    while True:
        job, subject, *arguments = requests.get()
        try:
            for name, data in getattr(jobs, job)(*arguments):
                send("entry", name, data)
        except Irregular:
            jobs.forget()
            send("irregular")
        except Exception as error:
            jobs.forget()
            explained = isinstance(error, MediaError)
            send("failed", str(error) if explained else f"{subject} cannot be decoded: {error!r}.")
        else:
            send("done")


def _listen(requests: queue.SimpleQueue[tuple[Any, ...]]) -> None:
    """The pipe closes however the parent ends, and this notices even in the middle of a job."""
    try:
        while True:
            requests.put(marshal.load(sys.stdin.buffer))
    finally:
        os._exit(0)
