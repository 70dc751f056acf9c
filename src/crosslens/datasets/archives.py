"""Taking some files out of zip and tar archives, and nothing that could harm the folder or disk."""

import gzip
import lzma
import posixpath
import re
import shutil
import stat
import tarfile
import zlib
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path, PureWindowsPath
from typing import IO, Any, NamedTuple
from zipfile import BadZipFile, ZipFile

import orjson

from crosslens.core import InputError
from crosslens.core.disk import write_atomically, write_whole
from crosslens.core.progress import notify
from crosslens.media.files import is_image, is_video

MAX_GROWTH = 200
"""Times its own size that an archive may unpack to. Media hardly grows, and JSON about 20-fold."""

_NAME = re.compile(
    r"(?P<whole>(?P<stem>.+?)\.(?:zip|tgz|tar(?:\.(?:gz|xz))?))"
    r"(?:[._-]?part[._-]?[a-z\d]+|[._]\d+|\.[a-z]{2})?"
)
_DECOMPRESSORS: dict[bytes, Callable[[Any], Any]] = {
    b"\x1f\x8b\x08": gzip.open,
    b"\xfd7zXZ": lzma.open,
}
_CHUNK_BYTES = 1024**2


class Member(NamedTuple):
    name: str
    size: int
    packed_size: int
    offset: int


def group_parts(paths: Iterable[str]) -> dict[str, list[str]]:
    """Return the archives among some files, each with the parts that it was split into."""
    groups: dict[str, list[str]] = {}
    for path in sorted(paths, key=lambda path: (len(path), path)):
        if named := _NAME.fullmatch(path):
            groups.setdefault(named["whole"], []).append(path)
    return {name: [name] if name in parts else parts for name, parts in sorted(groups.items())}


class ZipArchive:
    """A zip file that is safe to unpack. No member yields more bytes than it declares."""

    def __init__(self, name: str, file: IO[bytes], size: int) -> None:
        self._name = name
        with _explain_errors(name):
            self._zip = ZipFile(file)
        entries = self._zip.infolist()
        for entry in entries:
            _refuse_unsafe(entry.filename, stat.S_ISLNK(entry.external_attr >> 16), name)
        _refuse_growth(name, sum(entry.file_size for entry in entries), size)
        self.members = [
            Member(entry.filename, entry.file_size, entry.compress_size, entry.header_offset)
            for entry in entries
            if not entry.is_dir()
        ]

    def unpack(self, member: Member, to: Path) -> None:
        """The file appears only once it is whole and its checksum is right."""
        with (
            _explain_errors(self._name),
            self._zip.open(member.name) as packed,
            write_atomically(to) as file,
        ):
            shutil.copyfileobj(packed, file)


class TarArchive:
    """A tar file that is safe to unpack.

    It has no table of contents, and finding each member takes a request, so what has been found is
    kept in the file `memo`.
    """

    def __init__(self, name: str, file: IO[bytes], size: int, memo: Path) -> None:
        self._name = name
        decompress = find_decompressor(file)
        self._file: IO[bytes] = decompress(file) if decompress else file
        self.members, is_whole = recall_members(memo)
        if not is_whole:
            try:
                with _explain_errors(name):
                    self._scan(size)
                is_whole = True
            finally:
                with suppress(OSError):
                    write_whole(memo, orjson.dumps([list(map(tuple, self.members)), is_whole]))

    def unpack(self, member: Member, to: Path) -> None:
        """The file appears only once it is whole. Tar holds no checksum of it."""
        with _explain_errors(self._name), write_atomically(to) as file:
            self._file.seek(member.offset)
            while left := member.size - file.tell():
                if not file.write(self._file.read(min(left, _CHUNK_BYTES))):
                    raise EOFError("it is cut short")

    def _scan(self, size: int) -> None:
        end = _find_end(self.members[-1].offset, self.members[-1].size) if self.members else 0
        self._file.seek(end)
        for entry in tarfile.TarFile(fileobj=self._file):
            is_plain = entry.isdir() or (entry.isfile() and not entry.issparse())
            _refuse_unsafe(entry.name, not is_plain, self._name)
            end = _find_end(entry.offset_data, entry.size if entry.isfile() else 0)
            _refuse_growth(self._name, end, size)
            if entry.isfile():
                self.members.append(Member(entry.name, entry.size, entry.size, entry.offset_data))
        # tarfile takes a ruined header, or a missing last part, for the end.
        self._file.seek(end)
        if self._file.read(tarfile.BLOCKSIZE) != bytes(tarfile.BLOCKSIZE):
            raise EOFError("it is damaged, or a part is missing")


def _find_end(offset: int, size: int) -> int:
    return offset + size + -size % tarfile.BLOCKSIZE


def recall_members(memo: Path) -> tuple[list[Member], bool]:
    """Return the members of a tar file that are known, and whether those are all."""
    with suppress(OSError, ValueError):
        rows, is_whole = orjson.loads(memo.read_bytes())
        return [Member(*row) for row in rows], is_whole
    return [], False


def find_decompressor(file: IO[bytes]) -> Callable[[Any], Any] | None:
    """Go by content, since the parts of a compressed tar file are often named as if it were not."""
    start = file.read(16)
    file.seek(0)
    return next(
        (opener for magic, opener in _DECOMPRESSORS.items() if start.startswith(magic)), None
    )


def refuse_escape(path: str, source: str) -> None:
    as_windows = PureWindowsPath(path)  # which takes both kinds of slash
    if ".." in as_windows.parts or as_windows.root or re.match("[A-Za-z]:", path):
        raise InputError(f"{source} is refused: {path!r} leads out of the folder.")


def _refuse_unsafe(path: str, is_special: bool, source: str) -> None:
    refuse_escape(path, source)
    if is_special:
        raise InputError(f"{source} is refused: it holds a link or a special file, {path!r}.")


def _refuse_growth(name: str, unpacked: int, size: int) -> None:
    if unpacked > MAX_GROWTH * size:
        raise InputError(f"{name} is refused: it unpacks to over {MAX_GROWTH} times its size.")


def strip_suffix(name: str) -> str:
    named = _NAME.fullmatch(name)
    return named["stem"] if named else name


def choose_members(
    name: str, members: Iterable[Member], shown: Collection[str]
) -> dict[str, Member]:
    """Return the members to unpack, in stored order, by their path in the data folder.

    `shown` are the files and folders that the questions show. Archives are made with and without
    their top folder, and those paths tell which this is. Other videos and images are left out.
    """

    def is_shown(path: str) -> bool:
        return path in shown or posixpath.dirname(path) in shown

    ordered = sorted(members, key=lambda member: member.offset)
    ordered = [member for member in ordered if not member.name.startswith("__MACOSX/")]
    beside, inner = posixpath.dirname(name), {posixpath.normpath(m.name): m for m in ordered}
    without_top = {path.split("/", 1)[-1]: member for path, member in inner.items()}
    ways = (beside, inner), (strip_suffix(name), inner), ("", inner), (beside, without_top)
    placings = [
        {posixpath.join(folder, path): member for path, member in paths.items()}
        for folder, paths in ways
    ]
    placed = next((placed for placed in placings if any(map(is_shown, placed))), {})
    if not placed:
        placed, by_name = placings[0], {posixpath.basename(path): path for path in shown}
        if stray := next((path for path in placed if posixpath.basename(path) in by_name), None):
            wanted = by_name[posixpath.basename(stray)]
            notify(f"{name} holds {stray}, which is not taken for {wanted}: the folders differ.")
    return {
        path: member
        for path, member in placed.items()
        if is_shown(path) or not (is_video(path) or is_image(path))
    }


@contextmanager
def _explain_errors(name: str) -> Iterator[None]:
    try:
        yield
    except (
        BadZipFile,
        EOFError,
        RuntimeError,
        gzip.BadGzipFile,
        lzma.LZMAError,
        tarfile.TarError,
        zlib.error,
    ) as error:
        raise InputError(f"{name} cannot be unpacked: {error}.") from error
