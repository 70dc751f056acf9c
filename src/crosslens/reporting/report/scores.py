"""How well each run did: on the benchmark's scores, and on each kind of question."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from crosslens.analysis.chance import chance_of
from crosslens.benchmarks import pooled_by
from crosslens.core import Metric
from crosslens.core.errors import join_names
from crosslens.reporting.report.charts import Chart, Group, score_bar
from crosslens.reporting.report.private import label
from crosslens.reporting.report.sections import CAMERAS, TASK, Entry, Section
from crosslens.reporting.report.tables import (
    NOTHING,
    Cell,
    Table,
    count_cell,
    remarked,
    score_cell,
    share_cell,
)
from crosslens.reporting.report.topics import Figure, Topic, legend, link, run_cell
from crosslens.runs import Estimate, estimate

INTERVALS = "Percent, with 95% intervals that cluster questions on the same footage."
RANGES = "A range runs from counting failed and unjudged questions 0 to giving them full credit."

_MOST_GROUPS = 24
_MOST_FACETS = 16


@dataclass(frozen=True, slots=True)
class Levels:
    """What to hold the scores against, by name. Chance and size are those of the largest run."""

    chance: Mapping[str, float | None]
    size: Mapping[str, int]
    human: Mapping[str, float]


def levels_of(section: Section, human: Mapping[str, float]) -> Levels:
    chance, size = {}, {}
    for entry in sorted(section.entries, key=lambda entry: len(entry.originals), reverse=True):
        for metric in entry.metrics:
            if metric.name not in chance:
                chance[metric.name] = chance_of(metric, entry.originals)
                size[metric.name] = sum(map(len, metric.parts))
    return Levels(chance, size, human)


def score_names(section: Section) -> list[str]:
    """Every score that some run has or awaits, the main one first."""
    summaries = [entry.summary for entry in section.entries]
    names = [name for each in summaries for name in (*each.scores, *each.unjudged_scores)]
    return list(dict.fromkeys([section.main_score, *names]))


def shown_names(section: Section, names: Sequence[str]) -> list[str]:
    own = {name: e.score_name(name) for e in section.entries for name in e.summary.scores}
    own |= {n: e.score_name(n) for e in section.entries for n in e.summary.unjudged_scores}
    return [own.get(name) or label(name) for name in names]


def entry_cell(entry: Entry, name: str) -> Cell:
    if name in entry.summary.unjudged_scores:
        return Cell("unjudged")
    return score_cell(entry.summary.scores[name]) if name in entry.summary.scores else NOTHING


def notes_on(entries: Sequence[Entry]) -> list[str]:
    return [INTERVALS, *([] if all(entry.summary.complete for entry in entries) else [RANGES])]


def unlike(section: Section) -> list[str]:
    """A warning, if the runs were not measured alike."""
    names = section.differing_settings
    return (
        [f"The runs on {section.title} differ in protocol: {join_names(names)}."] if names else []
    )


def scores_topic(section: Section, levels: Levels) -> Topic:
    names = score_names(section)
    rows = [[run_cell(e), *(entry_cell(e, name) for name in names)] for e in section.entries]
    references: list[tuple[Cell, Mapping[str, float | None]]] = [
        (Cell("Chance"), levels.chance),
        (remarked("Human", ["published, all questions"]), levels.human),
    ]
    for head, shares in references:
        if any(shares.get(name) is not None for name in names):
            rows.append([head, *(share_cell(shares.get(name)) for name in names)])
    sizes = (count_cell(levels.size[name]) if name in levels.size else NOTHING for name in names)
    rows.append([Cell("Questions"), *sizes])
    notes = notes_on(section.entries)
    if len({len(entry.originals) for entry in section.entries}) > 1:
        notes.append("Chance and the numbers of questions are those of the largest run.")
    header = ["Model", *shown_names(section, names)]
    table = Table(f"Scores on {section.title}", header, rows, [*notes, *unlike(section)])
    return Topic("Scores", "", [Figure("scores", table)])


def breakdown_topic(section: Section, levels: Levels) -> Topic:
    facets = [name for name, values in section.facets.items() if _divides(name, values)]
    facets.sort(key=lambda name: (name != TASK, name != "domain"))
    about = "Whiskers are 95% intervals. A task or tag pools its questions, and leads to them."
    if left_out := facets[_MOST_FACETS:]:
        about += f" There are no charts for {join_names(map(label, left_out))}."
    figures = [_by_facet(section, name, levels) for name in facets[:_MOST_FACETS]]
    return Topic("Charts", about, [_summary_chart(section, levels, facets), *figures])


def _divides(name: str, values: Mapping[str, str]) -> bool:
    """A tag with a value for each question is an id, and would make a bar of each."""
    distinct = len(set(values.values()))
    return distinct > 1 and (name == TASK or distinct <= _MOST_GROUPS or distinct < len(values))


def _summary_chart(section: Section, levels: Levels, facets: Sequence[str]) -> Figure:
    """The scores that no other chart shows."""
    charted = {value for name in facets for value in section.facets[name].values()}
    names = [
        name
        for name in score_names(section)
        if name == section.main_score or (name in levels.size and name not in charted)
    ][:_MOST_GROUPS]
    groups = [
        Group(
            label(name),
            [score_bar(e.summary.scores.get(name), e.name, e.colour) for e in section.entries],
            f"n = {levels.size.get(name, 0):,}",
            chance=levels.chance.get(name),
            human=levels.human.get(name),
        )
        for name in names
    ]
    return Figure("summary", chart=Chart("Main scores", groups, legend(section)))


def _by_facet(section: Section, facet: str, levels: Levels) -> Figure:
    values, notes = section.facets[facet], []
    # CrossView's overall leaves out counts and summaries, and so must a share of it.
    main = [m for entry in section.entries for m in entry.metrics if m.name == section.main_score]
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
    scores: dict[Entry, dict[str, Estimate]] = {}
    for entry in sorted(section.entries, key=lambda entry: len(entry.originals), reverse=True):
        pools = pooled_by(lambda question: values.get(question.id), entry.originals.values())
        metrics: list[Metric] = [metric for metric in pools if metric.name in kept]
        scores[entry] = {metric.name: _estimate(entry, metric) for metric in metrics}
        chance |= {m.name: chance_of(m, entry.originals) for m in metrics if m.name not in chance}

    groups, rows = [], []
    for value in order:
        own = [(entry, scores[entry].get(value)) for entry in section.entries]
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
        [label(facet), "Questions", "Chance", *(name for name, _ in legend(section))],
        rows,
        [*notes_on(section.entries), *notes, *unlike(section), *filter(None, [note])],
    )
    return Figure(f"by {facet}", table, Chart(title, groups, legend(section), note))


def _estimate(entry: Entry, metric: Metric) -> Estimate:
    known = entry.summary.scores.get(metric.name) if metric in entry.metrics else None
    return known or estimate(metric, entry.results)


def across_topic(sections: Sequence[Section], levels: Sequence[Levels]) -> Topic:
    """A paper's table: models by benchmarks."""
    models: dict[str, dict[Section, Entry]] = {}
    for section in sections:
        for entry in section.entries:
            models.setdefault(entry.name, {})[section] = entry

    def cell(section: Section, entry: Entry | None) -> Cell:
        if entry is None:
            return NOTHING
        score = entry_cell(entry, section.main_score)
        small = ", ".join(dict.fromkeys(filter(None, [score.small, *entry.cautions])))
        note = {"note": ", ".join(entry.cautions)} if entry.cautions else {}
        return replace(score, small=small, more={**score.more, **note}, link=section.page)

    rows = [
        [
            Cell(name, colour=next(iter(own.values())).colour),
            *(cell(s, own.get(s)) for s in sections),
        ]
        for name, own in models.items()
    ]
    pairs = list(zip(sections, levels, strict=True))
    chance = [each.chance.get(section.main_score) for section, each in pairs]
    human = [each.human.get(section.main_score) for section, each in pairs]
    for head, shares in (("Chance", chance), ("Human", human)):
        if any(share is not None for share in shares):
            rows.append([Cell(head), *map(share_cell, shares)])
    titles = [f"{section.title} ({label(section.main_score)})" for section in sections]
    warnings = [warning for section in sections for warning in unlike(section)]
    entries = [entry for section in sections for entry in section.entries]
    table = Table("Models by benchmarks", ["Model", *titles], rows, [*notes_on(entries), *warnings])
    groups = [
        Group(
            title,
            [score_bar(e.summary.scores.get(s.main_score), e.name, e.colour) for e in s.entries],
            ", ".join(dict.fromkeys(caution for e in s.entries for caution in e.cautions)),
            s.page,
            *level,
        )
        for s, title, *level in zip(sections, titles, chance, human, strict=True)
    ]
    colours = list({entry.name: entry.colour for entry in entries}.items())
    figures = [
        Figure("models", table),
        Figure("models", chart=Chart("Main scores", groups, colours)),
    ]
    return Topic("Models by benchmarks", "", figures, warnings)
