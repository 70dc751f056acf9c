"""Questions about where two things stand, or where two events take place."""

import math
from collections.abc import Callable, Sequence
from itertools import pairwise
from random import Random

from crosslens.construction.claims import DIRECTIONS, SIDES, Band, Value
from crosslens.construction.excerpts import Excerpt
from crosslens.construction.families.draft import Draft, any_other
from crosslens.construction.families.relations import find_false, timing_cues
from crosslens.construction.graph import Box, Entity, Event, relation
from crosslens.core.moments import Moment

_BANDS = (*(Band(*ends) for ends in pairwise((0, 5, 8, 11, 16, 25, 50))), Band(50, None))
_DISTANCE_MARGIN = 0.08
_WITHIN_DEGREES = 30
"""Each direction owns 45 degrees on either side of its axis. The last 15 are the margin."""
_NEAREST_METRES = 2
_COARSE_BANDS = (Band(0, 5), Band(5, 15), Band(15, None))
_SCALE_ERROR = 0.12
"""Distances between places take their scale from how tall people look, which varies."""
_CAMERA_ERROR_METRES = 3
_SIDE_MARGIN, _DEPTH_MARGIN = 0.05, 0.03
"""The shares of the picture by which two actors have to be apart, across and at their feet."""
_LEAST_GROWTH = 1.1


class _Pair:
    """Two things that an excerpt's first frames pick out. No camera shows both."""

    def __init__(self, excerpt: Excerpt, rng: Random) -> None:
        (subject, self.subject), (reference, self.reference) = rng.sample(excerpt.things, 2)
        self.excerpt, self.footage = excerpt, excerpt.footage
        self.slots: dict[str, Value] = {
            "layout": f"{self.footage.scene.layout} ".lstrip(),
            "subject": subject,
            "reference": reference,
        }
        # On a car, one camera's name against another's all but gives the direction away.
        self.pool = subject.camera, reference.camera
        self.entities = [self.subject, self.reference]

    def relation(self, time: float) -> tuple[float, float | None] | None:
        subject, reference = self.subject.pose_at(time), self.reference.pose_at(time)
        return relation(subject, reference) if subject and reference else None

    def direction(self, *times: float) -> str | None:
        """Return the direction, if it is plain and the same at all these times."""
        found = set()
        for time in times:
            distance, bearing = self.relation(time) or (0, None)
            if bearing is None or distance < _NEAREST_METRES:
                return None
            if abs(bearing - 90 * round(bearing / 90)) > _WITHIN_DEGREES:
                return None
            found.add(DIRECTIONS[round(bearing / 90) % 4])
        return found.pop() if len(found) == 1 else None

    def direction_at(self, event: Event) -> str | None:
        """Return the direction as an event starts, if it holds until a frame shows them both."""
        footage = self.footage
        earliest, latest = event.start - footage.margin, event.start + self.excerpt.margin
        found = self.direction(footage.tick_down(earliest), footage.tick_up(latest))
        return found if found and len(self.moments(event)) == 2 else None

    def moments(self, event: Event) -> list[Moment]:
        span = event.start, max(event.end, event.start + 1)
        return [seen for each in self.entities if (seen := self.excerpt.glimpse(each, *span))]

    def in_different_views(self, time: float) -> bool:
        first, second = (self._cameras(entity, time) for entity in self.entities)
        return bool(first and second) and first.isdisjoint(second)

    def _cameras(self, entity: Entity, time: float) -> set[str]:
        return {stay.camera for stay in self.excerpt.stays(entity, time, time)}


def direction(stretch: Excerpt, rng: Random) -> Draft | None:
    excerpt = stretch.still(rng)
    if len(excerpt.things) < 2:
        return None
    pair = _Pair(excerpt, rng)
    return _locate(excerpt, pair, excerpt.start, pair.direction(excerpt.start))


def distance(stretch: Excerpt, rng: Random) -> Draft | None:
    excerpt = stretch.still(rng)
    if len(excerpt.things) < 2:
        return None
    pair = _Pair(excerpt, rng)
    metres, _ = pair.relation(excerpt.start) or (-1, None)
    least, most = metres * (1 - _DISTANCE_MARGIN), metres * (1 + _DISTANCE_MARGIN)
    bands = (b for b in _BANDS if b.least <= least and (b.below is None or most < b.below))
    return _locate(excerpt, pair, excerpt.start, next(bands, None))


def direction_at_event(excerpt: Excerpt, rng: Random) -> Draft | None:
    footage = excerpt.footage
    if len(excerpt.things) < 2 or not excerpt.anchors:
        return None
    pair, (act, event) = _Pair(excerpt, rng), rng.choice(excerpt.anchors)
    key = pair.direction_at(event)
    # If they stood so from the start, the event would not have to be found.
    if key != pair.direction(footage.tick_up(event.end)) or key == pair.direction(excerpt.start):
        return None
    pair.slots["anchor"] = act
    draft = _locate(excerpt, pair, event.start, key)
    if draft:
        draft.events, draft.moments = [event], lambda option: pair.moments(event)
    return draft


def _locate(excerpt: Excerpt, pair: _Pair, time: float, key: Value | None) -> Draft | None:
    if key is None or not pair.in_different_views(time):
        return None
    return Draft(
        excerpt=excerpt,
        slots=pair.slots,
        key=key,
        refute=any_other("spatial"),
        pool=pair.pool,
        entities=pair.entities,
        several_cameras=True,
    )


def event_at_direction(excerpt: Excerpt, rng: Random) -> Draft | None:
    if len(excerpt.things) < 2 or not excerpt.named:
        return None
    act, key = rng.choice(excerpt.named)
    # Few pairs stand plainly in some direction, so several are tried.
    pairs = (_Pair(excerpt, rng) for _ in range(4))
    pair = next((p for p in pairs if p.in_different_views(key.start) and p.direction_at(key)), None)
    if pair is None or (state := pair.direction_at(key)) is None:
        return None

    options = {act: [event] for act, event in excerpt.named if pair.in_different_views(event.start)}
    return Draft(
        excerpt=excerpt,
        slots=pair.slots | {"direction": state},
        key=act,
        wrong=find_false(
            excerpt, options, act, lambda e: pair.direction_at(e) not in (None, state)
        ),
        cues=timing_cues(excerpt, options),
        events=[key],
        entities=pair.entities,
        moments=lambda option: pair.moments(options[option][0]),
        several_cameras=True,
    )


def places(excerpt: Excerpt, rng: Random) -> Draft | None:
    """Ask how far apart two events happen, in one camera or in two that agree on the ground."""
    placed = [(act, event, event.place) for act, event in excerpt.spotted if event.place]
    if len(placed) < 2:
        return None
    (act, one, here), (other_act, other, there) = rng.sample(placed, 2)
    cameras = frozenset((one.cameras[0], other.cameras[0]))
    if one.actor == other.actor or (len(cameras) > 1 and cameras not in excerpt.footage.agreeing):
        return None
    metres = math.dist(here[:2], there[:2])
    error = here[2] + there[2] + _SCALE_ERROR * metres + _CAMERA_ERROR_METRES * (len(cameras) > 1)
    least, most = max(metres - error, 0), metres + error
    key = next(
        (b for b in _COARSE_BANDS if b.least <= least and most < (b.below or math.inf)), None
    )
    if key is None:
        return None
    return Draft(
        excerpt=excerpt,
        slots={"anchor": act, "other": other_act},
        key=key,
        wrong={band: "spatial" for band in _COARSE_BANDS if band != key},
        cues=lambda band, _: [band, (frozenset((act.action, other_act.action)), band)],
        events=[one, other],
    )


def side(excerpt: Excerpt, rng: Random) -> Draft | None:
    """Ask where one event happens beside another, as the one camera that shows both sees them."""
    if len(excerpt.spotted) < 2:
        return None
    (act, one), (other_act, other) = rng.sample(excerpt.spotted, 2)
    if not act.camera or act.camera != other_act.camera or one.actor == other.actor:
        return None
    # Pointing at an actor, or saying on which side it comes into view, would give the place away.
    if act.thing or other_act.thing or one.start == one.end or other.start == other.end:
        return None
    here, there = excerpt.boxes(one), excerpt.boxes(other)
    if not here or not there:
        return None
    across = _compare(here, there, lambda box: (box[0] + box[2]) / 2, _SIDE_MARGIN)
    is_nearer = _compare(here, there, lambda box: box[3], _DEPTH_MARGIN)
    if across is None or is_nearer is None:
        return None
    # Lower feet are nearer only on level ground. Off it, the nearer also has to look larger.
    is_larger = _compare(
        here, there, lambda b: math.log(b[3] - b[1] + 1e-6), math.log(_LEAST_GROWTH)
    )
    is_sure = (one.place and other.place) or (
        one.subject == other.subject and is_larger == is_nearer
    )
    if not is_sure:
        return None
    key = SIDES[across][is_nearer]
    return Draft(
        excerpt=excerpt,
        slots={"anchor": act, "other": other_act},
        key=key,
        wrong={answer: "spatial" for row in SIDES for answer in row if answer != key},
        cues=lambda answer, _: [answer, (act.camera, answer)],
        events=[one, other],
    )


def _compare(
    here: Sequence[Box], there: Sequence[Box], measure: Callable[[Box], float], margin: float
) -> bool | None:
    """Whether every box there measures more than every box here, or None if it is not plain."""
    first, second = list(map(measure, here)), list(map(measure, there))
    if min(second) >= max(first) + margin:
        return True
    return False if min(first) >= max(second) + margin else None
