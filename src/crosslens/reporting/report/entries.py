"""One run as the report shows it, and how each of its questions went."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal, get_args

from crosslens.analysis.comparison import Shown
from crosslens.analysis.error_labels import ErrorAnalysis, read_error_labels
from crosslens.benchmarks import Result
from crosslens.core import Metric, Question
from crosslens.core.protocol import IMPORTED
from crosslens.reporting.private import label
from crosslens.reporting.protocols import describe_protocol
from crosslens.runs import Attempt, Estimate, Run, Summary, is_right, metrics_of, name_setting

Outcome = Literal[
    "right", "wrong", "scored", "unreadable", "truncated", "refused", "failed", "unjudged",
    "unasked",
]  # fmt: skip
OUTCOMES: tuple[Outcome, ...] = get_args(Outcome)

SEED, DATA = name_setting("seed"), name_setting("data")

_MOST_PENDING = 0.02


@dataclass(eq=False)
class RunEntry:
    """A run, or the mean of runs that differ only in their seed."""

    run: Run
    summary: Summary
    model: str
    """What a paper would call its model."""
    name: str = ""
    """That, with what tells it from the model's other runs."""
    traits: Mapping[str, str] = field(default_factory=dict)
    """The settings in which it differs from those, in words."""
    colour: str = ""
    repeats: Sequence["RunEntry"] = ()
    """The runs that it is the mean of."""
    files: dict[str, str] = field(default_factory=dict)
    """Digests of the files, such as a prompt, that its method read otherwise than another run's."""

    @cached_property
    def results(self) -> Mapping[str, Result]:
        return {result.question.id: result for result in self.run.results}

    @cached_property
    def originals(self) -> Mapping[str, Question]:
        """Its questions without their rotated copies, which are in no plain score."""
        return {q.id: q for q in self.run.job.questions if not q.copy_of}

    @cached_property
    def metrics(self) -> dict[str, Metric]:
        return {metric.name: metric for metric in metrics_of(self.run, self.run.results)}

    @cached_property
    def attempts(self) -> dict[str, Attempt]:
        """How each question was asked, without the reply, which `results` holds."""
        latest = {} if self.is_imported else self.run.folder.latest_attempts()
        return {id: Attempt(id, media=a.media, seconds=a.seconds) for id, a in latest.items()}

    @cached_property
    def errors(self) -> ErrorAnalysis | None:
        return next(iter(read_error_labels(self.run)), None)

    @cached_property
    def settings(self) -> dict[str, str]:
        """Its protocol in words."""
        return describe_protocol(self.summary.protocol) | self.files

    @property
    def cautions(self) -> list[str]:
        """What a reader must know before quoting its scores."""
        summary = self.summary
        words = {
            f"mean of {len(self.repeats)} seeds": bool(self.repeats),
            "incomplete": not self.is_finished,
            "stopped early" if self.is_cut_short else "a subset": summary.protocol.is_subset,
            f"trained on {summary.trained_on:,} of the questions": summary.trained_on > 0,
        }
        # Where the user chose its name, that does not tell of them.
        ablations = map(label, summary.protocol.ablations if self.run.labels else ())
        return [*ablations, *(text for text, applies in words.items() if applies)]

    @cached_property
    def is_finished(self) -> bool:
        """Nothing is left to ask or judge. A benchmark's own faulty rows fail in every run."""
        pending = (result for result in self.run.results if result.score.is_pending())
        return self.summary.complete or all(result.question.fault for result in pending)

    @property
    def is_imported(self) -> bool:
        return self.run.protocol.prompts == IMPORTED

    @property
    def is_cut_short(self) -> bool:
        return self.run.share is not None and self.run.share < 1

    def show(self, id: str) -> Shown:
        """Return one of its questions as `compare` tells it from another."""
        return self.originals[id], self.attempts[id].media if id in self.attempts else ()

    def name_score(self, name: str) -> str:
        judges = (j for j in self.run.protocol.judges if name.startswith(f"{j}/"))
        judge = max(judges, key=len, default=None)
        return label(judge) + name.removeprefix(judge) if judge else label(name)


def is_rankable(score: Estimate) -> bool:
    """A few failed questions, such as a benchmark's own faulty ones, keep no run from a rank."""
    return not score.unasked and score.ceiling - score.value <= _MOST_PENDING


def classify(result: Result) -> Outcome:
    if (status := result.score.status) != "answered":
        return status
    if result.question.kind == "description":
        return "scored"
    return "right" if is_right(result) else "wrong"


def compare_rules(result: Result) -> int:
    """Return 1 if the reply as read earns more than by the authors' rule, and -1 if less."""
    credit = result.score.credit()
    gap = credit.value - credit.authors_rule
    return (gap > 1e-9) - (gap < -1e-9)
