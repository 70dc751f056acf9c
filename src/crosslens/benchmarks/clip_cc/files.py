"""The references, the clips and the authors' prediction files."""

import json
import re
from contextlib import suppress
from pathlib import Path
from typing import Any

from crosslens.core import InputError, Question, Reply, Video, View
from crosslens.core.errors import join_names
from crosslens.core.files import Row, each_row, read_json, read_rows, read_text
from crosslens.core.values import resolve_path
from crosslens.media.files import is_video

TASK = "description"
REFERENCES = Path("data/ground_truth/clip_cc_dataset.json")
PREDICTIONS = Path("data/models")

_CLIP_FOLDERS = ("videos", "clips", "data/videos", "data/clips", ".")
_YOUTUBE_ID = re.compile(r"(?:[?&]v=|youtu\.be/)([\w-]{11})")
_DOWNLOADED_AS = re.compile(r".*\[([\w-]{11})\]")  # yt-dlp's "Title [id]"
_REPLY_COLUMNS = ("reply", "prediction", "description", "candidate", "summary")


def read_clips(data: Path) -> list[Question]:
    path, root = _references_and_root(data)
    videos = _videos_by_name(root)

    def clip(row: Row) -> Question:
        id, link = row.read("id", clip_id), str(row.get("file_link") or "")
        youtube = _YOUTUBE_ID.search(link)
        if link and "://" not in link and not youtube:
            video = resolve_path(root, link)
        else:
            found = videos.get(id) or (youtube and videos.get(youtube[1]))
            video = found or root / "videos" / f"{id}.mp4"
        return Question(
            id=id,
            task=TASK,
            kind="description",
            text="Describe the clip.",
            views=(View("Clip", Video(str(video))),),
            answer=row.read("summary", _paragraph),
        )

    return each_row(read_rows(path, ("file_link",), ("id", "summary")), clip)


def read_predictions(path: Path) -> dict[str, Reply]:
    """The authors' `{id: description}`, their per-clip results, or rows of id and description."""
    if path.is_dir():
        files = [*path.glob("*.json"), *(path / PREDICTIONS).glob("*.json")]
        if len(files) != 1:
            names = join_names(sorted(file.name for file in files)) or "none"
            raise InputError(
                f"A run is one model's, so name one prediction file in {path}: {names}."
            )
        (path,) = files
    replies: dict[str, Reply] = {}
    for name, text in _predictions(path):
        if isinstance(text, dict) and "candidate" in text:
            text = text["candidate"]
        if not isinstance(text, str | None):
            raise InputError(f"{path}: the description of clip {name} must be text in quotes.")
        if (id := clip_id(name)) in replies:
            raise InputError(f"{path} describes clip {id} twice. Keep one.")
        replies[id] = Reply(text or "")
    return replies


def clip_id(value: object) -> str:
    """Three digits, though a spreadsheet has dropped the zeros or it is the clip's file name."""
    text = str(value).strip()
    if is_video(text):
        text = text.rpartition(".")[0]
    return text.zfill(3) if text.isdecimal() else text


def _predictions(path: Path) -> list[tuple[Any, Any]]:
    if (pairs := _top_level_pairs(path)) and not any(key.lower() == "id" for key, _ in pairs):
        return pairs

    def pair(row: Row) -> tuple[Any, Any]:
        return row.read("id", str), next((row[c] for c in _REPLY_COLUMNS if c in row), None)

    rows = read_rows(path, _REPLY_COLUMNS, ("id",))
    if not any(column in row for row in rows for column in _REPLY_COLUMNS):
        raise InputError(
            f'{path} holds no descriptions. Write it as {{"001": "The clip begins ..."}}, or as '
            "rows of id and reply."
        )
    return each_row(rows, pair)


def _top_level_pairs(path: Path) -> list[tuple[str, Any]]:
    """Those of a file that is one JSON object, repeated keys included. Otherwise none."""
    last: list[tuple[str, Any]] = []

    def note(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        last[:] = pairs  # the outermost object is the last to be closed
        return dict(pairs)

    with suppress(InputError):  # reading it as rows says what is wrong
        if isinstance(read_json(path), dict):
            json.loads(read_text(path), object_pairs_hook=note)
    return last


def _references_and_root(data: Path) -> tuple[Path, Path]:
    places = [data, data / REFERENCES, data / "ground_truth" / REFERENCES.name]
    for path in (*places, data / REFERENCES.name):
        if path.is_file():
            in_layout = path.parts[-3:-1] == REFERENCES.parts[:-1]
            return path, path.parents[2] if in_layout else path.parent
    raise InputError(
        f"{data} has no {REFERENCES.as_posix()}. Give --data the authors' repository or that "
        "file; `crosslens fetch clip-cc` says where it is."
    )


def _videos_by_name(root: Path) -> dict[str, Path]:
    videos: dict[str, Path] = {}
    for folder in _CLIP_FOLDERS:
        for path in sorted((root / folder).glob("[!.]*")):
            if is_video(path.suffix):
                downloaded = _DOWNLOADED_AS.fullmatch(path.stem)
                videos.setdefault(downloaded[1] if downloaded else clip_id(path.stem), path)
    return videos


def _paragraph(value: object) -> str:
    if not isinstance(value, str) or not value.strip():
        raise ValueError("It must be the reference description, as text.")
    return value
