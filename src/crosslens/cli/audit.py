from typing import TYPE_CHECKING, Any

import crosslens
from crosslens.cli.common import (
    AsJson,
    BenchmarkName,
    Data,
    print_json,
    print_table,
    printable,
    with_options,
)
from crosslens.core.errors import join_names
from crosslens.core.options import Selection
from crosslens.core.values import percent

if TYPE_CHECKING:
    from crosslens.analysis.audits import Audit, Shortcut, TaskAudit


@with_options(Selection)
def command(benchmark: BenchmarkName, data: Data, as_json: AsJson = False, **options: Any) -> None:
    """Find what a benchmark gives away without the video. No model is needed.

    Example: crosslens audit custom --data questions.jsonl
    """
    audit = crosslens.audit(benchmark, data=data, **options)
    if as_json:
        print_json(audit)
    else:
        _print(audit)


def _print(audit: "Audit") -> None:
    shortcuts = "best fixed", "longest", "most alike", "learner"
    header = ["task", "n", "chance", *shortcuts, "twins", "repeats"]
    rows = [_row(*task) for task in (*audit.tasks.items(), ("all questions", audit.overall))]
    print_table(f"What {audit.benchmark} gives away without the video, in percent", header, rows)
    lines = ["* beats chance by more than luck would."]
    if audit.withheld:
        lines.append(f"{audit.withheld:,} questions have no key, so no shortcut was tried on them.")
    if audit.twin_options:
        twins = (f"{found.id} ({', '.join(found.letters)})" for found in audit.twin_options)
        lines.append(f"Twin options: {join_names(twins)}.")
    for name, disagree in (("Duplicates", False), ("Duplicates whose keys disagree", True)):
        if sets := [" = ".join(d.ids) for d in audit.duplicates if d.keys_disagree == disagree]:
            lines.append(f"{name}: {join_names(sets)}.")
    print(printable("\n".join(lines)))


def _row(name: str, task: "TaskAudit") -> list[str]:
    return [
        name,
        f"{task.n:,}",
        "-" if task.chance is None else percent(task.chance),
        *map(_cell, (task.best_fixed, task.longest, task.most_alike, task.learner)),
        f"{task.twin_options:,}",
        f"{task.duplicates:,}",
    ]


def _cell(shortcut: "Shortcut | None") -> str:
    if shortcut is None:
        return "- "
    answer = f"{shortcut.answer}: " if shortcut.answer else ""
    return f"{answer}{percent(shortcut.value)}{'*' if shortcut.beats_chance else ' '}"
