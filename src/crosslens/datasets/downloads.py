"""`fetch`: a benchmark's questions, and then the media that the chosen ones show."""

import os
import tempfile
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

from crosslens.benchmarks import find_benchmark
from crosslens.core import InputError, Question
from crosslens.core.options import PathLike, ProtocolOptions, Selection, user_path
from crosslens.datasets import archives
from crosslens.datasets.hub import Repository
from crosslens.datasets.plan import STAGING, ArchiveSource, FetchPlan, find_size, stage_compressed
from crosslens.engine import load_job, make_protocol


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
    texts, media, packed = FetchPlan(folder), FetchPlan(folder), FetchPlan(folder / STAGING)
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
        shown = _list_shown(source, questions)
        wanted = dict.fromkeys(download.media_files(source, questions))
        listed = {name: _list_files(name, hub) for name in wanted}
        paths = dict.fromkeys(path for found in listed.values() for path in found)
        sources = [
            ArchiveSource(*each, hub, folder) for each in archives.group_parts(paths).items()
        ]
        for path in paths:
            if path not in names and not archives.group_parts([path]):
                media.add_file(hub, path)
        for each in stage_compressed(sources, shown, media, packed, dry_run):
            media.add_archive(each, shown, stack)
        media.announce("Media")
        if not dry_run:
            media.carry_out("Fetching media")
    for part in () if dry_run else (part for each in sources for part in each.parts):
        with suppress(OSError):
            (packed.data / part).unlink()
            os.removedirs((packed.data / part).parent)
    # What a compressed archive holds is not known until it has been downloaded.
    coming = shown if packed.due and dry_run else media.due | set(map(os.path.dirname, media.due))
    absent = (name for name, found in listed.items() if not found)
    return replace(
        fetched,
        files=len(texts.due) + len(media.due) + len(packed.due) * dry_run,
        download_bytes=texts.download_bytes + media.download_bytes + packed.download_bytes,
        disk_bytes=texts.disk_bytes + media.disk_bytes + packed.disk_bytes * dry_run,
        present=texts.present + media.present,
        differing=texts.differing + media.differing,
        not_on_hub=[name for name in absent if not (folder / archives.strip_suffix(name)).exists()],
        missing=sorted(path for path in shown - coming if find_size(folder / path) is None),
    )


def _list_files(name: str, hub: Repository) -> list[str]:
    """Return the hub's files for a path, a glob pattern, or a folder that ends in a slash."""
    if name in hub.files:
        return [name]
    if name.endswith("/"):
        return [path for path in hub.files if path.startswith(name)]
    return [path for path in hub.files if fnmatchcase(path, name)] if "*" in name else []


def _list_shown(data: Path, questions: Sequence[Question]) -> set[str]:
    videos = {video for question in questions for video in question.videos}
    paths = {path for video in videos for path in video.paths}
    paths |= {view.subtitles for q in questions for view in q.views if view.subtitles}
    root = os.path.join(data, "")
    return {os.path.normpath(path).removeprefix(root).replace(os.sep, "/") for path in paths}
