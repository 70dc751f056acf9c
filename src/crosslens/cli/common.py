"""Arguments and output that commands share."""

import functools
import inspect
import json
import re
import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import Field, fields
from pathlib import Path
from typing import Annotated, Any, get_args, get_origin

import orjson
import typer

from crosslens.core import InputError
from crosslens.core.options import (
    Options,
    ServerOptions,
    flag_of,
)

BenchmarkName = Annotated[
    str,
    typer.Argument(
        metavar="BENCHMARK", help="A name from `crosslens list`, or the path of a benchmark.toml."
    ),
]
Data = Annotated[Path, typer.Option(help="The benchmark's folder, or a file of your questions.")]
ModelSpec = Annotated[
    str,
    typer.Option(
        metavar="SPEC",
        help="openai/NAME, azure/NAME, anthropic/NAME, google/NAME, hf/ID or py/FILE.py:NAME.",
    ),
]
RunOut = Annotated[Path, typer.Option(metavar="RUN", help="The run's folder.")]
RunPath = Annotated[Path, typer.Argument(metavar="RUN", help="A run's folder.")]
RunPaths = Annotated[list[Path], typer.Argument(metavar="RUN...", help="Runs' folders.")]
Command = Callable[..., None]
AsJson = Annotated[bool, typer.Option("--json", help="Print the result as JSON.")]


def with_options(shape: type[Options], but: Sequence[str] = ()) -> Callable[[Command], Command]:
    """Give a command a flag for each field of `shape`. Those given arrive in its `**options`."""
    wanted = [item for item in fields(shape) if item.name not in but]
    mappings = {item.name for item in wanted if get_origin(item.type) is Mapping}

    def decorate(command: Command) -> Command:
        @functools.wraps(command)
        def with_given(**values: Any) -> None:
            for name in (item.name for item in wanted):
                if (value := values.pop(name)) not in (None, []) and value is not False:
                    values[name] = _pairs(name, value) if name in mappings else value
            command(**values)

        *own, _ = inspect.signature(command).parameters.values()
        parameters = [*own, *(_flag(item, shape) for item in wanted)]
        with_given.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        with_given.__annotations__ = {item.name: item.annotation for item in parameters}
        return with_given

    return decorate


def _flag(item: Field[Any], shape: type[Options]) -> inspect.Parameter:
    name, metavar = item.name, None
    kind: Any = (get_args(item.type) or [item.type])[0]
    if get_origin(item.type) in (tuple, Mapping):
        kind, metavar = list[str], "<str>" if get_origin(item.type) is tuple else "NAME=VALUE"
    elif Path in get_args(item.type):
        kind = Path
    elif name == "limit":
        kind, metavar = str, "N|P%"
    flags = [flag_of(name)]
    if name == "judge_base_url" and not issubclass(shape, ServerOptions):
        flags = [*flags, "--base-url"]
    panel = next(group.__doc__ for group in shape.__mro__ if name in group.__annotations__)
    option = typer.Option(
        *flags,
        metavar=metavar,
        help=item.metadata["help"],
        rich_help_panel=panel,
        show_default=False,
    )
    default = False if kind is bool else None
    typed: Any = Annotated[kind if kind is bool else kind | None, option]
    return inspect.Parameter(
        name, inspect.Parameter.KEYWORD_ONLY, default=default, annotation=typed
    )


def _pairs(name: str, texts: Sequence[str]) -> dict[str, Any]:
    pairs: dict[str, Any] = {}
    for text in texts:
        key, equals, value = text.partition("=")
        if not equals:
            raise InputError(f"{text!r} must be written NAME=VALUE.")
        try:
            pairs[key] = json.loads(value) if name == "extra_body" else value
        except ValueError:  # text, its quotes eaten by the shell
            pairs[key] = value
    return pairs


def print_json(value: object) -> None:
    options = orjson.OPT_INDENT_2 | orjson.OPT_NON_STR_KEYS | orjson.OPT_SERIALIZE_NUMPY
    print(orjson.dumps(value, default=str, option=options).decode())


def print_table(
    title: str, header: Sequence[str], rows: Iterable[Sequence[str]], left: int = 1
) -> None:
    """A table whose first `left` columns are text and the rest numbers. Cells are never markup."""
    from rich import box
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    table = Table(box=box.SIMPLE_HEAD, pad_edge=False)
    for position, name in enumerate(header):
        justify: Any = "left" if position < left else "right"
        table.add_column(Text(printable(name)), justify=justify, overflow="fold")
    for row in rows:
        table.add_row(*(Text(printable(cell)) for cell in row))
    console = Console(width=None if sys.stdout.isatty() else 200, highlight=False)
    console.print(Text(printable(title), style="bold"), table, sep="\n")


def printable(text: str) -> str:
    """Without control characters, with which data or a server could drive the terminal."""
    return re.sub(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]", "\N{REPLACEMENT CHARACTER}", text)
