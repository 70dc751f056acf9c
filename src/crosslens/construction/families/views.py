"""Questions whose answers are cameras: which shows something, or shows it best."""

from collections import Counter
from dataclasses import replace
from itertools import pairwise, permutations
from random import Random

from crosslens.construction.claims import PASSAGES
from crosslens.construction.excerpts import Excerpt
from crosslens.construction.families.draft import Draft, among
from crosslens.construction.graph import Entity, Event
from crosslens.core.moments import Moment

_LEAD = 1.5
"""How many times better the best camera has to be than any other that is offered."""
_OFFERED = 4
_PASSAGE_SECONDS = 3
"""A thing has to be seen this soon after it enters a view, or before it leaves."""


def showing(stretch: Excerpt, rng: Random) -> Draft | None:
    excerpt = stretch.still(rng)
    if not excerpt.things:
        return None
    thing, entity = rng.choice(excerpt.things)
    cameras = [stay.camera for stay in excerpt.stays(entity, excerpt.start, excerpt.start)]
    if thing.camera or len(cameras) > 1 or len(excerpt.cameras) < 2:
        return None
    return Draft(
        excerpt=excerpt,
        slots={"thing": thing},
        key=cameras[0],
        refute=among(excerpt.cameras, "camera"),
        pool=excerpt.footage.scene.id,
        entities=[entity],
    )


def recorded(excerpt: Excerpt, rng: Random) -> Draft | None:
    """One camera shows an event. Each of the others cannot see it, or shows it much smaller."""
    footage = excerpt.footage
    if not excerpt.named or len(excerpt.cameras) < min(_OFFERED, len(footage.cameras)):
        return None
    act, event = rng.choice(excerpt.named)
    if not footage.several or act.thing or len(event.cameras) > 1 or event.start == event.end:
        return None
    act, (camera,) = replace(act, camera=""), event.cameras
    alike = [
        e
        for e in footage.by_action[act.action]
        if footage.near(e, excerpt.start, excerpt.end) and excerpt.fits(act, e)
    ]

    def is_worse(other: str) -> bool:
        if records := [e for e in alike if other in e.cameras]:
            is_same = all(event.occurrence and e.occurrence == event.occurrence for e in records)
            return is_same and _looks_smaller(excerpt, records[0], event)
        # With local ids, a camera that overlaps this one may show it without a record of that.
        return footage.scene.global_ids or other not in footage.overlapping[camera]

    worse = [c for c in footage.running(excerpt.start, excerpt.end) if c != camera and is_worse(c)]
    # Among many cameras, one look would rule out those that never show such a thing plainly.
    if len(footage.cameras) > _OFFERED and not footage.scene.global_ids:
        usual = {
            other.cameras[0] for other in footage.by_action[act.action] if footage.showing(other)
        }
        worse = [other for other in worse if other in usual]
    near = [c for c in worse if footage.cameras[c].site == footage.cameras[camera].site]
    return Draft(
        excerpt=excerpt,
        slots={"anchor": act},
        key=camera,
        wrong=dict.fromkeys(near if len(near) >= _OFFERED - 1 else worse, "camera"),
        cues=lambda option, _: [option, (act.action, option)],
        shows_options=True,
        events=[event],
    )


def _looks_smaller(excerpt: Excerpt, one: Event, other: Event) -> bool:
    small, large = ([box[3] - box[1] for box in excerpt.boxes(event)] for event in (one, other))
    return bool(small and large) and _LEAD * max(small) <= min(large)


def preferred(excerpt: Excerpt, rng: Random) -> Draft | None:
    footage = excerpt.footage
    if not excerpt.named:
        return None
    act, event = rng.choice(excerpt.named)
    if not event.best_camera or act.camera:
        return None
    # Annotators broke ties at will, so a view that they chose for a neighbour may be as good.
    as_good = {e.best_camera for e in excerpt.events if footage.near(e, event.start, event.end)}
    return Draft(
        excerpt=excerpt,
        slots={"anchor": act},
        key=event.best_camera,
        refute=among([camera for camera in excerpt.cameras if camera not in as_good], "camera"),
        events=[event],
    )


def longest(excerpt: Excerpt, rng: Random) -> Draft | None:
    if not excerpt.things:
        return None
    thing, entity = rng.choice(excerpt.things)
    seconds = dict.fromkeys(excerpt.cameras, 0.0)
    for stay in entity.sightings:
        if stay.camera in seconds:
            shown = min(stay.times[-1], excerpt.end) - max(stay.times[0], excerpt.start)
            seconds[stay.camera] += max(shown, 0)
    # A camera that shows it throughout would know that it wins.
    slack = max(excerpt.footage.margin, 2 * excerpt.gap, 1)
    if max(seconds.values()) > excerpt.end - excerpt.start - slack:
        return None
    span = excerpt.start, excerpt.end
    moments = {c: excerpt.glimpse(entity, *span, c) for c in excerpt.cameras if seconds[c]}
    draft = _best(excerpt, seconds, moments, entity, slack)
    return draft and replace(draft, slots={"thing": thing}, pool=thing.camera)


def largest(stretch: Excerpt, rng: Random) -> Draft | None:
    excerpt = stretch.still(rng)
    if not excerpt.things:
        return None
    thing, entity = rng.choice(excerpt.things)
    heights = {
        camera: sum(seen.box[3] - seen.box[1] for seen in picture if seen.entity is entity)
        for camera, picture in excerpt.pictures.items()
    }
    moments = {camera: excerpt.first_sight(entity, camera) for camera in excerpt.cameras}
    draft = _best(excerpt, heights, moments, entity, 0.02)
    return draft and replace(draft, slots={"thing": thing}, pool=thing.camera)


def _best(
    excerpt: Excerpt,
    scores: dict[str, float],
    moments: dict[str, Moment | None],
    entity: Entity,
    slack: float,
) -> Draft | None:
    key, *rest = sorted(scores, key=scores.__getitem__, reverse=True)
    if not rest or not scores[rest[0]] or not moments[key]:
        return None
    # Where not everything is annotated, a camera with no box of it may still show it.
    known = [c for c in rest if scores[c] or excerpt.footage.scene.all_entities]
    worse = [c for c in known if scores[key] >= max(_LEAD * scores[c], scores[c] + slack)]
    return Draft(
        excerpt=excerpt,
        key=key,
        refute=among(worse, "camera"),
        entities=[entity],
        moments=lambda camera: filter(None, [moments.get(camera)]),
        several_cameras=True,
    )


def route(excerpt: Excerpt, rng: Random) -> Draft | None:
    passage = rng.choice(PASSAGES)
    if not excerpt.things:
        return None
    thing, entity = rng.choice(excerpt.things)
    stays = excerpt.stays(entity, excerpt.start, excerpt.end)
    visits = Counter(stay.camera for stay in stays)
    times = sorted(
        (stay.times[0 if passage == PASSAGES[0] else -1], stay.camera)
        for stay in stays
        if visits[stay.camera] == 1
    )
    gap = max(excerpt.footage.margin, 2 * excerpt.gap, 0.5)
    times = [(t, camera) for t, camera in times if excerpt.start + gap <= t <= excerpt.end - gap]
    if len(times) < 3:
        return None
    times = sorted(rng.sample(times, 3))
    if any(later - earlier < gap for (earlier, _), (later, _) in pairwise(times)):
        return None
    reach = _PASSAGE_SECONDS
    moments = [excerpt.glimpse(entity, time - reach, time + reach, c) for time, c in times]
    if None in moments:
        return None
    key = tuple(camera for _, camera in times)
    return Draft(
        excerpt=excerpt,
        slots={"thing": thing, "passage": passage},
        key=key,
        refute=among(list(permutations(key)), "temporal"),
        pool=(thing.camera, passage, frozenset(key)),
        entities=[entity],
        moments=lambda _: filter(None, moments),
        several_cameras=True,
    )
