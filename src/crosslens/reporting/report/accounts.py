"""What lies behind the scores: outcomes, differences, the two readings and kinds of error."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from itertools import cycle

from crosslens.analysis.comparison import Comparison
from crosslens.analysis.kinds import UNCLEAR
from crosslens.core.errors import join_names
from crosslens.reporting.private import label
from crosslens.reporting.report.charts import CAREFUL, Chart, Group, stack_bar
from crosslens.reporting.report.entries import OUTCOMES, RunEntry, classify, compare_rules
from crosslens.reporting.report.names import COLOURS
from crosslens.reporting.report.protocol import warn_of_differences
from crosslens.reporting.report.reasons import MOST_REASONS, Reason
from crosslens.reporting.report.scores import list_scores, name_scores
from crosslens.reporting.report.sections import TASK, Section
from crosslens.reporting.report.tables import (
    NOTHING,
    Cell,
    Table,
    count_cell,
    format_points,
    remark_cell,
    score_cell,
)
from crosslens.reporting.report.topics import Exhibit, Topic, link, run_cell
from crosslens.runs import Difference

OUTCOME_COLOURS = {
    "right": "#1fa187",
    "wrong": "#d9574f",
    "scored": "#3d7fe0",
    "unreadable": "#e0a526",
    "truncated": "#8a6ce0",
    "refused": "#c760a5",
    "failed": "#667080",
    "unjudged": "#a9b1bc",
    "unasked": "#c4b59d",
}

_ALL = {"rotations": 1}
"""The filter that lists rotated copies too, for a count that includes them."""
_MOST_TASKS = 24


def outcomes_topic(section: Section, reasons: Sequence[Reason]) -> Topic:
    counts = [Counter[str](map(classify, entry.run.results)) for entry in section.entries]
    seen = {name for each in counts for name in each}
    # Every way of going wrong is shown even at 0, since that is worth knowing.
    names = [n for n in OUTCOMES if n in seen or n not in ("right", "wrong", "scored", "unasked")]
    is_rotated = any(entry.run.protocol.rotate for entry in section.entries)
    colours = [(name, colour) for name, colour in OUTCOME_COLOURS.items() if name in seen]
    rows, groups = [], []
    for at, (entry, own) in enumerate(zip(section.entries, counts, strict=True)):
        filters = {"run": at, **(_ALL if is_rotated else {})}
        cells = (count_cell(own[n], link(section, {**filters, "outcome": n})) for n in names)
        rows.append([run_cell(entry), count_cell(own.total()), *cells])
        groups.append(Group(entry.name, [stack_bar(own, colours)]))
    notes = ["Where credit comes in degrees, half or more is called right."]
    if is_rotated:
        notes.append("Each rotation of a question's options is counted.")
    table = Table(f"Outcomes on {section.title}", ["Model", "total", *names], rows, notes)
    figures = [
        Exhibit("outcomes", table),
        *([Exhibit("reasons", _list_reasons(section, reasons))] if reasons else []),
        *([Exhibit("outcomes", chart=Chart("Shares", groups, colours))] if colours[1:] else []),
    ]
    about = "Every question is accounted for, and none leaves the denominator."
    return Topic("Outcomes", about, figures)


def readings_topic(section: Section) -> Topic:
    title = "The authors' rule"
    gaps = [
        Counter(compare_rules(entry.results[id]) for id in entry.originals)
        for entry in section.entries
    ]
    if not any(each[1] or each[-1] for each in gaps):
        return Topic(title, "No reply earns other credit by the authors' rule, where there is one.")

    def cell(entry: RunEntry, name: str) -> Cell:
        if (score := entry.summary.scores.get(name)) is None:
            return NOTHING
        ruled, gap = score_cell(score, by_rule=True), score.authors_rule - score.value
        small = ", ".join(filter(None, [format_points(gap), ruled.small]))
        return replace(ruled, small=small, more={"change": round(100 * gap, 2)})

    names = list_scores(section)
    rows = [
        [
            run_cell(entry),
            count_cell(own[1], link(section, {"run": at, "outcome": "more"})),
            count_cell(own[-1], link(section, {"run": at, "outcome": "less"})),
            *(cell(entry, name) for name in names),
        ]
        for at, (entry, own) in enumerate(zip(section.entries, gaps, strict=True))
    ]
    table = Table(
        f"Scores on {section.title} by the authors' rule",
        [
            "Model",
            "replies it marks lower",
            "replies it marks higher",
            *name_scores(section, names),
        ],
        rows,
        ["Percent, with the change from the score as a careful person reads the replies."],
    )
    about = (
        "The scores above read replies as a careful person would. "
        "The authors' own code reads some of them differently."
    )
    return Topic(title, about, [Exhibit("authors rule", table)])


def differences_topic(section: Section) -> Topic | None:
    baseline, *others = section.means
    if not others:
        return None
    comparisons = section.comparisons
    names = list(dict.fromkeys(found.name for each in comparisons for found in each.differences))
    names.sort(key=lambda name: name != section.main_score)

    def row(entry: RunEntry, comparison: Comparison) -> list[Cell]:
        found = {difference.name: difference for difference in comparison.differences}
        remarks = [
            f"paired on {comparison.shared:,}" if comparison.paired else "unpaired",
            f"{comparison.pending:,} without a score left out" if comparison.pending else "",
        ]
        has_flips = comparison.paired and not (entry.repeats or baseline.repeats)
        flips = [
            count_cell(
                len(flipped), link(section, {"run": section.entries.index(entry), "outcome": name})
            )
            if has_flips
            else NOTHING
            for name, flipped in (("gained", comparison.gained), ("lost", comparison.lost))
        ]
        cells = (_difference_cell(found[name]) if name in found else NOTHING for name in names)
        return [remark_cell(entry.name, remarks, entry.colour), *cells, *flips]

    table = Table(
        f"Differences from {baseline.name} on {section.title}",
        ["Model", *map(label, names), "gained", "lost"],
        [row(*pair) for pair in zip(others, comparisons, strict=True)],
        [
            "Points, with 95% intervals that hold for one cell each. "
            "A star marks p < 0.05 after Holm's correction over the whole table.",
            CAREFUL,
            *warn_of_differences(section),
        ],
    )
    about = f"Each run minus the first, {baseline.name}. Gained and lost count questions."
    return Topic("Differences", about, [Exhibit("differences", table)])


def errors_topic(section: Section) -> Topic | None:
    figures = []
    for at, entry in enumerate(section.entries):
        if (analysis := entry.errors) is None:
            continue
        kinds = [*analysis.kinds, UNCLEAR]
        colours = list(zip(map(label, kinds), cycle(COLOURS), strict=False))
        rows, groups = [], []
        for task, counts in analysis.by_task.items():
            filters = {"run": at, f"by.{TASK}": label(task)}
            cells = (
                count_cell(
                    counts[kind], link(section, filters | {"outcome": f"kind.{label(kind)}"})
                )
                for kind in kinds
            )
            rows.append([Cell(label(task)), *cells])
            bar = stack_bar({label(kind): counts[kind] for kind in kinds}, colours)
            groups.append(Group(label(task), [bar]))
        note = (
            f"Model-labelled by {label(analysis.judge)}, "
            f"{'with' if analysis.with_frames else 'without'} the frames: "
            f"{len(analysis.labels):,} of {analysis.wrong:,} wrong answers."
        )
        title = f"Errors of {entry.name} (model-labelled)"
        table = Table(title, ["Task", *map(label, kinds)], rows, [note])
        name = f"errors {entry.name}"
        chart = Chart(title, groups[:_MOST_TASKS], colours, note)
        figures += [Exhibit(name, chart=chart), Exhibit(name, table)]
    about = "A judge model sorted the wrong answers. Its labels change no score."
    return Topic("Kinds of error", about, figures) if figures else None


def _list_reasons(section: Section, reasons: Sequence[Reason]) -> Table:
    rows = [
        [
            Cell(reason.text),
            Cell(join_names((entry.name for entry in reason.counts), 3)),
            count_cell(len(reason.ids), link(section, {"outcome": f"reason.{at}", **_ALL})),
        ]
        for at, reason in enumerate(reasons[:MOST_REASONS])
    ]
    notes = ["An ellipsis stands where the messages differ. The browser's search finds each."]
    if rest := reasons[MOST_REASONS:]:
        notes.append(f"{len(rest):,} rarer reasons are shown only with their questions.")
    return Table(
        f"Reasons on {section.title}", ["Reason", "Runs", "Questions"], rows, notes, left=2
    )


def _difference_cell(found: Difference) -> Cell:
    low, high = round(100 * found.low, 2), round(100 * found.high, 2)
    return Cell(
        format_points(found.value) + "*" * found.is_significant,
        f"{format_points(found.low)} to {format_points(found.high)}",
        round(100 * found.value, 2),
        {
            "low": low,
            "high": high,
            "p": float(f"{found.p:.3g}"),
            "p (Holm)": float(f"{found.p_holm:.3g}"),
            "n": found.n,
        },
        strong=found.is_significant,
    )
