"""The pieces that a page of scores is made of."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from urllib.parse import urlencode

from crosslens.reporting.report.charts import AnyChart
from crosslens.reporting.report.entries import RunEntry
from crosslens.reporting.report.sections import Section
from crosslens.reporting.report.tables import Cell, Table, remark_cell


@dataclass(frozen=True, slots=True)
class Exhibit:
    """A table, a chart, or a chart whose numbers are a table to download."""

    name: str
    """What its files are named after."""
    table: Table | None = None
    chart: AnyChart | None = None


@dataclass(frozen=True, slots=True)
class Topic:
    title: str
    about: str
    figures: Sequence[Exhibit] = ()
    warnings: Sequence[str] = ()


def run_cell(entry: RunEntry) -> Cell:
    return remark_cell(entry.name, entry.cautions, entry.colour)


def list_legend(section: Section) -> list[tuple[str, str]]:
    return [(", ".join([entry.name, *entry.cautions]), entry.colour) for entry in section.means]


def link(section: Section, filters: Mapping[str, object]) -> str:
    """Return the address of the questions that pass these filters of the browser."""
    return f"{section.browser}#{urlencode(filters)}"
