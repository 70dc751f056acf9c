"""`fetch`: a benchmark's questions, and then the media that the chosen ones show."""

import os
import tempfile
import threading
from collections.abc import Callable, Collection, Iterable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from functools import partial
from pathlib import Path
from typing import Any

from rich.filesize import decimal

from crosslens.benchmarks import find_benchmark
from crosslens.core import InputError, Question
from crosslens.core.disk import free_bytes
from crosslens.core.options import PathLike, ProtocolOptions, Selection, user_path
from crosslens.core.progress import notify, progress
from crosslens.core.threads import concurrently
from crosslens.datasets import archives
from crosslens.datasets.hub import Repository
from crosslens.engine import load_job, make_protocol

_DOWNLOADS_AT_ONCE = 8


@dataclass(frozen=True, slots=True, kw_only=True)
class Fetched:
    """What `fetch` did or, in a dry run, would do. Paths are relative to `data`."""

    benchmark: str
    data: Path
    dry_run: bool
    files: int = 0
    download_bytes: int = 0
    disk_bytes: int = 0
    present: int = 0
    """Files that were there already."""
    differing: Sequence[str] = ()
    """Files that were there with another size than the hub's. They are never overwritten."""
    not_on_hub: Sequence[str] = ()
    """What the hub should have had, and does not."""
    missing: Sequence[str] = ()
    """Media that the chosen questions show and that is still not there."""
    by_hand: str = ""


@dataclass(slots=True)
class _Plan:
    """Files to put in `data`. The steps of one lane run in order, and lanes side by side."""

    data: Path
    lanes: list[list[Callable[[], None]]] = field(default_factory=list)
    due: set[str] = field(default_factory=set)
    download_bytes: int = 0
    disk_bytes: int = 0
    present: int = 0
    differing: list[str] = field(default_factory=list)

    def add_file(self, hub: Repository, path: str) -> None:
        archives.refuse_escape(path, "The data set")
        size, to = hub.files[path].size, self.data / path
        if self._lacks(path, size):
            left = size - (_size(hub.partial(path, to)) or 0)
            self.download_bytes += left
            self.disk_bytes += left
            self.lanes.append([partial(hub.download, path, to)])

    def add_archive(
        self, hub: Repository, name: str, shown: Collection[str], stack: ExitStack
    ) -> None:
        """Members come straight from the hub, unless the archive has been downloaded by hand."""
        archives.refuse_escape(name, "The data set")
        size = hub.files[name].size
        is_local = _size(self.data / name) == size
        file = stack.enter_context((self.data / name).open("rb") if is_local else hub.open(name))
        archive = stack.enter_context(archives.opened(name, file, size))
        self.lanes.append(lane := [])
        for path, member in archives.wanted_members(name, archive, shown).items():
            if self._lacks(path, member.file_size):
                self.download_bytes += 0 if is_local else member.compress_size
                self.disk_bytes += member.file_size
                lane.append(partial(archives.unpack, name, archive, member, self.data / path))

    def _lacks(self, path: str, size: int) -> bool:
        if path in self.due:
            return False
        if (found := _size(self.data / path)) is None:
            self.due.add(path)
            return True
        self.present += 1
        if found != size:
            self.differing.append(path)
        return False

    def announce(self, what: str) -> None:
        free = free_bytes(self.data)
        notify(
            f"{what}: {len(self.due):,} file(s), {decimal(self.download_bytes)} to download, "
            f"{decimal(self.disk_bytes)} on disk ({decimal(free)} free)."
        )
        if self.disk_bytes > free:
            raise InputError(
                f"{self.data} needs {decimal(self.disk_bytes)} and has {decimal(free)} free. "
                "Choose another --data, or fewer --tasks."
            )

    def carry_out(self, what: str) -> None:
        with progress(what, len(self.due)) as advance:
            counting = threading.Lock()

            def follow(lane: list[Callable[[], None]]) -> None:
                for step in lane:
                    step()
                    with counting:
                        advance()

            list(concurrently(follow, self.lanes, _DOWNLOADS_AT_ONCE))


def fetch(
    benchmark: str,
    *,
    data: PathLike,
    dry_run: bool = False,
    **options: Any,
) -> Fetched:
    """Download what a run needs. The same call goes on after an interruption.

    Args:
        benchmark: A name that `list_benchmarks` gives.
        data: The folder to download into.
        dry_run: Only tell the size, and leave `data` alone.
        **options: `tasks`, `settings`, `limit` and `seed`, as the run will have them.
    """
    found = find_benchmark(benchmark)
    chosen = ProtocolOptions(**vars(Selection.parse(options)))
    make_protocol(found, chosen)  # a mistyped task is refused before anything is downloaded
    folder, download = user_path(data), found.download
    if download is None:
        raise InputError(f"{benchmark} runs on your own files, so there is nothing to fetch.")
    if folder.is_file():
        raise InputError(f"--data {data} is a file. Give the folder to download into.")
    fetched = Fetched(benchmark=benchmark, data=folder, dry_run=dry_run, by_hand=download.by_hand)
    if download.repository is None:
        return fetched

    hub = Repository(download.repository, download.revision)
    names = [p for p in hub.files if any(fnmatchcase(p, glob) for glob in download.question_files)]
    texts, media = _Plan(folder), _Plan(folder)
    with ExitStack() as stack:
        for name in names:
            texts.add_file(hub, name)
        texts.announce("Questions")
        # Only the questions tell which media is needed, so even a dry run reads them.
        source = folder
        if dry_run and texts.due:
            source = Path(stack.enter_context(tempfile.TemporaryDirectory()))
            for name in names:
                hub.download(name, source / name)
        else:
            texts.carry_out("Fetching questions")
        questions = load_job(benchmark, source, chosen).questions
        shown = _shown(source, questions)
        not_on_hub = []
        for name in dict.fromkeys(download.media_files(source, questions)):
            paths = _listed(name, hub)
            if not paths and not (folder / name.removesuffix(".zip")).exists():
                not_on_hub.append(name)
            for path in paths:
                if path.endswith(".zip"):
                    media.add_archive(hub, path, shown, stack)
                elif path not in names:
                    media.add_file(hub, path)
        media.announce("Media")
        if not dry_run:
            media.carry_out("Fetching media")
    coming = media.due | {os.path.dirname(path) for path in media.due}
    return replace(
        fetched,
        files=len(texts.due) + len(media.due),
        download_bytes=texts.download_bytes + media.download_bytes,
        disk_bytes=texts.disk_bytes + media.disk_bytes,
        present=texts.present + media.present,
        differing=texts.differing + media.differing,
        not_on_hub=not_on_hub,
        missing=sorted(path for path in shown - coming if _size(folder / path) is None),
    )


def _listed(name: str, hub: Repository) -> list[str]:
    """The hub's files for a path, or for a folder that ends in a slash."""
    if name.endswith("/"):
        return [path for path in hub.files if path.startswith(name)]
    return [name] if name in hub.files else []


def _shown(data: Path, questions: Iterable[Question]) -> set[str]:
    videos = {video for question in questions for video in question.videos}
    paths = (path for video in videos for path in video.images or [video.path])
    root = os.path.join(data, "")
    return {os.path.normpath(path).removeprefix(root).replace(os.sep, "/") for path in paths}


def _size(path: Path) -> int | None:
    try:
        return path.stat().st_size
    except FileNotFoundError:
        return None
