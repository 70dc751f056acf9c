"""Whether two files, or two sets of weights, are the same."""

import hashlib
import os
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import orjson

from crosslens.core.disk import cache_folder, write_whole
from crosslens.core.protocol import digest

Weights = Mapping[str, Any]
"""What is known of a model's weights, such as a commit, a precision or a server's model root."""

UNNAMED = "unnamed-"
"""Begins the revision that is made up for weights that neither we nor the user can name."""

_REMEMBERED_FROM_BYTES = 1_000_000
_BLOCK_BYTES = 4096


def compare_weights(before: Weights, now: Weights) -> dict[str, tuple[Any, Any]]:
    """Return each fact in which they differ. One that only one side knows proves nothing."""
    names = [name for name in before if name in now]
    # A user who names the weights says that unnamed replies are not theirs, and the reverse.
    if "revision" in before or not now.get("revision", UNNAMED).startswith(UNNAMED):
        names.append("revision")
    return {n: (before.get(n), now.get(n)) for n in names if before.get(n) != now.get(n)}


def describe_changes(changes: Mapping[str, tuple[Any, Any]]) -> list[str]:
    return [f"{name} was {was!r} and is now {now!r}" for name, (was, now) in changes.items()]


def find_model_folders(name: str) -> list[Path]:
    """Return a model's folder and, if it is an adapter, that of its base, where they are local."""
    # A server's name for its model may be a path that this user cannot look into.
    if not os.path.isdir(name := os.path.expanduser(name)):
        return []
    base = ""
    with suppress(OSError, ValueError, KeyError):
        config = orjson.loads(Path(name, "adapter_config.json").read_bytes())
        base = str(config["base_model_name_or_path"])
    return [Path(folder) for folder in (name, base) if os.path.isdir(folder)]


def list_weight_files(name: str) -> list[Path]:
    """Return the weights that a model's name leads to on this machine."""
    if name.endswith(".gguf") and os.path.isfile(name):
        return [Path(name)]
    return [
        path
        for folder in find_model_folders(name)
        for path in sorted([*folder.glob("*.safetensors"), *folder.glob("*model*.bin")])
    ]


def sample_weights(paths: Iterable[Path], blocks: int) -> str:
    """Return a digest of so many blocks of each file. Training changes weights all over them."""
    found = hashlib.sha256()
    for path in paths:
        size = path.stat().st_size
        with path.open("rb", buffering=0) as file:
            for start in range(0, size, max(_BLOCK_BYTES, size // blocks)):
                file.seek(start)
                found.update(file.read(_BLOCK_BYTES))
    return found.hexdigest()[:16]


def digest_file(path: Path) -> str:
    """Return a digest of all of a file's content. A large file is read once, until it changes."""
    status = path.stat()
    state = digest(str(path.resolve()), status.st_size, status.st_mtime_ns, status.st_ctime_ns)

    def read() -> tuple[str, int]:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest(), status.st_size

    return remember_digest(state, read)


def remember_digest(state: str, read: Callable[[], tuple[str, int]]) -> str:
    """Return the digest of files in some `state`. `read` gives it, with how many bytes it read."""
    memo = cache_folder() / "digests" / state
    with suppress(OSError):
        if remembered := memo.read_text():  # a crash can leave a renamed file empty
            return remembered
    content, size = read()
    if size > _REMEMBERED_FROM_BYTES:
        with suppress(OSError):
            write_whole(memo, content)
    return content
