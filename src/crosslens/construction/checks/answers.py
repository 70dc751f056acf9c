"""What a check finds out about a question's answers."""

from collections.abc import Callable
from typing import Any, NamedTuple

from crosslens.construction.claims import (
    Act,
    Value,
)
from crosslens.construction.evidence import Evidence, demand
from crosslens.construction.graph import Event


class AnswerTest(NamedTuple):
    truth: Callable[[Any], bool | None]
    """Whether an answer is true. None if the margins leave it in doubt."""
    alone: Callable[[Any, list[Any]], bool] = lambda key, wrong: True
    """Whether one camera's annotations are enough to tell the key from the wrong answers."""


def only(answer: Value | None, alone: bool = True) -> AnswerTest:
    demand(answer is not None, "the graph leaves its answer in doubt")
    return AnswerTest(lambda option: option == answer, lambda key, wrong: alone)


def judge_by_time(
    shown: Evidence,
    anchors: list[Event],
    true: Callable[[Event], bool],
    false: Callable[[Event], bool],
) -> AnswerTest:
    """Judge options that are events. One is true if any event that it fits is at a true time."""

    def truth(act: Act) -> bool | None:
        events = shown.events(act)
        demand(not act.nth, "'first' or 'last' in an option hints at the key")
        is_there = any(shown.inside(event) and shown.names(act, event) for event in events)
        demand(is_there or not shown.is_budgeted, f"the option {act.action!r} does not happen")
        shown.rely_on(event for event in events if shown.reaches(event))
        if any(true(e) and shown.inside(e) and shown.names(act, e) for e in events):
            return True
        return False if all(map(false, events)) else None

    def alone(key: Act, wrong: list[Act]) -> bool:
        seeing = {camera for anchor in anchors for camera in shown.seeing(anchor)}
        sees_key = any(seeing & shown.seeing(event) for event in shown.events(key) if true(event))
        return not seeing or sees_key or all(act.camera in seeing for act in wrong)

    return AnswerTest(truth, alone)
