"""Checks of the questions about where things stand and events take place."""

import math
from typing import Any

from crosslens.construction.checks.answers import AnswerTest, judge_by_time, only
from crosslens.construction.claims import (
    DIRECTIONS,
    SIDES,
    Act,
    Band,
    Thing,
)
from crosslens.construction.evidence import Evidence, demand
from crosslens.construction.graph import Entity


def _pair(shown: Evidence, layout: str, subject: Thing, reference: Thing) -> tuple[Entity, Entity]:
    demand(layout.strip() == shown.scene.layout, "it misdescribes the cameras")
    return shown.follow(subject), shown.follow(reference)


def _together(shown: Evidence, pair: tuple[Entity, Entity], time: float) -> bool:
    return bool(shown.showing(pair[0], time) & shown.showing(pair[1], time))


def direction(shown: Evidence, _: object, **things: Any) -> AnswerTest:
    pair = _pair(shown, **things)
    return only(shown.direction(*pair, shown.start), _together(shown, pair, shown.start))


def direction_at_event(shown: Evidence, _: object, anchor: Act, **things: Any) -> AnswerTest:
    pair, time = _pair(shown, **things), shown.event(anchor).start
    return only(shown.direction(*pair, time), _together(shown, pair, time))


def event_at_direction(shown: Evidence, _: object, direction: str, **things: Any) -> AnswerTest:
    pair, others = _pair(shown, **things), set(DIRECTIONS) - {direction}
    truth, _ = judge_by_time(
        shown,
        [],
        lambda event: shown.direction(*pair, event.start) == direction,
        lambda event: shown.direction(*pair, event.start) in others,
    )
    return AnswerTest(truth, lambda key, wrong: _together(shown, pair, shown.event(key).start))


def distance(shown: Evidence, _: object, **things: Any) -> AnswerTest:
    pair = _pair(shown, **things)
    metres = math.hypot(*shown.offset(*pair, shown.start) or (math.nan,))

    def truth(band: Band) -> bool | None:
        verdicts = {
            band.least <= m < (band.below or math.inf) for m in (0.95 * metres, 1.05 * metres)
        }
        return verdicts.pop() if len(verdicts) == 1 else None

    return AnswerTest(truth, lambda key, wrong: _together(shown, pair, shown.start))


def places(shown: Evidence, _: object, anchor: Act, other: Act) -> AnswerTest:
    here, there = (shown.event(act, whole=False).place for act in (anchor, other))
    demand(here and there, "an event has no place")
    assert here and there
    metres, doubt = math.dist(here[:2], there[:2]), here[2] + there[2]
    least, most = max(0.9 * metres - doubt, 0), 1.1 * metres + doubt

    def truth(band: Band) -> bool | None:
        if band.least <= least and most < (band.below or math.inf):
            return True
        return False if most < band.least or (band.below or math.inf) <= least else None

    return AnswerTest(truth)


def side(shown: Evidence, _: object, anchor: Act, other: Act) -> AnswerTest:
    first, second = (shown.event(act, whole=False) for act in (anchor, other))
    demand(anchor.camera and anchor.camera == other.camera, "they are not seen from one camera")
    is_level, answers = first.place and second.place, set()
    for here in shown.boxes(first, anchor.camera):
        for there in shown.boxes(second, anchor.camera):
            right, lower = (there[0] + there[2] - here[0] - here[2]) / 2, there[3] - here[3]
            taller = (there[3] - there[1]) - (here[3] - here[1])
            is_plain = abs(right) > 0.04 and abs(lower) > 0.02
            is_plain &= bool(is_level or (first.subject == second.subject and lower * taller > 0))
            answers.add(SIDES[right > 0][lower > 0] if is_plain else None)
    return only(answers.pop() if len(answers) == 1 else None)
