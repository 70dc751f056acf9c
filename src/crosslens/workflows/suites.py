"""`suite`: several models on several benchmarks, from one TOML file to one report."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from crosslens.core import InputError, StopError, Usage
from crosslens.core.options import PathLike, RunOptions, as_names, user_path
from crosslens.core.progress import notify
from crosslens.engine import (
    RunStopped,
    budget_of,
    load_job,
    prepare_judges,
    refuse_changed_media,
    refuse_missing_media,
    run_job,
    select_judges,
)
from crosslens.reporting.report import report
from crosslens.runs import Job, RunFolder, Summary
from crosslens.workflows.checks import Check, check
from crosslens.workflows.suite_files import Pairing, read_suite


@dataclass(frozen=True, slots=True)
class Suite:
    complete: bool
    summaries: Mapping[str, Summary]
    """By run, named `BENCHMARK/MODEL` after the file's tables. Each is also a folder in `out`."""
    stopped: Mapping[str, str]
    """Why a run ended early. One that had no reply yet has no summary."""
    report: Path | None


def suite(file: PathLike, *, out: PathLike | None = None, max_cost: float | None = None) -> Suite:
    """Run every model of a suite file on every benchmark, then write one report.

    All data is checked before the first request. A run that has to stop does not hold up the
    others, and calling this again goes on where each one ended. `max_cost` caps them together.
    """
    described = read_suite(user_path(file))
    home = described.out if out is None else user_path(out)
    cap = described.max_cost if max_cost is None else max_cost
    runs = {pairing.name: RunFolder(home / pairing.name) for pairing in described.pairings}
    ready = [(pairing, *_prepared(pairing, runs[pairing.name])) for pairing in described.pairings]
    summaries, stopped = {}, {}
    for number, (pairing, job, options) in enumerate(ready, 1):
        name, folder = pairing.name, runs[pairing.name]
        notify(f"Run {number} of {len(ready)}: {name}")
        if cap is not None:
            others = (use for run in runs.values() if run is not folder for use in run.usage())
            left = max(0.0, cap - (Usage.total(others).dollars or 0.0))
            options["max_cost"] = min(left, options.get("max_cost", left))
        if named := as_names(options.get("judge")):
            folder.drop_judges(folder.judges() - {*named})
        try:
            summaries[name] = run_job(
                job, pairing.model, folder.path, options, labels=pairing.labels
            )
        except StopError as error:
            stopped[name] = str(error)
            notify(f"{name} stopped: {error}")
            if isinstance(error, RunStopped) and folder.has_replies():
                summaries[name] = error.summary
    finished = [runs[name].path for name in summaries]
    index = report(finished, out=home / "report").index if finished else None
    complete = not stopped and all(summary.complete for summary in summaries.values())
    return Suite(complete, summaries, stopped, index)


def check_suite(file: PathLike) -> dict[str, Check]:
    """`check` for every run of a suite file. Nothing is sent."""
    return {
        each.name: check(each.benchmark, data=each.data, model=each.model, **each.options)
        for each in read_suite(user_path(file)).pairings
    }


def _prepared(pairing: Pairing, folder: RunFolder) -> tuple[Job, RunOptions]:
    """Its job, and its options with only the judges that fit. Anything amiss is refused now."""
    try:
        job = load_job(pairing.benchmark, pairing.data, pairing.options)
        options: RunOptions = {**pairing.options, "judge": select_judges(job, pairing.options)}
        urls = as_names(options.get("base_url"))
        prepare_judges(job, options, budget_of(options), pairing.model, urls)
        folder.refuse_another(job, pairing.model, "Rename its table to start a new run")
        attempts = folder.latest_attempts()
        refuse_changed_media(job.questions, attempts)
        if not options.get("allow_missing"):
            answered = {id for id, attempt in attempts.items() if attempt.reply}
            refuse_missing_media(job, [q for q in job.questions if q.id not in answered])
    except InputError as error:
        raise InputError(f"{pairing.name}: {error}") from error
    return job, options
