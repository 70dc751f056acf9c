"""Names for a video's content, which are the same for a copy on another machine.

A fingerprint is a digest of a few blocks, a full stop, and a digest of every byte. Runs of format 1
hold only the first part.
"""

import hashlib
import os
import threading
from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import partial
from typing import NamedTuple, Self

from xxhash import xxh3_128

from crosslens.core import MediaError, StopError, Video, digest
from crosslens.core.identity import remember_digest
from crosslens.core.memo import Memo
from crosslens.core.threads import concurrently
from crosslens.media.cache import short_name
from crosslens.media.files import identity, list_files, list_media, unreadable

READS_AT_ONCE = 8

_SAMPLED_BLOCKS = 8
_BLOCK_BYTES = 4096
_CHUNK_BYTES = 4 * 1024**2

_reading = threading.Semaphore(READS_AT_ONCE)
_known: Memo[str] = Memo(100_000)


class _Snapshot(NamedTuple):
    """A video's files, with what the file system said of each at one moment."""

    video: Video
    paths: Sequence[str]
    are_recordings: bool
    state: str

    @classmethod
    def take(cls, video: Video) -> Self:
        images, recordings = list_media(video)
        paths = images or recordings or (video.path,)
        return cls(video, paths, bool(recordings), _read_state(video, paths))

    def is_current(self) -> bool:
        return _read_state(self.video, self.paths) == self.state

    def fingerprint(self) -> str:
        """What is remembered of a file that changes meanwhile is never looked up again."""
        if self.are_recordings:
            found = _known.get(self.state, self._combine)
        else:
            found = _known.get(self.state, partial(_digest_files, self.paths, self.state))
        track = self.video.track
        return found if track == 1 else ".".join(digest(part, track) for part in found.split("."))

    def _combine(self) -> str:
        def name(path: str) -> tuple[str, str]:
            return path, fingerprint(Video(path))

        own = dict(concurrently(name, self.paths, READS_AT_ONCE))
        named = [(ascii(os.path.basename(path)), own[path]) for path in self.paths]  # for the times
        return f"{_sample_blocks(self.paths)}.{digest(named)}"


def fingerprint(video: Video) -> str:
    """Return a digest of all of a video's content. A file is read once, until it changes."""
    return _Snapshot.take(video).fingerprint()


def digest_footage(videos: Iterable[Video]) -> str:
    """Return one digest of many videos' content. Any that cannot be read is passed over."""

    def read(video: Video) -> str:
        with suppress(MediaError):
            return fingerprint(video)
        return ""

    return digest(sorted(concurrently(read, set(videos), READS_AT_ONCE)))


def sample_content(video: Video) -> str:
    """Return a fingerprint's first part, which is cheap and misses many small changes."""
    sampled = _sample_blocks(list_files(video))
    return sampled if video.track == 1 else digest(sampled, video.track)


def is_partial(stored: str) -> bool:
    return "." not in stored


def is_same_content(one: str, other: str) -> bool:
    """Compare two fingerprints, as far as both go."""
    return all(a == b for a, b in zip(one.split("."), other.split("."), strict=False))


class Watch:
    """Fingerprints videos while a run asks about them, and stops it if one changes."""

    def __init__(self) -> None:
        self._first: dict[Video, _Snapshot] = {}
        self._confirmed: dict[Video, tuple[_Snapshot, str]] = {}

    def begin(self, videos: Sequence[Video]) -> None:
        """Call this before reading their frames. The hashing goes on in the background."""
        for video in videos:
            if video not in self._first:
                snapshot = self._first.setdefault(video, _Snapshot.take(video))
                threading.Thread(target=_work_ahead, args=(snapshot,), daemon=True).start()

    def confirm(self, videos: Sequence[Video]) -> tuple[str, ...]:
        """Return the fingerprints of videos that are still as they were when first seen."""
        return tuple(map(self._confirm, videos))

    def _confirm(self, video: Video) -> str:
        snapshot, earlier = self._confirmed.get(video, (self._first[video], None))
        shown = earlier or snapshot.fingerprint()
        if not snapshot.is_current():
            snapshot = _Snapshot.take(video)  # it may only have been touched
            if snapshot.fingerprint() != earlier:
                raise StopError(
                    f"{video.path} changed during the run, and replies about two versions are "
                    "never mixed. Put it back and run the same command, or choose another --out."
                )
        self._confirmed[video] = snapshot, shown
        return shown


def _work_ahead(snapshot: _Snapshot) -> None:
    with suppress(MediaError):  # it is raised again for whoever needs the result
        snapshot.fingerprint()


def _read_state(video: Video, paths: Sequence[str]) -> str:
    folder = () if video.images or video.files or video.path in paths else (video.path,)
    return short_name(repr([identity(path) for path in (*folder, *paths)]))


def _digest_files(paths: Sequence[str], state: str) -> str:
    def read() -> tuple[str, int]:
        whole, size = xxh3_128(), 0
        with _reading:
            for path in paths:
                try:
                    with open(path, "rb", buffering=0) as file:
                        while chunk := file.read(_CHUNK_BYTES):
                            whole.update(chunk)
                            size += len(chunk)
                except OSError as error:
                    raise unreadable(path, error) from None
                whole.update(b"%d" % size)
        return f"{_sample_blocks(paths)}.{whole.hexdigest()}", size

    return remember_digest(f"video-{state}", read)


def _sample_blocks(paths: Sequence[str]) -> str:
    """Digest a file's size and eight blocks spread over it, or the size of each of many files."""
    found = hashlib.sha256()
    try:
        if len(paths) > 1:
            found.update(repr([os.path.getsize(path) for path in paths]).encode())
        else:
            identity(paths[0])  # opening a pipe would block
            with open(paths[0], "rb", buffering=0) as file:
                size = file.seek(0, os.SEEK_END)
                found.update(b"%d" % size)
                for block in range(_SAMPLED_BLOCKS):
                    file.seek(max(0, size - _BLOCK_BYTES) * block // (_SAMPLED_BLOCKS - 1))
                    found.update(file.read(_BLOCK_BYTES))
    except OSError as error:
        raise unreadable(error.filename or paths[0], error) from None
    return found.hexdigest()[:16]
