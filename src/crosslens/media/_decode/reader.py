"""Video files' indexes and frames: from the cache, or else shared out among the workers."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import astuple
from functools import partial
from typing import NamedTuple, Self

from crosslens.core import MediaError, Render
from crosslens.core.memo import Memo
from crosslens.media._decode.index import PARTS, Index, Irregular
from crosslens.media._decode.pool import PIECES_PER_WORKER, Pool
from crosslens.media.cache import Add, Cache
from crosslens.media.files import identity, report_change

_REMEMBERED_BYTES = 32_000_000
_MOST_THREADS = 8


class FileTrack(NamedTuple):
    """One video track of a file, as that file is now."""

    path: str
    version: str
    number: int

    @classmethod
    def of(cls, path: str, number: int = 1) -> Self:
        return cls(path, identity(path), number)


class FileReader:
    def __init__(self, cache: Cache, pool: Pool) -> None:
        self._cache, self._pool = cache, pool
        self._indexes: Memo[Index] = Memo(
            _REMEMBERED_BYTES, lambda index: 1000 + 8 * (len(index.timeline) + len(index.gops))
        )
        self._faults: dict[FileTrack, str] = {}

    def index(self, track: FileTrack, is_image: bool = False) -> Index:
        def produce(absent: list[str], add: Add) -> None:
            with self._reading(track):
                if is_image:
                    self._pool.run("still_index", track.path, track.path, take=add)
                else:
                    self._pool.run("index", track.path, track.path, track.number, take=add)

        def load() -> Index:
            return Index.restore(self._cache.shelf(track).fetch(PARTS, produce))

        return self._indexes.get(track, load)

    def decode(
        self, track: FileTrack, render: Render, aspect: float, names: list[str], add: Add
    ) -> None:
        """Render the frames whose numbers are `names`, with their widths multiplied by `aspect`."""
        index, frames = self.index(track), sorted(map(int, names))
        check_range(track.path, frames, len(index.timeline))
        run, settings = partial(self._pool.run_all, take=add), (astuple(render), aspect)

        def threads(packets: int, pieces: int) -> int:
            """Decoder threads put to work the cores that there are too few keyframes for."""
            return index.ways(packets, min(_MOST_THREADS, self._pool.free // pieces))

        def in_order(total: int | None) -> None:
            count = threads(total or frames[-1], 1)
            run([("plain_frames", track.path, count, tuple(track), *settings, frames, total)])

        with self._reading(track):
            if index.order == "decoding":
                in_order(total=None)
                return
            pieces = index.split(frames, PIECES_PER_WORKER * self._pool.size)
            count = threads(max(piece.packets for piece in pieces), len(pieces))
            job = "sparse_frames", track.path, count, tuple(track), *settings, index.order
            try:
                run([(*job, piece.gops, piece.frames) for piece in pieces])
            except Irregular:
                in_order(total=len(index.timeline))  # these frames replace any added so far

    @contextmanager
    def _reading(self, track: FileTrack) -> Iterator[None]:
        """Guard the reading of a file. One that fails is not read again for each question."""
        if track in self._faults:
            raise MediaError(self._faults[track])
        try:
            yield
        except MediaError as error:
            self._faults[track] = str(error)
            raise
        if identity(track.path) != track.version:
            raise report_change(track.path)


def check_range(path: str, indices: Collection[int], count: int) -> None:
    for index in indices:
        if not 0 <= index < count:
            raise MediaError(f"{path} has {count:,} frames, so there is no frame {index:,}.")
