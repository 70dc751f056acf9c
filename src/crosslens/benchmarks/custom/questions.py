"""A user's question file, read into questions."""

import os
from dataclasses import replace
from pathlib import Path
from typing import Any

from crosslens.benchmarks.custom.cells import items_of, text_of, unpacked
from crosslens.benchmarks.custom.columns import FIELDS, SYNONYMS, gatherer
from crosslens.benchmarks.custom.keys import kind_and_key, options_of
from crosslens.benchmarks.custom.views import Locate, locator, references_of, views_of
from crosslens.core import InputError, Question
from crosslens.core.errors import BadRows, join_names
from crosslens.core.files import Row, each_row, read_rows
from crosslens.core.links import link_questions
from crosslens.core.values import id_text

_FILE_NAMES = ("questions.jsonl", "questions.json", "questions.csv", "questions.tsv")
_MOST_VIDEOS_IN_A_SCENE = 16


def question_file(data: Path) -> Path:
    """`data` itself, or the question file in that folder."""
    if not data.is_dir():
        return data
    for name in _FILE_NAMES:
        if (data / name).is_file():
            return data / name
    raise InputError(
        f"{data} holds none of {join_names(_FILE_NAMES)}. Give the question file itself."
    )


def question_rows(path: Path) -> list[Row]:
    return read_rows(path, FIELDS, ["question"], SYNONYMS)


def read_questions(path: Path) -> list[Question]:
    rows = question_rows(path)
    if not rows:
        raise InputError(f"{path} holds no questions.")
    return questions_of(rows, path.parent.absolute())


def questions_of(rows: list[Row], folder: Path) -> list[Question]:
    """The rows of a file in `folder`."""
    gather, locate = gatherer({name for row in rows for name in row}), locator(folder)
    places = {id(row): place for place, row in enumerate(rows, 1)}
    first_with: dict[str, Row] = {}
    spellings: dict[tuple[str, str], str] = {}

    def build(written: Row) -> Question:
        row = gather(written)
        row.setdefault("id", f"question-{places[id(written)]}")
        row["id"] = id_text(row.read("id", text_of))
        # "Temporal" and "temporal" must not be scored as two tasks.
        for field in row.keys() & {"task", "group", "split"}:
            label = row.read(field, text_of)
            row[field] = spellings.setdefault((field, label.casefold()), label)
        first = first_with.setdefault(row["id"], row)
        if first is not row:
            place = first.where.rpartition(", ")[2]
            raise row.error("id", f"{row['id']!r} is also the id in {place}. Make them differ.")
        return _question(row, locate)

    try:
        return _grouped(each_row(rows, build), folder)
    except BadRows as error:
        error.good = _grouped(error.good, folder)
        raise


def _question(row: Row, locate: Locate) -> Question:
    text = row.read("question", text_of)
    options = row.read("options", options_of) if "options" in row else ()
    kind, answer = kind_and_key(row, options)
    tags = row.read("tags", _tags) if "tags" in row else {}
    rubric = {name: row[name] for name in ("provenance", "rationale") if name in row}
    for name, value in row.items():
        if name == "split" or name not in FIELDS:
            if isinstance(value, list | dict):
                rubric[name] = value
            else:
                tags[name] = text_of(value)
    return Question(
        id=row["id"],
        task=row.get("task", kind),
        kind=kind,
        text=text,
        views=views_of(row, locate),
        references=references_of(row, locate),
        options=options,
        answer=answer,
        group=row.get("group", ""),
        tags=tags,
        rubric=rubric,
    )


def _tags(value: Any) -> dict[str, str]:
    """An object, or a list such as `night; weather=rain`."""
    if isinstance(value := unpacked(value), dict):
        return {str(name): text_of(label) for name, label in value.items() if label is not None}
    pairs = (text_of(item).partition("=") for item in items_of(value))
    return {name.strip(): label.strip() or "yes" for name, _, label in pairs}


def _grouped(questions: list[Question], folder: Path) -> list[Question]:
    """Questions with no group that are linked by shared footage get one, named by a file of it.

    A chain through more videos than any rig has is no scene. As one group it would hide that its
    questions depend on their videos, so each of them goes by its own first file.
    """
    loose = [question for question in questions if not question.group]
    paths = {video.path for question in loose for video in question.videos}
    relative = {path: Path(os.path.relpath(path, folder)).as_posix() for path in paths}

    def footage(question: Question) -> list[str]:
        videos = [view.video for view in question.views] or question.references
        return [relative[video.path] for video in videos]

    groups: dict[str, str] = {}
    for together in link_questions(loose, footage):
        files = {file for question in together for file in footage(question)}
        is_scene = len(files) <= _MOST_VIDEOS_IN_A_SCENE
        groups |= {q.id: min(files if is_scene else footage(q)) for q in together}
    return [q if q.group else replace(q, group=groups[q.id]) for q in questions]
