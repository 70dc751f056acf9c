"""Questions about what comes next. They are asked only where the footage gives grounds to tell."""

from collections.abc import Sequence
from random import Random

from crosslens.construction.claims import Thing
from crosslens.construction.excerpts import Excerpt
from crosslens.construction.families.draft import Draft, among
from crosslens.core.moments import Moment

_HORIZON_SECONDS = 4
_WALK_SECONDS = 3
_LEAST_MOVEMENT = 0.08
"""A thing has to cross this share of the picture for its direction to be plain."""


def next_by_actor(stretch: Excerpt, rng: Random) -> Draft | None:
    """The footage shows an actor go through a round of actions and begin it again."""
    footage = stretch.footage
    event = rng.choice(footage.events)
    label, cut = footage.label(event.actor), footage.tick_down(event.start - footage.margin)
    excerpt = footage.cut(cut - rng.choice((20, 24, 30, 60)), cut, footage.cameras)
    if (
        not label
        or not event.clear
        or excerpt.end != cut
        or len(excerpt.cameras) < len(footage.cameras)
    ):
        return None
    own = [other for other in footage.events if other.actor == event.actor and other is not event]
    seen = [other for other in own if footage.near(other, excerpt.start, event.start)]
    if not _is_routine([other.action for other in (*seen, event)]):
        return None
    if not all(map(excerpt.holds, seen)) or seen[-1].start >= cut - footage.margin:
        return None
    outcome = Moment(
        text=f"{label} {event.action}", camera=event.cameras[0] if event.cameras else "",
        start=event.start, end=event.end, frames=0, event=event.id, entity=event.actor,
    )  # fmt: skip
    return Draft(
        excerpt=excerpt,
        slots={"thing": Thing(label)},
        key=event.action,
        wrong={
            e.action: "temporal"
            for e in excerpt.events
            if e.action != event.action and excerpt.holds(e)
        },
        events=[event],
        moments=lambda option: [*filter(None, map(excerpt.moment, seen)), outcome],
    )


def _is_routine(actions: Sequence[str]) -> bool:
    """Whether the actions go round in one order, which is seen to start again before the last."""
    period = len(set(actions))
    return 1 < period < len(actions) - 1 and actions[period:] == actions[:-period]


def next_camera(stretch: Excerpt, rng: Random) -> Draft | None:
    """The footage shows a thing on its way, and the question says how the cameras stand."""
    footage, start = stretch.footage, stretch.still(rng).start
    excerpt = footage.cut(start, start + _WALK_SECONDS, footage.cameras)
    if not excerpt.things:
        return None
    thing, entity = rng.choice(excerpt.things)
    gap = max(footage.margin, 0.5)
    coming = [stay for stay in entity.sightings if stay.times[0] > excerpt.end - gap]
    if not coming:
        return None
    first, *later = sorted(coming, key=lambda stay: stay.times[0])
    if not gap <= first.times[0] - excerpt.end <= _HORIZON_SECONDS:
        return None
    if first.camera not in excerpt.cameras or (later and later[0].times[0] - first.times[0] < gap):
        return None
    ends = [(s.camera, s.at(excerpt.start), s.at(excerpt.end)) for s in entity.sightings]
    moving = [c for c, a, b in ends if a and b and abs(a[0][0] - b[0][0]) >= _LEAST_MOVEMENT]
    walk = excerpt.glimpse(entity, excerpt.start, excerpt.end, moving[0]) if moving else None
    if walk is None:
        return None
    outcome = Moment(
        text=f"{excerpt.name(entity)} comes into view", camera=first.camera, start=first.times[0],
        end=first.times[0], frames=0, entity=entity.id,
    )  # fmt: skip
    return Draft(
        excerpt=excerpt,
        slots={"layout": f"{footage.scene.layout} ", "thing": thing},
        key=first.camera,
        refute=among(excerpt.cameras, "camera"),
        pool=thing.camera,
        entities=[entity],
        moments=lambda _: [walk, outcome],
    )
