"""Tables and JSON as people save them. Every error names the file and the place."""

import csv
import io
import re
import tomllib
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from functools import cache
from itertools import islice
from pathlib import Path
from typing import Any, TypeVar, overload

from crosslens.core.disk import write_whole
from crosslens.core.errors import BadRows, InputError
from crosslens.core.rows import (
    Row,
    column_name,
    find_separator,
    find_sheet,
    make_rows,
    split_cells,
    tabulate_rows,
)
from crosslens.core.sheets import read_parquet, read_workbook
from crosslens.core.values import quote_value

__all__ = [
    "TIME_SYNONYMS", "Row", "column_name", "each_row", "flatten_templates", "make_rows", "parse_as",
    "parse_json", "read_json", "read_rows", "read_templates", "read_text", "read_toml", "write_csv",
]  # fmt: skip

MAX_FILE_BYTES = 2 * 1024**3
MAX_NESTING = 200
"""The JSON parser's own limit."""
TIME_SYNONYMS = {
    f"{word}{unit}": name
    for name, words in {"start": ("start", "begin", "from"), "end": ("end", "stop", "to")}.items()
    for word in words
    for unit in ("", "_time", "_s", "_sec", "_secs", "_seconds")
    if f"{word}{unit}" != name
}
_REMEDIES = {
    **dict.fromkeys((".xls", ".ods", ".numbers"), "cannot be read. Save it as .xlsx or CSV UTF-8."),
    **dict.fromkeys((".xlsx", ".xlsm", ".parquet"), "is a table, where text is needed."),
    **dict.fromkeys((".zip", ".gz"), "is compressed. Unpack it."),
}
_PROBLEMS_SHOWN = 20

Value = TypeVar("Value")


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
        records = find_sheet(path, read_workbook(path, MAX_FILE_BYTES), names, required)
        return tabulate_rows(path, records, known, required, synonyms)
    text = read_text(path)
    if suffix in (".json", ".jsonl") or (suffix != ".csv" and re.match(r"\s*[\[{]", text)):
        return make_rows(_json_records(path, text, names), known.values(), synonyms)
    separator, above = find_separator(text, names)
    records = islice(split_cells(path, text, separator), above, None)
    return tabulate_rows(path, records, known, required, synonyms, separator)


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
