"""`adapt prompt`: try contexts on validation questions, keep the best, then measure it."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import replace
from typing import Any

import tomlkit

from crosslens.adaptation.candidates import (
    Candidate,
    Proposer,
    from_file,
    solved_examples,
)
from crosslens.adaptation.curve import write_curve
from crosslens.adaptation.search import Search, context_templates, with_templates
from crosslens.adaptation.splits import load_split
from crosslens.adaptation.workspace import Adapted, Workspace, compare_by_domain
from crosslens.benchmarks import Result
from crosslens.core import InputError, Question
from crosslens.core.errors import unknown
from crosslens.core.options import Names, PathLike, RunOptions, ServerOptions, as_names
from crosslens.core.progress import notify
from crosslens.core.sample import count_limit
from crosslens.engine import (
    prepare_judges,
    refuse_missing_media,
    user_templates,
)
from crosslens.models import Gateway, ModelLike, find_model, find_provider, locate_helper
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
    model: ModelLike,
    out: PathLike,
    steps: int = 2,
    test_share: float | None = None,
    by: str | None = None,
    context: Names | None = None,
    shots: int = 3,
    proposer: str | None = None,
    proposer_base_url: Names | None = None,
    **options: Any,
) -> Adapted:
    """Learn a context for each domain, each task or `by="all"`, and write `out/prompts.toml`.

    Args:
        benchmark: A name that `list_benchmarks` gives.
        data: The benchmark's folder, or a file of your own questions.
        model: A spec or a Python object, as for `run`.
        out: The folder that gets the prompts and their runs.
        steps: How many notes the proposer writes on the model's mistakes, one after another.
        test_share: The share to hold out by footage. By default the named splits, or else 0.3.
        by: "all", "domain" or "task". By default "domain", if the questions have any.
        context: Files of your own context to try.
        shots: How many solved examples to try.
        proposer: The model that writes the notes. By default, the model itself.
        proposer_base_url: The proposer's server, if it is not the model's.
        **options: Any field of `RunOptions`.
    """
    chosen = RunOptions.parse(options)
    provider, seed = find_model(model, chosen), chosen.seed
    if min(steps, shots) < 0:
        raise InputError("--steps and --shots cannot be negative.")
    split = load_split(benchmark, data, chosen, test_share)
    train, validation = split.for_choosing()
    by = (by or ("domain" if any(map(_SCOPES["domain"], train.questions)) else "all")).lower()
    if by not in _SCOPES:
        raise unknown("--by", by, _SCOPES)
    workspace, trial = Workspace(out), validation.job()
    trial = workspace.continue_sample(f"tries/{trial.protocol.prompts[-8:]}-*", trial, chosen)
    held_out = workspace.continue_sample("before", split.held_out.job(), chosen)
    probed = min(count_limit(chosen.limit, len(train.questions)) or _PROBED, _PROBED)
    probe = train.job(limit=probed, seed=seed, rotate=False)
    gateway = Gateway(chosen, workspace.read_charges())

    def ask(name: str, job: Job) -> Sequence[Result]:
        return workspace.evaluate(name, job, provider, chosen, gateway)[0].results

    search = Search(trial, _SCOPES[by], ask)
    if not search.scopes:
        raise InputError("No validation question has a domain. Use --by all or --by task.")
    own = [from_file(path, search.scopes) for path in as_names(context)]
    if not chosen.allow_missing:
        refuse_missing_media(probe, [*probe.questions, *trial.questions, *held_out.questions])
    prepare_judges(held_out, chosen, gateway, provider)
    notify(
        f"{len(train.questions):,} questions to learn from, {len(trial.questions):,} to choose "
        f"with, {len(held_out.questions):,} held out."
    )

    with ExitStack() as stack:
        stack.enter_context(workspace.adopt({"method": "prompt", "model": provider.spec}, split))
        stack.enter_context(gateway.recording(workspace.calls))
        gateway.recall(workspace.calls)
        writer = stack.enter_context(gateway.open(provider, "helper"))
        if proposer or proposer_base_url:
            spec, server = (
                proposer or provider.spec,
                ServerOptions(base_url=as_names(proposer_base_url)),
            )
            other = find_provider(spec, locate_helper(spec, server, provider))
            writer = stack.enter_context(gateway.open(other, "helper"))
        notes = Proposer(writer, workspace.read_format_1_notes())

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
        kept = user_templates(chosen.prompts) if chosen.prompts else {}
        # Choosing fits a prompt to the validation questions as surely as quoting fits it to others.
        seen = split.marker.record([*train.questions, *validation.questions] if learnt else [])
        seen |= held_out.exposure
        file = workspace.replace_prompts(_toml(kept | learnt) + record_text(seen))

        before, was = workspace.evaluate("before", held_out, provider, chosen, gateway)
        after, now = before, was
        if learnt:
            job = replace(with_templates(held_out, learnt), exposure=seen)
            after, now = workspace.evaluate("after", job, provider, chosen, gateway)
        return workspace.conclude(
            Adapted(
                method="prompt",
                model=provider.spec,
                prompts=file,
                chosen={scope: won.name for scope, won in winners.items()},
                folder=workspace.path,
                train=len(train.questions) + len(validation.questions),
                held_out=len(held_out.questions),
                differences=compare_by_domain(before, after),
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
    """Line breaks stay real, so that a person can read and edit it."""
    tables: dict[str, Any] = {}
    for name, template in templates.items():
        table, dot, key = name.partition(".")
        # In a text of several lines, TOML drops an opening break and every carriage return.
        is_multiline = "\n" in template and template[0] != "\n" and "\r" not in template
        text = tomlkit.string(template, multiline=is_multiline)
        tables[table] = {**tables.get(table, {}), key: text} if dot else text
    return tomlkit.dumps(tables) + "\n"
