from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import crosslens
from crosslens.cli.check import print_check
from crosslens.cli.common import AsJson, print_json, print_table, printable
from crosslens.cli.summaries import marks_of, score_cells

if TYPE_CHECKING:
    from crosslens.workflows.checks import Check, Expense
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
        else:
            _print_checks(checks)
        raise typer.Exit(0 if all(found.ok for found in checks.values()) else 2)
    done = crosslens.suite(file, out=out, max_cost=max_cost)
    if as_json:
        print_json(done)
    else:
        _print(done)
    raise typer.Exit(0 if done.complete else 1)


def _print_checks(checks: dict[str, "Check"]) -> None:
    """Print a run in full only if it is a benchmark's first, or has something new to tell."""
    told, rows, costs = set(), [], []
    for name, found in checks.items():
        problems = found.missing, found.unreadable, found.faulty, found.over_limit, found.warnings
        if (news := (name.partition("/")[0], *map(tuple, problems))) not in told:
            print_check(found, f"{name}: ")
        told.add(news)
        costs += (own := [*found.expenses.values()])
        rows.append([name, "yes" if found.ok else "NO", f"{found.questions:,}", *_add_costs(own)])
    questions = sum(found.questions for found in checks.values())
    rows.append(["in all", "", f"{questions:,}", *_add_costs(costs)])
    header = ["run", "ready", "questions", "input tokens", "with short replies", "at most"]
    print_table("All runs", header, rows, left=2)


def _add_costs(expenses: Sequence["Expense"]) -> list[str]:
    tokens = f"{sum(each.input_tokens for each in expenses):,}"
    if any(each.dollars is None for each in expenses):
        return [tokens, "no price", ""]
    least = sum(each.dollars or 0.0 for each in expenses)
    most = sum(each.most_dollars or 0.0 for each in expenses)
    return [tokens, f"${least:,.2f}", f"${most:,.2f}"]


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
