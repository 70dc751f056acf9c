import json
import re
from collections import Counter
from pathlib import Path

import pytest

from crosslens.construction import generate, verify
from crosslens.construction.authoring.collection import labelled_videos
from crosslens.construction.ledger import Ledger
from crosslens.core import InputError, StopError
from crosslens.reporting.review.clues import list_notes
from tests.construction.samples import rows_of, write_rows
from tests.support.jobs import cli, read_rows
from tests.support.server import Server, completion, error
from tests.support.videos import read_frame, write_video

VIDEOS = {"soup/a.mp4": 0, "soup/b.MP4": 1, "soup/c.mkv": 2, "tea/a.mp4": 3, "tea/b.mp4": 4}


@pytest.fixture(scope="module")
def footage(tmp_path_factory):
    folder = tmp_path_factory.mktemp("footage")
    for name, camera in (VIDEOS | {"alone/a.mp4": 5}).items():
        (folder / name).parent.mkdir(exist_ok=True)
        write_video(folder / name, 30, camera=camera)
    (folder / "soup/notes.txt").write_text("not a video")
    return folder


def drafted(request, **changes):
    cameras = " ".join(dict.fromkeys(re.findall(r"Camera (\d)", request.text)))
    task = re.search(r"Ask (\w+ \w+ \w+)", request.text)[1]
    draft = {"question": f"On {cameras}: {task}?", "right": "true", "rationale": "Because."}
    return json.dumps(draft | {"wrong": ["false", "untrue", "wrong"]} | changes)


def key_letter(request):
    return re.search(r"([A-D])\. true", request.text)[1]


def scripted(draft=drafted, answer=lambda request: "UNKNOWN" if request.images else "A"):
    def script(request):
        if "consecutive frames" in request.text:
            cameras, numbers = zip(*map(read_frame, request.images), strict=True)
            return f"Camera {cameras[0]} shows frames {numbers}."
        return draft(request) if "timed captions" in request.text else answer(request)

    return Server(script)


def make(server, footage, out, **options):
    served = {"model": "openai/eyes", "base_url": server.url, "frames": 8}
    return generate("captions", data=footage, out=out, **served | options)


def test_the_command_drafts_from_true_captions_and_waits_for_a_person(footage, tmp_path):
    with scripted() as server, scripted() as other:
        done = cli(
            "generate", "captions", "--data", footage, "--out", tmp_path, "--model", "openai/eyes",
            "--base-url", server.url, "--writer", "openai/pen", "--writer-base-url", other.url,
            "--test-share", 0.5, "--concurrency", 2,
        )  # fmt: skip
    assert done.returncode == 0
    assert "model-labelled, and unverified" in done.stdout
    assert server.peak <= 2
    assert {(r.model, len(r.images)) for r in other.requests} == {("pen", 0)}
    assert not any("Because." in request.text for request in server.requests)
    rows = rows_of(tmp_path)
    assert Counter(row["group"] for row in rows) == {"soup": 3 * 4, "tea": 3 * 1}
    assert len({row["answer"] for row in rows}) > 2
    assert len({(row["group"], row["split"]) for row in rows}) == 2
    for row in rows:
        assert row["options"]["ABCD".index(row["answer"])] == "true"
        for video in row["videos"]:
            camera = VIDEOS[video["path"].removeprefix(f"{footage}/")]
            assert row["provenance"]["captions"][video["name"]] == (
                f"[0.0 to 1.7 s] Camera {camera} shows frames (0, 5, 11, 17).\n"
                f"[2.3 to 2.9 s] Camera {camera} shows frames (23, 29)."
            )

    evidence = dict(list_notes(rows[0]))
    assert (evidence["Rationale"], "right in 0 of 2" in evidence["Only Video 2"]) == (
        "Because.",
        True,
    )
    assert evidence["Video 1"] == rows[0]["provenance"]["captions"]["Video 1"]

    assert cli("verify", tmp_path).returncode == 1
    ledger = Ledger(tmp_path)
    for row in rows[1:]:
        ledger.accept(row["id"])
    edited = rows_of(tmp_path)
    edited[0]["review"], edited[1]["question"] = "accepted", "Changed since?"
    write_rows(tmp_path, edited)
    result = verify(tmp_path)
    assert (result.sound, result.accepted) == ({}, 13)
    assert result.unverified == [rows[0]["id"], rows[1]["id"]]


def test_shortcuts_are_dropped_and_luck_is_not(footage, tmp_path):
    def answer(request):
        seen = {read_frame(image)[0] for image in request.images}
        if len(seen) > 1:
            return key_letter(request)
        if "videos differ" in request.text or "the videos" in request.text.split("?")[0]:
            return key_letter(request)
        if "all of" in request.text.split("?")[0] and seen == {4}:
            return key_letter(request)
        # Right in half of the rotations.
        return key_letter(request) if key_letter(request) in "AB" else "A"

    with scripted(answer=answer) as server:
        result = make(server, footage, tmp_path)
    fates = Counter((r["task"], r.get("dropped")) for r in read_rows(tmp_path / "drafts.jsonl"))
    assert fates == {
        ("difference", "answered blind"): 5,
        ("similarity", "answered from one video"): 1,
        ("similarity", None): 4,
        ("sequence", None): 5,
    }
    assert result.counts == {"similarity": 4, "sequence": 5}
    assert result.model_work["dropped: answered blind"] == 5


def test_a_draft_is_put_to_the_model_with_all_of_its_videos(footage, tmp_path):
    def answer(request):
        seen = {read_frame(image)[0] for image in request.images}
        if len(seen) < 2:
            return "UNKNOWN"
        assert seen == set(map(int, re.search(r"On ([\d ]+):", request.text)[1].split()))
        return re.search(r"([A-D])\. " + ("untrue" if 3 in seen else "true"), request.text)[1]

    with scripted(answer=answer) as server:
        result = make(server, footage, tmp_path, families="sequence")
    assert result.model_work["kept, but the model disagrees with the key"] == 1
    assert {
        (r["group"], *r["provenance"]["answers_with_all_videos"]) for r in rows_of(tmp_path)
    } == {
        ("soup", "true", "true"),
        ("tea", "untrue", "untrue"),
    }


def test_a_cameras_folder_of_recordings_is_one_video(tmp_path):
    lengths = {
        "yard/door": {"000": 60, "001": 19},
        "yard/gate": {"2024-01-31_14-25-00": 5, "2024-01-31_14-25-05": 5},
        "yard/lawn/2024-01-31": {"14-25-00": 5, "14-25-05": 3},
        "clips": {"1": 10, "2": 10, "3": 10},
        "rig": {"cam1": 60, "cam2": 60},
        "recipes": {"1": 90, "2": 35, "3": 60},
    }
    for folder, files in lengths.items():
        for name, seconds in files.items():
            write_video(tmp_path / "data" / folder / f"{name}.mp4", seconds, fps=1)
    found = labelled_videos(tmp_path / "data", tmp_path / "out")
    assert {label: [Path(v.path).name for v in own] for label, own in found.items()} == {
        "yard": ["door", "gate", "lawn"],
        "clips": ["1.mp4", "2.mp4", "3.mp4"],
        "rig": ["cam1.mp4", "cam2.mp4"],
        "recipes": ["1.mp4", "2.mp4", "3.mp4"],
    }
    with scripted() as server:
        make(server, tmp_path / "data/yard", tmp_path / "out", families="sequence")
    door = next(
        v for row in rows_of(tmp_path / "out") for v in row["videos"] if "door" in v["path"]
    )
    assert door["path"] == str(tmp_path / "data/yard/door")
    assert " to 78.0 s]" in (tmp_path / "out/questions.jsonl").read_text()


def test_a_check_that_was_cut_off_passes_nothing(footage, tmp_path):
    cut = scripted(answer=lambda request: completion("Let me think", "length"))
    with cut as server, pytest.raises(InputError, match="not checked: 2"):
        make(server, footage, tmp_path, families="sequence=2")


def test_unusable_drafts_are_asked_again_then_counted(footage, tmp_path):
    faults = [
        {"wrong": ["false", "untrue"]},
        {"wrong": ["false", "True.", "wrong"]},
        {"wrong": ["false", "untrue", "None of the above"]},
        {"question": "What does the caption say?"},
        {"question": "What is in Video 7?"},
        {"question": "Half a character: \ud83d"},
        {"right": 2},
        {"rationale": ""},
    ]
    remaining = iter(faults)

    def draft(request):
        if "tea" in request.text and "how the order" in request.text:
            return "I would rather not."
        fault = {} if "unusable" in request.text else next(remaining, {})
        return drafted(request, **fault)

    with scripted(draft) as server:
        result = make(server, footage, tmp_path)
    assert (result.total, result.model_work["drafts: unusable"], result.failures) == (14, 1, [])
    assert sum("timed captions" in r.text for r in server.requests) == 14 + len(faults) + 3


def test_no_request_is_paid_for_twice_and_the_cap_spans_calls(footage, tmp_path):
    priced = {"price": {"openai/eyes": "1000,0"}, "per_family": 1}
    with scripted() as server:
        for _ in range(2):
            with pytest.raises(StopError, match="max-cost"):
                make(server, footage, tmp_path / "a", max_cost=4, **priced)
        assert 0 < server.billed_tokens <= 4000
        dollars = make(server, footage, tmp_path / "a", **priced).dollars
        assert dollars == pytest.approx(server.billed_tokens / 1000)
        make(server, footage, tmp_path / "a", per_family=2)
        assert len({request.raw for request in server.requests}) == server.count
        make(server, footage, tmp_path / "b", per_family=2, concurrency=1)
    make(server, footage, tmp_path / "a", per_family=2)  # the server is gone
    files = [(tmp_path / name / "questions.jsonl").read_bytes() for name in "ab"]
    assert files[0] == files[1]


def test_a_failed_request_is_reported_and_tried_again(footage, tmp_path):
    with scripted(lambda r: error(400) if "tea" in r.text else drafted(r)) as server:
        result = make(server, footage, tmp_path, families="sequence")
    assert (result.total, len(result.failures)) == (4, 1)
    with scripted() as server:
        assert make(server, footage, tmp_path, families="sequence").total == 5
    assert sum("captions" in request.text for request in server.requests) == 1


@pytest.mark.parametrize(
    "table",
    [
        "video,label\na.mp4,Green tea\nin/b.mp4,Green tea\n",
        "\ufeffMy clips\r\n\r\nLabel;VIDEO\r\nGreen tea; a.mp4\r\n;\r\ngreen  TEA;in\\b.mp4\r\n",
    ],
)
def test_a_table_labels_videos_however_it_was_saved(table, tmp_path):
    (tmp_path / "in").mkdir()
    paths = [tmp_path / "a.mp4", tmp_path / "in/b.mp4"]
    for path in paths:
        path.touch()
    (tmp_path / "Labels.csv").write_text(table)
    found = labelled_videos(tmp_path, tmp_path / "out")
    assert {label: [v.path for v in own] for label, own in found.items()} == {
        "Green tea": list(map(str, paths))
    }


def test_links_give_each_video_once(tmp_path):
    for name in ("a.mp4", "b.mp4", "._a.mp4"):
        (tmp_path / name).touch()
    (tmp_path / "again").symlink_to(tmp_path)
    (tmp_path / "c.mp4").symlink_to(tmp_path / "a.mp4")
    assert [len(own) for own in labelled_videos(tmp_path, tmp_path / "out").values()] == [2]


@pytest.mark.parametrize(
    ("source", "options", "problem"),
    [
        ("captions", {}, "needs a vision model"),
        ("captions", {"model": "openai/a", "writer": "pen"}, "names no provider"),
        ("captions", {"model": "openai/a", "families": "temporal"}, "Choose from: difference"),
        ("captions", {"model": "openai/a", "reword": True}, "for annotated sources"),
        ("captions", {"model": "openai/a", "base_url": "127.0.0.1:1"}, "No two videos"),
        ("simulated", {"model": "openai/a"}, "nothing to do"),
        ("simulated", {"reword": True}, "--writer"),
        ("simulated", {"model": "openai/a", "describe": "object"}, "Did you mean 'objects'"),
    ],
)
def test_mistakes_are_refused_before_any_request(source, options, problem, tmp_path):
    with pytest.raises(InputError, match=problem):
        generate(source, data=tmp_path, out=tmp_path / "out", **options)
