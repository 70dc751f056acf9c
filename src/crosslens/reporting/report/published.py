"""Other people's results beside the runs, and how far they can be compared."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from crosslens.benchmarks import Published
from crosslens.core.errors import join_names
from crosslens.core.values import percent
from crosslens.reporting.report.charts import Bar, Chart, Group, Segment, score_bar
from crosslens.reporting.report.private import label
from crosslens.reporting.report.sections import Entry, Section
from crosslens.reporting.report.tables import NOTHING, Cell, Table, remarked, score_cell, share_cell
from crosslens.reporting.report.topics import Figure, Topic, legend, run_cell

_GREY = "#a9b1bc"
_MOST_CHARTED = 10


def matching_rows(section: Section) -> list[Published]:
    """Those that hold for some run's settings, and share a score with the runs."""
    names = {name for entry in section.entries for name in entry.summary.scores}
    rows = section.benchmark.published()
    return [
        row
        for row in rows
        if names & row.scores.keys() and any(_matches(row, entry) for entry in section.entries)
    ]


def human_scores(rows: Sequence[Published]) -> dict[str, float]:
    """From 0 to 1."""
    humans = (row for row in reversed(rows) if row.kind == "human")
    return {name: value / 100 for row in humans for name, value in row.scores.items()}


def published_topic(section: Section, rows: Sequence[Published], names: list[str]) -> Topic | None:
    title = "Published results"
    if not (total := len(section.benchmark.published())):
        return None
    if not rows:
        reason = "They are for other settings, or give none of the scores that these runs have."
        return Topic(title, f"None of the {total} published rows is shown. {reason}")
    names = [name for name in names if any(name in row.scores for row in rows)]
    lead = names[0]

    def rank(item: Entry | Published) -> float:
        if isinstance(item, Published):
            return item.scores.get(lead, -100) / 100
        return score.authors_rule if (score := item.summary.scores.get(lead)) else -1

    ranked: list[Entry | Published] = sorted([*section.entries, *rows], key=rank, reverse=True)
    alike: dict[str, list[str]] = {}
    for entry in section.entries:
        alike.setdefault("; ".join(_departures(entry, rows)), []).append(entry.name)
    warnings = [
        f"Not strictly comparable with the published rows: {join_names(runs)}. Why: {reasons}."
        for reasons, runs in alike.items()
        if reasons
    ]
    sources = [f"Source: {source}" for source in dict.fromkeys(row.source for row in rows)]
    about = "Runs are scored here by the authors' rule, as the published rows were."
    if left_out := total - len(rows):
        about += f" {left_out} rows for other settings or scores are left out."
    table = Table(
        f"{section.title} beside published results, by the authors' rule",
        ["Model", *map(label, names)],
        [_row(item, names) for item in ranked],
        [*warnings, *sources],
    )
    best = [item for item in ranked if isinstance(item, Published) and lead in item.scores]
    shown = best[:_MOST_CHARTED]
    groups = [_group(item, lead) for item in ranked if isinstance(item, Entry) or item in shown]
    note = f"The best {len(shown)} of {len(best)} published rows." if shown != best else ""
    chart = Chart(
        f"{label(lead)} beside published results",
        groups,
        [*legend(section), ("published", _GREY)],
        f"{note} Not strictly comparable; see the table's notes.".strip() if warnings else note,
    )
    figures = [Figure("standings", chart=chart), Figure("published", table)]
    return Topic(title, about, figures, warnings)


def _row(item: Entry | Published, names: Sequence[str]) -> list[Cell]:
    if isinstance(item, Published):
        shares = (item.scores[name] / 100 if name in item.scores else None for name in names)
        return [remarked(item.model, ["published", item.note]), *map(share_cell, shares)]
    scores = item.summary.scores
    cells = [score_cell(scores[n], by_rule=True) if n in scores else NOTHING for n in names]
    return [replace(run_cell(item), strong=True), *cells]


def _group(item: Entry | Published, name: str) -> Group:
    if isinstance(item, Entry):
        bar = score_bar(item.summary.scores.get(name), item.name, item.colour, by_rule=True)
        return Group(item.name, [bar])
    share = item.scores[name] / 100
    title = ", ".join(filter(None, [item.model, item.note]))
    return Group(title, [Bar([Segment(0, share, _GREY, title)], percent(share))])


def _matches(row: Published, entry: Entry) -> bool:
    protocol, offered = entry.run.protocol, entry.run.job.benchmark.card.settings
    ours: Mapping[str, str] = {
        **{name: values[0] for name, values in offered.items() if values},
        **protocol.settings,
        "frames": str(protocol.frames),
        "sampler": protocol.sampler,
    }
    return all(ours.get(name, value) == value for name, value in row.settings.items())


def _departures(entry: Entry, rows: Sequence[Published]) -> list[str]:
    """Each known way in which a run was not measured as these rows were."""
    protocol, size = entry.run.protocol, len(entry.originals)
    own = [row for row in rows if _matches(row, entry)]
    sizes = sorted({row.questions for row in own if row.questions} - {size})
    pinned = {name for row in own for name in row.settings}
    asked = replace(protocol, generation=entry.run.job.protocol.generation, varied={}, seed=None)
    changes = entry.run.job.benchmark.defaults.differences(asked)
    changed = [
        f"{name.replace('_', ' ')} {'not set' if changes[name][1] is None else changes[name][1]}"
        for name in ("frames", "max_side", "max_pixels", "sampler", "max_tokens", "temperature")
        if name in changes and name not in pinned and not entry.is_imported
    ]
    theirs = {name.rpartition("/")[0] for row in own for name in row.scores}
    reasons = {
        "a subset": protocol.is_subset and not sizes,
        f"{size:,} questions, not {join_names(f'{n:,}' for n in sizes)}": bool(sizes),
        "incomplete": not entry.summary.complete,
        "trained on some of the questions": entry.summary.trained_on > 0,
        "some rows are for another run's settings": len(own) < len(rows),
        f"asked differently ({join_names(map(label, [*protocol.ablations, *changed]))})": bool(
            protocol.ablations or changed
        ),
        "imported replies, asked in an unknown way": entry.is_imported,
        "prompts not in the authors' wording": not (
            entry.is_imported or protocol.prompts.startswith("authors")
        ),
        f"judges ({join_names(map(label, protocol.judges))}) that may not be the authors'": bool(
            protocol.judges and set(protocol.judges) != theirs - {""}
        ),
    }
    return [reason for reason, applies in reasons.items() if applies]
