"""Checks of the questions about what the cameras show."""

from collections import Counter
from dataclasses import replace
from itertools import pairwise
from typing import Any

from crosslens.construction.checks.answers import AnswerTest, only
from crosslens.construction.checks.time import find_next
from crosslens.construction.claims import (
    CELLS,
    PASSAGES,
    Act,
    Thing,
    indefinite,
    plural,
)
from crosslens.construction.evidence import Evidence, demand
from crosslens.construction.graph import Box


def route(shown: Evidence, options: tuple[Any, ...], thing: Thing, passage: str) -> AnswerTest:
    stays, times = shown.stays(shown.follow(thing), shown.start, shown.end), {}
    for camera in map(shown.camera, options[0]):
        own = [stay for stay in stays if stay.camera == camera]
        demand(len(own) == 1, f"{camera} does not show it exactly once")
        times[camera] = own[0].times[-PASSAGES.index(passage)]
    steps = pairwise([shown.start, *sorted(times.values()), shown.end])
    demand(all(b - a > shown.margin for a, b in steps), "its steps are too close to order")
    return only(tuple(sorted(times, key=times.__getitem__)), alone=False)


def instances(shown: Evidence, _: object, things: str) -> AnswerTest:
    demand(shown.scene.global_ids and shown.scene.all_entities, "the ids do not allow a count")
    demand(shown.scene.countable, "the tracks are not known to be complete")
    cameras = []
    for entity in shown.scene.entities:
        stays = shown.stays(entity, shown.start, shown.end)
        if plural(entity.category) == things and stays:
            clear = (t for s in stays for t, plain in zip(s.times, s.clear, strict=True) if plain)
            demand(any(shown.start <= t < shown.end for t in clear), "one is barely in view")
            shown.entities_needed.add(entity.id)
            cameras.append({stay.camera for stay in stays})
    return only(len(cameras), alone=not cameras or bool(set.intersection(*cameras)))


def in_picture(shown: Evidence, _: object, things: str) -> AnswerTest:
    demand(shown.scene.all_entities, "not every object is annotated")
    demand(shown.scene.countable, "the tracks are not known to be complete")
    counted = [
        seen for seen in shown.picture(shown.only_camera) if plural(seen[0].category) == things
    ]
    demand(all(clear for _, _, clear in counted), "one is barely in view")
    shown.entities_needed.update(entity.id for entity, _, _ in counted)
    return only(len(counted))


def recorded(shown: Evidence, _: object, anchor: Act) -> AnswerTest:
    records = shown.events(anchor)
    if len(records) < 2:
        event = shown.event(anchor)
        demand(len(event.cameras) == 1, "it does not have one best view")
        seeing = shown.seeing(event)
        return AnswerTest(lambda option: shown.camera(option) in seeing)
    demand(
        len({e.occurrence or e.id for e in records}) == 1, f"{anchor.action!r} fits several events"
    )
    heights: Any = Counter()
    for event in records:
        own = [box[3] - box[1] for box in shown.boxes(event, event.cameras[0])]
        heights[event.cameras[0]] = sum(own) / max(len(own), 1)
    (best, most), (_, second) = heights.most_common(2)
    demand(most > 1.4 * second > 0, "two cameras are nearly as good")
    shown.event(replace(anchor, camera=best))
    return AnswerTest(lambda option: shown.camera(option) == best)


def preferred(shown: Evidence, _: object, anchor: Act) -> AnswerTest:
    best = shown.event(anchor).best_camera
    return AnswerTest(lambda option: shown.camera(option) == best)


def _highest(
    shown: Evidence, scores: Counter[str], options: tuple[str, ...], alone: bool
) -> AnswerTest:
    known = shown.scene.all_entities or all(scores[camera] for camera in options)
    demand(known, "a camera with no box of it may still show it")
    best, second, *_ = sorted(map(shown.camera, options), key=scores.__getitem__, reverse=True)
    demand(scores[best] > 1.4 * scores[second], "two cameras are nearly as good")
    return only(best, alone or len(+scores) < 2)


def longest(shown: Evidence, options: tuple[str, ...], thing: Thing) -> AnswerTest:
    seconds: Any = Counter()
    for stay in shown.follow(thing).sightings:
        seconds[stay.camera] += max(
            0, min(stay.times[-1], shown.end) - max(stay.times[0], shown.start)
        )
    return _highest(shown, seconds, options, max(seconds.values()) >= shown.end - shown.start)


def largest(shown: Evidence, options: tuple[str, ...], thing: Thing) -> AnswerTest:
    entity = shown.follow(thing)
    boxes = ((c, box) for c in shown.cameras for e, box, _ in shown.picture(c) if e is entity)
    heights: Any = {camera: box[3] - box[1] for camera, box in boxes}
    return _highest(shown, Counter(heights), options, alone=False)


def showing(shown: Evidence, _: object, thing: Thing) -> AnswerTest:
    entity = shown.follow(thing)
    demand(shown.scene.all_entities, "not every object is annotated")
    cameras = [c for c in shown.cameras if any(e is entity for e, _, _ in shown.picture(c))]
    return only(
        cameras[0] if len(cameras) == len(shown.showing(entity, shown.start)) == 1 else None
    )


def _cells(boxes: list[Box]) -> str | None:
    cells = {
        CELLS[min(int(1.5 * (top + bottom) + down), 2)][min(int(1.5 * (left + right) + across), 2)]
        for left, top, right, bottom in boxes
        for across in (-0.1, 0.1)
        for down in (-0.1, 0.1)
    }
    return cells.pop() if len(cells) == 1 else None


def place(shown: Evidence, _: object, thing: Thing, camera: str) -> AnswerTest:
    entity = shown.entity(thing)
    boxes = [box for other, box, clear in shown.picture(camera) if other is entity and clear]
    return only(_cells(boxes), alone=thing.camera in ("", camera))


def event_place(shown: Evidence, _: object, anchor: Act) -> AnswerTest:
    return only(_cells(shown.boxes(shown.event(anchor), shown.only_camera)))


def outermost(shown: Evidence, _: object, side: str) -> AnswerTest:
    demand(shown.scene.all_entities, "not every object is annotated")
    way = {"left": 1, "right": -1}[side]
    placed = [
        (way * (b[0] + b[2]) / 2, e, clear) for e, b, clear in shown.picture(shown.only_camera)
    ]
    demand(placed, "the picture is empty")
    (edge, entity, clear), *rest = sorted(placed, key=lambda found: found[0])
    demand(clear and (not rest or rest[0][0] - edge > 0.09), "no object is plainly furthest")
    shown.entities_needed.add(entity.id)
    return AnswerTest(lambda option: option in (entity.label, indefinite(entity.category)))


def next_camera(shown: Evidence, _: object, thing: Thing, layout: str = "") -> AnswerTest:
    demand(layout.strip() in ("", shown.scene.layout), "it misdescribes the cameras")
    stays = shown.follow(thing).sightings
    camera = find_next(shown, [(stay.times[0], stay.camera) for stay in stays])
    return AnswerTest(lambda option: shown.camera(option) == camera)


def inventory(shown: Evidence, _: object) -> AnswerTest:
    counts = Counter((c, e.category) for c in shown.cameras for e, _, _ in shown.picture(c))
    told = {
        Act(indefinite(noun), "is in view", camera)
        if count == 1
        else Act(f"{count} {plural(noun)}", "are in view", camera)
        for (camera, noun), count in counts.items()
    }
    return AnswerTest(lambda account: Counter(account.entries) == Counter((act, 1) for act in told))
