"""Writing that survives `kill -9`, a full disk and NFS."""

import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

import orjson
from platformdirs import user_cache_path

from crosslens.core.errors import InputError


def cache_folder() -> Path:
    """Where frames and embeddings are kept. It is safe to delete at any time."""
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
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def write_whole(path: Path, content: bytes | str) -> None:
    with write_atomically(path) as file:
        file.write(content.encode() if isinstance(content, str) else content)


def write_json(path: Path, document: object) -> Path:
    """Indented, for people to read. Dataclasses become objects, and paths text."""
    options = orjson.OPT_INDENT_2 | orjson.OPT_APPEND_NEWLINE
    write_whole(path, orjson.dumps(document, default=os.fspath, option=options))
    return path


@contextmanager
def hold_lock(lock: Path, if_taken: str) -> Iterator[None]:
    """Hold a lock against other processes, or refuse with that message rather than wait."""
    from filelock import FileLock, Timeout  # which decoding workers have no use for

    try:
        taken = FileLock(lock, blocking=False, thread_local=False).acquire()
    except Timeout:
        raise InputError(if_taken) from None
    with taken:
        yield


def free_bytes(path: Path) -> int:
    """On the disk that a path is on, or would be."""
    return shutil.disk_usage(next(filter(os.path.exists, (path, *path.parents)))).free
