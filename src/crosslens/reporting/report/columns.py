"""The columns of the table for a paper, where one benchmark has a sweep of its own."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from crosslens.reporting.report.entries import RunEntry
from crosslens.reporting.report.names import join_traits
from crosslens.reporting.report.sections import Section


def split_section(section: Section, sections: Sequence[Section]) -> list[Section]:
    """Return a section for each value of what is swept here but not on every benchmark.

    That way a model keeps one row, with Video-MME in it both with and without subtitles.
    """
    if not all(entry.run.labels and entry.run.labels.sweep for entry in section.means):
        return [section]
    parts: dict[str, list[RunEntry]] = defaultdict(list)
    for entry in section.means:
        twins = [twin for each in sections for twin in each.means if twin.model == entry.model]
        shared = {n: v for n, v in entry.traits.items() if all(n in t.traits for t in twins)}
        own = {name: value for name, value in entry.traits.items() if name not in shared}
        renamed = replace(entry, name=join_traits(entry.model, shared), traits=shared)
        parts[join_traits(section.title, own)].append(renamed)
    has_twins = any(len({entry.name for entry in part}) < len(part) for part in parts.values())
    if len(parts) == 1 or has_twins:
        return [section]
    return [replace(section, title=title, entries=own, means=own) for title, own in parts.items()]
