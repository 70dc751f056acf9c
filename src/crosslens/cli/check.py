from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

import crosslens
from crosslens.cli.common import (
    AsJson,
    BenchmarkName,
    Data,
    print_json,
    print_table,
    printable,
    with_options,
)
from crosslens.cli.published import print_comparable
from crosslens.core.options import RunOptions

if TYPE_CHECKING:
    from crosslens.workflows.checks import Check


@with_options(RunOptions)
def command(
    benchmark: BenchmarkName,
    data: Data,
    model: Annotated[
        str | None, typer.Option(metavar="SPEC", help="The model whose limits and prices apply.")
    ] = None,
    decode: Annotated[
        bool, typer.Option("--decode", help="Also decode every wanted frame, into the cache.")
    ] = False,
    probe: Annotated[
        bool, typer.Option("--probe", help="Also try the model's server, with blank frames.")
    ] = False,
    page: Annotated[Path | None, typer.Option(help="Write one prompt to this HTML file.")] = None,
    question: Annotated[str | None, typer.Option(metavar="ID", help="The page's question.")] = None,
    shard: Annotated[str | None, typer.Option(metavar="I/N", help="Check one part only.")] = None,
    # A `run` command becomes a check by changing one word.
    out: Annotated[Path | None, typer.Option(hidden=True)] = None,
    ray: Annotated[str | None, typer.Option(hidden=True)] = None,
    reuse: Annotated[Path | None, typer.Option(hidden=True)] = None,
    against: Annotated[Path | None, typer.Option(hidden=True)] = None,
    until: Annotated[float | None, typer.Option(hidden=True)] = None,
    as_json: AsJson = False,
    **options: Any,
) -> None:
    """Find what would go wrong in a run, and what it would cost. Sends no question.

    Example: crosslens check crossvid --data CrossVid --model openai/gpt-4.1 --page prompt.html
    """
    found = crosslens.check(
        benchmark,
        data=data,
        model=model,
        shard=shard,
        decode=decode,
        probe=probe,
        page=page,
        question=question,
        **options,
    )
    if as_json:
        print_json(found)
    else:
        print_check(found)
    raise typer.Exit(0 if found.ok else 2)


def print_check(found: "Check", name: str = "") -> None:
    rows = [
        [name, *(unit(n) if n is not None else "" for n in (s.median, s.most, s.limit, s.total))]
        for name, s, unit in (
            ("images", found.images, "{:,}".format),
            ("size (estimated)", found.request_bytes, _size),
        )
    ]
    title = f"{name}{found.questions:,} questions"
    print_table(title, ["", "median", "most", "limit", "in all"], rows)
    print(printable("\n".join(found.understood.describe())))
    for name, expense in found.expenses.items():
        cost = "no price is known (see --price)"
        if expense.dollars is not None:
            cost = (
                f"${expense.dollars:,.2f} with short replies, at most ${expense.most_dollars:,.2f}"
            )
        print(printable(f"{name}: about {expense.input_tokens:,} input tokens; {cost}."))
    for saving in found.savings:
        print(saving.describe())
    if found.servers is not None:
        from crosslens.workflows.server_check import describe_findings

        print(printable("\n".join(describe_findings(found.servers))))
    print(f"Frame cache: about {_size(found.cache_bytes)}.")
    print_comparable(found)
    for heading, lines in (
        ("Missing media", found.missing),
        ("Unreadable media", found.unreadable),
        ("Faulty questions", found.faulty),
        ("Over the provider's limits", found.over_limit),
        ("Warnings", found.warnings),
    ):
        if lines:
            print(f"\n{heading} ({len(lines):,}):")
            print(printable("\n".join(f"  {line}" for line in lines)))
    if found.page:
        print(f"\nWrote {found.page}")
    print("\nReady to run." if found.ok else "\nNot ready to run.")


def _size(count: int) -> str:
    return f"{count / 1e9:,.1f} GB" if count >= 1e9 else f"{count / 1e6:,.2f} MB"
