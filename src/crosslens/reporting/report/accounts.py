"""What lies behind the scores: outcomes, the two readings, kinds of error and the protocol."""

from collections import Counter
from dataclasses import replace
from itertools import cycle

from crosslens.analysis.comparison import Comparison, compare_runs
from crosslens.analysis.kinds import UNCLEAR
from crosslens.core.values import points
from crosslens.reporting.report.charts import Chart, Group, stacked_bar
from crosslens.reporting.report.private import label, message, setting
from crosslens.reporting.report.scores import score_names, shown_names, unlike
from crosslens.reporting.report.sections import (
    COLOURS,
    OUTCOMES,
    TASK,
    Entry,
    Section,
    outcome,
    rule_gap,
)
from crosslens.reporting.report.tables import (
    NOTHING,
    Cell,
    Table,
    count_cell,
    remarked,
    score_cell,
)
from crosslens.reporting.report.topics import Figure, Topic, legend, link, run_cell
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

_MOST_PROBLEMS = 3
_MOST_TASKS = 24


def outcomes_topic(section: Section) -> Topic:
    counts = [Counter[str](map(outcome, entry.run.results)) for entry in section.entries]
    seen = {name for each in counts for name in each}
    # Every way of going wrong is shown even at 0, since that is worth knowing.
    names = [n for n in OUTCOMES if n in seen or n not in ("right", "wrong", "scored")]
    colours = [(name, colour) for name, colour in OUTCOME_COLOURS.items() if name in seen]
    rows, groups = [], []
    for at, (entry, own) in enumerate(zip(section.entries, counts, strict=True)):
        cells = (count_cell(own[n], link(section, {"run": at, "outcome": n})) for n in names)
        rows.append([run_cell(entry), count_cell(own.total()), *cells])
        groups.append(Group(entry.name, [stacked_bar(own, colours)]))
    notes = ["Where credit comes in degrees, half or more is called right."]
    if any(entry.run.protocol.rotate for entry in section.entries):
        notes.append("Each rotation of a question's options is counted.")
    table = Table(f"Outcomes on {section.title}", ["Model", "total", *names], rows, notes)
    return Topic(
        "Outcomes",
        "Every question is accounted for, and none leaves the denominator.",
        [Figure("outcomes", table), Figure("outcomes", chart=Chart("Shares", groups, colours))],
        [problem for entry in section.entries for problem in _problems(entry)],
    )


def readings_topic(section: Section) -> Topic:
    title = "The authors' rule"
    gaps = [
        Counter(rule_gap(entry.results[id]) for id in entry.originals) for entry in section.entries
    ]
    if not any(each[1] or each[-1] for each in gaps):
        return Topic(title, "No reply earns other credit by the authors' rule, where there is one.")

    def cell(entry: Entry, name: str) -> Cell:
        if (score := entry.summary.scores.get(name)) is None:
            return NOTHING
        ruled, gap = score_cell(score, by_rule=True), score.authors_rule - score.value
        small = ", ".join(filter(None, [_signed(gap), ruled.small]))
        return replace(ruled, small=small, more={"change": round(100 * gap, 2)})

    names = score_names(section)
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
            *shown_names(section, names),
        ],
        rows,
        ["Percent, with the change from the score as a careful person reads the replies."],
    )
    about = (
        "The scores above read replies as a careful person would. "
        "The authors' own code reads some of them differently."
    )
    return Topic(title, about, [Figure("authors rule", table)])


def differences_topic(section: Section) -> Topic | None:
    baseline, *others = section.entries
    if not others:
        return None
    comparisons = compare_runs([entry.run for entry in section.entries])
    names = list(dict.fromkeys(found.name for each in comparisons for found in each.differences))
    names.sort(key=lambda name: name != section.main_score)

    def row(at: int, entry: Entry, comparison: Comparison) -> list[Cell]:
        found = {difference.name: difference for difference in comparison.differences}
        remarks = [
            f"paired on {comparison.shared:,}" if comparison.paired else "unpaired",
            f"{comparison.pending:,} failed or unjudged left out" if comparison.pending else "",
        ]
        flips = [
            count_cell(len(flipped), link(section, {"run": at, "outcome": name}))
            if comparison.paired
            else NOTHING
            for name, flipped in (("gained", comparison.gained), ("lost", comparison.lost))
        ]
        cells = (_difference_cell(found[name]) if name in found else NOTHING for name in names)
        return [remarked(entry.name, remarks, entry.colour), *cells, *flips]

    table = Table(
        f"Differences from {baseline.name} on {section.title}",
        ["Model", *map(label, names), "gained", "lost"],
        [row(at, *pair) for at, pair in enumerate(zip(others, comparisons, strict=True), 1)],
        [
            "Points, with 95% intervals that hold for one cell each. "
            "A star marks p < 0.05 after Holm's correction over the whole table.",
            *unlike(section),
        ],
    )
    about = f"Each run minus the first, {baseline.name}. Gained and lost count questions."
    return Topic("Differences", about, [Figure("differences", table)])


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
            bar = stacked_bar({label(kind): counts[kind] for kind in kinds}, colours)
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
        figures += [Figure(name, chart=chart), Figure(name, table)]
    about = "A judge model sorted the wrong answers. Its labels change no score."
    return Topic("Kinds of error", about, figures) if figures else None


def protocol_topic(section: Section) -> Topic:
    entries, differing = section.entries, section.differing_settings
    names = dict.fromkeys([*differing, *(name for entry in entries for name in entry.settings)])
    rows = [
        [
            replace(
                remarked(name, ["differs"] if name in differing else []), strong=name in differing
            ),
            *(Cell(entry.settings.get(name, "not set")) for entry in entries),
        ]
        for name in names
    ]
    rows.insert(0, [Cell("model"), *(Cell(label(entry.run.model)) for entry in entries)])
    for at, name in enumerate(dict.fromkeys(n for e in entries for n in e.run.weights), 1):
        told = (setting(entry.run.weights.get(name, "not known")) for entry in entries)
        rows.insert(at, [Cell(label(name)), *(Cell(str(value)) for value in told)])
    usages = [entry.summary.usage for entry in entries]
    if any(usage.input_tokens for usage in usages):
        tokens = (f"{usage.input_tokens:,} in, {usage.output_tokens:,} out" for usage in usages)
        rows.append([Cell("tokens"), *map(Cell, tokens)])
    if any(usage.dollars for usage in usages):
        costs = (NOTHING if u.dollars is None else Cell(f"${u.dollars:,.2f}") for u in usages)
        rows.append([Cell("cost"), *costs])
    header = ["Setting", *(name for name, _ in legend(section))]
    table = Table(f"Protocols on {section.title}", header, rows, left=len(header))
    about = "All that can change a score besides the model. Digests name the data and the wording."
    return Topic("Protocol", about, [Figure("protocol", table)])


def _problems(entry: Entry) -> list[str]:
    troubled = [result for result in entry.run.results if result.score.reason]
    reasons = Counter(message(r.score.reason, r.question.videos) for r in troubled)
    return [
        f"{entry.name}, {count:,} {'question' if count == 1 else 'questions'}: {label(text)[:400]}"
        for text, count in reasons.most_common(_MOST_PROBLEMS)
    ]


def _difference_cell(found: Difference) -> Cell:
    low, high = round(100 * found.low, 2), round(100 * found.high, 2)
    return Cell(
        _signed(found.value) + "*" * found.is_significant,
        f"{_signed(found.low)} to {_signed(found.high)}",
        round(100 * found.value, 2),
        {"low": low, "high": high, "p (Holm)": float(f"{found.p_holm:.3g}"), "n": found.n},
        strong=found.is_significant,
    )


def _signed(share: float) -> str:
    return points(share).replace("-", "\N{MINUS SIGN}")
