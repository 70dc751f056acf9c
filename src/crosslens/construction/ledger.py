"""Decisions applied to `questions.jsonl`."""

import math
from collections.abc import Sequence
from datetime import UTC, datetime
from pathlib import Path

from crosslens.benchmarks.custom.questions import question_rows, questions_of
from crosslens.construction.decisions import Decision, History, Status, Verdict
from crosslens.construction.rows import QUESTIONS_FILE, REVIEW_FILE, Record, lines_of
from crosslens.core import InputError, Question, digest
from crosslens.core.disk import write_whole
from crosslens.core.files import Row

_FIXABLE = ("question", "options", "answer")


class Ledger:
    """The questions under review. A decision is on disk, in both files, when its call returns."""

    def __init__(self, folder: Path) -> None:
        self.folder, self._path = folder, folder / QUESTIONS_FILE
        self._load()

    def refresh(self) -> None:
        """Take in edits that were made to the files meanwhile, rather than write over them."""
        if self._stamp != self._stamped():
            self._load()

    def status(self, id: str) -> Status:
        return self.history.status(id, self.rows[id])

    def row(self, id: str) -> Record:
        """As it is in the file, or as it was when it was rejected."""
        if id not in self.rows:
            raise InputError(f"There is no question {id!r}. Reload the page.")
        return self.rows[id] or self.history.rows(id)[-1]

    def question(self, id: str) -> Question:
        return questions_of([Row(self.row(id), id)], self.folder)[0]

    def sample(self, seed: int) -> set[str]:
        """A tenth of the questions, which decisions do not change."""
        drawn = sorted(self.rows, key=lambda id: digest(seed, id))
        return set(drawn[: math.ceil(len(drawn) / 10)])

    def accept(self, id: str) -> None:
        self._keep(id, self.row(id))

    def fix(self, id: str, text: str, options: Sequence[str], answer: str) -> None:
        """Raises `InputError`, and changes nothing, unless a run would take the new question."""
        row, old = self.row(id), self.question(id)
        fields = {"question": text, "options": list(options), "answer": answer, "kind": old.kind}
        (new,) = questions_of([Row(row | fields, "The fix")], self.folder)
        if new.answer is None:
            raise InputError("The fix has no answer. Give one, or reject the question.")
        if new.has_twin_options:
            raise InputError("Two options of the fix say the same. Change or remove one.")
        if (new.text, new.options, new.answer) != (old.text, old.options, old.answer):
            options_if_any = {"options": list(new.options)} if new.options or old.options else {}
            changes = {"question": new.text, "answer": new.answer, "kind": new.kind}
            row = row | changes | options_if_any
        self._keep(id, row)

    def reject(self, id: str) -> None:
        self._decide(id, "rejected", None)

    def undo(self) -> str | None:
        """Take back the latest decision, and return its question's id. One whose question was
        edited since is passed over, as undoing it would discard the edit."""
        passed = set()
        for decision in reversed(self.history.standing):
            if decision.id not in passed and self.rows.get(decision.id, ()) == decision.after:
                self._decide(decision.id, "undone", decision.before)
                return decision.id
            passed.add(decision.id)
        return None

    def _keep(self, id: str, row: Record) -> None:
        first = next(iter(self.history.rows(id)), self.row(id))
        is_same = all(row.get(field) == first.get(field) for field in _FIXABLE)
        verdict: Verdict = "accepted" if is_same else "fixed"
        self._decide(id, verdict, row | {"review": verdict})

    def _decide(self, id: str, verdict: Verdict, after: Record | None) -> None:
        if verdict != "undone" and (self.status(id), self.rows[id]) == (verdict, after):
            return
        time, place = datetime.now(UTC).isoformat(timespec="seconds"), list(self.rows).index(id)
        self.history.append(
            Decision(
                id=id, verdict=verdict, time=time, place=place, before=self.rows[id], after=after
            )
        )
        self.rows[id] = after
        self._write()

    def _load(self) -> None:
        stamp, history, written = self._stamped(), History(self.folder), question_rows(self._path)
        rows: list[tuple[str, Record | None]] = []
        for row, question in zip(written, questions_of(written, self.folder), strict=True):
            needed = {"id": True, "question": True, "options": question.options}
            for field, is_needed in (needed | {"answer": question.answer is not None}).items():
                if is_needed and field not in row:
                    raise row.error(field, "Review needs this field, under exactly this name.")
            rows.append((question.id, dict(row)))
        present = dict(rows)
        latest = sorted((own[-1] for own in history.by_id.values()), key=lambda d: d.place)
        for decision in latest:
            if decision.id not in present and None in (decision.before, decision.after):
                rows.insert(decision.place, (decision.id, None))
        if not rows:
            raise InputError(f"{self._path} holds no questions.")
        self.history, self.rows, self._stamp = history, dict(rows), stamp

        # A row in an earlier form missed its decision, through a crash or a restored file. One in
        # a form that was never seen was edited since, and stays.
        due = {
            decision.id: decision.after
            for decision in latest
            if self.rows.get(decision.id, decision.after) != decision.after
            if self.rows[decision.id] in (None, *history.rows(decision.id))
        }
        if due:
            self.rows |= due
            self._write()

    def _write(self) -> None:
        write_whole(self._path, lines_of(row for row in self.rows.values() if row))
        self._stamp = self._stamped()

    def _stamped(self) -> list[tuple[int, int, int]]:
        paths = (self._path, self.folder / REVIEW_FILE)
        found = [path.stat() for path in paths if path.exists()]
        return [(status.st_ino, status.st_size, status.st_mtime_ns) for status in found]
