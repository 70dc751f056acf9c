"""Decisions applied to `questions.jsonl`.

That file is the truth: whatever is edited in it by hand stays, and voids the decision on its row.
"""

import math
import os
from collections.abc import Collection, Sequence
from datetime import UTC, datetime
from itertools import count
from pathlib import Path

from crosslens.benchmarks.custom import Custom
from crosslens.benchmarks.custom.questions import question_rows, questions_of
from crosslens.construction.decisions import (
    Decision,
    History,
    Outcome,
    Status,
    is_written,
    read_provenance,
)
from crosslens.construction.graph import FORMAT
from crosslens.construction.rows import QUESTIONS_FILE, REVIEW_FILE, Record, lines_of
from crosslens.core import InputError, Question, digest
from crosslens.core.disk import write_whole
from crosslens.core.files import Row, column_name

_FIXABLE = ("question", "options", "answer")
_HARMLESS_SETTINGS = {"count", "group", "tags", "task", "tolerance"}
"""Those of a `benchmark.toml` under which a row's words, key and videos read as without it."""


class Ledger:
    """The questions under review. A decision is on disk, in both files, when its call returns.

    `by` names the person who decides. Callers who share a folder have to take turns.
    """

    rows: dict[str, Record | None]
    """By id, in the file's order, with None in the place of each rejected one."""

    def __init__(self, folder: Path) -> None:
        self.folder, self._path = folder, folder / QUESTIONS_FILE
        declared = Custom().for_data(folder).declared
        if declared.layouts or declared.questions.model_fields_set - _HARMLESS_SETTINGS:
            raise InputError(
                f"The benchmark.toml of {folder} gives its fields other meanings. Review reads "
                "only rows that need none."
            )
        self._load()

    def refresh(self) -> None:
        """Take in what others did to the files meanwhile, rather than write over it."""
        if self.version != stamp_files(self._path, self.folder / REVIEW_FILE):
            self._load()

    def status(self, id: str) -> Status:
        return self.history.status(id, self.rows[id])

    def row(self, id: str) -> Record:
        """Return a row as it is in the file, or as it was when it was rejected."""
        if id not in self.rows:
            raise InputError(f"There is no question {id!r}.")
        return self.rows[id] or self.history.rows(id)[-1]

    def first_row(self, id: str) -> Record:
        return next(iter(self.history.rows(id)), None) or self.row(id)

    def read(self, row: Record, where: str) -> Question:
        """Load a row as a run would."""
        return questions_of([Row(row, where)], self.folder)[0]

    def sample(self, seed: int) -> set[str]:
        """Draw a tenth of the questions, which no work on the page changes."""
        given = (id for id in self.rows if not is_written(self.row(id)))
        drawn = sorted(given, key=lambda id: digest(seed, id))
        return set(drawn[: math.ceil(len(drawn) / 10)])

    def revise(self, row: Record, text: str, options: Sequence[str], answer: str) -> Record:
        """Return a row with other words or another key, unless a run would not take them."""
        old = self.read(row, "The question")
        fields = {"question": text, "options": list(options), "answer": answer, "kind": old.kind}
        new = self._read_draft(row | fields, needs_key=old.answer is not None)
        if (new.text, new.options, new.answer) == (old.text, old.options, old.answer):
            return row
        return row | _wording(new)

    def compose(self, fields: Record, by: str = "") -> Record:
        """Return the row of a new question, unless a run would not take it."""
        ids = (f"written-{number:04}" for number in count(1))
        id = next(id for id in ids if id not in self.rows and id not in self.history.by_id)
        row = {"id": id} | {name: value for name, value in fields.items() if value}
        row |= _wording(self._read_draft(row, needs_key=True))
        return row | {"provenance": {"format": FORMAT, "author": by}}

    def accept(self, id: str, by: str = "") -> None:
        self.keep(id, self.row(id), by)

    def keep(self, id: str, row: Record, by: str = "") -> None:
        """Put a row in the file: as written if it is new, and otherwise as accepted or fixed."""
        first = self.first_row(id) if id in self.rows else row
        verdict: Outcome = "written"
        if id in self.rows:
            is_same = all(row.get(field) == first.get(field) for field in _FIXABLE)
            verdict = "accepted" if is_same else "fixed"
        self._decide(
            id, verdict, row if _owns_review(row, first) else row | {"review": verdict}, by
        )

    def reject(self, id: str, by: str = "") -> None:
        self._decide(id, "rejected", None, by)

    def find_undoable(self, names: Collection[str]) -> str | None:
        """Return the question of the latest decision that one of `names` made and that is still in
        force. Taking back any other would discard a later decision or edit."""
        for decision in reversed(self.history.decisions):
            if decision.by in names and decision is self.find_current(decision.id):
                return decision.id
        return None

    def find_current(self, id: str) -> Decision | None:
        return self.history.find_current(id, self.rows[id]) if id in self.rows else None

    def undo(self, id: str, by: str = "") -> None:
        """Take back the decision that is in force on a question."""
        if decision := self.find_current(id):
            self._decide(id, "undone", decision.before, by)

    def _read_draft(self, row: Record, needs_key: bool) -> Question:
        question = self.read(row, "The question")
        if needs_key and question.answer is None:
            raise InputError("The question has no answer. Give one.")
        if question.has_twin_options:
            raise InputError("Two options say the same. Change or remove one.")
        return question

    def _decide(self, id: str, verdict: Outcome, after: Record | None, by: str) -> None:
        if id in self.rows and (self.status(id), self.rows[id]) == (verdict, after):
            return
        rows, time = self.rows | {id: after}, datetime.now(UTC).isoformat(timespec="seconds")
        place, before = list(rows).index(id), self.rows.get(id)
        self.history.append(
            Decision(
                id=id, verdict=verdict, by=by, time=time, place=place, before=before, after=after
            )
        )
        if after is None and self.history.status(id, None) != "rejected":
            del rows[id]  # its writing was undone
        write_whole(self._path, lines_of(row for row in rows.values() if row))
        self.rows, self.version = rows, stamp_files(self._path, self.history.path)

    def _load(self) -> None:
        version, history = stamp_files(self._path, self.folder / REVIEW_FILE), History(self.folder)
        written = question_rows(self._path) if self._path.exists() else []
        rows: list[tuple[str, Record | None]] = []
        for row, question in zip(written, questions_of(written, self.folder), strict=True):
            needed = {"id": True, "question": True, "options": question.options}
            for field, is_needed in (needed | {"answer": question.answer is not None}).items():
                if is_needed and field not in row:
                    raise row.error(field, "Review needs this field, under exactly this name.")
            rows.append((question.id, dict(row)))
        absent = history.by_id.keys() - dict(rows).keys()
        rejections = filter(None, (history.find_current(id, None) for id in sorted(absent)))
        for decision in sorted(rejections, key=lambda decision: decision.place):
            rows.insert(decision.place, (decision.id, None))
        self.history, self.version = history, version
        self.rows = dict(rows)


def stamp_files(*paths: Path) -> str:
    """Return a text that changes whenever one of the files does."""
    stamps = []
    for path in filter(Path.exists, paths):
        with path.open("rb") as file:  # which makes NFS ask its server
            status = os.fstat(file.fileno())
        stamps.append((status.st_ino, status.st_size, status.st_mtime_ns))
    return digest(stamps)


def _wording(question: Question) -> Record:
    fields: Record = {"question": question.text, "kind": question.kind, "answer": question.answer}
    fields["options"] = list(question.options) or None
    return {name: value for name, value in fields.items() if value is not None}


def _owns_review(row: Record, first: Record) -> bool:
    """Tell whether a row has a `review` field of the user's own, which is then left alone."""
    if any(column_name(name) == "review" != name for name in row):
        return True
    if row.get("review", "fixed") not in ("unverified", "accepted", "fixed", "written"):
        return True
    return "review" in first and not read_provenance(first)
