import csv
import json
import random
import shutil

import numpy as np
import pytest

import crosslens
from crosslens import InputError
from crosslens.benchmarks.crossvid import CrossVid, frames
from crosslens.benchmarks.crossvid.judge import read_verdict
from crosslens.benchmarks.crossvid.layout import TASKS
from crosslens.core import MAIN, Credit, Question, Span, Timeline, Video, View
from crosslens.runs.results import read_run
from crosslens.scoring.statistics import Observation, mean_value
from tests.support.crossvid import (
    ROWS,
    SCRIPTS,
    VIDEOS,
    row,
    write_media,
    write_questions,
    write_scripts,
)
from tests.support.jobs import load_job, write_json
from tests.support.server import Server
from tests.support.videos import image_size, read_frame, write_images

RIGHT = {"BU": "AC", "FSA": "10,20", "PSS": "2->3->1", "CCQA": "It fries."}


def verdict(coverage, correctness):
    return f"<score>{json.dumps({'coverage': coverage, 'correctness': correctness})}</score>"


@pytest.fixture(scope="module")
def media(tmp_path_factory):
    return write_media(tmp_path_factory.mktemp("media"))


@pytest.fixture
def ask(tmp_path, media, monkeypatch):
    """Run one task's rows against a script, and return the summary and the requests."""
    monkeypatch.setenv("CROSSLENS_CACHE", str(media / "cache"))
    shared = {"settings": {"video_root": str(media / "videos")}}

    def run(task, rows=None, script=lambda request: "B", out="run", **options):
        data = write_questions(tmp_path / "data", **{task: rows or [row(task)]})
        with Server(script) as server:
            options = {"frames": 8, "concurrency": 1, "base_url": server.url} | shared | options
            summary = crosslens.run(
                "crossvid", data=data, model="openai/m", out=tmp_path / out, tasks=task, **options
            )
        return summary, server.requests

    return run


@pytest.fixture
def imported(tmp_path):
    """Score replies, given by task, to one row each."""

    def run(replies, rows=None, **options):
        rows = rows or {t: [row(t, id) for id in range(len(r))] for t, r in replies.items()}
        data = write_questions(tmp_path / "data", **rows)
        for task, texts in replies.items():
            results = [{"id": id, "answer": text} for id, text in enumerate(texts)]
            write_json(tmp_path / "results" / f"{task}_result.json", results)
        return crosslens.import_replies(
            "crossvid", data=data, replies=tmp_path / "results", out=tmp_path / "run", **options
        )

    return run


def seen(request):
    return [part if isinstance(part, str) else read_frame(part) for part in request.parts]


def groups(request):
    """The frame numbers between one text and the next."""
    found = []
    for part in seen(request):
        found.append([]) if isinstance(part, str) else found[-1].append(part[1])
    return found[:-1]


def pair(score):
    return pytest.approx((score.value, score.authors_rule))


@pytest.mark.parametrize(
    ("task", "budget", "expected"),
    [
        ("BU", 20, [[0, 19, 39, 59, 79, 99], [0, 12, 24, 36, 48, 60], [0, 1, 2, 3, 4]]),
        ("NC", 9, [[0, 39], [0, 4], [0, 60], [0, 99]]),
        ("CC", 4, [[0], [0], [0], [0]]),
        # Times are cut to whole seconds, and frames past the end are dropped.
        ("PEA", 9, [[10, 25, 40], [0, 15, 30], [20]]),
        ("PI", 8, [[0, 6, 12, 18, 24, 30], [80, 90]]),
        ("PSS", 8, [[50, 80, 90], [0, 10, 20], [30, 50]]),
        ("FSA", 12, [[0, 19, 39, 59, 79, 99], [0, 1, 2, 3, 4]]),
        ("MOC", 24, [[0, 0, 1, 2, 3, 4, 4, 5, 6, 7, 8, 9]] * 2),
    ],
)
def test_each_task_shows_the_protocols_frames(ask, task, budget, expected):
    _, (request,) = ask(task, frames=budget)
    assert groups(request) == expected


def test_the_question_precedes_the_labelled_frames(ask):
    summary, (request,) = ask("CC", frames=4, max_side=64)
    first, *rest = seen(request)
    assert "What is added?" in first
    assert "A. salt\nB. sugar\nC. flour\nD. oil\n" in first
    assert first.endswith("Video 1:\n")
    assert rest[:-1] == [(0, 0), "Video 2:\n", (1, 0), "Video 3:\n", (2, 0), "Video 4:\n", (3, 0)]
    assert image_size(request.images[0]) == (64, 48)
    settings = [request.body[name] for name in ("temperature", "top_p", "max_tokens")]
    assert settings == [0, 0.95, 8192]
    assert summary.protocol.prompts.startswith("crosslens:")


def test_a_short_video_gets_its_real_frames_and_times(ask):
    _, (request,) = ask("FSA", frames=12)
    assert "Video 1: [0, 1, 3, 5, 7, 9]\nVideo 2: [0, 0, 0, 0, 0]" in request.text
    assert "From 3 s to 4.5 s" in request.text


def test_interval_frames_agree_with_numpy_on_random_segments():
    chance = random.Random(0)
    for _ in range(300):
        fps, total = chance.choice([30000 / 1001, 25.0, 24000 / 1001]), chance.randint(4000, 9000)
        budget = chance.choice([32, 64, 128, 256])
        cuts = sorted(chance.sample(range(130), 12))
        pieces = list(zip(cuts[::2], cuts[1::2], strict=True))
        segments = [pieces[:2], pieces[2:3], pieces[3:]]
        views = tuple(View("", Video(""), tuple(Span(*p) for p in s)) for s in segments)
        question = Question(id="", task="PSS", kind="order", text="", views=views)
        lengths = np.array([np.diff(segment).sum() for segment in segments])
        exact = lengths / lengths.sum() * budget
        counts = exact.astype(int)
        counts[np.argsort(counts - exact, kind="stable")[: budget - counts.sum()]] += 1
        timelines = {Video(""): Timeline(range(total), fps, 8, 8)}
        for view, (segment, count) in enumerate(zip(segments, counts, strict=True)):
            before = np.cumsum([0, *np.diff(segment)[:-1, 0]])
            along = np.linspace(0, lengths[view], count)
            piece = np.searchsorted(before, along, "right") - 1
            times = np.array(segment)[piece, 0] + (along - before[piece])
            expected = np.unique((times * fps).astype(int)).tolist()
            assert frames.sample(question, view, timelines.get, budget) == expected


def test_time_before_zero_keeps_its_share_of_frames(ask):
    _, (request,) = ask("PI", [row("PI", beginning=[-2, 1])])
    assert groups(request) == [[0, 3, 10], [80, 90]]


def test_objects_are_named_and_located_in_the_first_frame_shown(ask):
    _, (request,) = ask("MSR", max_side=64)
    assert "Does obj_1 pass obj_2?" in request.text
    lines = (
        "obj_2: view A, frame 1, box [10, 5, 31, 22]\nobj_1: view B, frame 3, box [13, 5, 31, 22]"
    )
    assert lines in request.text


def test_unseen_objects_and_those_in_options_alone_are_still_asked_about(ask):
    asked = row("MOC", question="{A3}, then {B1}, then {A3}?", options=["A. {A2}", "B. {B1}"])
    summary, (request,) = ask("MOC", [asked])
    assert "obj_3, then obj_2, then obj_3?" in request.text
    assert "A. obj_4\nB. obj_2" in request.text
    assert "obj_3 belongs to view A, but none" in request.text
    assert "obj_4: view A, frame 3" in request.text
    assert summary.scores["MOC"].value == 1


def test_boxes_go_by_position_in_the_name_sorted_folder(ask, tmp_path, media):
    shutil.copytree(media / "uav/bbox", tmp_path / "data/uav/bbox")
    for view in (1, 2):
        write_images(tmp_path / f"data/uav/frames/{view}/22-{view}", 11, name="{}.jpg")
    _, (request,) = ask("MSR", frames=22, settings={})
    assert groups(request)[0] == [0, 1, 10, 2, 3, 4, 5, 6, 7, 8, 9]


def test_a_hidden_view_leaves_the_others_label_and_frames_as_they_were(ask):
    _, (request,) = ask("MSR", drop_view="1")
    assert groups(request) == [[0, 3, 6, 9]]
    assert "View B:" in request.text
    assert "View A:" not in request.text
    assert "obj_2: view A" not in request.text


def test_rotated_options_keep_their_labels_and_their_key(ask):
    asked = row("BU", options=["A) salt", "B) sugar", "C) oil"], answer=["C", "A"])

    def script(request):
        return "".join(letter for letter in "ABC" if f"{letter}) sugar" not in request.text)

    summary, requests = ask("BU", [asked], script, rotate=True, blind=True)
    assert len({request.text for request in requests}) == 3
    assert summary.scores["circular/BU"].value == 1


@pytest.mark.parametrize(
    ("task", "changes", "reason"),
    [
        ("PSS", {"segments": {"1": [[1, 2]], "2": [[4, 4]], "3": [[5, 6]]}}, "Segment 2 is empty"),
        ("PSS", {"answer": "1->2"}, "not an order"),
        ("PI", {"ending": [9, 8]}, "Ending is empty"),
        ("PI", {"ending": [50, 60]}, "starts after its end"),
        ("PEA", {"begin": [1.2, 0, 2], "end": [1.9, 3, 9]}, "Video 1 is empty"),
        ("PEA", {"begin": [1, 2]}, "list of 3 times"),
        ("CC", {"answer": "E"}, "names none of the options"),
        ("CC", {"options": ["B. x", "A. y"]}, "labelled otherwise"),
        ("CC", {"videos": None}, "'videos': It is missing"),
        ("FSA", {"ref_segment": [1, float("nan")]}, "not a time"),
        ("MSR", {"question": "Is {A6} red?"}, "marker {A6}"),
        ("MSR", {"question": "Is {A5} red?"}, "no object with the id 11"),
    ],
)
def test_a_faulty_row_fails_alone_and_stays_in_the_denominator(ask, task, changes, reason):
    rows = [row(task, 0, **changes), row(task, 1)]
    summary, requests = ask(task, rows, lambda request: RIGHT.get(task, "B"))
    assert (len(requests), summary.counts["failed"], summary.complete) == (1, 1, False)
    assert (summary.scores[task].value, summary.scores[task].n) == (0.5, 2)
    assert reason in next(iter(summary.problems))


def test_a_damaged_video_is_never_asked_about_without_frames(ask, tmp_path, media):
    shutil.copytree(media / "videos", tmp_path / "data/videos")
    (tmp_path / "data/videos" / VIDEOS[1]).write_bytes(b"not a video")
    summary, requests = ask("PI", [row("PI", 0, video=VIDEOS[1]), row("PI", 1)], settings={})
    assert (len(requests), summary.scores["PI"].value) == (1, 0.5)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("[{", "not valid JSON"),
        (json.dumps([row("FSA")]), "does not hold CC questions"),
        (json.dumps([row("CC", id="x")]), "whole number"),
        (json.dumps([row("CC"), row("CC")]), "repeats question ids: CC/0"),
    ],
)
def test_an_unreadable_file_is_refused(tmp_path, content, message):
    (tmp_path / "CC.json").write_text(content)
    with pytest.raises(InputError, match=message):
        load_job("crossvid", tmp_path, {})


def test_only_the_chosen_tasks_files_are_needed(tmp_path):
    data = write_questions(tmp_path, CC=[row("CC", 12.0)], NC=[row("NC")])
    (data / "QA/BU.json").write_text("broken")
    for path in (data, data / "QA", data / "QA/CC.json"):
        (question,) = load_job("crossvid", path, {"tasks": "cc"}).questions
        assert (question.id, question.views[0].video.path) == ("CC/12", f"{data}/videos/cook/0.mp4")
    first, second = load_job("crossvid", data, {"tasks": "CC,NC"}).questions
    assert first.group == second.group
    with pytest.raises(InputError, match=r"lacks PI\.json"):
        load_job("crossvid", data, {"tasks": "PI"})


def test_the_real_sample_rows_load_and_score(shared, tmp_path):
    samples = shared / "crossvid/samples"
    questions = {q.id: q for q in load_job("crossvid", samples, {}).questions}
    assert not any(question.fault for question in questions.values())
    assert questions["PSS/1"].answer == [5, 3, 4, 2, 1]
    assert "does obj_1 pass" in questions["MOC/0"].text
    summary = crosslens.import_replies(
        "crossvid", data=samples, tasks="FSA", replies=samples / "FSA_result.json", out=tmp_path
    )
    assert summary.scores["FSA"].authors_rule == pytest.approx((0.7857 + 0.4) / 3, abs=1e-4)


@pytest.mark.parametrize(
    ("task", "reply", "expected"),
    [
        ("CC", "B", (1, 1)),
        ("CC", "B.", (1, 0)),
        ("CC", "B\n", (1, 0)),
        ("CC", "<think>A?</think>sugar", (1, 0)),
        ("BU", "AC", (1, 1)),
        ("BU", "CA", (1, 0)),
        ("BU", "A", (0, 0)),
        ("PSS", "2->3->1", (1, 1)),
        ("PSS", "2 -> 3 -> 1", (1, 0)),
        ("FSA", " 15, 25\n", (1 / 3, 1 / 3)),
        ("FSA", "15s to 20s", (0.5, 0)),
        ("FSA", "nan,20", (0, 0)),
        ("FSA", "10,inf", (0, 0)),
    ],
)
def test_both_scores(imported, task, reply, expected):
    assert expected == pair(imported({task: [reply]}).scores[task])


def test_the_authors_compare_with_the_key_in_its_stored_order(imported):
    rows = {"BU": [row("BU", id, answer=["C", "A"]) for id in range(3)]}
    assert pair(imported({"BU": ["CA", "CA", "AC"]}, rows).scores["BU"]) == (1, 2 / 3)


def test_averages_are_of_tasks_and_the_overall_one_waits_for_a_judge(imported, tmp_path):
    replies = {task: [RIGHT.get(task, "B")] for task in ROWS} | {"CC": ["B", "A", "A", "A"]}
    summary = imported(replies)
    assert summary.scores["C.Avg"].value == 3.25 / 4
    assert (list(summary.unjudged_scores), summary.complete) == (["CCQA", "O.Avg"], False)
    with Server(lambda request: verdict([True, False], [True, False])) as server:
        summary = crosslens.score(tmp_path / "run", judge="openai/j", judge_base_url=server.url)
    assert summary.scores["O.Avg"].value == pytest.approx(0.875)


def test_the_published_averages_follow_from_the_published_tasks(shared):
    benchmark = CrossVid()
    metrics = benchmark.metrics([Question(id=t, task=t, kind="choice", text="") for t in TASKS])
    shipped = {entry.model: entry.scores for entry in benchmark.published()}
    with (shared / "crossvid/published.csv").open() as file:
        table = [line for line in csv.DictReader(file) if line["BU"]]
    assert len(table) == 22
    for line in table:
        for metric in metrics:
            parts = [[Observation(float(line[id]), 1, id) for id in part] for part in metric.parts]
            assert mean_value(parts) == pytest.approx(float(line[metric.name]), abs=0.1)
            assert shipped[line["model"]][metric.name] == float(line[metric.name])


def test_ccqa_is_pooled_by_points_and_looked_up_by_id(imported):
    rows = [row("CCQA", 1, scoring_points=["a", "b", "c"]), row("CCQA", 2)]
    rows.append(row("CCQA", 0, scoring_points=["lone"]))

    def script(request):
        if "['lone']" in request.text:
            return verdict([True], [True])
        return verdict([True, False, False], [False, True, False])

    with Server(script) as server:
        judging = {"judge": "openai/j", "judge_base_url": server.url}
        summary = imported(
            {"CCQA": ["x", "<think>private</think>y", ""]}, {"CCQA": rows}, **judging
        )
    assert pair(summary.scores["CCQA"]) == (3 / 12, 4 / 12)
    assert [request.model for request in server.requests] == ["j", "j"]
    assert all("<<<data " in r.text and "private" not in r.text for r in server.requests)


@pytest.mark.parametrize(
    "text",
    [
        "Both are covered.",
        verdict([True], [True]),
        verdict([True] * 3, [True] * 3),
        verdict([True, True], [True]),
        verdict(["yes", "no"], [True, True]),
        verdict([2, 0], [True, True]),
    ],
)
def test_unusable_verdicts(text):
    with pytest.raises(ValueError, match=r"JSON|list|entries"):
        read_verdict(text, 2)


def test_the_last_verdict_outside_reasoning_counts():
    full, half = verdict([True], [True]), verdict([True], [False])
    bare = '```json\n{"Coverage": [1], "correctness": [0]}\n```'
    for text in (f"It quotes {full}. Mine: {half}", f"<think>{full}</think>{half}", bare):
        assert read_verdict(text, 1).credits[MAIN] == Credit(0.5, 0.5)


@pytest.mark.parametrize(("bad", "unjudged"), [(2, 0), (3, 1)])
def test_a_bad_verdict_is_retried_and_then_unjudged(imported, bad, unjudged):
    good = verdict([True, True], [True, True])
    with Server(lambda request: "?" if request.number < bad else good) as server:
        summary = imported({"CCQA": ["x"]}, judge="openai/j", judge_base_url=server.url)
    assert (server.count, summary.counts["unjudged"]) == (3, unjudged)


def test_results_survive_export_and_import(imported, tmp_path):
    replies = {"CC": ["B", "B.", None], "FSA": [[15.0, 25.0], "nan,2"], "CCQA": ["煎", ""]}
    with Server(lambda request: verdict([True, False], [True, True])) as server:
        judging = {"judge": "openai/j", "judge_base_url": server.url}
        before = imported(replies, **judging)
        files = crosslens.export(tmp_path / "run", format="authors", to=tmp_path / "new/out")
        again = {"data": tmp_path / "data", "replies": tmp_path / "new/out", "out": tmp_path / "b"}
        assert crosslens.import_replies("crossvid", **again, **judging).scores == before.scores
    written = {file.stem: json.loads(file.read_text()) for file in files}
    assert [entry["correct"] for entry in written["CC_result"]] == [True, False, False]
    assert written["FSA_result"] == [
        {"id": 0, "answer": [15, 25], "iou": 1 / 3},
        {"id": 1, "answer": "nan,2", "iou": 0},
    ]
    assert written["CCQA_result"][0] == {"id": 0, "answer": "煎"}
    assert [entry["score"] for entry in written["CCQA_score"]] == [3, 0]


def test_a_reply_that_the_authors_dropped_counts_as_failed(imported):
    summary = imported({"CC": ["B"]}, {"CC": [row("CC", 0), row("CC", 1)]})
    assert (summary.scores["CC"].value, summary.counts["failed"]) == (0.5, 1)


def test_an_imported_reply_to_a_faulty_row_fails_with_the_rows_reason(imported, tmp_path):
    imported({"PI": ["B"]}, {"PI": [row("PI", ending=[3, 3])]})
    assert "Ending is empty" in read_run(tmp_path / "run").results[0].score.reason


def test_unknown_ids_are_refused_but_those_past_the_limit_are_not(imported):
    with pytest.raises(InputError, match="no question CC/1"):
        imported({"CC": ["B", "B"]}, {"CC": [row("CC")]})
    assert imported({"CC": ["B", "A"]}, limit=1).scores["CC"].value == 1


def test_the_question_files_cannot_be_imported_as_replies(tmp_path):
    data = write_questions(tmp_path, CC=[row("CC")])
    with pytest.raises(InputError, match="is a question"):
        crosslens.import_replies("crossvid", data=data, replies=data / "QA", out=tmp_path / "run")


def test_the_scripts_wording_is_read_and_never_run(ask, tmp_path):
    write_scripts(tmp_path / "data")
    summary, (request,) = ask("CC", [row("CC", options=["A) {x}", "B.y"])], frames=4)
    assert request.system == "Be {brief}."
    assert seen(request)[:3] == ["\nQ What is added?\nA) {x}\nB.y\nClip 1> ", (0, 0), "Clip 2> "]
    assert seen(request)[-1] == "Go\n"
    assert summary.protocol.prompts.startswith("authors:")

    _, (request,) = ask("MSR", out="drone", frames=44)
    texts = [part for part in request.parts if isinstance(part, str)]
    assert texts == [
        "obj_2 @1st A [21, 11, 63, 45]\nobj_1 @11th B [25, 11, 63, 45]|Left",
        "\nRight",
    ]

    def script(request):
        return "Fried." if request.images else verdict([True] * 2, [True] * 2)

    _, (_, judged) = ask("CCQA", script=script, out="open", judge="openai/j")
    assert judged.system == "Mark it."
    head, _, reply, _ = judged.text.split("\n")
    assert (head, reply) == ("How do they differ? One fries. ['fries', 'boils'] {json}", "Fried.")


@pytest.mark.parametrize(
    ("old", "new", "name", "expected"),
    [
        ("INFERENCE", "TAGGED", "prompt", "\nQ {QUESTION}\n{OPTIONS}\n{FRAMES}Go\n"),
        ("prompt = INFERENCE.", 'prompt = "{FRAMES}!".', "prompt", "{FRAMES}!"),
        ('{"role": "system", "content": "Be {brief}."}, ', "", "system", ""),
        ("Clip {idx + 1}> ", "{idx + 1})", "label", "{number})"),
    ],
)
def test_changed_words_in_a_script_are_followed(tmp_path, old, new, name, expected):
    write_scripts(write_questions(tmp_path), CC=SCRIPTS["CC"].replace(old, new))
    assert (
        load_job("crossvid", tmp_path, {"tasks": "CC"}).wording.templates[f"CC.{name}"] == expected
    )


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("def evaluate", "def def"),
        ("    return inf", '    prompt += "Think."\n    return inf'),
        ("inference(prompt, [])", 'inference(prompt + "Think.", [])'),
        ("\ndef evaluate", '\nINFERENCE += "Think."\ndef evaluate'),
        ('Go\\n"', 'Go\\n".strip()'),
        ("{QUESTION}", "{QUESTION!r}"),
        ("{QUESTION}", "{HINT}"),
        ('pair["question"]', 'pair["question"] + "Think."'),
        ('frames_str = ""', 'frames_str = "Look:"'),
        ("+ frame_str", '+ frame_str + "End."'),
        ('f"<frame>"', 'f"Frame: <frame>"'),
        ("idx + 1", "idx"),
        ('"Be {brief}."', "open('system.txt').read()"),
        ('"text": split', '"text": split + "Think."'),
        ("contents}]", 'contents}]\n    messages.append({"role": "user", "content": "Think."})'),
        ("contents}]", 'contents}]\n    messages[0]["content"] = "Think."'),
    ],
)
def test_a_script_that_cannot_be_followed_stops_its_own_task_only(tmp_path, old, new):
    assert old in SCRIPTS["CC"]
    write_scripts(write_questions(tmp_path), CC=SCRIPTS["CC"].replace(old, new))
    with pytest.raises(InputError, match=r"wording cannot be read from .*CC\.py"):
        load_job("crossvid", tmp_path, {"tasks": "CC"})
    assert load_job("crossvid", tmp_path, {"tasks": "MSR"}).wording.source == "authors"


def test_a_missing_script_is_not_made_up_for_with_other_words(tmp_path):
    write_scripts(write_questions(tmp_path))
    with pytest.raises(InputError, match=r"NC\.py"):
        load_job("crossvid", tmp_path, {"tasks": "NC"})


def test_only_the_chosen_questions_media_is_fetched(tmp_path):
    rows = {"BU": [row("BU", videos=["behavior/a.mp4"])], "PI": [row("PI")], "MOC": [row("MOC")]}
    questions = load_job("crossvid", write_questions(tmp_path, **rows), {}).questions
    assert sorted(CrossVid.download.media_files(tmp_path, questions)) == [
        "uav/bbox/1/22.json", "uav/bbox/2/22.json", "uav/frames/1/22-1/", "uav/frames/2/22-2/",
        "videos/cook/0.mp4",
    ]  # fmt: skip


def test_a_missing_box_file_is_reported_before_any_request(ask, tmp_path, media):
    shutil.copytree(media / "uav/frames", tmp_path / "data/uav/frames")
    with pytest.raises(InputError, match=r"(?s)missing.*bbox/1/22\.json"):
        ask("MSR", settings={})
