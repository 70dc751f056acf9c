"""`run` and `score`."""

import os
import time
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, overload

from crosslens.core import InputError, Question, StopError
from crosslens.core.errors import describe_disk_error, unknown
from crosslens.core.identity import Weights
from crosslens.core.options import (
    JudgeOptions,
    Names,
    PathLike,
    ProtocolOptions,
    RunOptions,
    Spending,
    as_names,
    user_path,
)
from crosslens.core.progress import notify
from crosslens.core.score import PENDING
from crosslens.engine.early_stop import Goal, Monitor
from crosslens.engine.jobs import load_job, load_under
from crosslens.engine.judges import Judge, embed_ahead, judge_replies, name_judge, prepare_judges
from crosslens.engine.own_files import refuse_changed_files
from crosslens.engine.preflight import (
    refuse_changed_media,
    refuse_changed_prompts,
    refuse_missing_media,
    refuse_unsuited,
)
from crosslens.engine.progress import ask_questions
from crosslens.engine.reuse import recall_replies, report_reuse
from crosslens.engine.shards import parse_shard, split_evenly
from crosslens.models import Gateway, ModelLike, Provider, find_model
from crosslens.models.embeddings import expand_judges
from crosslens.runs import (
    Job,
    Labels,
    Run,
    RunFolder,
    Summary,
    compare_run_with_row,
    find_row,
    read_run,
    runs_in,
    summarise,
    write_summary,
)

_OTHERS = "Left to the other shards. Once they have ended, `crosslens score RUN` sums up."


class RunStopped(StopError):
    """A run ended early. All that it had received is stored, and `summary` accounts for it."""

    def __init__(self, message: str, summary: Summary) -> None:
        super().__init__(message)
        self.summary = summary


def run(
    benchmark: str,
    *,
    data: PathLike,
    model: ModelLike,
    out: PathLike,
    shard: str | None = None,
    ray: str | None = None,
    reuse: PathLike | None = None,
    against: PathLike | None = None,
    until: float | None = None,
    **options: Any,
) -> Summary:
    """Evaluate a model on a benchmark, or go on with the run that `out` holds.

    Args:
        benchmark: A name that `list_benchmarks` gives.
        data: The benchmark's folder, or a file of your own questions.
        model: A spec such as "openai/NAME", a function from a `Request` to the reply's text, or
            an object with `reply_batch(requests)`.
        out: The run's folder.
        shard: "I/N" runs the Ith of N parts of the questions, counted from 0.
        ray: The address of a Ray cluster to spread the work over.
        reuse: An earlier run of the model, whose replies are taken where a request recurs.
        against: A baseline run. This one stops once it is clearly better, worse or the same.
        until: Stop once the main score's interval reaches at most so many points either way.
        **options: Any field of `RunOptions`, such as `frames`, `method` or `max_cost`.

    Raises:
        InputError: A file or an option has to be fixed. No request has been sent.
        RunStopped: The run cannot go on for now. All that it has received is stored.
    """
    chosen = RunOptions.parse(options)
    job, provider = load_job(benchmark, data, chosen), find_model(model, chosen)
    if (goal := Goal.of(against, until, chosen.seed)) and (shard or ray):
        raise InputError("--against and --until follow one process. Leave out --shard and --ray.")
    if against is not None and user_path(against) == user_path(out):
        raise InputError("--against names this very run. Give the baseline's folder.")
    return run_job(job, provider, out, chosen, shard=shard, ray=ray, reuse=reuse, goal=goal)


def run_job(
    job: Job,
    model: Provider,
    out: PathLike,
    options: RunOptions,
    *,
    shard: str | None = None,
    ray: str | None = None,
    reuse: PathLike | None = None,
    goal: Goal | None = None,
    gateway: Gateway | None = None,
    labels: Labels | None = None,
) -> Summary:
    """Do `run` for a job that is already loaded. Runs that share a `gateway` share its budget."""
    folder, (number, count) = RunFolder(out), parse_shard(shard)
    job = continue_job(folder, job, options)
    shards = split_evenly(job.questions, count)
    mine = shards[number]
    refuse_unsuited(job, model)
    if count > 1 and model.is_unnamed and not folder.has_replies():
        raise InputError(
            f"Nothing tells whether {model.spec} has the same weights in every shard. Give them "
            "all one --revision, such as --revision v1."
        )
    if not (ray and model.in_process):  # the workers' machines decide the precision
        identify_weights(model, folder)
        refuse_unsuited(job, model)  # its server may have told more
    refuse_changed_files(job, folder, "Choose another --out (--reuse keeps what still applies)")
    with folder.writing(job, model.spec, model.weights, (number, count), labels):
        model.weights = dict(folder.weights())
        due = _find_due(folder, job, mine, options.allow_missing)
        gateway = gateway or _open_gateway(folder, options, shards, number)
        judges = prepare_judges(job, options, gateway, model, folder)
        if due:
            ids = {question.id for question in due}
            gateway.recall(c for c in folder.calls if c.question in ids or c.role == "probe")
        if due and reuse is not None:
            recall_replies(gateway, reuse, job, model)
            if (earlier := RunFolder(reuse)).exists() and earlier.manifest().wording == job.wording:
                folder.copy_rulings([earlier], job, [judge.name for judge in judges])
        revision = model.weights.get("revision") if model.is_unnamed else None
        with (
            gateway.recording(folder.calls),
            _summarising_if_stopped(folder, job, judges, revision),
        ):
            is_whole = not due and folder.read_stop() is None  # a goal never cuts such a run back
            monitor = Monitor(goal, job, bool(judges)) if goal and not is_whole else None
            folder.write_stop(None)
            began = time.time()
            ask_questions(folder, job, due, model, gateway, judges, ray, monitor)
            if due and reuse is not None:
                report_reuse(folder, reuse, due, began)
            if monitor and monitor.stopped:
                folder.write_stop(monitor.stopped)
            elif judges:
                judge_replies(folder, replace(job, questions=mine), folder.replies(), judges)
        scored, summary = _conclude(folder, job, judges)
    if options.like is not None:
        row = find_row(job.benchmark, options)
        summary = replace(summary, like=compare_run_with_row(row, scored))
    if shard is None:
        return summary
    ids = {question.id for question in mine}
    statuses = {result.score.status for result in scored.results if result.question.id in ids}
    if statuses & {*PENDING}:
        return replace(summary, shard_complete=False)
    unasked = {result.score.reason for result in scored.results if result.score.status == "unasked"}
    problems = {_OTHERS if why in unasked else why: n for why, n in summary.problems.items()}
    return replace(summary, shard_complete=True, problems=problems)


def continue_job(folder: RunFolder, job: Job, options: ProtocolOptions) -> Job:
    """Return the job as the folder has begun it, if that was with a sample that no seed drew."""
    continued = folder.continue_sample(job)
    return continued.with_cues(options) if continued is not job and job.cues else continued


def identify_weights(model: Provider, folder: RunFolder) -> Weights:
    """A checkpoint may be deleted once its run is whole, so failing to find it is told later."""
    try:
        return model.confirm_all()
    except InputError:
        if not folder.has_replies():
            raise
    return model.weights


@overload
def score(
    run: PathLike, *, data: PathLike | None = ..., drop_judge: Names | None = ..., **options: Any
) -> Summary: ...
@overload
def score(
    run: list[str] | list[Path],
    *,
    data: PathLike | None = ...,
    drop_judge: Names | None = ...,
    **options: Any,
) -> list[Summary]: ...
def score(
    run: PathLike | list[str] | list[Path],
    *,
    data: PathLike | None = None,
    drop_judge: Names | None = None,
    **options: Any,
) -> Summary | list[Summary]:
    """Score a run's stored replies again, with any further judges. The model is never asked.

    Args:
        run: A run's folder, or a list of them, for which each embedder is loaded once.
        data: Where to read the keys again, if they were withheld or have been corrected.
        drop_judge: Judges whose verdicts are to count no longer.
        **options: Any field of `JudgeOptions`, such as `judge` or `max_cost`.
    """
    chosen, is_one = JudgeOptions.parse(options), not isinstance(run, list)
    folders = [RunFolder(path) for path in (runs_in(run) if isinstance(run, list) else [run])]
    for folder in folders:
        _amend(folder, data, [*map(name_judge, expand_judges(as_names(drop_judge)))])
    if not is_one:
        embed_ahead([folder.path for folder in folders], chosen)
    summaries = [score_folder(folder, chosen) for folder in folders]
    return summaries[0] if is_one else summaries


def score_folder(folder: RunFolder, options: JudgeOptions) -> Summary:
    job = folder.job()
    gateway = _open_gateway(folder, options, [job.questions], 0)
    judges = prepare_judges(job, options, gateway, folder=folder)
    with (
        closing(folder),
        gateway.recording(folder.calls),
        _summarising_if_stopped(folder, job, judges),
    ):
        if judges:
            judge_replies(folder, job, folder.replies(), judges)
    if not os.access(folder.path, os.W_OK):  # somebody else's
        return summarise(read_run(folder.path, job))
    return _conclude(folder, job, judges)[1]


def _amend(folder: RunFolder, data: PathLike | None, dropped: Sequence[str]) -> None:
    folder.manifest()
    for name in {*dropped} - {ruling.judge for ruling in folder.rulings} if dropped else ():
        raise unknown(f"judge of {folder.path}:", name, folder.judges() or ["none"])
    folder.drop_judges(dropped)
    if data is not None:
        stored = folder.job()
        job = load_under(stored.benchmark.for_data(user_path(data)), data, stored.protocol)
        job = folder.continue_kinds(job)
        folder.rekey(job if stored.protocol.limit is None else job.with_sample_of(stored))


def _find_due(
    folder: RunFolder, job: Job, questions: Sequence[Question], allow_missing: bool
) -> list[Question]:
    """Return the questions that have no reply, having refused all that must not be mixed in."""
    attempts = folder.latest_attempts()
    refuse_changed_media(questions, attempts, others=job.questions)
    due = [q for q in questions if q.id not in attempts or attempts[q.id].reply is None]
    due.sort(key=lambda question: question.id in attempts)  # what failed before comes last
    if not allow_missing:
        refuse_missing_media(job, due)
    if len(due) < len(questions):
        refuse_changed_prompts(job, folder, {id for id in attempts if attempts[id].reply})
        notify(f"{len(questions) - len(due):,} of {len(questions):,} replies are already stored.")
    return due


def _open_gateway(
    folder: RunFolder, options: Spending, shards: Sequence[Sequence[Question]], number: int
) -> Gateway:
    """Shards cannot see each other's requests, so each gets an equal part of the cap.

    Where one has already passed its part, as after an unsharded start, the others make up for it.
    """
    if options.max_cost is None:
        return Gateway(options)
    homes = {question.id: at for at, shard in enumerate(shards) for question in shard}
    gateway, spent = Gateway(options), [0.0] * len(shards)
    for call in folder.read_charges():
        gateway.budget.recall(call)
        spent[homes.get(call.question, 0)] += call.usage.dollars or 0.0
    gateway.budget.spent_dollars = spent[number]
    if len(shards) == 1:
        return gateway
    rooms = [max(0.0, options.max_cost / len(shards) - dollars) for dollars in spent]
    left = max(0.0, options.max_cost - sum(spent))
    room = rooms[number] and rooms[number] * min(1.0, left / sum(rooms))
    gateway.budget.max_dollars = spent[number] + room
    return gateway


def _conclude(folder: RunFolder, job: Job, judges: Sequence[Judge]) -> tuple[Run, Summary]:
    # Under the lock, the shard that ends last also writes last.
    with folder.alone():
        scored = read_run(folder.path, job, [judge.name for judge in judges])
        try:
            return scored, write_summary(scored)
        except OSError as error:
            said = describe_disk_error(error, folder.summary_path)
            raise StopError(f"Cannot write {said}") from error


@contextmanager
def _summarising_if_stopped(
    folder: RunFolder, job: Job, judges: Sequence[Judge], revision: str | None = None
) -> Iterator[None]:
    """`revision` is one that was made up, and that has to be given to go on."""
    try:
        yield
    except StopError as error:
        try:
            summary = _conclude(folder, job, judges)[1]
        except (OSError, StopError):  # the cause may be a full disk
            raise error from None
        raise RunStopped(str(error), summary) from error
    except KeyboardInterrupt:
        given = f", given the revision {revision}" if revision else ""
        notify(
            f"Interrupted. What has arrived is stored; the same command goes on from there{given}."
        )
        with suppress(OSError, StopError):
            _conclude(folder, job, judges)
        raise
