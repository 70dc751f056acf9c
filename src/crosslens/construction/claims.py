"""What a question says, as data, and the one way that it is put into words.

A claim holds only what a reader of the question is told, never an id. So text that equals a
claim's wording means that claim, and checking the claim checks the text.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Literal

from crosslens.core import Wording
from crosslens.core.files import read_templates

DIRECTIONS = ("in front of", "to the left of", "behind", "to the right of")
CELLS = (
    ("top left", "top centre", "top right"),
    ("middle left", "centre", "middle right"),
    ("bottom left", "bottom centre", "bottom right"),
)
SIDES = (
    ("further left, and further from the camera", "further left, and nearer to the camera"),
    ("further right, and further from the camera", "further right, and nearer to the camera"),
)
QUARTERS = ("the first quarter", "the second quarter", "the third quarter", "the last quarter")
PASSAGES = ("enter the views of", "leave the views of")


@dataclass(frozen=True, slots=True)
class Thing:
    """A description of an entity: its label, or its category and where it is at the start."""

    name: str
    camera: str = ""
    point: tuple[int, int] | None = None
    """Percent from the left and from the top. Without it, it is the camera's only one."""


@dataclass(frozen=True, slots=True)
class Act:
    """A description of an event."""

    subject: str
    action: str
    camera: str = ""
    nth: Literal["", "first", "last"] = ""
    thing: Thing | None = None
    """Which of the many that `subject` would fit. It is told in place of the subject."""


@dataclass(frozen=True, slots=True)
class Band:
    """A range of distances, in metres."""

    least: int
    below: int | None


@dataclass(frozen=True, slots=True)
class Account:
    """A summary's reference: descriptions in order, each with how often it applies."""

    entries: tuple[tuple[Act, int], ...]
    meanwhile: tuple[bool, ...] | None = None
    """For a story, whether each entry begins before the last has ended. A list has none."""


Value = Act | Thing | Band | Account | int | str | tuple[Act, ...] | tuple[int | str, ...]


@dataclass(frozen=True, slots=True, kw_only=True)
class Claim:
    form: str
    """`family.form`, which names its wording."""
    start: float
    end: float
    """The part of the scene that is shown."""
    only_camera: str = ""
    """The camera that is shown, if there is just one."""
    cameras: tuple[str, ...] = ()
    """All that are shown. A claim from 0.1.0 lists none, and shows them all or `only_camera`."""
    slots: Mapping[str, Value]
    answers: tuple[Value, ...]
    """The options in order, or the one answer of a question that has none."""

    def shows(self, camera: str) -> bool:
        return camera in self.cameras if self.cameras else self.only_camera in ("", camera)

    def question(self) -> str:
        name, wording = f"{self.form}_open", _wording(is_current=bool(self.cameras))
        if len(self.answers) > 1 or name not in wording.templates:
            name = self.form
        return wording.text(name, **{slot: words(value) for slot, value in self.slots.items()})

    def answer_texts(self) -> list[str]:
        return [_as_answer(answer) for answer in self.answers]

    def parts(self) -> Iterator[Value]:
        """Yield every description in its slots and answers, however deeply it is held."""
        return _flatten((*self.slots.values(), *self.answers))


def _flatten(values: Iterable[Value]) -> Iterator[Value]:
    for value in values:
        yield value
        match value:
            case Account(entries):
                yield from _flatten(act for act, _ in entries)
            case Act(thing=Thing() as thing):
                yield thing
            case tuple():
                yield from _flatten(value)


def words(value: Value) -> str:
    match value:
        case Act(subject, action, camera, nth, thing):
            subject = words(thing) if thing else subject
            parts = subject, action, camera and f"in {camera}", nth and f"for the {nth} time"
            return " ".join(part for part in parts if part)
        case Thing(name, "", _):
            return name
        case Thing(name, camera, None):
            return f"the only {name} that {camera} shows at the start"
        case Thing(name, camera, (across, down)):
            place = f"{across}% from the left and {down}% from the top"
            return f"the {name} that {camera} shows at the start ({place})"
        case Band(0, below):
            return f"under {below} m"
        case Band(least, below):
            return f"over {least} m" if below is None else f"{least} to {below} m"
        case Account(entries, tuple() as meanwhile):
            return _story(entries, meanwhile)
        case Account(entries):
            return " ".join(
                f"{_as_answer(act)}{f' ({times} times)' if times > 1 else ''}."
                for act, times in entries
            )
        case tuple():
            return _sequence(value)
    return str(value)


def plural(noun: str) -> str:
    if noun.endswith("person"):
        return noun.removesuffix("person") + "people"
    if noun.endswith("y") and noun[-2:-1] not in "aeiou":
        return noun[:-1] + "ies"
    return noun + ("es" if noun.endswith(("s", "x", "ch", "sh")) else "s")


def indefinite(noun: str) -> str:
    return f"an {noun}" if noun.startswith(tuple("aeiou")) else f"a {noun}"


def _story(entries: Sequence[tuple[Act, int]], meanwhile: Sequence[bool]) -> str:
    """Each entry gets a sentence, but those that happen meanwhile share one."""
    sentences: list[tuple[str, list[str]]] = []
    for at, ((act, times), is_meanwhile) in enumerate(zip(entries, meanwhile, strict=False)):
        is_there = at and act.camera and act.camera == entries[at - 1][0].camera
        clause = f"{words(replace(act, camera=''))} there" if is_there else words(act)
        clause += {1: "", 2: " (twice in all)"}.get(times, f" ({times} times in all)")
        later = "Finally, " if at == len(entries) - 1 > 1 else ("Next, ", "Then ")[at % 2]
        if not (is_meanwhile and meanwhile[at - 1]):
            sentences.append(("Meanwhile, " if is_meanwhile else later if at else "First, ", []))
        sentences[-1][1].append(clause)
    return " ".join(
        f"{opening}{', '.join(clauses[:-1])}{' and ' * (len(clauses) > 1)}{clauses[-1]}."
        for opening, clauses in sentences
    )


def _sequence(items: Sequence[Act | int | str]) -> str:
    if all(isinstance(item, Act) for item in items):
        return " ".join(f"({n}) {_as_answer(act)}." for n, act in enumerate(items, 1))
    return ", then ".join(f"({item})" if isinstance(item, int) else words(item) for item in items)


def _as_answer(value: Value) -> str:
    text = words(value)
    if value in DIRECTIONS:
        return f"{text} it"
    return text[:1].upper() + text[1:] if isinstance(value, Act) else text


@cache
def _wording(is_current: bool) -> Wording:
    """A question that 0.1.0 generated is held to the words that 0.1.0 gave it."""
    templates = read_templates(Path(__file__).with_name("questions.toml"))
    earlier = {} if is_current else read_templates(Path(__file__).with_name("questions-0.1.0.toml"))
    return Wording(templates | earlier)
