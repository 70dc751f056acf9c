import json
import zipfile
from collections import Counter

import pytest

import crosslens
from crosslens import InputError
from crosslens.benchmarks.egocross import EgoCross
from tests.support.image_lists import egocross_key, egocross_row, write_egocross
from tests.support.jobs import load_job, write_json
from tests.support.server import Server, error
from tests.support.videos import read_number

OPEN = {"form": "open"}


def run(folder, script=lambda request: '{"prediction": "B"}', **options):
    with Server(script) as server:
        options |= {"model": "openai/m", "base_url": server.url, "concurrency": 1}
        summary = crosslens.run("egocross", data=folder / "data", out=folder / "run", **options)
    return summary, server.requests


def imported(folder, replies, keys=None, **options):
    """A run of raw replies, whose keys are option B unless `keys` gives their texts."""
    rows = [egocross_row(id) for id in range(len(replies))]
    texts = keys or ["2"] * len(rows)
    answers = [egocross_key(row, answer_text=key) for row, key in zip(rows, texts, strict=True)]
    data = write_egocross(folder / "data", rows, answers, None)
    file = write_json(folder / "r.json", [{"id": id, "reply": r} for id, r in enumerate(replies)])
    return crosslens.import_replies(
        "egocross", data=data, replies=file, out=folder / "run", **options
    )


def judged(folder, script):
    with Server(script) as server:
        summary = crosslens.score(folder / "run", judge="openai/j", judge_base_url=server.url)
    return summary, server.requests


def said(prediction):
    return json.dumps({"prediction": prediction, "reason": "I saw it."})


def test_the_real_testbed_loads(shared):
    job = load_job("egocross", shared / "egocross", {})
    questions = job.questions
    sizes = {m.name: len(m.parts[0]) for m in job.benchmark.metrics(questions)}
    assert len(sizes) == 4 + 4 + 15 + 1
    assert sizes.items() >= {
        "overall": 957, "surgery": 283, "industry": 245, "xsports": 246, "animal": 183,
        "counting": 114, "identification": 398, "localization": 284, "prediction": 161,
    }.items()  # fmt: skip
    assert sum(len(q.views[0].video.images) for q in questions) == 10_748
    assert Counter(q.views[0].video.fps for q in questions) == {0.5: 935, 1.0: 22}
    assert [q.id for q in questions if "flaw" in q.tags] == ["737", "835", "935"]
    assert {(q.answer, q.tags["split"]) for q in questions} == {(None, "test")}
    assert {name for row in EgoCross().published() for name in row.scores} <= sizes.keys()
    support = load_job("egocross", shared / "egocross", {"settings": {"split": "support"}})
    assert Counter(q.answer for q in support.questions) == {"A": 19, "B": 20, "C": 18, "D": 23}
    assert {q.tags["split"] for q in support.questions} == {"train"}
    assert not {q.group for q in questions} & {q.group for q in support.questions}


def test_the_recorded_support_run_scores_69_of_80(shared, tmp_path):
    summary = crosslens.import_replies(
        "egocross",
        data=shared / "egocross/EgoCross_support_set",
        replies=shared / "egocross/outputs/support_qwen3vl4b_grpo.json",
        out=tmp_path,
    )
    right = {name: round(score.value * score.n) for name, score in summary.scores.items()}
    assert right == {"surgery": 19, "industry": 18, "xsports": 16, "animal": 16, "overall": 69}
    assert summary.protocol.settings["split"] == "support"


def test_one_support_file_is_a_subset_of_that_split(shared):
    file = shared / "egocross/EgoCross_support_set/train_animal.json"
    job = load_job("egocross", file, {"settings": OPEN})
    assert job.protocol.tasks == ("animal",)
    assert (job.questions[0].id, job.questions[0].answer) == ("Animal_1", "Cat")
    listed = json.loads(file.read_text())[0]["images"]
    assert job.questions[0].views[0].video.images == tuple(str(file.parent / n) for n in listed)
    with pytest.raises(InputError, match="only the support split"):
        load_job("egocross", file, {"settings": {"split": "testbed"}})


@pytest.mark.parametrize("form", ["list", "object", "zip"])
def test_the_winners_submission_survives_unchanged(shared, tmp_path, form):
    winner = replies = shared / "egocross/outputs/testbed_submission_winner.json"
    if form == "object":
        letters = {row["question_id"]: row["answer"] for row in json.loads(winner.read_text())}
        replies = write_json(tmp_path / "object.json", letters)
    if form == "zip":
        with zipfile.ZipFile(replies := tmp_path / "sent.zip", "w") as archive:
            archive.write(winner, "predictions.json")
    data, out = shared / "egocross", tmp_path / "run"
    summary = crosslens.import_replies("egocross", data=data, replies=replies, out=out)
    assert (summary.counts["unjudged"], summary.scores) == (957, {})
    plain, zipped = crosslens.export(out, format="authors", to=tmp_path / "out")
    with zipfile.ZipFile(zipped) as archive:
        assert archive.read("predictions.json") == plain.read_bytes() == winner.read_bytes()


def test_every_frame_is_sent_as_stored_with_its_rate(tmp_path):
    rows = [egocross_row(1, "CholecTrack20", 11, "png"), egocross_row(2, "CholecTrack20", 2)]
    write_egocross(tmp_path / "data", rows)
    first, second = sorted(run(tmp_path)[1], key=lambda request: -len(request.images))
    stored = [(tmp_path / "data" / name[1:]).read_bytes() for name in rows[0]["video_path"]]
    assert first.parts == [*stored, first.text]
    assert "at 30.0 frames per second" in first.text
    assert "at 1.0 per second" in first.text
    assert "at 0.5 per second" in second.text
    assert "A: 12\nB: 2\nC: 3\nD: 4" in first.text
    assert (first.system, first.body["temperature"]) == (None, 0)


def test_the_stated_rate_follows_a_frame_budget(tmp_path):
    write_egocross(tmp_path / "data", [egocross_row(1, frames=9)])
    _, (request,) = run(tmp_path, frames=3, settings=OPEN)
    assert list(map(read_number, request.images)) == [0, 4, 8]
    assert "at 0.125 per second" in request.text
    assert "A: 12" not in request.text


def test_a_wrong_root_is_not_a_blind_run(tmp_path):
    write_egocross(tmp_path / "data", [egocross_row(1)], size=None)
    with pytest.raises(InputError, match="3 media file"):
        run(tmp_path)


@pytest.mark.parametrize(("form", "prediction"), [("closed", "B"), ("open", "2")])
def test_predictions_are_scored_once_the_answers_arrive(tmp_path, form, prediction):
    rows = [egocross_row(1), egocross_row(2, "EgoPet")]
    data = write_egocross(tmp_path / "data", rows)
    before, _ = run(tmp_path, lambda request: said(prediction), settings={"form": form})
    assert (before.counts["unjudged"], before.scores) == (2, {})
    write_egocross(data, rows, [egocross_key(row) for row in rows], None)
    after = crosslens.score(tmp_path / "run", data=data)
    assert (after.complete, after.scores["overall"].value) == (True, 1)
    assert not run(tmp_path, settings={"form": form})[1]


def test_a_submission_has_every_row_and_guesses_none(tmp_path):
    data = write_egocross(tmp_path / "data", [egocross_row(id) for id in (1, 2, 3)])
    run(tmp_path, lambda r: said("c") if "scene 2" in r.text else "Unclear.", limit=2)
    with pytest.raises(InputError, match=r"submission_template\.json"):
        crosslens.export(tmp_path / "run", format="authors", to=tmp_path / "s.json")
    template = [
        {"id": n, "question_id": f"q{n}", "dataset": "ENIGMA", "answer": ""} for n in (1, 2, 3)
    ]
    write_json(data / "submission_template.json", template)
    (file,) = crosslens.export(tmp_path / "run", format="authors", to=tmp_path / "s.json")
    assert json.loads(file.read_text()) == [template[0], template[1] | {"answer": "C"}, template[2]]


def test_answers_to_other_options_are_refused(tmp_path):
    row = egocross_row(1)
    shuffled = egocross_key(row, options=["A: 2", "B: 12", "C: 3", "D: 4"])
    with pytest.raises(InputError, match=r"answers\.json, item 1, field 'options'"):
        load_job("egocross", write_egocross(tmp_path, [row], [shuffled], None), {})


def test_failed_calls_are_counted_and_asked_again(tmp_path):
    rows = [egocross_row(1), egocross_row(2)]
    write_egocross(tmp_path / "data", rows, [egocross_key(row) for row in rows])
    first, _ = run(tmp_path, lambda request: error(400) if "scene 2" in request.text else said("B"))
    assert (first.counts["failed"], first.complete) == (1, False)

    crosslens.export(tmp_path / "run", format="authors", to=tmp_path / "theirs")
    written = json.loads((tmp_path / "theirs/results.json").read_text())
    assert [row["prediction"] for row in written["results"]] == ["B", "[ERROR]"]
    assert written["summary"]["accuracy"] == 0.5
    again = crosslens.import_replies(
        "egocross", data=tmp_path / "data", replies=tmp_path / "theirs", out=tmp_path / "again"
    )
    assert (again.counts, again.scores) == (first.counts, first.scores)

    second, requests = run(tmp_path)
    assert (len(requests), second.scores["overall"].value) == (1, 1)


@pytest.mark.parametrize(
    ("reply", "value", "authors_rule"),
    [
        (said("b"), 1, 1),
        (f"```json\n{said('B')}\n```", 1, 1),
        ('{"prediction": "B", "reason": "A and C are too many. The answer is not D."}', 1, 1),
        (said("A"), 0, 0),
        ("B", 1, 0),
        (said("B: 2"), 1, 0),
        (said(" B "), 1, 0),
        ('{"prediction": "B", "reason": "There are two to', 1, 0),
        ('```json\n{"prediction": "B", "reason": "the set {saw, awl}"}\n```', 1, 0),
        ("I cannot tell.", 0, 0),
    ],
)
def test_closed_replies_under_both_rules(tmp_path, reply, value, authors_rule):
    overall = imported(tmp_path, [reply]).scores["overall"]
    assert (overall.value, overall.authors_rule) == (value, authors_rule)


def test_only_an_equal_prediction_skips_the_judge(tmp_path):
    wrong = {
        "2": "12", "3s": "13s", "center": "bottom-center", "cat": "not a cat", "5": "-5",
        "contact the board": "decontact the board",
    }  # fmt: skip
    equal = {"top-left": "Top left.", "Cat": " cat", 4: "4"}
    pairs = wrong | equal
    before = imported(tmp_path, list(map(said, pairs.values())), list(pairs), settings=OPEN)
    assert before.counts["unjudged"] == 6
    summary, requests = judged(tmp_path, lambda request: '{"mark": 3, "reason": "No."}')
    assert len(requests) == 6
    assert summary.scores["overall"].value == pytest.approx(3 / 9)
    assert summary.scores["overall"].authors_rule == 1


def test_plain_and_numeric_predictions_are_judged_as_text(tmp_path):
    imported(tmp_path, ["A pair of tools.", said(2), said(""), said(2.0)], settings=OPEN)
    summary, requests = judged(tmp_path, lambda request: '{"mark": "4"}')
    shown = [request.text for request in requests]
    assert len(shown) == 2
    assert any(">>>\nA pair of tools.\n<<<end" in text and "Two tools." in text for text in shown)
    assert summary.counts["unreadable"] == 1
    assert (summary.scores["overall"].value, summary.scores["overall"].authors_rule) == (0.75, 0)


@pytest.mark.parametrize("verdict", ["Looks right.", '{"mark": 9}', '{"mark": true}', error(400)])
def test_an_unusable_verdict_leaves_the_reply_unjudged(tmp_path, verdict):
    imported(tmp_path, [said("a pair")], settings=OPEN)
    assert judged(tmp_path, lambda request: verdict)[0].counts["unjudged"] == 1
    assert judged(tmp_path, lambda request: '{"mark": 5}')[0].scores["overall"].value == 1
    assert not judged(tmp_path, lambda request: '{"mark": 0}')[1]
    (file,) = crosslens.export(tmp_path / "run", format="authors", to=tmp_path / "open.json")
    (row,) = json.loads(file.read_text())["results"]
    assert (row["prediction"], row["marks"], row["success"]) == ("a pair", [5], True)


@pytest.mark.parametrize("interrupted", [False, True])
def test_the_authors_result_file_is_read(tmp_path, interrupted):
    rows = [egocross_row(id) for id in range(4)]
    keys = [egocross_key(row) for row in rows]
    results = [
        keys[0] | {"prediction": "B", "reason": "Not A.", "success": True},
        keys[1] | {"prediction": "", "reason": "", "success": False, "raw_response": "B"},
        # After a crash, their `raw_response` is left over from the question before.
        keys[2] | {"prediction": "[FATAL_ERROR] oom", "success": False, "raw_response": "B"},
    ]
    document = results if interrupted else {"summary": {"total": 3}, "results": results}
    summary = crosslens.import_replies(
        "egocross", data=write_egocross(tmp_path / "data", rows, keys, None),
        replies=write_json(tmp_path / "r.json", document), out=tmp_path / "run",
    )  # fmt: skip
    overall = summary.scores["overall"]
    assert (overall.value, overall.authors_rule, summary.counts["failed"]) == (0.5, 0.25, 2)


def test_an_open_runs_file_is_not_scored_as_a_closed_run(tmp_path):
    key = egocross_key(row := egocross_row(1))
    result = {name: key[name] for name in ("id", "answer_text", "detailed_answer")}
    file = write_json(tmp_path / "r.json", [result | {"prediction": "2", "success": True}])
    data = write_egocross(tmp_path / "data", [row], [key], None)
    with pytest.raises(InputError, match="`settings` form=open"):
        crosslens.import_replies("egocross", data=data, replies=file, out=tmp_path / "run")


def test_a_submission_that_went_through_a_spreadsheet_is_read(tmp_path):
    rows = [egocross_row(1), egocross_row(2)]
    data = write_egocross(tmp_path / "data", rows, [egocross_key(row) for row in rows], None)
    (file := tmp_path / "r.csv").write_text("\ufeffMy run\nID;Answer\n1.0;b\n2.0;C\n", "utf-8")
    summary = crosslens.import_replies("egocross", data=data, replies=file, out=tmp_path / "run")
    assert (summary.complete, summary.scores["overall"].value) == (True, 0.5)
