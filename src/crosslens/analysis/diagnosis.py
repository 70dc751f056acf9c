"""`diagnose`: what the video, the extra cameras and the option order are worth to a model."""

from collections.abc import Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Unpack, cast

from crosslens.analysis.findings import Finding, findings_of
from crosslens.analysis.studies import STUDIES, Lab, NotApplicable, Trial, skill
from crosslens.benchmarks import Result
from crosslens.core import InputError, Protocol
from crosslens.core.disk import write_json
from crosslens.core.errors import unknown
from crosslens.core.options import (
    Names,
    PathLike,
    RunOptions,
    as_names,
    comma_separated,
    flag_of,
    given,
)
from crosslens.core.progress import notify
from crosslens.core.sample import draw_sample
from crosslens.engine import RememberingModel, budget_of, connect_model, load_job, run_job
from crosslens.models import Budget, plain_spec
from crosslens.models.embeddings import expand_judges
from crosslens.runs import FORMAT, Job, RunFolder, read_run
from crosslens.scoring.credit import FREE_TEXT

DEFAULT_STUDIES = ("video", "cameras", "order")
DEFAULT_SAMPLE = 200

_STUDY_OF = {"blind": "video", "view": "cameras", "drop_view": "drop", "rotate": "order"}


@dataclass(frozen=True, slots=True, kw_only=True)
class Diagnosis:
    format: int = FORMAT
    benchmark: str
    model: str
    complete: bool
    """No question of any run failed or is unjudged."""
    protocol: Protocol
    seed: int
    sample: int
    findings: Sequence[Finding]
    skipped: Mapping[str, str]
    """Studies that gave no row, and why."""
    requests: int
    """Those that this call sent to the model."""


def diagnose(
    benchmark: str,
    *,
    data: PathLike,
    model: str,
    out: PathLike,
    studies: Names = DEFAULT_STUDIES,
    seed: int = 0,
    reuse: PathLike | None = None,
    **options: Unpack[RunOptions],
) -> Diagnosis:
    """Run ablations on a stratified sample of `limit` questions, each as a run inside `out`.

    No request is sent twice, so the same call resumes, and more studies can be added later.
    `reuse` is an earlier run or diagnosis, whose replies are taken where the request recurs.
    """
    options = given(options, RunOptions)
    chosen, model = _chosen(studies, options), plain_spec(model)
    job = _sampled(benchmark, data, options, seed)
    with_cues = job.with_cues(options)
    home = Path(out).expanduser()
    _refuse_other_results(home, job)
    budget = budget_of(options, [usage for run in _runs(home) for usage in run.usage()])
    connect = partial(connect_model, model, options, budget)
    trials: list[tuple[str, Trial]] = []
    skipped: dict[str, str] = {}
    with closing(RememberingModel(model, connect, home)) as opened:
        if reuse is not None:
            opened.learn_from(reuse, job)
        runner = _Runner(home, model, opened, budget, options)
        lab = Lab(job, runner.ask("plain", job), runner.ask, options.get("scorer"), with_cues)
        for name, study in {"chance": skill, **{name: STUDIES[name] for name in chosen}}.items():
            try:
                trials += [(name, trial) for trial in study(lab)]
            except NotApplicable as reason:
                skipped[name] = str(reason)
    findings = findings_of(trials)
    for name, _ in trials:
        if not any(finding.study == name for finding in findings):
            skipped[name] = "all of its questions failed or are unjudged"
    diagnosis = Diagnosis(
        benchmark=job.name,
        model=model,
        complete=runner.complete,
        protocol=job.protocol,
        seed=seed,
        sample=len(job.questions),
        findings=findings,
        skipped=skipped,
        requests=opened.asked,
    )
    write_json(home / "diagnosis.json", diagnosis)
    return diagnosis


@dataclass(slots=True)
class _Runner:
    home: Path
    model: str
    opened: RememberingModel
    budget: Budget
    options: RunOptions
    complete: bool = True

    def ask(self, name: str, job: Job) -> Sequence[Result]:
        notify(f"Run {name}: {len(job.questions):,} questions.")
        path = self.home / name
        judges = expand_judges(as_names(self.options.get("judge")))
        RunFolder(path).take_verdicts(_runs(self.home), job, judges)
        summary = run_job(
            job, self.model, path, self.options, opened=self.opened, budget=self.budget
        )
        self.complete &= summary.complete
        if not summary.complete:
            notify(f"Run {name} is incomplete. {next(iter(summary.problems), '')}")
        return read_run(path, job).results


def _refuse_other_results(home: Path, job: Job) -> None:
    remedy = f"Choose another --out, and keep its replies with --reuse {home}."
    if RunFolder(home).exists():
        raise InputError(f"{home} holds a run. {remedy}")
    plain = RunFolder(home / "plain")
    if plain.has_replies() and plain.manifest().protocol.data != job.protocol.data:
        raise InputError(f"{home} holds a diagnosis of another sample. {remedy}")


def _runs(home: Path) -> list[RunFolder]:
    return [RunFolder(manifest.parent) for manifest in sorted(home.glob("*/manifest.json"))]


def _chosen(studies: Names, options: RunOptions) -> list[str]:
    for option, study in _STUDY_OF.items():
        if options.get(option):
            flag = flag_of(option)
            raise InputError(f"diagnose varies {flag} itself. Ask for it with --studies {study}.")
    names = [name.casefold() for name in comma_separated(studies)] + ["cues"] * ("cues" in options)
    for name in names:
        if name not in STUDIES:
            raise unknown("study", name, STUDIES)
    if "cues" in names and "cues" not in options:
        raise InputError("The cues study needs point clouds. Pass --cues PATH.")
    if "scorer" in options and "aks" not in (*names, options.get("sampler")):
        raise InputError("--scorer is for --studies aks. Add that, or leave it out.")
    return [name for name in STUDIES if name in names]


def _sampled(benchmark: str, data: PathLike, options: RunOptions, seed: int) -> Job:
    """The plain job: a sample of the questions that can be asked and then scored."""
    if (size := options.get("limit", DEFAULT_SAMPLE)) < 1:
        raise InputError(f"--limit must be at least 1, not {size}.")
    aside = ["limit", "cues", *["scorer"] * (options.get("sampler") != "aks")]
    plain = cast("RunOptions", {name: v for name, v in options.items() if name not in aside})
    job = load_job(benchmark, data, plain)
    keyed = [q for q in job.questions if q.answer is not None and not q.fault]
    usable = [q for q in keyed if q.kind not in FREE_TEXT or options.get("judge")]
    if not usable:
        hint = job.benchmark.card.judge_hint or "--judge SPEC"
        raise InputError(
            f"Every question needs a judge. Pass {hint}." if keyed else f"{data} has no answers."
        )
    if len(usable) < len(keyed):
        notify(f"{len(keyed) - len(usable):,} free-text questions are left out, with no --judge.")
    sample = draw_sample(usable, size, seed)
    limit = len(sample) if len(sample) < len(job.questions) else None
    return job.ablating(replace(job.protocol, limit=limit), sample)
