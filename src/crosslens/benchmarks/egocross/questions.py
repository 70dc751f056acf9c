"""The testbed with its answers and submission template, and the support set."""

import os
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

from pydantic import BaseModel, Field

from crosslens.core import InputError, Protocol, Question, Video, View
from crosslens.core.errors import join_names, unknown
from crosslens.core.files import Row, each_row, parse_as, read_rows
from crosslens.core.progress import notify
from crosslens.core.values import id_text

TESTBED = "egocross_testbed"
SUPPORT = "EgoCross_support_set"
TEMPLATE = "submission_template.json"
DOMAINS = {
    "CholecTrack20": "surgery",
    "EgoSurgery": "surgery",
    "ENIGMA": "industry",
    "ExtrameSportFPV": "xsports",
    "EgoPet": "animal",
}
_QUESTIONS = "egocross_testbed_imgs.json"
_ANSWERS = "egocross_testbed_answers.json"
_SUPPORT_IDS = {
    "surgery": "Surgery",
    "industry": "Industry",
    "xsports": "XSports",
    "animal": "Animal",
}
_LETTERS = "ABCD"
_OPTION = re.compile(r"\s*([A-D])[.:)]\s*(.*?)\s*", re.DOTALL)
_Frames = Annotated[list[str], Field(min_length=1)]


class _Testbed(BaseModel):
    id: int
    dataset: str
    primary_category: str
    question_type: str
    question_text: str
    options: list[str]
    original_video_fps: float = Field(gt=0, allow_inf_nan=False)
    video_path: _Frames
    question_id: str | None = None
    correct_option_letter: str | None = None
    answer_text: int | float | str | None = None
    detailed_answer: int | float | str | None = None


class _Message(BaseModel):
    role: str
    content: str


class _Support(BaseModel):
    messages: list[_Message]
    images: _Frames
    domain: str


_COLUMNS = (*_Testbed.model_fields, *_Support.model_fields)
_KEY = ("question_id", "correct_option_letter", "answer_text", "detailed_answer")


def split_of(data: Path, protocol: Protocol) -> str:
    """The split that was asked for, or else the one that `data` holds, the testbed first."""
    if data.is_file():
        rows = read_rows(data, _COLUMNS)
        held = ["support" if rows and "messages" in rows[0] else "testbed"]
    else:
        files = {"testbed": _testbed_file(data), "support": _support_files(data)}
        held = [split for split, found in files.items() if found]
    if not held:
        raise InputError(
            f"{data} holds neither {_QUESTIONS} nor the support set's train*.json. "
            f"Get them with: crosslens fetch egocross --data {data}"
        )
    if (split := protocol.settings.get("split", held[0])) not in held:
        raise InputError(f"{data} holds only the {held[0]} split, not the {split}.")
    return split


def load_questions(data: Path, protocol: Protocol) -> list[Question]:
    questions = _support(data) if split_of(data, protocol) == "support" else _testbed(data)
    if protocol.settings.get("form") == "open":
        return [_opened(question) for question in questions]
    chosen = (q for q in questions if not protocol.tasks or q.task in protocol.tasks)
    if flawed := [question.id for question in chosen if "flaw" in question.tags]:
        notify(f"Two options are identical, and only the key's counts, in: {join_names(flawed)}.")
    return questions


def template_rows(data: Path) -> dict[str, Row]:
    """The submission template's rows by id, from the data folder or the testbed's."""
    file = _testbed_file(data)
    for folder in (file.parent, file.parent.parent, data) if file else ():
        if (folder / TEMPLATE).is_file():
            return _by_id(read_rows(folder / TEMPLATE, ("id", "question_id", "dataset")))
    return {}


def id_of(row: Row) -> str:
    return row.read("id", id_text)


def _testbed_file(data: Path) -> Path | None:
    paths = [folder / name for folder in (data / TESTBED, data) for name in (_QUESTIONS, _ANSWERS)]
    return next((path for path in (data, *paths) if path.is_file()), None)


def _support_files(data: Path) -> list[Path]:
    if data.is_file():
        return [data]
    folder = data / SUPPORT if (data / SUPPORT).is_dir() else data
    files = [path for name in _SUPPORT_IDS if (path := folder / f"train_{name}.json").is_file()]
    whole = folder / "train.json"
    return [whole] if len(files) < len(_SUPPORT_IDS) and whole.is_file() else files


def _by_id(rows: Sequence[Row]) -> dict[str, Row]:
    found: dict[str, Row] = {}
    for row in rows:
        if found.setdefault(id_of(row), row) is not row:
            raise row.error("id", f"{row['id']!r} is there twice. Keep one.")
    return found


def _testbed(data: Path) -> list[Question]:
    path = _testbed_file(data)
    assert path is not None
    beside = (path.with_name(_ANSWERS), path.parent.parent / _ANSWERS)
    keys = next((file for file in beside if file.is_file() and file != path), None)
    answers = _by_id(read_rows(keys, _COLUMNS)) if keys and path.name != _ANSWERS else {}
    template = template_rows(data)
    frames = path.parent / TESTBED if (path.parent / TESTBED).is_dir() else path.parent

    def build(row: Row) -> Question:
        id = id_of(row)
        known = {"question_id": template[id].get("question_id")} if id in template else {}
        if id in answers:
            for field in ("question_text", "options"):
                if answers[id].get(field, row.get(field)) != row.get(field):
                    raise answers[id].error(field, f"It differs from {path.name}. Get both anew.")
            known |= {name: answers[id][name] for name in _KEY if name in answers[id]}
        return _testbed_question(Row(known | row, row.where), answers.get(id, row), str(frames))

    return each_row(read_rows(path, _COLUMNS), build)


def _testbed_question(raw: Row, key_row: Row, folder: str) -> Question:
    row = parse_as(_Testbed, raw, raw.where)
    if row.dataset not in DOMAINS:
        raise raw.error("dataset", str(unknown("dataset", row.dataset, DOMAINS)))
    # The paths look absolute, but start at the data set's root.
    names = [name.rpartition(f"{TESTBED}/")[2] for name in row.video_path]
    # The data set's card names other videos as 1 fps, but the frame counts bear this rule out.
    fps = 1.0 if row.dataset == "CholecTrack20" and names[0].lower().endswith(".png") else 0.5
    letter = row.correct_option_letter
    return _question(
        str(row.id),
        DOMAINS[row.dataset],
        row.question_text,
        _options(raw, "options", row.options),
        _video(folder, names, fps),
        answer=None if letter is None else _letter(key_row, "correct_option_letter", letter),
        group=_footage(names[0]).replace("/generated/", "/"),
        tags={
            "split": "test",
            "dataset": row.dataset,
            "capability": row.primary_category.lower(),
            "subtask": row.question_type,
        },
        details={"source_fps": row.original_video_fps},
        rubric=row.model_dump(include=set(_KEY) - {"correct_option_letter"}, exclude_none=True),
    )


def _support(data: Path) -> list[Question]:
    files = _support_files(data)
    seen: Counter[str] = Counter()

    def build(raw: Row) -> Question:
        row = parse_as(_Support, raw, raw.where)
        if (domain := row.domain.strip().lower()) not in _SUPPORT_IDS:
            raise raw.error("domain", str(unknown("domain", row.domain, _SUPPORT_IDS)))
        seen[domain] += 1
        turns = {message.role: message.content for message in row.messages}
        lines = turns.get("user", "").replace("<image>", "").strip().split("\n")
        footage = _footage(row.images[0]).removeprefix("frames/")
        return _question(
            f"{_SUPPORT_IDS[domain]}_{seen[domain]}",
            domain,
            "\n".join(lines[: -len(_LETTERS)]).strip(),
            _options(raw, "messages", lines[-len(_LETTERS) :]),
            _video(str(files[0].parent), row.images, 1.0),
            answer=_letter(raw, "messages", turns.get("assistant", "")),
            group=footage,
            tags={"split": "train", "dataset": footage.partition("/")[0]},
        )

    return each_row([row for file in files for row in read_rows(file, _COLUMNS)], build)


def _question(
    id: str,
    domain: str,
    text: str,
    options: tuple[str, ...],
    video: Video,
    tags: Mapping[str, str],
    **fields: Any,
) -> Question:
    question = Question(
        id=id,
        task=domain,
        kind="choice",
        text=text,
        views=(View("Video", video),),
        options=options,
        tags={"domain": domain, **tags},
        **fields,
    )
    if question.has_twin_options:
        return replace(question, tags={**question.tags, "flaw": "identical options"})
    return question


def _opened(question: Question) -> Question:
    """The same question without its options. The support set's key is the right option's text."""
    key = question.rubric.get("answer_text")
    if key is None and question.answer is not None:
        key = question.options[_LETTERS.index(str(question.answer))]
    return replace(question, kind="open", options=(), answer=None if key is None else str(key))


def _video(folder: str, names: Sequence[str], fps: float) -> Video:
    images = tuple(os.path.join(folder, name) for name in names)
    return Video(os.path.dirname(images[0]), images, fps)


def _footage(frame: str) -> str:
    """The source video's folder, above the folders of each question's frames."""
    return frame.rpartition("/frames/")[0] or os.path.dirname(frame)


def _options(row: Row, field: str, lines: Sequence[str]) -> tuple[str, ...]:
    found = [match for line in lines if (match := _OPTION.fullmatch(line))]
    if len(found) != len(lines) or "".join(match[1] for match in found) != _LETTERS:
        raise row.error(field, "It must hold four options, lettered from 'A: ' to 'D: '.")
    return tuple(match[2] for match in found)


def _letter(row: Row, field: str, text: str) -> str:
    if (letter := text.strip().upper()) not in tuple(_LETTERS):
        raise row.error(field, f"The answer must be A, B, C or D, but it is {text!r}.")
    return letter
