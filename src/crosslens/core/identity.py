"""Whether two files, or two sets of weights, are the same."""

import hashlib
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from crosslens.core.disk import cache_folder, write_whole
from crosslens.core.protocol import digest

Weights = Mapping[str, Any]
"""What is known of a model's weights, such as a commit, a precision or a server's model root."""

UNNAMED = "unnamed-"
"""Begins the revision that is made up for weights that neither we nor the user can name."""

_REMEMBERED_FROM_BYTES = 1_000_000


def compare_weights(before: Weights, now: Weights) -> dict[str, tuple[Any, Any]]:
    """Return each fact in which they differ. One that only one side knows proves nothing."""
    names = [name for name in before if name in now]
    # A user who names the weights says that unnamed replies are not theirs, and the reverse.
    if "revision" in before or not now.get("revision", UNNAMED).startswith(UNNAMED):
        names.append("revision")
    return {n: (before.get(n), now.get(n)) for n in names if before.get(n) != now.get(n)}


def describe_changes(changes: Mapping[str, tuple[Any, Any]]) -> list[str]:
    return [f"{name} was {was!r} and is now {now!r}" for name, (was, now) in changes.items()]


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
