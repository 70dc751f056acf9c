"""What a claim's words refer to in the graph, found by plain search.

This and `checks` share no logic with the generators, so that a mistake has to be made twice to go
unnoticed. They know the graph and the claim, and nothing of how the question was drawn.
"""

import math
from collections.abc import Iterable

from crosslens.construction.claims import Act, Claim, Thing
from crosslens.construction.graph import Box, Entity, Event, Scene, Sighting

ROUNDING = 0.011
"""Seconds by which stored times may differ from the ones that they were worked out from."""


class UnsoundError(Exception):
    """Why a question cannot be trusted."""


def demand(condition: object, otherwise: str) -> None:
    if not condition:
        raise UnsoundError(otherwise)


class Evidence:
    def __init__(self, scene: Scene, claim: Claim) -> None:
        self.is_budgeted = bool(claim.cameras)
        """Whether the question was built for a frame budget, as those of 0.1.0 were not."""
        scene = scene.keep_cameras(claim.cameras) if claim.cameras else scene
        self.scene, self.start, self.end = scene, claim.start, claim.end
        self.only_camera = claim.only_camera
        self.margin = scene.margin_seconds - ROUNDING
        self.labels = {entity.id: entity.label for entity in scene.entities if entity.label}
        self.cameras = [
            camera.name
            for camera in scene.cameras
            if claim.only_camera in ("", camera.name)
            if camera.known_start <= self.start + ROUNDING and self.end <= camera.end + ROUNDING
        ]
        demand(self.start < self.end and self.cameras, "no camera covers its footage")
        for name in claim.cameras:
            self.camera(name)
        self.events_needed: dict[str, Event] = {}
        self.entities_needed: set[str] = set()
        """What a check has relied on, and so what a viewer has to see."""

    def rely_on(self, events: Iterable[Event]) -> None:
        self.events_needed.update((event.id, event) for event in events)

    def camera(self, name: object) -> str:
        demand(name in self.cameras, f"{name} is not shown throughout")
        return str(name)

    def means(self, act: Act, event: Event, anywhere: bool = False) -> bool:
        camera = "" if anywhere else act.camera or self.only_camera
        subjects = event.subject, self.labels.get(event.actor)
        return (
            act.action == event.action
            and (not self.scene.global_ids or act.subject in subjects)
            and (not camera or not event.cameras or camera in event.cameras)
        )

    def overlaps(self, event: Event, start: float, end: float) -> bool:
        """Whether they may share a moment, given the margin."""
        return event.end + self.margin > start and end + self.margin > event.start

    def reaches(self, event: Event) -> bool:
        """Whether some of an event is in the footage, by its annotated times."""
        return self.start <= event.end and event.start <= self.end

    def inside(self, event: Event) -> bool:
        within = self.start - ROUNDING <= event.start and event.end <= self.end + ROUNDING
        return within and event.clear and self.start < event.end and event.start < self.end

    def events(self, act: Act) -> list[Event]:
        """Return all that the act may mean in the footage, by their starts."""
        if act.camera:
            self.camera(act.camera)
        found = [e for e in self.scene.events if self.means(act, e)]
        if act.thing:
            actor = self.entity(act.thing).id
            found = [event for event in found if event.actor == actor]
        known = self.scene.global_ids if act.thing else self.scene.all_events
        demand(known, f"{act.action!r} may happen without being annotated")
        found = [e for e in found if self.overlaps(e, self.start, self.end)]
        return sorted(found, key=lambda event: event.start)

    def event(self, act: Act, whole: bool = True) -> Event:
        """Return the one event that an act picks out. Unless `whole`, it may be cut off."""
        found = self.events(act)
        demand(found, f"nothing in the footage is {act.action!r}")
        event = found.pop(-1 if act.nth == "last" else 0)
        demand(not found or act.nth, f"{act.action!r} fits several events")
        demand(
            all(self._are_in_turn(event, other) for other in found),
            f"the {act.nth} {act.action!r} is too close to another",
        )
        is_shown = self.inside(event) if whole else event.clear and self.reaches(event)
        demand(is_shown, f"{act.action!r} is not plain to see from start to end")
        demand(self.names(act, event), f"it is not {act.subject} who {act.action}")
        self.rely_on([event])
        return event

    def _are_in_turn(self, one: Event, other: Event) -> bool:
        """Whether two events have a plain order. Those of one camera share its clock."""
        if len(one.cameras) == 1 and one.cameras == other.cameras:
            by_start, by_end = other.start - one.start, other.end - one.end
            if by_start * by_end > 0 and min(abs(by_start), abs(by_end)) > 0.4:
                return True
        return not self.overlaps(other, one.start, one.end)

    def names(self, act: Act, event: Event) -> bool:
        return act.subject in (event.subject, self.labels.get(event.actor))

    def seeing(self, event: Event) -> set[str]:
        """Return the cameras with a record of an event. With local ids, each has its own record."""
        records = [event] + [
            other
            for other in self.scene.events
            if not self.scene.global_ids and other.action == event.action
            if self.overlaps(other, event.start, event.end)
        ]
        return {camera for record in records for camera in record.cameras}

    def picture(self, camera: str) -> list[tuple[Entity, Box, bool]]:
        """Return what a camera shows at the start."""
        self.camera(camera)
        return [
            (entity, *seen)
            for entity in self.scene.entities
            for stay in entity.sightings
            if stay.camera == camera and (seen := stay.at(self.start))
        ]

    def entity(self, thing: Thing) -> Entity:
        """Return the one entity that a thing picks out."""
        if not thing.camera:
            found = [entity for entity in self.scene.entities if entity.label == thing.name]
        elif thing.point is None:
            demand(self.scene.all_entities, f"there may be another {thing.name} without a box")
            found = [e for e, _, _ in self.picture(thing.camera) if e.category == thing.name]
        else:
            x, y = thing.point[0] / 100, thing.point[1] / 100
            found = [
                entity
                for entity, (left, top, right, bottom), _ in self.picture(thing.camera)
                if left - 0.01 <= x <= right + 0.01 and top - 0.01 <= y <= bottom + 0.01
            ]
        demand(len(found) == 1, f"its description of {thing.name} fits {len(found)} things")
        demand(thing.name in (found[0].label, found[0].category), f"no {thing.name} is there")
        self.entities_needed.add(found[0].id)
        return found[0]

    def follow(self, thing: Thing) -> Entity:
        """Return the entity that a thing picks out, to be followed from camera to camera."""
        demand(self.scene.global_ids, "ids are not shared across cameras")
        return self.entity(thing)

    def boxes(self, event: Event, camera: str) -> list[Box]:
        """Return where a camera shows an event's actor while the event is in the footage."""
        stays = (s for e in self.scene.entities if e.id == event.actor for s in e.sightings)
        return [
            box
            for stay in stays
            if stay.camera == camera
            for time, box in zip(stay.times, stay.boxes, strict=True)
            if event.start <= time <= event.end and self.start <= time <= self.end
        ]

    def stays(self, entity: Entity, start: float, end: float) -> list[Sighting]:
        margin = max(self.margin, 0)
        return [
            stay
            for stay in entity.sightings
            if stay.times[0] - margin <= end and start <= stay.times[-1] + margin
        ]

    def showing(self, entity: Entity, time: float) -> set[str]:
        return {stay.camera for stay in self.stays(entity, time, time)}

    def offset(self, subject: Entity, reference: Entity, time: float) -> tuple[float, float] | None:
        """Return how far the subject is ahead of the reference and to its left. One with no
        front is taken to face along the x axis."""
        here, there = reference.pose_at(time), subject.pose_at(time)
        if here is None or there is None:
            return None
        east, north = there[0] - here[0], there[1] - here[1]
        cos, sin = math.cos(here[3] or 0), math.sin(here[3] or 0)
        return east * cos + north * sin, north * cos - east * sin

    def direction(self, subject: Entity, reference: Entity, time: float) -> str | None:
        """Return the direction at the ticks around a time, if it is plain and stays so."""
        tick, found = self.scene.tick_seconds, set()
        for number in math.floor(time / tick + 0.01), math.ceil(time / tick - 0.01):
            pose = reference.pose_at(number * tick)
            offset = self.offset(subject, reference, number * tick)
            if pose is None or pose[3] is None or offset is None:
                return None
            ahead, left = offset
            if min(abs(ahead), abs(left)) > 0.7 * max(abs(ahead), abs(left)):
                return None
            if abs(ahead) > abs(left):
                found.add("in front of" if ahead > 0 else "behind")
            else:
                found.add("to the left of" if left > 0 else "to the right of")
        return found.pop() if len(found) == 1 else None
