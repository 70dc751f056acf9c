"""The benchmarks that ship as TOML files."""

import csv
import io
import json
import re
import tarfile
import zipfile
from collections import Counter
from pathlib import Path
from statistics import fmean

import pyarrow
import pyarrow.parquet
import pytest

import crosslens
from crosslens.benchmarks import find_benchmark
from crosslens.core import Question
from tests.engine import test_fetching
from tests.support.videos import read_frame, write_video

serve = test_fetching.serve

LETTERED = ["A. Ann", "B. Bo"]


def load(name, data):
    benchmark = find_benchmark(name)
    return benchmark.load(data, benchmark.defaults)


def parquet(rows):
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist(rows), file := io.BytesIO())
    return file.getvalue()


def packed(kind, files):
    buffer = io.BytesIO()
    if kind == "zip":
        with zipfile.ZipFile(buffer, "w") as archive:
            for name, content in files.items():
                archive.writestr(name, content)
    else:
        with tarfile.open(fileobj=buffer, mode="w") as archive:
            for name, content in files.items():
                member = tarfile.TarInfo(name)
                member.size = len(content)
                archive.addfile(member, io.BytesIO(content))
    return buffer.getvalue()


def score(name, data, replies, folder):
    """Score replies, by question id, as `import` does."""
    rows = [{"id": id, "reply": reply} for id, reply in replies.items()]
    (folder / "replies.jsonl").write_text("\n".join(map(json.dumps, rows)))
    return crosslens.import_replies(
        name, data=data, replies=folder / "replies.jsonl", out=folder / "run"
    ).scores


@pytest.mark.parametrize(
    ("name", "kinds", "faulty", "first"),
    [
        ("cvbench", {"choice": 1000}, 0, ("B", "CVBench/0/0Hd95ulYOT8.mp4")),
        ("videomme", {"choice": 2700}, 0, ("C", "data/fFjv93ACGo8.mp4")),
        ("mvbench", {"choice": 4000}, 0, ("C", "video/ssv2_video/166583.webm")),
        ("mlvu", {"choice": 2175}, 5, ("A", "video/1_plotQA/movie101_66.mp4")),
        ("longvideobench", {"choice": 1337}, 0, ("B", "videos/86CxyhFV9MI.mp4")),
        ("egoschema", {"choice": 500}, 0, ("D", "videos/0074f737-11cb-497d-8d07-77c3a8127391.mp4")),
        ("tempcompass", {"choice": 1580 + 1503, "yes_no": 2453}, 0, ("A", "videos/1034419625.mp4")),
        ("charades-sta", {"interval": 3720}, 0, ([24.3, 30.4], "Charades_v1_480/3MSZA.mp4")),
    ],
)
def test_each_real_file_loads_whole(shared, name, kinds, faulty, first):
    data = shared / "other-benchmarks" / name
    questions = load(name, data)
    assert Counter(question.kind for question in questions) == kinds
    assert len({question.id for question in questions}) == len(questions)
    assert sum(bool(question.fault) for question in questions) == faulty
    assert (questions[0].answer, questions[0].videos[0].path) == (first[0], str(data / first[1]))
    benchmark = find_benchmark(name)
    for question in (question for question in questions[::23] if not question.fault):
        credit = benchmark.grade(question, benchmark.ideal_reply(question), ()).credits["main"]
        assert (credit.value, credit.authors_rule) == (1, 1), question.id


def test_egoschemas_keys_agree_with_the_copys_texts(shared):
    data = shared / "other-benchmarks/egoschema"
    with (data / "EgoSchema.csv").open() as file:
        texts = [row["answer"].strip() for row in csv.DictReader(file)]
    assert [q.options[ord(q.answer) - ord("A")] for q in load("egoschema", data)] == texts


def test_mlvus_mean_counts_each_task_alike(shared, tmp_path):
    data = shared / "other-benchmarks/mlvu"
    replies, shares = {}, []
    for file in sorted(data.glob("json/*.json")):
        rows = json.loads(file.read_text())
        replies |= {f"{row['question_type']}/{at}": "A" for at, row in enumerate(rows)}
        shares.append(fmean(row["candidates"][0] == row["answer"] != "" for row in rows))
    assert score("mlvu", data, replies, tmp_path)["M-Avg"].value == pytest.approx(fmean(shares))


def test_recall_at_each_overlap(tmp_path):
    (tmp_path / "charades_sta_test.txt").write_text(
        "".join(f"V{n} 0 10##sits.\n" for n in range(4))
    )
    replies = {"0": "0 - 10", "1": "From 0 to 5 s.", "2": "0, 4", "3": "Never."}
    scores = score("charades-sta", tmp_path, replies, tmp_path)
    assert {name: (each.value, each.authors_rule) for name, each in scores.items()} == {
        "R@0.3": (0.75, 0.5),
        "R@0.5": (0.5, 0.5),
        "R@0.7": (0.25, 0.25),
        "mIoU": pytest.approx((1.9 / 4, 1.5 / 4)),
    }


def test_vsi_bench_averages_its_directions_and_then_its_eight_tasks(tmp_path):
    numeric = [
        "object_counting",
        "object_abs_distance",
        "object_size_estimation",
        "room_size_estimation",
    ]
    tasks = [*find_benchmark("vsi-bench").card.tasks, *["object_rel_direction_easy"] * 2]
    rows = [
        {"id": id, "dataset": "scannet", "scene_name": f"s{id}", "question_type": task}
        | {"question": "What?", "options": None if task in numeric else LETTERED}
        | {"ground_truth": "20" if task in numeric else "B"}
        for id, task in enumerate(tasks)
    ]
    (tmp_path / "test.jsonl").write_text("\n".join(map(json.dumps, rows)))
    replies = {
        str(id): "22.5" if task in numeric else "B" if task.endswith("easy") else "A"
        for id, task in enumerate(tasks)
    }
    scores = score("vsi-bench", tmp_path, replies, tmp_path)
    assert scores["object_counting"].value == pytest.approx(0.8)
    assert scores["object_rel_direction"].value == pytest.approx(1 / 3)
    assert scores["overall"].authors_rule == pytest.approx((4 * 0.8 + 1 / 3) / 8)


@pytest.mark.parametrize(
    ("reply", "credit"),
    [("Option 2", (1, 1)), ("2", (1, 1)), ("I choose option 2.", (1, 0)), ("Option 1", (0, 0))],
)
def test_captions_are_named_by_their_own_labels(tmp_path, reply, credit):
    row = {
        "question": "Which?\nOption 1: He sits.\nOption 2: He runs.",
        "answer": "Option 2: He runs.",
    }
    (tmp_path / "caption_matching.json").write_text(json.dumps({"v": {"action": [row]}}))
    found = score("tempcompass", tmp_path, {"caption_matching/0": reply}, tmp_path)["action"]
    assert (found.value, found.authors_rule) == credit


def hub_files(name, video):
    """Return the data set as the Hub lays it out, with one question whose key is B."""
    srt = b"1\n00:00:00,200 --> 00:00:00,400\nMissed\n\n2\n00:00:00,800 --> 00:00:02,000\nHello\n"
    lines = [
        {"start": "00:00:10.100", "end": "00:00:10.700", "line": "Hello"},
        {"timestamp": [20.0, 21.0], "text": "Missed"},
    ]
    row = {"question": "Who?", "options": LETTERED, "answer": "B"}
    plain = {"question": "Who?", "candidates": ["Ann", "Bo"], "answer": "Bo", "video": "v.mp4"}
    labels = dict.fromkeys(["task_type", "duration", "domain", "sub_category", "level"], "x")
    match name:
        case "cvbench":
            videos = {
                "video_1": "0/v.mp4",
                "video_2": "0/v.mp4",
                "video_3": "None",
                "video_4": None,
            }
            return {
                "data/test-00000-of-00001.parquet": parquet([row | labels | videos | {"id": 0}]),
                "CVBench.zip": packed("zip", {"0/v.mp4": video}),
            }
        case "mvu-eval":
            more = {"task": "TR", "ground_truth": "B", "video_paths": ["v.mp4", "more/v.mp4"]}
            questions = json.dumps({"0": row | more}).encode()
            return {"MVU_Eval_QAs.json": questions, "v.mp4": video, "more/v.mp4": video}
        case "all-angles":
            more = {"index": 0, "A": "x", "B": "y", "C": "z", "image_path": ["s/v.mp4"] * 2}
            more |= {"category": "counting", "sourced_dataset": "EgoHumans"}
            questions = json.dumps([{"question": "Who?", "answer": "B"} | more]).encode()
            return {"data.json": questions, "s/v.mp4": video}
        case "videomme":
            rows = [row | labels | {"videoID": "v", "question_id": "001-1"}]
            return {
                "videomme/test-00000-of-00001.parquet": parquet(rows),
                "videos_chunked_01.zip": packed("zip", {"data/v.mp4": video}),
                "subtitle.zip": packed("zip", {"subtitle/v.srt": srt}),
            }
        case "mvbench":
            return {
                "json/action_sequence.json": json.dumps(
                    [plain | {"start": 0.5, "end": 0.8}]
                ).encode(),
                "video/data0613.zip": packed("zip", {"data0613/star/Charades_v1_480/v.mp4": video}),
            }
        case "mlvu":
            questions = json.dumps([plain | {"question_type": "ego"}]).encode()
            return {"MLVU/json/3_ego.json": questions, "MLVU/video/3_ego/v.mp4": video}
        case "longvideobench":
            more = {"id": "v_0", "video_id": "v", "video_path": "v.mp4", "subtitle_path": "v.json"}
            more |= {"starting_timestamp_for_subtitles": 10, "correct_choice": 1, "level": "x"}
            more |= {"question_category": "S2E", "topic_category": "x", "duration_group": 15}
            videos = packed("tar", {"videos/v.mp4": video})
            return {
                "lvb_val.json": json.dumps([plain | more]).encode(),
                "videos.tar.part.aa": videos[:700],
                "videos.tar.part.ab": videos[700:],
                "subtitles.tar": packed("tar", {"subtitles/v.json": json.dumps(lines).encode()}),
            }
        case "egoschema":
            rows = [{"question": "Who?", "option": LETTERED, "answer": "1", "video_idx": "v"}]
            return {
                "Subset/test-00000-of-00001.parquet": parquet(rows),
                "videos_chunked_01.zip": packed("zip", {"videos/v.mp4": video}),
            }
        case "vsi-bench":
            more = {"id": 0, "dataset": "scannet", "scene_name": "v", "ground_truth": "B"}
            questions = json.dumps(row | more | {"question_type": "route_planning"}).encode()
            return {"test.jsonl": questions, "scannet.zip": packed("zip", {"scannet/v.mp4": video})}
        case "tempcompass":
            rows = [
                {"video_id": "v", "dim": "x", "question": "Who?\nA. Ann\nB. Bo", "answer": "B. Bo"}
            ]
            return {
                "multi-choice/test-00000-of-00001.parquet": parquet(rows),
                "tempcompass_videos.zip": packed("zip", {"videos/v.mp4": video}),
            }
    rows = [{"video": "v.mp4", "caption": "sits.", "timestamp": [0.25, 0.5]}]
    return {
        "data/test-00000-of-00001.parquet": parquet(rows),
        "Charades_v1_480_part_1.zip": packed("zip", {"Charades_v1_480/v.mp4": video}),
    }


@pytest.mark.parametrize(
    ("name", "frames", "layout"),
    [
        ("cvbench", [0, 9, 0, 9], "Video 1 # # Video 2 # #"),
        ("mvu-eval", [0, 9, 0, 9], "Video 1 # # Video 2 # #"),
        ("all-angles", [0, 0], "View 1 # View 2 #"),
        ("videomme", [0, 9], "Video 1 # # Video 1 Hello"),
        ("mvbench", [5, 8], "Video 1 # #"),
        ("mlvu", [0, 9], "Video 1 # #"),
        ("longvideobench", [0, 9], "Video 1 # Hello #"),
        ("egoschema", [0, 9], "Video 1 # #"),
        ("vsi-bench", [0, 9], "Video 1 # #"),
        ("tempcompass", [0, 9], "Video 1 # #"),
        ("charades-sta", [0, 9], "Video 1 [0.0 s] # [0.9 s] #"),
    ],
)
def test_each_is_fetched_and_run(tmp_path, serve, name, frames, layout):
    write_video(tmp_path / "v.mp4", 10)
    files = hub_files(name, (tmp_path / "v.mp4").read_bytes())
    serve(find_benchmark(name).download.repository, files)
    assert not crosslens.fetch(name, data=tmp_path / "data").missing
    requests = []

    def model(request):
        requests.append(request)
        return "0.25 - 0.5" if name == "charades-sta" else "B"

    options = {"frames": 2, "subtitles": "Hello" in layout, "out": tmp_path / "run"}
    summary = crosslens.run(name, data=tmp_path / "data", model=model, **options)
    assert {(each.value, each.authors_rule) for each in summary.scores.values()} == {(1, 1)}
    [request] = requests
    assert [read_frame(image.data)[1] for image in request.images] == frames
    text = "".join(part if isinstance(part, str) else "#" for part in request.parts)
    assert " ".join(re.findall(r"V\w+ \d|#|Hello|Missed|\[.*?\]", text)) == layout


def test_the_example_of_the_docs_adds_next_qa(tmp_path):
    page = (Path(__file__).parents[2] / "docs/benchmarks.md").read_text()
    [example] = re.findall(r"```toml\n(.*?)```", page, re.DOTALL)
    assert example.count("\n") < 30
    (tmp_path / "benchmark.toml").write_text(example)
    (tmp_path / "map_vid_vidorID.json").write_text('{"40": "1106/40"}')
    types = ["CW", "CH", "TN", "TP", "TC", "DC", "DL", "DO"]
    (tmp_path / "val.csv").write_text(
        "video,frame_count,width,height,question,answer,qid,type,a0,a1,a2,a3,a4\n"
        + "".join(f"40,9,8,8,why,{n % 2},{n},{each},4,3,2,1,0\n" for n, each in enumerate(types))
    )
    file = tmp_path / "benchmark.toml"
    assert load(file, tmp_path)[0].videos[0].path == str(tmp_path / "NExTVideo/1106/40.mp4")
    scores = score(file, tmp_path, {f"40_{n}": "A" for n in range(8)}, tmp_path)
    values = [scores[name].value for name in ("causal", "temporal", "descriptive", "overall")]
    assert values == pytest.approx([1 / 2, 2 / 3, 1 / 3, 1 / 2])
    (tmp_path / "map_vid_vidorID.json").unlink()
    assert load(file, tmp_path)[0].videos[0].path == str(tmp_path / "NExTVideo/40.mp4")


def test_egoschemas_own_files_give_the_subset_or_a_submission(tmp_path):
    options = {f"option {n}": text for n, text in enumerate("vwxyz")}
    rows = [{"q_uid": id, "question": "Why?"} | options for id in ("a", "b")]
    (tmp_path / "questions.json").write_text(json.dumps(rows))
    (tmp_path / "subset_answers.json").write_text('{"b": 4}')
    assert [(q.id, q.answer) for q in load("egoschema", tmp_path)] == [("b", "E")]
    full = {"settings": {"split": "full"}, "blind": True, "out": tmp_path / "run"}
    crosslens.run("egoschema", data=tmp_path, model=lambda request: "C", **full)
    [file] = crosslens.export(tmp_path / "run", format="authors", to=tmp_path / "sent.json")
    assert json.loads(file.read_text()) == {"a": 2, "b": 2}


@pytest.mark.parametrize(
    ("name", "reply", "credit"),
    [
        ("videomme", "I think A is wrong. So B", 1),
        ("videomme", "The answer is B, not C.", 0),
        ("mvbench", "(b) Bo", 1),
        ("mvbench", "It is a man, so B.", 0),
        ("longvideobench", "The best answer is B.", 1),
        ("longvideobench", "Answer: B", 0),
        ("egoschema", "(B), and not A.", 1),
        ("egoschema", "**B**", 0),
        ("cvbench", "The answer is B.", 1),
        ("cvbench", "Answer: B", 0),
        ("mvu-eval", " b) Bo", 1),
        ("mvu-eval", "(B)", 0),
        ("vsi-bench", "B. Bo", 1),
        ("vsi-bench", "B) Bo", 0),
        ("tempcompass", "B) Bo", 1),
        ("tempcompass", "(B)", 0),
    ],
)
def test_authors_rules_keep_their_quirks(name, reply, credit):
    options = ("Ann", "Bo", "Cy", "Di")
    question = Question(id="1", task="t", kind="choice", text="Who?", options=options, answer="B")
    assert find_benchmark(name).authors_rule(question, reply) == credit
