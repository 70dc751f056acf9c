"""Every error that crosslens raises on purpose, sorted by what the run should do next."""

import difflib
import errno
import importlib.util
from collections.abc import Iterable
from typing import Any


class CrosslensError(Exception):
    """An error whose message is written for the user: the cause, then the remedy."""

    is_free = False
    """Whether the request that it ended is known not to be billed."""


class InputError(CrosslensError):
    """A file, option or environment that the user has to fix. The command exits with 2."""


class BadRows(InputError):
    """Some rows of a file are wrong. `good` is what the others gave, so a check can go on."""

    def __init__(self, problems: list[str], good: list[Any]) -> None:
        lines = problems[:20]
        if len(problems) > len(lines):
            lines.append(f"... and {len(problems) - len(lines):,} more.")
        heading = [f"{len(problems):,} rows need fixing:"] if len(problems) > 1 else []
        super().__init__("\n  ".join(heading + lines))
        self.problems = problems
        self.good = good


class QuestionError(CrosslensError):
    """One question cannot be answered. It is recorded as failed and the run goes on."""


class MediaError(QuestionError):
    """A video or image cannot be read. The message names the file."""


class TransientError(QuestionError):
    """A request failed in a way that may pass, so it is worth sending again."""

    def __init__(
        self, message: str, *, wait_seconds: float | None = None, overloaded: bool = False
    ) -> None:
        super().__init__(message)
        self.wait_seconds = wait_seconds
        self.overloaded = overloaded


class StopError(CrosslensError):
    """Going on is pointless (a bad key, no credit, a full disk). The run stops, resumably."""


def unknown(what: str, name: str, choices: Iterable[str]) -> InputError:
    """The error for a mistyped name, with the likeliest intended one."""
    known = {choice.casefold(): choice for choice in choices}
    close = difflib.get_close_matches(name.casefold(), known, n=1)
    hint = f" Did you mean {known[close[0]]!r}?" if close else ""
    return InputError(
        f"Unknown {what} {name!r}.{hint} Choose from: {join_names(known.values(), 30)}."
    )


def join_names(names: Iterable[str], most: int = 10) -> str:
    """Names joined by commas, cut short so that a message stays readable."""
    items = list(names)
    more = f" and {len(items) - most:,} more" if len(items) > most else ""
    return ", ".join(items[:most]) + more


def require(extra: str, *modules: str) -> None:
    """Refuse, with the command that fixes it, unless an extra's packages are installed."""
    for module in modules:
        try:
            found = importlib.util.find_spec(module) is not None
        except ModuleNotFoundError:  # the parent of a dotted name
            found = False
        if not found:
            raise InputError(
                f"This needs {module}, which comes with the '{extra}' extra. "
                f'In your crosslens checkout, run: pip install ".[{extra}]"'
            )


def require_version(library: str, oldest: str, purpose: str) -> None:
    """Refuse a library that pyproject.toml allows only because CLIP-CC's judges need it so old."""
    from importlib.metadata import version

    from packaging.version import Version

    if Version(found := version(library)) < Version(oldest):
        raise InputError(
            f"{purpose} needs {library} {oldest} or later, and this environment has {found}. "
            f'Run: pip install "{library}>={oldest}"'
        )


def describe_disk_error(error: OSError, path: object = None) -> str:
    """Say where the system refused, and what to do about it."""
    place = path or error.filename
    said = (
        f"{place}: {error.strerror}." if place and error.strerror else f"{error.strerror or error}."
    )
    if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
        return f"{said} Make room on that disk, then run the same command to go on."
    if error.errno in (errno.EACCES, errno.EPERM, errno.EROFS):
        return f"{said} Get leave to use it, or choose another place."
    return said
