"""Taking some files out of a zip archive, and nothing that could harm the folder or the disk."""

import posixpath
import re
import shutil
import stat
import zlib
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path, PureWindowsPath
from typing import BinaryIO
from zipfile import BadZipFile, ZipFile, ZipInfo

from crosslens.core import InputError
from crosslens.core.disk import write_atomically

MAX_GROWTH = 200
"""Times its own size that an archive may unpack to. Media hardly grows, and JSON about 20-fold."""


def opened(name: str, file: BinaryIO, size: int) -> ZipFile:
    """An archive that is safe to unpack. No member yields more bytes than it declares."""
    with _explained(name):
        archive = ZipFile(file)
    members = archive.infolist()
    for member in members:
        refuse_escape(member.filename, name)
        if stat.S_ISLNK(member.external_attr >> 16):
            raise InputError(f"{name} is refused: it holds a link, {member.filename!r}.")
    if sum(member.file_size for member in members) > MAX_GROWTH * size:
        raise InputError(f"{name} is refused: it unpacks to over {MAX_GROWTH} times its size.")
    return archive


def refuse_escape(path: str, source: str) -> None:
    as_windows = PureWindowsPath(path)  # which takes both kinds of slash
    if ".." in as_windows.parts or as_windows.root or re.match("[A-Za-z]:", path):
        raise InputError(f"{source} is refused: {path!r} leads out of the folder.")


def wanted_members(name: str, archive: ZipFile, shown: Collection[str]) -> dict[str, ZipInfo]:
    """The members to unpack, in stored order, by their path in the data folder.

    `shown` are the files and folders that the questions show. Archives are made with and without
    their top folder, and those paths tell which this is. Members of the same kinds that no
    question shows are left out.
    """
    members = sorted(archive.infolist(), key=lambda member: member.header_offset)
    members = [m for m in members if not m.is_dir() and not m.filename.startswith("__MACOSX/")]
    placings = [
        {posixpath.normpath(posixpath.join(folder, member.filename)): member for member in members}
        for folder in (posixpath.dirname(name), name.removesuffix(".zip"))
    ]
    for placed in placings:
        if used := {path for path in placed if path in shown or posixpath.dirname(path) in shown}:
            kinds = {posixpath.splitext(path)[1] for path in used}
            return {
                path: member
                for path, member in placed.items()
                if path in used or posixpath.splitext(path)[1] not in kinds
            }
    return placings[0]


def unpack(name: str, archive: ZipFile, member: ZipInfo, to: Path) -> None:
    """The file appears only once it is whole and its checksum is right."""
    with _explained(name), archive.open(member) as packed, write_atomically(to) as file:
        shutil.copyfileobj(packed, file)


@contextmanager
def _explained(name: str) -> Iterator[None]:
    try:
        yield
    except (BadZipFile, EOFError, RuntimeError, zlib.error) as error:
        raise InputError(f"{name} cannot be unpacked: {error}.") from error
