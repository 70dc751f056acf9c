"""`--against`, `--until` and the gate for CI."""

import re
import time
from collections import Counter
from pathlib import Path
from statistics import median
from types import SimpleNamespace

import numpy as np
import pytest

import crosslens
from crosslens.benchmarks import Result, find_benchmark
from crosslens.core import MAIN, Credit, Protocol, Question, Score, Wording, digest
from crosslens.engine.early_stop import Goal, Monitor
from crosslens.runs.job import Job
from crosslens.scoring.sequential import find_bound
from tests.support.jobs import cli, id_in, write_rows
from tests.support.server import error
from tests.support.videos import write_video

RIGHT, WRONG = (Score("answered", credits={MAIN: Credit(value, value)}) for value in (1.0, 0.0))


def simulate(seed, total, gap):
    """Scenes of 1 to about 60 questions, which differ in how hard they are, and for whom."""
    rng = np.random.default_rng(seed)
    sizes = np.ceil(rng.lognormal(1, 0.9, total)).astype(int)
    scenes = np.repeat(np.arange(total), sizes)[:total]
    shared = rng.normal(0, 0.6, total)[scenes] + rng.normal(0, 0.6, total)
    questions = [
        Question(id=str(n), task="t", kind="count", text="", answer=1, group=str(s))
        for n, s in enumerate(scenes)
    ]

    def answer(edge):
        own = rng.normal(0, 0.2, total)[scenes] + rng.normal(0, 0.49, total)
        right = shared + own + edge > 0
        return {
            q.id: Result(q, None, RIGHT if ok else WRONG)
            for q, ok in zip(questions, right, strict=True)
        }

    before, after = answer(0), answer(gap / 0.398)
    baseline = SimpleNamespace(results=before.values(), folder=SimpleNamespace(path=Path("base")))
    job = Job("custom", find_benchmark("custom"), Path(), Protocol(), Wording({}), questions)
    monitor = Monitor(Goal(baseline, None, seed), job, has_judges=False)
    monitor.update(after, lambda new: [after[question.id] for question in new])
    return monitor.stopped.stop


def test_equal_models_seldom_get_a_verdict():
    findings = Counter(simulate(seed, 300, 0).finding for seed in range(60))
    assert findings["better"] + findings["worse"] <= 3


def test_five_points_on_9015_questions_show_before_a_fifth_of_them():
    stops = [simulate(seed, 9015, 0.05) for seed in range(5)]
    assert {stop.finding for stop in stops} == {"better"}
    assert median(stop.questions for stop in stops) < 9015 / 5


def test_the_bound_holds_for_a_walk_that_is_read_at_every_step():
    steps = np.arange(1, 2001)
    bounds = np.interp(steps, steps[::20], [find_bound(0.05, n / 2000) for n in steps[::20]])
    walks = np.random.default_rng(0).normal(size=(2000, 2000)).cumsum(1) / np.sqrt(steps)
    assert 0.02 < (abs(walks) >= bounds).any(1).mean() <= 0.05


@pytest.fixture
def data(tmp_path):
    write_video(tmp_path / "cam.mp4", 4)
    row = {"videos": ["cam.mp4"], "options": ["yes", "no"], "answer": "A"}
    rows = [
        row | {"id": f"q{n}", "question": f"Item q{n}:", "group": f"g{n // 3}"} for n in range(900)
    ]
    return write_rows(tmp_path / "q.jsonl", rows)


def right_for(percent):
    return lambda request: "AB"[int(digest(id_in(request)), 16) % 100 >= percent]


@pytest.fixture
def base(run, server, tmp_path):
    server.script = right_for(70)
    run(out=tmp_path / "base", frames=1)
    server.requests.clear()
    return tmp_path / "base"


def test_a_worse_model_stops_early_fails_the_gate_and_can_go_on(run, server, base, tmp_path):
    server.script = right_for(45)
    summary = run(against=base, frames=1, concurrency=4)

    stop, asked = summary.early_stop, len(server.requests)
    assert (stop.finding, stop.of, summary.counts["total"]) == ("worse", 900, stop.questions)
    assert summary.complete and summary.protocol.is_subset and stop.questions % 3 == 0
    assert asked <= stop.questions + 16 < 200
    assert run(against=base, frames=1) == summary == crosslens.score(tmp_path / "run")
    (comparison,) = crosslens.compare(base, tmp_path / "run")
    assert (comparison.main.value, comparison.main.low, comparison.main.high) == pytest.approx(
        stop.difference
    )
    gate = [
        cli("compare", base, tmp_path / "run", "--fail-if-worse", n).returncode for n in (0, 30)
    ]
    assert gate == [1, 0] and len(server.requests) == asked

    whole = run(frames=1)
    assert (whole.early_stop, whole.counts["answered"], len(server.requests)) == (None, 900, 900)


def test_slow_replies_count_as_much_as_quick_ones(run, server, base, tmp_path):
    server.script = right_for(45)
    even = run(against=base, frames=1, out=tmp_path / "even")
    server.script = lambda r: (said := right_for(45)(r), said == "B" and time.sleep(0.05))[0]

    assert run(against=base, frames=1).scores == even.scores


def test_the_same_model_is_shown_to_be_the_same(run, base):
    stop = run(against=base, frames=1).early_stop
    assert stop.finding == "same" and stop.questions < 900


def test_until_stops_at_the_width_asked_for(run, server):
    server.script = right_for(70)
    overall = run(until=10, frames=1).scores["overall"]
    assert 0.09 < max(overall.value - overall.low, overall.high - overall.value) <= 0.1


def test_free_text_is_judged_as_the_run_goes(run, server, data):
    write_rows(
        data,
        [{"videos": ["cam.mp4"], "question": f"What, {n}?", "answer": "a van"} for n in range(200)],
    )
    server.script = lambda request: '{"correct": true}' if request.model == "j" else "a lorry"
    with pytest.raises(crosslens.InputError, match="`judge`"):
        run(until=15, frames=1)

    summary = run(until=15, frames=1, judge="openai/j")
    assert summary.complete and summary.scores["overall"].value == 1 and server.count < 200


def test_a_run_under_way_shows_its_score_so_far(run, server, tmp_path, capsys):
    server.script = lambda request: "A" if request.number < 40 else error(401)
    with pytest.raises(crosslens.RunStopped) as stopped:
        run(frames=1, concurrency=1)
    summary, printed = stopped.value.summary, cli("score", tmp_path / "run").stdout

    assert (summary.counts["failed"], summary.counts["unasked"]) == (0, 860)
    assert "100.0 so far" in printed and "860 not yet asked" in printed
    server.script = lambda request: "Hm." if request.number % 2 else "A"
    run(frames=1, price={"openai/m": "1000,0"})
    assert re.search(r"score 50.0  430 unreadable  \$\d", capsys.readouterr().err)
