"""The questions under review, as the page reads and changes them."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Literal

from crosslens.benchmarks import find_benchmark
from crosslens.construction.crossview_layout import update_crossview
from crosslens.construction.decisions import is_written, read_provenance
from crosslens.construction.fixes import find_fault, list_dissent, trace_options
from crosslens.construction.graph import GRAPH_FILE, Scene, read_graph
from crosslens.construction.ledger import Ledger
from crosslens.construction.rows import Record
from crosslens.construction.verification import check_row
from crosslens.core import InputError, Question, View, digest
from crosslens.reporting.review.clues import (
    find_clues,
    list_notes,
    measure_distances,
    tell_disagreement,
)
from crosslens.reporting.review.projector import Projector
from crosslens.scoring.statistics import Observation, clustered_mean, score_interval

_DISTRACTORS = {
    "temporal": "wrong time",
    "spatial": "wrong place",
    "existential": "not in the footage",
    "camera": "wrong camera",
    "count": "wrong count",
}


@dataclass(frozen=True, slots=True, kw_only=True)
class Move:
    """What a person asks to have done to a question."""

    verb: Literal["accept", "fix", "reject", "undo", "write"]
    names: tuple[str, ...] = ("",)
    """Those that the person has gone by on the page, the present one first."""
    id: str = ""
    """For `write`, the question whose cameras are in view. `undo` without it takes the latest."""
    seen: str = ""
    """The state of the question that the page showed."""
    overrule: bool = False
    """Whether the person has been told of another's decision, and means to replace it."""
    question: str = ""
    options: tuple[str, ...] = ()
    answer: str = ""
    rationale: str | None = None
    kind: str = ""
    task: str = ""
    cameras: tuple[str, ...] = ()
    start: float = 0
    end: float = 0


class Desk:
    """Its methods return JSON values. Callers take turns, and `refresh` first."""

    def __init__(self, folder: Path, projector: Projector, seed: int) -> None:
        self._ledger, self._projector, self._seed = Ledger(folder), projector, seed
        self._scenes = read_graph(folder) if (folder / GRAPH_FILE).exists() else {}

    @property
    def version(self) -> str:
        return self._ledger.version

    @property
    def is_reviewed(self) -> bool:
        return bool(self._ledger.history.by_id)

    def refresh(self) -> None:
        self._ledger.refresh()

    def update_layout(self) -> None:
        """Write CrossView's files again, if the folder has them."""
        rows = [row for row in self._ledger.rows.values() if row and not is_written(row)]
        update_crossview(self._ledger.folder, rows, list(self._scenes.values()))

    def list_questions(self) -> Record:
        ledger, sample = self._ledger, self._ledger.sample(self._seed)
        items = [
            {
                "id": id,
                "status": ledger.status(id),
                "by": decision.by if (decision := ledger.find_current(id)) else "",
                "sampled": id in sample,
                "task": str((row := ledger.row(id)).get("task") or ""),
                "question": str(row["question"]),
                "options": str(row.get("options") or ""),
                "disputed": bool(list_dissent(row)),
            }
            for id in ledger.rows
        ]
        return {"items": items, "estimate": _estimate_wrong([ledger.status(id) for id in sample])}

    def describe(self, id: str) -> Record:
        """Return all that is known of a question without opening its videos."""
        ledger = self._ledger
        row, question, scene = self.load(id)
        first, decision = ledger.first_row(id), ledger.find_current(id)
        clues = find_clues(row, first, scene)
        reasons = [_DISTRACTORS.get(why, "") for why in read_provenance(row).get("distractors", ())]
        traced = trace_options(row, first) if reasons else []
        key = "" if question.answer is None else find_benchmark("custom").ideal_reply(question)
        check = partial(check_row, scenes=self._scenes)
        fault = find_fault(row, row if decision is None else first, check) if scene else ""
        return {
            "id": id,
            "seen": self._digest_state(id),
            "status": ledger.status(id),
            "by": decision.by if decision else "",
            "task": question.task,
            "kind": question.kind,
            "model_labelled": question.tags.get("labels") == "model-labelled",
            "question": question.text,
            "options": question.options,
            "reasons": ["" if at is None else "".join(reasons[at : at + 1]) for at in traced],
            "answer": key,
            "rationale": str(row.get("rationale") or ""),
            "is_sound": bool(scene) and not fault,
            "warning": (fault and f"The annotations do not vouch for it: {fault}.")
            or tell_disagreement(row),
            "clues": clues,
            "distances": list(measure_distances(row, scene, clues)) if scene else [],
            "notes": list(list_notes(row)),
            "references": len(question.references),
            "history": [
                {"verdict": past.verdict, "by": past.by, "time": past.time}
                for past in ledger.history.by_id.get(id, ())
            ],
        }

    def load(self, id: str) -> tuple[Record, Question, Scene | None]:
        row = self._ledger.row(id)
        scene = self._scenes.get(str(read_provenance(row).get("scene")))
        return row, self._ledger.read(row, id), scene

    def decide(self, move: Move) -> Record:
        """Carry out a decision. One that would replace another person's returns a `conflict`."""
        ledger, id, by = self._ledger, move.id, move.names[0]
        if move.verb == "undo":
            id = id or ledger.find_undoable(move.names) or ""
        current = ledger.find_current(id)
        is_anothers = current is not None and current.by not in ("", *move.names)
        if move.verb == "undo":
            if is_anothers:
                raise InputError("Only the person who made a decision can take it back.")
            ledger.undo(id, by)
            return {"id": id}
        state, status = self._digest_state(id), ledger.status(id)
        agrees = (move.verb, status) in (("accept", "accepted"), ("reject", "rejected"))
        if is_anothers and agrees:
            return {"id": id, "status": status}
        overturns = status != "written" and (move.verb, status) != ("accept", "fixed")
        if state != move.seen or (is_anothers and overturns and not move.overrule):
            return {"id": id, "conflict": True}
        if move.verb == "fix":
            row = ledger.revise(ledger.row(id), move.question, move.options, move.answer)
            if move.rationale is not None and move.rationale != str(row.get("rationale") or ""):
                row = row | {"rationale": move.rationale}
            self._projector.refuse_key_out_of_sight(ledger.read(row, id))
            ledger.keep(id, row, by)
        else:
            (ledger.accept if move.verb == "accept" else ledger.reject)(id, by)
        return {"id": id, "status": ledger.status(id)}

    def write(self, move: Move, views: Sequence[View]) -> Record:
        """Add a person's question about some of `views`, from `move.start` to `move.end`."""
        ledger, by = self._ledger, move.names[0]
        if not (rationale := (move.rationale or "").strip()):
            raise InputError("Give a rationale: what in the footage makes the answer right?")
        chosen = [view for view in views if view.name in move.cameras]
        cut = self._projector.cut_views(chosen, move.start, move.end)
        fields: Record = {
            "task": move.task.strip() or "written",
            "question": move.question,
            "kind": move.kind,
            "options": list(move.options),
            "answer": move.answer,
            "videos": [_enter_view(view, ledger.folder) for view in cut],
            "rationale": rationale,
        }
        if move.id:  # a scene stays in one split
            fields |= {name: ledger.row(move.id).get(name) for name in ("group", "split")}
        row = ledger.compose(fields, by)
        question = ledger.read(row, "The question")
        self._projector.refuse_key_out_of_sight(question)
        ledger.keep(question.id, row, by)
        return {"id": question.id, "status": "written"}

    def _digest_state(self, id: str) -> str:
        return digest(self._ledger.row(id), self._ledger.status(id))


def _estimate_wrong(statuses: Sequence[str]) -> Record | None:
    """Return the share of a finished sample that was fixed or rejected, with its 95% interval."""
    if not statuses or "open" in statuses:
        return None
    seen = [Observation(float(s != "accepted"), 1, str(at)) for at, s in enumerate(statuses)]
    low, high = score_interval(mean := clustered_mean([seen]))
    return {"share": mean.value, "low": low, "high": high, "size": len(statuses)}


def _enter_view(view: View, folder: Path) -> Record:
    """Return a view as an entry of a row's `videos`. Files inside the folder move with it."""
    video, (span,) = view.video, view.spans
    paths = [
        os.path.relpath(path, folder) if Path(path).is_relative_to(folder) else path
        for path in video.paths
    ]
    entry = {
        "name": view.name,
        "path": paths if video.images or video.files else paths[0],
        "start": span.start_seconds,
        "end": span.stop_seconds,
        "offset": view.offset_seconds,
    }
    settings = {"fps": video.fps, "track": video.track}
    return entry | {name: value for name, value in settings.items() if value != 1}
