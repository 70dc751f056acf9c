"""`run` and `score`."""

import os
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Unpack, overload

from crosslens.core import InputError, Model, Question, StopError
from crosslens.core.errors import require, unknown
from crosslens.core.options import JudgeOptions, PathLike, RunOptions, ScoreOptions, as_names, given
from crosslens.core.progress import notify, progress
from crosslens.engine.asker import Asker
from crosslens.engine.jobs import load_job, load_under
from crosslens.engine.judges import Judge, embed_ahead, judge_replies, prepare_judges
from crosslens.engine.preflight import (
    refuse_changed_media,
    refuse_changed_prompts,
    refuse_missing_media,
    refuse_too_many_images,
)
from crosslens.engine.remembering import RememberingModel
from crosslens.engine.serving import budget_of, concurrency_of, connect_model, limits_for
from crosslens.engine.shards import parse_shard, split_evenly
from crosslens.media.store import FrameStore
from crosslens.models import Budget, plain_spec
from crosslens.models.embeddings import expand_judges
from crosslens.runs import (
    Attempt,
    Job,
    Labels,
    Run,
    RunFolder,
    Shown,
    Summary,
    read_run,
    runs_in,
    summarise,
    write_summary,
)


class RunStopped(StopError):
    """A run ended early. All that it had received is stored, and `summary` accounts for it."""

    def __init__(self, message: str, summary: Summary) -> None:
        super().__init__(message)
        self.summary = summary


def run(
    benchmark: str,
    *,
    data: PathLike,
    model: str,
    out: PathLike,
    shard: str | None = None,
    ray: str | None = None,
    reuse: PathLike | None = None,
    **options: Unpack[RunOptions],
) -> Summary:
    """Evaluate a model on a benchmark, or go on with the run that `out` holds.

    `reuse` is an earlier run of the model, whose replies are taken where the very request recurs.
    Raises `InputError` before any request for bad input, and `RunStopped` if it cannot go on.
    """
    options = given(options, RunOptions)
    if ray and reuse is not None:
        raise InputError("--reuse works on one machine. Leave out --ray.")
    job = load_job(benchmark, data, options)
    return run_job(job, model, out, options, shard=shard, ray=ray, reuse=reuse)


def run_job(
    job: Job,
    model: str,
    out: PathLike,
    options: RunOptions,
    *,
    shard: str | None = None,
    ray: str | None = None,
    reuse: PathLike | None = None,
    opened: Model | None = None,
    budget: Budget | None = None,
    labels: Labels | None = None,
) -> Summary:
    """`run` for a job that is already loaded. Runs can share an `opened` model and a `budget`."""
    number, shards = parse_shard(shard)
    mine = split_evenly(job.questions, shards)[number]
    folder, model = RunFolder(out), plain_spec(model)
    with folder.writing(job, model, f"{number}-of-{shards}", labels), ExitStack() as stack:
        attempts = folder.latest_attempts()
        refuse_changed_media(mine, attempts)
        due = [q for q in mine if q.id not in attempts or attempts[q.id].reply is None]
        due.sort(key=lambda question: question.id in attempts)  # what failed before comes last
        if not options.get("allow_missing"):
            refuse_missing_media(job, due)
        if len(due) < len(mine):
            refuse_changed_prompts(job, folder, {id for id in attempts if attempts[id].reply})
            notify(f"{len(mine) - len(due):,} of {len(mine):,} replies are already stored.")
        budget = budget or _budget(folder, mine, options, shards)
        judges = prepare_judges(job, options, budget, model, as_names(options.get("base_url")))
        if due and reuse is not None:
            connect = partial(connect_model, model, options, budget)
            opened = stack.enter_context(closing(RememberingModel(model, connect, folder.path)))
            opened.learn_from(reuse, job)
            if (earlier := RunFolder(reuse)).exists() and earlier.manifest().wording == job.wording:
                folder.take_verdicts([earlier], job, [judge.name for judge in judges])
        with _summarised_if_stopped(folder, job, judges):
            if due:
                _ask(folder, job, due, model, options, budget, ray, opened)
            if judges:
                judge_replies(folder, replace(job, questions=mine), folder.replies(), judges)
        scored, summary = _conclude(folder, job, judges)
    if shard is None:
        return summary
    ids = {question.id for question in mine}
    statuses = {result.score.status for result in scored.results if result.question.id in ids}
    return replace(summary, shard_complete=not statuses & {"failed", "unjudged"})


@overload
def score(run: PathLike, **options: Unpack[ScoreOptions]) -> Summary: ...
@overload
def score(run: list[str] | list[Path], **options: Unpack[ScoreOptions]) -> list[Summary]: ...
def score(
    run: PathLike | list[str] | list[Path], **options: Unpack[ScoreOptions]
) -> Summary | list[Summary]:
    """Score a run's stored replies again, with any further judges. The model is never asked.

    With `data`, the answers are read again from there, for keys that were withheld or corrected.
    For a list of runs, each embedder is loaded once.
    """
    options = given(options, ScoreOptions)
    if not isinstance(run, list):
        return _score(RunFolder(run), options)
    embed_ahead(runs := runs_in(run), options)
    return [_score(RunFolder(each), options) for each in runs]


def _score(folder: RunFolder, options: ScoreOptions) -> Summary:
    job = folder.job()
    dropped = expand_judges(as_names(options.get("drop_judge")))
    for name in {*dropped} - {ruling.judge for ruling in folder.rulings} if dropped else ():
        raise unknown(f"judge of {folder.path}:", name, folder.judges() or ["none"])
    folder.drop_judges(dropped)
    if "data" in options:
        folder.rekey(load_under(job.name, options["data"], job.protocol))
        job = folder.job()
    judges = prepare_judges(job, options, _budget(folder, job.questions, options))
    with closing(folder), _summarised_if_stopped(folder, job, judges):
        if judges:
            judge_replies(folder, job, folder.replies(), judges)
    if not os.access(folder.path, os.W_OK):  # somebody else's
        return summarise(read_run(folder.path, job))
    return _conclude(folder, job, judges)[1]


def _budget(
    folder: RunFolder, questions: Sequence[Question], options: JudgeOptions, shards: int = 1
) -> Budget:
    """Shards cannot see each other's requests in flight, so each gets an equal part of the cap."""
    if "max_cost" not in options:
        return budget_of(options)
    share: JudgeOptions = {**options, "max_cost": options["max_cost"] / shards}
    own = None if shards == 1 else {question.id for question in questions}
    return budget_of(share, folder.usage(own))


def _ask(
    folder: RunFolder,
    job: Job,
    questions: Sequence[Question],
    spec: str,
    options: RunOptions,
    budget: Budget,
    ray: str | None,
    opened: Model | None,
) -> None:
    def keep(attempt: Attempt, shown: Shown | None) -> None:
        folder.attempts.append(attempt)
        if shown is not None:
            folder.prompts.append(shown)

    with FrameStore() as store, ExitStack() as stack:
        if most := limits_for(spec, options).max_images:
            refuse_too_many_images(job, questions, store.timeline, most)
        if ray:
            require("ray", "ray")
            from crosslens.engine.ray import ask_on_cluster

            attempts = ask_on_cluster(ray, job, questions, spec, options, budget, keep)
        else:
            model = opened or stack.enter_context(closing(connect_model(spec, options, budget)))
            attempts = Asker(job, store, model, concurrency_of(options)).ask(questions, keep)
        with closing(attempts), progress(f"Asking {spec}", len(questions)) as advance:
            for attempt in attempts:
                advance(failed=attempt.reply is None)


def _conclude(folder: RunFolder, job: Job, judges: Sequence[Judge]) -> tuple[Run, Summary]:
    # Under the lock, the shard that ends last also writes last.
    with folder.alone():
        scored = read_run(folder.path, job, [judge.name for judge in judges])
        return scored, write_summary(scored)


@contextmanager
def _summarised_if_stopped(folder: RunFolder, job: Job, judges: Sequence[Judge]) -> Iterator[None]:
    try:
        yield
    except StopError as error:
        with suppress(OSError):  # the cause may be a full disk
            raise RunStopped(str(error), _conclude(folder, job, judges)[1]) from error
        raise
    except KeyboardInterrupt:
        notify("Interrupted. What has arrived is stored; the same command goes on from there.")
        with suppress(OSError):
            _conclude(folder, job, judges)
        raise
