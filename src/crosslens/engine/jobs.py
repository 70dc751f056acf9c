"""From a benchmark's name, its files and the user's options to the questions to ask."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from crosslens.benchmarks import Benchmark, find_benchmark
from crosslens.benchmarks.contract import check_questions
from crosslens.core import Generation, InputError, Protocol, Question, Wording
from crosslens.core.errors import BadRows, join_names, unknown
from crosslens.core.files import read_templates
from crosslens.core.options import (
    PathLike,
    ProtocolOptions,
    as_names,
    comma_separated,
    flag_of,
    user_path,
)
from crosslens.core.progress import notify
from crosslens.media.samplers import SAMPLERS
from crosslens.runs import TABLE, Job, read_record

_SHARED_TEMPLATES = Path(__file__).with_name("prompts.toml")
MAX_FRAMES = 20_000
DEFAULT_SCORER = "google/siglip-base-patch16-224"


def load_job(
    name: str, data: PathLike, options: ProtocolOptions, bad_rows: list[str] | None = None
) -> Job:
    """Read and select the questions. No media is opened.

    Given a list for `bad_rows`, their problems go there and the job holds the other rows.
    """
    benchmark = find_benchmark(name)
    protocol = protocol_for(benchmark, options)
    job = load_under(name, data, protocol, options.get("prompts"), bad_rows).with_cues(options)
    records = [read_record(path, required=True) for path in as_names(options.get("trained_on"))]
    if prompts := options.get("prompts"):
        records.append(read_record(prompts))
    return replace(job, exposure=job.exposure.union(*records))


def load_under(
    name: str,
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
    except OSError as error:
        raise InputError(f"Cannot read {error.filename or data}: {error.strerror}.") from error
    except BadRows as error:
        questions = [row for row in error.good if isinstance(row, Question)]
        if bad_rows is None or not questions:
            raise
        bad_rows += error.problems
    if not questions:
        raise InputError(f"{data} holds no questions for {name}.")
    if repeated := [id for id, n in Counter(q.id for q in questions).items() if n > 1]:
        raise InputError(f"{data} repeats question ids: {join_names(repeated)}. Make each unique.")
    protocol = replace(protocol, tasks=_tasks_present(benchmark, protocol, questions))
    wording = _wording(benchmark, path, prompts)
    job = Job(name.lower(), benchmark, path, protocol, wording, ()).worded(wording)
    job = job.ablating(job.protocol, questions)
    _tell_of_exceptions(job)
    return job


def protocol_for(benchmark: Benchmark, options: ProtocolOptions) -> Protocol:
    """The benchmark's defaults, with every option that was given."""
    given: dict[str, Any] = {name: value for name, value in options.items() if value is not None}
    floors = {"limit": 1, "frames": 1, "max_tokens": 1, "max_side": 0, "max_pixels": 0}
    for name, floor in (floors | {"temperature": 0, "top_p": 0}).items():
        if not given.get(name, floor) >= floor:
            raise InputError(f"{flag_of(name)} must be at least {floor}, not {given[name]}.")
    for name, most in {"frames": MAX_FRAMES, "top_p": 1}.items():
        if given.get(name, 0) > most:
            raise InputError(f"{flag_of(name)} may be at most {most:,}, not {given[name]:,}.")
    plain = ("limit", "frames", "blind", "rotate", "think")
    overrides = ("max_tokens", "temperature", "top_p", "reasoning_effort")
    changes = {name: given[name] for name in plain if name in given}
    changes |= {name: str(given[name]) for name in ("view", "drop_view") if name in given}
    changes |= {name: given[name] or None for name in ("max_side", "max_pixels") if name in given}
    return replace(
        benchmark.defaults,
        **changes,
        **_sampling(given.get("sampler", benchmark.defaults.sampler), given.get("scorer")),
        tasks=_spelt("task", comma_separated(given.get("tasks")), benchmark.card.tasks),
        settings=_settings(benchmark, given.get("settings", {})),
        generation=Generation(
            **{name: given.get(name) for name in overrides}, extra=given.get("extra_body", {})
        ),
    )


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


def _wording(benchmark: Benchmark, data: Path, prompts: PathLike | None) -> Wording:
    own = benchmark.wording(data)
    wording = Wording({**read_templates(_SHARED_TEMPLATES), **own.templates}, own.source)
    if prompts is None:
        return wording
    templates = user_templates(prompts)
    for name in templates:
        if name not in wording.templates and not name.startswith("context."):
            raise unknown(f"template in {prompts}:", name, wording.templates)
    return wording.replaced(templates, "user")
