"""`compare`: whether runs really differ, where, and in what besides the model."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from crosslens.benchmarks import Result, mean_of, pooled, pooled_by
from crosslens.core import MAIN, Answer, InputError, Metric, Question
from crosslens.core.errors import unknown
from crosslens.core.options import PathLike
from crosslens.media.fingerprints import is_same_content
from crosslens.runs import (
    Difference,
    EarlyStop,
    Run,
    circular,
    correct_together,
    is_right,
    is_same_question,
    metrics_of,
    paired_differences,
    read_run,
    runs_in,
    unpaired_differences,
)

LEAST_AGREEMENT = 0.9
"""Runs are of the same questions if this share of their common ids agrees."""
_LEAST_OVERLAP = 0.5
"""Runs are paired if they have this share of the smaller one's questions in common."""
_MOST_FILES = 5

Shown = tuple[Question, Sequence[str]]
"""A question, with the digests of the videos that a run showed for it."""


@dataclass(frozen=True, slots=True)
class Flip:
    """A question that one run has right and the other wrong, with the answer that each gave."""

    id: str
    task: str
    question: str
    key: Answer | None
    before: Answer | None
    after: Answer | None


@dataclass(frozen=True, slots=True, kw_only=True)
class Comparison:
    """One run, `after`, against the baseline, `before`. Both are given as folders."""

    before: str
    after: str
    paired: bool
    protocol: Mapping[str, tuple[Any, Any]]
    """Each setting that differs, with the benchmark, model and weights: before, then after."""
    differences: Sequence[Difference]
    gained: Sequence[Flip] = ()
    lost: Sequence[Flip] = ()
    shared: int
    """Questions that are the same in both runs."""
    only_before: int
    only_after: int
    pending: int
    """Questions left out because they failed, are unjudged or are not asked yet."""
    disputed: Sequence[str] = ()
    """Ids that both runs have, but with another text, key or footage."""
    main: Difference | None = None
    """The difference in the benchmark's main score."""
    early_stop: EarlyStop | None = None
    """Set if either run was stopped early. The intervals and p-values allow for that."""

    def is_worse_by(self, points: float) -> bool:
        """Whether the main score is clearly more than so many points under the baseline's.

        An early stop comes as soon as a run is clearly worse at all, when its interval has only
        just left zero. Such a run is held to the difference itself, or it would always pass.
        """
        if self.main is None:
            raise InputError(f"{self.after} and {self.before} have no main score in common.")
        is_cut_short = self.early_stop is not None and self.early_stop.share < 1
        if is_cut_short and self.main.high < 0:
            return self.main.value < -points / 100
        return self.main.high < -points / 100


def compare(*runs: PathLike | Sequence[PathLike], by: str | None = None) -> list[Comparison]:
    """Compare each further run with the first, or in a suite's folder each with its like.

    Args:
        *runs: Runs' folders, or folders of runs.
        by: A tag, each of whose values gets a row of its own.
    """
    paths = [path for given in runs for path in runs_in(given)]
    if len(paths) < 2:
        raise InputError("Give two or more runs. The first is the baseline.")
    found = [read_run(path) for path in paths]
    pairs = _pair_suite(found) if len(runs) == 1 and _names_one_folder(runs[0]) else []
    if len({id(before) for before, _ in pairs}) < 2:
        return _compare_pairs(pairs, by) if pairs else compare_runs(found, by)
    return _correct_main_scores(_compare_pairs(pairs, by))


def compare_runs(runs: Sequence[Run], by: str | None = None) -> list[Comparison]:
    """`compare` for runs that have been read."""
    return _compare_pairs([(runs[0], run) for run in runs[1:]], by)


def is_same_showing(old: Shown, new: Shown) -> bool:
    """Tell whether two runs asked one question on the same footage, however each was ablated."""
    if not is_same_question(old[0], new[0]):
        return False
    seen = _by_view(*new)
    return all(is_same_content(seen.get(at, own), own) for at, own in _by_view(*old).items())


def can_pair(same: int, common: int, smaller: int) -> bool:
    """Tell whether runs are paired, if so many of their common ids are the same question."""
    # Generated benchmarks reuse ids and templates, so a few questions may agree by accident.
    return same >= max(LEAST_AGREEMENT * common, _LEAST_OVERLAP * smaller)


def find_edited_files(runs: Sequence[Run]) -> dict[str, list[str | None]]:
    """Return the files that the runs' methods read in different states, with each run's digest."""
    read = [
        {name: d[:8] for each in run.folder.attempts for name, d in each.files.items()}
        if run.protocol.method or ":" in run.protocol.sampler
        else {}
        for run in runs
    ]
    digests = {name: [own.get(name) or None for own in read] for name in sorted(set().union(*read))}
    edited = [name for name, found in digests.items() if len({*found} - {None}) > 1]
    return {f"file {Path(name).name}": digests[name] for name in edited[:_MOST_FILES]}


def _names_one_folder(given: PathLike | Sequence[PathLike]) -> bool:
    return isinstance(given, str) or not isinstance(given, Sequence) or len(given) == 1


def _pair_suite(runs: Sequence[Run]) -> list[tuple[Run, Run]]:
    """Give each run the first of its benchmark with the same swept values, or else seed."""
    by_sweep, by_seed = defaultdict(list), defaultdict(list)
    for run in runs:
        if run.labels is None:
            return []
        by_sweep[run.labels.benchmark, frozenset(run.labels.sweep.items())].append(run)
        by_seed[run.labels.benchmark, run.labels.sweep.get("seed")].append(run)
    groups = by_sweep.values() if len(by_sweep) < len(runs) else by_seed.values()
    return [(first, run) for first, *rest in groups for run in rest]


def _compare_pairs(pairs: Sequence[tuple[Run, Run]], by: str | None) -> list[Comparison]:
    """Holm's correction spans all their differences."""
    if by is not None:
        questions = (q for pair in pairs for run in pair for q in run.job.questions)
        tags = {tag.casefold(): tag for question in questions for tag in question.tags}
        if by.casefold() not in tags:
            raise unknown("tag", by, tags.values() or ["none"])
        by = tags[by.casefold()]
    comparisons = [_compared(before, after, by) for before, after in pairs]
    family = iter(correct_together([found for each in comparisons for found in each.differences]))
    corrected = []
    for (before, _), each in zip(pairs, comparisons, strict=True):
        found = [next(family) for _ in each.differences]
        if stop := each.early_stop:  # it watched one score, and ended once that alone was clear
            found = [replace(d, p_holm=d.p) if d.name == stop.score else d for d in found]
        corrected.append(replace(each, differences=found, main=_find_main(before, found)))
    return corrected


def _correct_main_scores(comparisons: Sequence[Comparison]) -> list[Comparison]:
    """Correct a suite's main scores among themselves, since its tasks' rows would drown them."""
    mains = iter(correct_together([each.main for each in comparisons if each.main]))
    corrected = []
    for each in comparisons:
        main = each.main and next(mains)
        rows = [main if main and found is each.main else found for found in each.differences]
        corrected.append(replace(each, differences=rows, main=main))
    return corrected


def _find_main(baseline: Run, differences: Sequence[Difference]) -> Difference | None:
    """One that cannot be told for want of some task is not replaced by that of a lesser score."""
    metrics = metrics_of(baseline, baseline.results)
    name = baseline.job.benchmark.main_score({m.name: sum(map(len, m.parts)) for m in metrics})
    return next((found for found in differences if found.name == name), None)


def _compared(before: Run, after: Run, by: str | None) -> Comparison:
    old, new = _originals(before), _originals(after)
    common = [id for id in old if id in new]
    was, now = _media(before), _media(after)
    same = [
        id
        for id in common
        if is_same_showing((old[id].question, was.get(id, ())), (new[id].question, now.get(id, ())))
    ]
    is_paired = can_pair(len(same), len(common), min(len(old), len(new)))
    named = {"benchmark": (before.job.name, after.job.name), "model": (before.model, after.model)}
    protocol = {name: values for name, values in named.items() if values[0] != values[1]}
    told = {
        name: (before.weights.get(name), after.weights.get(name))
        for name in {**before.weights, **after.weights}
    }
    weights = {name: values for name, values in told.items() if values[0] != values[1]}
    files = {name: (a, b) for name, (a, b) in find_edited_files([before, after]).items()}
    stop = after.early_stop or before.early_stop
    share = None if stop is None else stop.share
    outline = Comparison(
        early_stop=stop,
        before=str(before.folder.path),
        after=str(after.folder.path),
        paired=is_paired,
        protocol=protocol | weights | before.protocol.differences(after.protocol) | files,
        differences=(),
        shared=len(same),
        disputed=sorted({*common} - {*same}),
        only_before=len(old) - len(same),
        only_after=len(new) - len(same),
        pending=sum(map(_is_pending, [*old.values(), *new.values()])),
    )
    if not is_paired:
        return replace(outline, differences=_unpaired(before, after, by, share))

    olds = [old[id] for id in same]
    metrics = [*metrics_of(before, olds), *_by_tag(by, olds)]
    differences = paired_differences(metrics, olds, new.values(), share)
    if before.protocol.rotate and after.protocol.rotate:
        metrics = [replace(metric, name=f"circular/{metric.name}") for metric in metrics]
        differences += paired_differences(
            metrics, circular(before.results), circular(after.results), share
        )
    pairs = [
        (old[id], new[id]) for id in same if not (_is_pending(old[id]) or _is_pending(new[id]))
    ]
    copies = [
        result for run in (before, after) for result in run.results if result.question.copy_of
    ]
    return replace(
        outline,
        differences=differences,
        gained=[_flip(was, now) for was, now in pairs if is_right(now) and not is_right(was)],
        lost=[_flip(was, now) for was, now in pairs if is_right(was) and not is_right(now)],
        pending=len(same) - len(pairs) + sum(map(_is_pending, copies)),
    )


def _unpaired(before: Run, after: Run, by: str | None, share: float | None) -> list[Difference]:
    """The scores and tasks that both runs have, and the mean of those tasks, since a pooled
    score also moves with the mix of tasks."""

    def offered(run: Run) -> tuple[dict[str, Metric], dict[str, Metric]]:
        results = list(_originals(run).values())
        questions = [result.question for result in results]
        tasks = _by_name(pooled_by(lambda question: question.task, questions))
        rest = [*metrics_of(run, results), *_by_tag(by, results)]
        return tasks, {"overall": pooled("overall", questions)} | _by_name(rest)

    (old_tasks, old), (new_tasks, new) = offered(before), offered(after)
    tasks = [name for name in old_tasks if name in new_tasks]
    pairs = [(old_tasks[name], new_tasks[name]) for name in tasks]
    if len(tasks) > 1:
        olds, news = zip(*pairs, strict=True)
        pairs.append((mean_of("mean of these tasks", olds), mean_of("", news)))
    pairs += [(old[name], new[name]) for name in old if name in new and name not in tasks]
    return unpaired_differences(pairs, before.results, after.results, share)


def _by_view(question: Question, fingerprints: Sequence[str]) -> dict[int, str]:
    positions = (at for at, view in enumerate(question.views) if not view.hidden)
    return dict(zip(positions, fingerprints, strict=False))


def _media(run: Run) -> dict[str, Sequence[str]]:
    return {id: attempt.media for id, attempt in run.folder.latest_attempts().items()}


def _originals(run: Run) -> dict[str, Result]:
    return {result.question.id: result for result in run.results if not result.question.copy_of}


def _by_tag(tag: str | None, results: Sequence[Result]) -> list[Metric]:
    if tag is None:
        return []
    return pooled_by(
        lambda question: f"{tag}={question.tags[tag]}" if tag in question.tags else None,
        [result.question for result in results],
    )


def _by_name(metrics: Sequence[Metric]) -> dict[str, Metric]:
    return {metric.name.casefold(): metric for metric in metrics}


def _is_pending(result: Result) -> bool:
    return result.score.is_pending(MAIN)


def _flip(was: Result, now: Result) -> Flip:
    asked = was.question
    return Flip(asked.id, asked.task, asked.text, asked.answer, was.score.answer, now.score.answer)
