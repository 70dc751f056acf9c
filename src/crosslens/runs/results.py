"""A stored run, scored. This needs no model, data or media."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from types import MappingProxyType
from typing import Any

from crosslens.benchmarks import Result
from crosslens.core import (
    MAIN,
    Credit,
    Generation,
    Protocol,
    Question,
    Reply,
    Score,
    Status,
    Usage,
    Verdict,
)
from crosslens.core.files import parse_as
from crosslens.core.identity import Weights
from crosslens.core.options import PathLike
from crosslens.runs.cases import find_case, select_current
from crosslens.runs.folder import RunFolder
from crosslens.runs.identity import reject_mixed
from crosslens.runs.job import Job
from crosslens.runs.records import Attempt, EarlyStop, Labels, Ruling
from crosslens.scoring import readers
from crosslens.scoring.credit import FREE_TEXT, answer_in, grade_reply

NOT_ASKED = "Not asked yet. Run the same command to go on."
_JUDGE_HINTS = {"open": "--judge openai/NAME", "description": "--judge st/ID_OR_FOLDER"}
_NO_KEY = "The data gives no answer. Once you have them: crosslens score RUN --data PATH"


@dataclass(frozen=True, slots=True)
class Run:
    folder: RunFolder
    job: Job
    model: str
    protocol: Protocol
    """The job's, with the settings that were really sent, and the reader and the judges."""
    results: Sequence[Result]
    usage: Usage
    judge_usage: Usage
    labels: Labels | None = None
    weights: Weights = field(default_factory=dict)
    early_stop: EarlyStop | None = None
    """Set if `--against` or `--until` ended it. Its job then has just the questions that count."""

    @property
    def share(self) -> float | None:
        """What its intervals need to stay valid after an early stop."""
        return None if self.early_stop is None else self.early_stop.share

    def judged_by(self, judge: str) -> list[Result]:
        """The free-text results as they would be with this judge alone."""
        kinds = {result.question.kind for result in self.results if judge in result.verdicts}

        def alone(result: Result) -> Result:
            if result.reply is None or not result.verdicts:
                return result
            verdicts = [result.verdicts[judge]] if judge in result.verdicts else []
            pending = "" if verdicts else result.score.reason
            score = _graded(self.job, result.question, result.reply, verdicts, pending)
            return replace(result, score=score)

        return [alone(result) for result in self.results if result.question.kind in kinds]


def read_run(path: PathLike, job: Job | None = None, named: Collection[str] = ()) -> Run:
    """Score a stored run, and return every question with its reply, verdicts and score.

    Args:
        path: The run's folder.
        job: The run's job, if it is already loaded.
        named: Judges that count although they have given no verdict yet. Others count only once
            they have, so a mistyped judge does not leave the run unjudged for good.
    """
    folder = RunFolder(path)
    job = job or folder.job()
    if (stopped := folder.read_stop()) and stopped.stop.share < 1:
        ids, limited = set(stopped.ids), replace(job.protocol, limit=stopped.stop.questions)
        job = replace(job, protocol=limited, questions=[q for q in job.questions if q.id in ids])
    attempts = reject_mixed(job.questions, folder.latest_attempts())
    stored, manifest = list(folder.rulings), folder.manifest()
    kinds = {question.id: question.kind for question in job.questions}
    rulings: dict[tuple[str, str, str], Ruling] = {}
    panels: dict[str | None, set[str]] = defaultdict(set)
    failing: dict[str | None, str] = {}
    about: dict[str, Mapping[str, Any]] = {}
    for ruling in select_current(r for r in stored if r.judge not in manifest.dropped_judges):
        place = ruling.judge, ruling.id, ruling.case
        if ruling.verdict is None:
            failing[kinds.get(ruling.id)] = ruling.judge
        if place not in rulings or rulings[place].verdict is None:
            rulings[place] = ruling
        if ruling.verdict is not None or ruling.judge in named:
            panels[kinds.get(ruling.id)].add(ruling.judge)
            about[ruling.judge] = ruling.about or about.get(ruling.judge, {})
    for kind, judge in failing.items():
        # With no other judge, the reason why it failed is why the questions are unjudged.
        panels[kind] = panels[kind] or {judge}
    results = [
        score_attempt(
            job, question, attempts.get(question.id), sorted(panels[question.kind]), rulings
        )
        for question in job.questions
    ]
    paid: dict[bool, list[Usage]] = {False: [], True: []}
    settings: list[dict[str, Any]] = []
    for call in folder.read_charges():
        paid[call.role == "judge"].append(call.usage)
        if call.role == "model" and call.is_answered and call.generation not in settings:
            settings.append(call.generation)
    sent = [parse_as(Generation, each, folder.path) for each in settings]
    if earlier := {id for id, attempt in attempts.items() if attempt.reply and not attempt.calls}:
        sent += (shown.generation for shown in folder.prompts if shown.id in earlier)
    protocol = replace(job.protocol, reader=readers.VERSION, judges=dict(sorted(about.items())))
    usage, judge_usage = map(Usage.total, paid.values())
    return Run(
        folder, job, manifest.model, _as_sent(protocol, sent), results, usage, judge_usage,
        manifest.labels, folder.weights(), stopped.stop if stopped else None,
    )  # fmt: skip


def _as_sent(protocol: Protocol, sent: Sequence[Generation]) -> Protocol:
    if not sent:
        return protocol
    values = {
        item.name: list({repr(v): v for v in (getattr(each, item.name) for each in sent)}.values())
        for item in fields(Generation)
    }
    # 0 and 0.0 are one value.
    distinct = {n: [v for at, v in enumerate(vs) if v not in vs[:at]] for n, vs in values.items()}
    return replace(
        protocol,
        generation=Generation(**{name: vs[0] for name, vs in distinct.items() if len(vs) == 1}),
        varied={name: tuple(sorted(vs, key=str)) for name, vs in distinct.items() if len(vs) > 1},
    )


def score_attempt(
    job: Job,
    question: Question,
    attempt: Attempt | None,
    panel: Sequence[str] = (),
    rulings: Mapping[tuple[str, str, str], Ruling] = MappingProxyType({}),
) -> Result:
    if question.fault:  # even if a reply to it was imported
        return Result(question, None, Score("failed", reason=question.fault, is_faulty=True))
    if attempt is None:
        return Result(question, None, Score("unasked", reason=NOT_ASKED))
    if attempt.reply is None:
        return Result(question, None, Score("failed", reason=attempt.error))
    reply = attempt.reply
    if question.answer is None:
        answer = answer_in(question, reply)
        return Result(question, reply, Score("unjudged", answer, reason=_NO_KEY))
    verdicts: dict[str, Verdict] = {}
    pending = ""
    if due := find_case(job, question, reply):
        hint = job.benchmark.card.judge_hint or _JUDGE_HINTS[question.kind]
        pending = "" if panel else f"No judge has been named. Pass {hint}."
        for judge in panel:
            ruling = rulings.get((judge, question.id, due.digest))
            if ruling is not None and ruling.verdict is not None:
                verdicts[judge] = ruling.verdict
            else:
                pending = ruling.error if ruling else f"Not judged yet. Pass --judge {judge}."
    decided = [] if pending else list(verdicts.values())
    return Result(question, reply, _graded(job, question, reply, decided, pending), verdicts)


def _graded(
    job: Job, question: Question, reply: Reply, verdicts: Sequence[Verdict], pending: str = ""
) -> Score:
    if reply.finish == "refused":
        return Score("refused", credits={MAIN: Credit(0.0, 0.0)})
    grade = grade_reply(job.benchmark.grade, question, reply, verdicts)
    status: Status = "answered"
    if pending:
        status = "unjudged"
    elif reply.finish == "length" and (grade.answer is None or question.kind in FREE_TEXT):
        status = "truncated"
    elif grade.answer is None:
        status = "unreadable"
    return Score(status, grade.answer, grade.credits, pending)
