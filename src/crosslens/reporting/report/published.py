"""Other people's results beside the runs, and row by row how far they can be compared."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import replace

from crosslens.benchmarks import Published
from crosslens.core.errors import join_names
from crosslens.core.values import percent
from crosslens.reporting.private import label, message
from crosslens.reporting.report.charts import BY_RULE, Bar, Chart, Group, Segment, score_bar
from crosslens.reporting.report.entries import RunEntry
from crosslens.reporting.report.scores import entry_cell, list_scores
from crosslens.reporting.report.sections import Section
from crosslens.reporting.report.tables import Cell, Table, remark_cell, share_cell
from crosslens.reporting.report.topics import Exhibit, Topic, run_cell
from crosslens.runs import Comparability, compare_run_with_row, holds_for, is_same_model

Rows = list[tuple[Published, Mapping[RunEntry, Comparability]]]
"""Each row, and how each run of its setting compares with it."""

_ALIKE, _UNLIKE = "#77818f", "#77818f4d"
"""The second is see-through, and so the fainter on a light or a dark page."""
_MOST_CHARTED = 10


def match_rows(section: Section) -> Rows:
    """Return the rows that hold for some run's settings, and share a score with the runs."""
    names = {name for entry in section.means for name in entry.summary.scores}
    found: Rows = []
    for row in section.benchmark.published():
        own = [e for e in section.means if holds_for(row, section.benchmark, e.run.protocol)]
        if own and names & row.scores.keys():
            found.append((row, {entry: _compare(row, entry) for entry in own}))
    return found


def find_human_scores(rows: Rows) -> dict[str, float]:
    """Return them from 0 to 1."""
    humans = (row for row, _ in reversed(rows) if row.kind == "human")
    return {name: value / 100 for row in humans for name, value in row.scores.items()}


def describe_own_rows(section: Section, rows: Rows) -> list[str]:
    """Set each model that has a published row beside it, by the run that is nearest to it."""
    pairs = defaultdict(list)
    for row, runs in rows:
        for entry, found in runs.items():
            if is_same_model(row.model, entry.run.model) or is_same_model(row.model, entry.model):
                pairs[entry.model].append((entry, found))
    sentences = []
    for own in pairs.values():
        # Published rows take many frames, so of runs that differ alike the fullest is nearest.
        own.sort(key=lambda pair: -(pair[0].run.protocol.frames or 0))
        entry, found = min(own, key=lambda pair: pair[1].count_differences())
        shared = (n for n in list_scores(section) if n in found.published)
        if name := next((n for n in shared if n in entry.summary.scores), None):
            sentences.append(
                f"By the authors' rule, {entry.name} scores "
                f"{entry_cell(entry, name, by_rule=True).text} on {label(name)}, beside "
                f"{percent(found.published[name])} in the published row {found.row}: "
                f"{found.describe()}"
            )
    return sentences


def published_topic(section: Section, rows: Rows) -> Topic | None:
    title = "Published results"
    if not (total := len(section.benchmark.published())):
        return None
    if not rows:
        reason = "They are for other settings, or give none of the scores that these runs have."
        return Topic(title, f"None of the {total} published rows is shown. {reason}")
    names = [name for name in list_scores(section) if any(name in row.scores for row, _ in rows)]
    lead, bars = names[0], []
    lines: list[tuple[float, list[Cell]]] = []
    for entry in section.means:
        score = entry.summary.scores.get(lead)
        cells = [entry_cell(entry, name, by_rule=True) for name in names]
        value = score.authors_rule if score else -1
        lines.append((value, [replace(run_cell(entry), strong=True), *cells]))
        bars.append((value, Group(entry.name, [score_bar(score, entry.name, entry.colour, True)])))
    bars = sorted(bars, key=lambda pair: -pair[0])[:_MOST_CHARTED]
    charted = 0
    for row, runs in sorted(rows, key=lambda pair: -pair[0].scores.get(lead, -100)):
        verdict = "" if row.kind == "human" else _judge_row(runs, len(section.means))
        head = remark_cell(row.model, ["published", row.note])
        small = "; ".join(filter(None, [head.small, verdict]))
        head = replace(head, small=small, more={**head.more, "comparability": verdict})
        shares = [row.scores[name] / 100 if name in row.scores else None for name in names]
        lines.append((-1 if shares[0] is None else shares[0], [head, *map(share_cell, shares)]))
        is_own = any(is_same_model(row.model, entry.run.model) for entry in runs)
        if shares[0] is not None and (charted < _MOST_CHARTED or is_own):
            is_faint = not verdict.startswith("comparable")
            bar = Bar([Segment(0, shares[0], _ALIKE, row.model, is_faint)], percent(shares[0]))
            bars.append((shares[0], Group(row.model, [bar], row.note)))
            charted += 1
    warnings = _warn(section, rows)
    sources = [f"Source: {source}" for source in dict.fromkeys(row.source for row, _ in rows)]
    about = (
        "Runs are scored here by the authors' rule, as the published rows were. A row is "
        "comparable if a run has its frames, size, input and sampling."
    )
    if left_out := total - len(rows):
        about += f" Rows for other settings or scores are left out ({left_out} of {total})."
    table = Table(
        f"{section.title} beside published results, by the authors' rule",
        ["Model", *map(label, names)],
        [cells for _, cells in sorted(lines, key=lambda pair: -pair[0])],
        [*warnings, *sources],
    )
    chart = Chart(
        f"{label(lead)} beside published results, by the authors' rule",
        [group for _, group in sorted(bars, key=lambda pair: -pair[0])],
        [("published, comparable", _ALIKE), ("published, another or unknown protocol", _UNLIKE)],
        f"{len(bars)} of the table's {len(lines)} rows." if len(bars) < len(lines) else "",
        " ".join([BY_RULE, *warnings]),
    )
    figures = [Exhibit("standings", chart=chart), Exhibit("published", table)]
    return Topic(title, about, figures, warnings)


def _compare(row: Published, entry: RunEntry) -> Comparability:
    found = compare_run_with_row(row, entry.run)
    rest = [*found.rest, *["incomplete"] * (not entry.is_finished)]
    rest += ["trained on some of the questions"] * bool(entry.summary.trained_on)
    asked, rest = ([message(label(text)) for text in texts] for texts in (found.asked, rest))
    return replace(found, asked=asked, rest=rest)


def _judge_row(runs: Mapping[RunEntry, Comparability], count: int) -> str:
    if alike := [entry.name for entry, found in runs.items() if found.verdict == "comparable"]:
        return "comparable" if len(alike) == count else f"comparable with {join_names(alike, 2)}"
    nearest = min(runs.values(), key=Comparability.count_differences)
    if not nearest.asked:
        return nearest.verdict
    return f"the {'run' if count == 1 else 'nearest run'} has {'; '.join(nearest.asked)}"


def _warn(section: Section, rows: Rows) -> list[str]:
    """Tell what sets runs apart from every row of their setting, comparable ones included."""
    alike = defaultdict(list)
    for entry in section.means:
        own = [runs[entry].rest for row, runs in rows if entry in runs and row.kind != "human"]
        if own and (common := [text for text in own[0] if all(text in each for each in own)]):
            alike["; ".join(common)].append(entry.name)
    return [
        f"What still sets {join_names(names, 3)} apart from every published row: {reasons}."
        for reasons, names in alike.items()
    ]
