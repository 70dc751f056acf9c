from pathlib import Path
from typing import Annotated, Any

import typer

import crosslens
from crosslens.cli.common import AsJson, BenchmarkName, Data, ModelSpec, RunOut, with_options
from crosslens.cli.summaries import conclude
from crosslens.core.options import RunOptions


@with_options(RunOptions)
def command(
    benchmark: BenchmarkName,
    data: Data,
    model: ModelSpec,
    out: RunOut,
    shard: Annotated[
        str | None, typer.Option(metavar="I/N", help="Run one of N parts, counted from 0.")
    ] = None,
    ray: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="Spread the work over a Ray cluster.")
    ] = None,
    reuse: Annotated[
        Path | None, typer.Option(metavar="RUN", help="Take its replies where a request recurs.")
    ] = None,
    against: Annotated[
        Path | None,
        typer.Option(metavar="RUN", help="Stop once clearly better or worse than it, or the same."),
    ] = None,
    until: Annotated[
        float | None,
        typer.Option(metavar="POINTS", help="Stop once the score is known to within so many."),
    ] = None,
    as_json: AsJson = False,
    **options: Any,
) -> None:
    """Evaluate a model. The same command goes on after an interruption.

    Example: crosslens run crossvid --data CrossVid --model openai/Qwen/Qwen3-VL-8B-Instruct --base-url http://127.0.0.1:8000/v1 --out runs/qwen
    """  # noqa: E501
    options |= {"against": against, "until": until}
    conclude(
        lambda: crosslens.run(
            benchmark, data=data, model=model, out=out, shard=shard, ray=ray, reuse=reuse, **options
        ),
        as_json,
    )
