from collections import Counter
from typing import TYPE_CHECKING, Annotated, Any

import typer

import crosslens
from crosslens.cli.common import AsJson, RunPath, print_json, print_table, printable, with_options
from crosslens.core.options import JudgeOptions

if TYPE_CHECKING:
    from crosslens.analysis.error_labels import ErrorAnalysis


@with_options(JudgeOptions)
def command(
    run: RunPath,
    kinds: Annotated[
        str | None, typer.Option(help="mmsi, crossvid, or a file of names and descriptions.")
    ] = None,
    with_frames: Annotated[
        bool, typer.Option("--with-frames", help="Send the judge the frames that the model saw.")
    ] = False,
    as_json: AsJson = False,
    **options: Any,
) -> None:
    """Have a judge sort a run's wrong answers into kinds of error.

    Example: crosslens errors runs/qwen --judge openai/gpt-4.1 --with-frames
    """
    analysis = crosslens.errors(run, kinds=kinds, with_frames=with_frames, **options)
    if as_json:
        print_json(analysis)
    else:
        _print(analysis)
    raise typer.Exit(1 if analysis.unlabelled or analysis.pending else 0)


def _print(analysis: "ErrorAnalysis") -> None:
    saw = "with" if analysis.with_frames else "without"
    title = f"{analysis.wrong:,} wrong answers, {analysis.source} by {analysis.judge} {saw} frames"
    total = Counter(label.kind for label in analysis.labels.values())
    names = list(next(iter(analysis.by_task.values()), analysis.kinds))
    rows = [
        [task, *(f"{counts[name]:,}" for name in names)]
        for task, counts in (*analysis.by_task.items(), ("all tasks", total))
    ]
    print_table(title, ["task", *names], rows)
    for reason, count in Counter(analysis.unlabelled.values()).most_common(5):
        print(printable(f"{count:,} have no label, and the same command tries again: {reason}"))
    if analysis.pending:
        print(f"{analysis.pending:,} failed or unjudged questions are left out.")
