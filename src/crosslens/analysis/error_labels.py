"""`errors`: a judge sorts a run's wrong answers into kinds. The labels change no score."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain
from typing import Any

import orjson

from crosslens.analysis.kinds import TEMPLATES, UNCLEAR, read_kinds
from crosslens.benchmarks import Result
from crosslens.core import Generation, InputError, Prompt, Request, Verdict, Wording, digest
from crosslens.core.errors import join_names
from crosslens.core.files import column_name, read_templates
from crosslens.core.journal import Journal
from crosslens.core.options import JudgeOptions, PathLike
from crosslens.engine import ModelJudge, refuse_changed_media, refuse_missing_media
from crosslens.media.store import FrameStore
from crosslens.models import Call, Charge, Gateway, merge_calls, open_calls
from crosslens.runs import DueCase, Ruling, Run, describe_key, is_right, read_run
from crosslens.scoring.judges import JUDGE_TOKENS, Inquiry, fenced
from crosslens.scoring.readers import json_in

_FORMAT = 1
_FOLDER = "error-labels"
_GENERATION = Generation(max_tokens=JUDGE_TOKENS, temperature=0.0)


@dataclass(frozen=True, slots=True)
class Label:
    kind: str
    reason: str


@dataclass(frozen=True, slots=True, kw_only=True)
class ErrorAnalysis:
    """One judge's labels under one set of kinds."""

    source: str = "model-labelled"
    judge: str
    with_frames: bool
    kinds: Mapping[str, str]
    """Descriptions by name. A label may also be `unclear`."""
    by_task: Mapping[str, Mapping[str, int]]
    labels: Mapping[str, Label]
    """By question id."""
    wrong: int
    unlabelled: Mapping[str, str]
    """The wrong answers that have no label yet, and why."""
    pending: int
    """Questions that failed or are unjudged, so that they are neither right nor wrong."""


def errors(
    run: PathLike,
    *,
    kinds: PathLike | None = None,
    with_frames: bool = False,
    **options: Any,
) -> ErrorAnalysis:
    """Have one judge label each wrong answer, or go on where an earlier call stopped.

    Args:
        run: The run's folder.
        kinds: The kinds of error to choose from: "mmsi", "crossvid" or a file.
        with_frames: Send the judge the frames that the model saw.
        **options: Any field of `JudgeOptions`. `judge` has to name one language model.
    """
    chosen = JudgeOptions.parse(options)
    if len(chosen.judge) != 1:
        raise InputError("Name one language model to label the errors: --judge openai/NAME.")
    scored = read_run(run)
    offered = read_kinds(kinds or scored.job.benchmark.card.error_kinds)
    about = {"format": _FORMAT, "kinds": offered, "with_frames": with_frames}
    journal, calls = _journal(scored), open_calls(scored.folder.path / _FOLDER)
    stored = list(journal)
    spent: Iterable[Call | Charge] = chain(
        scored.folder.read_charges(),
        (Charge(role="judge", usage=ruling.usage) for ruling in stored),
        merge_calls(calls),
    )
    gateway = Gateway(chosen, spent)
    with closing(journal), gateway.recording(calls):
        judge = ModelJudge(chosen.judge[0], chosen.judge_server, gateway)
        unlabelled = _analysis(scored, judge.name, about, stored).unlabelled
        if due := [result for result in scored.results if result.question.id in unlabelled]:
            prompts = _prompts(scored, due) if with_frames else {}
            wording = Wording(read_templates(TEMPLATES))
            with FrameStore() as store:
                build = partial(_state_case, offered, wording, prompts, store)
                judge.rule_on_each(due, build, lambda r: journal.append(replace(r, about=about)))
        return _analysis(scored, judge.name, about, journal)


def read_error_labels(run: Run) -> list[ErrorAnalysis]:
    """Every analysis of this run that has a label, the latest first."""
    stored = list(_journal(run))
    made = {digest(r.judge, r.about): r for r in reversed(stored) if r.verdict is not None}
    analyses = [_analysis(run, ruling.judge, ruling.about, stored) for ruling in made.values()]
    return [analysis for analysis in analyses if analysis.labels]


def _journal(run: Run) -> Journal[Ruling]:
    return Journal(run.folder.path / _FOLDER, Ruling)


def _analysis(
    run: Run, judge: str, about: Mapping[str, Any], stored: Iterable[Ruling]
) -> ErrorAnalysis:
    rulings: dict[tuple[str, str], Ruling] = {}
    for ruling in stored:
        earlier = rulings.get((ruling.id, ruling.case))
        if (ruling.judge, ruling.about) == (judge, about) and not (earlier and earlier.verdict):
            rulings[ruling.id, ruling.case] = ruling
    results = [result for result in run.results if not result.question.copy_of]
    labels, unlabelled = {}, {}
    by_task: dict[str, Counter[str]] = defaultdict(Counter)
    for result in filter(_is_wrong, results):
        id = result.question.id
        found = rulings.get((id, _case(result)))
        if found is None or found.verdict is None:
            unlabelled[id] = found.error if found else "Not labelled yet."
        else:
            labels[id] = Label(**found.verdict.details)
            by_task[result.question.task][labels[id].kind] += 1
    names = [*about["kinds"], UNCLEAR]
    return ErrorAnalysis(
        judge=judge,
        with_frames=about["with_frames"],
        kinds=about["kinds"],
        by_task={task: {name: counts[name] for name in names} for task, counts in by_task.items()},
        labels=labels,
        wrong=len(labels) + len(unlabelled),
        unlabelled=unlabelled,
        pending=sum(result.score.is_pending() for result in results),
    )


def _is_wrong(result: Result) -> bool:
    """A refusal or a cut-off reply has its cause already, and a description is never just wrong."""
    is_graded = result.score.status in ("answered", "unreadable")
    return is_graded and result.question.kind != "description" and not is_right(result)


def _case(result: Result) -> str:
    return digest(
        result.question.text, describe_key(result.question), result.reply and result.reply.text
    )


def _prompts(run: Run, due: Sequence[Result]) -> dict[str, Prompt]:
    questions = [result.question for result in due]
    ids = {question.id for question in questions}
    prompts = {shown.id: shown.prompt() for shown in run.folder.prompts if shown.id in ids}
    if len(prompts) < len(ids):
        raise InputError(
            f"{run.folder.path} does not record the frames that were shown, as an imported run "
            "does not. Leave out --with-frames."
        )
    refuse_missing_media(run.job, questions)
    refuse_changed_media(questions, run.folder.latest_attempts())
    return prompts


def _state_case(
    kinds: Mapping[str, str],
    wording: Wording,
    prompts: Mapping[str, Prompt],
    store: FrameStore,
    result: Result,
) -> DueCase:
    question, reply = result.question, result.reply
    assert reply is not None
    shown = prompts.get(question.id)
    options = question.option_lines()
    notes = orjson.dumps(question.rubric).decode() if question.rubric else ""
    parts = wording.fill(
        "label",
        kinds="\n".join(f"- {name}: {text}" for name, text in kinds.items()),
        frames=wording.fill("with_frames", prompt=shown.parts)
        if shown
        else wording.fill("without_frames"),
        question=fenced(f"{question.text}\n{options}".strip()),
        key=fenced(f"{question.answer}\n{notes}".strip()),
        reply=fenced(f"{reply.reasoning}\n{reply.text}".strip()),
    )
    sent = store.rendered(parts)
    inquiry = Inquiry(Request(sent, generation=_GENERATION), partial(_read_label, kinds))
    return DueCase(question.id, _case(result), inquiry)


def _read_label(kinds: Iterable[str], reply: str) -> Verdict:
    names = {column_name(name): name for name in (*kinds, UNCLEAR)}
    found = json_in(reply) or {}
    named = column_name(str(found.get("kind")))
    if not (kind := names.get(named) or names.get(named.removesuffix("_error"))):
        raise ValueError(
            f'it holds no JSON object whose "kind" is one of {join_names(names.values())}'
        )
    return Verdict({}, {"kind": kind, "reason": str(found.get("reason", ""))})
