"""What `fetch` still has to download and unpack, and doing it."""

import threading
from collections.abc import Callable, Collection, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from functools import partial
from io import BufferedReader
from pathlib import Path

from rich.filesize import decimal

from crosslens.core import InputError, digest
from crosslens.core.disk import cache_folder, free_bytes
from crosslens.core.progress import notify, progress
from crosslens.core.threads import concurrently
from crosslens.datasets import archives
from crosslens.datasets.hub import Repository
from crosslens.datasets.streams import JoinedStream

_DOWNLOADS_AT_ONCE = 8
STAGING = ".crosslens-archives"


@dataclass(frozen=True, slots=True)
class ArchiveSource:
    """An archive, whose members come straight from the hub unless all of its parts are at hand."""

    name: str
    parts: Sequence[str]
    hub: Repository
    data: Path

    def __post_init__(self) -> None:
        archives.refuse_escape(self.name, "The data set")

    @property
    def size(self) -> int:
        return sum(self.hub.files[part].size for part in self.parts)

    @property
    def memo(self) -> Path:
        """Where its list of members is kept."""
        versions = [self.hub.files[part].blob_id for part in self.parts]
        return cache_folder() / "archives" / digest(versions)

    def find_local(self) -> Path | None:
        for folder in (self.data, self.data / STAGING):
            if all(find_size(folder / part) == self.hub.files[part].size for part in self.parts):
                return folder
        return None

    def open(self) -> BufferedReader:
        local = self.find_local()

        def open_part(part: str) -> BufferedReader:
            return (local / part).open("rb") if local else self.hub.open(part)

        sizes = {part: self.hub.files[part].size for part in self.parts}
        return BufferedReader(JoinedStream([(n, partial(open_part, p)) for p, n in sizes.items()]))

    def needs_download(self) -> bool:
        """Tell whether it is a compressed tar file, which cannot be read from the middle."""
        if self.name.endswith(".zip") or self.find_local():
            return False
        with self.open() as file:
            return archives.find_decompressor(file) is not None


@dataclass(slots=True)
class FetchPlan:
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
        if self.lacks(path, size):
            left = size - (find_size(hub.partial(path, to)) or 0)
            self.download_bytes += left
            self.disk_bytes += left
            self.lanes.append([partial(hub.download, path, to)])

    def add_archive(self, source: ArchiveSource, shown: Collection[str], stack: ExitStack) -> None:
        file = stack.enter_context(source.open())
        archive = (
            archives.ZipArchive(source.name, file, source.size)
            if source.name.endswith(".zip")
            else archives.TarArchive(source.name, file, source.size, source.memo)
        )
        self.lanes.append(lane := [])
        is_remote = source.find_local() is None
        for path, member in archives.choose_members(source.name, archive.members, shown).items():
            if self.lacks(path, member.size):
                self.download_bytes += member.packed_size if is_remote else 0
                self.disk_bytes += member.size
                lane.append(partial(archive.unpack, member, self.data / path))

    def lacks(self, path: str, size: int) -> bool:
        """Count a file as due or as present, and tell whether it is newly due."""
        if path in self.due:
            return False
        if (found := find_size(self.data / path)) is None:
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


def stage_compressed(
    sources: Sequence[ArchiveSource],
    shown: Collection[str],
    media: FetchPlan,
    packed: FetchPlan,
    dry_run: bool,
) -> list[ArchiveSource]:
    """Download the archives that have to be read whole, and return all that can now be opened."""
    compressed = [each for each in sources if each.needs_download()]
    due = [each for each in compressed if not _is_unpacked(each, shown, media)]
    for each in due:
        for part in each.parts:
            packed.add_file(each.hub, part)
    if due:
        packed.announce("Compressed archives, kept until they are unpacked")
    if not dry_run:
        packed.carry_out("Fetching archives")
    return [each for each in sources if each not in compressed or (each in due and not dry_run)]


def _is_unpacked(source: ArchiveSource, shown: Collection[str], plan: FetchPlan) -> bool:
    """Tell whether all that is wanted of an archive is known to be there, and count it if so."""
    members, is_whole = archives.recall_members(source.memo)
    wanted = archives.choose_members(source.name, members, shown)
    if not is_whole or any(find_size(plan.data / path) is None for path in wanted):
        return False
    return not any(plan.lacks(path, member.size) for path, member in wanted.items())


def find_size(path: Path) -> int | None:
    try:
        return path.stat().st_size
    except FileNotFoundError:
        return None
