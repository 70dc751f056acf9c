"""No command replaces a file that it did not write."""

import json

import pytest

import crosslens
from crosslens.core import InputError
from tests.support.videos import write_video

THEIRS = b'{"my": "work"}\n'


def model(request):
    return "A"


@pytest.fixture
def data(tmp_path):
    write_video(tmp_path / "a.mp4", 4)
    row = {"videos": ["a.mp4"], "question": "Who?", "options": ["He", "She"], "answer": "A"}
    (tmp_path / "q.jsonl").write_text(json.dumps(row))
    return tmp_path / "q.jsonl"


def check(data, out):
    crosslens.check("custom", data=data, page=out / "page.html")


def export(data, out):
    crosslens.run("custom", data=data, model=model, revision="1", out=data.parent / "run")
    crosslens.export(data.parent / "run", format="csv", to=out / "results.csv")


def diagnose(data, out):
    crosslens.diagnose("custom", data=data, model=model, revision="1", out=out, studies=["video"])


def generate(data, out):
    crosslens.generate("simulated", out=out, scenes=1, render=False, per_family=1)


@pytest.mark.parametrize(
    ("command", "name"),
    [
        (check, "page.html"),
        (export, "results.csv"),
        (diagnose, "diagnosis.json"),
        (generate, "scenes.jsonl"),
        (generate, "generation.json"),
        (generate, "crossview/simulated/qa_temporal.json"),
    ],
)
def test_a_foreign_file_is_kept_and_our_own_is_replaced(data, tmp_path, command, name):
    theirs = tmp_path / "out" / name
    theirs.parent.mkdir(parents=True)
    theirs.write_bytes(THEIRS)
    with pytest.raises(InputError, match=f"{theirs.name} is another file"):
        command(data, tmp_path / "out")
    assert theirs.read_bytes() == THEIRS
    theirs.unlink()
    for _ in range(2):
        command(data, tmp_path / "out")


def test_the_page_cannot_replace_the_questions(data):
    before = data.read_bytes()
    with pytest.raises(InputError, match="`page`"):
        crosslens.check("custom", data=data, page=data)
    assert data.read_bytes() == before
