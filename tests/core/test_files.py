import csv
import io
import json
import random
from datetime import datetime, time, timedelta
from pathlib import Path

import openpyxl
import pyarrow
import pyarrow.parquet
import pytest
from pydantic import BaseModel

from crosslens.core import InputError, files
from crosslens.core.errors import BadRows
from crosslens.core.files import each_row, parse_as, read_json, read_rows, write_csv
from crosslens.core.values import parse_seconds, resolve_path

COLUMNS = ["name", "start_time"]
ROWS = [{"name": "Tür, 门", "start_time": "1"}, {"name": "b", "start_time": "2"}]


def saved(folder, name, content):
    path = folder / name
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.csv", 'name,start_time\n"Tür, 门",1\nb,2'),
        ("a.csv", '\ufeffname,start_time\r\n"Tür, 门",1\r\nb,2\r\n'),
        ("a.CSV", "sep=;\nNAME;Start Time\nTür, 门;1\n;\n\nb;2\n"),
        ("a.csv", 'Events, day 1\n\n name , start-time ,,\n"Tür, 门", 1,,\n b , 2\n'),
        ("a.csv", ',name,start_time\n0,"Tür, 门",1\n,name,start_time\n1,b,2\n'),
        ("a.tsv", "name\tstart_time\rTür, 门\t1\rb\t2\r"),
        ("a.txt", "name\tstart_time\r\nTür, 门\t1\r\nb\t2\r\n".encode("utf-16")),
        ("a.jsonl", "\ufeff" + "\r\n\r\n".join(map(json.dumps, ROWS))),
        ("a.json", "\n".join(map(json.dumps, ROWS)).replace("name", "Name")),
        ("a.jsonl", json.dumps(ROWS, indent=1)),
        ("a.json", json.dumps({"version": 1, "events": ROWS}, indent=1)),
    ],
)
def test_files_as_people_save_them(tmp_path, name, content):
    assert read_rows(saved(tmp_path, name, content), COLUMNS) == ROWS


def test_any_table_that_the_csv_module_writes_reads_back(tmp_path):
    rng = random.Random(0)
    for _ in range(200):
        cells = ["x" + "".join(rng.choices(',;\t|"\n é\u2028', k=4)) + "x" for _ in range(6)]
        rows = list(zip(cells[::2], cells[1::2], strict=True))
        table = io.StringIO()
        csv.writer(table, delimiter=rng.choice(",;\t")).writerows([COLUMNS, *rows])
        read = read_rows(saved(tmp_path, "a.csv", table.getvalue()), COLUMNS)
        assert [tuple(row.values()) for row in read] == rows


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", "name\nTür".encode("cp1252"), "not UTF-8.*Save"),
        ("a.csv", "name\nb".encode("utf-16-le"), "not UTF-8.*Save"),
        ("a.csv", "title,start_time\na,1", "no column named name.*'title'"),
        ("a.csv", "name,Name\na,b", "two columns named name"),
        ("a.csv", "name,start_time\n\na,1,5", "row 3: '5' is in a column with no name"),
        ("a.csv", 'name,start_time\na,1\n"b,2\nc,3', "row 3 is not valid CSV"),
        ("a.csv", "x" * 200_000, "row 1 is not valid CSV"),
        ("a.xlsx", "name\nb", "cannot be read as a workbook"),
        ("a.parquet", "PAR1", "not a whole Parquet file"),
        ("a.ods", b"PK\3\4\0", "Save it as .xlsx"),
        ("a.jsonl", '{"name": 1}\n\n{"name": }', "line 3 is not valid JSON"),
        ("a.jsonl", '{"name": 1, "Name": 2}', "one field twice"),
        ("a.json", '[{"name": 1}, 2]', "item 2 must be an object"),
        ("a.json", "[" * 100_000, "nested over 200"),
    ],
    ids=lambda value: repr(value[:20]),
)
def test_bad_files_name_the_place(tmp_path, name, content, message):
    with pytest.raises(InputError, match=f"{name}.*{message}"):
        read_rows(saved(tmp_path, name, content), COLUMNS, required=["name"])


def workbook(folder, **sheets):
    book = openpyxl.Workbook()
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(folder / "a.xlsx")
    return book


def test_a_workbooks_table_is_found_among_its_sheets(tmp_path):
    table = [
        ["Day 1"],
        [],
        [None, "Name", "Start time"],
        [None, "Tür, 门", 1],
        [],
        [None, "b", 2.0],
    ]
    workbook(tmp_path, Notes=[["Ask Ann"]], Events=table)
    rows = read_rows(tmp_path / "a.xlsx", COLUMNS, ["name"])
    assert rows == ROWS and rows[1].where.endswith("a.xlsx, row 6")
    workbook(tmp_path, Monday=table, Tuesday=table)
    with pytest.raises(InputError, match="several sheets: Monday, Tuesday"):
        read_rows(tmp_path / "a.xlsx", COLUMNS, ["name"])


@pytest.mark.parametrize(
    ("value", "number_format", "text"),
    [
        (time(1, 5), "h:mm", "1:05"),
        (time(0, 1, 5), "h:mm:ss", "0:01:05"),
        (time(0, 1, 5, 500_000), "mm:ss.0", "1:05.5"),
        (time(0, 1, 0), "mm:ss", "1:00"),
        (timedelta(hours=25, minutes=10), "[h]:mm:ss", "25:10:00"),
        (datetime(2003, 2, 1), "d-m-yy", "2003-02-01"),
        (datetime(2003, 2, 1, 14, 5), "d-m-yy h:mm", "2003-02-01 14:05:00"),
        (0.1 + 0.2, "General", "0.3"),
        (0.07, "0%", "7%"),
        (7, "000", "007"),
        (4010069381, "General", "4010069381"),
        (False, "General", "FALSE"),
    ],
)
def test_typed_cells_read_as_they_were_typed(tmp_path, value, number_format, text):
    book = workbook(tmp_path, A=[["name"], [value]])
    book["A"]["A2"].number_format = number_format
    book.save(tmp_path / "a.xlsx")
    assert read_rows(tmp_path / "a.xlsx", COLUMNS) == [{"name": text}]


def test_merged_cells_hold_for_their_rows_and_formulas_need_a_result(tmp_path):
    book = workbook(tmp_path, A=[COLUMNS, ["a", 1], [None, 2]])
    book["A"].merge_cells("A2:A3")
    book.save(tmp_path / "a.xlsx")
    assert [row["name"] for row in read_rows(tmp_path / "a.xlsx", COLUMNS)] == ["a", "a"]
    workbook(tmp_path, A=[COLUMNS, ["a", "=1+1"]])
    with pytest.raises(InputError, match="B2 holds a formula with no result"):
        read_rows(tmp_path / "a.xlsx", COLUMNS)


def test_parquet_gives_what_json_gives(tmp_path):
    record = {"Name": ["a", "b"], "start_time": timedelta(seconds=65), "note": None}
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist([record]), tmp_path / "a.parquet")
    assert read_rows(tmp_path / "a.parquet", COLUMNS) == [
        {"name": ["a", "b"], "start_time": "0:01:05", "note": None}
    ]


def test_missing_and_oversized_files(tmp_path, monkeypatch):
    with pytest.raises(InputError, match=r"Cannot read .*gone\.json"):
        read_json(tmp_path / "gone.json")
    monkeypatch.setattr(files, "MAX_FILE_BYTES", 3)
    with pytest.raises(InputError, match="over the limit"):
        read_json(saved(tmp_path, "a.json", "[10]"))


def test_every_bad_row_is_reported_and_the_good_ones_kept(tmp_path):
    rows = read_rows(saved(tmp_path, "a.csv", "name;start_time\na;soon\nb;1,250\nc;"), COLUMNS)
    with pytest.raises(BadRows, match=r"(?s)row 2, field 'start_time'.*row 4.*missing") as caught:
        each_row(rows, lambda row: row.seconds("start_time"))
    assert caught.value.good == [1.25]


def test_parsed_names_the_field():
    class Event(BaseModel):
        times: list[float]

    assert parse_as(Event, {"times": ["1.5"]}, "a.json").times == [1.5]
    with pytest.raises(InputError, match=r"a\.json, field 'times\[1\]'.*but it is 'x'"):
        parse_as(Event, {"times": [1, "x"]}, "a.json")


@pytest.mark.parametrize(
    "text",
    [65.5, "65.5", "65,5", " 65.5 s", "1:05.5", "01:05,5", "0:01:05.5", "６５．５秒", "6.55e1"],
)
def test_times(text):
    assert parse_seconds(text) == 65.5


@pytest.mark.parametrize(
    "text", ["1,250", "1:75", "1:5", "1:05 PM", "nan", "1e999", "", True, None]
)
def test_doubtful_times_are_refused(text):
    with pytest.raises(InputError):
        parse_seconds(text)


def test_paths():
    base = Path("/data/set")
    assert resolve_path(base, ' "clips\\день 1\\a b.mp4" ') == base / "clips/день 1/a b.mp4"
    assert resolve_path(base, "/other/a.mp4") == Path("/other/a.mp4")
    assert resolve_path(base, "concat:a.mp4") == base / "concat:a.mp4"
    for text in [
        "https://example.invalid/a.mp4",
        "RTSP://example.invalid",
        "\\\\host\\a",
        "a\0",
        " ",
    ]:
        with pytest.raises(InputError):
            resolve_path(base, text)


def test_written_text_never_becomes_a_formula(tmp_path):
    write_csv(tmp_path / "a.csv", ["=a", "b", "c"], [["\t@SUM(1)", -1.5, "门, -1"]])
    with (tmp_path / "a.csv").open(encoding="utf-8-sig", newline="") as file:
        assert list(csv.reader(file)) == [["'=a", "b", "c"], ["'\t@SUM(1)", "-1.5", "门, -1"]]
