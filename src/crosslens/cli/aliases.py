"""Command lines written for a benchmark's own scripts, rewritten from `AuthorsFormat.flags`."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from crosslens.core import InputError
from crosslens.core.options import flag_of

_COMMANDS = ("run", "check", "import")
_OURS = ("data", "model", "out", "replies", "tasks", "frames", "sampler", "judge", "base_url")
_REPEATABLE = ("tasks", "judge", "base_url")


@contextmanager
def authors_flags(line: list[str]) -> Iterator[list[str]]:
    """Yield the line in our own flags. If it asked for the authors' files, write them after."""
    arguments, rest = _parsed(line)
    if arguments is None:
        yield line
        return
    command = "import" if line[0] == "run" and "replies" in arguments else line[0]
    _name_models(arguments, command, rest)
    export = arguments.pop("export", None)
    if command == "check":
        export = None
    else:
        model = re.sub(r"[^\w.-]+", "_", str(arguments.get("model", "imported")))
        beside = export and f"{str(Path(export).expanduser().absolute()).removesuffix('.json')}.run"
        out = Path(arguments.setdefault("out", beside or f"runs/{line[1]}-{model}")).expanduser()
        if export and _is_taken(Path(export).expanduser()) and not out.exists():
            raise InputError(
                f"{export} holds results of another run, and would be overwritten. Choose another "
                f"name, or score them with: crosslens import {line[1]} --replies {export} ..."
            )
    try:
        yield [command, line[1], *_written(arguments), *rest]
    except SystemExit as ended:
        if export and ended.code in (0, 1):
            import crosslens
            from crosslens.core.progress import notify

            files = crosslens.export(out, format="authors", to=export)
            notify(
                f"Wrote {files[0]}"
                if len(files) == 1
                else f"Wrote {len(files):,} files to {export}"
            )
        raise


def _parsed(line: Sequence[str]) -> tuple[dict[str, Any] | None, list[str]]:
    """The arguments that the flags stand for, if any is the authors', and the words left over."""
    if len(line) < 3 or line[0] not in _COMMANDS or line[1].startswith("-"):
        return None, []
    if "--help" in line or "-h" in line:
        return None, []
    from crosslens.benchmarks import AuthorsFormat, find_benchmark

    benchmark = find_benchmark(line[1])
    if not isinstance(benchmark, AuthorsFormat):
        return None, []
    if not any(word.partition("=")[0] in benchmark.flags for word in line):
        return None, []
    ours = {flag_of(name): name for name in _OURS}
    arguments: dict[str, Any] = {}
    givers: dict[str, str] = {}
    rest, words = [], iter(line[2:])
    for word in words:
        flag, equals, value = word.partition("=")
        if flag not in benchmark.flags and flag not in ours:
            rest.append(word)
            continue
        if not equals:
            value = next(words, "")
        if not value or value.startswith("--"):
            raise InputError(f"{flag} needs a value.")
        try:
            meant = {ours[flag]: value} if flag in ours else benchmark.flags[flag](value)
        except ValueError as error:
            raise InputError(f"{value!r} is not a value that {flag} takes.") from error
        for name, given in meant.items():
            if isinstance(given, Mapping):
                given = {**arguments.get(name, {}), **given}
            elif givers.setdefault(name, flag) != flag:
                raise InputError(f"{givers[name]} and {flag} set the same thing. Keep one.")
            elif name in _REPEATABLE:
                given = [*arguments.get(name, []), given]
            arguments[name] = given
    return benchmark.with_flag_defaults(arguments), rest


def _is_taken(path: Path) -> bool:
    return any(path.iterdir()) if path.is_dir() else path.exists()


def _name_models(arguments: dict[str, Any], command: str, rest: Sequence[str]) -> None:
    """The authors name a model as its server does, with no provider in front."""
    server, bare = arguments.pop("server", None), False
    if "model" in arguments and command != "import":
        bare = _is_bare(arguments["model"])
        arguments["model"] = "openai/" * bare + arguments["model"]
    judges = arguments.get("judge", [])
    arguments["judge"] = ["openai/" * _is_bare(judge) + judge for judge in judges]
    if command == "import" and not any(word.startswith("--judge-base-url") for word in rest):
        bare = arguments["judge"] != judges
    if bare and server:
        arguments.setdefault("base_url", server)


def _is_bare(name: str) -> bool:
    from crosslens.core.plugins import plugin_names

    provider, slash, model = name.lower().partition("/")
    if provider == "google":  # also the maker of Gemma, whose frames must not leave the machine
        return not model.startswith("gemini")
    return not slash or provider not in (*plugin_names("provider"), *plugin_names("embedder"))


def _written(arguments: Mapping[str, Any]) -> Iterator[str]:
    for name, value in arguments.items():
        if isinstance(value, Mapping):
            value = [f"{key}={item}" for key, item in value.items()]
        for item in value if isinstance(value, list) else [value]:
            yield f"{flag_of(name)}={item}"
