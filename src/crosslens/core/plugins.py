"""Benchmarks and models come in through entry points, the built-in ones included."""

from collections import defaultdict
from functools import cache
from importlib.metadata import EntryPoint, entry_points
from typing import Any

from crosslens.core.code import describe_failure
from crosslens.core.errors import InputError, unknown


@cache
def _installed() -> dict[str, dict[str, list[EntryPoint]]]:
    """By group, then by name in lower case."""
    found: dict[str, dict[str, list[EntryPoint]]] = defaultdict(dict)
    everyone = entry_points()
    for group in (group for group in everyone.groups if group.startswith("crosslens.")):
        for entry in everyone.select(group=group):
            found[group].setdefault(entry.name.lower(), []).append(entry)
    return found


def plugin_names(kind: str) -> list[str]:
    """The names in the entry point group `crosslens.<kind>s`."""
    return sorted(_installed()[f"crosslens.{kind}s"])


def load_plugin(kind: str, name: str) -> Any:
    if not (entries := _installed()[f"crosslens.{kind}s"].get(name.lower())):
        raise unknown(kind, name, plugin_names(kind))
    if len(targets := sorted({entry.value for entry in entries})) > 1:
        raise InputError(
            f"The {kind} {name!r} is both {' and '.join(targets)}. Rename or uninstall one."
        )
    try:
        return entries[0].load()
    except Exception as error:
        raise InputError(
            f"The {kind} {name!r}, {targets[0]}, cannot be loaded. {describe_failure(error)}"
        ) from error
