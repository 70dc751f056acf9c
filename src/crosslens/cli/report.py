from pathlib import Path
from typing import Annotated

import typer

import crosslens
from crosslens.cli.common import AsJson, RunPaths, print_json, printable


def command(
    runs: RunPaths,
    out: Annotated[Path, typer.Option(metavar="DIR", help="The folder for the site.")],
    frames_mb: Annotated[
        float, typer.Option(help="The most that frames may take on disk; 0 for no footage.")
    ] = 100,
    frames_seconds: Annotated[float, typer.Option(help="The most time to spend on them.")] = 60,
    as_json: AsJson = False,
) -> None:
    """Write a site with the scores, charts and every question. It opens from disk.

    Example: crosslens report runs/qwen runs/gpt --out report
    """
    written = crosslens.report(runs, out=out, frames_mb=frames_mb, frames_seconds=frames_seconds)
    if as_json:
        print_json(written)
    else:
        print(printable(written.headline))
        print(
            f"Frames: {written.with_frames:,} of {written.questions:,} questions have thumbnails "
            f"({written.frames_bytes / 1e6:.1f} MB)."
        )
        for reason in written.without_frames:
            print(f"  {reason}")
        if not written.complete:
            print("Some questions failed, are unjudged or are not yet asked. The report says why.")
        print(f"Report: {written.index}")
    raise typer.Exit(0 if written.complete else 1)
