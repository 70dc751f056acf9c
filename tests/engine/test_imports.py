"""`import` of lmms-eval's sample logs, and of plain tables of replies."""

import json
import random

import pytest

import crosslens
from crosslens import InputError
from crosslens.runs import read_run
from tests.support import crossvid
from tests.support.image_lists import mmsi_row, write_mmsi
from tests.support.jobs import load_job, write_json

COLOURS = ["Red", "Blue", "Green"]


def row(id, question="What colour is the van?", answer="A", video="a.mp4", options=COLOURS):
    return {"id": id, "video": video, "question": question, "options": options, "answer": answer}


def sample(number, asked, reply, **fields):
    """One line as lmms-eval 0.7.3 writes it."""
    options = "".join(f"({c}) {text}\n" for c, text in zip("ABC", asked["options"], strict=True))
    prompt = f"Question:{asked['question']}\nOption:\n{options}Only give the best option.\n"
    line = {"doc_id": number, "target": asked["answer"], "filtered_resps": reply, "input": prompt}
    return line | fields


@pytest.fixture
def load(tmp_path):
    """Import samples as replies to rows, and return the run."""

    def run(rows, samples, limit=None):
        log = tmp_path / "logs" / "m" / "20260101_120000_samples_task.jsonl"
        log.parent.mkdir(parents=True, exist_ok=True)
        log.write_text("".join(json.dumps(each) + "\n" for each in samples))
        config = {"task": {"generation_kwargs": {"max_new_tokens": limit}}}
        results = {"model_name": "org/m", "configs": config}
        write_json(log.with_name("20260101_120000_results.json"), results)
        write_json(data := tmp_path / "q.json", rows)
        crosslens.import_replies("custom", data=data, replies=tmp_path / "logs", out=tmp_path / "r")
        return read_run(tmp_path / "r")

    return run


def replies(run):
    return {result.question.id: result.reply and result.reply.text for result in run.results}


def test_samples_in_any_order_reach_their_own_questions(load):
    rows = [row(f"q{at}", f"What colour is van {at}") for at in range(120)]
    order = random.Random(0).sample(rows, 100)
    run = load(rows, [sample(at, each, each["id"]) for at, each in enumerate(order)])
    assert replies(run) == {each["id"]: each["id"] if each in order else None for each in rows}
    assert run.model == "org/m"


@pytest.mark.parametrize(
    "name",
    [
        lambda each: {"score": {"question_id": each["id"]}},
        lambda each: {"score": {"scene_name": each["video"][:-4]}},
        lambda each: {"score": {f"{each['video']}>>>a van>>>[1, 2]": "B"}},
        lambda each: {"doc": {"video": f"videos/{each['video']}"}},
    ],
)
def test_twins_are_told_apart_by_id_or_video_against_their_position(load, name):
    rows = [row(f"q{at}", video=f"scene{at}.mp4") for at in range(4)]
    samples = [sample(at, each, each["id"], **name(each)) for at, each in enumerate(rows[::-1])]
    assert replies(load(rows, samples)) == {each["id"]: each["id"] for each in rows}


def test_position_settles_twins_only_where_it_holds_for_the_other_questions(load, tmp_path):
    rows = [row("a"), row("b", "Which is first?"), row("c"), row("d", "Which is last?")]
    samples = [sample(at, each, each["id"]) for at, each in enumerate(rows)]
    assert replies(load(rows, samples)) == {id: id for id in "abcd"}
    (tmp_path / "r").rename(tmp_path / "first")
    samples = [sample(at, rows[index], rows[index]["id"]) for at, index in enumerate([2, 3, 0, 1])]
    assert replies(load(rows, samples)) == {"a": None, "b": "b", "c": None, "d": "d"}


def test_a_reply_to_options_in_another_order_is_not_taken(load):
    with pytest.raises(InputError, match="holds no reply"):
        load([row("a")], [sample(0, row("a", options=COLOURS[::-1]), "A")])


def test_two_runs_of_one_task_are_refused(load):
    with pytest.raises(InputError, match="different replies to a"):
        load([row("a")], [sample(0, row("a"), "A"), sample(0, row("a"), "B")])


def test_likelihoods_are_refused(load):
    with pytest.raises(InputError, match="likelihoods"):
        load([row("a")], [sample(0, row("a"), [["1.5", "False"], ["0.2", "True"]])])


def test_reasoning_failures_and_the_output_limit_carry_over(load):
    rows = [row(f"q{at}", f"What colour is van {at}?") for at in range(4)]
    spent = {"token_counts": [{"input_tokens": 900, "output_tokens": 16}]}
    samples = [
        sample(0, rows[0], "A", resps="<think>Or B?</think>\nA"),
        sample(1, rows[1], "[LMMS_EVAL_REQUEST_FAILED after 5 retries] timed out"),
        sample(2, rows[2], "The frames show that the answer is A if the", **spent),
        sample(3, rows[3], ["A."]),
    ]
    results = load(rows, samples, limit=16).results
    assert [r.score.status for r in results] == ["answered", "failed", "truncated", "answered"]
    assert (results[0].reply.text, results[0].reply.reasoning) == ("A", "<think>Or B?</think>\n")


DATA = {
    "crossvid": lambda shared, folder: crossvid.write_questions(folder, CC=[crossvid.row("CC")]),
    "crossview": lambda shared, _: (
        shared / "crossview/uniform_Qwen_Qwen2.5-VL-7B-Instruct_camera.json"
    ),
    "egocross": lambda shared, _: shared / "egocross/EgoCross_support_set",
    "mmsi-video": lambda shared, folder: write_mmsi(folder, [mmsi_row(0)]),
    "clip-cc": lambda shared, _: shared / "clip-cc",
}


@pytest.mark.parametrize("name", DATA)
@pytest.mark.parametrize("suffix", [".csv", ".jsonl"])
def test_every_benchmark_takes_a_table_of_ids_and_replies(shared, tmp_path, name, suffix):
    data, table = DATA[name](shared, tmp_path / "data"), tmp_path / f"table{suffix}"
    id = load_job(name, data, {}).questions[0].id
    table.write_text(
        f"ID,Reply\n{id},B" if suffix == ".csv" else json.dumps({"id": id, "reply": "B"})
    )
    crosslens.import_replies(name, data=data, replies=table, out=tmp_path / "r")
    assert replies(read_run(tmp_path / "r"))[id] == "B"
