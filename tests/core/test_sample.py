"""`--limit`: a seeded random sample that speaks for the whole."""

import random
from collections import Counter
from itertools import pairwise
from statistics import fmean

import pytest

import crosslens
from crosslens.core import Question
from crosslens.core.sample import draw_sample, parse_limit
from crosslens.runs.folder import RunFolder
from crosslens.scoring.statistics import Observation, clustered_mean, score_interval
from tests.support.jobs import looking, read_rows, write_questions, write_rows
from tests.support.server import Server

SHAPES = {
    "one task": [(300, 0.6)],
    "one large task": [(1800, 0.5), *[(50, 0.0)] * 4],
    "many small tasks": [(1500, 0.8), *[(5, 0.1)] * 20],
    "even tasks": [(200, chance / 10) for chance in range(2, 8)],
}


def make(shape, rng):
    """Questions in scenes of unequal size and difficulty, sorted from easy to hard."""
    questions, credits = [], {}
    for task, (size, chance) in enumerate(shape):
        for number in range(size):
            scene = int(size / 6 * (number / size) ** 1.5)
            easy = random.Random(f"{task} {scene}").uniform(-0.2, 0.2) + 0.15 - 0.3 * number / size
            id = f"{task}/{number}"
            credits[id] = float(rng.random() < chance + easy * bool(chance))
            questions.append(
                Question(id=id, task=str(task), kind="count", text="?", group=f"{task} {scene}")
            )
    return questions, credits


@pytest.mark.heavy
@pytest.mark.parametrize("size", [30, 200])
@pytest.mark.parametrize("shape", SHAPES)
def test_its_interval_covers_the_whole_runs_score(shape, size):
    questions, credits = make(SHAPES[shape], random.Random(0))
    whole, covered, values = fmean(credits.values()), [], []
    for seed in range(120):
        sample = draw_sample(questions, size, seed)
        mean = clustered_mean([[Observation(credits[q.id], q.stands_for, q.group) for q in sample]])
        low, high = score_interval(mean)
        covered.append(low <= whole <= high)
        values.append(mean.value)
    assert fmean(covered) >= 0.925  # 95%, less the noise of 120 draws
    assert fmean(values) == pytest.approx(whole, abs=0.25 / size**0.5)


def test_tasks_have_their_shares_and_a_larger_sample_holds_the_smaller():
    questions, _ = make(SHAPES["one large task"], random.Random(0))
    samples = [{q.id for q in draw_sample(questions, size, 3)} for size in (5, 6, 50, 200, 2000)]

    assert all(small < large for small, large in pairwise(samples))
    assert Counter(id[0] for id in samples[0]) == dict.fromkeys("01234", 1)
    assert Counter(id[0] for id in samples[3]) == {"0": 180, **dict.fromkeys("1234", 5)}
    assert {q.id for q in draw_sample(questions[::-1], 50, 3)} == samples[2]
    assert {q.id for q in draw_sample(questions, 50, 4)} != samples[2]


@pytest.mark.parametrize("limit", [0, -1, "0%", "101%", "ten", 0.1, "1e3", True])
def test_a_bad_limit_is_refused(limit):
    with pytest.raises(crosslens.InputError, match="--limit"):
        parse_limit(limit)


def test_run_and_diagnose_draw_the_same_share(tmp_path):
    data = write_questions(tmp_path, 40)
    with Server(looking) as server:
        usual = {"data": data, "model": "openai/m", "base_url": server.url, "frames": 2, "seed": 7}
        summary = crosslens.run("custom", out=tmp_path / "run", limit="25 %", **usual)
        crosslens.diagnose("custom", out=tmp_path / "why", limit=10, studies=[], **usual)
        write_rows(data, [row | {"answer": "A"} for row in read_rows(data)])
        rekeyed = crosslens.score(tmp_path / "run", data=data)

    ids = [
        [q.id for q in RunFolder(tmp_path / name).job().questions] for name in ("run", "why/plain")
    ]
    assert (summary.protocol.limit, summary.protocol.seed, rekeyed.counts["total"]) == (10, 7, 10)
    assert ids[0] == ids[1] != [f"q{n}" for n in range(10)]
