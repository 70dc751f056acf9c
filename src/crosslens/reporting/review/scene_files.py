"""Offsets and events that a person sets on raw footage, in the files that `generate tracks` reads.

Both files may be edited by hand. One that review did not make is never written to.
"""

import os
import shlex
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import count, islice
from pathlib import Path
from typing import Any

import tomlkit

from crosslens.construction.authoring.recordings import find_cameras
from crosslens.construction.ledger import stamp_files
from crosslens.construction.rows import Record
from crosslens.construction.sources.manifest import (
    MOST_OFFSET_SECONDS,
    CameraEntry,
    camera_name,
    read_manifest,
)
from crosslens.core import InputError, MediaError, Video, View
from crosslens.core.disk import write_whole
from crosslens.core.files import Row, column_name, each_row, read_rows, read_text, write_csv
from crosslens.media.files import list_media
from crosslens.media.recordings import read_start_times

_HEADING = "# `crosslens review` wrote {}, and goes on using it while this line stays."
"""It names the file, so that a person's copy of it is not taken for review's own."""
_AUTHOR = "marked_by"
"""The column that tells review's own event table from anybody else's."""
_COLUMNS = ("camera", "who", "action", "start", "end", _AUTHOR)


@dataclass(frozen=True, slots=True)
class Setup:
    """What a person can set of a camera."""

    name: str
    offset: float
    fps: float | None = None
    """The rate of a folder of images."""


@dataclass(frozen=True, slots=True)
class MarkedEvent:
    """A marked event. Its times are its camera's own, so a later offset moves it along."""

    camera: str
    who: str
    action: str
    start: float
    end: float


@dataclass(frozen=True, slots=True, kw_only=True)
class Change:
    """Things as the page showed them, and what is to stand in their place. Swapped, it undoes."""

    by: str = ""
    before: tuple[MarkedEvent, ...] | Setup
    after: tuple[MarkedEvent, ...] | Setup


def find_manifest(folder: Path) -> Path | None:
    """Return the manifest that review wrote in a folder, if there is one."""
    for path in sorted(filter(Path.is_file, folder.glob("*.toml"))):
        with path.open("rb") as file:
            if _HEADING.format(path.name).encode() in file.read(65536):
                return path
    return None


def refuse_other_footage(manifest: Path, footage: Path) -> None:
    """Refuse a manifest none of whose cameras is in the folder `footage`."""
    videos = (camera.video.resolve() for camera in read_manifest(manifest).cameras)
    if not any(video.is_relative_to(footage.resolve()) for video in videos):
        raise InputError(f"{manifest} is about other footage. Give --out another folder.")


def start_manifest(footage: Path, folder: Path) -> Path:
    """Write a manifest of the cameras in `footage`, under a name that is free."""

    def locate(path: Path) -> str:
        return (path.relative_to(folder) if path.is_relative_to(folder) else path).as_posix()

    found = find_cameras(footage)
    cameras = [
        {
            "name": camera_name(name),
            "video": [*map(locate, paths)] if len(paths) > 1 else locate(paths[0]),
            "offset": offset,
        }
        for (name, paths), offset in zip(found.items(), _read_offsets(found.values()), strict=True)
    ]
    path = _choose_name(folder / "scene.toml")
    write_whole(path, f"{_HEADING.format(path.name)}\n\n{tomlkit.dumps({'cameras': cameras})}")
    return path


def _read_offsets(cameras: Iterable[Sequence[Path]]) -> list[float]:
    """Return the offsets that times in the files' names give, or else 0 for every camera."""
    files = [
        [file for path in paths for file in list_media(Video(str(path))).recordings or [str(path)]]
        for paths in cameras
    ]
    with suppress(MediaError):
        if times := read_start_times([file for own in files for file in own]):
            remaining = iter(times)
            starts = [min(islice(remaining, len(own))) for own in files]
            if max(starts) - min(starts) <= MOST_OFFSET_SECONDS:
                return [round(start - min(starts), 3) for start in starts]
    return [0.0] * len(files)


class SceneFiles:
    """A manifest of review's own, and its event table. Callers take turns, and `refresh` first."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._load()

    def refresh(self) -> None:
        if self.version != self._stamp():
            self._load()

    def list_views(self) -> list[View]:
        return [
            View(camera.name, camera.locate(), offset_seconds=camera.offset)
            for camera in self._manifest.cameras
        ]

    def describe(self) -> Record:
        cameras, out = self._manifest.cameras, _choose_name(self._path.with_name("benchmark"))
        data, out_text = (shlex.quote(_shorten(path)) for path in (self._path, out))
        return {
            "setups": [
                {"name": c.name, "offset": c.offset, "fps": c.fps, "needs_fps": _is_images(c)}
                for c in cameras
            ],
            "markers": [
                {"marker": marker, "by": row.get(_AUTHOR, "")} for marker, row in self._markers
            ],
            "command": f"crosslens generate tracks --data {data} --out {out_text}",
        }

    def refuse_unknown_rates(self, names: Sequence[str]) -> None:
        for camera in self._manifest.cameras:
            if camera.name in names and _is_images(camera) and not camera.fps:
                raise InputError(f"{camera.name} is a folder of images. Set its frame rate first.")

    def apply(self, change: Change) -> Change:
        """Make a change, unless another got there first. Returns it as it was stored."""
        match change.before, change.after:
            case Setup() as before, Setup() as after:
                stored: Setup | tuple[MarkedEvent, ...] = self._set_camera(before, after)
            case tuple() as old, tuple() as new:
                stored = self._replace_markers(old, new, change.by)
            case _:
                raise InputError("A change is to a camera or to events, not to both.")
        self._load()
        return Change(by=change.by, before=change.before, after=stored)

    def _set_camera(self, before: Setup, after: Setup) -> Setup:
        setups = [Setup(c.name, c.offset, c.fps) for c in self._manifest.cameras]
        if before not in setups:
            raise InputError(f"Somebody has just changed {before.name}. Look at it again.")
        at = setups.index(before)
        if not after.name.strip():
            raise InputError("A camera needs a name.")
        after = Setup(camera_name(after.name), round(after.offset, 3), after.fps)
        if after.name.casefold() in (s.name.casefold() for s in setups if s is not setups[at]):
            raise InputError(f"Another camera is named {after.name}.")
        if not abs(after.offset) <= MOST_OFFSET_SECONDS:
            raise InputError(f"An offset is at most {MOST_OFFSET_SECONDS // 3600} hours.")
        if after.fps is not None and not 0.01 <= after.fps <= 1000:
            raise InputError("A frame rate is from 0.01 to 1000.")
        own = [row for marker, row in self._markers if marker.camera == before.name]
        if own and after.fps != before.fps:
            raise InputError("Another frame rate would move its events. Delete them first.")
        if own and after.name != before.name:
            for row in own:
                row["camera"] = after.name
            self._write_table([row for _, row in self._markers])
        document: Any = tomlkit.parse(read_text(self._path))
        table = document["cameras"][at]
        for field in ("name", "offset", "fps"):
            if (value := getattr(after, field)) != getattr(before, field):
                for written in [key for key in table if key.casefold() == field != key]:
                    del table[written]
                table.pop(field, None) if value is None else table.update({field: value})
        write_whole(self._path, tomlkit.dumps(document))
        return after

    def _replace_markers(
        self, before: Sequence[MarkedEvent], after: Sequence[MarkedEvent], by: str
    ) -> tuple[MarkedEvent, ...]:
        present = dict(self._markers)
        if not present.keys() >= set(before):
            raise InputError("Somebody has just changed that event. Look at it again.")
        after = tuple(map(self._tidy, after))
        if (present.keys() - set(before)) & set(after):
            raise InputError("That event is marked already.")
        added = present[before[0]] if before else {}  # columns that a person added by hand
        rows: list[Record] = [row for marker, row in self._markers if marker not in before]
        rows += [
            added | {name: getattr(marker, name) for name in _COLUMNS[:-1]} | {_AUTHOR: by or "-"}
            for marker in after
        ]
        self._write_table(rows)
        return tuple(after)

    def _tidy(self, marker: MarkedEvent) -> MarkedEvent:
        who, action = (" ".join(text.split()) for text in (marker.who, marker.action))
        if marker.camera not in (camera.name for camera in self._manifest.cameras):
            raise InputError(f"There is no camera {marker.camera!r}. Reload the page.")
        self.refuse_unknown_rates([marker.camera])
        if not action[:1].isalpha() or (who and not who[0].isalpha()):
            raise InputError('Say in words who does what, as in "a courier" and "rings the bell".')
        if not 0 <= marker.start <= marker.end < float("inf"):
            raise InputError("An event has to lie within its camera's footage, and end last.")
        return MarkedEvent(marker.camera, who, action, round(marker.start, 3), round(marker.end, 3))

    def _write_table(self, rows: Sequence[Record]) -> None:
        path = self._manifest.events or _choose_name(self._path.with_name("events.csv"))
        if self._is_foreign:
            raise InputError(
                f"Review did not write {path}, and leaves it alone. To mark events here, take "
                f"`events` out of {self._path.name}."
            )
        columns = list(dict.fromkeys([*_COLUMNS, *(name for row in rows for name in row)]))
        write_csv(path, columns, ([row.get(name, "") for name in columns] for row in rows))
        if not self._manifest.events:
            document = tomlkit.parse(read_text(self._path))
            document["events"] = path.name
            write_whole(self._path, tomlkit.dumps(document))

    def _load(self) -> None:
        self._manifest = read_manifest(self._path)
        version, table = self._stamp(), self._manifest.events
        text = read_text(table) if table and table.exists() else ""
        self._is_foreign = bool(text) and _AUTHOR not in column_name(text[:4096])
        is_own = bool(text) and not self._is_foreign
        rows = read_rows(table, _COLUMNS, ("action", "start", "end")) if table and is_own else []
        self._markers = each_row(rows, self._read_marker)
        self.version = version

    def _read_marker(self, row: Row) -> tuple[MarkedEvent, Record]:
        names = {camera.name.casefold(): camera.name for camera in self._manifest.cameras}
        if not (camera := names.get(row.read("camera", camera_name).casefold())):
            raise row.error("camera", f"{self._path.name} has no camera of that name.")
        times = {field: row.seconds(field) for field in ("start", "end")}
        who, action = str(row.get("who", "")), row.read("action", str)
        return MarkedEvent(camera, who, action, **times), row | times

    def _stamp(self) -> str:
        return stamp_files(self._path, *filter(None, [self._manifest.events]))


def _is_images(camera: CameraEntry) -> bool:
    return camera.video.exists() and camera.is_folder


def _choose_name(path: Path) -> Path:
    others = (path.with_stem(f"{path.stem}-{number}") for number in count(2))
    return next(p for paths in ([path], others) for p in paths if not os.path.lexists(p))


def _shorten(path: Path) -> str:
    return str(path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path)
