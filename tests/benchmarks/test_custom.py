import json
import random
import re
from pathlib import Path

import pytest

import crosslens
from crosslens.benchmarks.custom import Custom
from crosslens.benchmarks.table.columns import FIELDS
from crosslens.core import (
    MAIN,
    Clip,
    Footage,
    Frame,
    Grid,
    InputError,
    Render,
    Span,
    Timeline,
    Video,
    View,
)
from crosslens.core.errors import BadRows
from crosslens.scoring.judges import Pair
from tests.support.server import Server
from tests.support.videos import read_frame, write_video

CUSTOM = Custom()
WORDING = CUSTOM.wording(Path())
OPTIONS = ["The courier", "The guard", "Nobody"]


def load(folder, *rows):
    base = {"videos": ["a.mp4"], "question": "Who?"}
    (folder / "questions.jsonl").write_text("\n".join(json.dumps(base | row) for row in rows))
    return CUSTOM.load(folder, CUSTOM.defaults)


def load_table(folder, text):
    (folder / "q.csv").write_text(text, encoding="utf-8")
    return CUSTOM.load(folder / "q.csv", CUSTOM.defaults)


@pytest.mark.parametrize(
    ("options", "key", "kind", "answer"),
    [
        *(
            (OPTIONS, key, "choice", "B")
            for key in ["b", "B)", "(B)", "the guard.", "B. The guard"]
        ),
        *((OPTIONS, key, "multi", "AC") for key in ["A,C", "ac", "C; A", ["C", "The courier"]]),
        *((OPTIONS, key, "order", [2, 1, 3]) for key in ["2->1->3", "B → A → C"]),
        *((None, key, "order", [2, 1, 3]) for key in ["2->1->3", "2, 1, 3", [2, 1, 3]]),
        *((None, key, "interval", [65, 80]) for key in ["1:05-1:20", "65 s to 80 s", [65, "1:20"]]),
        *((None, key, "count", 0) for key in [0, "0", 0.0]),
        (["3", "2", "1"], 1, "choice", "C"),
        (["True", "False"], False, "choice", "B"),
        (["1->2", "2->1"], "2->1", "choice", "B"),
        (["Same", "Same"], "B", "choice", "B"),
        (None, "A red box", "open", "A red box"),
        (OPTIONS, None, "choice", None),
    ],
)
def test_keys_and_the_kinds_that_they_imply(tmp_path, options, key, kind, answer):
    [question] = load(tmp_path, {"options": options, "answer": key})
    assert (question.kind, question.answer) == (kind, answer)


@pytest.mark.parametrize(
    "options",
    [
        ["A. The courier", "B. The guard", "C. Nobody"],
        {"b": "The guard", "a": "The courier", "c": "Nobody"},
        "The courier | The guard | Nobody",
        "The courier; The guard; Nobody",
        "(a) The courier\n(b) The guard\n(c) Nobody",
        "A) The courier, B) The guard, C) Nobody",
        str(OPTIONS),
    ],
)
def test_ways_to_write_options(tmp_path, options):
    assert load(tmp_path, {"options": options})[0].options == tuple(OPTIONS)


def test_initials_are_not_taken_for_letters(tmp_path):
    names = ["A. Smith", "J. Jones"]
    assert load(tmp_path, {"options": names})[0].options == tuple(names)


@pytest.mark.parametrize(
    "table",
    [
        "id,video_1,video_2,video_2_name,video_2_start,video_2_end,video_2_offset,question,"
        "option_1,option_2,option_3,answer,weather\n"
        "7,in/a.mp4,b b.mp4,Door,3.5,65,-0.4,Who?,The courier,The guard,Nobody,B,rain",
        "\ufeffYard questions\n\nID;Video 1;Video 2;Name 2;Start 2;End 2;Offset 2;Question;A;B;C;D;"
        "Correct answer;weather\n;;\n"
        "7;in\\a.mp4;b b.mp4;Door;3,500;1:05;-0,4;Who?;The courier;The guard;Nobody;;b);rain",
    ],
)
def test_a_spreadsheet_gives_what_json_gives(tmp_path, table):
    door = {"path": "b b.mp4", "name": "Door", "start": 3.5, "end": 65, "offset": -0.4}
    row = {"id": 7, "videos": ["in/a.mp4", door], "options": OPTIONS, "answer": "B"}
    [question] = load(tmp_path, row | {"tags": {"weather": "rain"}})
    assert question.id == "7"
    assert question.views == (
        View("Video 1", Video(str(tmp_path / "in/a.mp4"), square_pixels=True)),
        View("Door", Video(str(tmp_path / "b b.mp4"), square_pixels=True), (Span(3.5, 65),), -0.4),
    )
    assert load_table(tmp_path, table) == [question]


@pytest.mark.parametrize("cell", ["a.mp4; b.mp4", "a.mp4|b.mp4", '"a.mp4, b.mp4"'])
def test_videos_in_one_cell(tmp_path, cell):
    [question] = load_table(tmp_path, f"videos,question\n{cell},Is Video B darker?")
    shown = [(view.name, Path(view.video.path).name) for view in question.views]
    assert shown == [("Video A", "a.mp4"), ("Video B", "b.mp4")]


def test_labels_that_differ_only_in_form_are_one(tmp_path):
    table = "id,video,question,task,PLACE\n1.0,a.mp4,Who?,Timing,yard\n2,a.mp4,Who?,timing,yard"
    labels = [(q.id, q.task, q.tags) for q in load_table(tmp_path, table)]
    assert labels == [("1", "Timing", {"place": "yard"}), ("2", "Timing", {"place": "yard"})]


def test_images_references_tags_and_rubric(tmp_path):
    row = {
        "videos": [{"path": ["1.jpg", "2.jpg"], "fps": 2}],
        "images": ["who.png"],
        "scene": "yard",
        "split": "test",
        "tags": "night; weather=rain",
        "provenance": {"events": [1]},
    }
    [question] = load(tmp_path, row)
    first, second, who = (str(tmp_path / name) for name in ("1.jpg", "2.jpg", "who.png"))
    assert question.videos == (Video(first, (first, second), 2, square_pixels=True), Video(who))
    assert (question.id, question.group) == ("question-1", "yard")
    assert question.tags == {"night": "yes", "weather": "rain", "split": "test"}
    assert question.rubric == {"provenance": {"events": [1]}}


def test_questions_linked_by_footage_share_a_group(tmp_path):
    rng = random.Random(0)
    footage = [set(rng.sample(range(90), 2)) for _ in range(40)]
    questions = load(tmp_path, *({"videos": [f"{n:02}.mp4" for n in used]} for used in footage))
    for question, own in zip(questions, footage, strict=True):
        linked = own
        for _ in footage:
            linked = linked.union(*(other for other in footage if other & linked))
        assert question.group == f"{min(linked if len(linked) <= 16 else own):02}.mp4"


def test_a_long_chain_of_videos_is_not_one_group(tmp_path):
    pairs = [{"videos": [f"{n + 1:02}.mp4", f"{n:02}.mp4"]} for n in range(30)]
    groups = [question.group for question in load(tmp_path, *pairs, *pairs)]
    assert groups == [f"{n:02}.mp4" for n in range(30)] * 2


BAD_ROWS = [
    ({"id": "good"}, "'id'.*also the id in line 1"),
    ({"options": OPTIONS, "answer": "D"}, "'answer'.*not among the options"),
    ({"options": OPTIONS, "answer": 1}, "'answer'.*not among the options.*from 0 or from 1"),
    ({"options": OPTIONS, "answer": "A. The guard"}, "'answer'.*not among the options"),
    ({"options": OPTIONS, "answer": "B,A,C"}, "'answer'.*an order or a set"),
    ({"options": OPTIONS, "answer": "A,B", "kind": "choice"}, "'answer'.*several options"),
    ({"options": OPTIONS, "answer": "2->1"}, "'answer'.*not an order"),
    ({"options": "left, right"}, "'options'.*put \\| between"),
    ({"options": {"A": "x", "C": "y"}}, "'options'.*gap"),
    ({"options": list(map(str, range(27)))}, "'options'.*2 to 26"),
    ({"answer": [1, 2]}, "'answer'.*order or interval"),
    ({"answer": "20-10"}, "'answer'.*later end"),
    ({"answer": "B"}, "'answer'.*has no options"),
    ({"answer": 2.5, "kind": "count"}, "'answer'.*not a count"),
    ({"kind": "intervall"}, "'kind'.*Did you mean 'interval'"),
    ({"anwser": "A box"}, "'anwser'.*Did you mean 'answer'"),
    ({"question": "How many pass?", "answer": "3-4"}, "'answer'.*asks how many.*an interval"),
    ({"question": "How many pass?", "answer": "0:42"}, "'answer'.*asks how many"),
    ({"question": "Is it parked?", "answer": 1}, "'answer'.*count or yes_no"),
    ({"answer": "2003-02-01"}, "'answer'.*is a date.*spreadsheet"),
    ({"answer": "#REF!"}, "'answer'.*spreadsheet's error"),
    ({"answer": "Ann", "tolerance": 2}, "'tolerance'.*Only a moment"),
    ({"videos": [{"path": "a.mp4", "fps": 0.1}]}, "'fps'.*pass --fps"),
    ({"videos": [["a.mp4", "b.jpg"]]}, "'path'.*either video files or images"),
    ({"videos": [{"path": "a.mp4", "track": 0}]}, "'track'.*first video track is 1"),
    ({"subtitles": "Hello there."}, "'subtitles'.*not the name of an SRT"),
    ({"videos": ["a.mp4", "b.mp4"], "subtitles": "a.srt"}, "'subtitles'.*one file for each"),
    ({"time_range": "1-2", "start": 1}, "'time_range'.*Keep one"),
    ({"question": " "}, "'question'.*empty"),
    ({"videos": []}, "'videos'.*missing"),
    ({"videos": [{"path": "a.mp4", "start": 5, "end": 5}]}, "video 1, field 'end'.*empty"),
    ({"videos": [{"path": "a.mp4", "ofset": 1}]}, "Did you mean 'offset'"),
    ({"videos": ["a.mp4", "https://example.invalid/a.mp4"]}, "video 2.*network address"),
]


def test_all_bad_rows_are_reported_at_once(tmp_path):
    with pytest.raises(BadRows) as caught:
        load(tmp_path, {"id": "good"}, *(row for row, _ in BAD_ROWS))
    assert [question.id for question in caught.value.good] == ["good"]
    for line, (problem, (_, message)) in enumerate(
        zip(caught.value.problems, BAD_ROWS, strict=True), 2
    ):
        assert re.search(rf"questions\.jsonl, line {line}\b.*{message}", problem)


def test_any_value_in_any_field_loads_or_is_refused_cleanly(tmp_path):
    rng = random.Random(0)
    atoms = [
        None,
        True,
        -1,
        0,
        2.5,
        10**30,
        float("inf"),
        "",
        "B",
        "1-2",
        "[",
        "{}",
        "[]",
        "é",
        "²",
    ]
    values = [*atoms, *([atom] for atom in atoms), *({"path": atom} for atom in atoms), [[]], {}]
    names = [*FIELDS, "a", "b", "video_1", "x"]
    refused = 0
    for _ in range(600):
        row = {name: rng.choice(values) for name in rng.sample(names, 2)}
        try:
            [question] = load(tmp_path, row)
        except InputError as error:
            assert "line 1" in str(error), row
            refused += 1
        else:
            assert question.videos, row
    assert 50 < refused < 550


def test_a_folder_needs_a_question_file(tmp_path):
    with pytest.raises(InputError, match=r"holds none of questions\.jsonl"):
        CUSTOM.load(tmp_path, CUSTOM.defaults)


def test_blind_and_stitched_prompts(tmp_path):
    [question] = load(tmp_path, {"videos": [{"path": "a.mp4", "offset": 2}], "answer": "1-5"})
    [text] = CUSTOM.prompt(question, Footage(), WORDING).parts
    assert text.startswith("Who?\n")

    [view] = question.views
    frame = Frame(view.video, 5, 0.5, Render())
    grid = Grid((frame,), (view.name,))
    footage = Footage((Clip(view, Timeline([0.5], 10, 8, 8), (frame,)),), (grid,))
    before, shown, after = CUSTOM.prompt(question, footage, WORDING).parts
    assert before.endswith("[2.5 s]")
    assert shown == grid
    assert after.strip() == text


def test_free_text_cases(tmp_path):
    rows = {"answer": "A red box"}, {"answer": "A van parks.", "kind": "description"}
    short, description = load(tmp_path, *rows)
    assert CUSTOM.case(description, "<think>x</think>A car.", WORDING) == Pair(
        "A van parks.", "A car."
    )
    inquiry = CUSTOM.case(short, "A crate", WORDING)
    assert inquiry.read('{"reason": "x", "correct": false}').credits[MAIN].value == 0
    for unusable in ["Correct!", '{"correct": "maybe"}', '{"correct": 1']:
        with pytest.raises(ValueError, match="true or false"):
            inquiry.read(unusable)


def test_a_task_may_be_named_like_a_total(tmp_path):
    questions = load(tmp_path, {"task": "overall"}, {"task": "f1", "kind": "description"})
    sizes = {metric.name: len(metric.parts[0]) for metric in CUSTOM.metrics(questions)}
    assert (sizes["overall (task)"], sizes["f1 (task)"], sizes["f1"], sizes["overall"]) == (
        1,
        1,
        1,
        2,
    )


def test_a_spreadsheet_of_every_kind_is_run_and_scored(tmp_path):
    for camera, name in enumerate("ab"):
        write_video(tmp_path / f"{name}.mp4", 20, camera=camera)
    (tmp_path / "questions.csv").write_text(
        "Video A,Video B,Video B offset,question,options,answer,task\n"
        "a.mp4,b.mp4,,Who?,Ann|Bo,b,choice\n"
        "a.mp4,b.mp4,,Which?,Ann|Bo|Cy,A C,multi\n"
        "a.mp4,b.mp4,,Sequence?,Wash|Chop|Fry,2->1->3,order\n"
        "a.mp4,b.mp4,10,When?,,0:10-0:12,interval\n"
        "a.mp4,b.mp4,,Many?,,4,count\n"
        "a.mp4,b.mp4,,Colour?,,Red,exact\n"
        "a.mp4,b.mp4,,Object?,,A crate,judged\n"
    )
    replies = {
        "Candidate answer": '{"reason": "The same thing.", "correct": true}',
        "Who?": "I think Bo.",
        "Which?": "A and C",
        "Sequence?": "Chop, then wash, then fry.",
        "When?": "From 11 s to 12 s.",
        "Many?": "three",
        "Colour?": "**red.**",
        "Object?": "A wooden box.",
    }

    def script(request):
        return next(reply for cue, reply in replies.items() if cue in request.text)

    with Server(script) as server:
        options = {"base_url": server.url, "judge": "openai/judge", "frames": 4}
        crosslens.run("custom", data=tmp_path, model="openai/m", out=tmp_path / "run", **options)
    scores = json.loads((tmp_path / "run" / "summary.json").read_text())["scores"]
    expected = dict.fromkeys(["choice", "multi", "order", "exact", "judged"], 1)
    expected |= {"interval": 0.5, "count": 0, "overall": pytest.approx(5.5 / 7, abs=1e-3)}
    assert {name: score["value"] for name, score in scores.items()} == expected
    assert len(server.requests) == 8
    [timed] = [request for request in server.requests if "When?" in request.text]
    assert [read_frame(image) for image in timed.images] == [(0, 0), (0, 19), (1, 0), (1, 19)]
    assert re.findall(r"Video [AB]|[\d.]+ s\b", timed.text) == [
        *("Video A", "0.0 s", "1.9 s"),
        *("Video B", "10.0 s", "11.9 s"),
    ]


@pytest.mark.parametrize("times", ["Start (s),End (s)", "start_sec,end_sec", "From,To"])
def test_times_may_go_by_other_names(tmp_path, times):
    (question,) = load_table(
        tmp_path, f"Cam 1,question,Answer A,Answer B,Ground truth,{times}\na.mp4,Who?,x,y,b,30,40"
    )
    assert (question.views[0].spans, question.options) == ((Span(30, 40),), ("x", "y"))
    assert (question.answer, question.tags) == ("B", {})


@pytest.mark.parametrize("extra", [("start_frame", 30), ("End (ms)", 9), ("Second video", "b.mp4")])
def test_a_column_that_was_meant_to_choose_footage_is_no_tag(tmp_path, extra):
    with pytest.raises(InputError, match="To show"):
        load_table(tmp_path, "video,question,{}\na.mp4,Who?,{}".format(*extra))


def test_a_name_that_a_mac_stored_is_found(tmp_path):
    (stored := tmp_path / "cafe\u0301.mp4").touch()
    (question,) = load(tmp_path, {"videos": ["caf\u00e9.mp4"]})
    assert question.views[0].video.path == str(stored)


def test_a_key_outside_the_footage_is_a_fault(tmp_path):
    write_video(tmp_path / "a.mp4", 30, fps=10)
    late = {"videos": [{"path": "a.mp4", "offset": 60}]}
    load(tmp_path, {"answer": "1:00-2:00"}, {"answer": "1:00-2:00"} | late)
    (fault,) = crosslens.check("custom", data=tmp_path).faulty
    assert "outside what it shows (0 to 3 s)" in fault and "question-1" in fault
