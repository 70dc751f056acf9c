"""The table for a paper: models by benchmarks, or by tasks where there is one benchmark."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from crosslens.benchmarks import mean_of
from crosslens.core.errors import join_names
from crosslens.reporting.private import label
from crosslens.reporting.report.charts import BY_RULE, CAREFUL
from crosslens.reporting.report.columns import split_section
from crosslens.reporting.report.entries import RunEntry, compare_rules
from crosslens.reporting.report.names import qualify
from crosslens.reporting.report.protocol import warn_of_differences
from crosslens.reporting.report.rankings import Ranking, Standing, list_standings, rank, rank_score
from crosslens.reporting.report.scores import Levels, entry_cell, list_notes
from crosslens.reporting.report.sections import Section
from crosslens.reporting.report.tables import (
    NOTHING,
    Cell,
    Table,
    remark_cell,
    score_cell,
    share_cell,
)
from crosslens.reporting.report.topics import Exhibit, Topic
from crosslens.runs import estimate

LEVEL = "\N{DAGGER}"
AVERAGE = "Average"

_MARKS = (
    f"The best of each column is in bold. {LEVEL} marks a score that cannot be told from the best: "
    "p is 0.05 or more, paired by question, after Holm's correction within the column."
)


@dataclass(frozen=True, slots=True)
class _Heading:
    """A column: one score of a section, or else each run's standings to average."""

    title: str
    section: Section | None = None
    name: str = ""
    averages: Mapping[str, Sequence[Standing]] = field(default_factory=dict)


def paper_topic(levels: Mapping[Section, Levels]) -> Topic:
    whole = list(levels)
    levels = {part: levels[each] for each in whole for part in split_section(each, whole)}
    sections = list(levels)
    headings = _list_tasks(sections[0]) if len(sections) == 1 else _list_benchmarks(sections)
    if len(sections) > len(whole):  # an average would count one benchmark's questions twice
        headings = [heading for heading in headings if heading.section]
    figures = [Exhibit("models", _make_table(levels, headings, by_rule=False))]
    results = (result for s in sections for entry in s.entries for result in entry.run.results)
    if any(map(compare_rules, results)):
        figures.append(Exhibit("models authors rule", _make_table(levels, headings, by_rule=True)))
    about = "The first reads replies as a careful person would, the second by the authors' rule."
    return Topic("Table for a paper", about if figures[1:] else "", figures)


def list_averages(sections: Sequence[Section]) -> dict[str, list[Standing]]:
    """Return the main scores of each model that has one on every benchmark."""
    first, *rest = (list_standings(section, section.main_score) for section in sections)
    whole = [name for name in first if all(name in each for each in rest)]
    return {name: [each[name][0] for each in (first, *rest)] for name in whole}


def _head_column(section: Section, name: str) -> _Heading:
    title = qualify(section.title, label(name)) if name == section.main_score else label(name)
    return _Heading(title, section, name)


def _list_benchmarks(sections: Sequence[Section]) -> list[_Heading]:
    headings = [_head_column(section, section.main_score) for section in sections]
    return [*headings, _Heading(AVERAGE, averages=list_averages(sections))]


def _list_tasks(section: Section) -> list[_Heading]:
    main, parts = section.main_score, section.parts
    measures = {n: m.measure for e in section.means for n, m in e.metrics.items()}
    # A benchmark with no tasks may have several measures, as CLIP-CC-Bench has.
    names = parts or [name for name in measures if measures[name] != measures.get(main)]
    headings = [_head_column(section, name) for name in dict.fromkeys([*names, main])]
    averages = {}
    for entry in section.means:
        if parts and all(name in entry.summary.scores for name in parts):
            metric = mean_of(AVERAGE, map(entry.metrics.__getitem__, parts))
            if main in entry.metrics and set(metric.parts) == set(entry.metrics[main].parts):
                return headings  # the main score is that average already
            score = estimate(metric, entry.results, entry.run.share)
            averages[entry.name] = [Standing(section, entry, metric, score)]
    return [*headings, _Heading(AVERAGE, averages=averages)] if averages else headings


def _make_table(
    levels: Mapping[Section, Levels], headings: Sequence[_Heading], by_rule: bool
) -> Table:
    models: dict[str, dict[Section, RunEntry]] = {}
    for section in levels:
        for entry in section.means:
            models.setdefault(entry.name, {})[section] = entry
    rankings = [
        rank_score(h.section, h.name, by_rule=by_rule)
        if h.section
        else rank(h.averages, by_rule=by_rule)
        for h in headings
    ]
    entries = [entry for own in models.values() for entry in own.values()]
    everywhere = _find_common_cautions(entries) if len(models) > 1 else []
    rows = []
    for name, own in models.items():
        common = _find_common_cautions(list(own.values()))
        frames = [_count_frames(own.get(section)) for section in levels]
        given = {_count_frames(entry) for entry in own.values()}
        columns = zip(headings, rankings, strict=True)
        head = remark_cell(name, common, next(iter(own.values())).colour)
        rows.append([
            replace(head, small=", ".join(text for text in common if text not in everywhere)),
            Cell(" / ".join(frames) if len(given) > 1 else given.pop()),
            *(_mark_cell(name, own, *pair, by_rule, common) for pair in columns),
        ])  # fmt: skip
    for title, kind in (("Chance", "chance"), ("Human", "human")):
        shares = [
            getattr(levels[h.section], kind).get(h.name) if h.section else None for h in headings
        ]
        if any(share is not None for share in shares):
            rows.append([Cell(title), NOTHING, *map(share_cell, shares)])
    notes = [BY_RULE if by_rule else CAREFUL, *list_notes(entries, by_rule=by_rule)]
    if per_video := [s.title for s in levels if s.benchmark.card.frames_per == "video"]:
        notes.append(f"On {join_names(per_video)}, frames are counted for each video.")
    if everywhere:
        notes.append(f"In every row: {', '.join(everywhere)}.")
    if any(ranking.best for ranking in rankings):
        notes.append(_MARKS)
    if headings[-1].title == AVERAGE:
        over = "benchmarks" if len(levels) > 1 else "tasks"
        notes.append(f"{AVERAGE} is the plain mean of the {over}.")
    notes += warn_of_differences(*levels)
    title = "Models by benchmarks" if len(levels) > 1 else f"Models on {next(iter(levels)).title}"
    title += ", by the authors' rule" * by_rule
    header = ["Model", "Frames", *(heading.title for heading in headings)]
    return Table(title, header, rows, notes, is_upright=True)


def _find_common_cautions(entries: Sequence[RunEntry]) -> list[str]:
    return [text for text in entries[0].cautions if all(text in each.cautions for each in entries)]


def _mark_cell(
    name: str,
    own: Mapping[Section, RunEntry],
    heading: _Heading,
    ranking: Ranking,
    by_rule: bool,
    said: Sequence[str],
) -> Cell:
    if heading.section and heading.section in own:
        entry = own[heading.section]
        cell = entry_cell(entry, heading.name, by_rule=by_rule)
        if entry.cautions and heading.name == heading.section.main_score:
            unsaid = (text for text in entry.cautions if text not in said)
            small = ", ".join(dict.fromkeys(filter(None, [cell.small, *unsaid])))
            cell = replace(cell, small=small, more={**cell.more, "note": ", ".join(entry.cautions)})
    elif name in ranking.scores:
        cell = score_cell(ranking.scores[name], by_rule=by_rule)
    else:
        return NOTHING
    if name in ranking.best:
        return replace(cell, strong=True, more={**cell.more, "mark": "best"})
    if name in ranking.list_level():
        more = {**cell.more, "mark": "cannot be told from the best"}
        return replace(cell, text=cell.text + LEVEL, more=more)
    return cell


def _count_frames(entry: RunEntry | None) -> str:
    if entry is None or (entry.is_imported and not entry.run.protocol.frames):
        return NOTHING.text
    return "0" if entry.run.protocol.blind else str(entry.run.protocol.frames or "all")
