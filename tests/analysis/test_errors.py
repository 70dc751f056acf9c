import json

import pytest

import crosslens
from crosslens import InputError
from crosslens.analysis.error_labels import read_error_labels
from crosslens.analysis.kinds import read_kinds
from tests.support.jobs import cli, id_in, looking, read_rows, write_questions, write_rows
from tests.support.server import Server


@pytest.fixture
def run(tmp_path):
    """Wrong on q0, q3 and q6."""
    data = write_questions(tmp_path / "data", 8, 2)
    with Server(looking) as server:
        options = {"model": "openai/m", "base_url": server.url, "frames": 2}
        crosslens.run("custom", data=data, out=tmp_path / "run", **options)
    return tmp_path / "run", server.requests


def label(run, script, **options):
    with Server(script) as server:
        options |= {"judge": "openai/judge", "judge_base_url": server.url}
        return crosslens.errors(run, **options), server.requests


def saying(kind):
    return json.dumps({"reason": "Because.", "kind": kind})


def test_labels_resume_and_leave_the_score_alone(run, tmp_path):
    run, _ = run
    before = crosslens.score(run)
    first, requests = label(
        run, lambda r: saying("luck" if id_in(r) == "q3" else "id_mapping error")
    )
    assert list(first.unlabelled) == ["q3"] and first.wrong == 3
    assert not any(request.images for request in requests)

    second, requests = label(run, lambda request: saying("Unclear"))
    assert list(map(id_in, requests)) == ["q3"] and second.source == "model-labelled"
    assert (second.by_task["even"]["ID mapping"], second.by_task["odd"]["unclear"]) == (2, 1)
    assert read_error_labels(crosslens.read_run(run)) == [second]
    assert crosslens.score(run) == before

    data = tmp_path / "data/questions.jsonl"
    write_rows(data, [r | {"answer": "D"} if r["id"] == "q0" else r for r in read_rows(data)])
    crosslens.score(run, data=data)
    assert list(read_error_labels(crosslens.read_run(run))[0].unlabelled) == ["q0"]


def test_the_judge_can_see_the_very_frames_and_use_other_kinds(run):
    run, asked = run
    label(run, lambda request: saying("prompt alignment"))
    _, requests = label(run, lambda _: saying("format"), kinds="crossvid", with_frames=True)
    shown = {id_in(request): request.images for request in asked}
    assert len(requests) == 3 and all(r.images == shown[id_in(r)] for r in requests)
    assert [len(found.kinds) for found in read_error_labels(crosslens.read_run(run))] == [4, 5]
    with Server() as server:
        done = cli("errors", run, "--judge", "openai/judge", "--base-url", server.url)
    assert (done.returncode, server.count) == (0, 0) and "model-labelled" in done.stdout


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("kinds.toml", 'dark = "Too dark."\n"too fast" = "A blur."'),
        ("kinds.json", '{"dark": "Too dark.", "too fast": "A blur."}'),
        ("kinds.csv", "\ufeffOurs;\r\nName;Description\r\ndark;Too dark.\r\n;\r\ntoo fast;A blur."),
        ("kinds.txt", "name\tdescription\n dark \tToo dark.\ntoo fast\tA blur.\nunclear\t?"),
    ],
)
def test_own_kinds_as_people_save_them(tmp_path, name, text):
    (tmp_path / name).write_text(text)
    assert read_kinds(tmp_path / name) == {"dark": "Too dark.", "too fast": "A blur."}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("name\ndark", "from 2 to 50"),
        ("name\ndark\nfast\n```", "cannot be the name"),
        ("name\ndark\nDark", "twice"),
        ("a,b\nc,d", "no column"),
    ],
)
def test_bad_kinds_are_explained(tmp_path, text, message):
    (tmp_path / "kinds.csv").write_text(text)
    with pytest.raises(InputError, match=message):
        read_kinds(tmp_path / "kinds.csv")
