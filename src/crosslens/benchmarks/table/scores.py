"""The scores that a declaration asks for."""

from collections.abc import Collection, Iterable, Mapping, Sequence

from crosslens.benchmarks.base import mean_of, pooled, pooled_by
from crosslens.benchmarks.table.declaration import Declaration, Scoring
from crosslens.core import Credit, Metric, Question
from crosslens.core.errors import unknown


def list_metrics(
    scoring: Scoring, tasks: Sequence[str], questions: Sequence[Question]
) -> list[Metric]:
    """Return one score for each task and each value of the tags in `by`, and then the totals.

    A mean over a task that has no question gets an empty part, and so is not reported.
    """
    by_task: dict[str, list[Question]] = {task: [] for task in tasks}
    for question in questions:
        by_task.setdefault(question.task, []).append(question)
    scores = {task: pooled(task, members) for task, members in by_task.items()}
    totals = {
        name: pooled(name, (q for task in members for q in by_task.get(task, ())))
        for name, members in scoring.pooled.items()
    }
    known = scores | totals
    for name, members in scoring.means.items():
        parts = [known.get(m, pooled(m, ())) for m in (by_task if members == "tasks" else members)]
        totals[name] = mean_of(name, parts)
    if described := [question for question in questions if question.kind == "description"]:
        from crosslens.scoring.similarity import MEASURES

        totals |= {name: pooled(name, described, name) for name in MEASURES}
    if scoring.iou:
        timed = [question for question in questions if question.kind == "interval"]
        totals |= {name: pooled(name, timed, name) for name in map(_name_recall, scoring.iou)}
        totals["mIoU"] = pooled("mIoU", timed)
    if scoring.main != "mIoU":
        totals.setdefault("overall", pooled("overall", questions))

    labelled = [("task", metric) for metric in scores.values()]
    for tag in scoring.by:
        labelled += [(tag, each) for each in _pool_by_tag(tag, questions)]
    metrics: dict[str, Metric] = {}
    for label, metric in labelled:
        is_taken = metric.name in totals or metric.name in metrics
        name = f"{metric.name} ({label})" if is_taken else metric.name
        metrics[name] = Metric(name, metric.parts)
    return [*metrics.values(), *totals.values()]


def check_names(declared: Declaration, questions: Sequence[Question], is_partial: bool) -> None:
    """Refuse a mistyped name, which would silently drop a score or part of one.

    Files that hold only part of the questions may lack a task that is not mistyped.
    """
    scoring, found = declared.scores, dict.fromkeys(question.task for question in questions)
    tasks = declared.tasks or found
    scores = [metric.name for metric in list_metrics(scoring, declared.tasks, questions)]
    named: list[tuple[str, Iterable[str], Collection[str]]] = [
        ("task", found, tasks),
        ("tag", scoring.by, {tag for question in questions for tag in question.tags}),
        ("score", [scoring.main], scores),
    ]
    if declared.tasks or not is_partial:
        named += [("task", members, tasks) for members in scoring.pooled.values()]
        means = (members for members in scoring.means.values() if members != "tasks")
        named += [("task or pooled score", each, [*tasks, *scoring.pooled]) for each in means]
    for what, names, known in named:
        for name in names:
            if name not in known:
                raise unknown(what, name, known)


def credit_recalls(scoring: Scoring, overlap: Credit) -> Mapping[str, Credit]:
    """Return whether an interval's overlap with the key reaches each threshold."""
    return {
        _name_recall(least): Credit(
            float(overlap.value >= least), float(overlap.authors_rule >= least)
        )
        for least in scoring.iou
    }


def _name_recall(least: float) -> str:
    return f"R@{least:g}"


def _pool_by_tag(tag: str, questions: Sequence[Question]) -> list[Metric]:
    return pooled_by(lambda question: question.tags.get(tag), questions)
