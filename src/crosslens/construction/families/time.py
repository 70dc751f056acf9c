"""Questions about events: their order, their time, what they are and how often they happen."""

import statistics
from collections import Counter
from collections.abc import Hashable, Sequence
from dataclasses import replace
from itertools import combinations, pairwise, permutations
from random import Random

from crosslens.construction.claims import QUARTERS, Account, Act, words
from crosslens.construction.excerpts import Excerpt, Named
from crosslens.construction.families.draft import Draft, any_other, part
from crosslens.construction.graph import Event

_SUMMARY_ENTRIES = 4
_SUMMARY_WORDS = 60
_ACTION_SECONDS = 10
_REPEATS, _OCCURRENCES = range(1, 5), range(2, 7)
_RARELY = 0.25
"""The share of the counts that one camera could give which are asked all the same."""
_COUNTED_SECONDS = 6
"""Where one long talk ends and the next begins is a matter of taste, so those are not counted."""


def order(excerpt: Excerpt, rng: Random) -> Draft | None:
    """The events are listed in random order, so the key is a random one of their orders."""
    several, wanted = excerpt.footage.several, rng.randint(3, 5)
    chosen: list[Named] = []
    for act, event in rng.sample(excerpt.named, len(excerpt.named)):
        if len(chosen) < wanted and all(
            (excerpt.precedes(event, other) or excerpt.precedes(other, event))
            and _manner(act) == _manner(earlier)
            for earlier, other in chosen
        ):
            chosen.append((act, event))
    if len(chosen) < 3:
        return None
    rng.shuffle(chosen)
    events = [event for _, event in chosen]
    key = tuple(sorted(range(1, len(events) + 1), key=lambda number: events[number - 1].start))
    by_camera = [
        {number for number, event in enumerate(events, 1) if camera in excerpt.witnesses(event)}
        for camera in (excerpt.cameras if several else ())
    ]

    def as_seen(numbers: Sequence[int]) -> Hashable:
        return tuple(tuple(number for number in numbers if number in seen) for seen in by_camera)

    # Where it can, every option keeps each camera's own order. If not, each has a twin that does.
    orders = [other for other in permutations(key) if other != key]
    alike = [other for other in orders if as_seen(other) == as_seen(key)]
    return Draft(
        excerpt=excerpt,
        slots={"events": tuple(act for act, _ in chosen)},
        key=key,
        wrong=dict.fromkeys(alike if len(alike) > 2 or not alike else orders, "temporal"),
        allows=lambda offered: min(Counter(map(as_seen, offered)).values()) > 1,
        events=events,
        several_cameras=several,
    )


def _manner(act: Act) -> object:
    """Things tend to leave the picture that they start in before they reach another, so pointing
    at one hints at the time, unless all of a question's events are told in the same manner."""
    return act.thing and (act.thing.camera == act.camera, act.action.split()[0])


def quarter(excerpt: Excerpt, rng: Random) -> Draft | None:
    if not excerpt.named:
        return None
    act, event = rng.choice(excerpt.named)
    length = excerpt.end - excerpt.start
    middle = ((event.start + event.end) / 2 - excerpt.start) / length
    found = part(middle, 4, ((event.end - event.start) / 2 + excerpt.margin) / length)
    if found is None or act.thing:
        return None
    return Draft(
        excerpt=excerpt,
        slots={"anchor": act},
        key=QUARTERS[found],
        refute=any_other("temporal"),
        pool=act.action,
        events=[event],
    )


def action(stretch: Excerpt, rng: Random) -> Draft | None:
    """One camera shows the inside of one event and nothing else."""
    if not stretch.events:
        return None
    footage, event = stretch.footage, rng.choice(stretch.events)
    excerpt = footage.cut(
        event.start, min(event.end, event.start + _ACTION_SECONDS), stretch.cameras
    )
    if excerpt.end - excerpt.start < 1 or not excerpt.cameras or not excerpt.shows(event):
        return None
    key = excerpt.describe(event)
    if not all(other.action == key.action and excerpt.fits(key, other) for other in excerpt.events):
        return None
    return Draft(
        excerpt=excerpt,
        key=key,
        refute=lambda option: None if excerpt.rivals(option) else "existential",
        # Labels and a model's words hold in one scene. A camera's name hints at what it sees.
        pool=footage.scene.id if footage.labels or footage.model_words else excerpt.cameras,
        events=[event],
    )


def repeats(excerpt: Excerpt, rng: Random) -> Draft | None:
    if not excerpt.events:
        return None
    act = excerpt.describe(rng.choice(excerpt.events))
    events = excerpt.matches(act)
    if len(events) not in _REPEATS or not _are_countable(excerpt, act, events):
        return None
    return _count(excerpt, act, events, len(events), _REPEATS)


def occurrences(stretch: Excerpt, rng: Random) -> Draft | None:
    """Count an action across cameras. Mostly, no one camera shows every occurrence."""
    excerpt = rng.choice((stretch, stretch.part(rng)))
    if not excerpt.events:
        return None
    told = excerpt.describe(rng.choice(excerpt.events))
    act = Act(told.subject, told.action)
    events = excerpt.matches(act)
    if len(events) < _OCCURRENCES.start:
        return None
    # A track's coming into view has no duration, and each camera has its own.
    is_passage = all(e.start == e.end and e.actor in excerpt.footage.entities for e in events)
    if is_passage or not _are_countable(excerpt, act, events):
        return None
    total = len({event.occurrence or event.id for event in events})
    seen = Counter(c for event in events for c in event.cameras if c in excerpt.cameras)
    several = bool(seen) and max(seen.values()) < total
    if (
        total not in _OCCURRENCES
        or len(excerpt.cameras) < 2
        or not (several or rng.random() < _RARELY)
    ):
        return None
    return replace(_count(excerpt, act, events, total, _OCCURRENCES), several_cameras=several)


def _are_countable(excerpt: Excerpt, act: Act, events: Sequence[Event]) -> bool:
    """Whether each is plain to see, and any two are known to be one event or known to be two."""
    footage = excerpt.footage

    def is_settled(one: Event, other: Event) -> bool:
        if excerpt.precedes(one, other) and one.end + excerpt.gap < other.start:
            return True
        if one.occurrence and one.occurrence == other.occurrence:
            return True
        # Even cameras that share no ground may look at the two sides of one door.
        is_comparable = footage.scene.global_ids or one.cameras == other.cameras
        return is_comparable and "" != one.actor != other.actor != ""

    return (
        all(map(excerpt.holds, events))
        and statistics.median(e.end - e.start for e in footage.by_action[act.action])
        <= _COUNTED_SECONDS
        and all(excerpt.describe(event).subject == act.subject for event in events)
        and all(is_settled(*pair) for pair in combinations(events, 2))
    )


def _count(excerpt: Excerpt, act: Act, events: Sequence[Event], total: int, counts: range) -> Draft:
    return Draft(
        excerpt=excerpt,
        slots={"act": act},
        key=total,
        wrong={count: "count" for count in counts if count != total},
        cues=lambda count, _: [count],
        events=events,
    )


def summary(stretch: Excerpt, rng: Random) -> Draft | None:
    """A few events, which are all that happens in the footage, told as a short story."""
    excerpt = stretch.part(rng)
    events = [e for e in excerpt.events if excerpt.start <= e.end and e.start <= excerpt.end]
    if not all(map(excerpt.shows, events)):
        return None
    told: dict[Act, list[Event]] = {}
    for event in events:
        told.setdefault(excerpt.describe(event), []).append(event)
    if not 2 <= len(told) <= _SUMMARY_ENTRIES:
        return None
    footage, firsts = excerpt.footage, [own[0] for own in told.values()]
    if footage.several and frozenset.intersection(*map(excerpt.witnesses, events)):
        return None
    if not footage.scene.countable and len(told) < len(events):
        return None
    meanwhile = False, *(later.start < earlier.end for earlier, later in pairwise(firsts))
    key = Account(tuple((act, len(own)) for act, own in told.items()), meanwhile)
    if len(words(key).split()) > _SUMMARY_WORDS:
        return None
    return Draft(
        excerpt=excerpt, key=key, unrivalled=True, events=events, several_cameras=footage.several
    )
