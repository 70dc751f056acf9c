"""What a benchmark says about itself. The engine owns the loop, the frames and the files."""

import inspect
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, ClassVar, Literal

from crosslens.core import (
    MAIN,
    Credit,
    Footage,
    Grade,
    InputError,
    Metric,
    Prompt,
    Protocol,
    Question,
    Render,
    Reply,
    Score,
    Verdict,
    Wording,
)
from crosslens.core.files import parse_as, read_rows, read_templates, read_toml
from crosslens.core.messages import Finish
from crosslens.core.values import id_text
from crosslens.media.samplers import Timelines, share_budget
from crosslens.scoring.credit import FREE_TEXT, answer_in, credit_for, mean_credits
from crosslens.scoring.judges import Case

_ENDS: Mapping[str, Finish] = {"truncated": "length", "refused": "refused"}


@dataclass(frozen=True, slots=True, kw_only=True)
class Card:
    """The facts that `crosslens list` shows."""

    title: str
    about: str
    tasks: tuple[str, ...] = ()
    """Empty where the data names them."""
    main_score: str = "overall"
    """The name of the metric that models are ranked by."""
    licence: str = ""
    citation: str = ""
    settings: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    """The values that each of its own settings can take; none listed allows any. Their defaults
    go in `Benchmark.defaults`, and `load` finds the chosen ones in `protocol.settings`."""
    frames_per: Literal["question", "video"] = "question"
    """What `--frames` is the budget of."""
    judge_hint: str = ""
    """What to pass when its free-text answers are unjudged, if it has judges of its own."""
    training: Mapping[str, str] = field(default_factory=dict)
    """The settings that load its training questions, if it publishes any."""
    is_own: bool = False
    """Whether its questions are the user's own, and so differ from one `--data` to the next."""
    error_kinds: str = "mmsi"
    """The published list of kinds that `crosslens errors` chooses from."""
    ranking: Literal["score", "borda"] = "score"
    """How its leaderboard is ordered: by the main score, or by a Borda count over judges."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Download:
    """What `crosslens fetch` takes from a data set on the Hugging Face Hub."""

    repository: str | None
    revision: str | None = None
    question_files: tuple[str, ...] = ()
    """Glob patterns, fetched first."""
    media_files: Callable[[Path, Sequence[Question]], Iterable[str]] = lambda data, questions: ()
    """The paths, folders (ending in /) or zip archives that hold the chosen questions' media.

    Of an archive's media, only what those questions show is taken."""
    by_hand: str = ""
    """What is gated or has to be obtained elsewhere."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Published:
    """A row of someone else's table. Scores are in percent, under our metrics' names."""

    model: str
    scores: Mapping[str, float]
    source: str
    kind: str = "model"
    """`model` or `human`."""
    note: str = ""
    settings: Mapping[str, str] = field(default_factory=dict)
    questions: int | None = None
    """How many it is over, where that is known."""
    protocol: Mapping[str, Any] = field(default_factory=dict)
    """The options of `run` that ask as its model was asked, beyond the benchmark's defaults. If
    empty, that is not known. `frames` may be a range, such as [4, 8]."""
    judges: tuple[str, ...] = ()
    caveats: tuple[str, ...] = ()
    """How it was measured in ways that no option repeats."""


@dataclass(frozen=True, slots=True)
class Result:
    """Everything known about one question of a run."""

    question: Question
    reply: Reply | None
    score: Score
    verdicts: Mapping[str, Verdict] = field(default_factory=dict)
    """By judge."""


class Benchmark(ABC):
    """Subclass it, and name the class in the entry point group `crosslens.benchmarks`.

    Only `load` and `prompt` have to be written. An instance never changes.
    """

    name: str = ""
    """What runs call it. `find_benchmark` sets it."""
    declaration: Mapping[str, Any] | None = None
    """The content of the user's `benchmark.toml` that it was made from. Its runs store this."""
    card: Card
    defaults: Protocol = Protocol(frames=32, max_side=640)
    """The protocol of a run that gives no options."""
    cuts_clips: bool = False
    """Whether a view's spans are a clip that is timed from 0, and not by its video."""
    templates: ClassVar[Path | None] = None
    """A TOML file of its prompt templates."""
    download: Download | None = None

    @abstractmethod
    def load(self, data: Path, protocol: Protocol) -> list[Question]:
        """Read the questions of `protocol.tasks`, or of all tasks, without opening any media.

        Others may be returned too; the engine selects. Bad files raise `InputError`.
        """

    def for_data(self, data: Path) -> "Benchmark":
        """Return the benchmark with any defaults that the data's own folder declares."""
        return self

    def settled(self, data: Path, protocol: Protocol) -> Protocol:
        """Return the protocol with any setting that the files decide, such as their split."""
        return protocol

    def wording(self, data: Path) -> Wording:
        """Return its prompt templates, which by default are those in the file `templates`."""
        package = type(self).__module__.partition(".")[0]
        return Wording(read_templates(self.templates) if self.templates else {}, package)

    def side_files(self, question: Question) -> Iterable[Path]:
        """Return the other files that `prompt` reads, so that missing ones are told up front."""
        return ()

    def render(self, protocol: Protocol) -> Render:
        """Return how its frames are resized and encoded."""
        return Render(protocol.max_side, protocol.max_pixels)

    def sample(
        self, question: Question, view: int, timelines: Timelines, budget: int | None
    ) -> Sequence[int]:
        """Return the frames of `question.views[view]` that uniform sampling shows.

        The other samplers pick as many. Looking up only this view's timeline lets a video be
        decoded before those that it is asked about with have been opened.
        """
        return share_budget(question, view, timelines, budget)

    @abstractmethod
    def prompt(self, question: Question, footage: Footage, wording: Wording) -> Prompt:
        """Lay out one request. `footage` may lack some or all views, or hold grids instead."""

    def ideal_reply(self, question: Question) -> str:
        """Return the key as `prompt` asks a model to write it. Fine-tuning teaches this."""
        key = question.answer
        if isinstance(key, list):
            numbers = [str(number).removesuffix(".0") for number in key]
            return ("->" if question.kind == "order" else ", ").join(numbers)
        return ", ".join(str(key)) if question.kind == "multi" else str(key)

    def case(self, question: Question, reply: str, wording: Wording) -> Case | None:
        """Return what a judge has to decide about a free-text reply, if anything."""
        return None

    def authors_rule(self, question: Question, reply: str) -> float | None:
        """Return the credit that the authors' own code gives the raw reply, if they have a rule.

        `grade` does not ask this of free text, whose verdicts hold both credits.
        """
        return None

    def grade(self, question: Question, reply: str, verdicts: Sequence[Verdict]) -> Grade:
        """Grade a reply against its key. `verdicts` is empty until every judge has decided.

        To add a measure, add its `Credit` to those of `super().grade(...)`, and name it in
        `metrics`.
        """
        answer = answer_in(question, reply)
        if question.kind in FREE_TEXT:
            return Grade(answer, mean_credits(verdicts))
        value = credit_for(question, answer)
        strict = self.authors_rule(question, reply)
        return Grade(answer, {MAIN: Credit(value, value if strict is None else strict)})

    def metrics(self, questions: Sequence[Question]) -> list[Metric]:
        """Return the scores to report, in the order shown."""
        return [*pooled_by(lambda question: question.task, questions), pooled("overall", questions)]

    def main_score(self, sizes: Mapping[str, int]) -> str:
        """Return the card's or, if that is not among these scores, the one over most questions."""
        main = self.card.main_score
        return main if main in sizes or not sizes else max(sizes, key=sizes.__getitem__)

    def published(self) -> list[Published]:
        """Return the rows of `published.toml` beside the benchmark's module, if there is one."""
        path = Path(inspect.getfile(type(self))).with_name("published.toml")
        return parse_published(read_toml(path), path) if path.is_file() else []

    def read_replies(self, path: Path, questions: Sequence[Question]) -> dict[str, Reply]:
        """Read the authors' result files into replies by id; by default, rows of `id, reply`."""
        rows = read_rows(path, ["status"], ("id", "reply"))
        replies: dict[str, Reply] = {}
        for row in rows:
            if (id := row.read("id", id_text)) in replies:
                raise row.error("id", f"{id!r} has a reply already. Keep one.")
            text, status = row.get("reply"), str(row.get("status"))  # as `export` writes it
            if text is not None or status not in ("failed", "unasked"):
                replies[id] = Reply("" if text is None else str(text), _ENDS.get(status, "stop"))
        return replies

    def write_results(
        self, path: Path, results: Sequence[Result], model: str, protocol: Protocol, data: Path
    ) -> list[Path]:
        """Write the authors' result files to `path`, and return them."""
        raise InputError(f"{self.card.title} has no result files of its own. Use --format csv.")


def parse_published(table: Mapping[str, Any], where: object) -> list[Published]:
    """Return a table's `rows`. Its other keys hold for every row that does not set them."""
    shared = {key: value for key, value in table.items() if key != "rows"}
    rows = parse_as(list[dict[str, Any]], table.get("rows"), f"{where}, rows")
    found = [parse_as(Published, shared | row, where) for row in rows]
    return [replace(row, protocol={**shared.get("protocol", {}), **row.protocol}) for row in found]


def pooled(name: str, questions: Iterable[Question], measure: str = MAIN) -> Metric:
    """Return one score over all of `questions`."""
    return Metric(name, (tuple(question.id for question in questions),), measure)


def pooled_by(
    label: Callable[[Question], str | None], questions: Iterable[Question], measure: str = MAIN
) -> list[Metric]:
    """Return one score for each label, as they first appear. None leaves a question out."""
    members: dict[str, list[Question]] = {}
    for question in questions:
        if (name := label(question)) is not None:
            members.setdefault(name, []).append(question)
    return [pooled(name, group, measure) for name, group in members.items()]


def mean_of(name: str, metrics: Iterable[Metric]) -> Metric:
    """Return the unweighted mean of pooled scores."""
    return Metric(name, tuple(part for metric in metrics for part in metric.parts))
