import csv
import io
import json
import random
from pathlib import Path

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
        ("a.csv", "name\nb".encode("utf-16"), "not UTF-8.*Save"),
        ("a.csv", "title,start_time\na,1", "no column named name.*'title'"),
        ("a.csv", "name,Name\na,b", "two columns named name"),
        ("a.csv", "name,start_time\n\na,1,5", "row 3: '5' is in a column with no name"),
        ("a.csv", 'name,start_time\na,1\n"b,2\nc,3', "row 3 is not valid CSV"),
        ("a.csv", "x" * 200_000, "row 1 is not valid CSV"),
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
    "time",
    [65.5, "65.5", "65,5", " 65.5 s", "1:05.5", "01:05,5", "0:01:05.5", "６５．５秒", "6.55e1"],
)
def test_times(time):
    assert parse_seconds(time) == 65.5


@pytest.mark.parametrize(
    "time", ["1,250", "1:75", "1:5", "1:05 PM", "nan", "1e999", "", True, None]
)
def test_doubtful_times_are_refused(time):
    with pytest.raises(InputError):
        parse_seconds(time)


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
