"""Names and colours that tell runs apart, and names for files."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence
from itertools import count

from anyascii import anyascii

from crosslens.core.identity import UNNAMED
from crosslens.reporting.private import label, message
from crosslens.reporting.report.entries import DATA, RunEntry
from crosslens.runs import name_setting

# Mid-tones that hold on a light or dark page. The first five differ under colour blindness.
COLOURS = (
    "#3d7fe0", "#e8892b", "#1fa187", "#c760a5", "#8a93a0",
    "#c9ad1f", "#8a6ce0", "#d9574f", "#45b3d8", "#9a7048",
)  # fmt: skip

_WORDED = ("revision", *map(name_setting, ("sampler", "input", "method")))
"""The settings whose values, such as "stitched", need no name before them."""
_LONGEST_TRAITS = 48


def name_models(specs: Sequence[str]) -> dict[str, str]:
    """Name each model as a paper would: with no provider or owner, unless that is ambiguous."""
    full = [label(spec) for spec in specs]
    short = [re.sub(r"^([\w.-]+/)+(?=.)", "", name).rstrip("/") for name in full]
    names = [own if short.count(own) == 1 else name for own, name in zip(short, full, strict=True)]
    return dict(zip(specs, number_twins(names), strict=True))


def name_entries(entries: Sequence[RunEntry]) -> None:
    """Add to a model's name the settings in which its runs differ, or else their folders' names."""
    by_model = defaultdict(list)
    for entry in entries:
        by_model[entry.model].append(entry)
    for twins in by_model.values():
        facts = list(map(_list_facts, twins))
        varying = {n for own in facts for n in own if len({each.get(n) for each in facts}) > 1}
        for twin, own in zip(twins, facts, strict=True):
            twin.traits = {name: value for name, value in own.items() if name in varying}
        names = [join_traits(twin.model, twin.traits) for twin in twins]
        is_swept = all(twin.run.labels and twin.run.labels.sweep for twin in twins)
        is_long = max(map(len, names)) > len(twins[0].model) + _LONGEST_TRAITS and not is_swept
        if len(set(names)) < len(names) or is_long:
            folders = number_twins([label(twin.run.folder.path.resolve().name) for twin in twins])
            names = [qualify(twins[0].model, folder) for folder in folders]
        for twin, name in zip(twins, names, strict=True):
            twin.name = name


def join_traits(model: str, traits: Mapping[str, str]) -> str:
    words = ", ".join(
        value if _speaks_alone(name, value) else f"{name} {value}" for name, value in traits.items()
    )
    return qualify(model, words) if words else model


def qualify(name: str, words: str) -> str:
    """Add words in brackets, or inside those that end the name."""
    return f"{name[:-1]}, {words})" if name.endswith(")") else f"{name} ({words})"


def colour_entries(entries: Sequence[RunEntry]) -> None:
    """Give each name a colour, or each model where there are more names than colours."""
    is_crowded = len({entry.name for entry in entries}) > len(COLOURS)
    colours: dict[str, str] = {}
    for entry in entries:
        key = entry.model if is_crowded else entry.name
        for each in (entry, *entry.repeats):
            each.colour = colours.setdefault(key, COLOURS[len(colours) % len(COLOURS)])


def number_twins(names: Sequence[str]) -> list[str]:
    """Put a number after each name that is there more than once."""
    totals, seen = Counter(names), Counter[str]()
    numbered = []
    for name in names:
        seen[name] += 1
        numbered.append(f"{name} {seen[name]}" if totals[name] > 1 else name)
    return numbered


def make_slugger() -> Callable[[str], str]:
    """Return a maker of file names from any text, which never gives one twice."""
    taken: set[str] = set()

    def slug(text: str) -> str:
        stem = re.sub(r"[^a-z0-9]+", "-", anyascii(text).lower())[:60].strip("-") or "x"
        names = (f"{stem}-{n}" if n > 1 else stem for n in count(1))
        taken.add(name := next(name for name in names if name not in taken))
        return name

    return slug


def _speaks_alone(name: str, value: str) -> bool:
    return name in _WORDED and value != "default" and not value.isdecimal()


def _list_facts(entry: RunEntry) -> dict[str, str]:
    run = entry.run
    if run.labels and run.labels.sweep:
        return {
            label(name_setting(name.rpartition(".")[2])): message(label(value))
            for name, value in run.labels.sweep.items()
        }
    facts = {name: value for name, value in entry.settings.items() if name != DATA}
    if not (revision := str(run.weights.get("revision", UNNAMED))).startswith(UNNAMED):
        return {"revision": label(revision), **facts}
    return {"step": str(run.weights["step"]), **facts} if "step" in run.weights else facts
