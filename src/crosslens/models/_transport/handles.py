"""Keeping the requests in flight within the number of files that a process may have open."""

import sys
from contextlib import suppress
from functools import cache

from crosslens.core.progress import notify

_OTHER_FILES = 96


def fit_file_limit(concurrency: int, replicas: int) -> int:
    """Return the concurrency that the limit allows, once it has been raised as far as needed."""
    if sys.platform == "win32":  # its sockets are not counted
        return concurrency
    import resource

    each = replicas + 1  # a connection may stay open to every replica, and a frame is being read
    needed = concurrency * each + _OTHER_FILES
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    if soft == resource.RLIM_INFINITY or soft >= needed:
        return concurrency
    with suppress(ValueError, OSError):  # macOS has a lower limit than the one it states
        raised = needed if hard == resource.RLIM_INFINITY else min(needed, hard)
        resource.setrlimit(resource.RLIMIT_NOFILE, (raised, hard))
        soft = raised
    return concurrency if soft >= needed else _lower(max(1, (soft - _OTHER_FILES) // each), soft)


@cache
def _lower(concurrency: int, files: int) -> int:
    notify(f"Only {files:,} files may be open (ulimit -n), so {concurrency:,} requests go at once.")
    return concurrency
