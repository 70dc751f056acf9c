"""Features that are each right alone, used together."""

import logging

import pytest

import crosslens
from tests.support.jobs import write_questions, write_rows
from tests.support.reports import opening, table
from tests.support.videos import write_video

MODELS = """
def early(request):
    return "A" if len(request.frames) > 2 else "B"

def late(request):
    return "D"
"""

SUITE = """
frames = 4

[models.early]
model = "py/models.py:early"

[models.late]
model = "py/models.py:late"
sweep.max_tokens = [8, 9]

[benchmarks.gates]
benchmark = "custom"
data = "gates/questions.jsonl"
sweep.frames = [2, 4]

[benchmarks.yards]
benchmark = "custom"
data = "yards/questions.jsonl"
"""


def test_a_benchmarks_own_sweep_makes_columns_and_leaves_each_model_one_row(tmp_path):
    write_questions(tmp_path / "gates", 4, 2, answer="A")
    write_questions(tmp_path / "yards", 4, 4)
    (tmp_path / "models.py").write_text(MODELS)
    (tmp_path / "paper.toml").write_text(SUITE)
    crosslens.suite(tmp_path / "paper.toml")

    rows = table(tmp_path / "runs/paper/report", "models")
    assert list(rows) == ["early", "late (output limit 8)", "late (output limit 9)", "Chance"]
    columns = ["gates (frames 2, overall)", "gates (frames 4, overall)", "yards (overall)"]
    assert [float(rows["early"][column]) for column in columns] == [0, 100, 25]
    assert "Average" not in rows["early"]
    assert "Not every benchmark has the same sweep" in opening(tmp_path / "runs/paper/report")


@pytest.mark.parametrize(
    ("start", "offset", "advice"),
    [
        ("142505", 0, "0 for Video 1, 5 for Video 2"),
        ("142505", 5, None),
        ("142500", 0, None),
        ("182500", 0, None),
    ],
)
def test_cameras_that_start_apart_are_told_their_offsets(tmp_path, caplog, start, offset, advice):
    for name in ("gate/20240131_142500", "gate/20240131_142510", f"yard/20240131_{start}"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        write_video(tmp_path / f"{name}.mp4", 4)
    videos = ["gate", {"path": "yard", "offset": offset}]
    row = {"videos": videos, "question": "Does a van pass?", "answer": "yes"}
    with caplog.at_level(logging.INFO, "crosslens"):
        assert crosslens.check("custom", data=write_rows(tmp_path / "q.jsonl", [row]), frames=2).ok
    assert advice in caplog.text if advice else "offset" not in caplog.text
