"""A person's decisions on a benchmark's questions.

`review.jsonl` is only ever appended to. Each line holds a question's whole row before and after,
so nothing that leaves `questions.jsonl` is lost.
"""

import os
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, cast

import orjson

from crosslens.construction.rows import REVIEW_FILE, Record
from crosslens.core.files import parse_as, parse_json

Verdict = Literal["accepted", "fixed", "rejected", "undone"]
Status = Literal["open", "accepted", "fixed", "rejected"]

_KEPT = ("accepted", "fixed")


@dataclass(frozen=True, slots=True, kw_only=True)
class Decision:
    id: str
    verdict: Verdict
    time: str
    place: int
    """Its position among all the questions, rejected ones included."""
    before: Record | None
    after: Record | None
    """None while it is out of the file."""
    format: Literal[1] = 1


class History:
    """What `review.jsonl` says."""

    def __init__(self, folder: Path) -> None:
        self.path = folder / REVIEW_FILE
        self.by_id: dict[str, list[Decision]] = defaultdict(list)
        self.standing: list[Decision] = []
        """Those that were not undone, oldest first."""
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

    def status(self, id: str, row: Mapping[str, Any] | None) -> Status:
        """A decision holds only for the very row that it was made on."""
        decisions = self.by_id.get(id)
        if not decisions or decisions[-1].after != row:
            return "open"
        if row is None:
            return "rejected"
        return cast("Status", row["review"]) if row.get("review") in _KEPT else "open"

    def rows(self, id: str) -> list[Record]:
        """Each form that a question has had, oldest first."""
        return [row for d in self.by_id.get(id, ()) for row in (d.before, d.after) if row]

    def _note(self, decision: Decision) -> None:
        self.by_id[decision.id].append(decision)
        if decision.verdict != "undone":
            self.standing.append(decision)
        elif own := [at for at, other in enumerate(self.standing) if other.id == decision.id]:
            del self.standing[own[-1]]
