"""Runs, sorted into sections that share their questions."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, reduce
from itertools import combinations, starmap

from crosslens.analysis.comparison import (
    LEAST_AGREEMENT,
    Comparison,
    Shown,
    can_pair,
    compare_runs,
    find_edited_files,
    is_same_showing,
)
from crosslens.benchmarks import Benchmark
from crosslens.core import MAIN, Question
from crosslens.core.errors import join_names
from crosslens.reporting.private import label
from crosslens.reporting.report.entries import RunEntry
from crosslens.reporting.report.names import (
    colour_entries,
    make_slugger,
    name_entries,
    name_models,
    number_twins,
    qualify,
)
from crosslens.reporting.report.repeats import average_repeats
from crosslens.runs import Run, is_same_question, summarise

TASK, CAMERAS = "task", "number of cameras"

_MOST_PARTS = 14


@dataclass(eq=False)
class Section:
    """Runs of one benchmark in which an id means the same question, but for a few corrections."""

    entries: list[RunEntry] = field(default_factory=list)
    """Every run."""
    means: list[RunEntry] = field(default_factory=list)
    """The runs as they are scored: repeats over seeds are one."""
    questions: dict[str, Question] = field(default_factory=dict)
    disputed: dict[str, str] = field(default_factory=dict)
    """The questions that are not the same in all runs, and what differs: "key" or "content"."""
    apart: str = ""
    """Why its runs are not with earlier ones of the same benchmark and ids."""
    title: str = ""
    slug: str = ""
    page: str = "index.html"
    browser: str = "questions.html"
    _paired: dict[tuple[RunEntry, RunEntry], Collection[str]] = field(default_factory=dict)

    @property
    def benchmark(self) -> Benchmark:
        return self.entries[0].run.job.benchmark

    @property
    def size(self) -> int:
        return sum(not question.copy_of for question in self.questions.values())

    @cached_property
    def main_score(self) -> str:
        sizes = {name: s.n for entry in self.entries for name, s in entry.summary.scores.items()}
        return self.benchmark.main_score(sizes)

    @cached_property
    def parts(self) -> list[str]:
        """The first scores that divide the questions between them, such as one for each task.

        Where those are too many to read, as in all of CrossView, the widest scores stand in.
        """
        largest = max(self.means, key=lambda entry: len(entry.originals))
        is_task = self.main_score in self.facets[TASK].values()
        plain = {
            name: metric.parts[0]
            for name, metric in largest.metrics.items()
            if len(metric.parts) == 1 and metric.measure == MAIN
            if is_task or name != self.main_score
        }
        widest = dict(sorted(plain.items(), key=lambda item: -len(item[1])))
        names = _choose_disjoint(plain)
        if len(names) > _MOST_PARTS:
            names = _choose_disjoint(widest)
        return [name for name in plain if name in names] if 1 < len(names) <= _MOST_PARTS else []

    @cached_property
    def comparisons(self) -> list[Comparison]:
        """Each further one of `means` against the first."""
        return compare_runs([entry.run for entry in self.means])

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
        return find_differing(self.means)

    def find_disputed(self, run: Run) -> dict[str, str]:
        """Return the run's questions that are others here under the same id, and what differs."""
        found = {}
        for question in run.job.questions:
            known = self.questions.get(question.id, question)
            if known is not question and not is_same_question(known, question):
                is_key = is_same_question(replace(known, answer=None), question)
                found[question.id] = "key" if is_key else "content"
        return found

    def find_paired(self, before: RunEntry, after: RunEntry) -> Collection[str]:
        """Return the ids on which `compare` would pair two runs. Unpaired runs have none."""
        if (before, after) not in self._paired:
            common = before.originals.keys() & after.originals.keys()
            doubtful = common & self.disputed.keys()
            other = {id for id in doubtful if not is_same_showing(before.show(id), after.show(id))}
            smaller = min(len(before.originals), len(after.originals))
            is_paired = can_pair(len(common) - len(other), len(common), smaller)
            self._paired[before, after] = common - other if is_paired else ()
        return self._paired[before, after]

    def note_other_footage(self) -> None:
        """Dispute the questions whose videos differ between the runs under the same names."""
        seen: dict[str, dict[object, Shown]] = defaultdict(dict)
        for entry in self.entries:
            for id in entry.originals:
                question, media = shown = entry.show(id)
                seen[id].setdefault((*media, *(view.hidden for view in question.views)), shown)
        for id, showings in seen.items():
            if not all(starmap(is_same_showing, combinations(showings.values(), 2))):
                self.disputed.setdefault(id, "content")

    def note_edited_files(self) -> None:
        for name, digests in find_edited_files([entry.run for entry in self.entries]).items():
            for entry, digest in zip(self.entries, digests, strict=True):
                if digest:
                    entry.files[label(name)] = digest

    def add(self, run: Run, model: str) -> None:
        ablations = ", ".join(map(label, run.protocol.ablations))
        name = f"{model} ({ablations})" if ablations else model
        name = label(run.labels.model) if run.labels else name
        self.entries.append(RunEntry(run, summarise(run), name))
        for question in run.job.questions:
            known = self.questions.get(question.id)
            if known is None or known.answer is None:
                self.questions[question.id] = question


def sort_runs(runs: Sequence[Run]) -> list[Section]:
    """Put each run in the first section whose questions it shares, and name everything."""
    sections: list[Section] = []
    names = name_models(list(dict.fromkeys(run.model for run in runs)))
    for run in runs:
        _find_section(sections, run).add(run, names[run.model])
    for section in sections:
        section.note_other_footage()
        section.note_edited_files()
        name_entries(section.entries)
        section.means = average_repeats(section.entries)
    colour_entries([entry for section in sections for entry in section.means])
    slug = make_slugger()
    titles = number_twins(list(map(_find_title, sections)))
    for section, title in zip(sections, titles, strict=True):
        section.title, section.slug = title, slug(title)
        if len(sections) > 1:
            section.page = f"scores-{section.slug}.html"
            section.browser = f"questions-{section.slug}.html"
    return sections


def find_differing(entries: Sequence[RunEntry]) -> list[str]:
    names = dict.fromkeys(name for entry in entries for name in entry.settings)
    return [name for name in names if len({entry.settings.get(name) for entry in entries}) > 1]


def describe_disputed(disputed: dict[str, str]) -> str:
    phrases = []
    for kind, what in (("key", "answer key"), ("content", "text, options or videos")):
        if ids := [label(id) for id, differs in disputed.items() if differs == kind]:
            many = f"{len(ids):,} questions have" if ids[1:] else "1 question has"
            phrases.append(f"{many} {'another' if kind == 'key' else 'other'} {what}")
            phrases[-1] += f" ({join_names(ids, 3)})"
    return ", and ".join(phrases)


def _choose_disjoint(scores: Mapping[str, Sequence[str]]) -> set[str]:
    names, taken = set(), set[str]()
    for name, ids in scores.items():
        if taken.isdisjoint(ids):
            names.add(name)
            taken.update(ids)
    return names


def _find_section(sections: list[Section], run: Run) -> Section:
    apart = ""
    for section in sections:
        first = section.entries[0].run
        if _describe_column(first) != _describe_column(run):
            continue
        common = sum(question.id in section.questions for question in run.job.questions)
        disputed = section.find_disputed(run)
        # With no id in common they are other tasks of one benchmark, unless it is the user's own.
        is_related = common or section.benchmark.card.tasks or first.job.data == run.job.data
        if is_related and common - len(disputed) >= LEAST_AGREEMENT * common:
            section.disputed |= disputed
            return section
        if disputed and _find_title(section) == _name_column(run):
            apart = f"Of the {common:,} ids that they share, {describe_disputed(disputed)}."
    sections.append(Section(apart=apart))
    return sections[-1]


def _describe_column(run: Run) -> object:
    return run.job.name, _list_choices(run), run.labels and run.labels.benchmark


def _list_choices(run: Run) -> dict[str, str]:
    """Return the benchmark's own settings, but for where its files lie."""
    return {
        name: value for name, value in run.protocol.settings.items() if not name.endswith("_root")
    }


def _find_title(section: Section) -> str:
    return _name_column(section.entries[0].run)


def _name_column(run: Run) -> str:
    card = run.job.benchmark.card
    usual = {name: values[0] for name, values in card.settings.items() if values}
    chosen = [
        label(value) for name, value in _list_choices(run).items() if value != usual.get(name)
    ]
    if run.labels and run.labels.benchmark != run.job.name:
        is_swept = any(name.startswith("settings") for name in run.labels.sweep)
        return reduce(qualify, chosen * is_swept, label(run.labels.benchmark))
    if card.is_own:
        data = run.job.data
        return label(data.parent.name if data.stem == "questions" else data.stem) or card.title
    return reduce(qualify, chosen, card.title)
