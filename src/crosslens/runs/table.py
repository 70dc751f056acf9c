"""Runs as one table, with a row for each question: `dataframe`, and the CSV of `export`."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

from crosslens.core import MAIN, InputError, Usage
from crosslens.core.options import PathLike
from crosslens.models import Charge
from crosslens.runs.folder import runs_in
from crosslens.runs.results import Run, read_run

if TYPE_CHECKING:
    import pandas

_COSTS = {
    "calls": "Int64",
    "input_tokens": "Int64",
    "output_tokens": "Int64",
    "cached_tokens": "Int64",
    "seconds": "float64",
    "dollars": "float64",
    "judge_dollars": "float64",
}
_ALWAYS_TOLD = ("frames", "max_side", "input", "sampler")
_NOT_TOLD = ("data", "reader", "judges", "extra", "left_out")


def dataframe(runs: PathLike | Sequence[PathLike]) -> "pandas.DataFrame":
    """Return a pandas table with a row for each question of each run.

    It holds the reply, its credit, and the tokens, seconds and dollars that the question took,
    retries included. What is not known, such as the credit of a failed question, is missing.

    Args:
        runs: Runs' folders, or folders of runs such as a suite's.
    """
    import pandas

    header, rows = tabulate(read_runs(runs), pending=None)
    return pandas.DataFrame(rows, columns=header).astype({**_COSTS, "value": "float64"})


def read_runs(paths: PathLike | Sequence[PathLike]) -> list[Run]:
    """Read each run that the paths name, once."""
    distinct = {path.expanduser().resolve(): path for path in runs_in(paths)}
    if not distinct:
        raise InputError("Give at least one run.")
    return [read_run(path) for path in distinct.values()]


def tabulate(runs: Sequence[Run], pending: float | None = 0.0) -> tuple[list[str], list[list[Any]]]:
    """Return the header and rows. `pending` is the credit of a question that has none yet."""
    settings = [_list_settings(run) for run in runs]
    rows = [
        {**row, "run": name, **own}
        for run, name, own in zip(runs, _name_runs(runs), settings, strict=True)
        for row in _list_rows(run, pending)
    ]
    header = list(dict.fromkeys(name for row in rows for name in row))
    return header, [[row.get(name) for name in header] for row in rows]


def _name_runs(runs: Sequence[Run]) -> list[str]:
    """Each is called by its folder, with as many folders above it as tell all of them apart."""
    paths = [run.folder.path.resolve().parts for run in runs]
    for depth in range(1, max(map(len, paths)) + 1):
        names = ["/".join(parts[-depth:]) for parts in paths]
        if max(Counter(names).values()) == 1:
            break
    return names


def _list_settings(run: Run) -> dict[str, Any]:
    protocol = run.protocol
    told = {name: getattr(protocol, name) for name in _ALWAYS_TOLD}
    for name, (_, value) in type(protocol)().differences(protocol).items():
        if name not in _NOT_TOLD:
            told[name] = ", ".join(map(str, value)) if isinstance(value, tuple) else value
    if run.labels:
        told = {**run.labels.sweep, **told}
    told |= {name: run.weights[name] for name in ("revision", "step") if name in run.weights}
    named = {"benchmark": run.job.name, "model": run.model}
    return named | {f"setting:{name}": value for name, value in told.items()}


def _list_rows(run: Run, pending: float | None) -> Iterator[dict[str, Any]]:
    calls: dict[tuple[str, bool], list[Charge]] = defaultdict(list)
    for call in run.folder.read_charges():
        calls[call.question, call.role == "judge"].append(call)
    measures = dict.fromkeys(name for result in run.results for name in result.score.credits)
    for result in run.results:
        question, score = result.question, result.score
        credits = {name: score.credit(name).value for name in (MAIN, *measures)}
        earned = {name: pending if score.is_pending(name) else credits[name] for name in credits}
        yield {
            "id": question.id,
            "task": question.task,
            "question": question.text,
            "key": question.answer,
            "reply": result.reply and result.reply.text,
            "answer": score.answer,
            "status": score.status,
            "value": earned.pop(MAIN),
            "authors_rule": pending if score.is_pending() else score.credit().authors_rule,
            **earned,
            "reason": score.reason,
            **{f"tag:{tag}": value for tag, value in question.tags.items()},
            **({"copy_of": question.copy_of} if run.protocol.rotate else {}),
            "weight": question.weight * question.stands_for,
            **_add_up(calls[question.id, False]),
            "judge_dollars": Usage.total(call.usage for call in calls[question.id, True]).dollars,
        }


def _add_up(calls: Sequence[Charge]) -> dict[str, float | None]:
    usage = Usage.total(call.usage for call in calls)
    times = [call.seconds for call in calls if call.seconds is not None]
    is_counted = bool(usage.input_tokens or usage.output_tokens)
    tokens = ("input_tokens", "output_tokens", "cached_tokens")
    return {
        "calls": len(times) or None,
        **{name: getattr(usage, name) if is_counted else None for name in tokens},
        "seconds": round(sum(times), 4) if times else None,
        "dollars": usage.dollars,
    }
