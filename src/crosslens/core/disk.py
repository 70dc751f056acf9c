"""Writing that survives `kill -9`, a full disk and NFS, and that spares other people's files."""

import errno
import hashlib
import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path
from typing import BinaryIO

import orjson
from platformdirs import user_cache_path

from crosslens.core.errors import InputError

_MARK_WITHIN_BYTES = 64 * 1024
_NO_LOCKS = (errno.ENOLCK, errno.ENOSYS, errno.EOPNOTSUPP)

_held_back: ContextVar[dict[Path, Path] | None] = ContextVar("held_back", default=None)
"""Within `guard_writes`, the finished files that wait to take their places."""


def cache_folder() -> Path:
    """Return where frames and embeddings are kept. It is safe to delete at any time."""
    return Path(os.environ.get("CROSSLENS_CACHE") or user_cache_path("crosslens")).absolute()


@contextmanager
def write_atomically(path: Path) -> Iterator[BinaryIO]:
    """Write a file that appears whole or not at all."""
    if os.path.isdir(path):
        raise InputError(f"{path} is a folder. Give the name of a file.")
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.{secrets.token_hex(4)}.partial")
    try:
        with partial.open("wb") as file:
            yield file
        if (waiting := _held_back.get()) is None:
            partial.replace(path)
        else:
            waiting[partial] = path
    except BaseException:
        partial.unlink(missing_ok=True)
        raise


def write_whole(path: Path, content: bytes | str) -> None:
    with write_atomically(path) as file:
        file.write(content.encode() if isinstance(content, str) else content)


def write_json(path: Path, document: object) -> Path:
    """Write indented JSON, for people to read. Dataclasses become objects, and paths text."""
    options = orjson.OPT_INDENT_2 | orjson.OPT_APPEND_NEWLINE
    write_whole(path, orjson.dumps(document, default=os.fspath, option=options))
    return path


def refuse_overwrite(path: Path, option: str, mark: bytes = b"") -> None:
    """Refuse to replace a file that holds anything which crosslens did not write.

    A file is ours if `mark` stands near either end, or if it is as `guard_writes` left it. `option`
    is the flag by which the user can choose another place.
    """
    if not path.exists() or path.is_dir():
        return
    if path.is_file():
        with path.open("rb") as file:
            ends = file.read(_MARK_WITHIN_BYTES)
            file.seek(max(0, path.stat().st_size - _MARK_WITHIN_BYTES))
            ends += file.read()
        if not ends or (mark and mark in ends) or _receipt(path).exists():
            return
    raise InputError(
        f"{path} is another file, which would be lost. Move it away, or choose another {option}."
    )


@contextmanager
def guard_writes(option: str, mark: bytes = b"") -> Iterator[None]:
    """Hold back what this thread writes, and put it in place only if nothing foreign is lost.

    This is for files in others' formats, which can carry no mark of ours.
    """
    waiting: dict[Path, Path] = {}
    token = _held_back.set(waiting)
    try:
        yield
        receipts = [_receipt(partial) for partial in waiting]
        for path, receipt in zip(waiting.values(), receipts, strict=True):
            if not path.is_file() or _receipt(path) != receipt:
                refuse_overwrite(path, option, mark)
        for (partial, path), receipt in zip(waiting.items(), receipts, strict=True):
            partial.replace(path)
            with suppress(OSError):  # without it, the file merely counts as foreign
                receipt.parent.mkdir(parents=True, exist_ok=True)
                receipt.touch()
    finally:
        _held_back.reset(token)
        for partial in waiting:
            partial.unlink(missing_ok=True)


def _receipt(path: Path) -> Path:
    """Return the empty file in the cache that says that we have written this content."""
    with path.open("rb") as file:
        return cache_folder() / "written" / hashlib.file_digest(file, "sha256").hexdigest()


@contextmanager
def hold_lock(lock: Path, if_taken: str | None = None) -> Iterator[None]:
    """Hold a lock against other processes. Given `if_taken`, refuse with it rather than wait."""
    from filelock import FileLock, Timeout  # which decoding workers have no use for

    try:
        taken = FileLock(lock, blocking=if_taken is None, thread_local=False).acquire()
    except Timeout:
        raise InputError(if_taken) from None
    except OSError as error:
        if error.errno not in _NO_LOCKS:
            raise
        raise InputError(
            f"{lock} cannot be locked ({error.strerror}), so another process could spoil what is "
            "written there. Choose a folder on a local disk, or have that disk mounted with locks "
            "(for NFS, without `nolock` and with lockd running; for Lustre, with `flock`)."
        ) from None
    with taken:
        yield


def free_bytes(path: Path) -> int:
    """Return the room on the disk that a path is on, or would be."""
    return shutil.disk_usage(next(filter(os.path.exists, (path, *path.parents)))).free
