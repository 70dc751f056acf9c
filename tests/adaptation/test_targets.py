"""What training teaches, and what it rewards."""

import json
import random
from dataclasses import replace

import pytest

import crosslens
from crosslens.adaptation.rewards import find_credit, is_well_formed
from crosslens.benchmarks import find_benchmark
from crosslens.core import Credit, Question, Reply
from tests.support import crossvid
from tests.support.jobs import cli, load_job, read_rows, write_questions, write_rows
from tests.support.server import Server

OPTIONS = ("ant", "bee", "cat", "dog", "eel", "fox", "gnu", "hen", "ibis")


def test_the_ideal_reply_reads_back_as_the_key():
    rng, custom = random.Random(0), find_benchmark("custom")
    for _ in range(200):
        start, size = round(rng.uniform(0, 5000), rng.randrange(4)), rng.randint(2, 9)
        letters = "ABCDEFGHI"[:size]
        keys = {
            "choice": rng.choice(letters),
            "multi": "".join(sorted(rng.sample(letters, rng.randint(1, size)))),
            "order": rng.sample(range(1, size + 1), size),
            "interval": [start, round(start + rng.uniform(1, 900), 2)],
            "count": rng.randrange(2000),
            "open": "the red door",
        }
        for kind, key in keys.items():
            options = OPTIONS[:size] if kind in ("choice", "multi", "order") else ()
            question = Question(id="q", task="t", kind=kind, text="?", options=options, answer=key)
            assert custom.grade(question, custom.ideal_reply(question), ()).answer == key


def test_crossvids_ideal_replies_satisfy_its_authors_rule(tmp_path):
    job = load_job("crossvid", crossvid.write_questions(tmp_path), {})
    replies = {q.task: job.benchmark.ideal_reply(q) for q in job.questions}
    assert [replies[task] for task in ("BU", "FSA", "PSS")] == ["AC", "10,20", "2->3->1"]
    for q in job.questions:
        if q.kind != "open":
            assert job.benchmark.grade(q, replies[q.task], ()).credits["main"] == Credit(1, 1)


@pytest.mark.parametrize("name", ["egocross", "mmsi-video", "crossview"])
def test_ideal_letters_satisfy_both_rules(name):
    benchmark = find_benchmark(name)
    for key in "ABCD":
        options = ('a "cat"', "a dog", "A", "été")
        question = Question(id="q", task="t", kind="choice", text="?", options=options, answer=key)
        grade = benchmark.grade(question, benchmark.ideal_reply(question), ())
        assert grade.credits["main"] == Credit(1, 1)


def credit(job, question, text, finish="stop"):
    return find_credit(job, question, Reply(text, finish))


def test_rewards_are_the_benchmarks_credit_and_a_readable_end(tmp_path):
    job = load_job("crossvid", crossvid.write_questions(tmp_path), {})
    asked = {question.task: question for question in job.questions}
    assert credit(job, asked["FSA"], "From 15 s to 25 s.") == pytest.approx(5 / 15)
    assert [credit(job, asked["BU"], reply) for reply in ("A and C", "A", "Hm.")] == [1, 0, 0]
    counting = Question(id="q", task="counting", kind="count", text="?", answer=4)
    assert credit(replace(job, benchmark=find_benchmark("crossview")), counting, "3") == 0.75

    assert (
        credit(job, asked["BU"], "Let me see. So the answer is A and C. Wait, but", "length") == 0
    )

    replies = [Reply("D"), Reply("D", "length"), Reply("Hm.")]
    assert [is_well_formed(job, asked["NC"], reply) for reply in replies] == [True, False, False]
    job = replace(job, protocol=replace(job.protocol, think=True))
    replies = [Reply("<think>It is white.</think>D"), Reply("D", reasoning="It is white.")]
    replies += [Reply("<think></think>D"), Reply("D")]
    assert [is_well_formed(job, asked["NC"], r) for r in replies] == [True, True, False, False]


def test_the_export_holds_what_a_run_sends(tmp_path):
    data = write_questions(tmp_path / "data", count=8, videos=4)
    write_rows(data, [row | {"question": f"{row['id']} <image>?"} for row in read_rows(data)])
    out = tmp_path / "sharegpt"
    done = cli("adapt", "export", "custom", "--data", data, "--out", out, "--frames", 4, "--json")
    assert json.loads(done.stdout).items() >= {"questions": 4, "images": 4, "held_out": 4}.items()
    with Server(lambda request: "A") as server:
        summary = crosslens.run(
            "custom", data=data, model="openai/m", base_url=server.url, out=tmp_path / "run",
            frames=4, trained_on=out,
        )  # fmt: skip
    assert summary.trained_on == 4
    keys = {row["id"]: row["answer"] for row in read_rows(data)}
    for row in json.loads((out / "train.json").read_text()):
        (sent,) = (r for r in server.requests if f"{row['id']} <image>?" in r.text)
        user, assistant = row["messages"]
        assert [(out / name).read_bytes() for name in row["images"]] == sent.images
        assert user["content"].count("<image>") == 4
        assert user["content"].replace("<image>", "").replace("< image>", "<image>") == sent.text
        assert assistant == {"role": "assistant", "content": keys[row["id"]]}
