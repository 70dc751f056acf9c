"""`--against` and `--until`: ask whole groups in a random order, and stop once the answer is known.

Only a finished beginning of that order is ever looked at, so quick replies count no sooner than
slow ones, and the same replies always lead to the same stop.
"""

from collections import defaultdict, deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate, chain

from crosslens.benchmarks import Result
from crosslens.core import InputError, Metric, Question, digest
from crosslens.core.options import PathLike
from crosslens.core.progress import notify
from crosslens.runs import (
    EarlyStop,
    Job,
    Run,
    Stopped,
    estimate,
    is_same_question,
    paired_differences,
    read_run,
)
from crosslens.scoring.credit import FREE_TEXT

_SAME_WITHIN = 0.01
_FEWEST_GROUPS = 10
_FEWEST_QUESTIONS = 30
_GROWTH = 1.02
_GROWTH_WITH_JUDGES = 1.2
"""A local judge is loaded for every look."""

ScoreQuestions = Callable[[Sequence[Question]], Iterable[Result]]


@dataclass(frozen=True, slots=True)
class Goal:
    """What would make further questions needless."""

    baseline: Run | None
    points: float | None
    seed: int

    @classmethod
    def of(cls, against: PathLike | None, until: float | None, seed: int) -> "Goal | None":
        if until is not None and not (isinstance(until, int | float) and 0 < until < 100):
            raise InputError(f"--until must be points between 0 and 100, not {until!r}.")
        if against is None and until is None:
            return None
        return cls(None if against is None else read_run(against), until, seed)


class Monitor:
    """Follows a run's results, and says when it may stop."""

    def __init__(self, goal: Goal, job: Job, has_judges: bool) -> None:
        self._goal, self._job = goal, job
        self._total = sum(not question.copy_of for question in job.questions)
        self._baseline = self._pair_with_baseline()
        questions = [
            q for q in job.questions if not goal.baseline or (q.copy_of or q.id) in self._baseline
        ]
        self._metric = _find_main_metric(job, questions)
        watched = {id for part in self._metric.parts for id in part}
        needs = [q for q in questions if q.id in watched and not q.fault]
        if all(question.answer is None for question in needs):
            raise InputError("The data gives no answers, so nothing can tell when to stop.")
        if not has_judges and any(q.kind in FREE_TEXT for q in needs):
            raise InputError(
                f"{self._metric.name} needs free text judged as the run goes. Pass --judge, or "
                "leave those questions out with --tasks."
            )
        groups = _shuffle_groups(questions, goal.seed)
        self.order = list(chain.from_iterable(groups))
        self._looks = deque(_plan_looks(groups, _GROWTH_WITH_JUDGES if has_judges else _GROWTH))
        self._results: dict[str, Result] = {}
        self._ended: set[str] = set()
        self._whole = 0
        """How many questions from the start of the order have all ended."""
        self.stopped: Stopped | None = None

    @property
    def next_look(self) -> int:
        return self._looks[0] if self._looks else len(self.order)

    def update(self, ended: Iterable[str], score: ScoreQuestions) -> None:
        """Note that these questions have replies or have failed, and take any look that is due."""
        self._ended.update(ended)
        while self._whole < len(self.order) and self.order[self._whole].id in self._ended:
            self._whole += 1
        while self._looks and self._looks[0] <= self._whole and not self.stopped:
            new = self.order[len(self._results) : self._looks.popleft()]
            self._results |= {result.question.id: result for result in score(new)}
            if stop := self._look():
                self.stopped = Stopped(stop, list(self._results))

    def _look(self) -> EarlyStop | None:
        goal, results = self._goal, self._results
        count = sum(not result.question.copy_of for result in results.values())
        stop = EarlyStop(
            finding="undecided",
            score=self._metric.name,
            questions=count,
            of=self._total,
            seed=goal.seed,
        )
        parts = tuple(
            tuple(
                id
                for id in part
                if id in results and not results[id].score.is_pending(self._metric.measure)
            )
            for part in self._metric.parts
        )
        metric = replace(self._metric, parts=parts)
        if goal.baseline:
            stop = replace(stop, against=goal.baseline.folder.path.name)
        if goal.baseline and all(parts):
            before = (self._baseline[id] for part in parts for id in part)
            (found,) = paired_differences([metric], before, results.values(), stop.share)
            stop = replace(stop, difference=(found.value, found.low, found.high))
            if found.low > 0 or found.high < 0:
                return replace(stop, finding="better" if found.low > 0 else "worse")
            if max(-found.low, found.high) <= _SAME_WITHIN:
                return replace(stop, finding="same")
        if goal.points and all(parts):
            own = estimate(metric, results, stop.share)
            if max(own.value - own.low, own.high - own.value) <= goal.points / 100:
                return replace(stop, finding="precise")
        return None if self._looks else stop

    def _pair_with_baseline(self) -> dict[str, Result]:
        """Return the baseline's scored results for the questions that this job has too."""
        if (baseline := self._goal.baseline) is None:
            return {}
        mine = {q.id: q for q in self._job.questions if not q.copy_of}
        paired = {
            id: result
            for result in baseline.results
            if (id := result.question.id) in mine
            and is_same_question(result.question, mine[id])
            and not result.score.is_pending()
        }
        if not paired:
            raise InputError(
                f"--against {baseline.folder.path} has scored none of this run's questions. Give a "
                "finished run of the same benchmark and data."
            )
        if len(paired) < len(mine):
            notify(f"Only the {len(paired):,} questions that the baseline has scored can be asked.")
        return paired


def _find_main_metric(job: Job, questions: Sequence[Question]) -> Metric:
    whole = {metric.name: metric for metric in job.list_metrics(questions)}
    return whole[job.benchmark.main_score({n: sum(map(len, m.parts)) for n, m in whole.items()})]


def _shuffle_groups(questions: Sequence[Question], seed: int) -> list[list[Question]]:
    """Questions that are all on one scene speak of that scene, and count as independent."""
    is_one_scene = len({question.cluster for question in questions}) == 1
    groups: dict[str, list[Question]] = defaultdict(list)
    for question in questions:
        groups[question.copy_of or question.id if is_one_scene else question.cluster].append(
            question
        )
    return [groups[name] for name in sorted(groups, key=lambda name: digest("order", seed, name))]


def _plan_looks(groups: Sequence[Sequence[Question]], growth: float) -> Iterator[int]:
    """Yield the counts of questions at which to look. Each is at the end of a group."""
    due: float = _FEWEST_QUESTIONS
    for number, count in enumerate(accumulate(map(len, groups)), 1):
        if (number >= _FEWEST_GROUPS and count >= due) or number == len(groups):
            yield count
            due = count * growth
