"""From a table's rows to questions."""

import os
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from crosslens.benchmarks.table.cells import items_of, text_of, unpack
from crosslens.benchmarks.table.clocks import Aligner
from crosslens.benchmarks.table.columns import DECLARED_TAGS, FIELDS, Gatherer
from crosslens.benchmarks.table.declaration import Layout
from crosslens.benchmarks.table.keys import KeyReader, name_unit
from crosslens.benchmarks.table.options import infer_key_form, parse_options, split_question
from crosslens.benchmarks.table.times import (
    mark_doubtful_times,
    tell_of_doubtful_times,
)
from crosslens.benchmarks.table.views import ViewReader
from crosslens.core import InputError, Question
from crosslens.core.errors import BadRows, join_names
from crosslens.core.files import Row
from crosslens.core.links import link_questions
from crosslens.core.progress import notify
from crosslens.core.values import id_text
from crosslens.media.store import FrameStore

_MOST_VIDEOS_IN_A_SCENE = 16
_MOST_REPEATS = 10


def build_questions(
    rows: Sequence[Row], folder: Path, layout: Layout, is_published: bool = False
) -> list[Question]:
    """Turn the rows of a file in `folder` into questions.

    A user can mend their own rows, so bad ones are an error. A faulty published row becomes a
    question that fails alone, unless so many are faulty that the layout has to be wrong.
    """
    good, faulty, problems = [], [], []
    with FrameStore() as store:
        aligner = Aligner(store)
        builder = _Builder(rows, folder, layout, is_published, aligner)
        for place, row in enumerate(rows, 1):
            try:
                good.append(builder.build(row, place))
            except InputError as error:
                problems.append(str(error))
                faulty.append((len(good), row, place))
    questions = _fill_groups(good, folder)
    if aligner.doubts or (problems and (not is_published or len(problems) > len(good))):
        raise BadRows(_merge_repeats(problems + aligner.doubts), questions)
    for (at, row, place), problem in reversed(list(zip(faulty, problems, strict=True))):
        questions.insert(at, builder.build_faulty(row, place, problem, good[max(at - 1, 0)]))
    tell_of_doubtful_times(questions)
    aligner.tell()
    if passed := builder.columns.passed_over:
        said = join_names(f"{name!r} (beside {field})" for name, field in passed.items())
        notify(f"These columns are only kept as labels: {said}.")
    return questions


class _Builder:
    def __init__(
        self,
        rows: Sequence[Row],
        folder: Path,
        layout: Layout,
        is_published: bool,
        aligner: Aligner,
    ) -> None:
        self.columns = Gatherer({name for row in rows for name in row}, "*" in layout.ignore)
        self._folder, self._layout, self._is_published = folder, layout, is_published
        self._views = ViewReader(folder, layout.folders, layout.names, is_published)
        self._aligner = aligner
        self._form = layout.answer_is or infer_key_form(self._list_keys(rows))
        self._first_with: dict[str, Row] = {}
        self._spellings: dict[tuple[str, str], str] = {}

    def build(self, written: Row, place: int) -> Question:
        row = self.columns.gather(written)
        id = id_text(row.read("id", text_of)) if "id" in row else f"question-{place}"
        if (first := self._first_with.setdefault(id, written)) is not written:
            where = first.where.rpartition(", ")[2]
            raise row.error("id", f"{id!r} is also the id in {where}. Make them differ.")
        self.columns.refuse_unused(row)
        if self._is_published and written.get("answer") == "":
            raise row.error("answer", "It is empty.")
        text, options = self._read_text(row)
        keys = KeyReader(row, options, self._form)
        kind, answer = keys.read(self._layout.kind)
        if self._form == "text" and not self._is_published and options.count(row.get("answer")) > 1:
            raise row.error("answer", "It is the text of several options. Make them differ.")
        tags, rubric = self._read_extras(row)
        if kind == "moment":
            rubric["tolerance"] = keys.read_tolerance(self._layout.tolerance)
        question = Question(
            id=id,
            task=self._read_label(row, "task") or kind,
            kind=kind,
            text=name_unit(text, row.get("answer")) if kind == "number" else text,
            views=self._views.read_views(row),
            references=self._views.read_references(row),
            options=options,
            answer=answer,
            group=self._read_label(row, "group"),
            tags=tags | mark_doubtful_times(row),
            rubric=rubric,
        )
        is_settled = self._is_published or not question.views
        return question if is_settled else self._aligner.align(question, row)

    def build_faulty(self, written: Row, place: int, problem: str, beside: Question) -> Question:
        """Return what can be told of a row, so that it counts against the right scores."""
        id, task = f"question-{place}", beside.task
        tags: dict[str, str] = {}
        with suppress(InputError):
            task = self._read_label(written, "task") or task
        with suppress(InputError):
            if (
                self._first_with.setdefault(own := id_text(written.read("id", text_of)), written)
                is written
            ):
                id = own
        with suppress(InputError):
            tags, _ = self._read_extras(self.columns.gather(written))
        return Question(
            id=id,
            task=task,
            kind=beside.kind,
            text=str(written.get("question") or ""),
            group=id,
            tags=tags,
            fault=problem.replace(os.path.join(self._folder, ""), ""),
        )

    def _list_keys(self, rows: Sequence[Row]) -> Iterator[tuple[Any, tuple[str, ...]]]:
        for written in rows:
            with suppress(InputError):  # it is raised again as the row is built
                row = self.columns.gather(written)
                if "answer" in row and (options := self._read_text(row)[1]):
                    yield row["answer"], options

    def _read_text(self, row: Row) -> tuple[str, tuple[str, ...]]:
        """Return the question and its options, which may be its own last lines."""
        text = row.read("question", text_of)
        if "options" in row:
            return text, row.read("options", lambda value: parse_options(value, self._is_published))
        question, lines = split_question(text)
        names_one = re.match(r"\(?[A-Za-z](?:[.):,]|$)", str(row.get("answer", "")))
        is_choice = str(row.get("kind", "choice")).lower() in ("choice", "multi")
        if lines and is_choice and (names_one or self._layout.answer_is or "kind" in row):
            return question, row.read("question", lambda _: parse_options(lines))
        return text, ()

    def _read_label(self, row: Row, field: str) -> str:
        """Return a label as it was first spelt, so that "Time" and "time" are not two tasks."""
        label = row.read(field, text_of) if field in row else ""
        if self._is_published and field == "group":  # where two videos' ids may differ by case
            return label
        return self._spellings.setdefault((field, label.casefold()), label)

    def _read_extras(self, row: Row) -> tuple[dict[str, str], dict[str, Any]]:
        """Return the tags, and what is kept with the key."""
        tags = row.read("tags", _parse_tags) if "tags" in row else {}
        rubric = {name: row[name] for name in ("provenance", "rationale") if name in row}
        others = {name: value for name, value in row.items() if name not in FIELDS}
        declared = others.pop(DECLARED_TAGS, {})
        for name, value in (others | declared).items():
            if isinstance(value, list | dict):
                rubric[name] = value
            elif value is not None:
                tags[name] = Row({name: value}, row.where).read(name, text_of)
        if split := self._read_label(row, "split") or self._layout.split:
            tags["split"] = split
        return tags, rubric


def _merge_repeats(problems: Sequence[str]) -> list[str]:
    """Tell once of what is wrong with a whole column."""
    causes = [problem.partition(", field ")[2] or problem for problem in problems]
    counts = Counter(causes)
    merged: dict[str, str] = {}
    for cause, problem in zip(causes, problems, strict=True):
        if counts[cause] > _MOST_REPEATS:
            merged.setdefault(cause, f"{problem} So it is in {counts[cause] - 1:,} more rows.")
        else:
            merged[problem] = problem
    return list(merged.values())


def _parse_tags(value: Any) -> dict[str, str]:
    """Parse an object, or a list such as `night; weather=rain`."""
    if isinstance(value := unpack(value), dict):
        return {str(name): text_of(label) for name, label in value.items() if label is not None}
    pairs = (text_of(item).partition("=") for item in items_of(value))
    return {name.strip(): label.strip() or "yes" for name, _, label in pairs}


def _fill_groups(questions: list[Question], folder: Path) -> list[Question]:
    """Give one group to questions that have none and share footage, named by a file of it.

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
