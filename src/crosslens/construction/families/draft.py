"""A question before it has options."""

from collections.abc import Callable, Collection, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from random import Random
from typing import Any, Literal

from crosslens.construction.claims import Value
from crosslens.construction.excerpts import Excerpt
from crosslens.construction.graph import Entity, Event
from crosslens.core.moments import Moment

Distractor = Literal["temporal", "spatial", "existential", "camera", "count"]


@dataclass(slots=True, kw_only=True)
class Draft:
    excerpt: Excerpt
    slots: Mapping[str, Value] = field(default_factory=dict)
    key: Value
    refute: Callable[[Any], Distractor | None] = lambda _: None
    """Why another draft's key is false here, or None if it cannot be shown to be."""
    wrong: Mapping[Value, Distractor] | None = None
    """Its own false answers, where they have to be there to see. Then it borrows no keys."""
    allows: Callable[[Sequence[Any]], bool] = lambda options: True
    """Whether these may be its options. It must not depend on which of them is the key."""
    cues: Callable[[Any, Sequence[Any]], Iterable[Hashable]] = lambda option, options: ()
    """What a guesser could notice about an option among the others, besides its words."""
    pool: Hashable = ()
    """Only drafts of one pool lend each other their keys. Whatever in the question could hint at
    the answer belongs in it: being the same for every key of a set, it then hints at none."""
    unrivalled: bool = False
    """A summary has no other answers to be balanced against."""
    shows_options: bool = False
    """Whether its options are cameras, and just those are shown."""
    events: Sequence[Event] = ()
    entities: Sequence[Entity] = ()
    moments: Callable[[Any], Iterable[Moment]] = lambda option: ()
    """What has to be seen to judge an option, besides the events and things that are named."""
    several_cameras: bool = False
    """Whether no one camera's annotations give the answer."""

    @property
    def facts(self) -> list[Event | Entity]:
        return [*self.events, *self.entities]

    def why_false(self, answer: Value) -> Distractor | None:
        return self.refute(answer) if self.wrong is None else self.wrong.get(answer)


Form = Callable[[Excerpt, Random], Draft | None]
"""One try at a question in a stretch of a scene. Most tries fail, so it gives up early."""


def among(others: Collection[Value], why: Distractor) -> Callable[[Any], Distractor | None]:
    return lambda option: why if option in others else None


def any_other(why: Distractor) -> Callable[[Any], Distractor | None]:
    """For answers that exclude each other by their nature, such as counts."""
    return lambda _: why


def part(share: float, parts: int, margin: float) -> int | None:
    """Which of so many equal parts of 0 to 1 holds `share`, unless it is near their border."""
    low, high = (min(max(int((share + by) * parts), 0), parts - 1) for by in (-margin, margin))
    return low if low == high else None


def rank(option: Any, scores: Mapping[Any, float]) -> tuple[int, int]:
    """Return how many options score below this one, and how many above."""
    own = scores[option]
    return sum(s < own for s in scores.values()), sum(s > own for s in scores.values())
