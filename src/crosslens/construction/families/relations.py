"""Before, after, during and in between: which of four events stands so to an anchor.

All four happen in the footage, so knowing which of them occur says nothing. Before and after ask
for the nearest option. If one option alone came after the anchor, it would be the last of the four
to happen, and the anchor would not be needed to find it.
"""

from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from random import Random

from crosslens.construction.claims import Act, Value
from crosslens.construction.excerpts import Excerpt, Named
from crosslens.construction.families.draft import Distractor, Draft, rank
from crosslens.construction.graph import Event

Test = Callable[[Event], bool]

_NEAREST = 4


def before(excerpt: Excerpt, rng: Random) -> Draft | None:
    if (drawn := _draw_key(excerpt, rng)) is None:
        return None
    act, key = drawn
    if not (later := _later(excerpt, key)):
        return None
    anchor = rng.choice(later)

    def is_false(event: Event) -> bool:
        return excerpt.precedes(anchor[1], event) or event.start < key.start - excerpt.margin

    return _relate(excerpt, (act, key), {"anchor": anchor}, is_false, is_nearest=True)


def after(excerpt: Excerpt, rng: Random) -> Draft | None:
    if (drawn := _draw_key(excerpt, rng)) is None:
        return None
    act, key = drawn
    if not (earlier := _earlier(excerpt, key)):
        return None
    anchor = rng.choice(earlier)
    since, until = anchor[1].start - excerpt.margin, key.start + excerpt.margin
    return _relate(
        excerpt,
        (act, key),
        {"anchor": anchor},
        lambda e: not since <= e.start <= until,
        is_nearest=True,
    )


def during(excerpt: Excerpt, rng: Random) -> Draft | None:
    if (drawn := _draw_key(excerpt, rng)) is None:
        return None
    act, key = drawn

    def overlaps(event: Event) -> bool:
        shared = min(event.end, key.end) - max(event.start, key.start)
        return shared > max(min(event.end - event.start, key.end - key.start) / 2, excerpt.margin)

    if not (overlapping := _anchors(excerpt, key, overlaps)):
        return None
    anchor = rng.choice(overlapping)
    return _relate(excerpt, (act, key), {"anchor": anchor}, _outside(excerpt, anchor, anchor))


def between(excerpt: Excerpt, rng: Random) -> Draft | None:
    if (drawn := _draw_key(excerpt, rng)) is None:
        return None
    act, key = drawn
    if not (earlier := _earlier(excerpt, key)) or not (later := _later(excerpt, key)):
        return None
    first, last = rng.choice(earlier[-2:]), rng.choice(later[:2])
    anchors = {"anchor": first, "until": last}
    return _relate(excerpt, (act, key), anchors, _outside(excerpt, first, last))


def _draw_key(excerpt: Excerpt, rng: Random) -> Named | None:
    if not excerpt.kinds:
        return None
    act, events = rng.choice(list(excerpt.kinds.items()))
    event = rng.choice(events)
    return (act, event) if excerpt.holds(event) else None


def _outside(excerpt: Excerpt, first: Named, last: Named) -> Test:
    return lambda event: excerpt.precedes(event, first[1]) or excerpt.precedes(last[1], event)


def _earlier(excerpt: Excerpt, key: Event) -> list[Named]:
    return _anchors(excerpt, key, lambda event: excerpt.precedes(event, key))[-_NEAREST:]


def _later(excerpt: Excerpt, key: Event) -> list[Named]:
    return _anchors(excerpt, key, lambda event: excerpt.precedes(key, event))[:_NEAREST]


def _anchors(excerpt: Excerpt, key: Event, test: Test) -> list[Named]:
    return [(act, event) for act, event in excerpt.anchors if event is not key and test(event)]


def _relate(
    excerpt: Excerpt,
    key: Named,
    anchors: dict[str, Named],
    is_false: Test,
    is_nearest: bool = False,
) -> Draft | None:
    """No camera that shows an anchor may be enough to find the key.

    To find the nearest option takes the times of all, so it is enough that such a camera misses two
    of them. Otherwise it has to miss the key, and so the others too, or they would stand out.
    """
    events = [event for _, event in anchors.values()]
    if not is_nearest and not all(key[0] in excerpt.unseen[event.id] for event in events):
        return None
    ids = {event.id for event in events}
    options = {act: own for act, own in excerpt.kinds.items() if not any(e.id in ids for e in own)}
    unseen = set(options).intersection(*(excerpt.unseen[event.id] for event in events))
    if not is_nearest:
        options = {act: own for act, own in options.items() if act in unseen}
    is_plain = all(is_false(event) or excerpt.holds(event) for event in excerpt.matches(key[0]))
    if key[0] not in options or not is_plain:
        return None
    timing, anchor = timing_cues(excerpt, options), anchors["anchor"][0]

    def cues(option: Act, offered: Sequence[Act]) -> Iterator[Hashable]:
        """Common sense knows that one action tends to follow another, above all in one place."""
        yield from timing(option, offered)
        yield from (option.action, (anchor.action, option.action), option in unseen)

    return Draft(
        excerpt=excerpt,
        slots={slot: act for slot, (act, _) in anchors.items()},
        key=key[0],
        wrong=find_false(excerpt, options, key[0], is_false),
        allows=lambda offered: len(unseen.intersection(offered)) > 1,
        cues=cues,
        events=[key[1], *events],
        several_cameras=excerpt.footage.several,
    )


def find_false(
    excerpt: Excerpt, options: Iterable[Act], key: Act, is_false: Test
) -> dict[Value, Distractor]:
    """Return the options that happen only at the wrong time, as does all that is like them."""
    return {a: "temporal" for a in options if a != key and all(map(is_false, excerpt.rivals(a)))}


def timing_cues(
    excerpt: Excerpt, events: Mapping[Act, Sequence[Event]]
) -> Callable[[Act, Sequence[Act]], Iterator[Hashable]]:
    """A viewer who finds the options but not the anchor knows their order, how often and how long
    each happens, and how far each is from the excerpt's edges."""

    def cues(option: Act, options: Sequence[Act]) -> Iterator[Hashable]:
        own, middle = {act: events[act][0] for act in options}, (excerpt.start + excerpt.end) / 2
        yield "order", rank(option, {act: event.start for act, event in own.items()})
        yield "repeats", rank(option, {act: len(events[act]) for act in options})
        yield "duration", rank(option, {act: e.end - e.start for act, e in own.items()})
        yield "centre", rank(option, {act: abs(e.start - middle) for act, e in own.items()})

    return cues
