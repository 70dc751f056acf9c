"""`adapt export`: the training questions in LLaMA-Factory's ShareGPT format."""

import hashlib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import orjson

from crosslens.adaptation.lessons import Lessons
from crosslens.adaptation.splits import load_split
from crosslens.core import Content, Image, InputError, VideoContent
from crosslens.core.disk import write_atomically, write_json, write_whole
from crosslens.core.options import PathLike, ProtocolOptions, user_path
from crosslens.core.progress import notify
from crosslens.media.store import FrameStore
from crosslens.runs import RECORD_FILE, record_text

_MEDIA_TAGS = ("<image>", "<video>", "<audio>")
_DATASET = {
    "file_name": "train.json",
    "formatting": "sharegpt",
    "tags": {
        "role_tag": "role",
        "content_tag": "content",
        "user_tag": "user",
        "assistant_tag": "assistant",
        "system_tag": "system",
    },
}


@dataclass(frozen=True, slots=True)
class Exported:
    folder: Path
    questions: int
    images: int
    held_out: int
    """Questions that were left out, as `adapt sft` would hold them out."""


def adapt_export(
    benchmark: str,
    *,
    data: PathLike,
    out: PathLike,
    test_share: float | None = None,
    **options: Any,
) -> Exported:
    """Write what `adapt sft` would train on in LLaMA-Factory's ShareGPT format.

    Args:
        benchmark: A name that `list_benchmarks` gives.
        data: The benchmark's folder, or a file of your own questions.
        out: The folder that gets the data set `crosslens` and its frames.
        test_share: The share to hold out by footage. By default the named splits, or else 0.3.
        **options: Any field of `ProtocolOptions`, such as `frames` or `seed`.
    """
    chosen = ProtocolOptions.parse(options)
    folder = user_path(out)
    if folder.exists() and any(folder.iterdir()):
        raise InputError(f"{folder} is not empty. Choose another --out.")
    if chosen.think:
        raise InputError("The keys hold no reasoning to imitate. Leave out --think.")
    split = load_split(benchmark, data, chosen, test_share)
    job, written = split.train.job(), set[str]()
    if has_videos := job.protocol.input == "video":
        notify(
            "LLaMA-Factory spaces a video's frames evenly at its `video_fps`, and does not read "
            "their times in `video_seconds`. `adapt sft` trains with the times that `run` sends."
        )

    def save(image: Image) -> str:
        suffix = image.media_type.partition("/")[2].replace("jpeg", "jpg")
        name = f"images/{hashlib.sha256(image.data).hexdigest()[:24]}.{suffix}"
        if name not in written:
            write_whole(folder / name, image.data)
            written.add(name)
        return name

    def make_row(id: str) -> dict[str, Any]:
        request = lessons.request(id)
        text = "".join(map(_write_part, request.parts))
        turns = {
            "system": _defuse_tags(request.system or ""),
            "user": text,
            "assistant": _defuse_tags(lessons.ideal_reply(id)),
        }
        row: dict[str, Any] = {
            "id": id,
            "messages": [{"role": role, "content": said} for role, said in turns.items() if said],
            "images": [save(image) for image in request.images],
        }
        if has_videos:
            row["videos"] = [[save(frame) for frame in video.frames] for video in request.videos]
            row["video_seconds"] = [video.seconds for video in request.videos]
        return row

    with FrameStore() as store:
        lessons = Lessons(job, store)
        with write_atomically(folder / "train.json") as file:
            for position, id in enumerate(lessons.ids):
                file.write((b",\n" if position else b"[\n") + orjson.dumps(make_row(id)))
            file.write(b"\n]\n")
    columns = {name: name for name in ["messages", "images"] + ["videos"] * has_videos}
    write_json(folder / "dataset_info.json", {"crosslens": _DATASET | {"columns": columns}})
    marks = split.marker.record(job.questions) | job.exposure
    write_whole(folder / RECORD_FILE, record_text(marks))
    return Exported(folder, len(lessons.ids), len(written), len(split.held_out.questions))


def _write_part(part: Content) -> str:
    match part:
        case str():
            return _defuse_tags(part)
        case Image():
            return "<image>"
        case VideoContent():
            return "<video>"


def _defuse_tags(text: str) -> str:
    """The format has no escape, and a stray tag would be taken for one more picture."""
    for tag in _MEDIA_TAGS:
        text = text.replace(tag, f"< {tag[1:]}")
    return text
