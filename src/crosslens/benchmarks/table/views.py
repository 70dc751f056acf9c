"""A question's videos, with their spans and subtitles, and its reference images."""

import os
import re
from collections.abc import Sequence
from functools import cache, lru_cache
from pathlib import Path
from string import ascii_uppercase as LETTERS
from typing import Any
from unicodedata import normalize

from crosslens.benchmarks.table.cells import is_blank, parse_range, paths_of, text_of
from crosslens.core import InputError, Span, Video, View
from crosslens.core.errors import unknown
from crosslens.core.rows import Row, column_name
from crosslens.core.values import BadValueError, id_text, quote_value, resolve_path
from crosslens.media.files import is_video
from crosslens.media.subtitles import find_beside

MAX_VIDEOS = 256
_SHARED_PARTS = ("start", "end", "time_range", "offset", "fps", "track", "subtitles_start")
_PARTS = ("path", "images", "name", "subtitles", *_SHARED_PARTS)
_SUBTITLE_SUFFIXES = (".srt", ".vtt", ".json")


class ViewReader:
    """Reads the views of one file's rows. Each is worked out once, however many share it."""

    def __init__(
        self, root: Path, folders: Sequence[str], names: str | None, is_published: bool
    ) -> None:
        self._root, self._folders, self._names = root, tuple(folders), names
        self._is_published = is_published
        self._views: dict[str, View] = {}
        self._locate = cache(self._find_path)
        self._find_subtitles = cache(lambda path: find_beside(Path(path)))

    def read_views(self, row: Row) -> tuple[View, ...]:
        if "videos" not in row and "images" in row:
            return ()
        if "videos" not in row:
            raise row.error(
                "videos",
                "It is missing. Name a column videos, or video_1, video_2 and so on, or give the "
                "path's template in a benchmark.toml.",
            )
        entries = row.read("videos", paths_of)
        if not 0 < len(entries) <= MAX_VIDEOS:
            raise row.error("videos", f"A question takes 1 to {MAX_VIDEOS} videos.")
        subtitles = row.read("subtitles", _list_subtitles) if "subtitles" in row else []
        if subtitles and len(subtitles) != len(entries):
            raise row.error("subtitles", "Name one file for each video, or give each its own.")
        # A question that speaks of "Video A" must not be shown a "Video 1".
        lettered = re.search(r"\b[Vv]ideos? [A-C]\b", f"{row.get('question')} {row.get('options')}")
        names = self._names or ("Video {letter}" if lettered else "Video {number}")
        shared = {part: row[part] for part in _SHARED_PARTS if part in row}
        if not id_text(shared.get("track")).isdecimal():  # such as a competition's, which is a tag
            shared.pop("track", None)
        views: dict[str, View] = {}
        for at, entry in enumerate(entries):
            letter = LETTERS[at] if at < len(LETTERS) else str(at + 1)
            name = names.replace("{number}", str(at + 1)).replace("{letter}", letter)
            parts = {"name": name, **shared, "subtitles": subtitles[at] if subtitles else None}
            if isinstance(entry, dict):
                parts |= {column_name(str(k)): v for k, v in entry.items() if not is_blank(v)}
            elif not is_blank(entry):
                parts["path"] = entry
            if (view := self._views.get(key := repr(parts))) is None:
                where = f"{row.where}, video {at + 1}"
                view = self._views[key] = self._read_view(Row(parts, where, row.decimal_comma))
            if view.name in views:
                raise row.error("videos", f"Two videos are named {view.name!r}. Rename one.")
            views[view.name] = view
        _refuse_rate_of_files(row, entries, list(views.values()))
        return tuple(views.values())

    def read_references(self, row: Row) -> tuple[Video, ...]:
        def locate(value: Any) -> tuple[Video, ...]:
            return tuple(Video(self._locate(text_of(path), ("",))) for path in paths_of(value))

        return row.read("images", locate) if "images" in row else ()

    def _read_view(self, entry: Row) -> View:
        for part in entry:
            if part not in _PARTS:
                raise InputError(f"{entry.where}: {unknown('field', part, _PARTS)}")
        video = self._read_video(entry)
        if entry["subtitles"] is not None:
            subtitles = entry.read("subtitles", lambda name: self._locate(text_of(name), ("",)))
        else:
            subtitles = "" if self._is_published else self._find_subtitles(video.path)
        return View(
            entry.read("name", text_of),
            video,
            _read_spans(entry),
            entry.seconds("offset") if "offset" in entry else 0.0,
            subtitles=subtitles,
            subtitles_offset_seconds=(
                0.0 - entry.seconds("subtitles_start") if "subtitles_start" in entry else 0.0
            ),
        )

    def _read_video(self, entry: Row) -> Video:
        fps = entry.number("fps") if "fps" in entry else 1.0
        if fps <= 0:
            raise entry.error("fps", "It must be above 0.")
        track = entry.number("track") if "track" in entry else 1.0
        if not (1 <= track < 1000 and track.is_integer()):
            raise entry.error("track", "It must be a whole number. The first video track is 1.")

        def locate(value: Any) -> tuple[str, ...]:
            names = value if isinstance(value, list) else _split_recordings(text_of(value))
            return tuple(self._locate(text_of(name), self._folders) for name in names)

        field = "images" if "images" in entry else "path"
        paths = entry.read(field, locate)
        are_videos = [is_video(path) for path in paths]
        if any(are_videos) and not all(are_videos):
            raise entry.error(field, "A camera's list holds either video files or images.")
        return Video(
            paths[0],
            images=paths if isinstance(entry[field], list) and not are_videos[0] else (),
            fps=fps,
            files=paths if len(paths) > 1 and are_videos[0] else (),
            track=int(track),
            square_pixels=not self._is_published,
        )

    def _find_path(self, name: str, folders: tuple[str, ...]) -> str:
        """Return the path in the first of `folders` that has it, or else in the first of them."""
        # A Mac stores "é" as two characters, which Linux takes for another name.
        forms = [name] if name.isascii() else [name, normalize("NFC", name), normalize("NFD", name)]
        paths = [resolve_path(self._root / folder, form) for folder in folders for form in forms]
        # Links are followed, since only the user can have put them there.
        if self._is_published and (
            not paths[0].is_relative_to(self._root)
            or ".." in paths[0].relative_to(self._root).parts
        ):
            raise BadValueError(f"{quote_value(name)} leads out of the data folder.")
        return str(next(filter(os.path.exists, paths), paths[0]) if paths[1:] else paths[0])


def states_offset(row: Row) -> bool:
    """Tell whether a row gives any of its videos an offset, be it 0."""
    entries = (entry for entry in row.read("videos", paths_of) if isinstance(entry, dict))
    parts = (column_name(str(k)) for entry in entries for k, v in entry.items() if not is_blank(v))
    return "offset" in row or "offset" in parts


@lru_cache(maxsize=4096)
def _split_recordings(text: str) -> Sequence[str]:
    """Split a cell that lists one camera's consecutive files."""
    names = [name for part in paths_of(text) for name in re.split(r" \+ ", str(part))]
    is_list = names and all(map(is_video, names))
    return names if is_list else [text]


def _list_subtitles(value: Any) -> list[Any]:
    names = paths_of(value)
    if not all(name is None or str(name).lower().endswith(_SUBTITLE_SUFFIXES) for name in names):
        raise BadValueError(
            f"{quote_value(value)} is not the name of an SRT, VTT or JSON file. To leave the "
            "column out, list it under ignore in a benchmark.toml."
        )
    return names


def _read_spans(entry: Row) -> tuple[Span, ...]:
    if "time_range" in entry:
        if entry.keys() & {"start", "end"}:
            raise entry.error("time_range", "There is a start or an end too. Keep one of them.")
        return (Span(*entry.read("time_range", lambda v: parse_range(v, entry.decimal_comma))),)
    start = entry.seconds("start") if "start" in entry else 0.0
    stop = entry.seconds("end") if "end" in entry else None
    try:
        return (Span(start, stop),) if start or stop is not None else ()
    except InputError as error:
        raise entry.error("start" if start < 0 else "end", str(error)) from error


def _refuse_rate_of_files(row: Row, entries: Sequence[Any], views: Sequence[View]) -> None:
    """A rate that no image takes would be ignored."""
    are_files = [is_video(view.video.path) for view in views]
    has_own = (isinstance(entry, dict) and not is_blank(entry.get("fps")) for entry in entries)
    if ("fps" in row and all(are_files)) or any(map(min, are_files, has_own)):
        raise row.error(
            "fps",
            "It is the rate of images, and a video file has its own. To sample at a rate, pass "
            "--fps. Remove the column, or list it under ignore in a benchmark.toml.",
        )
