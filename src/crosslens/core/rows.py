"""Records with their place in a file, and how the cells of a table become such rows."""

import csv
import io
import re
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from functools import cache
from itertools import islice
from pathlib import Path
from typing import Any, TypeVar

from crosslens.core.errors import InputError, join_names
from crosslens.core.progress import notify
from crosslens.core.sheets import Sheet
from crosslens.core.values import parse_number, parse_seconds, quote_value

MAX_COLUMNS = 1000
_IN_SECONDS = re.compile(r" ?[(\[](?:s|secs?|seconds|(?:h+:)?m+:ss)[)\]]$")
_TOTAL = re.compile(r"(?:grand |sub)?totals?(?::| \d|$)", re.IGNORECASE)
_FILE_NAME = re.compile(r"\w\.[a-z][a-z\d]{1,3}$", re.IGNORECASE)
_HEADER_WITHIN_ROWS = 30

Value = TypeVar("Value")


class Row(dict[str, Any]):
    """One record's fields, and where it stands. Nulls stay, but empty CSV cells are left out."""

    __slots__ = ("decimal_comma", "sources", "where")

    def __init__(self, fields: Mapping[str, Any], where: str, decimal_comma: bool = False) -> None:
        super().__init__(fields)
        self.where = where
        self.decimal_comma = decimal_comma
        self.sources: Mapping[str, str] = {}
        """What the file calls those fields that we have renamed."""

    def error(self, field: str, problem: str) -> InputError:
        return InputError(f"{self.where}, field {self.sources.get(field, field)!r}: {problem}")

    def read(self, field: str, parse: Callable[[Any], Value]) -> Value:
        """A field that has to be there. A ValueError from `parse` is given its place."""
        if self.get(field) is None:
            raise self.error(field, "It is missing or empty.")
        try:
            return parse(self[field])
        except ValueError as error:
            raise self.error(field, str(error)) from error

    def number(self, field: str) -> float:
        return self.read(field, lambda text: parse_number(text, decimal_comma=self.decimal_comma))

    def seconds(self, field: str) -> float:
        return self.read(field, lambda text: parse_seconds(text, decimal_comma=self.decimal_comma))


def make_rows(
    records: Iterable[tuple[str, Any]], columns: Collection[str], synonyms: Mapping[str, str]
) -> list[Row]:
    """Turn JSON objects, each with its place, into rows with fields named as by `read_rows`."""
    known = {column_name(name): name for name in columns}
    rename = cache(lambda keys: _rename(keys, known, synonyms))
    rows = []
    for where, record in records:
        if not isinstance(record, dict):
            raise InputError(
                f"{where} must be an object in braces, but it is {quote_value(record)}."
            )
        rows.append(Row(dict(zip(rename(tuple(record)), record.values(), strict=True)), where))
        if len(rows[-1]) < len(record):
            raise InputError(f"{where} has one field twice, spelt in two ways. Remove one.")
    return rows


def column_name(text: str) -> str:
    """`Start Time`, `start-time` and `START_TIME` are all `start_time`, with or without `(s)`."""
    return re.sub(r"[\s_-]+", "_", _IN_SECONDS.sub("", text.strip().casefold()))


def _rename(
    written: Iterable[str], known: Mapping[str, str], synonyms: Mapping[str, str]
) -> list[str]:
    names = [known.get(column_name(name), name) for name in written]
    taken = set(names)
    for at, name in enumerate(names):
        if (meant := synonyms.get(column_name(name))) and meant not in taken:
            names[at] = meant
            taken.add(meant)
    return names


def tabulate_rows(
    path: Path,
    records: Iterator[tuple[int, list[str]]],
    known: Mapping[str, str],
    required: Collection[str],
    synonyms: Mapping[str, str],
    separator: str = "",
) -> list[Row]:
    """Return the rows below a header, which is the first of the numbered `records`."""
    titles = next(records, (0, []))[1]
    header = _rename(titles, known, synonyms)
    named = [name for name in header if name]
    if missing := [name for name in required if name not in header]:
        raise InputError(
            f"{path} has no column named {join_names(missing)}. "
            f"Its header holds: {join_names(map(quote_value, named)) or 'nothing'}."
        )
    if len(named) > MAX_COLUMNS:
        raise InputError(f"{path} is over the limit of {MAX_COLUMNS:,} columns.")
    if repeated := sorted({name for name in named if named.count(name) > 1}):
        raise InputError(f"{path} has two columns named {join_names(repeated)}. Rename one.")

    rows: list[Row] = []
    notes, is_apart = [], False
    for number, cells in records:
        if not any(cells) or cells == titles:
            is_apart = bool(rows)
            continue
        fields = {name: cell for name, cell in zip(header, cells, strict=False) if name and cell}
        if _is_note(cells, fields, required, is_apart):
            notes.append(f"row {number} ({quote_value(next(filter(None, cells)))})")
            continue
        where, is_apart = f"{path}, row {number}", False
        # An unnamed first column is the index that pandas and R write.
        for at, cell in enumerate(cells):
            if at and cell and (at >= len(header) or not header[at]):
                quotes = f", or put double quotes around a cell that holds {separator!r}"
                raise InputError(
                    f"{where}: {quote_value(cell)} is in a column with no name. Name the "
                    f"column{quotes if separator else ''}."
                )
        rows.append(Row(fields, where, decimal_comma=separator == ";"))
    if notes:
        notify(f"{path}: passed over as notes beside the table: {join_names(notes, 3)}.")
    return rows


def _is_note(
    cells: list[str], fields: Mapping[str, str], required: Collection[str], is_apart: bool
) -> bool:
    """Tell whether a row is a total or, where it stands apart, a signature or a heading."""
    filled = [cell for cell in cells if cell]
    if all(name in fields for name in required):  # which a count of the questions may fill
        is_count = bool(required) and len(filled) == 2 and filled[1].isdecimal()
        is_label = is_count and all(fields[name] == filled[1] for name in required)
        return is_label and bool(_TOTAL.fullmatch(filled[0]))
    if any(map(_FILE_NAME.search, filled)):
        return False
    is_remark = is_apart and len(filled) <= 2 and fields.keys().isdisjoint(required)
    return is_remark or bool(_TOTAL.match(filled[0]))


def _find_header(rows: Iterable[list[str]], known: set[str]) -> tuple[tuple[int, int], int]:
    """Return how well the row with most known names fits, and the count of rows above it."""
    best, found = (0, 0), 0
    for above, cells in enumerate(islice(rows, _HEADER_WITHIN_ROWS)):
        names = {column_name(cell) for cell in cells} - {""}
        if (fit := (len(names & known), min(len(names), 2))) > best:
            best, found = fit, above
    return best, found


def find_separator(text: str, known: set[str]) -> tuple[str, int]:
    """Return the separator that gives the best header, and the count of rows above that."""
    top = text[:65536]
    headers = {
        mark: _find_header(
            csv.reader(io.StringIO(top), delimiter=mark, skipinitialspace=True), known
        )
        for mark in ",;\t|"
    }
    separator = max(headers, key=lambda mark: headers[mark][0])
    return separator, headers[separator][1]


def find_sheet(
    path: Path, sheets: Mapping[str, Sheet], known: set[str], required: Collection[str]
) -> Iterator[tuple[int, list[str]]]:
    """Return the numbered rows of the sheet that holds the table, from its header on."""
    headers = {
        name: _find_header(rows, known) for name, rows in sheets.items() if any(map(any, rows))
    }
    if not headers:
        return iter(())
    best = max(headers, key=lambda name: headers[name][0])
    enough = min(headers[best][0][0], max(len(required), 3))
    if len(tables := [name for name, (fit, _) in headers.items() if fit[0] >= enough]) > 1:
        raise InputError(
            f"{path} has such a table on several sheets: {join_names(tables)}. Put all rows on "
            "one sheet, or hide the others."
        )
    return islice(enumerate(sheets[best], 1), headers[best][1], None)


def split_cells(path: Path, text: str, separator: str) -> Iterator[tuple[int, list[str]]]:
    """Yield each row's cells, with its number as a spreadsheet shows it."""
    number = 0
    reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True, strict=True)
    try:
        for number, cells in enumerate(reader, 1):
            yield number, [cell.strip() for cell in cells]
    except csv.Error as error:
        raise InputError(
            f"{path}, row {number + 1} is not valid CSV ({error}). Check its double quotes: "
            "one inside a quoted cell is written twice."
        ) from error
