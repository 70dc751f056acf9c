"""Checks of the questions about when events happen, and how often."""

from collections import Counter
from itertools import combinations, pairwise
from typing import Any

from crosslens.construction.checks.answers import AnswerTest, judge_by_time, only
from crosslens.construction.claims import (
    QUARTERS,
    Account,
    Act,
    Thing,
)
from crosslens.construction.evidence import ROUNDING, Evidence, demand
from crosslens.construction.graph import Event


def _nearest(shown: Evidence, anchor: Act, options: tuple[Act, ...], way: int) -> AnswerTest:
    """Find the option that begins nearest to the anchor, after it (1) or before it (-1)."""
    event = shown.event(anchor)

    def beyond(other: Event) -> bool:
        apart = not shown.overlaps(other, event.start, event.end)
        return apart and way * (other.start - event.start) >= 0 and other is not event

    starts = [way * e.start for act in options for e in shown.events(act) if beyond(e)]
    demand(starts, "no option is true")
    nearest = min(starts)

    def false(other: Event) -> bool:
        behind = event.start - other.start if way == 1 else other.start - event.end
        return behind > shown.margin or way * other.start - nearest > max(shown.margin, 0)

    truth, alone = judge_by_time(
        shown, [event], lambda e: beyond(e) and way * e.start == nearest, false
    )

    def sees_all(key: Act, wrong: list[Act]) -> bool:
        """A wrong option that the anchor's cameras miss could, for all they show, be nearer."""
        seeing = shown.seeing(event)
        shown_events = (filter(shown.reaches, shown.events(act)) for act in wrong)
        is_seen = (any(seeing & shown.seeing(e) for e in own) for own in shown_events)
        return not seeing or all(is_seen)

    return AnswerTest(truth, sees_all if shown.is_budgeted else alone)


def before(shown: Evidence, options: tuple[Act, ...], anchor: Act) -> AnswerTest:
    return _nearest(shown, anchor, options, -1)


def after(shown: Evidence, options: tuple[Act, ...], anchor: Act) -> AnswerTest:
    return _nearest(shown, anchor, options, 1)


def during(shown: Evidence, _: object, anchor: Act) -> AnswerTest:
    event = shown.event(anchor)

    def true(other: Event) -> bool:
        shared = min(event.end, other.end) - max(event.start, other.start)
        return other is not event and shared > max(shown.margin, 0)

    return judge_by_time(
        shown, [event], true, lambda e: not shown.overlaps(e, event.start, event.end)
    )


def between(shown: Evidence, _: object, anchor: Act, until: Act) -> AnswerTest:
    first, last = shown.event(anchor), shown.event(until)
    return judge_by_time(
        shown,
        [first, last],
        lambda e: first.end + shown.margin <= e.start and e.end + shown.margin <= last.start,
        lambda e: not shown.overlaps(e, first.start, last.end),
    )


def order(shown: Evidence, _: object, events: tuple[Act, ...]) -> AnswerTest:
    demand(not any(act.nth for act in events), "'first' or 'last' hints at the order")
    found = dict(enumerate(map(shown.event, events), 1))
    for one, other in combinations(found.values(), 2):
        apart = one.start != other.start and not shown.overlaps(one, other.start, other.end)
        demand(apart, "two of its events are too close to order")
    answer = tuple(sorted(found, key=lambda number: found[number].start))

    def alone(key: tuple[int, ...], wrong: list[tuple[int, ...]]) -> bool:
        seeing = {number: shown.seeing(event) for number, event in found.items()}
        return not all(seeing.values()) or any(
            all(
                [n for n in other if camera in seeing[n]] != [n for n in key if camera in seeing[n]]
                for other in wrong
            )
            for camera in shown.cameras
        )

    return AnswerTest(lambda option: option == answer, alone)


def quarter(shown: Evidence, _: object, anchor: Act) -> AnswerTest:
    event, length = shown.event(anchor), shown.end - shown.start
    ends = event.start - shown.margin, event.end + shown.margin
    first, last = (min(max(int(4 * (time - shown.start) / length), 0), 3) for time in ends)
    return only(QUARTERS[first] if first == last else None)


def action(shown: Evidence, _: object) -> AnswerTest:
    events = [e for e in _in_view(shown) if shown.overlaps(e, shown.start, shown.end)]
    demand(len({event.action for event in events}) == 1, "it does not show one action")
    lasting = [e for e in events if e.clear and e.start < shown.end and shown.start < e.end]

    shown.rely_on(lasting if len(lasting) == 1 else ())

    def truth(act: Act) -> bool | None:
        if not shown.events(act):
            return False
        return any(shown.means(act, e) and shown.names(act, e) for e in lasting) or None

    return AnswerTest(truth)


def count_events(shown: Evidence, _: object, act: Act) -> AnswerTest:
    events = shown.events(act)
    demand(shown.scene.countable, "the tracks are not known to be complete")
    demand(all(map(shown.inside, events)), "one is not plain to see from start to end")
    for one, other in combinations(() if shown.scene.global_ids else events, 2):
        is_joined = one.occurrence and one.occurrence == other.occurrence
        is_apart = not shown.overlaps(one, other.start, other.end)
        is_others = one.cameras == other.cameras and one.actor != other.actor
        demand(is_joined or is_apart or is_others, "one event may have been annotated twice")
    shown.rely_on(events)
    total = len({event.occurrence or event.id for event in events})
    seen = Counter(camera for event in events for camera in event.cameras)
    return only(total, alone=max(seen.values(), default=total) == total)


def _in_view(shown: Evidence) -> list[Event]:
    return [
        e for e in shown.scene.events if not shown.only_camera or shown.only_camera in e.cameras
    ]


def find_next(shown: Evidence, starts: list[tuple[float, Any]]) -> Any:
    """Return the one of these timed things that plainly comes first after the footage."""
    coming = sorted(
        (s for s in starts if s[0] > shown.end - max(shown.margin, ROUNDING)), key=lambda s: s[0]
    )
    demand(coming, "nothing comes next")
    times = [shown.end, *(start for start, _ in coming[:2])]
    demand(all(b - a > shown.margin for a, b in pairwise(times)), "what comes next is in doubt")
    return coming[0][1]


def next_action(shown: Evidence, _: object) -> AnswerTest:
    """Only 0.1.0 generated this form, whose key a viewer could only guess."""
    event = find_next(shown, [(event.start, event) for event in _in_view(shown)])
    return AnswerTest(lambda act: shown.means(act, event) and (shown.names(act, event) or None))


def next_by_actor(shown: Evidence, _: object, thing: Thing) -> AnswerTest:
    actor = shown.follow(thing).id
    return only(
        find_next(shown, [(e.start, e.action) for e in shown.scene.events if e.actor == actor])
    )


def summary(shown: Evidence, _: object) -> AnswerTest:
    events = [e for e in shown.scene.events if shown.reaches(e)]
    if not shown.is_budgeted:  # Version 0.1.0 left out the events that are hard to see.
        events = [e for e in events if e.clear and shown.start < e.end and e.start < shown.end]
    shown.rely_on(events)

    def truth(account: Account) -> bool:
        left, firsts = events, []
        for act, times in account.entries:
            own = [
                e for e in left if shown.means(act, e, anywhere=True) and _told_as(shown, act, e)
            ]
            if len(own) != times or not own:
                return False
            firsts.append(min(own, key=lambda event: event.start))
            left = [event for event in left if event not in own]
        meanwhile = False, *(later.start < earlier.end for earlier, later in pairwise(firsts))
        is_ordered = all(earlier.start <= later.start for earlier, later in pairwise(firsts))
        return not left and is_ordered and account.meanwhile in (None, meanwhile)

    seeing = [shown.seeing(event) for event in events]
    return AnswerTest(truth, lambda *_: not all(seeing) or bool(set.intersection(*seeing)))


def _told_as(shown: Evidence, act: Act, event: Event) -> bool:
    labels = list(shown.labels.values())
    label = shown.labels.get(event.actor, "")
    subject = label if labels.count(label) == 1 else event.subject
    return act.subject == subject and act.camera in ("", *event.cameras[:1]) and not act.nth
