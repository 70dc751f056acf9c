"""Arguments and printing only. A command's work is imported when it runs."""

import atexit
import gc
import sys
from importlib import import_module
from typing import Annotated, Any

import typer

from crosslens.cli.aliases import authors_flags
from crosslens.core import CrosslensError, InputError
from crosslens.core.arguments import speaks_flags
from crosslens.core.errors import describe_disk_error

_COMMANDS = {
    "Evaluate": (
        "demo", "ask", "list", "fetch", "check", "run", "suite", "import", "score", "export",
    ),
    "Explain and publish": ("compare", "diagnose", "audit", "errors", "report", "leaderboard"),
    "Build and adapt": ("generate", "verify", "review", "adapt"),
}  # fmt: skip
_MODULES = {"list": "catalogue", "import": "imports"}


def main() -> None:
    gc.set_threshold(50_000)  # loading questions makes many objects and little garbage
    token = speaks_flags.set(True)
    try:
        with authors_flags(sys.argv[1:]) as arguments:
            build_command(arguments)(args=arguments, prog_name="crosslens")
    except (CrosslensError, OSError) as error:
        from crosslens.cli.common import printable

        said = describe_disk_error(error) if isinstance(error, OSError) else str(error)
        print(f"crosslens: {printable(said)}", file=sys.stderr)
        sys.exit(2 if isinstance(error, InputError | OSError) else 1)
    finally:
        speaks_flags.reset(token)
        atexit.register(gc.freeze)  # a last collection would only delay the exit


def build_command(arguments: list[str]) -> Any:
    """Return the command that these arguments need, or with none the tree of all commands."""
    root = typer.main.get_command(_application(arguments))
    waiting: list[Any] = [root]
    for command in waiting:
        waiting += getattr(command, "commands", {}).values()
        for option in command.get_params(typer.Context(root, **root.context_settings)):
            if getattr(option, "is_flag", False):
                option.metavar = ""  # or the help would show a switch as taking a <bool>
    return root


def _application(arguments: list[str]) -> typer.Typer:
    """Each command is `command` in the module of its name: a function, or a Typer of several."""
    app = typer.Typer(
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["--help", "-h"]},
    )
    app.callback()(_root)
    panels = {name: panel for panel, names in _COMMANDS.items() for name in names}
    for name in arguments[:1] if arguments and arguments[0] in panels else panels:
        command = import_module(f"crosslens.cli.{_MODULES.get(name, name)}").command
        if isinstance(command, typer.Typer):
            app.add_typer(command, name=name, rich_help_panel=panels[name])
        else:
            app.command(name, rich_help_panel=panels[name])(command)
    return app


def _show_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"crosslens {version('crosslens')}")
        raise typer.Exit


def _root(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version.")
    ] = False,
) -> None:
    """Measure how well video-language models reason across videos and cameras.

    Example: crosslens demo
    """
