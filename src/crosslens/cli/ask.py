from pathlib import Path
from typing import Annotated, Any

import typer

import crosslens
from crosslens.cli.common import ModelSpec, printable, with_options
from crosslens.core.options import AskOptions


@with_options(
    AskOptions, but=("tasks", "settings", "limit", "seed", "rotate", "samples", "trained_on")
)
def command(
    videos: Annotated[
        list[Path],
        typer.Argument(metavar="VIDEO...", help="Video files, or folders of recordings or frames."),
    ],
    question: Annotated[str, typer.Option(metavar="TEXT", help="What to ask.")],
    model: ModelSpec,
    **options: Any,
) -> None:
    """Put one question to some videos, and print the reply.

    Example: crosslens ask door.mp4 gate.mp4 --question "Who arrives first?" --model openai/gpt-4.1
    """
    print(printable(crosslens.ask(videos, question, model=model, **options)))
