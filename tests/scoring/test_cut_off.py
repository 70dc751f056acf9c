"""Replies that hit the output limit or come only as reasoning, and the credit of the new kinds."""

import json

import numpy as np
import pytest

import crosslens
from crosslens.core import MAIN, Credit, Question, QuestionError, Reply, Request, Verdict
from crosslens.runs import read_run
from crosslens.scoring.credit import answer_in, credit_for, relative_accuracy
from crosslens.scoring.judges import Inquiry, decide
from tests.support.jobs import cli, write_json
from tests.support.server import Server, completion

OPTIONS = ("The red van", "The bus", "The bicycle", "Nothing")
THINKING = "Okay, let me look. The first clip makes me think the answer is B. Hmm, the second"


def question(kind, **fields):
    options = OPTIONS if kind in ("choice", "multi") else ()
    return Question(id="q", task="t", kind=kind, text="Which?", options=options, **fields)


@pytest.mark.parametrize(
    ("kind", "text", "answer"),
    [
        ("choice", "B", "B"),
        ("choice", "B. The bus\n\nIt pulls in before the van, and", "B"),
        ("choice", "**Answer:** B\nIt pulls in before the", "B"),
        ("choice", "The answer is B because it pulls in before the", "B"),
        ("choice", "<think>A?</think>\nB. It pulls in before the", "B"),
        ("choice", '{"prediction": "B", "reason": "It pulls in before the', "B"),
        ("choice", "The van is late. <answer>B</answer> It pulls in before the", "B"),
        ("choice", "The van is late, so \\boxed{B}. It pulls in before the", "B"),
        ("choice", THINKING, None),
        ("choice", "The van is late, so the answer is A. Wait, but", None),
        ("choice", "The van is late. So the answer is B. It pulls in before the", None),
        ("choice", "B. Wait, the van is", None),
        ("choice", "Got it. I must write <answer>A</answer>. Let me look at", None),
        ("choice", "<think>So it is <answer>A</answer>", None),
        ("choice", "The van is late. <answer>B", None),
        ("choice", "A. The red van: no, it is late.\nB. The bus: it", None),
        ("multi", "A, C\n\nThe van and the bicycle both", "AC"),
        ("count", "There are 4 people. The first wears a", 4),
        ("count", "1. Look at the frames.\n2. Count the", None),
        ("count", "Camera 1 shows 3 people. In the next", None),
        ("interval", 'It is late. {"start_time": 3, "end_time": 6} The kite', [3, 6]),
        ("order", "2->1->3\nThe dough is mixed before it", [2, 1, 3]),
        ("yes_no", "Yes, the van is parked beside the gate and its driver has just", "yes"),
        ("open", "A courier walks in and", "A courier walks in and"),
        ("open", "Okay, here it is: a courier", "Okay, here it is: a courier"),
        ("open", THINKING, None),
        ("open", f"{THINKING}</think>So the courier", "So the courier"),
    ],
)
def test_a_cut_off_reply_counts_only_where_its_answer_is_final(kind, text, answer):
    assert answer_in(question(kind), Reply(text, "length")) == answer


def test_reasoning_is_read_only_if_the_reply_ended_with_nothing_else():
    asked = question("choice")
    assert answer_in(asked, Reply("", "stop", "So the answer is B.")) == "B"
    assert answer_in(asked, Reply("", "length", "So the answer is B.")) is None
    assert answer_in(asked, Reply("I cannot tell.", "stop", "So the answer is B.")) is None


def test_a_verdict_is_taken_from_misplaced_reasoning_but_not_from_cut_off_thinking():
    verdict = Verdict({MAIN: Credit(1, 1)})
    inquiry = Inquiry(Request(("Mark it.",)), lambda text: {"5": verdict}[text[-1]])
    assert decide(inquiry, lambda request: Reply("", "stop", "Mark: 5")) == verdict
    with pytest.raises(QuestionError, match="ran out of tokens"):
        decide(inquiry, lambda request: Reply("Okay, let me see. Perhaps mark: 5", "length"))


def test_a_run_accounts_for_every_reply_that_hit_the_limit(tmp_path):
    said = {
        "thinks": completion(THINKING, "length"),
        "leads": completion("B. It pulls in before the", "length"),
        "hides": completion(None, reasoning="The answer is B."),
    }
    rows = [{"id": id, "question": id, "options": OPTIONS, "answer": "B"} for id in said]
    data = write_json(tmp_path / "q.json", [row | {"video": "v.mp4"} for row in rows])
    with Server(lambda request: next(said[id] for id in said if id in request.text)) as server:
        summary = crosslens.run(
            "custom", data=data, model="openai/m", base_url=server.url, blind=True, samples=2,
            out=tmp_path / "run",
        )  # fmt: skip
    statuses = [result.score.status for result in read_run(tmp_path / "run").results]
    assert statuses == ["truncated", "answered", "answered"]
    assert summary.scores["overall"].value == pytest.approx(2 / 3)
    assert json.loads((tmp_path / "run/summary.json").read_text())["hit_limit"] == 2
    assert "output limit: 2" in cli("score", tmp_path / "run").stdout


def test_relative_accuracy_is_the_mean_over_ten_thresholds():
    rng, thresholds = np.random.default_rng(0), np.linspace(0.5, 0.95, 10)
    for number, key in rng.integers(1, 40, (500, 2)).tolist():
        expected = np.mean(abs(number - key) / key <= 1 - thresholds)
        assert relative_accuracy(number, key) == pytest.approx(expected)
    assert (relative_accuracy(0, 0), relative_accuracy(1, 0)) == (1, 0)


def test_a_moment_is_right_up_to_its_tolerance():
    asked = question("moment", answer=42.1, rubric={"tolerance": 0.3})
    assert [credit_for(asked, time) for time in (41.7, 41.8, 42.4, 42.5)] == [0, 1, 1, 0]
