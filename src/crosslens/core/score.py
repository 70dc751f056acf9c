"""From a reply to a number."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

from crosslens.core.question import Answer

Status = Literal["answered", "unreadable", "truncated", "refused", "failed", "unjudged", "unasked"]
PENDING: tuple[Status, ...] = ("failed", "unjudged", "unasked")
"""The outcomes that may still change, and that leave a run incomplete."""
UNANSWERED: tuple[Status, ...] = ("unreadable", "truncated", "refused")
"""The outcomes of a reply that holds no answer."""

MAIN = "main"
"""The measure that a question is scored by, unless a metric names another."""
_MOST = 1 + 1e-9


@dataclass(frozen=True, slots=True)
class Credit:
    """What a reply earned, read as a careful person would and by the authors' own rule."""

    value: float
    authors_rule: float

    def __post_init__(self) -> None:
        if not (abs(self.value) <= _MOST and abs(self.authors_rule) <= _MOST):
            raise ValueError(f"Full credit is 1, so {self} is out of range.")


_NOTHING = Credit(0.0, 0.0)


def _check_credits(credits: Mapping[str, object]) -> None:
    for measure, credit in credits.items():
        if not isinstance(credit, Credit):
            raise TypeError(
                f"The measure {measure!r} needs a Credit(value, authors_rule), and has {credit!r}."
            )


@dataclass(frozen=True, slots=True)
class Verdict:
    """A judge's decision: credit by measure, and the JSON values behind it."""

    credits: Mapping[str, Credit]
    details: Mapping[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        _check_credits(self.credits)


@dataclass(frozen=True, slots=True)
class Grade:
    """The answer read from a reply, and its credit in each measure that can be told so far."""

    answer: Answer | None
    credits: Mapping[str, Credit]

    def __post_init__(self) -> None:
        _check_credits(self.credits)


@dataclass(frozen=True, slots=True)
class Score:
    """How one question went."""

    status: Status
    answer: Answer | None = None
    credits: Mapping[str, Credit] = field(default_factory=dict)
    reason: str = ""
    """Why it failed or is unjudged."""
    is_faulty: bool = False
    """The benchmark's own row is at fault, so the question fails in every run."""

    def credit(self, measure: str = MAIN) -> Credit:
        return self.credits.get(measure, _NOTHING)

    def is_pending(self, measure: str = MAIN) -> bool:
        """Whether it counts 0 only for want of a reply, a key or a verdict."""
        return self.status in PENDING and measure not in self.credits and not self.is_faulty


@dataclass(frozen=True, slots=True)
class Metric:
    """A reported score: the plain mean, over `parts`, of each part's weighted mean credit.

    A part lists question ids. One part is a pooled score; ten make CrossVid's O.Avg. A metric
    with an empty part is not reported.
    """

    name: str
    parts: tuple[tuple[str, ...], ...]
    measure: str = MAIN
