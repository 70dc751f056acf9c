from pathlib import Path
from typing import Annotated, Any

import typer

import crosslens
from crosslens.cli.common import AsJson, BenchmarkName, Data, RunOut, with_options
from crosslens.cli.summaries import conclude
from crosslens.core.options import ImportOptions


@with_options(ImportOptions)
def command(
    benchmark: BenchmarkName,
    data: Data,
    replies: Annotated[
        Path,
        typer.Option(
            help="The authors' result files, lmms-eval's sample logs, or a table with `id` and "
            "`reply`."
        ),
    ],
    out: RunOut,
    model: Annotated[str | None, typer.Option(help="A name for the model that replied.")] = None,
    as_json: AsJson = False,
    **options: Any,
) -> None:
    """Score replies that were made elsewhere, as a run.

    Example: crosslens import crossvid --data CrossVid --replies results --out runs/old
    """
    conclude(
        lambda: crosslens.import_replies(
            benchmark, data=data, replies=replies, out=out, model=model, **options
        ),
        as_json,
    )
