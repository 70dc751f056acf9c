"""Leaderboards ranked by the main score."""

import json
from dataclasses import replace

import pytest

import crosslens
from crosslens import InputError, leaderboard_add, leaderboard_build, leaderboard_check
from crosslens.benchmarks import Published, find_benchmark
from crosslens.reporting.leaderboard.protocols import compare_submission
from crosslens.reporting.leaderboard.records import Submission
from tests.support.boards import contents, edited, quiz_run, write_quiz
from tests.support.jobs import cli, read_rows, write_rows
from tests.support.server import Server

HOME = "results/leaderboard"


@pytest.fixture
def quiz(tmp_path):
    return write_quiz(tmp_path / "board")


@pytest.fixture
def board(quiz):
    leaderboard_add(quiz_run(quiz, "openai/Org/Good-7B", "AAAAAABB"), data=quiz)
    return quiz.parent


def rows_of(benchmark, board):
    leaderboard_build(benchmark, data=board, out=board / "site")
    return json.loads((board / "site/leaderboard.json").read_bytes())["rows"]


def test_runs_are_ranked_and_equal_scores_share_a_rank(quiz, board):
    leaderboard_add(quiz_run(quiz, "poor", "ABBBBBBB"), data=board, params="300M")
    leaderboard_add(quiz_run(quiz, "twin", "BBAAAAAA", frames=4), data=board)
    rows = rows_of("custom", board)
    assert [(r["rank"], r["display"], r["score"], r["params"], r["params_b"]) for r in rows] == [
        (1, "Good-7B", 0.75, "7B", 7),
        (1, "twin", 0.75, "unknown", None),
        (3, "poor", 0.125, "300M", 0.3),
    ]
    assert [row["protocol"] for row in rows] == ["A", "B", "A"]
    assert (rows[2]["scores"]["even"]["value"], rows[2]["scores"]["even"]["n"]) == (0.25, 4)


def test_a_board_needs_neither_the_questions_nor_an_existing_folder(quiz, tmp_path):
    leaderboard_add(quiz_run(quiz, "m", "AAAAAAAA"), data=tmp_path / "new")
    assert not leaderboard_check("custom", data=tmp_path / "new").questions_found
    with pytest.raises(InputError, match="`questions`"):
        leaderboard_check("custom", data=tmp_path / "new", rescore="m")
    assert leaderboard_check("custom", data=tmp_path / "new", questions=quiz, rescore="m").passed
    assert all(str(tmp_path).encode() not in text for text in contents(tmp_path / "new").values())


@pytest.mark.parametrize(
    ("replies", "options", "details", "message"),
    [
        ("AAAAAAA", {}, {}, "incomplete: 1 questions failed"),
        ("AAAAAAAA", {"limit": 4}, {}, "subset"),
        ("AAAAAAAA", {"tasks": "odd"}, {}, "subset: it has only odd"),
        ("AAAAAAAA", {}, {"slug": "Good-7B"}, "`replace`"),
        ("AAAAAAAA", {}, {"slug": "good-7b"}, "share the slug"),
        ("AAAAAAAA", {}, {"slug": "x", "display": "GOOD-7B"}, "share the display name"),
        ("AAAAAAAA", {}, {"slug": "../x"}, "may hold only"),
        ("AAAAAAAA", {}, {"display": " "}, "one line"),
        ("AAAAAAAA", {}, {"hf_url": "javascript:alert(1)"}, "starts with https"),
    ],
)
def test_add_refuses_and_changes_nothing(quiz, board, replies, options, details, message):
    before = contents(board)
    with pytest.raises(InputError, match=message):
        leaderboard_add(quiz_run(quiz, "new", replies, **options), data=board, **details)
    assert contents(board) == before


@pytest.mark.parametrize("other", [{"count": 6}, {"answer": "B"}])
def test_a_run_on_other_questions_is_refused_even_as_the_first(quiz, tmp_path, other):
    replies = "A" * other.get("count", 8)
    run = quiz_run(write_quiz(tmp_path / "other", **other), "other", replies)
    with pytest.raises(InputError, match="compared with the benchmark's files"):
        leaderboard_add(run, data=quiz)
    leaderboard_add(quiz_run(quiz, "first", "AAAAAAAA"), data=tmp_path / "apart")
    with pytest.raises(InputError, match="answered other questions"):
        leaderboard_add(run, data=tmp_path / "apart")


def test_a_model_trained_on_the_questions_is_refused(quiz):
    run = quiz_run(quiz, "adapter", "AAAAAAAA")
    with edited(run / "manifest.json") as manifest:
        manifest["trained_on"] = ["q0", "q1", "q2"]
    with pytest.raises(InputError, match="trained on 3"):
        leaderboard_add(run, data=quiz)


def test_replace_and_rotated_runs(quiz, board):
    with Server(lambda request: "north") as server:
        crosslens.run(
            "custom", data=quiz, model="openai/Good-7B", base_url=server.url, rotate=True,
            blind=True, out=board.parent / "rotated",
        )  # fmt: skip
    leaderboard_add(board.parent / "rotated", data=board, replace=True)
    (row,) = rows_of("custom", board)
    assert (row["score"], row["scores"]["overall"]["n"]) == (1, 8)
    assert row["note"] == "blind, options rotated"
    assert leaderboard_check("custom", data=board, rescore="all").passed


SUBMISSION, REGISTRY = "submissions/Good-7B.json", "models.json"


@pytest.mark.parametrize(
    ("file", "change", "message"),
    [
        (SUBMISSION, lambda d: d["scores"]["odd"].update(value=1.5, high=2), "outside the range"),
        (SUBMISSION, lambda d: d["scores"]["odd"].update(value=float("nan")), "finite"),
        (SUBMISSION, lambda d: d["scores"]["odd"].update(value=0.999), "own interval"),
        (SUBMISSION, lambda d: d["scores"].pop("overall"), "lacks the score"),
        (SUBMISSION, lambda d: d["counts"].update(answered=7, failed=1), "incomplete"),
        (SUBMISSION, lambda d: d["counts"].update(answered=7, total=7), "does not count"),
        (SUBMISSION, lambda d: d["protocol"].update(limit=8), "subset"),
        (SUBMISSION, lambda d: d["protocol"].update(trick=8), "trick"),
        (SUBMISSION, lambda d: d.update(rank=1), "rank"),
        (SUBMISSION, lambda d: d.update(format=2), "format"),
        ("replies/Good-7B.json", lambda d: d["replies"].pop("q3"), "lacks q3"),
        (REGISTRY, lambda d: d["models"].clear(), "no entry"),
        (REGISTRY, lambda d: d["models"].update(x={"display": "x", "params": "1B"}), "no results"),
        (REGISTRY, lambda d: d["models"]["Good-7B"].update(added="2026-02-30"), "added"),
        ("question_set.json", lambda d: d.update(benchmark="egocross"), "folder of its own"),
    ],
)
def test_a_bad_file_refuses_all_output(board, file, change, message):
    with edited(board / HOME / file) as document:
        change(document)
    with pytest.raises(InputError, match=message):
        leaderboard_build("custom", data=board, out=board / "site")
    assert not (board / "site").exists()


def test_drift_is_found_in_the_figures_and_the_page_but_not_in_the_date(quiz, board):
    site = board / "site"

    def drift():
        return " ".join(leaderboard_check("custom", data=board, out=site).drift)

    assert "has not been built" in drift()
    today = leaderboard_build("custom", data=board, out=site).document["generated"]
    for path in site.iterdir():
        path.write_text(
            path.read_text().replace(f'generated": "{today}', 'generated": "2020-01-01')
        )
        path.write_text(path.read_text().replace(f"on {today}", "on 2020-01-01"))
    assert not drift()
    (site / "index.html").write_text((site / "index.html").read_text().replace("75.0", "95.0"))
    assert "index.html" in drift()
    leaderboard_add(quiz_run(quiz, "new", "AAAAAAAA"), data=board)
    before = contents(board)
    assert "rows has 1 items, but the results give 2" in drift()
    assert contents(board) == before


def test_build_does_not_overwrite_another_page(board):
    (board / "index.html").write_text("<h1>My lab</h1>")
    with pytest.raises(InputError, match="would be lost"):
        leaderboard_build("custom", data=board, out=board)


def test_scoring_again_uses_only_the_judges_that_are_named(tmp_path):
    asked = {"videos": ["a.mp4"], "question": "Why?"}
    (tmp_path / "board").mkdir()
    quiz = write_rows(tmp_path / "board/questions.jsonl", [
        asked | {"id": "q0", "task": "pick", "options": ["x", "y"], "answer": "A"},
        asked | {"id": "q1", "task": "tell", "kind": "open", "answer": "It rains."},
    ])  # fmt: skip
    with Server(lambda request: '{"correct": true}') as server:
        judge = {"judge": "openai/j", "judge_base_url": server.url}
        leaderboard_add(quiz_run(quiz, "m", ["A", "Wet weather."], **judge), data=quiz)
        (row,) = leaderboard_check("custom", data=quiz, rescore="m").rescored
        assert (row.confirmed, row.unchecked, server.count) == (["pick"], ["overall", "tell"], 1)
        assert leaderboard_check("custom", data=quiz, rescore="m", **judge).passed
        server.script = lambda request: '{"correct": false}'
        (row,) = leaderboard_check("custom", data=quiz, rescore="m", **judge).rescored
    assert (row.confirmed, len(row.mismatches)) == (["pick"], 2)


@pytest.mark.parametrize(("size", "ranks"), [(8, [None, 1, 2, None]), (900, [None, None, 1, None])])
def test_published_rows_are_ranked_only_on_the_same_questions(board, monkeypatch, size, ranks):
    def row(model, scores, **more):
        return Published(model=model, scores=scores, source="A paper", questions=size, **more)

    published = [
        row("Partial", {"odd": 99}),
        row("Old", {"overall": 80}),
        row("People", {"overall": 90}, kind="human"),
    ]
    monkeypatch.setattr(type(find_benchmark("custom")), "published", lambda self: published)
    rows = rows_of("custom", board)
    assert [(row["display"], row["protocol"]) for row in rows] == [
        ("People", "A"), ("Old", "B"), ("Good-7B", "C"), ("Partial", "B"),
    ]  # fmt: skip
    assert [row["rank"] for row in rows] == ranks


@pytest.mark.parametrize(
    ("benchmark", "display", "score"),
    [("crossvid", "Gemini-2.5-Pro", 0.504), ("mmsi-video", "Gemini 3 Pro", 0.3797)],
)
def test_an_empty_folder_gives_the_published_table(tmp_path, benchmark, display, score):
    rows = rows_of(benchmark, tmp_path)
    assert (display, score) in [(row["display"], row["score"]) for row in rows]


def test_rows_of_another_split_are_left_out(tmp_path):
    testbed = [
        r for r in find_benchmark("egocross").published() if r.settings["split"] == "testbed"
    ]
    assert len(rows_of("egocross", tmp_path)) == len(testbed) > 0


def test_the_commands_and_their_exit_statuses(quiz):
    where = "custom", "--data", quiz, "--out", quiz.parent / "site"
    run = quiz_run(quiz, "m", "AAAABBBB")
    added = cli("leaderboard", "add", run, "--data", quiz, "--display", "Mine 8B", "--json")
    assert (added.returncode, json.loads(added.stdout)["slug"]) == (0, "Mine_8B")
    assert "50.0" in cli("leaderboard", "build", *where).stdout
    with edited(quiz.parent / HOME / "replies/Mine_8B.json") as document:
        document["replies"]["q0"]["text"] = "B"
    checked = cli("leaderboard", "check", *where, "--rescore", "all")
    assert checked.returncode == 1
    assert "overall is stated as 0.500000, but its replies give 0.375000" in checked.stdout


def test_names_outside_latin_script_get_rows_of_their_own(quiz, board):
    run = quiz_run(quiz, "m", "AAAABBBB")
    names = ["千问", "文心", "千文"]  # the last sounds like the first
    slugs = [leaderboard_add(run, data=board, display=name).slug for name in names]
    assert len(set(slugs)) == 3 and slugs[:2] == ["QianWen", "WenXin"]
    with pytest.raises(InputError, match="already has 千文"):
        leaderboard_add(run, data=board, display="千文")
    leaderboard_add(quiz_run(quiz, "m", "AAAAAAAA"), data=board, display="千文", replace=True)
    scores = {row["display"]: row["score"] for row in rows_of("custom", board)}
    assert [scores[name] for name in names] == [0.5, 0.5, 1]


def test_a_row_that_stored_only_what_was_asked_is_no_other_protocol(quiz, tmp_path):
    with Server(lambda request: "A") as server:
        options = {"data": quiz, "base_url": server.url, "blind": True}
        for name, more in (("old", {}), ("new", {}), ("hot", {"temperature": 1})):
            crosslens.run("custom", model=f"openai/{name}", out=tmp_path / name, **options, **more)
            leaderboard_add(tmp_path / name, data=quiz)
    with edited(quiz.parent / HOME / "submissions/old.json") as stored:
        assert stored["protocol"]["generation"] != stored["asked"]
        stored["protocol"]["generation"] = stored.pop("asked")
    letters = {row["display"]: row["protocol"] for row in rows_of("custom", quiz.parent)}
    assert letters["old"] == letters["new"] != letters["hot"]


@pytest.mark.parametrize(
    ("frames", "display", "said"),
    [
        (256, "Qwen2.5-VL-7B-Instruct", "its published row: comparable in"),
        (128, "Qwen2.5-VL-7B-Instruct", "its published row: asked differently (frames 128, not"),
        (24, "Mine", "Beside LLaVA-OV-72B: comparable in"),
        (100, "Mine", "No published row"),
    ],
)
def test_a_submission_is_set_beside_each_published_row(frames, display, said):
    benchmark = find_benchmark("crossvid")
    protocol = replace(benchmark.defaults, frames=frames)
    submission = Submission(
        benchmark="crossvid", questions="", protocol=protocol, counts={"total": 0}, scores={}
    )
    assert said in compare_submission(submission, display, benchmark, benchmark.published())


def test_a_benchmarks_own_faulty_questions_keep_no_run_off_the_board(quiz, monkeypatch):
    custom = type(find_benchmark("custom"))
    load = custom.load

    def with_fault(*given):
        first, *rest = load(*given)
        return [replace(first, fault="Its key is no option."), *rest]

    monkeypatch.setattr(custom, "load", with_fault)
    leaderboard_add(quiz_run(quiz, "m", "AAAAAAAA"), data=quiz)
    assert rows_of("custom", quiz.parent)[0]["score"] == 7 / 8
    assert leaderboard_check("custom", data=quiz, rescore="all").passed
    with pytest.raises(InputError, match="incomplete"):
        leaderboard_add(quiz_run(quiz, "short", "AAAAAAA"), data=quiz)


def test_a_long_page_is_built_again(tmp_path):
    quiz = write_quiz(tmp_path / "quiz", 700)
    write_rows(quiz, [row | {"task": f"the task of {row['id']}"} for row in read_rows(quiz)])
    crosslens.leaderboard_add(quiz_run(quiz, "m", "A" * 700), data=tmp_path / "board")

    for _ in range(2):
        crosslens.leaderboard_build("custom", data=tmp_path / "board", out=tmp_path / "site")

    assert (tmp_path / "site/index.html").stat().st_size > 2**16
