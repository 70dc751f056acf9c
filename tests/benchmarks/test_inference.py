"""What `custom` makes of columns and keys that nobody declared, and what it then sends."""

import json
import re
import shutil

import pytest

import crosslens
from crosslens.benchmarks import find_benchmark
from crosslens.core import InputError
from tests.support.videos import read_frame, write_video

CUSTOM = find_benchmark("custom")


def load(folder, *rows):
    base = {"video": "a.mp4", "question": "Who?"}
    (folder / "questions.json").write_text(json.dumps([base | row for row in rows]))
    return CUSTOM.load(folder, CUSTOM.defaults)


def ask(folder, table, reply="A", **options):
    """Run a table, and return the summary and the requests."""
    (folder / "q.csv").write_text(table)
    requests = []

    def model(request):
        requests.append(request)
        return reply(request) if callable(reply) else reply

    shutil.rmtree(folder / "run", ignore_errors=True)
    options |= {"data": folder / "q.csv", "model": model, "out": folder / "run"}
    return crosslens.run("custom", **options), requests


@pytest.mark.parametrize(
    ("question", "key", "kind", "answer"),
    [
        ("Is the van parked?", "Yes", "yes_no", "yes"),
        ("Is the van moving?", "FALSE", "yes_no", "no"),
        ("Le fourgon est garé ?", True, "yes_no", "yes"),
        ("What does the sign say?", "No", "open", "No"),
        ("When does the van leave?", "0:42", "moment", 42),
        ("When does the van leave?", 42, "moment", 42),
        ("Quand part le fourgon ?", "1:05 ± 3 s", "moment", 65),
        ("What does the clock show?", "3:15", "open", "3:15"),
        ("When the van leaves, how many people wait?", 4, "count", 4),
        ("How many people pass?", "four", "count", 4),
        ("How many people pass?", "several", "open", "several"),
        ("What is on the door?", "four", "open", "four"),
        ("How far is the gate, in metres?", 3, "number", 3),
        ("What share of the bays is taken?", "40%", "number", 40),
        ("Quelle part est prise ?", "40 %", "number", 40),
        ("What does the display show?", "40%", "open", "40%"),
        ("How long does he wait?", "15 s", "number", 15),
        ("How far is the gate?", "2 blocks", "open", "2 blocks"),
        ("What is the price on the tag?", 2.5, "open", "2.5"),
        ("Who?\nA. Ann\nB. Bo", "B. Bo", "choice", "B"),
    ],
)
def test_a_kind_is_inferred_only_where_the_question_agrees(tmp_path, question, key, kind, answer):
    [found] = load(tmp_path, {"question": question, "answer": key})
    assert (found.kind, found.answer) == (kind, answer)


@pytest.mark.parametrize(
    ("keyed", "letters"),
    [
        ([("x|y|z", 0), ("3|2|1", 1)], "AB"),
        ([("x|y|z", 3), ("3|2|1", 1)], "CA"),
        ([("l|v|e", "l"), ("c|a|t", "a")], "AB"),
        ([("l|v|e", "B"), ("c|a|t", "a")], "BA"),
        ([("4|0|2", 0), ("3|2|1", 1)], "BC"),
    ],
)
def test_a_whole_file_shows_how_its_keys_are_written(tmp_path, keyed, letters):
    questions = load(tmp_path, *({"candidates": options, "answer": key} for options, key in keyed))
    assert "".join(question.answer for question in questions) == letters


@pytest.mark.parametrize(
    ("name", "value", "message"),
    [
        ("possible_options", "x|y", "may hold options"),
        ("wrong_distractors", ["x", "y"], "may hold options"),
        ("label", "B", "may hold the key"),
        ("Model answer", "A crate", "may hold the key"),
        ("Timestamp", "0:42", "part of a video"),
        ("segment", [4.0, 9.5], "part of a video"),
        ("Zeitraum", "0:40-0:50", "part of a video"),
        ("frame", 120, "part of a video"),
        ("transcript", "Hello.", "subtitles"),
        ("speech", "a.srt", "subtitles"),
        ("audio", "left", "audio"),
        ("mic", "a.wav", "audio"),
        ("query_image", "who.jpg", "this image"),
    ],
)
def test_a_column_that_may_count_is_refused_by_name(tmp_path, name, value, message):
    with pytest.raises(InputError, match=f"(?i)field '{name.replace(' ', '_')}'.*{message}"):
        load(tmp_path, {name: value})


def test_plain_labels_stay_labels(tmp_path):
    labels = {"duration": "1:05", "frame_count": "90", "time_of_day": "14:30", "sub_type": "x"}
    assert load(tmp_path, labels)[0].tags == labels


def test_a_list_that_holds_the_key_is_not_kept_quietly(tmp_path):
    with pytest.raises(InputError, match=r"'auswahl'.*may hold options"):
        load(tmp_path, {"auswahl": ["Ann", "Bo"], "answer": "Bo"})


def test_a_wrong_column_is_told_once(tmp_path):
    with pytest.raises(InputError, match=r"^[^\n]*item 1, field 'label'[^\n]* 49 more rows\.$"):
        load(tmp_path, *[{"label": "B"}] * 50)


@pytest.mark.parametrize(
    ("file", "count"),
    [
        ("mvbench/json/character_order.json", 200),
        ("mlvu/json/4_count.json", 206),
        ("longvideobench/lvb_val.json", 1337),
    ],
)
def test_real_files_load_as_choices(shared, file, count):
    path = shared / "other-benchmarks" / file
    questions = CUSTOM.load(path, CUSTOM.defaults)
    assert [question.kind for question in questions] == ["choice"] * count
    for question, row in zip(questions, json.loads(path.read_text()), strict=True):
        right = row.get("answer") or row["candidates"][row["correct_choice"]]
        assert question.options[ord(question.answer) - ord("A")] == right.strip()


def test_keys_that_need_no_judge(tmp_path):
    write_video(tmp_path / "a.mp4", 100)
    replies = {
        "Is the van parked?": "Yes, the van is parked.",
        "When does it stop?": "At about 5.5 seconds.",
        "When does it leave?": "At 0:06.",
        "How far is it?": "About 2.3 m.",
    }
    table = "Video,Question,Answer,Tolerance,Task\n" + "".join(
        f"a.mp4,{question},{rest}\n"
        for question, rest in zip(replies, ["Yes,,a", "0:04,,b", "0:05,0.5,c", "2,,d"], strict=True)
    )
    summary, _ = ask(tmp_path, table, lambda r: next(v for k, v in replies.items() if k in r.text))
    assert summary.complete
    assert [summary.scores[task].value for task in "abcd"] == pytest.approx([1, 1, 0, 0.8])


def test_a_time_range_and_consecutive_files_choose_the_frames(tmp_path):
    for camera, name in enumerate(["a1", "a2"]):
        write_video(tmp_path / f"{name}.mp4", 20, camera=camera)
    table = "Video,Question,Answer,Time range\na1.mp4 + a2.mp4,How many?,4,0:01-0:03"
    _, [request] = ask(tmp_path, table, "4", frames=2)
    assert [read_frame(image.data) for image in request.images] == [(0, 10), (1, 10)]
    understood = crosslens.check("custom", data=tmp_path / "q.csv").understood
    assert understood.describe() == [
        "Kinds: 1 count.",
        "  question-1 (count): How many?",
        "    key: 4",
        "    shows: a1.mp4 (1 to 3 s, 2 files)",
    ]


@pytest.mark.parametrize(
    "columns",
    ["Start,End\n0:00:00,0:05:00", "Start,End\n0:02:00,0:05:00", "Answer,x\n0:00:00-0:05:00,"],
)
def test_seconds_that_a_spreadsheet_made_minutes_are_named(tmp_path, columns):
    write_video(tmp_path / "a.mp4", 100)
    header, row = columns.split("\n")
    summary, requests = ask(tmp_path, f"Video,Question,{header}\na.mp4,When?,{row}")
    assert not requests and "A spreadsheet takes a typed 1:05" in next(iter(summary.problems))


def test_subtitles_stand_by_their_times(tmp_path):
    write_video(tmp_path / "a.mp4", 41)
    (tmp_path / "a.srt").write_text(
        "1\n00:00:00,500 --> 00:00:01,000\nHello\n\n2\n00:00:02,500 --> 00:00:03,000\nBye\n"
    )
    table = "Video,Question,Answer,Start\na.mp4,How many speak?,2,0.0001"

    def layout(**options):
        _, [request] = ask(tmp_path, table, "2", frames=3, **options)
        text = "".join(part if isinstance(part, str) else "#" for part in request.parts)
        return re.findall(r"#|Hello|Bye|0\.0, 2\.0, 4\.0", text)

    assert layout() == ["#", "#", "#"]
    assert layout(subtitles=True) == ["#", "Hello", "#", "Bye", "#"]
    assert layout(subtitles=True, input="video") == ["#", "0.0, 2.0, 4.0", "Hello", "Bye"]


def test_stored_replies_keep_the_kinds_that_they_were_given_under(tmp_path):
    keys = {"Is it open?": "FALSE", "When does it open?": "0:42", "How many?": "four"}
    rows = [{"question": question, "answer": key} for question, key in keys.items()]
    load(tmp_path, *(row | {"kind": "open"} for row in rows))
    (tmp_path / "replies.csv").write_text("id,reply\nquestion-1,false")
    run = tmp_path / "run"
    before = crosslens.import_replies(
        "custom", data=tmp_path, replies=tmp_path / "replies.csv", out=run
    )
    assert [question.kind for question in load(tmp_path, *rows)] == ["yes_no", "moment", "count"]
    after = crosslens.score(run, data=tmp_path)
    assert (after.protocol, after.scores) == (before.protocol, before.scores)
    load(tmp_path, rows[0] | {"answer": "TRUE"}, *rows[1:])
    with pytest.raises(InputError, match="question-1 changed"):
        crosslens.score(run, data=tmp_path)


@pytest.mark.parametrize("key", ["?", "???", "TBD", "to do", "–"])
def test_a_placeholder_is_no_key(tmp_path, key):
    with pytest.raises(InputError, match="still to come"):
        load(tmp_path, {"answer": key})
    assert load(tmp_path, {"answer": key, "kind": "open"})[0].answer == key


def test_only_totals_and_notes_that_stand_apart_are_passed_over(tmp_path, caplog):
    table = "video,question,answer\na.mp4,Who?,Ann\n,,\nNight shift\nb.mp4,Where?,Here\n"
    (tmp_path / "questions.csv").write_text(f"{table}Total,,2\n\n,,,checked by Mia\n")
    assert [q.text for q in CUSTOM.load(tmp_path, CUSTOM.defaults)] == ["Who?", "Where?"]
    assert "row 4 ('Night shift'), row 6 ('Total')" in caplog.text
    (tmp_path / "questions.csv").write_text(f"{table}c.mp4,,Bo\n")
    with pytest.raises(InputError, match="row 6, field 'question'"):
        CUSTOM.load(tmp_path, CUSTOM.defaults)


def test_a_count_of_the_questions_is_a_total_but_a_row_with_footage_is_no_note(tmp_path):
    table = "no,video,question,answer\n1,a.mp4,Who?,Ann\n"
    (tmp_path / "questions.csv").write_text(f"{table}Total,,1,\n")
    assert [q.text for q in CUSTOM.load(tmp_path, CUSTOM.defaults)] == ["Who?"]
    (tmp_path / "questions.csv").write_text(f"{table}\n,b.mp4,,Bo\n")
    with pytest.raises(InputError, match="row 4, field 'question'"):
        CUSTOM.load(tmp_path, CUSTOM.defaults)


def test_the_model_is_told_the_unit_of_the_key(tmp_path):
    write_video(tmp_path / "a.mp4", 2)
    summary, (request,) = ask(tmp_path, "video,question,answer\na.mp4,How full is it?,40%", "40%")
    assert "How full is it? (in %)\n" in request.text
    assert summary.scores["overall"].value == 1
    row = {"question": "How far is it, in metres?", "answer": "12 metres"}
    assert load(tmp_path, row)[0].text == row["question"]


def test_csv_is_not_exported_under_a_workbooks_name(tmp_path):
    write_video(tmp_path / "a.mp4", 2)
    ask(tmp_path, "video,question,answer\na.mp4,How many?,2")
    with pytest.raises(InputError, match=r"Name it out\.csv"):
        crosslens.export(tmp_path / "run", format="csv", to=tmp_path / "out.xlsx")
