"""A user's own `benchmark.toml`, through every command."""

import json
import shutil

import pytest

import crosslens
from crosslens.benchmarks import find_benchmark
from crosslens.core import InputError, Span
from crosslens.datasets import fetch
from tests.support.videos import write_video

DECLARATION = """
title = "Yard QA"
[questions]
files = "rows/*.json"
id = "{file}-{n}"
question = "q"
options = ["first", "second"]
answer = "key"
answer_is = "position from 1"
task = "file"
videos = "{place}/{scene}.mp4"
tags = "place"
[protocol]
frames = 2
[scores]
main = "mean"
means = { mean = "tasks" }
by = "place"
rule = "first character"
[published]
source = "a paper"
rows = [{ model = "Old", scores = { mean = 30 } }]
"""
ROW = {"q": "Who?", "first": "Ann", "second": "Bo", "key": 2, "place": "yard", "scene": "a"}


def declare(folder, text, **files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(content if isinstance(content, str) else json.dumps(content))
    (folder / "benchmark.toml").write_text(text)
    return folder / "benchmark.toml"


def load(folder, fields, **files):
    benchmark = find_benchmark(declare(folder, f"[questions]\n{fields}", **files))
    return benchmark.load(folder, benchmark.defaults)


@pytest.fixture
def yard(tmp_path):
    folder = tmp_path / "data"
    (folder / "yard").mkdir(parents=True)
    write_video(folder / "yard/a.mp4", 10)
    files = {
        "rows/easy.json": [ROW | {"n": n, "q": f"Who, {n}?"} for n in range(3)],
        "rows/hard.json": [ROW | {"n": 0, "key": 1}],
    }
    declare(folder, DECLARATION, **files)
    return folder


def test_a_run_outlives_its_declaration(yard, tmp_path):
    shown = []

    def model(request):
        shown.append(len(request.images))
        return "I pick B."

    file, run = yard / "benchmark.toml", tmp_path / "run"
    summary = crosslens.run(file, data=yard, model=model, out=run)
    scores = {name: (score.value, score.authors_rule) for name, score in summary.scores.items()}
    assert scores == {
        "easy": (1, 0), "hard": (0, 0), "yard": (0.75, 0), "mean": (0.5, 0), "overall": (0.75, 0),
    }  # fmt: skip
    assert (summary.benchmark, shown) == ("yard-qa", [2] * 4)
    assert crosslens.audit(str(file), data=yard).benchmark == "yard-qa"

    file.unlink()
    assert crosslens.score(run, data=yard).scores == summary.scores
    shutil.rmtree(yard)
    shutil.copytree(run, tmp_path / "again")
    crosslens.compare(run, tmp_path / "again")
    assert "Yard QA" in crosslens.report([run], out=tmp_path / "report").index.read_text()
    board = tmp_path / "board"
    board.mkdir()
    crosslens.leaderboard_add(run, data=board, display="Mine")
    built = crosslens.leaderboard_build("yard-qa", data=board, out=tmp_path / "site")
    assert {row.display for row in built.rows} == {"Mine", "Old"}


@pytest.mark.parametrize(
    "change", ["[prompt]\ninstruction.choice = 'Pick.'\n[scores]", "frames_per = 'video'\n[scores]"]
)
def test_a_changed_declaration_is_another_protocol(yard, tmp_path, change):
    options = {"data": yard, "model": lambda request: "B", "out": tmp_path / "run", "revision": "1"}
    crosslens.run(yard / "benchmark.toml", **options)
    declare(yard, DECLARATION.replace("[scores]", change))
    with pytest.raises(InputError, match="holds another run: prompts"):
        crosslens.run(yard / "benchmark.toml", **options)


def test_a_folders_declaration_sets_the_defaults_of_custom(tmp_path):
    write_video(tmp_path / "a.mp4", 10)
    text = "[protocol]\nframes = 3\n[prompt]\nblind = 'Cameras: {names}. '\n"
    text += "[questions]\nanswer_is = 'position from 0'\ntags = 'timestamp'"
    table = "video,question,a0,a1,a2,answer,timestamp\na.mp4,Who?,x,y,z,1,0:42"
    declare(tmp_path, text, **{"q.csv": table})
    seen = []

    def model(request):
        seen.append((len(request.images), request.text.startswith("Cameras: Video 1. Who?")))
        return "B"

    for name, options in {"a": {}, "b": {"frames": 5}, "c": {"blind": True}}.items():
        out = tmp_path / name
        summary = crosslens.run("custom", data=tmp_path / "q.csv", model=model, out=out, **options)
        assert (summary.benchmark, summary.scores["overall"].value) == ("custom", 1)
    assert seen == [(3, False), (5, False), (0, True)]


@pytest.mark.parametrize(
    ("fields", "files"),
    [
        (
            "files = 'q.json'\nnesting = 'clip'\nvideos = '{clip}.mp4'",
            {"q.json": {"a": [{"question": "Who?\nA. Ann\nB. Bo", "answer": "B. Bo"}]}},
        ),
        (
            "files = 'q.json'\nnesting = ['clip', 'qa[]']\nvideos = '{clip}.mp4'",
            {"q.json": {"a": {"qa": [{"question": "Who?", "choices": "Ann|Bo", "gt": "b"}]}}},
        ),
        (
            "files = 'q.jsonl'\nnesting = 'qa[]'",
            {"q.jsonl": {"video": "a.mp4",
                         "qa": [{"question": "Who?", "A": "Ann", "B": "Bo", "key": "B"}]}},
        ),
        (
            "files = 'q.txt'\nline = '{video} {answer}##{question}##{options}'",
            {"q.txt": "a.mp4  B##Who?##Ann|Bo\n\n"},
        ),
        (
            "files = 'q.csv'\nanswer = 'right'\nanswer_is = 'position from 0'\n"
            "lookups.right = { by = 'uid', file = 'keys.json' }",
            {"q.csv": "uid,video,question,options\n7,a.mp4,Who?,Ann|Bo", "keys.json": {"7": 1}},
        ),
        (
            "files = 'q.csv'\nlookups.answer = { by = 'uid', file = 'keys.csv' }",
            {"q.csv": "UID,video,question,options\n7,a.mp4,Who?,Ann|Bo",
             "keys.csv": "uid;Answer\n7;b"},
        ),
    ],
)  # fmt: skip
def test_forms_of_files(tmp_path, fields, files):
    [question] = load(tmp_path, fields, **files)
    assert (question.text, question.options, question.answer) == ("Who?", ("Ann", "Bo"), "B")
    assert question.views[0].video.path == str(tmp_path / "a.mp4")


def test_spans_lists_of_videos_and_splits(tmp_path):
    row = {"question": "Far?", "clips": ["a", "b"], "t0": 1, "t1": "0:02", "answer": "2.5"}
    text = """[questions]
        split = "val"
        files = "val.json"
        videos = "{clips}.mp4"
        folders = ["old", "new"]
        start = "t0"
        end = "t1"
        kind = ["choice", "number"]
        [[layouts]]
        split = "train"
        files = "train.json"
    """
    file = declare(tmp_path, text, **{"val.json": [row], "train.json": [row] * 2, "new/b.mp4": ""})
    benchmark = find_benchmark(file)
    [question] = benchmark.load(tmp_path, benchmark.defaults)
    assert (question.kind, question.answer, question.tags) == ("number", 2.5, {"split": "val"})
    assert [(view.video.path, view.spans) for view in question.views] == [
        (str(tmp_path / name), (Span(1, 2),)) for name in ("old/a.mp4", "new/b.mp4")
    ]
    assert crosslens.check(file, data=tmp_path, settings=benchmark.card.training).questions == 2


@pytest.mark.parametrize("bad", [{"key": 3}, {"scene": "../../a"}, {"place": "/etc"}, {"q": None}])
def test_a_faulty_row_fails_alone(yard, tmp_path, bad):
    (yard / "rows/hard.json").write_text(json.dumps([ROW | {"n": 0}, ROW | {"n": 1} | bad]))
    file = yard / "benchmark.toml"
    summary = crosslens.run(file, data=yard, model=lambda request: "B", out=tmp_path / "run")
    assert (summary.counts["total"], summary.counts["failed"]) == (5, 1)
    assert summary.scores["hard"].value == 0.5
    assert next(iter(summary.problems)).startswith("rows/hard.json, item 2")


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"rows/*.json"', '"../*.json"', "leads out of the data folder"),
        ('"{place}/', '"/{place}/', "leads out of the data folder"),
        ('"{place}/', '"~/{place}/', "leads out of the data folder"),
        ('tags = "place"', 'lookups.x = { by = "n", file = "/x.json" }', "leads out of the data"),
        ("{scene}", "{scene.__class__}", "Unknown field"),
        ('question = "q"', 'question = "text"', "Unknown field 'text'"),
        ("answer_is", "anwser_is", "anwser_is': There is no such field"),
        ("position from 1", "position from 0", "an option's position from 0"),
        ('by = "place"', 'by = "plaec"', "Did you mean 'place'"),
        ('main = "mean"', 'main = "maen"', "Did you mean 'mean'"),
        ('mean = "tasks"', 'mean = ["easy", "hrad"]', "Did you mean 'hard'"),
        ("first character", "eval", "Unknown rule"),
        ("frames = 2", "frames = 0", "frames"),
        ("[protocol]", "[prompt]\nrequets = ''\n[protocol]", "Did you mean 'request'"),
        ("scores = { mean", "score = { mean", r"\[published\]"),
    ],
)
def test_slips_in_a_declaration_are_named(yard, old, new, message):
    declare(yard, DECLARATION.replace(old, new))
    with pytest.raises(InputError, match=message):
        crosslens.audit(yard / "benchmark.toml", data=yard)


def test_a_declaration_never_passes_for_an_installed_benchmark(tmp_path):
    assert find_benchmark(declare(tmp_path, 'title = "MVBench"')).name == "own-mvbench"
    assert find_benchmark(declare(tmp_path, 'name = "custom"')).name == "own-custom"
    with pytest.raises(InputError, match="nothing to fetch"):
        fetch(str(tmp_path / "benchmark.toml"), data=tmp_path)
