import signal
from contextlib import suppress
from pathlib import Path
from typing import Annotated

import typer

import crosslens
from crosslens.cli.common import AsJson, print_json


def command(
    folder: Annotated[
        Path,
        typer.Argument(metavar="DIR", help="A folder that generate wrote, or one of raw footage."),
    ],
    out: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="For raw footage: where your work goes, if not in DIR."),
    ] = None,
    sample: Annotated[
        bool, typer.Option("--sample", help="Start on a random 10% of the questions.")
    ] = False,
    seed: Annotated[int, typer.Option(help="The same seed gives the same 10%.")] = 0,
    frames: Annotated[int | None, typer.Option(help="Frames per question, as in run.")] = None,
    port: Annotated[int, typer.Option(help="The port on 127.0.0.1. Default: a free one.")] = 0,
    as_json: AsJson = False,
) -> None:
    """Watch footage, review and write questions, and mark events on a local page, until Ctrl-C.

    Example: crosslens review benchmarks/shapes --sample
    """
    # Closing has files to update. A signal that is ignored, as under nohup, stays so.
    for ending in signal.Signals:
        if ending.name in ("SIGTERM", "SIGHUP") and signal.getsignal(ending) != signal.SIG_IGN:
            signal.signal(ending, signal.default_int_handler)
    page = crosslens.review(folder, out=out, sample=sample, seed=seed, frames=frames, port=port)
    with page, suppress(KeyboardInterrupt):
        if as_json:
            print_json({"url": page.url})
        else:
            print(f"Review at {page.url} (Ctrl-C stops it)")
        print(end="", flush=True)
        page.wait()
