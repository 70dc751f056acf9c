"""`diagnose`: what the video, the extra cameras and the option order are worth to a model."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from crosslens.analysis.findings import Finding, findings_of
from crosslens.analysis.studies import STUDIES, Lab, NotApplicable, Trial, skill
from crosslens.benchmarks import Result
from crosslens.core import InputError, Protocol
from crosslens.core.ablations import can_rotate
from crosslens.core.disk import refuse_overwrite, write_json
from crosslens.core.errors import unknown
from crosslens.core.options import (
    Names,
    PathLike,
    RunOptions,
    flag_of,
    split_names,
)
from crosslens.core.progress import notify
from crosslens.engine import (
    find_changed_reply,
    identify_weights,
    load_job,
    name_judge,
    recall_replies,
    refuse_changed_files,
    run_job,
)
from crosslens.models import Gateway, ModelLike, Provider, find_model, read_format_1
from crosslens.models.embeddings import expand_judges
from crosslens.runs import FORMAT, Job, RunFolder, read_run
from crosslens.scoring.credit import FREE_TEXT

DEFAULT_STUDIES = ("video", "cameras", "order")
DEFAULT_SAMPLE = 200

_REMEDY = "Choose another --out"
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
    model: ModelLike,
    out: PathLike,
    studies: Names = DEFAULT_STUDIES,
    reuse: PathLike | None = None,
    **options: Any,
) -> Diagnosis:
    """Run ablations on a sample of the questions, each as a run inside `out`.

    Stored replies are kept, so the same call resumes, and more studies can be added later.

    Args:
        benchmark: A name that `list_benchmarks` gives.
        data: The benchmark's folder, or a file of your own questions.
        model: A spec or a Python object, as for `run`.
        out: The folder that gets the runs and `diagnosis.json`.
        studies: The names of the studies, such as video, cameras, order, think or frames.
        reuse: An earlier run or diagnosis, whose replies are taken where a request recurs.
        **options: Any field of `RunOptions`. `limit` is 200 by default.
    """
    given, home = RunOptions.parse(options), Path(out).expanduser()
    chosen, provider = _choose_studies(studies, given), find_model(model, given)
    job = _load_sample(benchmark, data, given, RunFolder(home / "plain"))
    with_cues = job.with_cues(given)
    _refuse_other_results(home, job)
    gateway = Gateway(given, (c for run in _runs(home) for c in run.read_charges()), shares=True)
    identify_weights(provider, RunFolder(home / "plain"))
    _continue_weights(home, job, provider, gateway)
    gateway.recall([*read_format_1(home), *(call for run in _runs(home) for call in run.calls)])
    if reuse is not None:
        recall_replies(gateway, reuse, job, provider)
    trials: list[tuple[str, Trial]] = []
    skipped: dict[str, str] = {}
    with gateway.open(provider):
        runner = _Runner(home, provider, gateway, given)
        if "order" in chosen and any(map(can_rotate, job.questions)):
            # It holds the plain requests too, so the model reads each video once for them all.
            runner.ask("rotate", job.select(replace(job.protocol, rotate=True), job.questions))
        lab = Lab(job, runner.ask("plain", job), runner.ask, given.scorer, with_cues)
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
        model=provider.spec,
        complete=runner.complete,
        protocol=job.protocol,
        seed=given.seed,
        sample=len(job.questions),
        findings=findings,
        skipped=skipped,
        requests=gateway.sent,
    )
    write_json(home / "diagnosis.json", diagnosis)
    return diagnosis


@dataclass(slots=True)
class _Runner:
    home: Path
    model: Provider
    gateway: Gateway
    options: RunOptions
    complete: bool = True
    _results: dict[str, Sequence[Result]] = field(default_factory=dict)

    def ask(self, name: str, job: Job) -> Sequence[Result]:
        if name not in self._results:
            self._results[name] = self._run(name, job)
        return self._results[name]

    def _run(self, name: str, job: Job) -> Sequence[Result]:
        notify(f"Run {name}: {len(job.questions):,} questions.")
        path = self.home / name
        for earlier in [*self._results][:1]:  # a prompt file may have been edited since
            refuse_changed_files(job, RunFolder(self.home / earlier), _REMEDY)
        judges = [*map(name_judge, expand_judges(self.options.judge))]
        RunFolder(path).copy_rulings(_runs(self.home), job, judges)
        summary = run_job(job, self.model, path, self.options, gateway=self.gateway)
        self.complete &= summary.complete
        if not summary.complete:
            notify(f"Run {name} is incomplete. {next(iter(summary.problems), '')}")
        return read_run(path, job).results


def _refuse_other_results(home: Path, job: Job) -> None:
    remedy = f"Choose another --out, and keep its replies with --reuse {home}."
    refuse_overwrite(home / "diagnosis.json", "--out", b'"findings": [')
    if RunFolder(home).exists():
        raise InputError(f"{home} holds a run. {remedy}")
    plain = RunFolder(home / "plain")
    if plain.has_replies() and plain.manifest().protocol.data != job.protocol.data:
        raise InputError(f"{home} holds a diagnosis of another sample. {remedy}")


def _continue_weights(home: Path, job: Job, model: Provider, gateway: Gateway) -> None:
    """Refuse other weights before any study is paid for.

    A Python model that nobody has named is put the plain questions again. If it gives every reply
    as before, it is taken for the model that the folder holds.
    """
    begun = [RunFolder(home / name) for name in ("plain", "rotate")]
    if (folder := next(filter(RunFolder.has_replies, begun), None)) is None:
        return
    if folder is not begun[0]:
        job = job.select(replace(job.protocol, rotate=True), job.questions)
    stored = folder.weights()
    can_tell = model.is_unnamed and model.in_process and "revision" in stored
    refuse_changed_files(job, folder, _REMEDY)
    folder.refuse_another(job, model.spec, stored if can_tell else model.weights, _REMEDY)
    if can_tell:
        if id := find_changed_reply(folder, job, model, gateway):
            raise InputError(
                f"{model.spec} now replies otherwise to question {id}, so {home} may hold other "
                f"weights. {_REMEDY}. If the model only samples, pass --revision "
                f"{stored['revision']}."
            )
        model.weights = dict(stored)


def _runs(home: Path) -> list[RunFolder]:
    return [RunFolder(manifest.parent) for manifest in sorted(home.glob("*/manifest.json"))]


def _choose_studies(studies: Names, options: RunOptions) -> list[str]:
    for option, study in _STUDY_OF.items():
        if getattr(options, option):
            flag = flag_of(option)
            raise InputError(f"diagnose varies {flag} itself. Ask for it with --studies {study}.")
    names = [name.casefold() for name in split_names(studies)] + ["cues"] * bool(options.cues)
    for name in names:
        if name not in STUDIES:
            raise unknown("study", name, STUDIES)
    if "cues" in names and not options.cues:
        raise InputError("The cues study needs point clouds. Pass --cues PATH.")
    if options.scorer and "aks" not in (*names, options.sampler):
        raise InputError("--scorer is for --studies aks. Add that, or leave it out.")
    return [name for name in STUDIES if name in names]


def _load_sample(benchmark: str, data: PathLike, options: RunOptions, plain: RunFolder) -> Job:
    """Return the plain job: of the sample that `run` draws, what can be asked and then scored."""
    scorer = options.scorer if options.sampler == "aks" else None
    drawing = replace(options, limit=options.limit or DEFAULT_SAMPLE, cues=None, scorer=scorer)
    job = plain.continue_sample(load_job(benchmark, data, drawing))
    keyed = [q for q in job.questions if q.answer is not None and not q.fault]
    usable = [q for q in keyed if q.kind not in FREE_TEXT or options.judge]
    if not usable:
        hint = job.benchmark.card.judge_hint or "--judge SPEC"
        raise InputError(
            f"Every question needs a judge. Pass {hint}." if keyed else f"{data} has no answers."
        )
    if len(usable) < len(keyed):
        notify(f"{len(keyed) - len(usable):,} free-text questions are left out, with no --judge.")
    limit = len(usable) if len(usable) < len(job.pool or job.questions) else None
    return job.select(replace(job.protocol, limit=limit), usable)
