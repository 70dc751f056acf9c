"""From a benchmark's files to flat rows, with the fields that its layout declares filled in."""

import re
from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import Any

from crosslens.benchmarks.table.cells import is_blank, text_of
from crosslens.benchmarks.table.columns import DECLARED_TAGS, FIELDS, SYNONYMS
from crosslens.benchmarks.table.declaration import Layout, Lookup
from crosslens.core import InputError
from crosslens.core.errors import join_names, unknown
from crosslens.core.files import Row, column_name, make_rows, read_json, read_rows, read_text
from crosslens.core.values import BadValueError, id_text, quote_value

QUESTION_FILES = tuple(
    f"questions.{suffix}" for suffix in ("jsonl", "json", "csv", "tsv", "xlsx", "parquet", "txt")
)

_PLACEHOLDER = re.compile(r"\{([^{}]+)\}")
_DECLARED = (
    "id", "question", "options", "answer", "task", "group", "videos", "images", "start", "end",
    "fps", "subtitles", "subtitles_start",
)  # fmt: skip

_GIVEN = ("folder", "file", "row")
"""The fields that every row has: its place among the files."""

_spell = cache(column_name)


def find_files(data: Path, layouts: Sequence[Layout]) -> tuple[Layout, Path, list[Path]]:
    """Return the first layout that `data` has, the folder that paths start in, and the files."""
    if not data.is_dir():
        file = data.absolute()
        named = [(layout, Path(name)) for layout in layouts for name in layout.files if name]
        for layout, pattern in named:
            if file.match(str(pattern)):
                return layout, file.parents[len(pattern.parts) - 1], [data]
        alike = (layout for layout, pattern in named if pattern.suffix == file.suffix.lower())
        return next(alike, layouts[0]), file.parent, [data]
    for layout in sorted(layouts, key=lambda layout: _lacks_lookups(data, layout)):
        if files := _match_files(data, layout):
            return layout, data.absolute(), files
    wanted = dict.fromkeys(name for layout in layouts for name in layout.files or QUESTION_FILES)
    raise InputError(
        f"{data} holds none of {join_names(wanted)}. Give the folder that does, or the question "
        "file itself."
    )


def _lacks_lookups(folder: Path, layout: Layout) -> bool:
    return any(each.file and not (folder / each.file).is_file() for each in layout.lookups.values())


def _match_files(folder: Path, layout: Layout) -> list[Path]:
    if not layout.files:
        return [folder / name for name in QUESTION_FILES if (folder / name).is_file()][:1]
    try:
        found = [path for pattern in layout.files for path in sorted(folder.glob(pattern))]
    except ValueError as error:
        raise InputError(f"files = {layout.files} is not a file pattern: {error}.") from error
    # Macs and Excel leave such files beside the real ones.
    real = (path for path in found if path.is_file() and not path.name.startswith(("._", "~$")))
    return list(dict.fromkeys(real))


def read_records(layout: Layout, folder: Path, files: Sequence[Path]) -> list[Row]:
    """Return the rows of all files. Columns that the layout does not name stay as they are."""
    named = {_spell(name) for source in _list_sources(layout) for name in _list_names(source)}
    unused = named | set(map(_spell, layout.ignore))
    synonyms = {name: meant for name, meant in SYNONYMS.items() if name not in unused}
    by_file = {path: _read_file(path, layout, named, synonyms) for path in files}
    if not ((unused or layout.blank or layout.fps) and any(by_file.values())):
        return [row for rows in by_file.values() for row in rows]

    columns = {name for rows in by_file.values() for row in rows for name in row}
    absent = named - {*map(_spell, columns), *map(_spell, layout.lookups), *_GIVEN}
    # A table's header has been held against the names already, and its column may be empty.
    if absent and (layout.line or files[0].suffix.lower() in (".json", ".jsonl", ".parquet")):
        raise InputError(f"{files[0]}: {unknown('field', min(absent), columns)}")
    tables = {name: _read_lookup(name, each, folder) for name, each in layout.lookups.items()}
    records, sources = [], _name_sources(layout)
    for path, rows in by_file.items():
        for number, row in enumerate(rows):
            for name in [name for name, value in row.items() if value in layout.blank]:
                del row[name]
            fields = dict(zip(_GIVEN, (path.parent.name, path.stem, number), strict=True)) | {
                _spell(name): value for name, value in row.items()
            }
            for name, lookup in layout.lookups.items():
                fields[_spell(name)] = tables[name].get(id_text(_fill(lookup.by, fields)))
            if layout.needs is None or _fill(layout.needs, fields) is not None:
                rest = {name: value for name, value in row.items() if _spell(name) not in unused}
                records.append(Row(rest | _declare(layout, fields), row.where, row.decimal_comma))
                records[-1].sources = sources
    return records


def _list_sources(layout: Layout) -> Iterator[str]:
    for field in (*_DECLARED, "needs"):
        source = getattr(layout, field)
        yield from source if isinstance(source, list) else [source] * isinstance(source, str)
    yield from layout.tags.values()
    yield from (lookup.by for lookup in layout.lookups.values())


def _name_sources(layout: Layout) -> dict[str, str]:
    """Return the file's own name for each of our fields that comes from just one of its fields."""
    sources = {}
    for field in _DECLARED:
        match getattr(layout, field):
            case str(source) | [source] if len(names := _list_names(source)) == 1:
                sources[field] = names[0]
    return sources


def _list_names(source: str) -> list[str]:
    return _PLACEHOLDER.findall(source) or [source]


def _declare(layout: Layout, fields: Mapping[str, Any]) -> dict[str, Any]:
    declared: dict[str, Any] = {name: fields[name] for name in _DECLARED if name in layout.lookups}
    for field in _DECLARED:
        match getattr(layout, field):
            case float(number):
                declared[field] = number
            case str(source) | [source]:
                declared[field] = _fill(source, fields)
            case [_, *_] as sources:
                values = [_fill(source, fields) for source in sources]
                if field == "options":  # by position, so that a gap cannot shift the letters
                    given = {n: value for n, value in enumerate(values, 1) if value is not None}
                    declared[field] = given or None
                else:
                    declared[field] = [value for value in values if not is_blank(value)]
    tags = {name: _fill(source, fields) for name, source in layout.tags.items()}
    return declared | {DECLARED_TAGS: tags}


def _fill(source: str, fields: Mapping[str, Any]) -> Any:
    """Return a field's value or a filled template: one for each item of a list that it names."""
    values: dict[str, Any] = {name: fields.get(_spell(name)) for name in _list_names(source)}
    if source.strip("{}") in values:
        return values[source.strip("{}")]
    if any(map(is_blank, values.values())):
        return None
    if len(lists := [name for name, value in values.items() if isinstance(value, list)]) == 1:
        return [_fill(source, {**fields, _spell(lists[0]): item}) for item in values[lists[0]]]
    try:
        return _PLACEHOLDER.sub(lambda match: text_of(values[match[1]]), source)
    except BadValueError:
        return values  # which is refused with its row


def _read_file(
    path: Path, layout: Layout, named: set[str], synonyms: Mapping[str, str]
) -> list[Row]:
    columns = (*FIELDS, *named)
    if layout.line:
        return make_rows(_split_lines(path, layout.line), columns, synonyms)
    if not layout.nesting:
        own = named - {*_GIVEN, *map(_spell, layout.lookups)}
        return read_rows(
            path, columns, sorted(own) + ["question"] * (not layout.question), synonyms
        )
    if layout.nesting[0].endswith("[]"):
        tops: list[tuple[str, Any]] = [
            (row.where, row) for row in read_rows(path, ["question", layout.nesting[0][:-2]])
        ]
    else:
        tops = [(str(path), read_json(path))]
    records = (found for at, top in tops for found in _flatten(top, layout.nesting, {}, at))
    return make_rows(records, columns, synonyms)


def _flatten(
    node: Any, nesting: Sequence[str], above: dict[str, Any], where: str
) -> Iterator[tuple[str, Any]]:
    """Yield the innermost objects, each with the keys and fields of those around it."""
    if isinstance(node, list):
        for number, item in enumerate(node, 1):
            yield from _flatten(item, nesting, above, f"{where}, item {number}")
    elif not isinstance(node, dict):
        yield where, node
    elif not nesting or nesting[0] in node:  # a list's item may hold what a key would say
        yield where, above | node
    elif (inner := nesting[0].removesuffix("[]")) == nesting[0]:
        for key, child in node.items():
            yield from _flatten(child, nesting[1:], above | {inner: key}, f"{where}, {key!r}")
    elif inner in node:
        around = {name: value for name, value in node.items() if name != inner}
        yield from _flatten(node[inner], nesting[1:], above | around, f"{where}, {inner!r}")
    else:
        raise InputError(f"{where}: {unknown('field', inner, node)}")


def _split_lines(path: Path, pattern: str) -> Iterator[tuple[str, dict[str, str]]]:
    first, *rest = _PLACEHOLDER.split(pattern)
    for number, line in enumerate(read_text(path).split("\n"), 1):
        if not line.strip():
            continue
        fields, left = {}, " ".join(line.split()).removeprefix(first)
        for name, after in zip(rest[::2], rest[1::2], strict=True):
            fields[name], _, left = left.partition(after) if after else (left, "", "")
        yield f"{path}, line {number}", fields


def _read_lookup(name: str, lookup: Lookup, folder: Path) -> dict[str, Any]:
    """A second file is one JSON object, or rows with the columns `by` and `name`."""
    values = lookup.values
    if lookup.file:
        path = folder / lookup.file
        document = read_json(path) if path.suffix.lower() == ".json" else None
        if isinstance(document, dict):
            values = {k: v.get(name) if isinstance(v, dict) else v for k, v in document.items()}
        else:
            values = {}
            for row in read_rows(path, (), [*_list_names(lookup.by), name]):
                key = id_text(_fill(lookup.by, {_spell(column): v for column, v in row.items()}))
                if values.setdefault(key, row.get(name)) != row.get(name):
                    raise row.error(name, f"{quote_value(key)} has another one above. Keep one.")
    return {id_text(key): value for key, value in values.items()}
