"""A scene, indexed for drawing questions, and the choice of which part of it a question shows.

Cameras and span are drawn before any question is, so neither knows a key.
"""

import math
from bisect import bisect_left, bisect_right
from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from functools import cache, cached_property, lru_cache, partial, reduce
from itertools import combinations, groupby
from random import Random
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from crosslens.construction.budget import FrameBudget
from crosslens.construction.excerpts import Excerpt
from crosslens.construction.graph import Box, Entity, Event, Scene
from crosslens.construction.shots import Cut
from crosslens.core.moments import INSTANT_SECONDS, LEGIBLE_PIXELS

_LENGTHS = (4, 6, 8, 12, 16, 20, 24, 30, 36, 45, 60, 90, 120)
"""The seconds that an excerpt may last."""
_FEW_CAMERAS = 4
"""A scene with no more cameras than this shows them all, unless a form wants fewer."""
_USUAL_SECONDS = 2
_AGREEMENT_METRES = 3
_SEARCHES_PER_VISIT, _SEARCHES_PER_EVENT, _MOST_SEARCHES = 30, 20, 4000
_EXCERPTS_KEPT = 128
_RICH_EXCERPTS_KEPT = 6000
"""Of all scenes together. Every form comes back to them, and each takes about 10 kB."""


class Showing(NamedTuple):
    """An unbroken time for which something is plain to see in one camera."""

    start: float
    end: float
    height: float | None


class IndexedScene:
    def __init__(self, scene: Scene, budget: FrameBudget, split: str = "", among: int = 1) -> None:
        """`among` is how many scenes are indexed at once, and so have to share the memory."""
        self.scene, self.budget, self.split = scene, budget, split
        self.margin = scene.margin_seconds
        self.cameras = {camera.name: camera for camera in scene.cameras}
        self.entities = {entity.id: entity for entity in scene.entities}
        self.events = sorted(scene.events, key=lambda event: event.start)
        self.by_action: dict[str, list[Event]] = defaultdict(list)
        for event in self.events:
            self.by_action[event.action].append(event)
        self.labels = Counter(entity.label for entity in scene.entities if entity.label)
        self._own_labels = {e.id: e.label for e in scene.entities if self.labels[e.label] == 1}
        self.model_words = {e.label for e in scene.entities if e.model_labelled} | {
            event.action for event in scene.events if event.model_labelled
        }
        self.knows_views = all(event.cameras for event in self.events)
        self.several = len(scene.cameras) > 1 and self.knows_views
        """Whether a question about events can be shown to need several cameras."""
        starts, ends = [c.known_start for c in scene.cameras], [c.end for c in scene.cameras]
        together = min(ends) - max(starts) >= (max(ends) - min(starts)) / 2
        self.start = self.tick_up(max(starts) if together else min(starts))
        self.end = self.tick_down(min(ends) if together else max(ends))
        self._spans = [(c, c.known_start - 0.002, c.end + 0.002) for c in scene.cameras]
        self._least_height = {c.name: LEGIBLE_PIXELS / budget.sent_height(c) for c in scene.cameras}
        self._starts = np.array([event.start for event in self.events])
        self._ends = np.array([event.end for event in self.events])
        self._is_in = {
            name: np.array([name in (event.cameras or [""]) for event in self.events], bool)
            for name in ("", *self.cameras)
        }
        self._excerpt = lru_cache(_EXCERPTS_KEPT)(partial(Excerpt, self))
        self._rich_excerpt = lru_cache(_RICH_EXCERPTS_KEPT // among)(self._excerpt)
        self._is_in_any = lru_cache(_EXCERPTS_KEPT)(self._mark_events)
        self._searches: dict[tuple[int, ...], tuple[Random, list[Cut], dict[int, list[int]]]] = {}
        self._showings: dict[str, Showing | None] = {}
        self._witnesses: dict[str, frozenset[str]] = {}

    def tick_up(self, time: float) -> float:
        return _ticks(math.ceil(time / self.scene.tick_seconds - 0.01), self.scene.tick_seconds)

    def tick_down(self, time: float) -> float:
        return _ticks(math.floor(time / self.scene.tick_seconds + 0.01), self.scene.tick_seconds)

    def excerpt(
        self, start: float, end: float, cameras: Collection[str], spare: str = ""
    ) -> Excerpt:
        """Return the excerpt of exactly this span, in those of the cameras that run throughout."""
        running = [name for name in self.running(start, end) if name in cameras]
        return self._excerpt(Cut(start, end, tuple(running), spare))

    def cut(self, start: float, end: float, cameras: Collection[str], spare: str = "") -> Excerpt:
        """Return an excerpt that starts and ends on ticks, and stays within the scene."""
        start, end = max(self.tick_up(start), self.start), min(self.tick_down(end), self.end)
        return self.excerpt(start, end, cameras, spare)

    def running(self, start: float, end: float) -> list[str]:
        """Return the cameras that record at both ends of a span, whatever gaps lie between."""
        return [
            camera.name
            for camera, first, last in self._spans
            if first <= start < end <= last
            if not (camera.gaps and (camera.has_gap(start, start) or camera.has_gap(end, end)))
        ]

    def rich_stretch(self, rng: Random, counts: tuple[int, ...], kinds: int, visit: int) -> Excerpt:
        """Draw an excerpt in which so many kinds of event can be named, if any is found.

        Such excerpts are rare, so all forms share one search, which goes further at each visit.
        """
        if counts not in self._searches:
            self._searches[counts] = Random(f"{self.scene.id} {counts}"), [], defaultdict(list)
        search, cuts, rich = self._searches[counts]
        most = min(_SEARCHES_PER_EVENT * len(self._visible), _MOST_SEARCHES)
        reach = max(min(_SEARCHES_PER_VISIT * visit, most), 1)
        while len(cuts) < reach:
            excerpt = self.stretch(search, counts)
            for least in range(len(excerpt.kinds) + 1):
                rich[least].append(len(cuts))
            cuts.append(excerpt.cut)
        found = bisect_left(rich[kinds], reach)
        return self._rich_excerpt(cuts[rich[kinds][rng.randrange(found)] if found else 0])

    def stretch(self, rng: Random, counts: Sequence[int]) -> Excerpt:
        """Draw an excerpt with one of these numbers of cameras, short enough for the frames to
        catch a random one of the events."""
        total, count = len(self.cameras), rng.choice(counts)
        if not self.knows_views or total <= _FEW_CAMERAS <= max(counts):
            count = total
        count = min(count, total, self.budget.frames if self.knows_views else total)
        guide = rng.choice(self._visible) if self._visible else None
        showing = guide and self.showing(guide)
        seconds = showing.end - showing.start if showing else _USUAL_SECONDS
        longest = (self.budget.frames // count - 1) * seconds / 2
        lengths = _LENGTHS[: max(bisect_right(_LENGTHS, longest), 1)]
        length = min(
            rng.choice(lengths[-rng.choice((1, 2, len(lengths))) :]), self.end - self.start
        )
        start = rng.uniform(self.start, self.end - length)
        if guide and rng.random() < 0.7:
            start = min(max(guide.start - rng.uniform(0, length), self.start), self.end - length)
        start = self.tick_down(start)
        end = start + length
        if count == total:
            return self.cut(start, end, self.cameras)
        chosen = self._choose_cameras(rng, count, start, end, guide)
        return self.cut(start, end, chosen, spare=chosen[-1] if len(chosen) > 2 else "")

    def _choose_cameras(
        self, rng: Random, count: int, start: float, end: float, guide: Event | None
    ) -> list[str]:
        """Those of one site in which something happens come first, and the last is any other."""
        running = self.running(start, end)
        rng.shuffle(running)
        site = self.cameras[guide.cameras[0] if guide else rng.choice(list(self.cameras))].site
        seen = {
            (e.cameras[0], e.action)
            for e in self.events_near(start, end, tuple(sorted(running)))
            if self.showing(e)
        }
        busy = Counter(camera for camera, _ in seen)
        ranked = sorted(
            running, key=lambda c: (self.cameras[c].site != site, -busy[c] * rng.random())
        )
        chosen = ranked[: count - (count > 2)]
        rest = [camera for camera in running if camera not in chosen]
        rest.sort(key=lambda camera: self.cameras[camera].site != site)
        return chosen + rest[: count - len(chosen)]

    @cached_property
    def _visible(self) -> list[Event]:
        return [event for event in self.events if self.showing(event)]

    def events_near(self, start: float, end: float, cameras: tuple[str, ...]) -> list[Event]:
        """Return the events that these cameras may show in a span, in order."""
        is_near = (self._starts < end + self.margin) & (self._ends > start - self.margin)
        (places,) = (is_near & self._is_in_any(cameras)).nonzero()
        return [self.events[at] for at in places.tolist()]

    def _mark_events(self, cameras: tuple[str, ...]) -> NDArray[np.bool_]:
        return reduce(np.logical_or, (self._is_in[camera] for camera in ("", *cameras)))

    def witnesses(self, event: Event) -> frozenset[str]:
        """Return the cameras that show an event, or one that may be the same under another id."""
        if event.id not in self._witnesses:
            alike = () if self.scene.global_ids else self.by_action[event.action]
            twins = (twin for twin in alike if self.near(twin, event.start, event.end))
            self._witnesses[event.id] = frozenset(event.cameras).union(*(t.cameras for t in twins))
        return self._witnesses[event.id]

    def near(self, event: Event, start: float, end: float) -> bool:
        """Whether an event may reach into a span, given the margin."""
        return event.start < end + self.margin and event.end > start - self.margin

    def is_legible(self, camera: str, box: Box) -> bool:
        return box[3] - box[1] >= self._least_height[camera]

    def showing(self, event: Event) -> Showing | None:
        """Return when an event is plain to see in its clearest camera, if it is for half of its
        time. An actor that has no boxes is taken to be large enough."""
        if event.id not in self._showings:
            reach = INSTANT_SECONDS * (event.start == event.end)
            found: Showing | None = Showing(event.start - reach, event.end + reach, None)
            if (actor := self.entities.get(event.actor)) and actor.sightings and event.cameras:
                found = self.longest_showing(
                    actor, event.cameras[0], event.start - reach, event.end + reach
                )
            is_enough = found and 2 * (found.end - found.start) >= event.end - event.start
            self._showings[event.id] = found if event.clear and is_enough else None
        return self._showings[event.id]

    def longest_showing(
        self, entity: Entity, camera: str, start: float, end: float
    ) -> Showing | None:
        """Return the longest part of a span in which an entity is uncovered and large enough."""
        found = []
        for stay in entity.sightings:
            if stay.camera == camera and stay.times[0] <= end and start <= stay.times[-1]:
                inner = stay.times[bisect_right(stay.times, start) : bisect_left(stay.times, end)]
                boxes = [(time, *seen) for time in (start, *inner, end) if (seen := stay.at(time))]
                for is_plain, run in groupby(
                    boxes, lambda b: b[2] and self.is_legible(camera, b[1])
                ):
                    if is_plain:
                        times, own, _ = zip(*run, strict=True)
                        found.append(Showing(times[0], times[-1], min(b[3] - b[1] for b in own)))
        return max(found, key=lambda showing: showing.end - showing.start, default=None)

    def label(self, entity_id: str) -> str:
        """Return an entity's label, if no other entity has it."""
        return self._own_labels.get(entity_id, "")

    @cached_property
    def overlapping(self) -> dict[str, set[str]]:
        """For each camera, itself and those that may show the same ground. Where the source does
        not say, they are those that ever see an action start at the same time."""
        found = {name: {name, *(camera.overlaps or ())} for name, camera in self.cameras.items()}
        if all(camera.overlaps is not None for camera in self.scene.cameras):
            return found
        for events in self.by_action.values():
            for at, event in enumerate(events):
                until = bisect_right(events, event.start + self.margin, key=lambda e: e.start)
                together = {camera for other in events[at:until] for camera in other.cameras}
                for camera in together:
                    found[camera] |= together
        return found

    @cached_property
    def agreeing(self) -> set[frozenset[str]]:
        """The pairs of cameras that put every event that both have placed at the same spot."""
        records = defaultdict(list)
        for event in self.events:
            if event.occurrence and event.place:
                records[event.occurrence].append((event.cameras[0], event.place[:2]))
        misses = defaultdict(list)
        for own in records.values():
            for (one, here), (other, there) in combinations(own, 2):
                misses[frozenset((one, other))].append(math.dist(here, there))
        return {pair for pair, metres in misses.items() if max(metres) <= _AGREEMENT_METRES}


@cache
def _ticks(count: int, tick_seconds: float) -> float:
    return round(count * tick_seconds, 3)
