"""`adapt prompt` against a scripted model, which is right only when it is told the right thing."""

import csv
import json
import re
import shutil
import xml.etree.ElementTree as ET

import pytest

import crosslens
from crosslens import InputError
from crosslens.core import StopError
from tests.support.jobs import LETTERS, cli, id_in, read_rows, write_rows
from tests.support.server import Server, error
from tests.support.videos import write_image

NOTES = {"sea": 'Mind the {waves} and """quotes""" \\ \x7f 浪.\nTwo lines."', "air": "Mind birds."}
SPLITS = ["train"] * 8 + ["validation"] * 4 + ["test"] * 12


@pytest.fixture
def data(tmp_path):
    rows = []
    for n, split in enumerate(SPLITS):
        write_image(tmp_path / f"data/{n}.jpg", n)
        asked = {
            "question": f"Item q{n}: which way?",
            "options": ["north", "east", "south", "west"],
        }
        labels = {"split": split, "domain": ["sea", "air"][n % 2]}
        rows.append(
            {"id": f"q{n}", "videos": [f"{n}.jpg"], "answer": LETTERS[n % 4]} | asked | labels
        )
    return write_rows(tmp_path / "data/questions.jsonl", rows)


def number(request):
    return int(re.findall(r"Item q(\d+):", request.text)[-1])


def model(request):
    """The note on the sea helps everywhere. That on the air helps only on the test questions."""
    if not request.images:
        return NOTES["sea" if '"sea"' in request.text else "air"]
    n = number(request)
    helped = NOTES["sea"] in request.text or (NOTES["air"] in request.text and SPLITS[n] == "test")
    return LETTERS[(n + (not helped)) % 4]


def adapt(data, script=model, **options):
    with Server(script) as server:
        options = {"model": "openai/m", "out": data.parent.parent / "out"} | options
        result = crosslens.adapt_prompt("custom", data=data, base_url=server.url, **options)
    return result, server.requests


def test_it_keeps_what_helps_on_validation_and_only_that(data, tmp_path):
    result, requests = adapt(data)
    assert result.chosen == {"sea": "note 1", "air": "none"}
    changes = {found.name: (found.before, found.after) for found in result.differences}
    assert changes.items() >= {"sea": (0, 1), "air": (0, 0), "overall": (0, 0.5)}.items()
    assert (result.after.trained_on, result.train, result.held_out) == (0, 12, 12)

    quoted = {int(n) for r in requests for n in re.findall(r"Question: Item q(\d+)", r.text)}
    assert {SPLITS[n] for n in quoted} == {"train"}
    is_test = [bool(r.images) and SPLITS[number(r)] == "test" for r in requests]
    assert is_test == sorted(is_test) and sum(is_test) == 24

    rows = list(csv.DictReader((result.folder / "curve.csv").open(encoding="utf-8-sig")))
    scores = [(row["candidate"], float(row["validation"])) for row in rows[:3]]
    assert scores == [("none", 0), ("examples", 0), ("note 1", 0.5)]
    assert ET.parse(result.folder / "curve.svg").getroot().tag.endswith("svg")

    again, requests = adapt(data)
    assert not requests and again.differences == result.differences

    # The file alone carries the context and the record, to footage under other names.
    copy = shutil.copytree(data.parent, tmp_path / "elsewhere")
    write_rows(copy / data.name, [row | {"id": f"x{row['id']}"} for row in read_rows(data)])
    prompts = shutil.copy(result.prompts, tmp_path / "mine.toml")
    with Server(model) as server:
        summary = crosslens.run(
            "custom", data=copy, model="openai/m", base_url=server.url, prompts=prompts,
            out=tmp_path / "run",
        )  # fmt: skip
    assert (summary.scores["overall"].value, summary.trained_on) == (0.5, 12)
    assert summary.protocol.prompts == result.after.protocol.prompts
    shutil.rmtree(copy)
    assert crosslens.score(tmp_path / "run").trained_on == 12


def test_the_users_context_is_tried_and_their_templates_are_kept(data, tmp_path):
    (tmp_path / "mine.txt").write_text(NOTES["sea"].replace("\n", "\r\n"), "utf-8-sig")
    (tmp_path / "base.toml").write_text('[instruction]\nchoice = "One letter, please."')
    with Server(model) as server:
        done = cli(
            "adapt", "prompt", "custom", "--data", data, "--model", "openai/m", "--base-url",
            server.url, "--out", tmp_path / "out", "--by", "all", "--steps", 0, "--shots", 0,
            "--context", tmp_path / "mine.txt", "--prompts", tmp_path / "base.toml",
        )  # fmt: skip
    assert done.returncode == 0 and "Context for all: mine.txt." in done.stdout
    assert re.search(r"overall +0\.0 +100\.0 +\+100\.0\*", done.stdout)
    assert all(request.text.endswith("One letter, please.") for request in server.requests)
    assert "One letter, please." in (tmp_path / "out/prompts.toml").read_text()
    assert json.loads((tmp_path / "out/result.json").read_text())["chosen"] == {"all": "mine.txt"}


def test_with_no_gain_the_held_out_questions_are_asked_once(data, tmp_path):
    result, requests = adapt(data, lambda request: "A", steps=0)
    assert sum(SPLITS[number(request)] == "test" for request in requests) == 12
    assert {found.value for found in result.differences} == {0}

    (tmp_path / "mine.toml").write_text('[context]\nSea = "Try C."')
    result, _ = adapt(
        data, lambda r: LETTERS[number(r) % 4], steps=0, context=tmp_path / "mine.toml"
    )
    assert result.chosen == {"sea": "mine.toml", "air": "none"}
    assert len(list(result.folder.glob("earlier/*/result.json"))) == 1


def test_a_failed_request_does_not_decide_the_choice(data):
    def script(request):
        is_plain = "solved questions" not in request.text
        if number(request) == 8:  # the only question that any prompt gets right
            return error(400, "Blocked.") if is_plain else "A"
        return "Hm."

    assert adapt(data, script, steps=0)[0].chosen == {"sea": "none", "air": "none"}


def test_another_model_proposes_on_its_own_server(data):
    with Server(lambda request: NOTES["sea"]) as writer:
        result, requests = adapt(data, proposer="openai/w", proposer_base_url=writer.url, steps=1)
    assert {request.model for request in writer.requests} == {"w"}
    assert all(request.images for request in requests)
    assert result.differences[-1].after == 1


def test_mistakes_are_refused_before_anything_is_asked(data, tmp_path):
    def fail(request):
        return error(400, f"{id_in(request)} was asked.")

    (tmp_path / "mine.toml").write_text('[context]\nland = "Look down."')
    with pytest.raises(InputError, match=r"context.land"):
        adapt(data, fail, context=tmp_path / "mine.toml")
    with pytest.raises(InputError, match="not empty"):
        adapt(data, fail, out=data.parent)
    with pytest.raises(StopError, match="No validation question could be scored"):
        adapt(data, fail, model="openai/mistyped")
    adapt(data, steps=0)
    with pytest.raises(InputError, match=r"differs in: .*frames"):
        adapt(data, fail, frames=3)


def test_a_limited_adaptation_goes_on_with_a_sample_that_no_seed_drew(data):
    first, asked = adapt(data, limit=3, steps=0, seed=5)
    for file in [*first.folder.rglob("manifest.json"), first.folder / "adaptation.json"]:
        stored = json.loads(file.read_text())
        stored["protocol"]["seed"] = None  # as version 0.1.0 left it
        file.write_text(json.dumps(stored))
    later, requests = adapt(data, limit=3, steps=1)
    assert later.chosen["sea"] == "note 1"
    measured = {number(r) for r in requests if r.images and SPLITS[number(r)] != "train"}
    assert measured == {number(request) for request in asked}
