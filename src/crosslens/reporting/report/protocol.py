"""How the runs of a section were asked, and where that differs between them."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from itertools import combinations, starmap

from crosslens.core.errors import join_names
from crosslens.reporting.private import label, setting
from crosslens.reporting.report.entries import DATA, RunEntry
from crosslens.reporting.report.sections import Section, describe_disputed, find_differing
from crosslens.reporting.report.tables import Cell, Table, remark_cell
from crosslens.reporting.report.topics import Exhibit, Topic, run_cell
from crosslens.runs import name_setting

_UNSET = "not set"
_SELECTING = (DATA, *map(name_setting, ("limit", "seed", "tasks", "left_out")))
_MOST_COLUMNS = 4
_LONGEST_VALUES = 32


def warn_of_differences(*sections: Section) -> list[str]:
    """Return a sentence for each way in which the runs were not measured alike."""
    titles = defaultdict(list)
    for section in sections:
        if differing := _describe_differing(section):
            titles[differing].append(section.title)
    warnings = [
        f"The runs on {name_sections(own, len(sections))} differ in protocol: {differing}."
        for differing, own in titles.items()
    ]
    for section in sections:
        where = f"{section.title}: " if sections[1:] else ""
        warnings += [where + warning for warning in _warn_of_questions(section)]
    return warnings


def name_sections(titles: Sequence[str], total: int) -> str:
    return "every benchmark" if len(titles) == total > 1 else join_names(titles, 6)


def _describe_differing(section: Section) -> str:
    def describe(name: str) -> str:
        values = {entry.settings.get(name, _UNSET) for entry in section.means}
        # A digest is needed only between two versions of one method.
        short = {re.sub(r":[0-9a-f]{8}$", "", value) for value in values}
        values = short if len(short) == len(values) else values
        told = (" or " if len(values) == 2 else ", ").join(
            sorted(values, key=lambda v: (len(v), v))
        )
        return f"{name} ({told})" if len(told) <= _LONGEST_VALUES else name

    return join_names((describe(n) for n in section.differing_settings if n not in _SELECTING), 6)


def _warn_of_questions(section: Section) -> list[str]:
    entries, warnings = section.means, []
    disputed = {
        id: how for id, how in section.disputed.items() if not section.questions[id].copy_of
    }
    if disputed:
        rest = f"differences are paired on the other {section.size - len(disputed):,}"
        if not all(starmap(section.find_paired, combinations(entries, 2))):
            rest = "those that differ in over a tenth are compared unpaired"
        warnings.append(
            f"Between the runs, {describe_disputed(disputed)}. Each run is scored on its own, and "
            f"{rest}."
        )
    if any(len(entry.originals) < section.size for entry in entries):
        sizes = sorted({len(entry.originals) for entry in entries}, reverse=True)
        warnings.append(
            f"The runs were asked different questions ({join_names(map('{:,}'.format, sizes), 5)} "
            f"of {section.size:,}), so compare them by their differences, not by their scores."
        )
    return warnings


def protocol_topic(section: Section) -> Topic:
    entries, title = section.entries, f"Protocols on {section.title}"
    facts = list(map(_list_facts, entries))
    differing = find_differing(entries)
    names = dict.fromkeys(["model", *differing, *(name for own in facts for name in own)])
    if len(entries) <= _MOST_COLUMNS:
        rows = [
            [
                replace(remark_cell(n, ["differs"] * (n in differing)), strong=n in differing),
                *(Cell(own.get(n, _UNSET)) for own in facts),
            ]
            for n in names
        ]
        header = ["Setting", *(entry.name for entry in entries)]
        figures = [Exhibit("protocol", Table(title, header, rows, left=len(header)))]
    else:
        figures = _split_tables(title, entries, facts, list(names))
    about = "All that can change a score. A digest changes whenever the thing that it names does."
    return Topic("Protocol", about, figures)


def _split_tables(
    title: str, entries: Sequence[RunEntry], facts: Sequence[dict[str, str]], names: Sequence[str]
) -> list[Exhibit]:
    """Many runs are rows, under the settings that differ. What they share stands once."""
    varying = [name for name in names if len({own.get(name) for own in facts}) > 1]
    rows = [
        [run_cell(entry), *(Cell(own.get(name, _UNSET)) for name in varying)]
        for entry, own in zip(entries, facts, strict=True)
    ]
    shared = [[Cell(name), Cell(facts[0][name])] for name in names if name not in varying]
    return [
        Exhibit("protocol", Table(title, ["Run", *varying], rows)),
        Exhibit("shared protocol", Table(title, ["Setting", "in every run"], shared, left=2)),
    ]


def _list_facts(entry: RunEntry) -> dict[str, str]:
    weights = {label(name): str(setting(value)) for name, value in entry.run.weights.items()}
    facts, usage = {"model": label(entry.run.model), **weights, **entry.settings}, entry.run.usage
    if usage.input_tokens:
        facts["tokens"] = f"{usage.input_tokens:,} in, {usage.output_tokens:,} out"
    if usage.dollars:
        facts["cost"] = f"${usage.dollars:,.2f}"
    return facts
