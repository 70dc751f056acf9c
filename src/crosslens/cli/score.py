from pathlib import Path
from typing import Annotated, Any

import typer

import crosslens
from crosslens.cli.common import AsJson, RunPaths, print_json, with_options
from crosslens.cli.summaries import conclude, print_summary
from crosslens.core.options import JudgeOptions


@with_options(JudgeOptions)
def command(
    runs: RunPaths,
    data: Annotated[
        Path | None, typer.Option(help="Read the answers again from here, if they are new.")
    ] = None,
    drop_judge: Annotated[
        list[str] | None, typer.Option(help="A judge whose verdicts are to count no longer.")
    ] = None,
    as_json: AsJson = False,
    **options: Any,
) -> None:
    """Score stored replies again, or add a judge. The model is never asked.

    Example: crosslens score runs/qwen --judge openai/gpt-4.1
    """
    from crosslens.runs import runs_in

    options |= {"data": data, "drop_judge": drop_judge}
    if len(runs := runs_in(runs)) == 1:
        conclude(lambda: crosslens.score(runs[0], **options), as_json)
    summaries = crosslens.score(runs, **options)
    if as_json:
        print_json(summaries)
    else:
        for summary in summaries:
            print_summary(summary)
    raise typer.Exit(0 if all(summary.complete for summary in summaries) else 1)
