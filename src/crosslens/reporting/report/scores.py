"""How well each run did: on the benchmark's scores, and on each kind of question."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from crosslens.analysis.chance import chance_of
from crosslens.benchmarks import pooled_by
from crosslens.core import Metric
from crosslens.core.errors import join_names
from crosslens.core.values import percent
from crosslens.reporting.private import label
from crosslens.reporting.report.charts import CAREFUL, Chart, Group, score_bar
from crosslens.reporting.report.entries import RunEntry
from crosslens.reporting.report.protocol import warn_of_differences
from crosslens.reporting.report.repeats import measure_spread
from crosslens.reporting.report.sections import CAMERAS, TASK, Section
from crosslens.reporting.report.tables import (
    NOTHING,
    Cell,
    Table,
    count_cell,
    remark_cell,
    score_cell,
    share_cell,
)
from crosslens.reporting.report.topics import Exhibit, Topic, link, list_legend, run_cell
from crosslens.runs import Estimate, estimate

_INTERVALS = "Percent, with 95% intervals that cluster questions on the same footage."
_RANGES = "A range runs from counting failed and unjudged questions 0 to giving them full credit."
_FAULTY = "Questions that are faulty in the benchmark's own files count 0."
_SPREADS = "After \N{PLUS-MINUS SIGN} stands the standard deviation over seeds."
_SO_FAR = "A score so far is of the questions that have been asked."

_MOST_BARS = 6
"""With more runs than this, a shaded table reads better than bars for each group."""
_MOST_GROUPS = 24
_MOST_FACETS = 16


@dataclass(frozen=True, slots=True)
class Levels:
    """What to hold the scores against, by name. Chance and size are those of the largest run."""

    chance: Mapping[str, float | None]
    size: Mapping[str, int]
    human: Mapping[str, float]


def find_levels(section: Section, human: Mapping[str, float]) -> Levels:
    chance, size = {}, {}
    for entry in sorted(section.means, key=lambda entry: len(entry.originals), reverse=True):
        for metric in entry.metrics.values():
            if metric.name not in chance:
                chance[metric.name] = chance_of(metric, entry.originals)
                size[metric.name] = sum(map(len, metric.parts))
    return Levels(chance, size, human)


def list_scores(section: Section) -> list[str]:
    """Return every score that some run has or awaits, the main one first."""
    summaries = [entry.summary for entry in section.means]
    names = [name for each in summaries for name in (*each.scores, *each.unjudged_scores)]
    return list(dict.fromkeys([section.main_score, *names]))


def name_scores(section: Section, names: Sequence[str]) -> list[str]:
    own = {name: e.name_score(name) for e in section.means for name in e.summary.scores}
    own |= {n: e.name_score(n) for e in section.means for n in e.summary.unjudged_scores}
    return [own.get(name) or label(name) for name in names]


def entry_cell(entry: RunEntry, name: str, *, by_rule: bool = False) -> Cell:
    if name in entry.summary.unjudged_scores:
        return Cell("unjudged")
    if name not in entry.summary.scores:
        return NOTHING
    cell = score_cell(entry.summary.scores[name], by_rule=by_rule)
    if cell.value is None or (spread := measure_spread(entry, name, by_rule=by_rule)) is None:
        return cell
    text = f"{cell.text} \N{PLUS-MINUS SIGN} {percent(spread)}"
    return replace(cell, text=text, more={**cell.more, "sd": round(100 * spread, 2)})


def list_notes(entries: Sequence[RunEntry], *, by_rule: bool = False) -> list[str]:
    """Explain the kinds of cell that these runs' scores have."""
    counts = [entry.summary.counts for entry in entries]
    scores = [score for entry in entries for score in entry.summary.scores.values()]
    notes = {
        "Percent." if by_rule else _INTERVALS: True,
        _SPREADS: any(entry.repeats for entry in entries),
        _RANGES: any(s.ceiling > s.value and not s.unasked for s in scores),
        _FAULTY: any(entry.is_finished and not entry.summary.complete for entry in entries),
        _SO_FAR: any(each.get("unasked") for each in counts),
    }
    return [note for note, applies in notes.items() if applies]


def scores_topic(section: Section, levels: Levels) -> Topic:
    names = list_scores(section)
    rows = [[run_cell(e), *(entry_cell(e, name) for name in names)] for e in section.means]
    references: list[tuple[Cell, Mapping[str, float | None]]] = [
        (Cell("Chance"), levels.chance),
        (remark_cell("Human", ["published, all questions"]), levels.human),
    ]
    for head, shares in references:
        if any(shares.get(name) is not None for name in names):
            rows.append([head, *(share_cell(shares.get(name)) for name in names)])
    sizes = (count_cell(levels.size[name]) if name in levels.size else NOTHING for name in names)
    rows.append([Cell("Questions"), *sizes])
    notes = [CAREFUL, *list_notes(section.means)]
    if len({len(entry.originals) for entry in section.means}) > 1:
        notes.append("Chance and the numbers of questions are those of the largest run.")
    header = ["Model", *name_scores(section, names)]
    table = Table(
        f"Scores on {section.title}", header, rows, [*notes, *warn_of_differences(section)]
    )
    return Topic("Scores", "", [Exhibit("scores", table)])


def breakdown_topic(section: Section, levels: Levels) -> Topic:
    facets = [name for name, values in section.facets.items() if _divides(name, values)]
    facets.sort(key=lambda name: (name != TASK, name != "domain"))
    if not section.benchmark.card.is_own:  # EgoCross's tasks are its domains, and its data sets
        facets = [name for at, name in enumerate(facets) if _is_new(section, name, facets[:at])]
    about = "Whiskers are 95% intervals. A task or tag pools its questions, and leads to them."
    if left_out := facets[_MOST_FACETS:]:
        about += f" There are no charts for {join_names(map(label, left_out))}."
    figures = [_by_facet(section, name, levels) for name in facets[:_MOST_FACETS]]
    return Topic("Charts", about, [_summary_chart(section, levels, facets), *figures])


def _divides(name: str, values: Mapping[str, str]) -> bool:
    """A tag with a value for each question is an id, and would make a bar of each."""
    distinct = len(set(values.values()))
    return distinct > 1 and (name == TASK or distinct <= _MOST_GROUPS or distinct < len(values))


def _is_new(section: Section, facet: str, earlier: Sequence[str]) -> bool:
    """Tell whether it divides the questions in another way than each of the earlier ones."""
    own = section.facets[facet]
    for other in map(section.facets.__getitem__, earlier):
        pairs = {(own.get(id), other.get(id)) for id in section.questions}
        if len(pairs) == len({a for a, _ in pairs}) == len({b for _, b in pairs}):
            return False
    return True


def _summary_chart(section: Section, levels: Levels, facets: Sequence[str]) -> Exhibit:
    """Chart the scores that no other chart shows, or for many runs the main one."""
    if len(section.means) > _MOST_BARS:
        return _chart_main_score(section, levels)
    charted = {value for name in facets for value in section.facets[name].values()}
    names = [
        name
        for name in list_scores(section)
        if name == section.main_score or (name in levels.size and name not in charted)
    ]
    note = ""
    if len(names) > _MOST_GROUPS:
        names = [section.main_score, *(section.parts or names[1:_MOST_GROUPS])]
        note = "The table of scores has the rest."
    groups = [
        Group(
            label(name),
            [score_bar(e.summary.scores.get(name), e.name, e.colour) for e in section.means],
            f"n = {levels.size.get(name, 0):,}",
            chance=levels.chance.get(name),
            human=levels.human.get(name),
        )
        for name in names
    ]
    return Exhibit("summary", chart=Chart("Main scores", groups, list_legend(section), note))


def _chart_main_score(section: Section, levels: Levels) -> Exhibit:
    main = section.main_score
    scored = [(e, e.summary.scores[main]) for e in section.means if main in e.summary.scores]
    groups = [
        Group(
            entry.name,
            [score_bar(score, entry.name, entry.colour)],
            ", ".join(entry.cautions),
            chance=levels.chance.get(main),
            human=levels.human.get(main),
        )
        for entry, score in sorted(scored, key=lambda pair: -pair[1].value)
    ]
    return Exhibit("summary", chart=Chart(label(main), groups, []))


def _shade_runs(section: Section, table: Table, links: Sequence[str]) -> Table:
    """Turn a table of groups by runs, so that the runs are rows and higher scores are darker."""
    values = [cell.value for row in table.rows for cell in row[3:] if cell.value is not None]
    least, most = min(values, default=0), max(values, default=0)

    def shade(cell: Cell) -> Cell:
        if cell.value is None or most == least:
            return cell
        return replace(cell, shade=(cell.value - least) / (most - least))

    names, sizes, chance, *runs = zip(*table.rows, strict=True)
    rows = [[run_cell(e), *map(shade, own)] for e, own in zip(section.means, runs, strict=True)]
    linked = [replace(size, link=target) for size, target in zip(sizes, links, strict=True)]
    rows += [[Cell("Chance"), *chance], [Cell("Questions"), *linked]]
    header = [f"By {table.header[0]}", *(name.text for name in names)]
    return replace(table, header=header, rows=rows)


def _by_facet(section: Section, facet: str, levels: Levels) -> Exhibit:
    values, notes = section.facets[facet], []
    # CrossView's overall leaves out counts and summaries, and so must a share of it.
    main = [
        m for entry in section.means for m in entry.metrics.values() if m.name == section.main_score
    ]
    counted = {id for metric in main for part in metric.parts for id in part}
    if facet != TASK and section.main_score == section.benchmark.card.main_score and counted:
        values = {id: value for id, value in values.items() if id in counted}
        notes = [f"The mean credit of each group's questions in {label(section.main_score)}."]
    sizes = Counter(value for id, value in values.items() if not section.questions[id].copy_of)
    kept = {value for value, _ in sizes.most_common(_MOST_GROUPS)}
    order = [value for value in sizes if value in kept]
    if facet == CAMERAS or all(value.isdecimal() for value in order):
        order.sort(key=lambda value: (len(value), value))
    chance: dict[str, float | None] = {}
    scores: dict[RunEntry, dict[str, Estimate]] = {}
    for entry in sorted(section.means, key=lambda entry: len(entry.originals), reverse=True):
        pools = pooled_by(lambda question: values.get(question.id), entry.originals.values())
        metrics: list[Metric] = [metric for metric in pools if metric.name in kept]
        scores[entry] = {metric.name: _estimate(entry, metric) for metric in metrics}
        chance |= {m.name: chance_of(m, entry.originals) for m in metrics if m.name not in chance}

    groups, rows = [], []
    for value in order:
        own = [(entry, scores[entry].get(value)) for entry in section.means]
        name, target = (
            label(value) or "(empty)",
            link(section, {f"by.{label(facet)}": label(value)}),
        )
        # A published score of the same name is about these questions only if ours is too.
        human = levels.human.get(value) if levels.size.get(value) == sizes[value] else None
        bars = [score_bar(score, entry.name, entry.colour) for entry, score in own]
        groups.append(Group(name, bars, f"n = {sizes[value]:,}", target, chance.get(value), human))
        cells = (score_cell(score) if score else NOTHING for _, score in own)
        rows.append([Cell(name), count_cell(sizes[value]), share_cell(chance.get(value)), *cells])
    title = f"By {label(facet)}"
    note = f"The {len(kept)} largest of {len(sizes):,} groups." if len(kept) < len(sizes) else ""
    table = Table(
        f"{section.title} by {label(facet)}",
        [label(facet), "Questions", "Chance", *(name for name, _ in list_legend(section))],
        rows,
        [
            CAREFUL,
            *list_notes(section.means),
            *notes,
            *warn_of_differences(section),
            *filter(None, [note]),
        ],
    )
    if len(section.means) > _MOST_BARS and rows:
        return Exhibit(f"by {facet}", _shade_runs(section, table, [group.link for group in groups]))
    return Exhibit(f"by {facet}", table, Chart(title, groups, list_legend(section), note))


def _estimate(entry: RunEntry, metric: Metric) -> Estimate:
    known = (
        entry.summary.scores.get(metric.name) if entry.metrics.get(metric.name) == metric else None
    )
    return known or estimate(metric, entry.results, entry.run.share)
