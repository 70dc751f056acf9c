"""Videos with no annotations, grouped by a label."""

import os
from collections.abc import Iterator
from pathlib import Path

from crosslens.construction.authoring.recordings import is_one_recording
from crosslens.core import InputError, Video
from crosslens.core.errors import join_names
from crosslens.core.files import Row, each_row, read_rows
from crosslens.core.progress import notify
from crosslens.core.values import resolve_path
from crosslens.media.files import is_video
from crosslens.media.store import FrameStore

_TABLES = ("labels.csv", "labels.tsv", "labels.jsonl", "labels.json")
_WANTED = "a folder of videos, in a sub-folder for each label, or a table of `video` and `label`"


def labelled_videos(data: Path | None, out: Path) -> dict[str, list[Video]]:
    """Return the videos of each label, in an order that no file system changes."""
    if data is None or not data.exists():
        problem = f"{data} does not exist. " if data else ""
        raise InputError(f"{problem}For captions, --data is {_WANTED}.")
    tables = [data] if data.is_file() else [p for p in data.iterdir() if p.name.lower() in _TABLES]
    groups: dict[str, list[Video]] = {}
    with FrameStore() as store:
        found = set(_read_labels(min(tables)) if tables else _search(data, out, store))
    for label, path in sorted(found):
        groups.setdefault(label, []).append(Video(path, square_pixels=True))
    if all(len(videos) < 2 for videos in groups.values()):
        raise InputError(f"No two videos in {data} share a label. Give {_WANTED}.")
    return groups


def _search(data: Path, out: Path, store: FrameStore) -> Iterator[tuple[str, str]]:
    """Yield each video with its label, which is the folder that it is in.

    A folder of one camera's consecutive recordings is itself one video.
    """
    seen = {os.path.realpath(out)} - {os.path.realpath(data)}

    cameras: list[str] = []

    def label(path: Path) -> str:
        return data.name if data == path.parent else path.parent.relative_to(data).as_posix()

    for folder, inner, names in os.walk(data, followlinks=True):
        # Links can lead in a circle, or to the same video twice.
        is_new = (real := os.path.realpath(folder)) not in seen
        seen.add(real)
        inner[:] = sorted(name for name in inner if is_new and not name.startswith("."))
        if is_new and Path(folder) != data and is_one_recording(Path(folder), store):
            cameras.append(folder)
            inner.clear()
            yield label(Path(folder)), folder
            continue
        for name in sorted(names) if is_new else ():
            path = os.path.join(folder, name)
            if is_video(name) and name[0] != "." and (real := os.path.realpath(path)) not in seen:
                seen.add(real)
                yield label(Path(path)), path
    if cameras:
        notify(
            f"These folders are read as one camera each: {join_names(cameras, 3)}. If they hold "
            "separate videos, give a table of `video` and `label`."
        )


def _read_labels(table: Path) -> list[tuple[str, str]]:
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
