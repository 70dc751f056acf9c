"""Runs, sorted into sections that share their questions, each with a name and a colour."""

import os
import re
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import count
from typing import Literal, get_args

import orjson
from anyascii import anyascii

from crosslens.analysis.error_labels import ErrorAnalysis, read_error_labels
from crosslens.benchmarks import Benchmark, Result
from crosslens.core import Metric, Protocol, Question
from crosslens.engine import IMPORTED
from crosslens.reporting.report.private import label, setting
from crosslens.runs import Run, Summary, is_right, metrics_of, summarise

Outcome = Literal[
    "right", "wrong", "scored", "unreadable", "truncated", "refused", "failed", "unjudged",
    "unasked",
]  # fmt: skip
OUTCOMES: tuple[Outcome, ...] = get_args(Outcome)

# Mid-tones that hold on a light or dark page. The first five differ under colour blindness.
COLOURS = (
    "#3d7fe0", "#e8892b", "#1fa187", "#c760a5", "#8a93a0",
    "#c9ad1f", "#8a6ce0", "#d9574f", "#45b3d8", "#9a7048",
)  # fmt: skip
TASK, CAMERAS = "task", "number of cameras"

_SETTING_NAMES = {"prompts": "wording", "data": "questions and keys", "extra": "extra body"}


@dataclass(eq=False)
class Entry:
    """One run as the report shows it."""

    run: Run
    summary: Summary
    name: str
    colour: str = ""

    @cached_property
    def results(self) -> Mapping[str, Result]:
        return {result.question.id: result for result in self.run.results}

    @cached_property
    def originals(self) -> Mapping[str, Question]:
        """Its questions without their rotated copies, which are in no plain score."""
        return {q.id: q for q in self.run.job.questions if not q.copy_of}

    @cached_property
    def metrics(self) -> list[Metric]:
        return metrics_of(self.run, self.run.results)

    @cached_property
    def errors(self) -> ErrorAnalysis | None:
        return next(iter(read_error_labels(self.run)), None)

    @cached_property
    def settings(self) -> dict[str, str]:
        """Its protocol in words."""
        given = Protocol().differences(self.run.protocol)
        words = {
            _SETTING_NAMES.get(name, name.replace("_", " ")): _in_words(value)
            for name, (_, value) in given.items()
            if name != "judges"
        }
        for judge, about in self.run.protocol.judges.items():
            words[f"judge {label(judge)}"] = _in_words(about or "a language model")
        return words if self.is_imported else {"sampler": self.run.protocol.sampler} | words

    @property
    def cautions(self) -> list[str]:
        """What a reader must know before quoting its scores."""
        summary = self.summary
        words = {
            "incomplete": not summary.complete,
            "a subset": summary.protocol.is_subset,
            f"trained on {summary.trained_on:,} of the questions": summary.trained_on > 0,
        }
        # Where the user chose its name, that does not tell of them.
        ablations = map(label, summary.protocol.ablations if self.run.labels else ())
        return [*ablations, *(text for text, applies in words.items() if applies)]

    @property
    def is_imported(self) -> bool:
        return self.run.protocol.prompts == IMPORTED

    def score_name(self, name: str) -> str:
        judges = (j for j in self.run.protocol.judges if name.startswith(f"{j}/"))
        judge = max(judges, key=len, default=None)
        return label(judge) + name.removeprefix(judge) if judge else label(name)


@dataclass(eq=False)
class Section:
    """Runs of one benchmark in which an id always means the same question."""

    entries: list[Entry] = field(default_factory=list)
    questions: dict[str, Question] = field(default_factory=dict)
    title: str = ""
    slug: str = ""
    page: str = "index.html"
    browser: str = "questions.html"

    @property
    def benchmark(self) -> Benchmark:
        return self.entries[0].run.job.benchmark

    @cached_property
    def main_score(self) -> str:
        sizes = {name: s.n for entry in self.entries for name, s in entry.summary.scores.items()}
        return self.benchmark.main_score(sizes)

    @cached_property
    def facets(self) -> dict[str, dict[str, str]]:
        """Each way of dividing the questions, with the value that it gives each id."""
        questions = self.questions.values()
        facets = {
            TASK: {q.id: q.task for q in questions},
            CAMERAS: {q.id: str(len(q.views)) for q in questions},
        }
        for question in questions:
            for tag, value in question.tags.items():
                name = f"{tag} (tag)" if tag in (TASK, CAMERAS) else tag
                facets.setdefault(name, {})[question.id] = value
        repeats = [name for name in list(facets)[2:] if facets[name] == facets[CAMERAS]]
        return {name: values for name, values in facets.items() if name not in repeats}

    @cached_property
    def differing_settings(self) -> list[str]:
        names = dict.fromkeys(name for entry in self.entries for name in entry.settings)
        return [n for n in names if len({entry.settings.get(n) for entry in self.entries}) > 1]

    def admits(self, run: Run) -> bool:
        first = self.entries[0].run
        if _column(first) != _column(run):
            return False
        pairs = [(self.questions[q.id], q) for q in run.job.questions if q.id in self.questions]
        if not pairs:  # other tasks of one benchmark, unless its tasks are the user's own
            return bool(self.benchmark.card.tasks) or first.job.data == run.job.data
        return all(_agree(*pair) for pair in pairs)

    def add(self, run: Run, model: str) -> None:
        name = ", ".join([model, *map(label, run.protocol.ablations)])
        name = label(run.labels.model) if run.labels else name
        self.entries.append(Entry(run, summarise(run), name))
        for question in run.job.questions:
            known = self.questions.get(question.id)
            if known is None or known.answer is None:
                self.questions[question.id] = question


def sections_of(runs: Sequence[Run]) -> list[Section]:
    sections: list[Section] = []
    names = _model_names(list(dict.fromkeys(run.model for run in runs)))
    for run in runs:
        if (section := next((each for each in sections if each.admits(run)), None)) is None:
            sections.append(section := Section())
        section.add(run, names[run.model])
    colours: dict[str, str] = {}
    for section in sections:
        _tell_apart(section.entries)
        for entry in section.entries:
            entry.colour = colours.setdefault(entry.name, COLOURS[len(colours) % len(COLOURS)])
    slug = slugs()
    for section, title in zip(sections, _numbered([_title(s) for s in sections]), strict=True):
        section.title, section.slug = title, slug(title)
        if len(sections) > 1:
            section.page = f"scores-{section.slug}.html"
            section.browser = f"questions-{section.slug}.html"
    return sections


def outcome(result: Result) -> Outcome:
    if (status := result.score.status) != "answered":
        return status
    if result.question.kind == "description":
        return "scored"
    return "right" if is_right(result) else "wrong"


def rule_gap(result: Result) -> int:
    """1 if the reply as read earns more than by the authors' rule, -1 if less."""
    credit = result.score.credit()
    gap = credit.value - credit.authors_rule
    return (gap > 1e-9) - (gap < -1e-9)


def slugs() -> Callable[[str], str]:
    """A maker of file names from any text, which never gives one twice."""
    taken: set[str] = set()

    def slug(text: str) -> str:
        stem = re.sub(r"[^a-z0-9]+", "-", anyascii(text).lower())[:60].strip("-") or "x"
        names = (f"{stem}-{n}" if n > 1 else stem for n in count(1))
        taken.add(name := next(name for name in names if name not in taken))
        return name

    return slug


def _model_names(specs: Sequence[str]) -> dict[str, str]:
    """Each model as a paper would name it: with no provider or owner, unless that is ambiguous."""
    full = [label(spec) for spec in specs]
    short = [re.sub(r"^([\w.-]+/)+(?=.)", "", name).rstrip("/") for name in full]
    names = [own if short.count(own) == 1 else name for own, name in zip(short, full, strict=True)]
    return dict(zip(specs, _numbered(names), strict=True))


def _column(run: Run) -> object:
    return run.job.name, _choices(run), run.labels and run.labels.benchmark


def _choices(run: Run) -> dict[str, str]:
    """The benchmark's own settings, but for where its files lie."""
    return {
        name: value for name, value in run.protocol.settings.items() if not name.endswith("_root")
    }


def _agree(one: Question, other: Question) -> bool:
    def asked(question: Question) -> object:
        views = [(os.path.basename(view.video.path), view.spans) for view in question.views]
        return question.task, question.kind, question.text, question.options, views

    keys_agree = one.answer == other.answer or None in (one.answer, other.answer)
    return keys_agree and asked(one) == asked(other)


def _title(section: Section) -> str:
    run, card = section.entries[0].run, section.benchmark.card
    if run.labels and run.labels.benchmark != run.job.name:
        return label(run.labels.benchmark)
    if run.job.name == "custom":
        data = run.job.data
        return label(data.parent.name if data.stem == "questions" else data.stem) or card.title
    usual = {name: values[0] for name, values in card.settings.items() if values}
    chosen = [label(value) for name, value in _choices(run).items() if value != usual.get(name)]
    return ", ".join([card.title, *chosen])


def _tell_apart(entries: Sequence[Entry]) -> None:
    """Namesakes gain the settings in which they differ, or else their folders' names."""
    for name in {entry.name for entry in entries}:
        if len(twins := [entry for entry in entries if entry.name == name]) == 1:
            continue
        words = [[f"{k} {v}" for k, v in twin.settings.items() if k != "questions and keys"]
                 for twin in twins]  # fmt: skip
        own = [", ".join(w for w in each if not all(w in rest for rest in words)) for each in words]
        if len(set(own)) < len(own) or max(map(len, own)) > 40:
            own = [label(twin.run.folder.path.resolve().name) for twin in twins]
        for twin, suffix in zip(twins, _numbered(own), strict=True):
            twin.name += suffix and f" ({suffix})"


def _numbered(names: Sequence[str]) -> list[str]:
    """With a number after each name that is there more than once."""
    totals, seen = Counter(names), Counter[str]()
    numbered = []
    for name in names:
        seen[name] += 1
        numbered.append(f"{name} {seen[name]}" if totals[name] > 1 else name)
    return numbered


def _in_words(value: object) -> str:
    shown = setting(value)
    if isinstance(shown, list):
        return ", ".join(map(str, shown))
    if isinstance(shown, dict):
        return ", ".join(f"{name}={orjson.dumps(each).decode()}" for name, each in shown.items())
    return "yes" if shown is True else str(shown)
