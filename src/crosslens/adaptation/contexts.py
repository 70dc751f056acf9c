"""`adapt prompt`: try contexts on validation questions, keep the best, then measure it."""

import json
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack, closing
from dataclasses import replace
from typing import Unpack

from crosslens.adaptation.candidates import (
    Candidate,
    Proposer,
    from_file,
    solved_examples,
)
from crosslens.adaptation.curve import write_curve
from crosslens.adaptation.search import Search, context_templates, with_templates
from crosslens.adaptation.splits import load_split
from crosslens.adaptation.workspace import Adapted, Workspace, by_domain
from crosslens.benchmarks import Result
from crosslens.core import InputError, Question
from crosslens.core.errors import unknown
from crosslens.core.options import Names, PathLike, RunOptions, as_names, given
from crosslens.core.progress import notify
from crosslens.engine import (
    budget_of,
    connect,
    connect_model,
    judge_urls,
    prepare_judges,
    refuse_missing_media,
    user_templates,
)
from crosslens.runs import Job, is_right, record_text

_SCOPES: Mapping[str, Callable[[Question], str | None]] = {
    "all": lambda question: "all",
    "domain": lambda question: question.tags.get("domain"),
    "task": lambda question: question.task,
}
_PROBED = 64
"""How many training questions are asked to find mistakes."""


def adapt_prompt(
    benchmark: str,
    *,
    data: PathLike,
    model: str,
    out: PathLike,
    steps: int = 2,
    test_share: float | None = None,
    seed: int = 0,
    by: str | None = None,
    context: Names | None = None,
    shots: int = 3,
    proposer: str | None = None,
    proposer_base_url: Names | None = None,
    **options: Unpack[RunOptions],
) -> Adapted:
    """Learn a context for each domain, each task or `by="all"`, and write `out/prompts.toml`.

    It tries each `context` file, `shots` solved examples, and `steps` notes that the `proposer`
    (by default the model itself) writes on the model's mistakes.
    """
    options = given(options, RunOptions)
    if min(steps, shots) < 0:
        raise InputError("--steps and --shots cannot be negative.")
    split = load_split(benchmark, data, options, test_share, seed)
    train, validation = split.for_choosing()
    by = (by or ("domain" if any(map(_SCOPES["domain"], train.questions)) else "all")).lower()
    if by not in _SCOPES:
        raise unknown("--by", by, _SCOPES)
    held_out, trial = split.held_out.job(), validation.job()
    probe = train.job(limit=min(options.get("limit", _PROBED), _PROBED), rotate=False)
    workspace = Workspace(out)
    budget = budget_of(options, workspace.spent() if "max_cost" in options else ())

    def ask(name: str, job: Job) -> Sequence[Result]:
        return workspace.evaluate(name, job, model, options, budget, opened)[0].results

    search = Search(trial, _SCOPES[by], ask)
    if not search.scopes:
        raise InputError("No validation question has a domain. Use --by all or --by task.")
    own = [from_file(path, search.scopes) for path in as_names(context)]
    if not options.get("allow_missing"):
        refuse_missing_media(probe, [*probe.questions, *trial.questions, *held_out.questions])
    prepare_judges(held_out, options, budget, model, as_names(options.get("base_url")))
    notify(
        f"{len(train.questions):,} questions to learn from, {len(trial.questions):,} to choose "
        f"with, {len(held_out.questions):,} held out."
    )

    with ExitStack() as stack:
        stack.enter_context(workspace.adopted({"method": "prompt", "model": model}, split))
        opened = writer = stack.enter_context(closing(connect_model(model, options, budget)))
        if proposer or proposer_base_url:
            proposer, urls = proposer or model, as_names(options.get("base_url"))
            urls = as_names(proposer_base_url) or tuple(judge_urls(proposer, {}, model, urls))
            writer = stack.enter_context(closing(connect(proposer, urls, options, budget)))
        notes = Proposer(writer, proposer or model, workspace.notes)

        search.begin()
        for candidate in own:
            search.attempt(candidate)
        pools = search.by_scope(train.questions, lambda question: question)
        examples = {s: solved_examples(probe, pool, shots, seed) for s, pool in pools.items()}
        search.attempt(Candidate("examples", examples))
        if steps:
            _try_notes(search, notes, probe, ask("tries/mistakes", probe), steps, seed)
        _try_best_with(search, examples)

        write_curve(workspace.path, list(search.rows()), "try", "validation")
        winners = {scope: search.best(scope) for scope in search.scopes}
        learnt = context_templates(
            held_out, {scope: won.texts[scope] for scope, won in winners.items()}
        )
        kept = user_templates(options["prompts"]) if "prompts" in options else {}
        # Choosing fits a prompt to the validation questions as surely as quoting fits it to others.
        seen = split.marker.record([*train.questions, *validation.questions] if learnt else [])
        seen |= held_out.exposure
        file = workspace.replace_prompts(_toml(kept | learnt) + record_text(seen))

        before, was = workspace.evaluate("before", held_out, model, options, budget, opened)
        after, now = before, was
        if learnt:
            job = replace(with_templates(held_out, learnt), exposure=seen)
            after, now = workspace.evaluate("after", job, model, options, budget, opened)
        return workspace.conclude(
            Adapted(
                method="prompt",
                model=model,
                prompts=file,
                chosen={scope: won.name for scope, won in winners.items()},
                folder=workspace.path,
                train=len(train.questions) + len(validation.questions),
                held_out=len(held_out.questions),
                differences=by_domain(before, after),
                before=was,
                after=now,
            )
        )


def _try_notes(
    search: Search, notes: Proposer, probe: Job, results: Sequence[Result], steps: int, seed: int
) -> None:
    wrong = [result for result in results if not (result.score.is_pending() or is_right(result))]
    mistakes = search.by_scope(wrong, lambda result: result.question)
    for step in range(1, steps + 1):
        texts = {
            scope: notes.note(probe, scope, found, search.scores_of_notes(scope), (seed, step))
            for scope, found in mistakes.items()
        }
        search.attempt(Candidate(f"note {step}", texts, is_proposed=True))


def _try_best_with(search: Search, examples: Mapping[str, str]) -> None:
    texts = {
        scope: f"{best}\n\n{text}"
        for scope, text in examples.items()
        if text and (best := search.best(scope).texts[scope]) not in ("", text)
    }
    search.attempt(Candidate("the best so far, with examples", texts))


def _toml(templates: Mapping[str, str]) -> str:
    """With real line breaks, so that a person can read and edit it."""

    def escaped(line: str) -> str:
        return json.dumps(line, ensure_ascii=False)[1:-1].replace("\x7f", "\\u007f")

    entries = []
    for name, template in templates.items():
        key = ".".join(f'"{escaped(part)}"' for part in name.split(".", 1))
        body = "\n".join(map(escaped, template.split("\n")))
        entries.append(f'{key} = """\n{body}"""\n\n')
    return "".join(entries)
