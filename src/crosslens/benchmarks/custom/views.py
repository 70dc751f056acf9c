"""A question's videos and reference images."""

import os
import re
from collections.abc import Callable
from functools import cache
from pathlib import Path
from string import ascii_uppercase as LETTERS
from typing import Any
from unicodedata import normalize

from crosslens.benchmarks.custom.cells import is_blank, paths_of, text_of
from crosslens.core import InputError, Span, Video, View
from crosslens.core.errors import unknown
from crosslens.core.files import Row
from crosslens.core.values import resolve_path

MAX_VIDEOS = 256
_PARTS = ("path", "images", "name", "start", "end", "offset", "fps")

Locate = Callable[[object], str]


def locator(folder: Path) -> Locate:
    """Paths relative to `folder`, worked out once however many questions share them."""

    @cache
    def resolved(name: str) -> str:
        # A Mac stores "é" as two characters, which Linux takes for another name.
        forms = [name] if name.isascii() else [name, normalize("NFC", name), normalize("NFD", name)]
        paths = [str(resolve_path(folder, form)) for form in dict.fromkeys(forms)]
        return next(filter(os.path.exists, paths), paths[0]) if paths[1:] else paths[0]

    return lambda value: resolved(text_of(value))


def views_of(row: Row, locate: Locate) -> tuple[View, ...]:
    if "videos" not in row and "images" in row:
        return ()
    if "videos" not in row:
        raise row.error("videos", "It is missing. Name a column videos, or video_1, video_2, ...")
    entries = row.read("videos", paths_of)
    if not 0 < len(entries) <= MAX_VIDEOS:
        raise row.error("videos", f"A question takes 1 to {MAX_VIDEOS} videos.")
    # A question that speaks of "Video A" must not be shown a "Video 1".
    lettered = re.search(r"\b[Vv]ideos? [A-C]\b", f"{row.get('question')} {row.get('options')}")
    shared = {part: row[part] for part in ("start", "end", "fps") if part in row}
    views: dict[str, View] = {}
    for at, entry in enumerate(entries):
        given = entry if isinstance(entry, dict) else {"path": entry}
        parts = {str(part).lower(): value for part, value in given.items() if not is_blank(value)}
        name = f"Video {LETTERS[at] if lettered and at < len(LETTERS) else at + 1}"
        where = f"{row.where}, video {at + 1}"
        view = _view(Row({"name": name} | shared | parts, where, row.decimal_comma), locate)
        if views.setdefault(view.name, view) is not view:
            raise row.error("videos", f"Two videos are named {view.name!r}. Rename one.")
    return tuple(views.values())


def references_of(row: Row, locate: Locate) -> tuple[Video, ...]:
    if "images" not in row:
        return ()
    return row.read("images", lambda value: tuple(Video(locate(path)) for path in paths_of(value)))


def _view(entry: Row, locate: Locate) -> View:
    for part in entry:
        if part not in _PARTS:
            raise InputError(f"{entry.where}: {unknown('field', part, _PARTS)}")
    start = entry.seconds("start") if "start" in entry else 0.0
    stop = entry.seconds("end") if "end" in entry else None
    try:
        spans = (Span(start, stop),) if start or stop is not None else ()
    except InputError as error:
        raise entry.error("start" if start < 0 else "end", str(error)) from error
    offset = entry.seconds("offset") if "offset" in entry else 0.0
    return View(entry.read("name", text_of), _video(entry, locate), spans, offset)


def _video(entry: Row, locate: Locate) -> Video:
    fps = entry.number("fps") if "fps" in entry else 1.0
    if fps <= 0:
        raise entry.error("fps", "It must be above 0.")

    def located(value: Any) -> tuple[str, ...]:
        return tuple(map(locate, value if isinstance(value, list) else [value]))

    field = "images" if "images" in entry else "path"
    paths = entry.read(field, located)
    return Video(paths[0], paths if isinstance(entry[field], list) else (), fps)
