"""Features that are each right alone, used together."""

import crosslens
from tests.support.jobs import write_questions
from tests.support.reports import opening, table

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
