"""From a benchmark's name, its files and the user's options to the questions to ask."""

import os
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from crosslens.benchmarks import Benchmark, find_benchmark
from crosslens.core import Generation, InputError, Protocol, Question, Video, Wording, digest
from crosslens.core.ablations import ablated, having_view
from crosslens.core.errors import BadRows, listed, unknown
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
from crosslens.engine.contract import check_questions
from crosslens.engine.cues import IMAGES_PER_QUESTION, Cue, cues_digest, find_cues
from crosslens.engine.exposure import TABLE, Marks, read_record
from crosslens.media.samplers import SAMPLERS

_SHARED_TEMPLATES = Path(__file__).with_name("prompts.toml")
MAX_FRAMES = 20_000
DEFAULT_SCORER = "google/siglip-base-patch16-224"


@dataclass(frozen=True, slots=True)
class Job:
    """Questions, and how they are to be asked of any model."""

    name: str
    benchmark: Benchmark
    data: Path
    protocol: Protocol
    wording: Wording
    questions: Sequence[Question]
    cues: Mapping[str, Cue] = field(default_factory=dict)
    """By question id. Only a job that is about to be asked has them."""
    exposure: Marks = frozenset()
    """What its prompts were fitted to, and what `--trained-on` says that the model was."""

    def worded(self, wording: Wording) -> "Job":
        prompts = f"{wording.source}:{digest(wording.templates)[:8]}"
        return replace(self, wording=wording, protocol=replace(self.protocol, prompts=prompts))

    def with_questions(self, questions: Sequence[Question]) -> "Job":
        try:
            data = digest([(asked(question), key(question)) for question in questions])
        except TypeError as error:
            raise InputError(
                f"{self.data} holds a value that cannot be stored ({error}). Put it in quotes."
            ) from error
        return replace(self, questions=questions, protocol=replace(self.protocol, data=data))

    def ablating(self, protocol: Protocol, questions: Sequence[Question]) -> "Job":
        """The job that selects from these plain questions and asks them as `protocol` says.

        Its data digest is taken before the ablation, and so equals that of the plain run.
        """
        in_tasks = [q for q in questions if not protocol.tasks or q.task in protocol.tasks]
        having = having_view(in_tasks, protocol)
        protocol = replace(protocol, left_out=len(in_tasks) - len(having))
        job = replace(self, protocol=protocol).with_questions(_limited(having, protocol.limit))
        return replace(job, questions=[a for q in job.questions for a in ablated(q, protocol)])

    def extra_images(self, question: Question) -> int:
        """How many images a request holds besides its frames."""
        return len(question.references) + (IMAGES_PER_QUESTION if self.protocol.cues else 0)

    def with_cues(self, options: ProtocolOptions) -> "Job":
        if options.get("cues") is None:
            return self
        cues = find_cues(options["cues"], options.get("cues_up", "-y"), self.questions)
        return replace(self, cues=cues, protocol=replace(self.protocol, cues=cues_digest(cues)))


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
        raise InputError(f"{data} repeats question ids: {listed(repeated)}. Make each unique.")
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


def asked(question: Question) -> dict[str, Any]:
    """All of a question that can reach the model, wherever its files lie."""
    return {
        "id": question.id,
        "task": question.task,
        "kind": question.kind,
        "text": question.text,
        "options": question.options,
        "videos": [
            (view.name, _names(view.video), view.spans, view.offset_seconds)
            for view in question.views
        ],
        "images": [_names(image) for image in question.references],
        "details": question.details,
    }


def key(question: Question) -> tuple[Any, ...]:
    return question.answer, question.rubric


def _names(video: Video) -> tuple[list[str], float]:
    return [os.path.basename(path) for path in video.images or [video.path]], video.fps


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
        raise InputError(f"The data has no questions for {listed(absent)}.")
    if absent:
        notify(f"The data has no questions for {listed(absent, 5)}, so this run is a subset.")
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
                f"them by letter or place: {listed(fixed, 3)}."
            )


def _limited(chosen: list[Question], limit: int | None) -> list[Question]:
    if limit is None:
        return chosen
    seen: dict[str, int] = defaultdict(int)
    turns = []
    for position, question in enumerate(chosen):
        seen[question.task] += 1
        turns.append((seen[question.task], position))
    kept = sorted(position for _, position in sorted(turns)[:limit])
    return [chosen[position] for position in kept]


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
