"""The part of a scene that one question shows: what can be named in it, and as what."""

from collections import Counter, defaultdict
from collections.abc import Collection
from dataclasses import replace
from functools import cache, cached_property, lru_cache
from random import Random
from typing import TYPE_CHECKING

from crosslens.construction.claims import Act, Thing, indefinite, words
from crosslens.construction.graph import Box, Entity, Event
from crosslens.construction.shots import Cut, Shot
from crosslens.core.moments import Moment

if TYPE_CHECKING:
    from crosslens.construction.index import IndexedScene, Showing

_STILL_SECONDS = 0.1
_POINT_MARGIN = 0.01

Named = tuple[Act, Event]


class Excerpt(Shot):
    """A shot, with the descriptions that pick out its events and things."""

    def __init__(self, footage: "IndexedScene", cut: Cut) -> None:
        super().__init__(footage, cut)
        self._glimpses: dict[tuple[str, float, float, str], Moment | None] = {}
        self._rivals: dict[Act, list[Event]] = {}

    def part(self, rng: Random) -> "Excerpt":
        """Return some of it, cut anywhere."""
        first, last = sorted(rng.uniform(self.start, self.end) for _ in range(2))
        return self.footage.cut(first - 1, last + 1, self.cameras)

    def still(self, rng: Random) -> "Excerpt":
        """Return an instant of it, for a question about one frame of each camera."""
        start = self.footage.tick_down(rng.uniform(self.start, self.end - _STILL_SECONDS))
        return self.footage.excerpt(start, round(start + _STILL_SECONDS, 3), self.cameras)

    def with_cameras(self, cameras: Collection[str]) -> "Excerpt":
        return self.footage.excerpt(self.start, self.end, cameras)

    def moment(self, event: Event) -> Moment | None:
        """Return where an event is seen, if it is."""
        if not self.shows(event) or (showing := self.footage.showing(event)) is None:
            return None
        text = words(replace(self.describe(event), camera=""))
        found = self._clip(showing, event.cameras[0] if event.cameras else "", text, event.actor)
        return replace(found, event=event.id)

    def glimpse(self, entity: Entity, start: float, end: float, camera: str = "") -> Moment | None:
        """Return where an entity is seen within a span, if two frames are sure to show it."""
        if (key := (entity.id, start, end, camera)) not in self._glimpses:
            span = max(start, self.start), min(end, self.end)
            self._glimpses[key] = self._find_glimpse(entity, *span, camera)
        return self._glimpses[key]

    def _find_glimpse(self, entity: Entity, start: float, end: float, camera: str) -> Moment | None:
        for name in [camera] if camera else self.cameras:
            showing = self.footage.longest_showing(entity, name, start, end)
            if showing and self._catches(showing, name):
                return self._clip(showing, name, f"{self.name(entity)} is in view", entity.id)
        return None

    def first_sight(self, entity: Entity, camera: str = "") -> Moment | None:
        """Return where the first frames show an entity clearly, if they do."""
        for name in [camera] if camera else self.cameras:
            for seen in self.pictures[name]:
                if seen.entity is entity and seen.clear:
                    return Moment(
                        text=f"{self.name(entity)} is in view", camera=name, start=self.start,
                        end=self.start, frames=1, height=round(seen.box[3] - seen.box[1], 4),
                        entity=entity.id,
                    )  # fmt: skip
        return None

    def _clip(self, showing: "Showing", camera: str, text: str, entity: str) -> Moment:
        start, end = round(max(showing.start, self.start), 3), round(min(showing.end, self.end), 3)
        height = showing.height and round(showing.height, 4)
        return Moment(text=text, camera=camera, start=start, end=end, height=height, entity=entity)

    @cached_property
    def _by_action(self) -> dict[str, list[Event]]:
        found = defaultdict(list)
        for event in self.events:
            found[event.action].append(event)
        return dict(found)

    def describe(self, event: Event) -> Act:
        footage = self.footage
        label = footage.label(event.actor)
        is_placed = footage.several and len(self.cameras) > 1
        is_placed &= not (label and footage.scene.global_ids)
        return _act(label or event.subject, event.action, event.cameras[0] if is_placed else "")

    def fits(self, act: Act, event: Event) -> bool:
        """Whether a viewer could take this event, which has the act's action, for the act."""
        if act.camera and act.camera not in event.cameras:
            return False
        # With local ids, the same actor may go by another description on another track.
        if not self.footage.scene.global_ids or act.subject == event.subject:
            return True
        told = self.footage.label(event.actor) or event.subject
        # "A car" is not "a bus", nor "the guard" "the courier", but "someone" may be any of them.
        return act.subject == told or _article(act.subject) != _article(told)

    def matches(self, act: Act) -> list[Event]:
        """Return the events that a viewer could take for an act."""
        events = self._by_action.get(act.action, [])
        if act.thing:
            actor = self.owners[act.thing].id
            events = [event for event in events if event.actor == actor]
        return [event for event in events if self.fits(act, event)]

    def rivals(self, act: Act) -> list[Event]:
        """Return the events that could make an act true. With local ids, the act's camera may
        show one that was annotated only in a camera that overlaps it."""
        if (found := self._rivals.get(act)) is None:
            found = self._rivals[act] = self._find_rivals(act)
        return found

    def _find_rivals(self, act: Act) -> list[Event]:
        footage = self.footage
        if footage.scene.global_ids or not footage.knows_views:
            return self.matches(act)
        named = [act.camera] if act.camera else self.cameras
        cameras = set().union(*(footage.overlapping[camera] for camera in named))
        alike = (e for e in footage.by_action[act.action] if footage.near(e, self.start, self.end))
        return [event for event in alike if not cameras.isdisjoint(event.cameras)]

    @cached_property
    def _nameable(self) -> list[Event]:
        return [e for e in self.events if self.holds(e) and self.spare not in e.cameras[:1]]

    def _pick_out(self, event: Event) -> Act | None:
        """Return a description that fits this event alone. `first` and `last` would give an option
        away, so a description that needs them is only for the question itself."""
        scene, act = self.footage.scene, self.describe(event)
        others = [other for other in self.matches(act) if other is not event]
        if scene.all_events and not others:
            return act
        if scene.all_events and all(self._is_earlier(event, other) for other in others):
            return _act(act.subject, act.action, act.camera, "first")
        if scene.all_events and all(self._is_earlier(other, event) for other in others):
            return _act(act.subject, act.action, act.camera, "last")
        if scene.global_ids and (thing := self._pointers.get(event.actor)):
            pointed = replace(act, thing=thing)
            return pointed if len(self.matches(pointed)) == 1 else None
        return None

    def _is_earlier(self, one: Event, other: Event) -> bool:
        """Two that one camera recorded share its clock, so they may overlap and have an order."""
        if len(one.cameras) == 1 and one.cameras == other.cameras:
            return min(other.start - one.start, other.end - one.end) > max(self.gap, 0.5)
        return self.precedes(one, other)

    @cached_property
    def anchors(self) -> list[Named]:
        return [(act, event) for event in self._nameable if (act := self._pick_out(event))]

    @cached_property
    def named(self) -> list[Named]:
        """The events that their plain description picks out."""
        return [(act, event) for act, event in self.anchors if not act.nth]

    @cached_property
    def spotted(self) -> list[Named]:
        """The events whose place can be asked about. They may reach beyond the excerpt."""
        cut_off = (
            e
            for e in self.events
            if self.shows(e) and not self.holds(e) and self.spare not in e.cameras
        )
        described = ((self.describe(event), event) for event in cut_off)
        alone = [(act, event) for act, event in described if len(self.matches(act)) == 1]
        return self.anchors + (alone if self.footage.scene.all_events else [])

    @cached_property
    def kinds(self) -> dict[Act, list[Event]]:
        """The descriptions that can be options: each with all that it fits, of which the frames
        show every one, and one from start to end."""
        if not self.footage.scene.all_events:
            return {act: [event] for act, event in self.named}
        found = {}
        for act in dict.fromkeys(map(self.describe, self._nameable)):
            own = [e for e in self.matches(act) if e.start <= self.end and self.start <= e.end]
            if all(self.shows(event) and self.describe(event) == act for event in own):
                found[act] = own
        return found

    @cached_property
    def unseen(self) -> dict[str, list[Act]]:
        """By each anchor's event id, the kinds that none of the cameras which show it sees."""
        sources = [
            (act, frozenset().union(*map(self.witnesses, self.matches(act)))) for act in self.kinds
        ]
        found = {}
        for _, event in self.anchors:
            seeing = self.footage.witnesses(event) if self.footage.several else frozenset()
            found[event.id] = [act for act, cameras in sources if seeing.isdisjoint(cameras)]
        return found

    @cached_property
    def things(self) -> list[tuple[Thing, Entity]]:
        """The descriptions that pick out one entity each, from what is clear at the start."""
        found = []
        for camera, picture in self.pictures.items():
            categories = Counter(seen.entity.category for seen in picture)
            for entity, box, clear in picture:
                if not clear:
                    continue
                if label := self.footage.label(entity.id):
                    found.append((Thing(label), entity))
                elif categories[entity.category] == 1 and self.footage.scene.all_entities:
                    found.append((Thing(entity.category, camera), entity))
                else:
                    point = round(50 * (box[0] + box[2])), round(50 * (box[1] + box[3]))
                    if sum(_covers(seen.box, point) for seen in picture) == 1:
                        found.append((Thing(entity.category, camera, point), entity))
        return found

    @cached_property
    def owners(self) -> dict[Thing, Entity]:
        return dict(self.things)

    @cached_property
    def _pointers(self) -> dict[str, Thing]:
        return {entity.id: thing for thing, entity in self.things if thing.camera}

    def name(self, entity: Entity) -> str:
        return self.footage.label(entity.id) or indefinite(entity.category)


_act = lru_cache(4096)(Act)
"""Making a frozen class takes longer than finding it, and equal acts are then the same object."""


@cache
def _article(subject: str) -> str:
    return {"a": "a", "an": "a", "the": "the"}.get(subject.partition(" ")[0], "")


def _covers(box: Box, point: tuple[int, int]) -> bool:
    x, y, margin = point[0] / 100, point[1] / 100, _POINT_MARGIN
    return box[0] - margin <= x <= box[2] + margin and box[1] - margin <= y <= box[3] + margin
