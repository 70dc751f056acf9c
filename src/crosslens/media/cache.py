"""Rendered frames and indexes on disk, shared between runs and safe to delete at any time.

A shelf is a folder for one video and one way of rendering it. Each decoding pass adds a pack:
its entries' bytes, a JSON table of `name: [offset, size, checksum]`, and the table's size and
checksum. The checksums are XXH3, which is ten times as fast as zlib's CRC-32.
"""

import hashlib
import math
import os
import secrets
import struct
import threading
import time
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import suppress
from operator import itemgetter
from pathlib import Path
from typing import BinaryIO

import orjson
from xxhash import xxh3_64_intdigest

from crosslens.core import InputError, StopError
from crosslens.core.disk import cache_folder, free_bytes, write_atomically, write_whole
from crosslens.core.memo import Locks, Memo

VERSION = 3
"""Raise it with any change to the format, to which frame an index means, or to its pixels."""
DEFAULT_GB = 50

_FOOTER = struct.Struct("<QQ")
_TALLY = "bytes-used"
_TRIES = 10
_SKIPPED_BYTES = 128 * 1024
_READ_BYTES = 1024**2
_OPEN_SHELVES = 256
_KEPT_SHARE = 0.8
_ABANDONED_SECONDS = 24 * 3600

Add = Callable[[str, bytes], None]
Produce = Callable[[list[str], Add], None]
"""Makes the named entries, and adds each from whichever thread."""
_Entry = tuple[str, int, int, int]
"""A name, an offset, a size and a checksum."""

# By name, because a shelf may be forgotten and opened anew while it is being filled.
_filling = Locks()


class Shelf:
    def __init__(self, folder: Path, grew: Callable[[int], None]) -> None:
        self.name = folder.name
        self._folder, self._grew = folder, grew
        self._lock = threading.Lock()
        self._packs: set[str] = set()
        self._entries: dict[str, tuple[str, int, int, int]] = {}

    def stock(self, names: Iterable[str], produce: Produce) -> None:
        """See that these entries are here, without reading them."""
        with _filling[self._folder]:
            if absent := self._lacks(dict.fromkeys(names)):
                self._fill(absent, produce)

    def fetch(self, names: Iterable[str], produce: Produce) -> dict[str, bytes]:
        """Read these entries, making any that are absent or corrupt."""
        wanted = dict.fromkeys(names)
        found = self._read(wanted)
        if len(found) < len(wanted):
            with _filling[self._folder]:
                # Another thread may have been making these very entries.
                found |= self._read([name for name in wanted if name not in found])
                if absent := [name for name in wanted if name not in found]:
                    self._fill(absent, produce, found)
        return found

    def _lacks(self, names: Collection[str]) -> list[str]:
        """The names that no pack lists, after looking for packs that others have added."""
        if any(name not in self._entries for name in names):
            with self._lock, suppress(OSError):
                for file in os.listdir(self._folder):
                    if file.endswith(".pack") and file not in self._packs:
                        self._load(file)
        return [name for name in names if name not in self._entries]

    def _read(self, names: Collection[str]) -> dict[str, bytes]:
        """The entries that are there and whole."""
        self._lacks(names)
        by_pack: dict[str, list[_Entry]] = {}
        for name in names:
            if entry := self._entries.get(name):
                by_pack.setdefault(entry[0], []).append((name, *entry[1:]))
        found: dict[str, bytes] = {}
        for pack, entries in by_pack.items():
            try:
                with open(os.path.join(self._folder, pack), "rb") as file:
                    found.update(_read_entries(file, entries))
            except (OSError, ValueError) as error:
                with self._lock:
                    self._drop(pack, delete=isinstance(error, ValueError))
        return found

    def _fill(
        self, names: list[str], produce: Produce, copy: dict[str, bytes] | None = None
    ) -> None:
        """Write a pack. After an error none of it is kept."""
        table: dict[str, tuple[int, int, int]] = {}
        writing = threading.Lock()

        def add(name: str, data: bytes) -> None:
            with writing:
                table[name] = file.tell(), len(data), xxh3_64_intdigest(data)
                file.write(data)
            if copy is not None:
                copy[name] = data

        for tries_left in reversed(range(_TRIES)):
            try:
                with write_atomically(self._folder / f"{secrets.token_hex(8)}.pack") as file:
                    produce(names, add)
                    listing = orjson.dumps(table)
                    size = file.tell() + len(listing) + _FOOTER.size
                    file.write(listing + _FOOTER.pack(len(listing), xxh3_64_intdigest(listing)))
                self._grew(size)
                return
            except (FileNotFoundError, FileExistsError) as error:  # the folder was just deleted
                if table:
                    return  # these will be rendered again when they are needed
                if not tries_left:
                    raise _unwritable(error) from None
            except OSError as error:
                raise _unwritable(error) from None

    def _load(self, pack: str) -> None:
        path = self._folder / pack
        try:
            with path.open("rb") as file:
                end = file.seek(max(0, file.seek(0, os.SEEK_END) - _FOOTER.size))
                size, checksum = _FOOTER.unpack(file.read())
                file.seek(max(0, end - size))
                listing = file.read(min(size, end))
            if xxh3_64_intdigest(listing) != checksum:
                raise ValueError
            self._entries |= {name: (pack, *place) for name, place in orjson.loads(listing).items()}
            self._packs.add(pack)
            os.utime(path)  # eviction goes by this
        except (ValueError, struct.error):
            self._drop(pack, delete=True)
        except OSError:
            pass  # evicted just now, or another user's

    def _drop(self, pack: str, delete: bool) -> None:
        self._packs.discard(pack)
        self._entries = {name: entry for name, entry in self._entries.items() if entry[0] != pack}
        if delete:
            with suppress(OSError):
                (self._folder / pack).unlink()


def _read_entries(file: BinaryIO, entries: Iterable[_Entry]) -> Iterator[tuple[str, bytes]]:
    """Yield each entry's bytes, or raise `ValueError` at one that is corrupt.

    Neighbours are read together, since each system call lets another thread take the interpreter,
    which costs more than reading what lies between them.
    """
    runs: list[list[_Entry]] = []
    start = end = -math.inf
    for entry in sorted(entries, key=itemgetter(1, 2)):
        _, offset, size, _ = entry
        if offset - end > _SKIPPED_BYTES or offset - start > _READ_BYTES:
            runs.append([])
            start = offset
        runs[-1].append(entry)
        end = offset + size
    for run in runs:
        (_, first, _, _), (_, last, last_size, _) = run[0], run[-1]
        file.seek(first)
        block = file.read(last + last_size - first)
        for name, offset, size, checksum in run:
            data = block[offset - first : offset - first + size]
            if xxh3_64_intdigest(data) != checksum:
                raise ValueError
            yield name, data


class Cache:
    """The user's cache, unless another `folder` and a size for it are given."""

    def __init__(self, folder: Path | None = None, most_bytes: int | None = None) -> None:
        self._root = folder or cache_folder() / "frames"
        self._stated_bytes = most_bytes or _stated_bytes()
        self._shelves: Memo[Shelf] = Memo(_OPEN_SHELVES)
        self._counting = threading.Lock()

    def shelf(self, *key: object) -> Shelf:
        def find() -> Shelf:
            name = short_name(ascii(key))
            return Shelf(self._root / f"v{VERSION}-{name[:2]}" / name[2:], self._grew)

        return self._shelves.get(key, find)

    def _grew(self, size: int) -> None:
        """Keep a running total in a file, so that the folders are walked only to evict."""
        with self._counting, suppress(OSError):
            before = self._tally()
            if before is None or (used := before + size) > self.limit_bytes(used):
                used = self._evict()
            write_whole(self._root / _TALLY, str(used))

    def _tally(self) -> int | None:
        try:
            return int((self._root / _TALLY).read_bytes())
        except (OSError, ValueError):
            return None

    def limit_bytes(self, used: int | None = None) -> int:
        """What the user set, or else the default, but no more than half of the room there is."""
        if self._stated_bytes is not None:
            return int(self._stated_bytes)
        room = free_bytes(self._root) + (used or self._tally() or 0)
        return min(DEFAULT_GB * 10**9, room // 2)

    def _evict(self) -> int:
        """Remove the packs used longest ago, and return the size of the rest."""
        packs = []
        for path in self._root.glob("v*/*/*"):
            with suppress(OSError):
                status = path.stat()
                if path.suffix == ".pack":
                    packs.append((status.st_mtime_ns, status.st_size, path))
                elif (
                    path.suffix == ".partial" and time.time() - status.st_mtime > _ABANDONED_SECONDS
                ):
                    path.unlink()
        used = sum(size for _, size, _ in packs)
        goal = _KEPT_SHARE * self.limit_bytes(used)
        for _, size, path in sorted(packs):
            if used <= goal:
                break
            with suppress(OSError):
                path.unlink(missing_ok=True)
                used -= size
                path.parent.rmdir()
        return used


def cache_limit_bytes() -> int:
    """The size past which the frames used longest ago are removed."""
    return Cache().limit_bytes()


def _unwritable(error: OSError) -> StopError:
    return StopError(
        f"The frame cache in {cache_folder()} cannot be written: {error.strerror}. Point "
        "CROSSLENS_CACHE at a folder with room, or free some space and lower CROSSLENS_CACHE_GB."
    )


def short_name(text: str) -> str:
    return hashlib.blake2b(text.encode(), digest_size=12).hexdigest()


def _stated_bytes() -> float | None:
    if not (text := os.environ.get("CROSSLENS_CACHE_GB")):
        return None
    with suppress(ValueError):
        if 0 < float(text) < math.inf:
            return float(text) * 1e9
    raise InputError(f"CROSSLENS_CACHE_GB is {text!r}. Set it to a number above 0, such as 20.")
