"""The TOML file that ties a user's cameras, tracks and events together into one scene."""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import takewhile
from pathlib import Path, PureWindowsPath
from typing import Any

from crosslens.construction.graph import MOST_SECONDS
from crosslens.construction.sources.marks import LAYOUTS
from crosslens.construction.sources.track_files import COLUMNS
from crosslens.core import InputError, Video
from crosslens.core.errors import join_names, unknown
from crosslens.core.files import Row, column_name, read_toml
from crosslens.core.values import id_text, parse_number, parse_seconds, quote_value, resolve_path
from crosslens.media.files import list_media

FORMATS = (*COLUMNS, "cvat", "coco-video", "label-studio")
_SPELLINGS = {name.replace("-", ""): name for name in FORMATS} | dict.fromkeys(
    ("coco", "cocovid"), "coco-video"
)
_BY_SUFFIX = {".xml": "cvat", ".json": "json"}
"""Which of the two kinds of JSON a file is, its content tells."""
_SHARED = (
    *("tracks", "format", "boxes", "classes", "id_attribute", "min_confidence"),
    *("fps", "size", "size_checked", "duration"),
)
"""Set at the top for every camera, or in a camera for that one."""
_SCENE = ("version", "cameras", "events", "global_ids", "all_objects", "margin", *_SHARED)
_CAMERA = ("name", "video", "offset", "id", *_SHARED)
MOST_CAMERAS = 200
MOST_OFFSET_SECONDS = MOST_SECONDS // 4


@dataclass(frozen=True, slots=True, kw_only=True)
class CameraEntry:
    where: str
    name: str
    video: Path
    """The file or folder, or the first of `files`."""
    files: tuple[Path, ...] = ()
    """Its consecutive recordings, where the manifest lists them."""
    offset: float
    duration: float | None
    tracks: Path | None
    shares_tracks: bool = False
    """Whether another camera has the same file of tracks."""
    format: str
    boxes: str
    """One of `LAYOUTS`, or empty if the manifest does not say."""
    id: str
    classes: tuple[str, ...]
    id_attribute: str
    min_confidence: float | None
    fps: float | None
    size: tuple[int, int] | None
    size_checked: bool

    @property
    def is_folder(self) -> bool:
        """Whether it is a folder of images, and not a video or a folder of recordings."""
        if not self.video.exists():
            return not self.video.suffix
        return self.video.is_dir() and not list_media(Video(str(self.video))).recordings

    def locate(self, fps: float | None = None) -> Video:
        """Return its whole video. `fps` is the rate of images, if the manifest gives none."""
        rate = (self.fps or fps or 1.0) if self.is_folder else 1.0
        return Video(
            str(self.video), fps=rate, files=tuple(map(str, self.files)), square_pixels=True
        )

    def choose(self, videos: Sequence[tuple[object, str]]) -> int:
        """Return which of the videos in its file of tracks, each an id and a path, is its own."""
        is_for_several = self.shares_tracks or self.format == "aicity"
        if len(videos) == 1 and not (is_for_several and videos[0][1]):
            return 0
        own = _split_path(self.id or str(self.video))

        def fit(at: int) -> tuple[bool, int, bool]:
            id, name = videos[at]
            # Cameras' videos often have one name, each in a folder of its own.
            pairs = zip(reversed(own), reversed(_split_path(name)), strict=False)
            alike = len([*takewhile(lambda pair: pair[0] == pair[1], pairs)])
            is_named = not self.id and camera_name(name or "?").casefold() == self.name.casefold()
            return bool(self.id) and id_text(id) == self.id, alike, is_named

        fits = [fit(at) for at in range(len(videos))]
        if not fits or not any(best := max(fits)) or fits.count(best) > 1:
            listed = (f"{id} ({name})" if name and name != id else str(id) for id, name in videos)
            raise InputError(
                f"{self.where}: {self.tracks} has no single camera {self.id or self.video.name}. "
                f"Give this one's `id`, of {join_names(listed) or 'none'}."
            )
        return fits.index(best)


@dataclass(frozen=True, slots=True, kw_only=True)
class Manifest:
    path: Path
    cameras: list[CameraEntry]
    events: Path | None
    global_ids: bool
    all_objects: bool | None
    """What the user says of whether every object has one whole track, if anything."""
    margin: float


def read_manifest(path: Path) -> Manifest:
    top = _check_keys(read_toml(path), _SCENE, str(path))
    if top.get("version", 1) != 1:
        raise top.error("version", "This crosslens reads manifests of version 1.")
    tables = top.get("cameras")
    if not isinstance(tables, list) or not all(isinstance(table, dict) for table in tables):
        raise top.error("cameras", "Give each camera a table that starts with [[cameras]].")
    if not 0 < len(tables) <= MOST_CAMERAS:
        raise top.error("cameras", f"A scene has 1 to {MOST_CAMERAS} cameras.")
    shared, file = {key: top[key] for key in _SHARED if key in top}, partial(_path, path.parent)
    cameras = []
    for number, table in enumerate(tables, 1):
        own = _check_keys(table, _CAMERA, f"{path}, camera {number}")
        cameras.append(_camera(Row(shared | own, own.where), file))
    if len({camera.name.casefold() for camera in cameras}) < len(cameras):
        raise top.error("cameras", "Two of them have the same name. Give each its own `name`.")
    users = Counter(camera.tracks for camera in cameras)
    cameras = [replace(camera, shares_tracks=users[camera.tracks] > 1) for camera in cameras]
    # CityFlow, the AI City data, has boxes only for vehicles that pass at least two cameras.
    aicity = any(camera.format == "aicity" for camera in cameras)
    return Manifest(
        path=path,
        cameras=cameras,
        events=_optional(top, "events", file, None),
        global_ids=_optional(
            top, "global_ids", _flag, aicity or all(c.id_attribute for c in cameras)
        ),
        all_objects=_optional(top, "all_objects", _flag, False if aicity else None),
        # No time that was noted from a video is better than a few frames.
        margin=max(_optional(top, "margin", _duration, 1.0), 0.1),
    )


def camera_name(text: object) -> str:
    """A number alone would not read as a name in a question."""
    name = " ".join(unicodedata.normalize("NFC", str(text)).split())
    if not name:
        raise ValueError("It is empty.")
    return f"Camera {name}" if name.isdecimal() else name


def _split_path(path: str) -> list[str]:
    """Return a path's parts as they survive an upload or a change of container."""
    *folders, name = PureWindowsPath(path.casefold().replace(" ", "_")).parts or [""]
    return [*folders, re.sub(r"\.[a-z][a-z0-9]{1,3}$", "", name)]


def _camera(row: Row, file: Callable[[Any], Path]) -> CameraEntry:
    video, *others = row.read("video", lambda value: [*map(file, _listed(value))])
    tracks = _optional(row, "tracks", file, None)
    if tracks and tracks.suffix.lower() == ".zip":
        raise row.error("tracks", f"Unzip {tracks.name}, and name the file of tracks inside it.")
    form = _BY_SUFFIX.get(tracks.suffix.lower(), "table") if tracks else ""
    form = _optional(row, "format", _format, form) if tracks else form
    return CameraEntry(
        where=row.where,
        name=_optional(row, "name", camera_name, camera_name(row.get("id", video.stem or "1"))),
        video=video,
        files=(video, *others) if others else (),
        offset=_optional(row, "offset", _offset, 0.0),
        duration=_optional(row, "duration", _duration, None),
        tracks=tracks,
        format=form,
        boxes=_optional(row, "boxes", _layout, ""),
        id=row.read("id", lambda id: f"{parse_number(id):.0f}")
        if form == "aicity"
        else id_text(row.get("id", "")),
        classes=_optional(row, "classes", _names, ()),
        id_attribute=str(row.get("id_attribute", "")),
        min_confidence=_optional(row, "min_confidence", parse_number, None),
        fps=_optional(row, "fps", _rate, None),
        size=_optional(row, "size", _size, None),
        size_checked=_optional(row, "size_checked", _flag, False),
    )


def _check_keys(table: Mapping[str, Any], names: tuple[str, ...], where: str) -> Row:
    row = Row({column_name(key): value for key, value in table.items()}, where)
    for key in row:
        if key not in names:
            raise InputError(f"{where}: {unknown('setting', key, names)}")
    return row


def _optional(row: Row, field: str, parse: Callable[[Any], Any], default: Any) -> Any:
    return row.read(field, parse) if field in row else default


def _path(base: Path, value: object) -> Path:
    # In double quotes, TOML takes the `\t` of `data\tracks` for a tab.
    if not isinstance(value, str) or re.search(r"[\x00-\x1f]", value):
        raise ValueError(
            f"{quote_value(value)} is not a path. Put one with backslashes in single quotes."
        )
    return resolve_path(base, value)


def _flag(value: object) -> bool:
    answer = {"true": True, "yes": True, "false": False, "no": False}.get(str(value).lower())
    if answer is None:
        raise ValueError(f"Write true or false, not {quote_value(value)}.")
    return answer


def _format(value: object) -> str:
    if (name := re.sub(r"[\W_]", "", str(value)).lower()) not in _SPELLINGS:
        raise ValueError(str(unknown("format", name, FORMATS)))
    return _SPELLINGS[name]


def _layout(value: object) -> str:
    if (name := str(value).strip().lower().replace("center", "centre")) not in LAYOUTS:
        raise ValueError(str(unknown("kind of boxes", name, LAYOUTS)))
    return name


def _offset(value: object) -> float:
    if abs(seconds := parse_seconds(value)) > MOST_OFFSET_SECONDS:
        raise ValueError("Give the seconds by which this video starts after the first, not a date.")
    return seconds


def _duration(value: object) -> float:
    if (seconds := parse_seconds(value)) < 0:
        raise ValueError("It cannot be negative.")
    return seconds


def _rate(value: object) -> float:
    if not 0.01 <= (fps := parse_number(value)) <= 1000:
        raise ValueError(f"{fps:g} is not a frame rate from 0.01 to 1000.")
    return fps


def _size(value: object) -> tuple[int, int]:
    if not (sides := re.fullmatch(r"\[?([1-9]\d{0,5}) ?[x×X,] ?([1-9]\d{0,5})]?", str(value))):
        raise ValueError(f"{quote_value(value)} is not a width and a height such as [1920, 1080].")
    return int(sides[1]), int(sides[2])


def _names(value: object) -> tuple[str, ...]:
    return tuple(map(str, _listed(value))) if value != [] else ()


def _listed(value: object) -> list[Any]:
    return value if isinstance(value, list) and value else [value]
