from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import crosslens
from crosslens.cli.check import print_check
from crosslens.cli.common import AsJson, print_json, print_table, printable
from crosslens.cli.summaries import marks_of, score_cells

if TYPE_CHECKING:
    from crosslens.workflows.suites import Suite


def command(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="The suite, as TOML.")],
    out: Annotated[Path | None, typer.Option(help="The folder for its runs and report.")] = None,
    max_cost: Annotated[float | None, typer.Option(help="Dollars, for all runs together.")] = None,
    check: Annotated[
        bool, typer.Option("--check", help="Only check each run and estimate its cost.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Run several models, benchmarks and settings, and write one report. It resumes.

    Example: crosslens suite paper.toml
    """
    if check:
        checks = crosslens.check_suite(file)
        if as_json:
            print_json(checks)
        for name, found in () if as_json else checks.items():
            print_check(found, f"{name}: ")
        raise typer.Exit(0 if all(found.ok for found in checks.values()) else 2)
    done = crosslens.suite(file, out=out, max_cost=max_cost)
    if as_json:
        print_json(done)
    else:
        _print(done)
    raise typer.Exit(0 if done.complete else 1)


def _print(done: "Suite") -> None:
    rows = []
    for name, summary in done.summaries.items():
        score = done.main_scores[name]
        cells = score_cells(summary.scores[score]) if summary.scores else ["unjudged", "", "", ""]
        rows.append([*name.split("/"), score, ", ".join(marks_of(summary)), *cells])
    header = ["benchmark", "model", "score", "", "value", "95% interval", "authors' rule", "n"]
    print_table("Main scores", header, rows, left=4)
    for name, summary in done.summaries.items():
        if summary.problems and name not in done.stopped:
            reason, count = next(iter(summary.problems.items()))
            print(printable(f"{name}: {count:,} x {reason}"))
    for name, reason in done.stopped.items():
        print(printable(f"{name} stopped: {reason}"))
    if done.report:
        print(printable(f"Report: {done.report}"))
        print(printable(f"Table for a paper: {done.report.with_name('tables') / 'models.tex'}"))
