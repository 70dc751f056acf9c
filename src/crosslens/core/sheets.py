"""Workbooks and Parquet files, whose typed cells become what a text file would hold."""

import re
import warnings
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from pathlib import Path
from typing import Any
from zipfile import BadZipFile, ZipFile

from crosslens.core.errors import InputError

MAX_CELLS = 20_000_000

Sheet = list[list[str]]


def read_workbook(path: Path, max_bytes: int) -> dict[str, Sheet]:
    """Return each visible sheet's cells as the spreadsheet shows them, by the sheet's name."""
    book = _open_workbook(path, max_bytes, results=False)
    results = None
    sheets = {}
    for sheet in book.worksheets:
        if sheet.sheet_state != "visible":
            continue
        if sheet.max_row * sheet.max_column > MAX_CELLS:
            raise InputError(
                f"{path}, sheet {sheet.title!r} spans over {MAX_CELLS:,} cells. Delete its unused "
                "rows and columns, or save it as CSV UTF-8."
            )
        rows: Sheet = []
        for cells in sheet.iter_rows():
            rows.append([])
            for cell in cells:
                if cell.data_type == "f":
                    results = results or _open_workbook(path, max_bytes, results=True)
                    cell = results[sheet.title][cell.coordinate]
                    if cell.value is None and cell.data_type == "n":
                        raise InputError(
                            f"{path}, cell {cell.coordinate} holds a formula with no result. Open "
                            "the workbook in a spreadsheet and save it."
                        )
                rows[-1].append(_show_cell(cell.value, cell.number_format))
        for merged in sheet.merged_cells.ranges:  # such a cell holds for every row that it spans
            for row in rows[merged.min_row : merged.max_row]:
                row[merged.min_col - 1] = rows[merged.min_row - 1][merged.min_col - 1]
        sheets[sheet.title] = rows
    return sheets


def read_parquet(path: Path, max_bytes: int) -> list[dict[str, Any]]:
    """Return a Parquet file's records as JSON would hold them."""
    from pyarrow import ArrowException, parquet

    try:
        with parquet.ParquetFile(path) as file:
            groups = map(file.metadata.row_group, range(file.num_row_groups))
            cells = file.metadata.num_rows * file.metadata.num_columns
            if cells > MAX_CELLS or sum(group.total_byte_size for group in groups) > max_bytes:
                raise InputError(
                    f"{path} is over the limit of {MAX_CELLS:,} cells or {max_bytes >> 30} GiB. "
                    "Split it."
                )
            records = file.read().to_pylist()
    except (ArrowException, OSError) as error:
        raise InputError(f"{path} is not a whole Parquet file: {error}") from error
    # pandas stores an index that is not 0, 1, 2, ... as a column.
    return [
        {name: _to_json(value) for name, value in record.items() if name != "__index_level_0__"}
        for record in records
    ]


def _open_workbook(path: Path, max_bytes: int, results: bool) -> Any:
    from openpyxl import load_workbook

    try:
        with path.open("rb") as file, warnings.catch_warnings(action="ignore"):
            if sum(member.file_size for member in ZipFile(file).infolist()) > max_bytes:
                raise InputError(f"{path} unpacks to over {max_bytes >> 30} GiB. Split it.")
            return load_workbook(file, data_only=results, keep_links=False)
    except (BadZipFile, KeyError, OSError, SyntaxError, TypeError, ValueError) as error:
        raise InputError(
            f"{path} cannot be read as a workbook ({error}). Save it again, with no password."
        ) from error


def _show_cell(value: object, number_format: str) -> str:
    shown = re.sub(r'"[^"]*"|\[[^\]hms]*\]', "", number_format.lower())
    match value:
        case None:
            return ""
        case bool():
            return str(value).upper()
        case int() | float() if "%" in shown:
            return f"{100 * value:.13g}%"
        case int() if re.fullmatch("0+", shown):
            return f"{value:0{len(shown)}}"
        case int() | float():
            return f"{value:.15g}"  # the digits that a spreadsheet keeps
        case time() | timedelta():
            minutes, seconds = divmod(_count_seconds(value), 60)
            if "s" not in shown and not seconds:  # 1:05 was typed, and is shown
                return f"{minutes // 60:.0f}:{minutes % 60:02.0f}"
            return _show_clock(value, with_hours="h" in shown)
    return str(_to_json(value)).strip()


def _to_json(value: Any) -> Any:
    match value:
        case list() | tuple():
            return [_to_json(item) for item in value]
        case dict():
            return {name: _to_json(item) for name, item in value.items()}
        case time() | timedelta():
            return _show_clock(value, with_hours=True)
        case datetime() if value.time() == time():
            return value.date().isoformat()
        case date() | Decimal():
            return str(value)
    return value


def _count_seconds(value: time | timedelta) -> float:
    if isinstance(value, time):
        return value.hour * 3600 + value.minute * 60 + value.second + value.microsecond / 1e6
    return value.total_seconds()


def _show_clock(value: time | timedelta, with_hours: bool) -> str:
    total = round(_count_seconds(value), 3)
    minutes, seconds = divmod(abs(total), 60)
    front = f"{minutes // 60:.0f}:{minutes % 60:02.0f}" if with_hours else f"{minutes:.0f}"
    return "-" * (total < 0) + f"{front}:{seconds:06.3f}".rstrip("0").removesuffix(".")
