"""`suite`: several models on several benchmarks, from one TOML file to one report."""

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from crosslens.core import InputError, StopError, Usage
from crosslens.core.options import PathLike, RunOptions, user_path
from crosslens.core.progress import notify
from crosslens.engine import (
    RunStopped,
    continue_job,
    identify_weights,
    load_job,
    name_judge,
    prepare_judges,
    refuse_changed_files,
    refuse_changed_media,
    refuse_missing_media,
    refuse_unsuited,
    run_job,
    select_judges,
)
from crosslens.models import Gateway, Provider, find_model
from crosslens.reporting.report import report
from crosslens.runs import Job, RunFolder, Summary
from crosslens.workflows.checks import Check, check
from crosslens.workflows.suite_files import Pairing, read_suite

_REMEDY = "Rename its table to start a new run"


@dataclass(frozen=True, slots=True)
class Suite:
    complete: bool
    summaries: Mapping[str, Summary]
    """By run, named `BENCHMARK/MODEL` after the file's tables, with any swept values as in
    `crossvid/qwen,frames=8`. Each is also a folder in `out`."""
    stopped: Mapping[str, str]
    """Why a run ended early. One that had no reply yet has no summary."""
    report: Path | None
    main_scores: Mapping[str, str]
    """The name of each summary's main score."""


def suite(file: PathLike, *, out: PathLike | None = None, max_cost: float | None = None) -> Suite:
    """Run every model of a suite file on every benchmark and swept value, then write one report.

    All data is checked before the first request. A run that has to stop does not hold up the
    others, and calling this again goes on where each one ended.

    Args:
        file: The suite's TOML file.
        out: The folder for its runs and its report, in the place of the file's own.
        max_cost: The most dollars that all of its runs may cost together.
    """
    described = read_suite(user_path(file))
    home = described.out if out is None else user_path(out)
    cap = described.max_cost if max_cost is None else max_cost
    runs = {pairing.name: RunFolder(home / pairing.name) for pairing in described.pairings}
    ready = [(pairing, *_prepare(pairing, runs[pairing.name])) for pairing in described.pairings]
    unnamed = [model for _, _, model, _ in ready if model.is_unnamed]
    for model in unnamed:  # with one made-up revision for all, one line in the file resumes them
        model.weights["revision"] = unnamed[0].weights["revision"]
    summaries, stopped = {}, {}
    latest: dict[object, RunFolder] = {}
    for number, (pairing, job, model, options) in enumerate(ready, 1):
        name, folder = pairing.name, runs[pairing.name]
        code = job.protocol.method, job.protocol.sampler
        notify(f"Run {number} of {len(ready)}: {name}")
        if cap is not None:
            others = (c.usage for r in runs.values() if r is not folder for c in r.read_charges())
            left = max(0.0, cap - (Usage.total(others).dollars or 0.0))
            own = left if options.max_cost is None else options.max_cost
            options = replace(options, max_cost=min(left, own))
        if options.judge:
            folder.drop_judges(folder.judges() - {*map(name_judge, options.judge)})
        try:
            with _naming_keys(pairing):
                # A prompt file may be edited between two runs, or while a model loads.
                refuse_changed_files(job, earlier := latest.get(code, folder), _REMEDY)
                summaries[name] = run_job(job, model, folder.path, options, labels=pairing.labels)
                refuse_changed_files(job, earlier, _REMEDY)
        except StopError as error:
            stopped[name] = pairing.name_keys(str(error))
            notify(f"{name} stopped: {stopped[name]}")
            if isinstance(error, RunStopped) and folder.has_replies():
                summaries[name] = error.summary
        if name in summaries:
            latest[code] = folder
    finished = [runs[name].path for name in summaries]
    index = report(finished, out=home / "report").index if finished else None
    complete = not stopped and all(summary.complete for summary in summaries.values())
    benchmarks = {pairing.name: job.benchmark for pairing, job, *_ in ready}
    main_scores = {
        name: benchmarks[name].main_score({score: each.n for score, each in summary.scores.items()})
        for name, summary in summaries.items()
    }
    return Suite(complete, summaries, stopped, index, main_scores)


def check_suite(file: PathLike) -> dict[str, Check]:
    """Do `check` for every run of a suite file, and return what it finds by run. Nothing is sent.

    Args:
        file: The suite's TOML file.
    """
    checks = {}
    for each in read_suite(user_path(file)).pairings:
        with _naming_keys(each):
            found = check(each.benchmark, data=each.data, model=each.model, **vars(each.options))
        checks[each.name] = replace(
            found,
            over_limit=list(map(each.name_keys, found.over_limit)),
            warnings=list(map(each.name_keys, found.warnings)),
        )
    return checks


def _prepare(pairing: Pairing, folder: RunFolder) -> tuple[Job, Provider, RunOptions]:
    """Refuse anything amiss now. The options come back with only the judges that fit."""
    with _naming_keys(pairing):
        job = load_job(pairing.benchmark, pairing.data, pairing.options)
        job = continue_job(folder, job, pairing.options)
        options = replace(pairing.options, judge=tuple(select_judges(job, pairing.options)))
        model = find_model(pairing.model, pairing.options)
        model.spec = pairing.spec
        refuse_unsuited(job, model)
        prepare_judges(job, options, Gateway(options), model, folder)
        weights = identify_weights(model, folder) if folder.has_replies() else model.weights
        refuse_changed_files(job, folder, _REMEDY)
        folder.refuse_another(job, model.spec, weights, _REMEDY)
        attempts = folder.latest_attempts()
        refuse_changed_media(job.questions, attempts)
        if not options.allow_missing:
            answered = {id for id, attempt in attempts.items() if attempt.reply}
            refuse_missing_media(job, [q for q in job.questions if q.id not in answered])
    return job, model, options


@contextmanager
def _naming_keys(pairing: Pairing) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        said = pairing.name_keys(re.sub(r"Choose another --out[^,.]*", _REMEDY, str(error)))
        raise InputError(f"{pairing.name}: {said}") from error
