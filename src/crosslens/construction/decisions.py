"""People's decisions on a benchmark's questions.

`review.jsonl` is only ever appended to. Each line holds a question's whole row before and after,
so nothing that leaves `questions.jsonl` is lost.
"""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, cast

import orjson

from crosslens.construction.rows import REVIEW_FILE, Record
from crosslens.core.files import parse_as, parse_json

Status = Literal["open", "accepted", "fixed", "rejected", "written"]
Outcome = Literal["accepted", "fixed", "rejected", "written", "undone"]


@dataclass(frozen=True, slots=True, kw_only=True)
class Decision:
    id: str
    verdict: Outcome
    by: str = ""
    """Who made it. Format 1 did not say."""
    time: str
    place: int
    """The question's position among all of them, rejected ones included."""
    before: Record | None
    after: Record | None
    """The row, or None while it is out of the file."""
    format: Literal[1, 2] = 2


class History:
    """The decisions in a folder's `review.jsonl`."""

    def __init__(self, folder: Path) -> None:
        self.path = folder / REVIEW_FILE
        self.by_id: dict[str, list[Decision]] = {}
        self.decisions: list[Decision] = []
        self._standing: dict[str, list[Decision]] = {}
        content = self.path.read_bytes() if self.path.exists() else b""
        *lines, last = content.split(b"\n")
        try:
            orjson.loads(last)
            lines.append(last)
        except orjson.JSONDecodeError:  # cut off as it was written, and so never confirmed
            content = content.removesuffix(last)
        self._length, self._is_ended = len(content), content[-1:] in (b"", b"\n")
        for number, line in enumerate(lines, 1):
            if text := line.decode("utf-8-sig", "replace").strip():
                where = f"{self.path}, line {number}"
                self._note(parse_as(Decision, parse_json(text, where), where))

    def append(self, decision: Decision) -> None:
        line = b"\n" * (not self._is_ended) + orjson.dumps(decision) + b"\n"
        with self.path.open("ab") as file:
            file.truncate(self._length)
            file.write(line)
            file.flush()
            os.fsync(file.fileno())
        self._length, self._is_ended = self._length + len(line), True
        self._note(decision)

    def find_current(self, id: str, row: Mapping[str, Any] | None) -> Decision | None:
        """Return the decision in force. One holds only for the very row that it left behind."""
        standing = self._standing.get(id)
        return standing[-1] if standing and standing[-1].after == row else None

    def status(self, id: str, row: Mapping[str, Any] | None) -> Status:
        decision = self.find_current(id, row)
        return cast("Status", decision.verdict) if decision else "open"

    def rows(self, id: str) -> list[Record]:
        """Return each form that a question has had, oldest first."""
        return [row for d in self.by_id.get(id, ()) for row in (d.before, d.after) if row]

    def _note(self, decision: Decision) -> None:
        self.by_id.setdefault(decision.id, []).append(decision)
        self.decisions.append(decision)
        standing = self._standing.setdefault(decision.id, [])
        if decision.verdict == "undone":
            del standing[-1:]
        else:
            standing.append(decision)


def read_provenance(row: Mapping[str, Any]) -> dict[str, Any]:
    """Return what crosslens recorded of a row. A user's own may hold anything under this name."""
    provenance = row.get("provenance")
    is_ours = isinstance(provenance, dict) and isinstance(provenance.get("format"), int)
    return cast("dict[str, Any]", provenance) if is_ours else {}


def is_written(row: Mapping[str, Any]) -> bool:
    """Tell whether a person wrote this question on the review page."""
    return "author" in read_provenance(row)
