"""What a leaderboard's files may hold. Strangers write them, so an unknown key is refused."""

import re
from collections.abc import Sequence
from dataclasses import replace
from datetime import date
from typing import Annotated, Literal, Self
from urllib.parse import urlsplit

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, model_validator

from crosslens.core import Generation, Protocol, Question, Reply, digest

SLUG = re.compile(r"[A-Za-z0-9][A-Za-z0-9._+-]{0,99}")

_COSINES = ("coarse", "precision", "recall")


def _line(text: str) -> str:
    line = " ".join(text.split())
    if not 0 < len(line) <= 200 or re.search(r"[\x00-\x1f\x7f-\x9f]", line):
        raise ValueError("It must be one line of 1 to 200 characters, with no control codes.")
    return line


def _link(text: str) -> str:
    parts = urlsplit(text)
    if not re.fullmatch(r"https?://\S+", text) or not parts.hostname or parts.username:
        raise ValueError("It must be a public address that starts with https:// or http://.")
    return text


def _day(text: str) -> str:
    if not re.fullmatch(r"\d{4}-\d\d-\d\d", text):
        raise ValueError("It must be a date, written YYYY-MM-DD.")
    return date.fromisoformat(text).isoformat()


Line = Annotated[str, AfterValidator(_line)]
Link = Annotated[str, AfterValidator(_link)]
Day = Annotated[str, AfterValidator(_day)]
Number = Annotated[float, Field(strict=True, allow_inf_nan=False)]


class _Record(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)


class RegistryEntry(_Record):
    """A model in the registry."""

    display: Line
    params: Line
    params_b: Annotated[Number, Field(gt=0)] | None = None
    added: Day | None = None
    raw_outputs_url: Link | None = None
    hf_url: Link | None = None


class Registry(_Record):
    schema_version: Literal[1] = 1
    comment: str | None = Field(default=None, alias="_comment")
    title: Line | None = None
    about: Line | None = None
    """With `title`, the page's heading, if not the benchmark's own."""
    models: dict[str, RegistryEntry]


class QuestionSet(_Record):
    """The questions that every row has answered."""

    format: Literal[1] = 1
    benchmark: str
    settings: dict[str, str]
    digest: str
    """Of their wording and keys. Unlike a run's, it does not depend on the videos' names."""
    ids: list[str]
    faulty: list[str] = []
    """Those that the benchmark's files do not let anyone ask. They count 0 in every row."""

    @classmethod
    def of(cls, benchmark: str, protocol: Protocol, questions: Sequence[Question]) -> Self:
        ordered = sorted(questions, key=lambda question: question.id)
        content = [(q.id, q.task, q.kind, q.text, q.options, q.answer, q.rubric) for q in ordered]
        return cls(
            benchmark=benchmark,
            settings=dict(protocol.settings),
            digest=digest(content),
            ids=[question.id for question in ordered],
            faulty=[question.id for question in ordered if question.fault],
        )


class StatedScore(_Record):
    value: Number
    low: Number
    high: Number
    n: Annotated[int, Field(gt=0)]
    authors_rule: Number


class Submission(_Record):
    """What `add` keeps of a run's summary."""

    format: Literal[1] = 1
    benchmark: str
    questions: str
    """`QuestionSet.digest`."""
    protocol: Protocol
    asked: Generation | None = None
    """The settings that were asked for. Without them, as from 0.1.0, `protocol` holds those, and
    not what was sent."""
    counts: dict[str, Annotated[int, Field(ge=0)]]
    scores: dict[str, StatedScore]

    @property
    def asked_protocol(self) -> Protocol:
        return replace(self.protocol, generation=self.asked or self.protocol.generation, varied={})

    @model_validator(mode="after")
    def _is_whole_and_in_range(self) -> Self:
        if self.protocol.is_subset or self.counts.get("unjudged") or self.counts.get("unasked"):
            raise ValueError("It is of a subset or an incomplete run.")
        if sum(self.counts.values()) != 2 * self.counts.get("total", -1):
            raise ValueError("Its counts do not add up to their total.")
        for name, score in self.scores.items():
            floor = -1 if name.rpartition("/")[2] in _COSINES else 0
            if not all(floor <= value <= 1 for value in (score.value, score.authors_rule)):
                raise ValueError(f"The score {name!r} is outside the range from {floor} to 1.")
            if not score.low <= score.value <= score.high:
                raise ValueError(f"The score {name!r} is outside its own interval.")
        return self


class Replies(_Record):
    """A submission's raw replies by question id, from which it can be scored again."""

    format: Literal[1] = 1
    replies: dict[str, Reply]
