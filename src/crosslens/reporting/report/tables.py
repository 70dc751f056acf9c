"""A table, and the same table as Markdown, CSV and LaTeX. Every cell stays text in each."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from crosslens.core.files import write_csv
from crosslens.core.values import percent, points
from crosslens.reporting.private import write_public
from crosslens.reporting.report.entries import is_rankable
from crosslens.runs import Estimate

_PAGE_COLUMNS = 7
_MARKDOWN = {"&": "&amp;", "<": "&lt;", ">": "&gt;"} | {c: f"\\{c}" for c in "\\`*_[]|~$#@!"}
_LATEX = {c: f"\\{c}" for c in "&%$#_{}"} | {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    # At the start of a row, these two would be arguments of the line break before it.
    "[": "{[}",
    "*": "{*}",
    "\N{EN DASH}": "--",
    "\N{MINUS SIGN}": "$-$",
    "\N{DAGGER}": r"$^\dagger$",
    "\N{PLUS-MINUS SIGN}": r"$\pm$",
    "\N{HORIZONTAL ELLIPSIS}": r"\ldots{}",
    "\N{REPLACEMENT CHARACTER}": "?",
}


@dataclass(frozen=True, slots=True)
class Cell:
    text: str
    small: str = ""
    """An interval or a remark, set under the text."""
    value: float | None = None
    """The number that it sorts by, and that a spreadsheet gets."""
    more: Mapping[str, float | str] = field(default_factory=dict)
    """What `small` says, as further columns of a spreadsheet."""
    link: str = ""
    colour: str = ""
    strong: bool = False
    shade: float = 0.0
    """How much its background is tinted, from 0 to 1."""


NOTHING = Cell("\N{EN DASH}")


@dataclass(frozen=True, slots=True)
class Table:
    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[Cell]]
    notes: Sequence[str] = ()
    left: int = 1
    """How many columns hold text. The rest hold numbers."""
    is_upright: bool = False
    """LaTeX never turns it on its side."""


def format_points(difference: float) -> str:
    return points(difference).replace("-", "\N{MINUS SIGN}")


def share_cell(share: float | None) -> Cell:
    return NOTHING if share is None else Cell(percent(share), value=round(100 * share, 2))


def count_cell(count: int, link: str = "") -> Cell:
    return Cell(f"{count:,}", value=count, link=link if count else "")


def score_cell(score: Estimate, *, by_rule: bool = False) -> Cell:
    """Show a score with its interval. While questions are pending it is a range, or so far."""
    if score.unasked:
        so_far = (
            NOTHING.text if score.so_far is None or by_rule else f"{percent(score.so_far)} so far"
        )
        return Cell(so_far, f"{score.unasked:,} not yet asked", more={"n": score.n})
    value = score.authors_rule if by_rule else score.value
    if (pending := score.ceiling - score.value) > 0:
        text = f"{percent(value)} to {percent(value + pending)}"
        span = f"{percent(score.low)}\N{EN DASH}{percent(min(1, score.high + pending))}"
        is_close = is_rankable(score) and not by_rule
        return Cell(text, span if is_close else "incomplete", more={"n": score.n})
    if by_rule:
        return share_cell(value)
    more = {"low": round(100 * score.low, 2), "high": round(100 * score.high, 2), "n": score.n}
    interval = f"{percent(score.low)}\N{EN DASH}{percent(score.high)}"
    return Cell(percent(value), interval, round(100 * value, 2), more)


def remark_cell(name: str, remarks: Sequence[str], colour: str = "") -> Cell:
    small = ", ".join(filter(None, remarks))
    return Cell(name, small, more={"note": small} if small else {}, colour=colour)


def write_table(stem: Path, table: Table) -> None:
    write_public(stem.with_suffix(".md"), _write_markdown(table))
    write_public(stem.with_suffix(".tex"), _write_latex(_turn_wide(table), stem.name))
    columns = [
        (at, key)
        for at in range(len(table.header))
        for key in dict.fromkeys(["", *(key for row in table.rows for key in row[at].more)])
    ]
    write_csv(
        stem.with_suffix(".csv"),
        [f"{table.header[at]} {key}".strip() for at, key in columns],
        [[_store_cell(row[at], key) for at, key in columns] for row in table.rows],
    )


def _store_cell(cell: Cell, key: str) -> object:
    if key or cell is NOTHING:
        return cell.more.get(key, "")
    return cell.text if cell.value is None else cell.value


def _write_markdown(table: Table) -> str:
    def escape(text: str) -> str:
        # An empty comment keeps an address from turning into a link.
        return re.sub(r"(?<=:)(?=//)|(?<=www)(?=\.)", "<!---->", text.translate(escapes))

    def show(cell: Cell) -> str:
        text = f"**{escape(cell.text)}**" if cell.strong else escape(cell.text)
        return text + (cell.small and f" ({escape(cell.small)})")

    escapes = str.maketrans(_MARKDOWN)
    rule = [":--" if at < table.left else "--:" for at in range(len(table.header))]
    rows = [map(escape, table.header), rule, *(map(show, row) for row in table.rows)]
    lines = "\n".join(f"| {' | '.join(row)} |" for row in rows)
    return "\n\n".join([f"**{escape(table.title)}**", lines, *map(escape, table.notes)]) + "\n"


def _turn_wide(table: Table) -> Table:
    """Turn a table on its side if it has many more columns than a page does."""
    fits = len(table.header) <= max(_PAGE_COLUMNS, len(table.rows) + 1)
    if table.left != 1 or table.is_upright or fits:
        return table
    heads = [
        f"{row[0].text} ({row[0].small})" if row[0].small else row[0].text for row in table.rows
    ]
    columns = zip(map(Cell, table.header), *table.rows, strict=True)
    return replace(table, header=["", *heads], rows=list(columns)[1:])


def _write_latex(table: Table, name: str) -> str:
    def escape(text: str) -> str:
        return text.translate(escapes)

    def show(cell: Cell, side: str) -> str:
        text = rf"\textbf{{{escape(cell.text)}}}" if cell.strong else escape(cell.text)
        return stack(text, cell.small, side)

    def stack(text: str, small: str, side: str) -> str:
        """A remark goes underneath, where it adds no width."""
        lines = rf"{text}\\[-3pt]\scriptsize {escape(small)}"
        return rf"\begin{{tabular}}[t]{{@{{}}{side}@{{}}}}{lines}\end{{tabular}}" if small else text

    def heading(title: str, side: str) -> str:
        text, _, small = title.partition(" (")
        if not small and "/" in title:  # such as meva/counting
            text, _, small = title.partition("/")
            return stack(escape(text), small, side)
        return stack(escape(text), small and f"({small}", side)

    sides = "l" * table.left + "c" * (len(table.header) - table.left)
    escapes = str.maketrans(_LATEX)
    lines = [
        r"% Needs \usepackage{booktabs,graphicx}.",
        r"\begin{table}",
        r"\centering",
        rf"\caption{{{escape(' '.join([f'{table.title}.', *table.notes]))}}}",
        rf"\label{{tab:{name}}}",
        r"\smallskip",
        r"\resizebox*{!}{\ifdim\totalheight>.8\textheight.8\textheight\else\totalheight\fi}{%",
        r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
        rf"\begin{{tabular}}{{{sides}}}",
        r"\toprule",
        " & ".join(map(heading, table.header, sides)) + r" \\",
        r"\midrule",
        *(" & ".join(map(show, row, sides)) + r" \\" for row in table.rows),
        r"\bottomrule",
        r"\end{tabular}}}",
        r"\end{table}",
    ]
    return "\n".join(lines) + "\n"
