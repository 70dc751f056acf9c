"""Printing how a run stands to published rows."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

from crosslens.cli.common import print_table, printable
from crosslens.core.errors import join_names
from crosslens.core.values import percent, points

if TYPE_CHECKING:
    from crosslens.runs import Comparability, Estimate
    from crosslens.workflows.checks import Check


def print_comparable(found: "Check") -> None:
    if found.like:
        print(printable(f"Published row {found.like.row}: {found.like.describe()}"))
    if found.comparable:
        rows = join_names(found.comparable, 5)
        print(printable(f"Published rows with these frames, size, input and sampling: {rows}."))


def print_beside_row(like: "Comparability", scores: Mapping[str, "Estimate"]) -> None:
    rows = []
    for name, published in like.published.items():
        if score := scores.get(name):
            ours, gap = percent(score.authors_rule), points(score.authors_rule - published)
            if (pending := score.ceiling - score.value) > 0:
                ours, gap = f"{ours} to {percent(score.authors_rule + pending)}", "incomplete"
            rows.append([name, ours, percent(published), gap])
    if rows:
        header = ["score", "authors' rule", "published", "difference"]
        print_table(f"Beside {like.row}", header, rows)
    print(printable(f"Published row {like.row}: {like.describe()}"))
