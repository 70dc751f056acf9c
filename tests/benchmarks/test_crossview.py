import io
import json
import random

import numpy as np
import pytest
from PIL import Image

import crosslens
from crosslens import InputError
from crosslens.benchmarks.crossview import CrossView, measures
from tests.support.jobs import load_job, write_json
from tests.support.server import Server, error
from tests.support.videos import image_size, read_frame, read_grid, write_video

SIZE = (320, 240)
CLIPS = {
    "videos/rear.mp4": 30,
    "videos/front.mkv": 21,
    "videos/side.mp4": 3,
    "videos/one/cam.mp4": 4,
    "videos/two/cam.mp4": 4,
    "videos/2018-03-05.13-10-01.13-15-01.bus.G331.r13.avi": 40,
    "videos/2018-03-05.13-10-00.13-15-00.bus.G340.r13.avi": 40,
}
PATHS = list(CLIPS)
REAL = "crossview/{}_Qwen_Qwen2.5-VL-7B-Instruct_camera.json"


def row(**changes):
    return {
        "question": "Who leaves first?",
        "options": ["A. The guard", "B. The courier"],
        "answer": "B",
        "scene_id": "lobby_1",
        "video_paths": PATHS[:2],
        "camera_names": {"rear": "Rear", "front": "Front"},
    } | changes


def counting(answer="4"):
    return row(question="How many cars?", options=None, answer=answer)


def summary_row(answer="A courier walks in and leaves a parcel."):
    return row(question="Sum it up.", options=None, answer=answer)


@pytest.fixture(scope="module")
def media(tmp_path_factory):
    root = tmp_path_factory.mktemp("media")
    for camera, (path, frames) in enumerate(CLIPS.items()):
        write_video(root / path, frames, camera=camera, size=SIZE, b_frames=0)
    red = np.full((48, 64, 3), (255, 0, 0), np.uint8)
    write_video(root / "videos/red.mp4", 2, size=(64, 48), draw=lambda *frame: red)
    return root


@pytest.fixture
def data(tmp_path, media):
    (tmp_path / "data").mkdir()
    (tmp_path / "data/videos").symlink_to(media / "videos")
    return tmp_path / "data"


@pytest.fixture
def ask(tmp_path, data, media, monkeypatch):
    """Run rows against a script, and return the summary and the requests."""
    monkeypatch.setenv("CROSSLENS_CACHE", str(media / "cache"))
    shared = {"settings": {"video_root": str(media)}}

    def run(rows, script=lambda request: "b", category="temporal", out="run", **options):
        write_json(data / f"meva/qa_{category}.json", rows)
        with Server(script) as server:
            options = {"frames": 2, "concurrency": 1, "base_url": server.url} | shared | options
            summary = crosslens.run(
                "crossview", data=data, model="openai/org/m", out=tmp_path / out, **options
            )
        return summary, server.requests

    return run


def seen(request):
    return [part if isinstance(part, str) else read_frame(part) for part in request.parts]


def pair(score):
    return pytest.approx((score.value, score.authors_rule))


def test_uniform_shows_each_camera_in_turn_at_full_size_and_then_asks(ask):
    _, (request,) = ask([row(video_paths=PATHS[:3])], frames=4)
    first, *middle, last = seen(request)
    assert first.endswith("\nRear:")
    assert middle == [
        (0, 0), (0, 9), (0, 19), (0, 29), "Front:", (1, 0), (1, 6), (1, 13), (1, 20),
        "side:", (2, 0), (2, 1), (2, 2),
    ]  # fmt: skip
    assert last.startswith("Who leaves first?\nA. The guard\nB. The courier\n\n")
    assert image_size(request.images[0]) == SIZE
    assert (request.system, request.body["temperature"]) == (None, 0)
    assert request.body["max_tokens"] >= 1024


@pytest.mark.parametrize("sampler", ["uniform", "stitched"])
def test_red_stays_red_and_a_lone_camera_has_no_label_in_the_text(ask, sampler):
    _, (request,) = ask([row(video_paths=["videos/red.mp4"])], sampler=sampler)
    red, _, blue = Image.open(io.BytesIO(request.images[0])).getpixel((60, 45))
    assert (red > 240, blue < 15) == (True, True)
    assert "red:" not in request.text


def test_stitched_sorts_by_stem_and_takes_the_shortest_videos_indices(ask):
    _, (request,) = ask([row()], sampler="stitched", frames=3)
    assert [read_grid(image, 2) for image in request.images] == [
        [(1, number), (0, number)] for number in (0, 10, 20)
    ]


def test_meva_clips_are_stitched_on_one_clock(ask):
    _, (request,) = ask([row(video_paths=PATHS[5:])], sampler="stitched")
    assert [read_grid(image, 2) for image in request.images] == [
        [(6, 10), (5, 0)],
        [(6, 39), (5, 29)],
    ]


def test_cameras_with_equal_stems_are_both_shown(ask):
    _, (request,) = ask([row(video_paths=PATHS[3:5])], frames=1)
    assert seen(request)[1:4] == [(3, 0), "cam (two/cam.mp4):", (4, 0)]


@pytest.mark.parametrize("names", [{"rear": "rear", "front": "front"}, ["front", "rear"]])
def test_the_release_dialect_asks_the_same(ask, names):
    _, (generated,) = ask([row(camera_names={})], category="spatio_temporal")
    released = {
        "question": "Who leaves first?",
        "options": {"B": "The courier", "A": "The guard"},
        "answer": "B",
        "slot": "lobby_1",
        "video_paths": PATHS[:2],
        "metadata": {"camera_names": names},
    }
    summary, (request,) = ask([released], category="spatio_temporal", out="release")
    assert request.parts == generated.parts
    assert summary.scores["meva/spatio_temporal"].value == 1


def test_labels_come_from_the_releases_metadata(data):
    released = row(camera_names=None, metadata={"camera_names": {"rear": "Dock"}})
    path = write_json(data / "meva/qa_spatial.json", [released])
    (question,) = load_job("crossview", path, {}).questions
    assert [view.name for view in question.views] == ["Dock", "front"]


def test_data_is_all_datasets_or_one_or_a_file(data):
    for name in ("meva", "Ego_Exo4D", "nuscenes"):
        write_json(data / name / "qa_best_camera.json", [row(question_type="camera")])
    write_json(data / "meva/qa_counting.json", [counting()])
    write_json(data / "meva/qa_best_camera_pre_regenerate.json", [row()])

    def ids(path, **options):
        questions = load_job("crossview", path, options).questions
        assert {q.views[0].video.path for q in questions} == {str(data / PATHS[0])}
        return [question.id for question in questions]

    meva = ["meva/counting/0", "meva/best_camera/0"]
    assert ids(data) == ["nuscenes/best_camera/0", *meva, "ego-exo4d/best_camera/0"]
    assert ids(data / "meva") == ids(data, settings={"dataset": "MEVA"}) == meva
    assert ids(data / "meva/qa_counting.json") == ids(data, tasks="counting") == meva[:1]
    with pytest.raises(InputError, match="Did you mean 'meva'"):
        ids(data, settings={"dataset": "meve"})
    (data / "meva/qa_spatial.json").write_text("")
    with pytest.raises(InputError, match=r"qa_spatial\.json does not hold"):
        ids(data)


def test_errors_missing_cameras_and_broken_rows_stay_in_the_denominator(ask):
    rows = [
        row(),
        row(question="Fail."),
        row(video_paths=[PATHS[0], "videos/absent.mp4"]),
        row(video_paths=[]),
        row(question='{"question": "Who', options={}, answer=""),
    ]
    with pytest.raises(InputError, match=r"absent\.mp4"):
        ask(rows)
    summary, requests = ask(
        rows, lambda r: error(400) if "Fail" in r.text else "b", allow_missing=True
    )
    assert (summary.scores["overall"].value, summary.counts["failed"]) == (0.2, 4)
    assert all(len(request.images) == 4 for request in requests)


@pytest.mark.parametrize(
    ("reply", "expected"),
    [
        (" b\n", (1, 1)),
        ("B. The courier", (1, 1)),
        ("(b)", (1, 0)),
        ("Both leave, but the answer is B.", (1, 0)),
        ("B? No, the answer is A.", (0, 1)),
    ],
)
def test_only_the_authors_rule_cuts_a_choice_to_one_token(ask, reply, expected):
    summary, _ = ask([row()], lambda request: reply, blind=True)
    assert expected == pair(summary.scores["meva/temporal"])


@pytest.mark.parametrize(
    ("key", "reply", "partial", "exact"),
    [
        ("4", "4\n", (1, 1), (1, 1)),
        ("4", "5", (0.75, 0.75), (0, 0)),
        ("4", "three", (0.75, 0), (0, 0)),
        (4, "Camera 2 shows them all, so the answer is 4.", (1, 0.5), (1, 0)),
        ("4", "9", (0, 0), (0, 0)),
        ("0", "0", (1, 1), (1, 1)),
        ("0", "1", (0, 0), (0, 0)),
    ],
)
def test_counting(ask, key, reply, partial, exact):
    summary, _ = ask([counting(key)], lambda request: reply, "counting", blind=True)
    assert partial == pair(summary.scores["meva/counting"])
    assert exact == pair(summary.scores["meva/counting_exact"])
    assert "overall" not in summary.scores


def test_rouge_equals_the_librarys():
    from rouge_score.rouge_scorer import RougeScorer

    scorer, chance = RougeScorer(measures.ROUGE, use_stemmer=True), random.Random(0)
    words = ["walks", "walking", "The", "the", "cars,", "car", "3.5", "café", "its", "it", "\n"]
    for _ in range(200):
        texts = [" ".join(chance.choices(words, k=chance.choice([0, 1, 2, 9, 80]))) for _ in "ab"]
        expected = [score.fmeasure for score in scorer.score(*texts).values()]
        assert measures.rouge(*texts) == pytest.approx(expected)


def test_summaries_get_rouge_at_once_and_the_judges_score_later(ask, tmp_path):
    replies = ["<think>hm</think>A courier walks in", "<think>hm</think>"]
    summary, requests = ask([summary_row()] * 2, lambda r: replies[r.number], "summarization")
    assert requests[0].parts[-1] == "Sum it up."
    assert (requests[0].body["temperature"], requests[0].body["max_tokens"]) == (0.7, 1024)
    assert pair(summary.scores["meva/summarization_rouge1"]) == (8 / 12 / 2, 8 / 15 / 2)
    assert list(summary.unjudged_scores) == ["meva/summarization"]

    verdicts = ["It has 1 gap.", "<score>7</score>", "Gaps. <score>0.75</score>"]
    with Server(lambda request: verdicts[request.number]) as server:
        summary = crosslens.score(tmp_path / "run", judge="openai/j", judge_base_url=server.url)
    assert (summary.scores["meva/summarization"].value, summary.complete) == (0.375, True)
    assert ">>>\nA courier walks in\n<<<end" in server.requests[0].text


def test_results_survive_export_and_import(ask, data, tmp_path):
    write_json(data / "meva/qa_counting.json", [counting()])
    write_json(data / "agibot/qa_summarization.json", [summary_row()])
    write_json(data / "agibot/qa_best_camera.json", [row(question_type="camera", answer="A")])
    replies = {"Who": "(B)", "How": "5", "Sum": "A courier."}
    before, _ = ask([row(), row()], lambda r: replies[r.parts[-1][:3]], sampler="stitched")
    files = crosslens.export(tmp_path / "run", format="authors", to=tmp_path / "out")
    counted = tmp_path / "out/org_m/meva/stitched/org_m_meva_stitched_counting.json"
    assert (len(files), counted in files) == (4, True)
    assert json.loads(counted.read_text()) == {
        "lobby_1_counting_0": {
            "question": "How many cars?", "predicted_answer": "5", "correct_answer": "4",
            "partial_credit": 0.75, "is_correct": 0, "question_type": "counting",
            "strategy": "stitched",
        }
    }  # fmt: skip
    after = crosslens.import_replies(
        "crossview", data=data, replies=tmp_path / "out", out=tmp_path / "again"
    )
    assert (after.scores, after.protocol.sampler) == (before.scores, "stitched")
    assert pair(after.scores["overall"]) == (2 / 3, 0)
    for folder, results in ((data / "meva", "out"), (tmp_path / "renamed", "out/org_m/meva")):
        (data / "meva").rename(folder)
        part = crosslens.import_replies(
            "crossview",
            data=folder,
            replies=tmp_path / results,
            out=tmp_path / f"{folder.name}.run",
        )
        assert part.counts["answered"] == 3


def test_another_runs_results_are_never_overwritten(ask, tmp_path):
    ask([row()], lambda request: "a", out="first", blind=True)
    ask([row()], lambda request: "b", out="second", blind=True)
    for _ in range(2):
        crosslens.export(tmp_path / "first", format="authors", to=tmp_path / "out")
    with pytest.raises(InputError, match="Other results are already in"):
        crosslens.export(tmp_path / "second", format="authors", to=tmp_path / "out")


@pytest.mark.parametrize(
    ("name", "changes", "message"),
    [
        ("elsewhere_temporal_0", {}, "answers no question"),
        ("lobby_1_temporal_5", {"question": "What else?"}, "answers no question"),
        ("lobby_1_temporal_0", {"correct_answer": "a"}, "made from other data"),
        ("lobby_1_spatial_0", {}, "must be named"),
    ],
)
def test_results_of_other_data_are_refused(data, tmp_path, name, changes, message):
    write_json(data / "meva/qa_temporal.json", [row()])
    result = {"question": "Who leaves first?", "predicted_answer": "b", "correct_answer": "b"}
    path = write_json(tmp_path / "r.json", {name: result | {"question_type": "temporal"} | changes})
    with pytest.raises(InputError, match=message):
        crosslens.import_replies("crossview", data=data, replies=path, out=tmp_path / "run")


@pytest.mark.parametrize(("strategy", "right"), [("uniform", 59), ("stitched", 75)])
def test_the_real_results_score_as_recorded(shared, tmp_path, strategy, right):
    results = shared / REAL.format(strategy)
    rebuilt = [
        {
            "question": result["question"],
            "options": {letter: f"Camera {letter}" for letter in "ABCDEF"},
            "answer": result["correct_answer"].upper(),
            "question_type": "camera",
            "video_id": name.rpartition("_camera_")[0],
        }
        for name, result in json.loads(results.read_text()).items()
    ]
    write_json(tmp_path / "data/ego-exo4d/qa_best_camera.json", rebuilt)
    for out, data in (("rebuilt", tmp_path / "data"), ("itself", results)):
        summary = crosslens.import_replies(
            "crossview", data=data, replies=results, out=tmp_path / out
        )
        score = summary.scores["overall"]
        assert (score.n, score.authors_rule, summary.complete) == (250, right / 250, True)
    (file,) = crosslens.export(tmp_path / "itself", format="authors", to=tmp_path / "out.json")
    assert json.loads(file.read_text()) == json.loads(results.read_text())


def test_every_real_meva_question_loads_with_its_clock(shared, tmp_path):
    converted = json.loads((shared / "crossview/meva_questions_converted.json").read_text())
    for entry in converted:
        entry["video_paths"] = [v for k, v in entry.items() if k.startswith("video_") and v]
    path = write_json(tmp_path / "meva/all.json", converted)
    questions = load_job("crossview", path, {}).questions
    assert (len(questions), any(question.fault for question in questions)) == (1033, False)
    assert max(view.offset_seconds for question in questions for view in question.views) == 9


def test_published_scores_are_under_our_names(data):
    for dataset in ("nuscenes", "meva", "ego-exo4d", "agibot"):
        write_json(data / dataset / "qa_counting.json", [counting()])
        for category in ("temporal", "event_ordering", "spatial", "best_camera"):
            write_json(data / dataset / f"qa_{category}.json", [row()])
    names = {m.name for m in CrossView().metrics(load_job("crossview", data, {}).questions)}
    published = {name for entry in CrossView().published() for name in entry.scores}
    assert published
    assert published <= names


def test_rows_with_no_videos_are_asked_only_blind(ask):
    blind, requests = ask([row(video_paths=None)], blind=True)
    assert blind.complete and not requests[0].images
    sighted, requests = ask([row(video_paths=None)], out="sighted")
    assert sighted.counts["failed"] == 1 and not requests
