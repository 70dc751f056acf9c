from pathlib import Path
from typing import Annotated, Any

import typer

import crosslens
from crosslens.cli.common import (
    AsJson,
    BenchmarkName,
    RunPath,
    print_json,
    print_table,
    printable,
    with_options,
)
from crosslens.core.options import JudgeOptions

command = typer.Typer(
    no_args_is_help=True,
    help="Rank runs beside published results, as a static site.\n\n"
    "Example: crosslens leaderboard build clip-cc --data CLIP-CC-Bench --out site",
)

Board = Annotated[
    Path, typer.Option(help="The folder that holds, or is to hold, results/leaderboard.")
]
Questions = Annotated[
    Path | None, typer.Option(help="The benchmark's files, if they are not in --data too.")
]

_COLUMNS_PRINTED = 4
_DRIFT_PRINTED = 20


@command.command()
def add(
    run: RunPath,
    data: Board,
    questions: Questions = None,
    display: Annotated[str | None, typer.Option(help="Its name. Default: the model's.")] = None,
    slug: Annotated[str | None, typer.Option(help="Its files' name. Default: from that.")] = None,
    params: Annotated[str | None, typer.Option(help="Its size, such as 8B.")] = None,
    raw_outputs_url: Annotated[str | None, typer.Option(help="A link to its replies.")] = None,
    hf_url: Annotated[str | None, typer.Option(help="A link to the model.")] = None,
    replace: Annotated[bool, typer.Option("--replace", help="Replace this slug's row.")] = False,
    as_json: AsJson = False,
) -> None:
    """Add a complete run, with its protocol and raw replies.

    Example: crosslens leaderboard add runs/qwen --data board --display Qwen3-VL-8B
    """
    added = crosslens.leaderboard_add(
        run,
        data=data,
        questions=questions,
        slug=slug,
        display=display,
        params=params,
        raw_outputs_url=raw_outputs_url,
        hf_url=hf_url,
        replace=replace,
    )
    if as_json:
        print_json(added)
        return
    print(
        printable(
            f"Added {added.display} to the {added.benchmark} leaderboard, at rank {added.rank}."
        )
    )
    for path in added.files:
        print(printable(f"  {path}"))


@command.command()
def build(
    benchmark: BenchmarkName,
    data: Board,
    out: Annotated[Path, typer.Option(metavar="DIR", help="The site's folder.")],
    questions: Questions = None,
    as_json: AsJson = False,
) -> None:
    """Check the results, and write leaderboard.json and a sortable index.html.

    Example: crosslens leaderboard build clip-cc --data CLIP-CC-Bench --out site
    """
    board = crosslens.leaderboard_build(benchmark, data=data, out=out, questions=questions)
    if as_json:
        print_json(board.document)
        return
    columns = board.columns[:_COLUMNS_PRINTED]
    rows = [
        [
            str(row.rank or ""),
            f"{row.display} ({row.note})" if row.note else row.display,
            "published" if row.provenance == "paper" else row.provenance,
            board.letter(row),
            *(column.format(row.figures.get(column.name)) for column in columns),
        ]
        for row in board.rows
    ]
    header = ["rank", "model", "from", "protocol", *(column.title for column in columns)]
    print_table(board.title, header, rows, left=4)
    for row in board.rows:
        if row.comparability:
            print(printable(f"{row.display}. {row.comparability}"))
    if len(board.protocols) > 1:
        print("Rows of different protocols were not measured alike. The page says how.")
    print(printable(f"Open {out / 'index.html'}"))


@command.command()
@with_options(JudgeOptions)
def check(
    benchmark: BenchmarkName,
    data: Board,
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="A built site that has to be up to date.")
    ] = None,
    questions: Questions = None,
    rescore: Annotated[
        list[str] | None,
        typer.Option(metavar="SLUG", help="Score a row's raw replies again. Repeat, or say all."),
    ] = None,
    tolerance: Annotated[
        float | None, typer.Option(help="How far a score from 0 to 1 may then be off.")
    ] = None,
    as_json: AsJson = False,
    **options: Any,
) -> None:
    """Check the results and write nothing. Exits with 2 if they are invalid, and with 1 if the site is out of date or a score is not confirmed.

    Example: crosslens leaderboard check custom --data board --out site --rescore all
    """  # noqa: E501
    result = crosslens.leaderboard_check(
        benchmark,
        data=data,
        out=out,
        questions=questions,
        rescore=rescore or (),
        tolerance=tolerance,
        **options,
    )
    if as_json:
        print_json(result)
        raise typer.Exit(0 if result.passed else 1)
    lines = [f"The files of all {result.rows:,} rows are valid."]
    if not result.questions_found:
        lines.append("The benchmark's own files were not found to compare with; see --questions.")
    if result.drift:
        lines.append("The site is out of date. Build it again.")
        lines += [f"  {difference}" for difference in result.drift[:_DRIFT_PRINTED]]
    elif out is not None:
        lines.append("The site is up to date.")
    for row in result.rescored:
        lines.append(
            f"{row.slug}: {len(row.confirmed)} scores confirmed, {len(row.mismatches)} not "
            f"confirmed, {len(row.unchecked)} left unchecked for want of a --judge."
        )
        lines += [f"  {mismatch}" for mismatch in row.mismatches]
    print(printable("\n".join(lines)))
    raise typer.Exit(0 if result.passed else 1)
