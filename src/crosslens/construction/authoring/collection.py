"""Videos with no annotations, grouped by a label."""

import os
from collections.abc import Iterator
from pathlib import Path

from crosslens.core import InputError, Video
from crosslens.core.files import Row, each_row, read_rows
from crosslens.core.values import resolve_path
from crosslens.media.files import VIDEO_SUFFIXES

_TABLES = ("labels.csv", "labels.tsv", "labels.jsonl", "labels.json")
_WANTED = "a folder of videos, in a sub-folder for each label, or a table of `video` and `label`"


def labelled_videos(data: Path | None, out: Path) -> dict[str, list[Video]]:
    """The videos of each label, in an order that no file system changes."""
    if data is None or not data.exists():
        problem = f"{data} does not exist. " if data else ""
        raise InputError(f"{problem}For captions, --data is {_WANTED}.")
    tables = [data] if data.is_file() else [p for p in data.iterdir() if p.name.lower() in _TABLES]
    groups: dict[str, list[Video]] = {}
    for label, path in sorted(set(_listed(min(tables)) if tables else _found(data, out))):
        groups.setdefault(label, []).append(Video(path))
    if all(len(videos) < 2 for videos in groups.values()):
        raise InputError(f"No two videos in {data} share a label. Give {_WANTED}.")
    return groups


def _found(data: Path, out: Path) -> Iterator[tuple[str, str]]:
    """A video's label is the folder that it is in."""
    seen = {os.path.realpath(out)} - {os.path.realpath(data)}
    for folder, inner, names in os.walk(data, followlinks=True):
        # Links can lead in a circle, or to the same video twice.
        is_new = (real := os.path.realpath(folder)) not in seen
        seen.add(real)
        inner[:] = sorted(name for name in inner if is_new and not name.startswith("."))
        label = Path(folder).relative_to(data).as_posix()
        for name in sorted(names) if is_new else ():
            path = os.path.join(folder, name)
            is_video = name.lower().endswith(VIDEO_SUFFIXES) and not name.startswith(".")
            if is_video and (real := os.path.realpath(path)) not in seen:
                seen.add(real)
                yield data.name if label == "." else label, path


def _listed(table: Path) -> list[tuple[str, str]]:
    spellings: dict[str, str] = {}
    labels: dict[str, str] = {}

    def entry(row: Row) -> tuple[str, str]:
        path = str(row.read("video", lambda name: resolve_path(table.parent, str(name))))
        label = row.read("label", lambda text: " ".join(str(text).split()))
        label = spellings.setdefault(label.casefold(), label)
        if not os.path.exists(path):
            raise row.error("video", f"{path} does not exist. Paths start at the table's folder.")
        # A split keeps labels apart, which has to keep their footage apart too.
        if labels.setdefault(path, label) != label:
            raise row.error("label", f"This video is labelled {labels[path]!r} above. Keep one.")
        return label, path

    return each_row(read_rows(table, required=("video", "label")), entry)
