"""A running count of everything that a guesser could go by, to keep it at chance.

A cue is anything that can be said of an option without working the question out. Of the options
that have a cue, one in four should be the key. The few cues that a form names, such as an event's
place in time among the options, are each held to that. The cues in the words are too many, so they
are summed into a guess, and the key has to be its first choice as often as its second or its last.
"""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Iterator, Sequence
from itertools import combinations, product
from random import Random
from typing import NamedTuple

from crosslens.construction.claims import Act, Thing, Value, words
from crosslens.construction.families.draft import Draft, rank

_MOST_LEAD = 2
"""How many more times the guess may give the key one place than its share."""
_DOUBT = 4
"""The guess takes a cue as if it had come up this many more times, and told nothing."""


class Posed(NamedTuple):
    """A draft with its false answers. Those of an open question are never shown."""

    draft: Draft
    wrong: tuple[Value, ...]


class CueTally:
    def __init__(self, rng: Random) -> None:
        self._rng = rng
        self._excess: dict[Hashable, float] = defaultdict(float)
        """How many more keys each cue has had than its share."""
        self._seen = Counter[Hashable]()
        self._ranks = Counter[tuple[int, int]]()
        """Among so many options, how often the guess has put the key first, second and so on."""

    def admit(self, draft: Draft, choices: Iterable[tuple[Value, ...]]) -> Posed | None:
        """Count and return a question with one of these sets of false answers, if any is fair."""
        fair = []
        for wrong in choices:
            options = draft.key, *wrong
            named = [list(dict.fromkeys(draft.cues(option, options))) for option in options]
            if all(map(self._is_within_luck, _weigh(named).items())):
                worded = [list(dict.fromkeys(_word_cues(draft, o, options))) for o in options]
                cues = [one + other for one, other in zip(named, worded, strict=True)]
                size, place = len(options), self._guess(cues)
                usual = sum(self._ranks[size, n] for n in range(size)) / size
                lead = self._ranks[size, place] - usual
                fair.append((lead, place, wrong, cues))
        if not fair:
            return None
        lead, place, wrong, cues = min(fair, key=lambda found: found[0])
        if lead >= _MOST_LEAD:
            return None
        self._ranks[len(cues), place] += 1
        for cue, change in _weigh(cues).items():
            self._excess[cue] += change
            self._seen[cue] += 1
        return Posed(draft, wrong)

    def _is_within_luck(self, change: tuple[Hashable, float]) -> bool:
        cue, by = change
        # With equal room, two answers could both be owed the next key, and then none is fair.
        return -1.5 <= (self._excess[cue] + by) / _luck(self._seen[cue]) <= 1

    def _guess(self, cues: Sequence[Sequence[Hashable]]) -> int:
        """Return how many options the guess prefers to the key, which is the first."""
        scores = [
            (
                round(sum(self._excess[c] / (self._seen[c] + _DOUBT) for c in own), 9),
                self._rng.random(),
            )
            for own in cues
        ]
        return sum(score > scores[0] for score in scores)


def _luck(trials: int) -> float:
    """Return how far a count may stray: about one standard deviation of fair draws."""
    return 1.5 + 0.3 * math.sqrt(trials)


def _weigh(cues: Sequence[Sequence[Hashable]]) -> dict[Hashable, float]:
    """Return what a question adds to the excess of each of its options' cues. The key is first."""
    changes: dict[Hashable, float] = defaultdict(float)
    for at, own in enumerate(cues):
        for cue in own:
            changes[cue] += (at == 0) - 1 / len(cues)
    return changes


def _word_cues(draft: Draft, option: Value, options: Sequence[Value]) -> Iterator[Hashable]:
    if isinstance(option, tuple):
        yield from _order_cues(option, draft.slots.get("events"))
        return
    excerpt = draft.excerpt
    context: list[Hashable] = [None, excerpt.octave]
    context += excerpt.cameras if len(excerpt.cameras) < len(excerpt.footage.cameras) else ()
    context += ((slot, trait) for slot, value in draft.slots.items() for trait in _traits(value))
    for trait in _traits(option):
        yield from ((known, trait) for known in context)
    if isinstance(option, Act):
        asked = _words(" ".join(map(words, draft.slots.values())))
        others = [other for other in options if isinstance(other, Act)]
        yield "echo", rank(option, {other: len(asked & _words(words(other))) for other in others})
        yield "length", rank(option, {other: len(words(other)) for other in others})
        yield "same camera", sum(other.camera == option.camera for other in others)
        yield "same action", sum(other.action == option.action for other in others)


def _order_cues(order: Sequence[object], events: Value | None) -> Iterator[Hashable]:
    yield tuple(order)
    if isinstance(events, tuple):
        told = (list(_traits(events[int(str(number)) - 1])) for number in order)
        for earlier, later in combinations(told, 2):
            yield from product([None, *earlier], [None, *later])


def _traits(value: Value) -> Iterable[Hashable]:
    match value:
        case Act(subject, action, camera, nth, _):
            return filter(None, (subject, action, camera and ("in", camera), nth))
        case Thing(name, camera, point):
            place = [("across", point[0] // 25), ("down", point[1] // 25)] if point else []
            return name, ("at", camera), *place
    return [value]


def _words(text: str) -> set[str]:
    return set(re.findall(r"\w+", text.casefold()))
