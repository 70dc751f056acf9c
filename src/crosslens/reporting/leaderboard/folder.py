"""A leaderboard's files, which lie under `results/leaderboard` of the folder that --data names."""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar

from crosslens.benchmarks import Benchmark, BenchmarkLike, find_benchmark
from crosslens.core import InputError, Protocol
from crosslens.core.disk import write_json
from crosslens.core.errors import join_names
from crosslens.core.files import parse_as, read_json
from crosslens.core.options import PathLike, ProtocolOptions
from crosslens.engine import load_job
from crosslens.reporting.leaderboard.records import (
    SLUG,
    QuestionSet,
    Registry,
    RegistryEntry,
    Replies,
    Submission,
)
from crosslens.runs import Job

HOME = Path("results/leaderboard")
REGISTRY = HOME / "models.json"
QUESTION_SET = HOME / "question_set.json"
DECLARATION = HOME / "benchmark.json"
SUBMISSIONS = HOME / "submissions"
REPLIES = HOME / "replies"

_PROBLEMS_SHOWN = 20

Shape = TypeVar("Shape")


@dataclass(frozen=True)
class Folder:
    """The files as they are, or as they would be after `changes`."""

    benchmark: Benchmark
    data: Path
    questions_at: Path | None = None
    """The benchmark's own files, if they are kept elsewhere."""
    changes: Mapping[Path, object] = field(default_factory=dict)
    """JSON documents by their path from `root`. None removes a file."""

    @classmethod
    def at(
        cls, given: BenchmarkLike, data: PathLike, questions: PathLike | None = None
    ) -> "Folder":
        """Open it. A benchmark that a file declared is known by its name, since a copy is kept."""
        place = Path(data).expanduser()
        copy = (place.parent if place.is_file() else place) / DECLARATION
        declared = (
            parse_as(dict[str, dict[str, object]], read_json(copy), copy) if copy.is_file() else {}
        )
        benchmark = find_benchmark(given, declared.get(str(given).lower()))
        return cls(benchmark, place, None if questions is None else Path(questions).expanduser())

    @property
    def name(self) -> str:
        return self.benchmark.name

    @property
    def root(self) -> Path:
        return self.data.parent if self.data.is_file() else self.data

    def has(self, path: Path) -> bool:
        if path in self.changes:
            return self.changes[path] is not None
        return (self.root / path).is_file()

    def files(self, under: Path, pattern: str = "*.json") -> list[Path]:
        stored = [path.relative_to(self.root) for path in (self.root / under).glob(pattern)]
        changed = [path for path in self.changes if path.match(str(under / pattern))]
        return sorted(p for p in {*stored, *changed} if self.has(p) and p.name[0] != ".")

    def read(self, path: Path, shape: type[Shape]) -> Shape:
        document = self.changes[path] if path in self.changes else read_json(self.root / path)
        return parse_as(shape, document, self.root / path)

    def save_changes(self) -> None:
        for path, document in self.changes.items():
            if document is None:
                (self.root / path).unlink(missing_ok=True)
            else:
                write_json(self.root / path, document)

    @cached_property
    def registry(self) -> Registry:
        return self.read(REGISTRY, Registry) if self.has(REGISTRY) else Registry(models={})

    @cached_property
    def submissions(self) -> dict[str, Submission]:
        return {path.stem: self.read(path, Submission) for path in self.files(SUBMISSIONS)}

    def replies(self, slug: str) -> Replies | None:
        path = REPLIES / f"{slug}.json"
        return self.read(path, Replies) if self.has(path) else None

    @cached_property
    def pinned(self) -> QuestionSet | None:
        """The questions of the first run that was added."""
        pinned = self.read(QUESTION_SET, QuestionSet) if self.has(QUESTION_SET) else None
        if pinned and pinned.benchmark != self.name:
            raise InputError(
                f"{self.root} holds a leaderboard for {pinned.benchmark}, not {self.name}. Give "
                "each benchmark a folder of its own."
            )
        return pinned

    @property
    def settings(self) -> Mapping[str, str]:
        return self.pinned.settings if self.pinned else self.benchmark.defaults.settings

    def load_job(self) -> Job:
        return load_job(
            self.benchmark, self.questions_at or self.data, ProtocolOptions(settings=self.settings)
        )

    @cached_property
    def in_data(self) -> QuestionSet | None:
        """The questions in the benchmark's own files. A leaderboard need not lie beside those."""
        try:
            job = self.load_job()
        except InputError:
            if self.questions_at or self.data.is_file():
                raise
            return None
        return QuestionSet.of(self.name, job.protocol, job.questions)

    @property
    def questions(self) -> QuestionSet | None:
        return self.pinned or self.in_data


def submission_problems(folder: Folder) -> Iterable[str]:
    """Each submission has to be of this benchmark, and of exactly its questions."""
    pinned, in_data = folder.pinned, folder.in_data
    if pinned is None:
        if folder.submissions:
            yield f"{QUESTION_SET} is missing, so the submissions' questions cannot be checked."
        return
    if in_data and (in_data.digest, in_data.ids, in_data.faulty) != (
        pinned.digest,
        pinned.ids,
        pinned.faulty,
    ):
        difference = id_difference(pinned.ids, in_data.ids) or "has other wording or answers"
        yield f"The rows' question set {difference}, compared with the benchmark's files."
    for slug, submission in folder.submissions.items():
        total = submission.counts["total"]
        if (submission.benchmark, submission.questions) != (folder.name, pinned.digest):
            yield (
                f"{slug} answered other questions than this leaderboard's {len(pinned.ids):,}"
                f"{_other_settings(submission.protocol, pinned)}. Use the same data, or start "
                "another leaderboard in another folder."
            )
        elif total != len(pinned.ids) or any(s.n > total for s in submission.scores.values()):
            yield f"{slug} does not count this leaderboard's {len(pinned.ids):,} questions."
        elif submission.counts.get("failed", 0) != len(pinned.faulty):
            yield f"{slug} is incomplete: only the benchmark's own faulty questions may fail."
        elif (stored := folder.replies(slug)) and (
            difference := id_difference(stored.replies, {*pinned.ids} - {*pinned.faulty})
        ):
            yield f"{REPLIES / slug}.json {difference}."
        if folder.benchmark.card.main_score not in submission.scores:
            yield f"{slug} lacks the score {folder.benchmark.card.main_score!r}."


def registry_problems(
    folder: Folder, published: Collection[str], added: Mapping[str, bool]
) -> Iterable[str]:
    """`added` tells for each community model whether its replies are in the folder."""
    entries = folder.registry.models
    for slug in [*published, *added]:
        if not SLUG.fullmatch(slug):
            yield f"{slug!r} is no slug. Use letters, digits and . _ + - only."
        if slug not in entries:
            yield f"{slug} has results but no entry in {REGISTRY}."
    for slug in sorted(entries.keys() - {*published, *added}):
        yield f"{slug} has an entry in {REGISTRY} but no results."
    if shared := _find_repeats([*published, *added]):
        yield f"Two models share the slug {join_names(shared)}, letter case aside. Choose another."
    if shared := _find_repeats(entry.display for entry in entries.values()):
        yield f"Two models share the display name {join_names(shared)}. Choose another."
    for slug, has_replies in added.items():
        if slug in entries and not (has_replies or entries[slug].raw_outputs_url):
            yield f"{slug} needs its raw replies in the folder, or a raw_outputs_url."


def details_of(entry: RegistryEntry) -> dict[str, Any]:
    """What the registry says of a model besides its name and size."""
    return entry.model_dump(exclude={"display", "params"}, exclude_unset=True)


def id_difference(found: Collection[str], wanted: Collection[str]) -> str:
    """In words, or empty if there is none."""
    lacking, extra = sorted({*wanted} - {*found}), sorted({*found} - {*wanted})
    parts = [f"lacks {join_names(lacking, 5)}"] if lacking else []
    return " and ".join(parts + ([f"has {join_names(extra, 5)} too"] if extra else []))


def refuse(folder: Folder, problems: Iterable[str]) -> None:
    if found := list(problems):
        more = len(found) - _PROBLEMS_SHOWN
        lines = found[:_PROBLEMS_SHOWN] + [f"... and {more:,} more."] * (more > 0)
        verdict = "would not be valid, so nothing was added" if folder.changes else "is not valid"
        raise InputError("\n  ".join([f"The leaderboard in {folder.root} {verdict}:", *lines]))


def _other_settings(protocol: Protocol, pinned: QuestionSet) -> str:
    own = [f"{k}={v}" for k, v in protocol.settings.items() if pinned.settings.get(k) != v]
    return f" (it ran with {join_names(own)})" if own else ""


def _find_repeats(names: Iterable[str]) -> list[str]:
    spelt = list(names)
    counts = Counter(name.casefold() for name in spelt)
    return sorted({name for name in spelt if counts[name.casefold()] > 1})
