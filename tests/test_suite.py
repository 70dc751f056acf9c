import csv
from collections import Counter
from pathlib import Path
from statistics import fmean

import pytest

import crosslens
from crosslens.benchmarks import find_benchmark
from crosslens.engine import make_protocol
from crosslens.workflows.suite_files import read_suite
from tests.support.jobs import cli, looking, write_questions, write_rows
from tests.support.reports import table
from tests.support.server import Server, error

SUITE = """
frames = 4
judge = "openai/judge"
Base-URL = "{url}"

[models.looks]
model = "openai/looks"

[models.guesses]
model = "openai/guesses"
max_tokens = 7

[benchmarks.gates]
benchmark = "custom"
data = 'data\\questions.jsonl'

[benchmarks.custom]
data = "data/open.jsonl"
frames = 2
"""


def script(request):
    replies = {"judge": '{"correct": true}', "guesses": "A"}
    return replies.get(request.model) or (looking(request) if "Item" in request.text else "a van")


@pytest.fixture
def server():
    with Server(script) as server:
        yield server


@pytest.fixture
def file(tmp_path, server):
    write_questions(tmp_path / "data")
    row = {"videos": ["cam0.mp4"], "question": "What passes?", "answer": "a lorry"}
    write_rows(tmp_path / "data" / "open.jsonl", [row])
    path = tmp_path / "paper.toml"
    path.write_text(SUITE.format(url=server.url), encoding="utf-8-sig", newline="\r\n")
    return path


def test_one_model_stopping_holds_up_no_other_and_the_suite_resumes(file, server):
    server.script = lambda r: error(401, "Bad key.") if r.model == "looks" else script(r)
    first = cli("suite", file)
    assert first.returncode == 1 and "gates/looks stopped" in first.stdout

    server.script, before = script, server.count
    done = crosslens.suite(file)

    assert done.complete and done.report == file.parent / "runs/paper/report/index.html"
    assert {name: summary.scores["overall"].value for name, summary in done.summaries.items()} == {
        "gates/looks": 8 / 12, "gates/guesses": 3 / 12, "custom/looks": 1, "custom/guesses": 1,
    }  # fmt: skip
    assert server.count - before == 12 + 1 + 1
    assert done.summaries["custom/guesses"].protocol.frames == 2
    assert {r.body["max_tokens"] for r in server.requests if r.model == "guesses"} == {7}


def test_the_cap_holds_for_all_runs_together(file, server):
    prices = (
        '[price]\n"openai/looks" = "1000,0"\n"openai/guesses" = "1000,0"\n"openai/judge" = "0,0"'
    )
    file.write_text(file.read_text(encoding="utf-8-sig") + prices)

    done = crosslens.suite(file, max_cost=8)

    assert "gates/looks" in done.summaries and "--max-cost" in done.stopped["gates/guesses"]
    assert sum(r.prompt_tokens for r in server.requests if r.model != "judge") <= 8000


@pytest.mark.parametrize(
    ("old", "new", "named"),
    [
        ("frames = 2", "frame = 2", r"benchmarks\.custom.*Did you mean 'frames'"),
        ("frames = 2", 'frames = "two"', "frames"),
        ("data/open.jsonl", "data/none.jsonl", "does not exist"),
        ("data/open.jsonl", "", r"\[benchmarks.custom\], data: '' is not a file name"),
        ("[models.looks]", '[models."../up"]', "cannot name a folder"),
        ('model = "openai/looks"', "", "lacks `model`"),
        ("[models.looks]", "[models.looks2.5]", 'in quotes, as "looks2.5"'),
        ("frames = 4", "frames 4", "line 2"),
    ],
)
def test_mistakes_are_named_before_any_request(file, server, old, new, named):
    file.write_text(file.read_text(encoding="utf-8-sig").replace(old, new))
    with pytest.raises(crosslens.InputError, match=named):
        crosslens.suite(file)
    assert server.count == 0


def edit(file, old, new):
    file.write_text(file.read_text(encoding="utf-8-sig").replace(old, new))


def main_table(done):
    with (done.report.parent / "tables/models.csv").open(encoding="utf-8-sig") as table:
        return {row["Model"]: row for row in csv.DictReader(table)}


def test_the_files_judges_are_the_ones_that_count(file, server):
    crosslens.suite(file)
    server.script = lambda r: '{"correct": false}' if r.model == "strict" else script(r)
    edit(file, "openai/judge", "openai/strict")
    assert crosslens.suite(file).summaries["custom/looks"].scores["overall"].value == 0

    edit(file, "openai/strict", "openai/judge")
    before = server.count
    assert crosslens.suite(file).summaries["custom/looks"].scores["overall"].value == 1
    assert server.count == before


def test_tables_merge_key_by_key(file, server):
    edit(file, "frames = 4", "frames = 4\nextra_body = { seed = 1, top_k = 2 }")
    edit(file, "max_tokens = 7", "extra_body = { top_k = 5 }")
    crosslens.suite(file)
    sent = {(r.model, r.body["seed"], r.body["top_k"]) for r in server.requests if r.images}
    assert sent == {("looks", 1, 2), ("guesses", 1, 5)}


def test_the_report_has_a_row_and_a_column_for_each_table(file, tmp_path):
    edit(file, 'model = "openai/guesses"', 'model = "openai/looks"')
    edit(file, "data/open.jsonl", "data/questions.jsonl")
    table = main_table(crosslens.suite(file))
    assert list(table) == ["looks", "guesses", "Chance"]
    assert table["guesses"]["gates (overall)"] == table["looks"]["data (overall)"] == "66.67"

    again = crosslens.report(tmp_path / "runs/paper", out=tmp_path / "again")
    assert "gates (overall)" in (again.index.parent / "tables/models.md").read_text()


def test_a_changed_setting_is_refused_before_any_request(file, server):
    crosslens.suite(file)
    before = server.count
    edit(file, "frames = 2", "frames = 1")
    edit(file, "[models.guesses]", "[models.new]\nmodel = 'openai/guesses'\n[models.guesses]")
    with pytest.raises(crosslens.InputError, match=r"custom/looks.*frames was 2.*Rename its table"):
        crosslens.suite(file)
    assert server.count == before


def test_a_run_that_stopped_midway_stays_in_the_report(file, server):
    edit(file, "frames = 4", "frames = 4\nconcurrency = 1")
    server.script = lambda r: error(401, "Bad key.") if r.number == 5 else script(r)
    done = crosslens.suite(file)
    assert list(done.stopped) == ["gates/looks"]
    assert main_table(done)["looks"]["gates (overall) note"] == "incomplete"


def test_a_suite_can_be_checked(file, server):
    (file.parent / "data/cam3.mp4").unlink()
    done = cli("suite", file, "--check")
    assert done.returncode == 2 and done.stdout.count("cam3.mp4") == 1 and server.count == 0
    assert done.stdout.count(" NO ") == 2 and "in all" in done.stdout.partition("All runs")[2]


SWEEP = """
base_url = "{url}"
frames = 20

[models.looks]
model = "openai/looks"

[benchmarks.custom]
data = "data/questions.jsonl"

[sweep]
"""


def sweep(file, server, lines):
    file.write_text(SWEEP.format(url=server.url) + lines)
    return file


def test_a_sweep_runs_every_combination_and_grows_without_asking_again(file, server):
    lines = 'Frames = [2, 4]\nseed = [1, 2]\nextra_body.top_k = [5]\nmethod = ["default"]'
    done = cli("suite", sweep(file, server, lines))
    assert Counter((len(r.images), r.body["top_k"]) for r in server.requests) == {
        (2, 5): 24,
        (4, 5): 24,
    }
    tables = file.parent / "runs/paper/report/tables"
    assert done.returncode == 0 and str(tables / "models.tex") in done.stdout
    assert r"looks (frames 4)" in (tables / "models.tex").read_text()

    edit(file, "[2, 4]", "[6, 4, 2]")
    grown = crosslens.suite(file)
    assert server.count == 48 + 24
    assert "custom/looks,extra_body.top_k=5,frames=6,method=default,seed=2" in grown.summaries
    rows = main_table(grown)
    assert [(name, row["Frames"], row["Model note"]) for name, row in rows.items()][:3] == [
        (f"looks (frames {n})", str(n), "mean of 2 seeds") for n in (6, 4, 2)
    ]
    curve = table(grown.report.parent, "against-tokens-a-question")
    sent = fmean(r.prompt_tokens for r in server.requests if len(r.images) == 6)
    sent += server.probe_tokens / (4 * 12)  # the runs of two frames need no probe
    assert float(curve["looks (frames 6)"]["tokens a question"]) == pytest.approx(sent, rel=0.02)
    assert len(crosslens.dataframe(file.parent / "runs/paper")) == 6 * 12


@pytest.mark.parametrize(
    ("lines", "named"),
    [
        ("Max-Side = [360, -1]", r"\[sweep\]: `Max-Side` must be at least 0"),
        ("frame = [2]", "Did you mean 'frames'"),
        ("frames = []", "`frames` lists no values"),
        ("frames = [2, 2]", "frames=2 twice"),
        ('frames = [2, "many"]', r"\[sweep\], frames"),
        ('model = ["openai/a"]', r"\[models.NAME\]"),
        ('scorer = ["x"]', "scorer=x: `scorer` is for `sampler` aks"),
        (f"frames = {list(range(1, 41))}\nseed = {list(range(40))}", "over 1,000 runs"),
        ("[benchmarks.b]\ndata = 'x'\nframes = [2, 4]", r"list them under \[sweep\]"),
    ],
)
def test_mistakes_in_a_sweep_name_the_key_as_it_was_written(file, server, lines, named):
    with pytest.raises(crosslens.InputError, match=named) as raised:
        crosslens.suite(sweep(file, server, lines))
    assert "--" not in str(raised.value) and server.count == 0


@pytest.mark.parametrize(("name", "runs"), [("mmsi-frames", 6), ("crossview-stitched", 6)])
def test_the_examples_describe_runs_that_the_benchmarks_take(name, runs):
    pairings = read_suite(Path(__file__).parents[1] / f"examples/{name}.toml").pairings
    protocols = {
        repr((p.data, make_protocol(find_benchmark(p.benchmark), p.options))) for p in pairings
    }
    assert len(protocols) == runs
