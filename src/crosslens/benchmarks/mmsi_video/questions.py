"""`mmsivideo.json`, and the sub-benchmarks' lists of ids beside it."""

import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from string import ascii_uppercase as LETTERS

from pydantic import BaseModel, Field

from crosslens.benchmarks.mmsi_video import markers
from crosslens.core import InputError, Protocol, Question, Video, View
from crosslens.core.errors import join_names, unknown
from crosslens.core.files import Row, each_row, parse_as, read_json, read_rows
from crosslens.core.progress import notify

QUESTION_FILE = "mmsivideo.json"
COVERAGE_FRAMES = 300
SUB_BENCHMARKS = ("indoor_perception_bench", "robot_bench", "ground_bench", "easy2hard_bench")
TYPES = {
    "attribute": "(Spatial Construction) Instance/Scene Attribute",
    "instance-instance": "(Spatial Construction) Instance-Instance Spatial Relationship",
    "instance-scene": "(Spatial Construction) Instance-Scene Spatial Relationship",
    "scene-scene": "(Spatial Construction) Scene-Scene Spatial Relationship",
    "camera-instance": "(Spatial Construction) Camera-Instance Spatial Relationship",
    "camera-scene": "(Spatial Construction) Camera-Scene Spatial Relationship",
    "camera-motion": "(Motion Understanding) Camera Motion",
    "instance-motion": "(Motion Understanding) Instance Motion",
    "interactive-motion": "(Motion Understanding) Interactive Motion",
    "memory-update": "(Cross-Video) Memoery Update",
    "multi-view-integration": "(Cross-Video) Multi-View Integration",
    "planning": "Planning",
    "prediction": "Prediction",
}
"""Each task, with its `type` as the data and the authors' scorer spell it."""

_TASKS = {name.casefold(): task for task, name in TYPES.items()}
_TASKS["(cross-video) memory update"] = "memory-update"
_NAMED_TIME = re.compile(r"(\d+)[:_](\d\d(?:\.\d+)?)_frame")


class _Clip(BaseModel):
    path: str
    base_fps: float = Field(gt=0, allow_inf_nan=False)


class _Row(BaseModel, coerce_numbers_to_str=True):
    id: str = Field(pattern=r"^\w[\w.-]*$")  # it names a result file
    type: str
    video_list: list[_Clip] = Field(min_length=1)
    frames_list: list[list[str]]
    ref_images: list[str] = []
    ori_question: str
    options: list[str] = Field([], max_length=len(LETTERS))
    system_prompt: str
    task_prompt: str
    user_prompt: str
    format_prompt: str
    ground_truth: str


def load_questions(data: Path, protocol: Protocol) -> list[Question]:
    path = data / QUESTION_FILE if data.is_dir() else data
    if not path.exists():
        raise InputError(
            f"{data} holds no {QUESTION_FILE}. "
            f"Get it with: crosslens fetch mmsi-video --data {data}"
        )
    groups = _groups(path.parent / "meta_data")
    rows = read_rows(path, _Row.model_fields)
    questions = each_row(rows, lambda row: _question(row, str(path.parent), groups))
    if (bench := protocol.settings.get("bench", "main")) != "main":
        if bench not in groups:
            raise InputError(
                f"{path.parent / 'meta_data' / bench}.json is missing. Copy the folder meta_data "
                "from the authors' code repository."
            )
        questions = [question for question in questions if bench in question.tags]
    if protocol.rotate:
        questions = [
            q if q.details["option_spans"] else replace(q, fault=markers.CANNOT_ROTATE)
            for q in questions
        ]
    if protocol.frames is not None and protocol.frames >= COVERAGE_FRAMES:
        return _with_coverage(questions, protocol.frames, protocol.tasks)
    return questions


def _groups(folder: Path) -> dict[str, dict[str, str]]:
    """For each sub-benchmark whose file is there, the group of each of its ids."""
    groups = {}
    for bench in SUB_BENCHMARKS:
        if (path := folder / f"{bench}.json").exists():
            members = parse_as(dict[str, list[str]], read_json(path), path)
            groups[bench] = {id: group for group, ids in members.items() for id in ids}
    return groups


def _question(raw: Row, root: str, groups: Mapping[str, Mapping[str, str]]) -> Question:
    row = parse_as(_Row, raw, raw.where)
    if (task := _TASKS.get(row.type.strip().casefold())) is None:
        raise raw.error("type", str(unknown("type", row.type, TYPES.values())))
    key, letters = row.ground_truth.strip().upper(), LETTERS[: len(row.options) or 6]
    if len(key) != 1 or key not in letters:
        raise raw.error("ground_truth", f"It must be a letter from A to {letters[-1]}.")
    if len(row.frames_list) != len(row.video_list) or not all(row.frames_list):
        raise raw.error("frames_list", "It must list frames for each clip in video_list.")

    body = markers.numbered([row.task_prompt, row.user_prompt, row.format_prompt])
    spans = markers.option_spans(body[1], row.options)
    options = [body[1][start:stop] for start, stop in spans] or row.options
    category = TYPES[task].partition(")")[0].strip("(").lower().replace(" ", "-")
    return Question(
        id=row.id,
        task=task,
        kind="choice",
        text=row.ori_question,
        views=tuple(
            View(f"Video {number}", _video(root, clip, names))
            for number, (clip, names) in enumerate(
                zip(row.video_list, row.frames_list, strict=True), 1
            )
        ),
        references=tuple(Video(os.path.join(root, "ref_images", name)) for name in row.ref_images),
        options=tuple(options),
        answer=key,
        group=row.video_list[0].path,
        tags={"category": category, "split": "test"}
        | {bench: ids[row.id] for bench, ids in groups.items() if row.id in ids},
        details=dict(zip(markers.BODY, body, strict=True))
        | {"system_prompt": row.system_prompt, "options": options, "option_spans": spans},
        fault=_unbound(row),
    )


def _video(root: str, clip: _Clip, names: Sequence[str]) -> Video:
    folder = os.path.join(root, "frames", "")
    images = tuple(name if name.startswith("/") else folder + name for name in names)
    first, last = _named_seconds(images[0]), _named_seconds(images[-1])
    fps = clip.base_fps
    if first is not None and last is not None and last > first:
        fps = round((len(images) - 1) / (last - first), 6)
    return Video(os.path.dirname(images[0]), images, fps)


def _named_seconds(path: str) -> float | None:
    time = _NAMED_TIME.match(os.path.basename(path))
    return 60 * int(time[1]) + float(time[2]) if time else None


def _unbound(row: _Row) -> str | None:
    body = row.task_prompt + row.user_prompt + row.format_prompt
    for marker, due in (("<video>", len(row.frames_list)), ("<image>", len(row.ref_images))):
        if (found := body.count(marker)) != due:
            return f"Its prompt has {found} {marker} marker(s) where its lists call for {due}."
    return None


def _with_coverage(questions: list[Question], budget: int, tasks: Sequence[str]) -> list[Question]:
    """Sufficient-Coverage is described as showing every frame, so say where it does not."""
    cut = {q.id for q in questions if sum(len(view.video.images) for view in q.views) > budget}
    if asked := [q.id for q in questions if q.id in cut and (not tasks or q.task in tasks)]:
        notify(
            f"{len(asked):,} question(s) have over {budget} frames and are thinned to that: "
            f"{join_names(asked, 5)}. The tag `coverage` marks them."
        )
    return [
        replace(q, tags={**q.tags, "coverage": "cut" if q.id in cut else "whole"})
        for q in questions
    ]
