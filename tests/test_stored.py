"""What a release stored has to open, whole, in every later one. Never edit tests/stored.

The run's replies and verdicts came from a scripted server. Its media is gone, as a user's may be.
"""

import json
import shutil
from pathlib import Path

import pytest

import crosslens

STORED = Path(__file__).with_name("stored")


@pytest.fixture(params=sorted(path.name for path in STORED.iterdir()))
def stored(request, tmp_path):
    return shutil.copytree(STORED / request.param, tmp_path / "stored")


def test_a_run_gives_its_scores_prompts_and_report(stored, tmp_path):
    before = json.loads((stored / "run/summary.json").read_text())

    summary = crosslens.score(stored / "run")

    assert summary.complete and summary.counts == before["counts"]
    # 1 + 0 + 1 + 0.5 + 1 + 1 + 1 + 0, in the order of the questions.
    assert summary.scores["overall"].value == pytest.approx(5.5 / 8)
    assert {name: score.value for name, score in summary.scores.items()} == pytest.approx(
        {name: score["value"] for name, score in before["scores"].items()}
    )
    assert "openai/judge/open" in summary.scores and "openai/judge/overall" not in summary.scores
    prompts = crosslens.read_run(stored / "run").folder.prompts
    assert [len(shown.prompt().pictures) for shown in prompts] == [4] * 8
    assert crosslens.report(stored / "run", out=tmp_path / "report").index.is_file()


def test_a_scene_graph_still_verifies_its_questions(stored):
    verified = crosslens.verify(stored / "generated")

    assert sum(verified.sound.values()) == verified.total == 16


def test_a_leaderboard_still_builds(stored, tmp_path):
    crosslens.leaderboard_build("custom", data=stored / "leaderboard", out=tmp_path / "site")

    (row,) = json.loads((tmp_path / "site/leaderboard.json").read_text())["rows"]
    assert row["scores"]["overall"]["value"] == pytest.approx(5.5 / 8)


def test_a_run_from_a_later_release_is_refused_by_name(stored):
    manifest = stored / "run/manifest.json"
    manifest.write_text(json.dumps(json.loads(manifest.read_text()) | {"format": 999}))

    with pytest.raises(crosslens.InputError, match="newer crosslens"):
        crosslens.score(stored / "run")


def test_review_decisions_still_count(tmp_path):
    for part in ("generated", "reviewed"):  # the second holds only the files that review changed
        shutil.copytree(STORED / "0.2.0" / part, tmp_path / "stored", dirs_exist_ok=True)

    verified = crosslens.verify(tmp_path / "stored")

    assert (verified.accepted, verified.rejected, verified.total) == (1, 1, 15)


def test_the_runs_of_an_adaptation_still_compare(tmp_path):
    adapted = shutil.copytree(STORED / "0.2.0/adapted", tmp_path / "adapted")

    before, after = (crosslens.score(adapted / run) for run in ("before", "after"))

    assert (before.scores["overall"].value, after.scores["overall"].value) == (0, 0.5)
    (comparison,) = crosslens.compare(adapted / "before", adapted / "after")
    assert comparison.main.value == 0.5
