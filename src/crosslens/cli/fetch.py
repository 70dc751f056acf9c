from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

import crosslens
from crosslens.cli.common import AsJson, BenchmarkName, print_json, printable, with_options
from crosslens.core.errors import join_names
from crosslens.core.options import Selection

if TYPE_CHECKING:
    from crosslens.datasets import Fetched


@with_options(Selection)
def command(
    benchmark: BenchmarkName,
    data: Annotated[Path, typer.Option(metavar="DIR", help="The folder to download into.")],
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only tell the size.")] = False,
    as_json: AsJson = False,
    **options: Any,
) -> None:
    """Download what the chosen tasks need. The same command goes on after an interruption.

    Example: crosslens fetch mmsi-video --data MMSI --tasks planning
    """
    fetched = crosslens.fetch(benchmark, data=data, dry_run=dry_run, **options)
    if as_json:
        print_json(fetched)
    else:
        print(printable("\n".join(_described(fetched))))
    raise typer.Exit(1 if fetched.not_on_hub else 0)


def _described(fetched: "Fetched") -> list[str]:
    from rich.filesize import decimal

    lines = [
        f"{'Would fetch' if fetched.dry_run else 'Fetched'} {fetched.files:,} file(s), "
        f"{decimal(fetched.download_bytes)}, into {fetched.data}; {fetched.present:,} were there."
    ]
    for paths, remark in (
        (fetched.differing, "differ in size from the hub's and were kept (delete to fetch anew)"),
        (fetched.not_on_hub, "are not on the hub"),
        (fetched.missing, "that the questions show are still missing"),
    ):
        if paths:
            lines.append(f"{len(paths):,} file(s) {remark}: {join_names(paths, 5)}")
    return [*lines, *([f"By hand: {fetched.by_hand}"] if fetched.by_hand else [])]
