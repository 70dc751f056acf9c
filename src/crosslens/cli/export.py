from pathlib import Path
from typing import Annotated

import typer

import crosslens
from crosslens.cli.common import AsJson, RunPaths, print_json


def command(
    runs: RunPaths,
    format: Annotated[str, typer.Option(help="authors (their result files) or csv.")],
    to: Annotated[Path, typer.Option(help="The file or folder to write.")],
    as_json: AsJson = False,
) -> None:
    """Write runs' results for a spreadsheet, or one run's for the authors' tools.

    Example: crosslens export runs/qwen --format csv --to qwen.csv
    """
    written = crosslens.export(runs, format=format, to=to)
    if as_json:
        print_json({"files": written})
    else:
        print(
            f"Wrote {written[0]}" if len(written) == 1 else f"Wrote {len(written):,} files in {to}"
        )
