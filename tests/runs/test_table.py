"""Runs as a table, and a summary as a flat dictionary."""

import csv
import re
import subprocess
import sys

import pytest

import crosslens
from tests.support.jobs import cli, id_in, looking, write_questions
from tests.support.reports import asked, imported
from tests.support.server import error


@pytest.fixture
def runs(tmp_path):
    def script(request):
        return error(400, "No.") if id_in(request) == "q1" else looking(request)

    data, home = write_questions(tmp_path / "data", 4, 2, task="a/b (c)"), tmp_path / "runs"
    asked(data, home / "paid", script, frames=2, price={"openai/m": "1000,2000"})
    imported(data, home / "free", dict.fromkeys(["q0", "q1", "q2", "q3"], "A"))
    return home


def test_each_questions_cost_adds_up_to_the_runs(runs):
    table, usage = crosslens.dataframe(runs), crosslens.score(runs / "paid").usage
    paid, free = (table[table.run == name].set_index("id") for name in ("paid", "free"))
    assert paid.input_tokens.sum() == usage.input_tokens > 0
    assert paid.dollars.sum() == pytest.approx(usage.dollars) and (paid.seconds > 0).all()
    assert paid.dollars["q0"] == pytest.approx(
        (paid.input_tokens["q0"] + 2 * paid.output_tokens["q0"]) / 1000
    )
    assert list(paid.value.fillna(-1)) == [0, -1, 1, 0] and set(paid["setting:frames"]) == {2}
    assert free.value.mean() == 0.5 and free[["seconds", "dollars"]].isna().all(axis=None)


def test_export_takes_many_runs_but_the_authors_files_only_one(runs, tmp_path):
    to = tmp_path / "all.csv"
    for _ in range(2):
        assert not cli("export", runs / "paid", runs / "free", "--format", "csv", "--to", to).stderr
    with to.open(encoding="utf-8-sig") as file:
        rows = list(csv.DictReader(file))
    assert [row["run"] for row in rows] == ["paid"] * 4 + ["free"] * 4
    assert float(rows[0]["dollars"]) > 0 and rows[4]["dollars"] == ""
    with pytest.raises(crosslens.InputError, match="one run"):
        crosslens.export(runs, format="authors", to=tmp_path / "theirs")


def test_a_flat_summary_holds_only_numbers_under_names_that_trackers_take(runs):
    flat = crosslens.score(runs / "free").flatten("eval/")
    assert flat["eval/value/overall"] == flat["eval/value/a.b_c"] == 0.5
    assert (flat["eval/complete"], flat["eval/counts/total"]) == (1, 4)
    assert all(type(value) is float and re.fullmatch(r"[\w./-]+", k) for k, value in flat.items())


def test_only_a_dataframe_loads_pandas(runs):
    code = "import crosslens, sys; crosslens.score(sys.argv[1]); assert 'pandas' not in sys.modules"
    subprocess.run([sys.executable, "-c", code, runs / "paid"], check=True)
