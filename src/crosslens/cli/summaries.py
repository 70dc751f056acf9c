"""Printing a run's summary, for every command that ends in one."""

from collections.abc import Callable
from typing import TYPE_CHECKING

import typer

from crosslens.cli.common import print_json, print_table, printable
from crosslens.cli.published import print_beside_row
from crosslens.core.values import percent, points

if TYPE_CHECKING:
    from crosslens.runs import EarlyStop, Estimate, Summary

_MOST_PROBLEMS = 5
_FINDINGS = {
    "better": "{score} is clearly better than in {baseline}",
    "worse": "{score} is clearly worse than in {baseline}",
    "same": "{score} is within a point of {baseline}",
    "precise": "{score} is known as closely as was asked",
    "undecided": "the answer for {score} is still open",
}


def conclude(work: Callable[[], "Summary"], as_json: bool) -> None:
    """Do the work, print its summary, and exit with 1 unless it is complete."""
    from crosslens.engine import RunStopped

    try:
        summary = work()
    except RunStopped as stopped:
        if as_json:
            print_json(stopped.summary)
        raise
    if as_json:
        print_json(summary)
    else:
        print_summary(summary)
    raise typer.Exit(0 if summary.complete or summary.shard_complete else 1)


def marks_of(summary: "Summary") -> list[str]:
    return [
        *summary.protocol.ablations,
        *(["a subset"] if summary.protocol.is_subset else []),
        *(["SEEN IN TRAINING"] if summary.trained_on else []),
        *([] if summary.complete else ["INCOMPLETE"]),
    ]


def print_summary(summary: "Summary") -> None:
    title = ", ".join([f"{summary.model} on {summary.benchmark}", *marks_of(summary)])
    rows = [[name, *score_cells(score)] for name, score in summary.scores.items()]
    rows += [[name, "unjudged", "", "", ""] for name in summary.unjudged_scores]
    print_table(title, ["score", "value", "95% interval", "authors' rule", "n"], rows)
    if summary.early_stop:
        print(printable(describe_stop(summary.early_stop)))
    counts = [
        f"{count:,} {name.replace('unasked', 'not yet asked')}"
        for name, count in summary.counts.items()
        if count
    ]
    print(f"Questions: {', '.join(counts)}.")
    if summary.trained_on:
        print(f"{summary.trained_on:,} of them, or their footage, were seen in training.")
    remedy = " To let them finish, raise --max-tokens." if summary.counts["truncated"] else ""
    print(f"Replies that hit the output limit: {summary.hit_limit:,}.{remedy}")
    for who, usage in (("Model", summary.usage), ("Judges", summary.judge_usage)):
        if usage.input_tokens or usage.output_tokens:
            cost = "" if usage.dollars is None else f", ${usage.dollars:,.2f}"
            print(f"{who}: {usage.input_tokens:,} tokens in, {usage.output_tokens:,} out{cost}.")
        elif usage.dollars:
            print(f"{who}: about ${usage.dollars:,.2f}. No tokens were counted.")
    if told := [f"{name} {value}" for name, value in summary.weights.items() if value]:
        print(printable(f"Weights: {', '.join(told)}."))
    print(f"Wording: {summary.protocol.prompts}.")
    if summary.like:
        print_beside_row(summary.like, summary.scores)
    if len(judges := summary.protocol.judges) > 1:
        print(printable(f"Judges, averaged: {', '.join(judges)}. `score --drop-judge` drops one."))
    for reason, count in list(summary.problems.items())[:_MOST_PROBLEMS]:
        print(printable(f"  {count:,} x {reason}"))
    if len(summary.problems) > _MOST_PROBLEMS:
        print("  `crosslens export RUN --format csv` gives every question's reason.")


def describe_stop(stop: "EarlyStop") -> str:
    said = _FINDINGS[stop.finding].format(score=stop.score, baseline=stop.against)
    if stop.difference:
        said += " ({} points, {} to {})".format(*map(points, stop.difference))
    rest = " Run it without --against and --until for the rest." if stop.share < 1 else ""
    return f"After {stop.questions:,} of {stop.of:,} questions, {said}.{rest}"


def score_cells(score: "Estimate") -> list[str]:
    if score.unasked:
        so_far = "" if score.so_far is None else f"{percent(score.so_far)} so far"
        return [so_far, "incomplete", "", f"{score.n - score.unasked:,} of {score.n:,}"]
    if score.ceiling > score.value:  # an interval around a lower bound would mislead
        value, interval = f"{percent(score.value)} to {percent(score.ceiling)}", "incomplete"
    else:
        value, interval = percent(score.value), f"{percent(score.low)} - {percent(score.high)}"
    return [value, interval, percent(score.authors_rule), f"{score.n:,}"]
