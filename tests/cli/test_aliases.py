import json
import shlex
import sys

import pytest

from crosslens import InputError
from crosslens.cli import main
from crosslens.cli.aliases import authors_flags
from tests.support.crossvid import row, write_media, write_questions
from tests.support.jobs import write_json
from tests.support.server import Server

LOCAL = "http://127.0.0.1:8000/v1"


@pytest.fixture(autouse=True)
def _in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="module")
def media(tmp_path_factory):
    return write_media(tmp_path_factory.mktemp("media"))


@pytest.fixture
def typed(monkeypatch):
    """Run a command line in this process, and return its exit status."""

    def run(line):
        monkeypatch.setattr(sys, "argv", ["crosslens", *shlex.split(line)])
        with pytest.raises(SystemExit) as ended:
            main()
        return ended.value.code

    return run


def rewritten(line):
    with authors_flags(shlex.split(line)) as words:
        return dict(word.partition("=")[::2] for word in words[2:])


@pytest.mark.parametrize(
    "line", ["run crossvid --data d --model bare --frames 8", "run crossvid --port 1 -h", "list"]
)
def test_a_line_without_the_authors_flags_is_left_alone(line):
    with authors_flags(line.split()) as words:
        assert words == line.split()


@pytest.mark.parametrize(
    ("line", "model", "url"),
    [
        ("crossvid --threads 2 --model Qwen/Qwen3-VL", "openai/Qwen/Qwen3-VL", LOCAL),
        ("crossvid --port=9000 --model=m", "openai/m", "http://127.0.0.1:9000/v1"),
        ("crossvid --threads 2 --model m --base-url http://h/v1", "openai/m", "http://h/v1"),
        ("crossvid --threads 2 --model google/gemma-3-4b-it", "openai/google/gemma-3-4b-it", LOCAL),
        ("crossvid --threads 2 --model google/gemini-2.5-pro", "google/gemini-2.5-pro", None),
        ("crossvid --threads 2 --model hf/org/m", "hf/org/m", None),
        ("crossview --data_dir d --gpu 3 --model m", "openai/m", "http://127.0.0.1:8003/v1"),
        ("crossview --data_dir d --gpu 3 --model gpt-5.2", "openai/gpt-5.2", None),
        ("crossview --data_dir d", "openai/Qwen/Qwen3-VL-8B-Instruct", LOCAL),
    ],
)
def test_models_are_where_the_authors_scripts_look_for_them(line, model, url):
    flags = rewritten(f"run {line}")
    assert (flags["--model"], flags.get("--base-url")) == (model, url)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--port eighty", "not a value that --port takes"),
        ("--port --threads 2", "--port needs a value"),
        ("--QA_path a --data b", "--QA_path and --data set the same thing"),
        ("--save_path results.json", "does not say which task"),
    ],
)
def test_mistakes_are_named(flags, message):
    with pytest.raises(InputError, match=message):
        rewritten(f"run crossvid {flags}")


def test_crossvids_line_ends_with_its_result_file_and_resumes(typed, tmp_path, media):
    write_questions(tmp_path, BU=[row("BU", 3)], CC=[row("CC")])
    result = tmp_path / "new/BU_result.json"
    with Server(lambda request: "AC") as server:
        line = (
            f"run crossvid --model m --video_root {media}/videos --QA_path QA/BU.json "
            f"--save_path new/BU_result.json --port {server.port} --frames 6 --length 64"
        )
        assert (typed(line), typed(line)) == (0, 0)
        assert typed(line.replace("--model m", "--model other")) == 2
    assert [(request.model, len(request.images)) for request in server.requests] == [("m", 6)]
    assert json.loads(result.read_text()) == [{"id": 3, "answer": "AC", "correct": True}]


def test_the_usual_video_root_is_no_difference_and_the_file_names_the_task(typed, tmp_path, media):
    write_questions(tmp_path, media)
    with Server() as server:
        flags = f"--model m --port {server.port} --frames 2 --video_root uav --save_path MOC.json"
        assert typed(f"run crossvid {flags}") == 0
    protocol = json.loads((tmp_path / "MOC.run/summary.json").read_text())["protocol"]
    assert (protocol["tasks"], protocol["settings"]) == (["MOC"], {})


def test_a_result_file_from_elsewhere_is_not_overwritten(typed, tmp_path, capsys):
    theirs = write_json(tmp_path / "CC.json", [{"id": 0, "answer": "A"}])
    assert typed("run crossvid --model m --save_path CC.json") == 2
    assert "would be overwritten" in capsys.readouterr().err
    assert json.loads(theirs.read_text()) == [{"id": 0, "answer": "A"}]


def test_the_judges_line_scores_a_result_file(typed, tmp_path):
    write_questions(tmp_path, CCQA=[row("CCQA")])
    write_json(tmp_path / "answers.json", [{"id": 0, "answer": "Fried."}])
    marks = {"coverage": [True, False], "correctness": [True, False]}
    with Server(lambda request: json.dumps(marks)) as server:
        flags = "--QA_path QA/CCQA.json --answer_path answers.json --save_path scores.json"
        assert typed(f"run crossvid {flags} --judge j --port {server.port}") == 0
    scores = json.loads((tmp_path / "scores.json").read_text())
    assert scores == [{"id": 0, "answer": "Fried.", **marks, "score": 2}]


def test_crossviews_line_keeps_frame_counts_apart(typed, tmp_path, media):
    paths = [f"{media}/videos/cook/{number}.mp4" for number in (0, 1)]
    asked = {"question": "?", "options": ["A. x", "B. y"], "answer": "A", "video_paths": paths}
    write_json(tmp_path / "built/qa_spatial.json", [asked])
    with Server() as server:
        for frames in (2, 3):
            flags = f"--dataset agibot --data_dir built --strategy stitched --num_frames {frames}"
            assert typed(f"run crossview {flags} --model m --base-url {server.url}") == 0
    assert [len(request.images) for request in server.requests] == [2, 3]
    files = tmp_path.glob("runs/*/results/m/agibot/stitched/m_agibot_stitched_spatial.json")
    assert len(list(files)) == 2
