"""Keeps a run from mixing replies from before and after an edit to a file that its method reads."""

import threading
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from crosslens.core import InputError, StopError
from crosslens.core.code import make_reads
from crosslens.core.identity import digest_file
from crosslens.core.imports import find_project, strip_project
from crosslens.core.outline import find_source, list_sources
from crosslens.core.reads import is_output
from crosslens.runs import Job, RunFolder

_OUTPUT = ""
"""Stands in the place of a digest once the code has itself written to the file, as to a cache."""


class OwnFiles:
    """The files that a job's method and sampler read, named so that their folder may move."""

    def __init__(self, job: Job) -> None:
        sources = [source for code in _list_own_code(job) for source in list_sources(code)]
        self.reads = make_reads(sources)
        self._is_first = True
        self._project = find_project(sources[0]) if sources else Path()
        self._digests: dict[str, str] = {}
        self._edited: str | None = None
        self._confirming = threading.Lock()

    def confirm(self) -> dict[str, str]:
        """Return the digests that no earlier reply has brought. Stop if a file has been edited."""
        digests = {}
        with self._confirming:
            news = self.reads.take_news()
            self.reads.hand_on(news if self._is_first else ())
            self._is_first = False
            self._edited = self._edited or next(filter(self._is_edited, news), None)
            if self._edited:
                raise StopError(
                    f"{self._edited}, which your method or sampler reads, has changed during the "
                    "run. Put it back to go on, or start a new run."
                )
            for path, is_input in news.items():
                if path not in self._digests or (self._digests[path] and not is_input):
                    with suppress(OSError):
                        self._digests[path] = digest_file(Path(path)) if is_input else _OUTPUT
                        digests[strip_project(path, self._project)] = self._digests[path]
        return digests

    def _is_edited(self, path: str) -> bool:
        with suppress(OSError):  # an editor may save the same text again
            is_touched = self.reads.has_changed(path)
            return is_touched and digest_file(Path(path)) != self._digests.get(path)
        return False


def refuse_changed_files(job: Job, folder: RunFolder, remedy: str) -> None:
    """Refuse to go on with a run, or to pass it off as new, once such a file has been edited."""
    if not (own := _list_own_code(job)):
        return
    stored = {each for attempt in folder.attempts for each in attempt.files.items()}
    if changed := next(_find_changed(stored, find_project(find_source(own[0]))), None):
        raise InputError(
            f"{folder.path} holds another run: {changed}, which your method or sampler read, has "
            f"changed since. {remedy}, or go back to what it was run with. If it is only a cache, "
            "delete it, or move it into a folder named .cache."
        )


def _find_changed(stored: set[tuple[str, str]], project: Path) -> Iterator[Path]:
    for name, content in sorted(stored):
        with suppress(OSError):  # code that needs a file that is gone will fail by itself
            is_input = (name, _OUTPUT) not in stored and not is_output(str(project / name))
            if is_input and digest_file(project / name) != content:
                yield project / name


def _list_own_code(job: Job) -> list[Callable[..., Any]]:
    is_built_in = ":" not in (job.protocol.method or "")
    own = None if is_built_in else job.method, job.sampler
    return [code for code in own if code is not None]
