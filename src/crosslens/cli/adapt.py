from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

import crosslens
from crosslens.cli.common import (
    AsJson,
    BenchmarkName,
    Data,
    ModelSpec,
    print_json,
    print_table,
    printable,
    with_options,
)
from crosslens.cli.differences import HEADER, cells
from crosslens.core.options import ProtocolOptions, RunOptions, TrainingOptions
from crosslens.core.score import UNANSWERED
from crosslens.core.values import percent

if TYPE_CHECKING:
    from crosslens.adaptation.workspace import Adapted

command = typer.Typer(
    no_args_is_help=True,
    help="Adapt a model to a domain, and measure it before and after on held-out footage.\n\n"
    "Example: crosslens adapt sft custom --data questions.jsonl --model hf/ID --out adapter",
)

Out = Annotated[Path, typer.Option(metavar="DIR", help="Gets the result and its runs.")]
Weights = Annotated[str, typer.Option("--model", metavar="SPEC", help="hf/ID or hf/FOLDER.")]
TestShare = Annotated[
    float | None,
    typer.Option(
        metavar="SHARE",
        help="Hold out this share by footage, ignoring named splits. Default: the named splits, "
        "or else 0.3.",
    ),
]


@command.command()
@with_options(RunOptions)
def prompt(
    benchmark: BenchmarkName,
    data: Data,
    model: ModelSpec,
    out: Out,
    steps: Annotated[int, typer.Option(help="How many notes the proposer writes in turn.")] = 2,
    test_share: TestShare = None,
    by: Annotated[
        str | None, typer.Option(help="all, domain or task. Default: domain, if there are any.")
    ] = None,
    context: Annotated[
        list[str] | None,
        typer.Option(metavar="FILE", help="Your own context or examples to try. Repeatable."),
    ] = None,
    shots: Annotated[int, typer.Option(help="How many solved examples to try.")] = 3,
    proposer: Annotated[
        str | None, typer.Option(metavar="SPEC", help="Who writes the notes. Default: the model.")
    ] = None,
    proposer_base_url: Annotated[
        list[str] | None, typer.Option(help="The proposer's server, if it is not the model's.")
    ] = None,
    as_json: AsJson = False,
    **options: Any,
) -> None:
    """Learn a context to put before each question. It works with any model.

    Example: crosslens adapt prompt egocross --data EgoCross --model openai/gpt-4.1 --out learnt
    """
    result = crosslens.adapt_prompt(
        benchmark,
        data=data,
        model=model,
        out=out,
        steps=steps,
        test_share=test_share,
        by=by,
        context=context,
        shots=shots,
        proposer=proposer,
        proposer_base_url=proposer_base_url,
        **options,
    )
    _conclude(result, as_json)


@command.command()
@with_options(TrainingOptions)
def sft(
    benchmark: BenchmarkName,
    data: Data,
    model: Weights,
    out: Out,
    test_share: TestShare = None,
    as_json: AsJson = False,
    **options: Any,
) -> None:
    """Fine-tune on the right answers. The same command goes on after an interruption.

    Example: crosslens adapt sft egocross --data EgoCross --model hf/Qwen/Qwen3-VL-4B-Instruct --out adapter
    """  # noqa: E501
    result = crosslens.adapt_sft(
        benchmark, data=data, model=model, out=out, test_share=test_share, **options
    )
    _conclude(result, as_json)


@command.command()
@with_options(TrainingOptions)
def grpo(
    benchmark: BenchmarkName,
    data: Data,
    model: Weights,
    out: Out,
    test_share: TestShare = None,
    generations: Annotated[int, typer.Option(help="Replies sampled for each question.")] = 8,
    as_json: AsJson = False,
    **options: Any,
) -> None:
    """Reinforce the replies that the benchmark scores highest.

    Example: crosslens adapt grpo custom --data questions.jsonl --model hf/adapter --out reinforced
    """
    result = crosslens.adapt_grpo(
        benchmark,
        data=data,
        model=model,
        out=out,
        test_share=test_share,
        generations=generations,
        **options,
    )
    _conclude(result, as_json)


@command.command()
@with_options(ProtocolOptions)
def export(
    benchmark: BenchmarkName,
    data: Data,
    out: Annotated[Path, typer.Option(metavar="DIR", help="Gets the questions and their frames.")],
    test_share: TestShare = None,
    as_json: AsJson = False,
    **options: Any,
) -> None:
    """Write the training questions in LLaMA-Factory's ShareGPT format.

    Example: crosslens adapt export custom --data questions.jsonl --out sharegpt
    """
    done = crosslens.adapt_export(benchmark, data=data, out=out, test_share=test_share, **options)
    if as_json:
        print_json(done)
    else:
        print(f"Wrote {done.questions:,} questions and {done.images:,} images to {done.folder}.")
        print(f"{done.held_out:,} questions are held out.")


def _conclude(result: "Adapted | None", as_json: bool) -> None:
    if result is None:  # another of Accelerate's processes reports
        return
    if as_json:
        print_json(result)
    else:
        _print(result)
    raise typer.Exit(0 if result.complete else 1)


def _print(result: "Adapted") -> None:
    blind = result.blind.scores if result.blind else {}
    title = f"{result.before.model} before and after {result.method}, on held-out questions"
    print_table(
        title + ("" if result.complete else ", INCOMPLETE"),
        ["score", "before", "after", "change", *HEADER, *(["after, blind"] if blind else [])],
        [
            [found.name, *cells(found)]
            + ([percent(blind[found.name].value)] if found.name in blind else [])
            for found in result.differences
        ],
    )
    print("* p < 0.05 after Holm's correction.")
    was, now = (
        sum(run.counts[status] for status in UNANSWERED) for run in (result.before, result.after)
    )
    print(f"Replies with no answer that could be read: {was:,} before, {now:,} after.")
    for reason in list({**result.before.problems, **result.after.problems})[:3]:
        print(printable(f"Not scored: {reason}"))
    if result.after.trained_on:
        print(f"{result.after.trained_on:,} of them, or their footage, were SEEN IN TRAINING.")
    for scope, name in result.chosen.items():
        print(printable(f"Context for {scope}: {name}."))
    use = f"--prompts {result.prompts}" if result.prompts else f"--model {result.model}"
    print(f"Use it with {use}. The curve is {result.folder / 'curve.svg'}.")
