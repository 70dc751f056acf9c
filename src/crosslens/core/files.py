"""Tables and JSON as people save them. Every error names the file and the place."""

import csv
import io
import re
import tomllib
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from functools import cache
from itertools import islice
from pathlib import Path
from typing import Any, TypeVar, overload

from crosslens.core.disk import write_whole
from crosslens.core.errors import BadRows, InputError, join_names
from crosslens.core.sheets import read_parquet, read_workbook
from crosslens.core.values import parse_number, parse_seconds, quote_value

MAX_FILE_BYTES = 2 * 1024**3
MAX_NESTING = 200
"""The JSON parser's own limit."""
MAX_COLUMNS = 1000
TIME_SYNONYMS = {
    f"{word}{unit}": name
    for name, words in {"start": ("start", "begin", "from"), "end": ("end", "stop", "to")}.items()
    for word in words
    for unit in ("", "_time", "_s", "_sec", "_secs", "_seconds")
    if f"{word}{unit}" != name
}
_IN_SECONDS = re.compile(r" ?[(\[](?:s|secs?|seconds|(?:h+:)?m+:ss)[)\]]$")
_REMEDIES = {
    **dict.fromkeys((".xls", ".ods", ".numbers"), "cannot be read. Save it as .xlsx or CSV UTF-8."),
    **dict.fromkeys((".xlsx", ".xlsm", ".parquet"), "is a table, where text is needed."),
    **dict.fromkeys((".zip", ".gz"), "is compressed. Unpack it."),
}
_HEADER_WITHIN_ROWS = 30
_PROBLEMS_SHOWN = 20

Value = TypeVar("Value")


class Row(dict[str, Any]):
    """One record's fields, and where it stands. Nulls stay, but empty CSV cells are left out."""

    __slots__ = ("decimal_comma", "where")

    def __init__(self, fields: Mapping[str, Any], where: str, decimal_comma: bool = False) -> None:
        super().__init__(fields)
        self.where = where
        self.decimal_comma = decimal_comma

    def error(self, field: str, problem: str) -> InputError:
        return InputError(f"{self.where}, field {field!r}: {problem}")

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


def read_text(path: Path) -> str:
    """Read UTF-8, or UTF-16 with a byte order mark, with any kind of line end."""
    import webencodings

    _check_size(path)
    try:
        text, _ = webencodings.decode(path.read_bytes(), "utf-8", errors="strict")
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from error
    except UnicodeDecodeError as error:
        raise _not_text(path) from error
    if "\0" in text:
        raise _not_text(path)
    return io.StringIO(text, newline=None).read()


def parse_json(text: str, where: str) -> Any:
    # Unlike orjson, this parser takes the NaN that Python writes into result files.
    from pydantic_core import from_json

    try:
        return from_json(text)
    except ValueError as error:
        if "recursion limit" in str(error):
            raise InputError(f"{where} is nested over {MAX_NESTING} levels deep.") from error
        raise InputError(f"{where} is not valid JSON: {error}.") from error


def read_json(path: Path) -> Any:
    return parse_json(read_text(path), str(path))


def read_toml(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(read_text(path))
    except tomllib.TOMLDecodeError as error:
        raise InputError(
            f"{path} is not valid TOML: {error}. Text needs quotes, single ones if it holds "
            "backslashes."
        ) from error
    except RecursionError as error:
        raise InputError(f"{path} is nested too deeply.") from error


def read_templates(path: Path) -> dict[str, str]:
    """Read a TOML file of prompt templates."""
    return flatten_templates(read_toml(path), path)


def flatten_templates(tables: Mapping[str, Any], where: object) -> dict[str, str]:
    """Return templates by name. One inside a table is named `table.key`."""
    templates = {}
    for name, value in tables.items():
        named = {f"{name}.{k}": v for k, v in value.items()} if isinstance(value, dict) else None
        templates.update({name: value} if named is None else named)
    for name, template in templates.items():
        if not isinstance(template, str):
            raise InputError(f"{where}: the template {name!r} must be text in quotes.")
    return templates


def read_rows(
    path: Path,
    columns: Collection[str] = (),
    required: Collection[str] = (),
    synonyms: Mapping[str, str] | None = None,
) -> list[Row]:
    """Read the records of a JSON Lines, JSON, Parquet, CSV or TSV file, or of a workbook.

    `columns` are the names that the caller knows. They are matched in any letter case, and tell
    a table's header from a title above it. Other names stay as written. A table's header has to
    hold the `required` ones. Each of `synonyms` stands for a name that the file does not use.
    """
    known = {column_name(name): name for name in (*columns, *required)}
    synonyms, suffix = synonyms or {}, path.suffix.lower()
    names = {*known, *synonyms}
    _check_size(path)
    if suffix == ".parquet":
        numbered = enumerate(read_parquet(path, MAX_FILE_BYTES), 1)
        return make_rows(((f"{path}, row {n}", r) for n, r in numbered), known.values(), synonyms)
    if suffix in (".xlsx", ".xlsm"):
        return _table_rows(path, _find_sheet(path, names, required), known, required, synonyms)
    text = read_text(path)
    if suffix in (".json", ".jsonl") or (suffix != ".csv" and re.match(r"\s*[\[{]", text)):
        return make_rows(_json_records(path, text, names), known.values(), synonyms)
    separator, above = _find_separator(text, names)
    records = islice(_cells(path, text, separator), above, None)
    return _table_rows(path, records, known, required, synonyms, separator)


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


def each_row(rows: Iterable[Row], build: Callable[[Row], Value]) -> list[Value]:
    """`build(row)` for every row, or one error that lists the bad rows."""
    built, problems = [], []
    for row in rows:
        try:
            built.append(build(row))
        except InputError as error:
            problems.append(str(error))
    if problems:
        raise BadRows(problems, built)
    return built


@overload
def parse_as(shape: type[Value], value: object, where: object) -> Value: ...
@overload
def parse_as(shape: object, value: object, where: object) -> Any: ...
def parse_as(shape: Any, value: object, where: object) -> Any:
    """`value` as a pydantic model or any type that pydantic can check. `where` names its place."""
    try:
        return _validator(shape)(value)
    except ValueError as error:
        from pydantic import ValidationError

        if not isinstance(error, ValidationError):
            raise
        problems = [_describe(problem) for problem in error.errors()[:_PROBLEMS_SHOWN]]
        raise InputError("\n".join(f"{where}{problem}" for problem in problems)) from error


def write_csv(path: Path, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Write a table that Excel opens as UTF-8, and in which no text turns into a formula."""
    table = io.StringIO()
    csv.writer(table).writerows(map(_inert, row) for row in (header, *rows))
    write_whole(path, table.getvalue().encode("utf-8-sig"))


def column_name(text: str) -> str:
    """`Start Time`, `start-time` and `START_TIME` are all `start_time`, with or without `(s)`."""
    return re.sub(r"[\s_-]+", "_", _IN_SECONDS.sub("", text.strip().casefold()))


def _check_size(path: Path) -> None:
    try:
        if path.stat().st_size > MAX_FILE_BYTES:
            raise InputError(f"{path} is over the limit of {MAX_FILE_BYTES >> 30} GiB. Split it.")
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from error


def _not_text(path: Path) -> InputError:
    usual = "is not UTF-8 text. Save it as UTF-8 (in Excel: Save As, CSV UTF-8)."
    return InputError(f"{path} {_REMEDIES.get(path.suffix.lower(), usual)}")


def _inert(cell: object) -> object:
    is_formula = isinstance(cell, str) and cell.lstrip().startswith(("=", "+", "-", "@"))
    return f"'{cell}" if is_formula else cell


@cache
def _validator(shape: Any) -> Callable[[object], Any]:
    from pydantic import TypeAdapter

    return TypeAdapter(shape).validate_python


def _describe(problem: Mapping[str, Any]) -> str:
    field = "".join(f"[{at}]" if isinstance(at, int) else f".{at}" for at in problem["loc"])
    place = f", field {field.lstrip('.')!r}" if field else ""
    if problem["type"] == "missing":
        return f"{place}: It is missing or empty."
    if problem["type"] in ("extra_forbidden", "unexpected_keyword_argument"):
        return f"{place}: There is no such field. Check its spelling, and the table that it is in."
    if problem["type"] == "value_error":
        return f"{place}: {problem['ctx']['error']}"
    return f"{place}: {problem['msg']}, but it is {quote_value(problem['input'])}."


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


def _json_records(path: Path, text: str, known: Collection[str]) -> list[tuple[str, Any]]:
    # Not `splitlines`, which also splits at characters that JSON strings may hold.
    lines = [(n, line) for n, line in enumerate(text.split("\n"), 1) if line.strip()]
    first = lines[0][1].strip() if lines else "{}"
    by_line = first.endswith("}") or (path.suffix.lower() == ".jsonl" and first != "{")
    if len(lines) != 1 and by_line and not first.startswith("["):
        places = (f"{path}, line {number}" for number, _ in lines)
        return [(at, parse_json(line, at)) for at, (_, line) in zip(places, lines, strict=True)]
    document = parse_json(text, str(path))
    if isinstance(document, dict) and not any(column_name(key) in known for key in document):
        lists = [value for value in document.values() if isinstance(value, list)]
        if known and len(lists) == 1:  # such as {"questions": [...]}
            document = lists[0]
    if not isinstance(document, list):
        return [(f"{path}, line {lines[0][0]}", document)]
    return [(f"{path}, item {number}", record) for number, record in enumerate(document, 1)]


def _table_rows(
    path: Path,
    records: Iterator[tuple[int, list[str]]],
    known: Mapping[str, str],
    required: Collection[str],
    synonyms: Mapping[str, str],
    separator: str = "",
) -> list[Row]:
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

    rows = []
    for number, cells in records:
        if not any(cells) or cells == titles:
            continue
        where = f"{path}, row {number}"
        # An unnamed first column is the index that pandas and R write.
        for at, cell in enumerate(cells):
            if at and cell and (at >= len(header) or not header[at]):
                quotes = f", or put double quotes around a cell that holds {separator!r}"
                raise InputError(
                    f"{where}: {quote_value(cell)} is in a column with no name. Name the "
                    f"column{quotes if separator else ''}."
                )
        fields = {name: cell for name, cell in zip(header, cells, strict=False) if name and cell}
        rows.append(Row(fields, where, decimal_comma=separator == ";"))
    return rows


def _find_header(rows: Iterable[list[str]], known: set[str]) -> tuple[tuple[int, int], int]:
    """Return how well the row with most known names fits, and the count of rows above it."""
    best, found = (0, 0), 0
    for above, cells in enumerate(islice(rows, _HEADER_WITHIN_ROWS)):
        names = {column_name(cell) for cell in cells} - {""}
        if (fit := (len(names & known), min(len(names), 2))) > best:
            best, found = fit, above
    return best, found


def _find_separator(text: str, known: set[str]) -> tuple[str, int]:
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


def _find_sheet(
    path: Path, known: set[str], required: Collection[str]
) -> Iterator[tuple[int, list[str]]]:
    """Return the numbered rows of the sheet that holds the table, from its header on."""
    sheets = read_workbook(path, MAX_FILE_BYTES)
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


def _cells(path: Path, text: str, separator: str) -> Iterator[tuple[int, list[str]]]:
    """Each row's cells, with its number as a spreadsheet shows it."""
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
