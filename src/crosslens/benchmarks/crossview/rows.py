"""From question files, in the generator's dialect or the release's, to questions."""

import re
from collections.abc import Callable
from pathlib import Path
from string import ascii_uppercase as LETTERS
from typing import Any

from crosslens.benchmarks.crossview import cameras
from crosslens.benchmarks.crossview.layout import (
    CATEGORIES,
    DATASETS,
    category_of,
    dataset_in,
    dataset_of,
    question_files,
)
from crosslens.benchmarks.crossview.result_files import Entry, entries_in, holds_results
from crosslens.benchmarks.lettered import key_letters, split_labels
from crosslens.core import InputError, Kind, Protocol, Question, View
from crosslens.core.errors import join_names, unknown
from crosslens.core.files import Row, each_row, read_rows, read_text
from crosslens.core.options import user_path
from crosslens.core.progress import notify
from crosslens.core.values import quote_value

_SCENE_FIELDS = ("scene_id", "video_id", "slot", "task_name")
_COLUMNS = (
    "question", "options", "answer", "question_type", "category", "dataset", "video_paths",
    "camera_names", "metadata", *_SCENE_FIELDS,
)  # fmt: skip
_KINDS: dict[str | None, Kind] = {"counting": "count", "summarization": "open"}


def load_questions(data: Path, protocol: Protocol) -> list[Question]:
    wanted = dataset_of(protocol.settings["dataset"]) if "dataset" in protocol.settings else None
    if data.is_file() and holds_results(data):
        dataset = dataset_in(data) or wanted or "unnamed"
        return [_question(dataset, e.index, e.category, _as_row(e)) for e in entries_in(data)]
    questions: list[Question] = []
    datasets: set[str] = set()
    for path in question_files(data):
        category, folder = category_of(path.stem), dataset_of(path.parent.name)
        if category is None and path != data:
            notify(f"{path} is left out, as it is not named after a category of CrossView.")
        elif wanted and folder in DATASETS and folder != wanted:
            datasets.add(folder)
        elif not (protocol.tasks and category and category not in protocol.tasks):
            questions += _questions_in(path, wanted, protocol.settings.get("video_root"))
    chosen = [question for question in questions if wanted in (None, question.tags["dataset"])]
    if wanted and not chosen and (datasets := datasets | {q.tags["dataset"] for q in questions}):
        raise unknown(f"dataset in {data}:", wanted, sorted(datasets))
    return sorted(chosen, key=_in_table_order)


def _in_table_order(question: Question) -> tuple[int, str, int]:
    dataset = question.tags["dataset"]
    place = DATASETS.index(dataset) if dataset in DATASETS else len(DATASETS)
    return place, dataset, CATEGORIES.index(question.task)


def _questions_in(path: Path, wanted: str | None, video_root: str | None) -> list[Question]:
    rows, folder = read_rows(path, _COLUMNS), dataset_of(path.parent.name)
    # The generator writes `[]` for a category that found no material.
    if not any("question" in row for row in rows) and (rows or not read_text(path).strip()):
        raise InputError(f"{path} does not hold CrossView questions: no row has a question.")

    if video_root is None:
        listings = (row["video_paths"] for row in rows if isinstance(row.get("video_paths"), list))
        example = str(next((paths[0] for paths in listings if paths), ""))
        root = cameras.media_root(path, example, path.parents[folder in DATASETS])
    else:
        root = user_path(video_root)
    known: dict[str, tuple[View, ...]] = {}

    def views(paths: list[str], names: object) -> tuple[View, ...]:
        """A scene's many questions list the same cameras."""
        if (key := repr((paths, names))) not in known:
            known[key] = cameras.views_of(root, paths, names)
        return known[key]

    places = {id(row): index for index, row in enumerate(rows)}

    def question(row: Row) -> Question:
        named = (path.stem, row.get("category"), row.get("question_type"))
        if (category := next(filter(None, map(category_of, named)), None)) is None:
            raise row.error("question_type", f"It must be one of: {join_names(CATEGORIES)}.")
        own = dataset_of(str(row.get("dataset") or wanted or folder))
        dataset, index = folder if folder in DATASETS else own, places[id(row)]
        row.where = f"{dataset}/{path.name}, item {index + 1}"
        return _question(dataset, index, category, row, views)

    return each_row(rows, question)


def _as_row(entry: Entry) -> Row:
    """A result holds its question and key, though neither options nor videos."""
    fields = {"question": entry.question, "answer": entry.key, "scene_id": entry.scene}
    return Row(fields | {"question_type": entry.type}, entry.where)


def _question(
    dataset: str,
    index: int,
    category: str,
    row: Row,
    views: Callable[[list[str], object], tuple[View, ...]] = lambda paths, names: (),
) -> Question:
    """A row with no videos or options can still be scored, so it fails only when it is asked."""
    metadata = row["metadata"] if isinstance(row.get("metadata"), dict) else {}
    scenes = (place.get(name) for place in (row, metadata) for name in _SCENE_FIELDS)
    scene = str(next((found for found in scenes if found not in (None, "")), ""))
    type = str(row.get("question_type") or category)
    kind = "choice" if row.get("options") else _KINDS.get(category_of(type) or category, "choice")
    details: dict[str, Any] = {"scene": scene, "type": type}
    fields: dict[str, Any] = {}
    try:
        if row.get("options"):
            fields["options"], labels = row.read("options", _options)
            details |= labels
        count = len(fields.get("options", LETTERS))
        fields["answer"] = row.read("answer", lambda key: _key(key, kind, count))
        if row.get("video_paths"):
            names = row.get("camera_names") or metadata.get("camera_names") or {}
            fields["views"] = row.read("video_paths", lambda paths: views(_paths(paths), names))
        if not isinstance(row.get("question"), str) or not row["question"].strip():
            raise row.error("question", "It is missing or empty.")
    except InputError as error:
        fields["fault"] = str(error)
    tags = {"dataset": dataset}
    if "views" in fields:
        tags["cameras"] = str(len(fields["views"]))
        scene = scene or "/".join(Path(min(row["video_paths"])).parts[-2:])
    return Question(
        id=f"{dataset}/{category}/{index}",
        task=category,
        kind=kind,
        text=str(row.get("question") or ""),
        group=scene and f"{dataset}/{scene}",
        tags=tags,
        details=details,
        **fields,
    )


def _options(value: object) -> tuple[tuple[str, ...], dict[str, list[str]]]:
    if isinstance(value, dict):
        value = sorted(f"{letter.strip().upper()}. {text}" for letter, text in value.items())
        if not all(line[1:3] == ". " for line in value):
            raise ValueError("Each option must be named by one letter.")
    if not isinstance(value, list) or not all(isinstance(line, str) for line in value):
        raise ValueError(f"{quote_value(value)} is neither a list of texts nor texts by letter.")
    return split_labels(value)


def _key(key: object, kind: Kind, options: int) -> str | int:
    text = str(key).strip()
    if not text:
        raise ValueError("It is missing or empty.")
    if kind == "count":
        if not (whole := re.fullmatch(r"([0-9]{1,9})(?:\.0*)?", text)):
            raise ValueError(f"{quote_value(key)} is not a count.")
        return int(whole[1])
    if kind == "open":
        return str(key)
    if len(letter := key_letters(key, options)) > 1 or len(text.strip("().")) > 1:
        raise ValueError(f"{quote_value(key)} is not one option's letter.")
    return letter


def _paths(value: object) -> list[str]:
    if not isinstance(value, list) or not all(isinstance(path, str) for path in value):
        raise ValueError(f"{quote_value(value)} is not a list of paths.")
    if len(value) > cameras.MOST_CAMERAS:
        raise ValueError(f"It is over the limit of {cameras.MOST_CAMERAS} cameras.")
    return value
