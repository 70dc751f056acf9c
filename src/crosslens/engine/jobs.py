"""From a benchmark's name, its files and the user's options to the questions to ask."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, cast

from crosslens.benchmarks import Benchmark, BenchmarkLike, find_benchmark
from crosslens.benchmarks.contract import check_main_score, check_questions
from crosslens.core import Generation, InputError, Protocol, Question, Wording
from crosslens.core.code import is_reference, load_code
from crosslens.core.errors import BadRows, join_names, unknown
from crosslens.core.files import read_templates
from crosslens.core.options import (
    Code,
    PathLike,
    ProtocolOptions,
    split_names,
    user_path,
)
from crosslens.core.outline import describe_code
from crosslens.core.progress import notify
from crosslens.core.values import quote_value
from crosslens.engine.methods import METHODS
from crosslens.media.samplers import SAMPLERS
from crosslens.runs import TABLE, Job, apply_row, read_record

_SHARED_TEMPLATES = Path(__file__).with_name("prompts.toml")

_VOTING_TEMPERATURE = 0.7
"""Greedy replies would all cast the same vote."""
DEFAULT_SCORER = "google/siglip-base-patch16-224"


def load_job(
    name: BenchmarkLike, data: PathLike, options: ProtocolOptions, bad_rows: list[str] | None = None
) -> Job:
    """Read and select the questions. No frame is decoded.

    Given a list for `bad_rows`, their problems go there and the job holds the other rows.
    """
    benchmark = find_benchmark(name).for_data(user_path(data))
    protocol = make_protocol(benchmark, options)
    job = load_under(benchmark, data, protocol, options.prompts, bad_rows).with_cues(options)
    if options.subtitles:
        job = job.with_subtitles()
    elif subtitled := sum(any(view.subtitles for view in q.views) for q in job.questions):
        notify(f"{subtitled:,} questions have subtitles, which are shown only with --subtitles.")
    records = [read_record(path, required=True) for path in options.trained_on]
    if options.prompts:
        records.append(read_record(options.prompts))
    return with_code(replace(job, exposure=job.exposure.union(*records)), options)


def make_job(name: BenchmarkLike, options: ProtocolOptions, templates: Mapping[str, str]) -> Job:
    """Make a job with no file behind it, to ask questions that the caller holds."""
    benchmark = find_benchmark(name)
    wording = _wording(benchmark, Path()).replaced(templates, "crosslens")
    wording, protocol = _reword(wording, options.prompts), make_protocol(benchmark, options)
    return with_code(Job(benchmark.name, benchmark, Path(), protocol, wording, ()), options)


def with_code(job: Job, options: ProtocolOptions) -> Job:
    """Give a job the user's method and sampler, and its protocol their names."""
    method, sampler = _find_code("method", options.method), _find_code("sampler", options.sampler)
    protocol = job.protocol
    if sampler is not None:
        protocol = replace(protocol, sampler=describe_code(sampler))
    if method is not None:
        protocol = replace(protocol, method=describe_code(method))
    elif isinstance(options.method, str):
        protocol = replace(protocol, method=_spelt("method", [options.method], list(METHODS))[0])
        method = METHODS[options.method.casefold()]
    return replace(job, protocol=protocol, method=method, sampler=sampler)


def load_under(
    name: BenchmarkLike,
    data: PathLike,
    protocol: Protocol,
    prompts: PathLike | None = None,
    bad_rows: list[str] | None = None,
) -> Job:
    benchmark = find_benchmark(name)
    path = user_path(data)
    if not path.exists():
        raise InputError(f"--data {data} does not exist.")
    if re.search("[\udc80-\udcff]", str(path)):
        raise InputError(f"The path {str(path)!a} is not UTF-8 text. Rename it, or link to it.")
    protocol = benchmark.settled(path, protocol)
    try:
        questions = benchmark.load(path, protocol)
        check_questions(benchmark, questions)
        check_main_score(benchmark, protocol, questions)
    except OSError as error:
        raise InputError(f"Cannot read {error.filename or data}: {error.strerror}.") from error
    except BadRows as error:
        questions = [row for row in error.good if isinstance(row, Question)]
        if bad_rows is None or not questions:
            raise
        bad_rows += error.problems
    if not questions:
        raise InputError(f"{data} holds no questions for {benchmark.name}.")
    if repeated := [id for id, n in Counter(q.id for q in questions).items() if n > 1]:
        raise InputError(f"{data} repeats question ids: {join_names(repeated)}. Make each unique.")
    protocol = replace(protocol, tasks=_tasks_present(benchmark, protocol, questions))
    wording = _reword(_wording(benchmark, path), prompts)
    job = Job(benchmark.name, benchmark, path, protocol, wording, ()).with_wording(wording)
    job = job.select(job.protocol, questions)
    _tell_of_exceptions(job)
    return job


def make_protocol(benchmark: Benchmark, options: ProtocolOptions) -> Protocol:
    """Return the benchmark's defaults, with every option that was given."""
    options = apply_row(benchmark, options)
    usual, temperature = benchmark.defaults, options.temperature
    if options.samples > 1 and temperature is None:
        temperature = _VOTING_TEMPERATURE
    is_built_in = isinstance(options.sampler, str) and not is_reference(options.sampler)
    return replace(
        usual,
        **_sampling(str(options.sampler) if is_built_in else usual.sampler, options.scorer),
        tasks=_spelt("task", split_names(options.tasks), benchmark.card.tasks),
        settings=_settings(benchmark, options.settings),
        limit=options.limit,
        seed=options.seed,
        frames=options.frames or usual.frames,
        fps=options.fps or usual.fps,
        input=_spelt("input", [options.input or usual.input], ("images", "video"))[0],
        max_side=usual.max_side if options.max_side is None else options.max_side or None,
        max_pixels=usual.max_pixels if options.max_pixels is None else options.max_pixels or None,
        samples=options.samples,
        blind=options.blind or usual.blind,
        view=options.view,
        drop_view=options.drop_view,
        rotate=options.rotate or usual.rotate,
        think=options.think or usual.think,
        generation=Generation(
            options.max_tokens,
            temperature,
            options.top_p,
            options.reasoning_effort,
            options.image_detail and _spelt("detail", [options.image_detail], ("low", "high"))[0],
            extra=options.extra_body,
        ),
    )


def _find_code(option: str, given: Code | None) -> Callable[..., Any] | None:
    """Return the user's function, or None for a built-in name."""
    if given is None or (isinstance(given, str) and not is_reference(given)):
        return None
    code = load_code(given) if isinstance(given, str) else given
    if not callable(code):
        raise InputError(f"The {option} must be a function, and {quote_value(given)} is not.")
    return cast("Callable[..., Any]", code)


def _spelt(what: str, names: Iterable[str], choices: Sequence[str]) -> tuple[str, ...]:
    """Names as `choices` spells and orders them. With no choices yet, any name passes."""
    if not choices:
        return tuple(names)
    folded = {choice.casefold() for choice in choices}
    wanted = set()
    for name in names:
        if name.casefold() not in folded:
            raise unknown(what, name, choices)
        wanted.add(name.casefold())
    return tuple(choice for choice in choices if choice.casefold() in wanted)


def _sampling(sampler: str, scorer: str | None) -> dict[str, Any]:
    (sampler,) = _spelt("sampler", [sampler], [*SAMPLERS, "aks"])
    if sampler == "aks":
        return {"sampler": sampler, "scorer": (scorer or DEFAULT_SCORER).removeprefix("hf/")}
    if scorer is not None:
        raise InputError("--scorer is for --sampler aks. Add that, or leave it out.")
    return {"sampler": sampler}


def _settings(benchmark: Benchmark, given: Mapping[str, str]) -> dict[str, str]:
    offered = benchmark.card.settings
    settings = dict(benchmark.defaults.settings)
    for name, value in given.items():
        if not offered:
            raise InputError(f"{benchmark.card.title} has no settings, so {name!r} is not one.")
        (spelt,) = _spelt("setting", [name], list(offered))
        (settings[spelt],) = _spelt(spelt, [str(value)], offered[spelt])
    return settings


def _tasks_present(
    benchmark: Benchmark, protocol: Protocol, questions: Sequence[Question]
) -> tuple[str, ...]:
    """The tasks of the run. Files that lack some of a benchmark's tasks make it a subset."""
    present = list(dict.fromkeys(question.task for question in questions))
    if protocol.tasks and not benchmark.card.tasks:
        return _spelt("task", protocol.tasks, present)
    absent = [task for task in protocol.tasks or benchmark.card.tasks if task not in present]
    if absent and protocol.tasks:
        raise InputError(f"The data has no questions for {join_names(absent)}.")
    if absent:
        notify(f"The data has no questions for {join_names(absent, 5)}, so this run is a subset.")
        return tuple(task for task in benchmark.card.tasks if task in present)
    return protocol.tasks


def _tell_of_exceptions(job: Job) -> None:
    if job.protocol.left_out:
        notify(f"{job.protocol.left_out:,} questions lack that view, so this run is a subset.")
    if drafts := sum(question.tags.get("review") == "unverified" for question in job.questions):
        notify(f"{drafts:,} questions are model-labelled and unverified. See `crosslens review`.")
    if job.protocol.rotate:
        rotated = {question.copy_of for question in job.questions if question.copy_of}
        if not rotated:
            raise InputError("No question has options that can be rotated. Leave out --rotate.")
        if fixed := [q.id for q in job.questions if not q.copy_of and q.id not in rotated]:
            notify(
                f"{len(fixed):,} questions are asked once, since they have no options or refer to "
                f"them by letter or place: {join_names(fixed, 3)}."
            )


def user_templates(prompts: PathLike) -> dict[str, str]:
    """Those of a prompts file, without the record that `adapt prompt` leaves in it."""
    found = read_templates(user_path(prompts))
    return {name: text for name, text in found.items() if not name.startswith(f"{TABLE}.")}


def _wording(benchmark: Benchmark, data: Path) -> Wording:
    own = benchmark.wording(data)
    return Wording({**read_templates(_SHARED_TEMPLATES), **own.templates}, own.source)


def _reword(wording: Wording, prompts: PathLike | None) -> Wording:
    if prompts is None:
        return wording
    templates = user_templates(prompts)
    for name in templates:
        if name not in wording.templates and not name.startswith("context."):
            raise unknown(f"template in {prompts}:", name, wording.templates)
    return wording.replaced(templates, "user")
