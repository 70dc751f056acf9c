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
from crosslens.core.options import RunOptions

if TYPE_CHECKING:
    from crosslens.analysis.diagnosis import Diagnosis

_STUDIES = "Any of video, cameras, order, drop, think, frames, consecutive, stitched, aks and cues."
_WITHOUT = {
    "chance": ["Without it is the score of guessing."],
    "order": ["Without it is circular accuracy, which takes being right in every rotation."],
}


@with_options(RunOptions)
def command(
    benchmark: BenchmarkName,
    data: Data,
    model: ModelSpec,
    out: Annotated[Path, typer.Option(metavar="DIR", help="Gets a run for each ablation.")],
    studies: Annotated[str, typer.Option(help=_STUDIES)] = "video,cameras,order",
    reuse: Annotated[
        Path | None, typer.Option(metavar="RUN", help="A run or diagnosis to take replies from.")
    ] = None,
    as_json: AsJson = False,
    **options: Any,
) -> None:
    """Measure what the video, the extra cameras and the option order are worth.

    It asks a stratified sample of --limit questions, 200 by default.

    Example: crosslens diagnose custom --data questions.jsonl --model openai/gpt-4.1 --out diagnosis
    """
    diagnosis = crosslens.diagnose(
        benchmark,
        data=data,
        model=model,
        out=out,
        studies=studies,
        reuse=reuse,
        **options,
    )
    if as_json:
        print_json(diagnosis)
    else:
        _print(diagnosis)
    raise typer.Exit(0 if diagnosis.complete else 1)


def _print(diagnosis: "Diagnosis") -> None:
    title = f"{diagnosis.model} on {diagnosis.sample:,} questions of {diagnosis.benchmark}"
    print_table(
        title + ("" if diagnosis.complete else ", INCOMPLETE"),
        ["what", "verdict", "without", "with", "worth", *HEADER],
        [[found.worth.name, found.verdict, *cells(found.worth)] for found in diagnosis.findings],
        left=2,
    )
    print("* p < 0.05 after Holm's correction. More questions and scenes narrow the intervals.")
    for found in diagnosis.findings:
        if notes := [*_WITHOUT.get(found.study, ()), *found.remarks]:
            print(printable(f"{found.worth.name}: {' '.join(notes)}"))
    for study, reason in diagnosis.skipped.items():
        print(f"No {study} study: {reason}.")
    print(f"Requests sent: {diagnosis.requests:,}.")
