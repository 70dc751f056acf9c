"""What the review page is told, and what it may ask for."""

import threading
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal, cast

from crosslens.benchmarks import find_benchmark
from crosslens.construction.crossview_layout import update_crossview
from crosslens.construction.evidence import UnsoundError
from crosslens.construction.graph import GRAPH_FILE, Entity, Scene, read_graph
from crosslens.construction.ledger import Ledger
from crosslens.construction.preview import custom_planner
from crosslens.construction.rows import Record
from crosslens.construction.verification import check_row
from crosslens.core import Frame, InputError, Protocol, Question, QuestionError, View, digest
from crosslens.core.ablations import ablate
from crosslens.core.options import ProtocolOptions
from crosslens.media.store import FrameStore
from crosslens.reporting.pages import data_url

_DISTRACTORS = {
    "temporal": "wrong time",
    "spatial": "wrong place",
    "existential": "not in the footage",
    "camera": "wrong camera",
    "count": "wrong count",
}


@dataclass(frozen=True, slots=True)
class Move:
    verb: Literal["accept", "fix", "reject", "undo"]
    id: str = ""
    seen: str = ""
    """The digest of the row that the page showed."""
    question: str = ""
    options: tuple[str, ...] = ()
    answer: str = ""


class Desk:
    """Its methods return JSON values, and are safe to call from many threads."""

    def __init__(self, folder: Path, store: FrameStore, seed: int, frames: int | None) -> None:
        self._store, self._seed, self._lock = store, seed, threading.RLock()
        self._planner = custom_planner(store, ProtocolOptions.parse({"frames": frames}))
        self._ledger = Ledger(folder)
        self._scenes = read_graph(folder) if (folder / GRAPH_FILE).exists() else {}

    def close(self) -> None:
        with self._lock:
            if self._ledger.history.by_id:
                rows = [row for row in self._ledger.rows.values() if row]
                update_crossview(self._ledger.folder, rows, list(self._scenes.values()))

    def overview(self) -> list[Record]:
        with self._lock:
            ledger = self._ledger
            ledger.refresh()
            sample = ledger.sample(self._seed)
            return [
                {"id": i, "status": ledger.status(i), "sampled": i in sample} for i in ledger.rows
            ]

    def decide(self, move: Move) -> Record:
        with self._lock:
            ledger, id = self._ledger, move.id
            ledger.refresh()
            if move.verb == "undo":
                id = ledger.undo() or ""
            elif digest(ledger.row(id)) != move.seen:
                raise InputError("This question has changed since it was shown. Reload the page.")
            elif move.verb == "fix":
                ledger.fix(id, move.question, move.options, move.answer)
            else:
                (ledger.accept if move.verb == "accept" else ledger.reject)(id)
            return {"id": id, "status": ledger.status(id) if id else None}

    def sheet(self, id: str) -> Record:
        row, question = self._read(id)
        provenance, answer = _provenance(row), find_benchmark("custom").ideal_reply(question)
        reasons = provenance.get("distractors") or () if row.get("review") != "fixed" else ()
        return {
            "seen": digest(row),
            "task": question.task,
            "kind": question.kind,
            "model_labelled": question.tags.get("labels") == "model-labelled",
            "question": question.text,
            "options": question.options,
            "reasons": [_DISTRACTORS.get(reason, "") for reason in reasons],
            "answer": "" if question.answer is None else answer,
            "evidence": list(self._evidence(row)),
        }

    def strips(self, id: str) -> list[Record]:
        """Each view's frames, planned apart so that one missing video hides no other."""
        row, question = self._read(id)
        scene = self._scenes.get(str(_provenance(row).get("scene")))
        entities = _entities(scene, row) if scene else []
        bare = replace(question, references=())
        strips = [
            self._strip(ablate(bare, Protocol(view=view.name))[0], view, entities)
            for view in question.views
        ]
        if question.references:
            images = View("Reference images", question.references[0])
            strips.append(self._strip(replace(question, views=()), images, ()))
        return strips

    def _read(self, id: str) -> tuple[Record, Question]:
        with self._lock:
            self._ledger.refresh()
            return self._ledger.row(id), self._ledger.question(id)

    def _strip(self, question: Question, view: View, entities: Sequence[Entity]) -> Record:
        strip = {"name": view.name, "file": Path(view.video.path).name, "frames": []}
        try:
            frames = cast("list[Frame]", self._planner.plan(question).pictures)
            images = self._store.images(frames)
        except QuestionError as error:
            return strip | {"problem": str(error)}
        shown = [
            {
                "source": data_url(image),
                "seconds": (seconds := round(frame.seconds + view.offset_seconds, 3)),
                "boxes": [
                    seen[0]
                    for entity in entities
                    for stay in entity.sightings
                    if stay.camera == view.name and (seen := stay.at(seconds))
                ],
            }
            for frame, image in zip(frames, images, strict=True)
        ]
        return strip | {"frames": shown}

    def _evidence(self, row: Record) -> Iterator[tuple[str, str]]:
        provenance = _provenance(row)
        if scene := self._scenes.get(str(provenance.get("scene"))):
            try:
                check_row(row, self._scenes)
                yield "Check", "Its key follows from the annotations."
            except UnsoundError as error:
                yield "Check", f"The annotations do not vouch for it: {error}."
            yield "Scene", scene.id
            events = [event for event in scene.events if event.id in provenance.get("events", ())]
            for event in sorted(events, key=lambda event: event.start):
                cameras = f" ({', '.join(event.cameras)})" if event.cameras else ""
                span = " to ".join(dict.fromkeys(f"{t:.1f}" for t in (event.start, event.end)))
                yield f"{span} s", f"{event.subject} {event.action}{cameras}"
            for entity in _entities(scene, row):
                yield "Boxed", f"{entity.label or entity.category} (id {entity.id})"
        if rationale := row.get("rationale"):
            yield "Rationale", str(rationale)
        for name, right in provenance.get("checks", {}).items():
            yield name, f"The model was right in {right} orders of the options."
        yield from provenance.get("captions", {}).items()
        if wording := provenance.get("wording"):
            yield "Reworded by", wording["by"]


def _provenance(row: Record) -> dict[str, Any]:
    """A user's own questions may hold anything under this name."""
    provenance = row.get("provenance")
    return provenance if isinstance(provenance, dict) and "format" in provenance else {}


def _entities(scene: Scene, row: Record) -> list[Entity]:
    """Those that a question is about, and the actors of its events."""
    provenance = _provenance(row)
    actors = (event.actor for event in scene.events if event.id in provenance.get("events", ()))
    ids = {*provenance.get("entities", ()), *actors}
    return [entity for entity in scene.entities if entity.id in ids]
