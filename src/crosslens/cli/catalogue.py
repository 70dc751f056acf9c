import shutil
import textwrap
from typing import TYPE_CHECKING, Annotated

import typer

import crosslens
from crosslens.cli.common import AsJson, print_json, printable

if TYPE_CHECKING:
    from crosslens.datasets import Listed


def command(
    benchmark: Annotated[str | None, typer.Argument(help="Show only this one.")] = None,
    as_json: AsJson = False,
) -> None:
    """Show the benchmarks, with their tasks, settings, licence and citation.

    Example: crosslens list egocross
    """
    found = crosslens.list_benchmarks(benchmark)
    if as_json:
        print_json(found)
    else:
        print(printable("\n\n".join(map(_described, found))))


def _described(listed: "Listed") -> str:
    def choices(name: str) -> str:
        default = listed.default_settings.get(name)
        values = "|".join(listed.settings[name]) or "VALUE"
        return f"--set {name}={values}" + (f" (default: {default})" if default else "")

    size = f", at most {listed.max_side} px on the long side" if listed.max_side else ""
    facts = [
        ("", listed.about),
        ("tasks", ", ".join(listed.tasks) or "as the data names them"),
        *(("setting", choices(name)) for name in listed.settings),
        ("frames", f"{listed.frames or 'all'}{size}"),
        ("score", listed.main_score),
        ("data", listed.repository and f"{listed.repository} on the Hugging Face Hub"),
        ("by hand", listed.by_hand),
        ("licence", listed.licence),
        ("cite", listed.citation),
    ]
    width = min(100, max(40, shutil.get_terminal_size((100, 0)).columns))
    wrapper = textwrap.TextWrapper(width, break_long_words=False, break_on_hyphens=False)
    lines = [f"{listed.name}: {listed.title}"]
    for label, text in facts:
        wrapper.initial_indent = f"  {label:9}" if label else "  "
        wrapper.subsequent_indent = " " * len(wrapper.initial_indent)
        lines += wrapper.wrap(text or "")
    return "\n".join(lines)
