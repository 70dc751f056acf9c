"""What a reviewer needs in order to check a key: moments to watch, boxes, distances and notes."""

import math
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import combinations
from string import ascii_uppercase as LETTERS
from typing import Any

from crosslens.construction.claims import Act, Claim, Thing, indefinite
from crosslens.construction.decisions import read_provenance
from crosslens.construction.evidence import Evidence, UnsoundError
from crosslens.construction.fixes import list_dissent, trace_options
from crosslens.construction.graph import Entity, Event, Scene, relation
from crosslens.construction.rows import Record
from crosslens.core import InputError
from crosslens.core.files import parse_as
from crosslens.core.moments import Moment

_BOXED_AROUND_SECONDS = 30
_MOST_RELATED = 6


def find_clues(row: Record, first: Record, scene: Scene | None) -> list[Moment]:
    """Return a row's evidence in order of time. `first` is the row before any fix."""
    provenance = read_provenance(row)
    clues = parse_as(list[Moment], provenance.get("evidence", []), f"The evidence of {row['id']}")
    if scene:
        with suppress(InputError, UnsoundError):  # the note on its check says what is wrong
            clues += _search_graph(provenance, scene, clues)
    traced = zip(trace_options(row, first), LETTERS, strict=False)
    letters = {"": ""} | {LETTERS[old]: new for old, new in traced if old is not None}
    current = (replace(clue, option=letters.get(clue.option, "")) for clue in clues)
    return sorted(dict.fromkeys(current), key=lambda clue: clue.start)


def find_entities(row: Record, scene: Scene, clues: Sequence[Moment]) -> list[Entity]:
    """Return those that a question is about, then the actors of its evidence."""
    by_id, events = {e.id: e for e in scene.entities}, {e.id: e for e in scene.events}
    actors = (events[clue.event].actor if clue.event in events else clue.entity for clue in clues)
    ids = dict.fromkeys([*read_provenance(row).get("entities", ()), *actors])
    return [by_id[id] for id in ids if id in by_id]


def list_boxes(entities: Sequence[Entity], start: float, end: float) -> Iterator[Record]:
    """Yield the entities' labelled boxes from somewhat before `start` to somewhat after `end`."""
    start, end = start - _BOXED_AROUND_SECONDS, end + _BOXED_AROUND_SECONDS
    for entity in entities:
        for stay in entity.sightings:
            if kept := [at for at, time in enumerate(stay.times) if start <= time <= end]:
                part = slice(max(kept[0] - 1, 0), kept[-1] + 2)
                yield {
                    "label": _name(entity),
                    "camera": stay.camera,
                    "times": stay.times[part],
                    "boxes": stay.boxes[part],
                }


def measure_distances(row: Record, scene: Scene, clues: Sequence[Moment]) -> Iterator[str]:
    """Tell how the things of a spatial question stand to each other, at each moment that counts."""
    provenance = read_provenance(row)
    if not str(provenance.get("claim", {}).get("form")).startswith("spati"):
        return
    entities = find_entities(row, scene, [])[:_MOST_RELATED]
    events = {event.id: event for event in scene.events}
    placed = [events[id] for id in dict.fromkeys(clue.event for clue in clues) if id in events]
    spots = [(f"{e.subject} {e.action}", e.place[:2]) for e in placed if e.place][:_MOST_RELATED]
    for (one, start), (other, end) in combinations(spots, 2):
        yield f"The spot where {one} is about {math.dist(start, end):.1f} m from where {other}."
    for seconds in sorted({e.start for e in placed} or {provenance["claim"]["start"]}):
        tick = round(seconds / scene.tick_seconds) * scene.tick_seconds
        for subject, reference in combinations(entities, 2):
            if (there := subject.pose_at(tick)) and (here := reference.pose_at(tick)):
                metres, bearing = relation(there, here)
                apart = f"{_name(subject)} is {metres:.1f} m from {_name(reference)}"
                yield f"At {tick:g} s {apart}{_tell_bearing(bearing)}."


def list_notes(row: Record) -> Iterator[tuple[str, str]]:
    """Yield what a question's author, a person or a model, left for its reviewer."""
    provenance = read_provenance(row)
    if rationale := row.get("rationale"):
        yield "Rationale", str(rationale)
    for name, right in provenance.get("checks", {}).items():
        yield name, f"The model was right in {right} orders of the options."
    if provenance.get("answers_with_all_videos") and not list_dissent(row):
        yield "All videos", "The model chose this key each time."
    yield from provenance.get("captions", {}).items()
    if wording := provenance.get("wording"):
        yield "Reworded by", wording["by"]
    if author := provenance.get("author"):
        yield "Written by", author
    if scene := provenance.get("scene"):
        yield "Scene", scene


def tell_disagreement(row: Record) -> str:
    """Say so if a model that saw all of a draft's videos did not give its key."""
    if not (others := list_dissent(row)):
        return ""
    chosen = row["provenance"]["answers_with_all_videos"]
    told = " or ".join(f"“{text}”" if text else "no option" for text in dict.fromkeys(others))
    return (
        f"Shown all of the videos, the model disagreed with this key in {len(others)} of "
        f"{len(chosen)} tries. It chose {told}."
    )


def _search_graph(
    provenance: Mapping[str, Any], scene: Scene, known: Sequence[Moment]
) -> Iterator[Moment]:
    """Yield what the graph holds on a claim beyond what its row records, if it records any."""
    claim = parse_as(Claim, provenance.get("claim"), "The claim")
    evidence, entities = Evidence(scene, claim), {entity.id: entity for entity in scene.entities}
    letters = LETTERS if len(claim.answers) > 1 else [""]
    shown = {event.id: event for event in (*scene.events, *evidence.scene.events)}
    cited = [shown[id] for id in provenance.get("events", ()) if id in shown]
    events: dict[str, tuple[Event, str]] = {event.id: (event, "") for event in cited}
    things = {id: "" for id in provenance.get("entities", ()) if id in entities}
    reasons = dict(zip(letters, provenance.get("distractors", ()), strict=False))
    for letter, answer in zip(letters, claim.answers, strict=False):
        with suppress(UnsoundError):
            if isinstance(answer, Thing):
                things[evidence.entity(answer).id] = letter
            elif isinstance(answer, Act | str):
                found = _match_option(answer, reasons.get(letter), evidence, cited)
                events |= {event.id: (event, letter) for event in found}
    told = {clue.event for clue in known} | {clue.entity for clue in known}
    for event, letter in events.values():
        if event.id not in told and (event in cited or letter not in {c.option for c in known}):
            actor = entities.get(event.actor)
            yield Moment(
                text=f"{(actor and actor.label) or event.subject} {event.action}".strip(),
                start=event.start,
                end=event.end,
                camera=next(iter(event.cameras), ""),
                option=letter,
                event=event.id,
            )
    for id, letter in things.items():
        if id not in told:
            yield from _list_stays(entities[id], claim, letter)


def _match_option(
    option: Act | str, reason: str | None, evidence: Evidence, cited: Sequence[Event]
) -> list[Event]:
    """Return the events that an option speaks of. `reason` is why it is wrong, if it is."""
    if isinstance(option, Act):
        if inside := evidence.events(option):
            return inside
        alike = [event for event in evidence.scene.events if evidence.means(option, event)]
    else:  # an action alone, by the actor whom the question names
        actors = {event.actor for event in cited}
        alike = [e for e in evidence.scene.events if e.action == option and e.actor in actors]
    if reason is None:
        return [event for event in alike if event in cited]
    nearest = sorted(alike, key=lambda e: max(evidence.start - e.end, e.start - evidence.end))
    return nearest[:1] if reason == "temporal" else []


def _list_stays(entity: Entity, claim: Claim, option: str) -> Iterator[Moment]:
    name = _name(entity)
    for stay in entity.sightings:
        start, end = max(stay.times[0], claim.start), min(stay.times[-1], claim.end)
        if start <= end and claim.shows(stay.camera):
            text = f"{name} is in view"
            yield Moment(
                text=text, start=start, end=end, camera=stay.camera, option=option, entity=entity.id
            )
    later = [stay for stay in entity.sightings if stay.times[0] > claim.end]
    if claim.form == "prediction.camera" and later:
        stay = min(later, key=lambda stay: stay.times[0])
        start, text = stay.times[0], f"{name} comes into view"
        yield Moment(text=text, start=start, end=start, camera=stay.camera, entity=entity.id)


def _name(entity: Entity) -> str:
    return entity.label or f"{indefinite(entity.category)} (id {entity.id})"


def _tell_bearing(degrees: float | None) -> str:
    if degrees is None:
        return ""
    side = "left" if degrees <= 180 else "right"
    return f", {min(degrees, 360 - degrees):.0f}° to the {side} of where the latter faces"
