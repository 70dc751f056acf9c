from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import crosslens
from crosslens.cli.common import AsJson, RunPaths, print_json, print_table, printable
from crosslens.cli.differences import HEADER, cells
from crosslens.core.errors import join_names
from crosslens.core.progress import notify

if TYPE_CHECKING:
    from crosslens.analysis.comparison import Comparison, Flip


def command(
    runs: RunPaths,
    by: Annotated[
        str | None, typer.Option(metavar="TAG", help="Add a row for each value of this tag.")
    ] = None,
    fail_if_worse: Annotated[
        float | None,
        typer.Option(
            metavar="POINTS", min=0, help="Exit with 1 if a run is clearly worse by more than this."
        ),
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Test whether runs really differ. Each is set against the first.

    Example: crosslens compare runs/qwen runs/qwen-blind
    """
    comparisons = crosslens.compare(*runs, by=by)
    if as_json:
        print_json(comparisons)
    elif len({comparison.before for comparison in comparisons}) > 1:
        _print_suite(comparisons)
    else:
        for comparison in comparisons:
            _print(comparison)
        print("* p < 0.05 after Holm's correction over all rows. Intervals hold for one row each.")
    worse = [c for c in comparisons if fail_if_worse is not None and c.is_worse_by(fail_if_worse)]
    for comparison in worse:
        notify(f"{comparison.after} is clearly worse by more than {fail_if_worse:g} point(s).")
    raise typer.Exit(1 if worse or any(comparison.pending for comparison in comparisons) else 0)


def _print_suite(comparisons: Sequence["Comparison"]) -> None:
    rows = [
        [*_name_pair(each), each.main.name, *cells(each.main)] for each in comparisons if each.main
    ]
    print_table("Main scores", ["A", "B", "score", "A", "B", "B - A", *HEADER], rows)
    if lacking := [_name_pair(each)[1] for each in comparisons if not each.main]:
        print(printable(f"There is no main score to compare for {join_names(lacking, 3)}."))
    if unpaired := [_name_pair(each)[1] for each in comparisons if not each.paired]:
        print(printable(f"UNPAIRED, as their questions differ: {join_names(unpaired, 3)}."))
    print(
        "* p < 0.05 after Holm's correction over these rows. Name two runs to see all their "
        "scores. The suite's report pools seeds and benchmarks."
    )


def _name_pair(comparison: "Comparison") -> tuple[str, str]:
    before, after = Path(comparison.before), Path(comparison.after)
    return f"{before.parent.name}/{before.name}", f"{after.parent.name}/{after.name}"


def _print(comparison: "Comparison") -> None:
    manner = "paired" if comparison.paired else "UNPAIRED, as their questions differ"
    title = f"B = {comparison.after} against A = {comparison.before}, {manner}"
    rows = [[found.name, *cells(found)] for found in comparison.differences]
    print_table(
        title + (", INCOMPLETE" if comparison.pending else ""),
        ["score", "A", "B", "B - A", *HEADER],
        rows,
    )
    lines = [
        f"Differs in {name}: {_shown(before)} in A, {_shown(after)} in B."
        for name, (before, after) in comparison.protocol.items()
    ] or ["The model and the protocol are the same."]
    if stop := comparison.early_stop:
        lines.append(
            f"A run was watched for an early stop, and ended after {stop.questions:,} of "
            f"{stop.of:,} questions. The intervals and p-values allow for that, and that of "
            f"{stop.score} needs no correction."
        )
    if comparison.only_before or comparison.only_after:
        lines.append(
            f"Questions: {comparison.shared:,} in both, {comparison.only_before:,} only in A, "
            f"{comparison.only_after:,} only in B."
        )
    if comparison.disputed:
        lines.append(
            f"The runs have another text, key or footage for {join_names(comparison.disputed, 3)}. "
            "After correcting keys, give both runs `crosslens score RUN --data PATH`."
        )
    if comparison.pending:
        lines.append(
            f"{comparison.pending:,} failed, unjudged or unasked questions are left out, not "
            "counted wrong. Finish the runs to compare them all."
        )
    if comparison.paired:
        lines += [_flips("B", comparison.gained), _flips("A", comparison.lost)]
    print(printable("\n".join(lines)), end="\n\n")


def _flips(side: str, flips: Sequence["Flip"]) -> str:
    ids = f" ({join_names(flip.id for flip in flips)})" if flips else ""
    return f"Right only in {side}: {len(flips):,}{ids}."


def _shown(value: object) -> str:
    if isinstance(value, tuple):
        return join_names(map(str, value)) or "all"
    return "not set" if value is None or value == {} else str(value)
