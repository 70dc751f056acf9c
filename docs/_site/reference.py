"""The parts of the manual that are made from the code. Each generator yields Markdown lines."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import fields
from functools import cache
from pathlib import Path
from typing import Any

import griffe

import crosslens
from crosslens.cli import build_command
from crosslens.core import options

Lines = Iterator[str]

_SOURCE = Path(crosslens.__file__).parents[1]
_SECTIONS = {
    "The top level": "Declaration",
    "`[questions]` and `[[layouts]]`": "Layout",
    "`lookups.NAME`": "Lookup",
    "`[protocol]`": "Asking",
    "`[scores]`": "Scoring",
    "`[hub]`": "HubSource",
}
_FOR_PLUG_INS = {
    "For a benchmark": {
        "benchmarks": "Benchmark Card Download Published AuthorsFormat Result Inquiry Pair fenced "
        "pooled pooled_by mean_of",
        "core": "Protocol View Video Span Footage Clip Frame Prompt Wording Generation Grade "
        "Credit Verdict Metric",
        "core.files": "read_rows each_row Row",
    },
    "For a provider": {
        "models": "Provider Limits Price",
        "models.failures": "http_failure",
        "core": "Connection Model VideoContent TransientError QuestionError StopError Embedder "
        "Embedding",
    },
}
_MEMBERS = {
    # The others are what the gateway calls, and a plug-in leaves alone.
    "Provider": "url_variable key_variable host in_process is_identifiable takes_video field_names "
    "prefix_cache usual_concurrency connect check read_key identify find_limits find_price "
    "count_image_tokens adjust",
}


def list_commands() -> dict[str, Any]:
    """Return each command by the words that call it, such as "adapt sft"."""
    found = {}
    for name, command in build_command([]).commands.items():
        children = getattr(command, "commands", {"": command})
        found |= {f"{name} {word}".strip(): child for word, child in children.items()}
    return found


def describe_commands() -> Lines:
    """A group of options that several commands have in the same form is described once."""
    groups = {name: _group_options(command) for name, command in list_commands().items()}
    uses = Counter(group for each in groups.values() for group in each.items() if group[0])
    shared: dict[str, tuple[str, ...]] = {}
    for (title, rows), count in uses.most_common():
        if count > 1:
            shared.setdefault(title, rows)
    for name, command in list_commands().items():
        about, _, example = command.help.partition("Example: ")
        yield from (f"## {name}", "", about.strip(), "", "```bash", example.strip(), "```", "")
        linked = [title for title, rows in groups[name].items() if shared.get(title) == rows]
        own = [row for title, rows in groups[name].items() if title not in linked for row in rows]
        yield from _tabulate(("Option", "Meaning"), own)
        if linked:
            links = ", ".join(f"[{title}](#{_anchor(title)})" for title in linked)
            yield from (f"It also takes these groups of options: {links}.", "")
    yield from ("## Shared options", "")
    for title, rows in shared.items():
        yield from (f"### {title}", "", *_tabulate(("Option", "Meaning"), rows))


def _group_options(command: Any) -> dict[str, tuple[str, ...]]:
    groups: dict[str, tuple[str, ...]] = {}
    for option in command.params:
        if option.hidden:
            continue
        if option.param_type_name == "argument":
            names = f"`{option.metavar or option.name.upper()}`"
        else:
            value = "" if option.is_flag else f" {option.metavar or 'VALUE'}"
            flags = (*option.opts, *option.secondary_opts)
            names = ", ".join(f"`{flag}{value.replace('<str>', 'VALUE')}`" for flag in flags)
        about = option.help or ""
        if option.required:
            about += " Required."
        elif option.default is not None and not option.is_flag and "Default:" not in about:
            about += f" Default: `{option.default}`."
        title = option.rich_help_panel or ""
        groups[title] = (*groups.get(title, ()), _join_cells(names.replace("|", " or "), about))
    return groups


def describe_python() -> Lines:
    functions = [name for name in dir(crosslens) if name.islower()]
    yield from ("## Functions", "", *(f"::: crosslens.{name}\n" for name in functions))
    yield from ("## Options", "")
    for name, shape in vars(options).items():
        if isinstance(shape, type) and issubclass(shape, options.Options) and fields(shape):
            yield from (f"### {name}", "")
            bases = [base.__name__ for base in shape.__bases__ if fields(base)]
            if bases:
                links = ", ".join(f"[{base}](#{_anchor(base)})" for base in bases)
                yield from (f"It has all the fields of {links}.", "")
            own = [item for item in fields(shape) if item.name in shape.__annotations__]
            rows = [_join_cells(f"`{item.name}`", item.metadata["help"]) for item in own]
            yield from _tabulate(("Field", "Meaning"), rows)
    classes = [name for name in dir(crosslens) if name not in functions]
    yield from ("## Classes", "", *(f"::: crosslens.{name}\n" for name in classes))
    for title, modules in _FOR_PLUG_INS.items():
        yield from (f"## {title}", "")
        for module, names in modules.items():
            for name in names.split():
                yield f"::: crosslens.{module}.{name}"
                yield from ("    options:", "      show_root_full_path: true")
                if name in _MEMBERS:
                    yield f"      members: {_MEMBERS[name].split()}"
                yield ""


def describe_benchmarks() -> Lines:
    for each in crosslens.list_benchmarks():
        if each.name == "custom":
            continue
        settings = (
            f"`{name}`" + (f" ({', '.join(values)})" if values else "")
            for name, values in each.settings.items()
        )
        size = f", at most {each.max_side} pixels a side" if each.max_side else ""
        facts = {
            "Tasks": ", ".join(f"`{task}`" for task in each.tasks),
            "Settings for `--set`": ", ".join(settings),
            "Default frames": f"{each.frames or 'all'}{size}",
            "Main score": f"`{each.main_score}`",
            "On the Hub": each.repository,
            "To obtain yourself": each.by_hand,
            "Licence": each.licence,
            "Cite": each.citation,
        }
        yield from (f"### {each.name}", "", f"**{each.title}.** {each.about}", "")
        yield from (f"- {name}: {fact}" for name, fact in facts.items() if fact)
        yield ""


def describe_declaration() -> Lines:
    for title, name in _SECTIONS.items():
        yield from (f"### {title}", "")
        yield from _describe_fields(f"benchmarks.table.declaration.{name}", with_defaults=True)


def describe_summary() -> Lines:
    yield from _describe_fields("runs.summary.Summary")
    yield from ("Each score has these fields:", "", *_describe_fields("runs.summary.Estimate"))


@cache
def _load_source() -> Any:
    return griffe.load("crosslens", search_paths=[_SOURCE])


def _describe_fields(path: str, *, with_defaults: bool = False) -> Lines:
    rows = []
    for name, attribute in _load_source()[path].attributes.items():
        if name == "model_config" or "property" in attribute.labels:
            continue
        if attribute.docstring is None:
            raise ValueError(f"{path}.{name} needs a docstring, which the manual shows.")
        about = attribute.docstring.value
        is_literal = isinstance(attribute.value, str) and attribute.value not in ("None", "''")
        if with_defaults and is_literal:
            about += f" Default: `{attribute.value}`."
        rows.append(_join_cells(f"`{name}`", about))
    yield from _tabulate(("Key", "Meaning"), rows)


def _join_cells(*cells: str) -> str:
    return "| " + " | ".join(" ".join(cell.split()) for cell in cells) + " |"


def _tabulate(header: tuple[str, str], rows: Iterable[str]) -> Lines:
    if rows := list(rows):
        yield from (_join_cells(*header), "|---|---|", *rows, "")


def _anchor(title: str) -> str:
    return re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-")


GENERATORS: dict[str, Callable[[], Lines]] = {
    "commands": describe_commands,
    "python": describe_python,
    "benchmarks": describe_benchmarks,
    "benchmark.toml": describe_declaration,
    "summary.json": describe_summary,
}
