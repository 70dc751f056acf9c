"""`--like`, and whether a run can be set beside a published row."""

import csv
import json

import pytest

import crosslens
from crosslens.benchmarks import find_benchmark
from crosslens.core.options import ProtocolOptions
from crosslens.core.plugins import plugin_names
from crosslens.engine import make_protocol
from crosslens.runs import compare_with_row, describe_frames, holds_for, is_same_model, name_row
from tests.support import crossvid
from tests.support.jobs import cli
from tests.support.server import Server

QWEN = "openai/Qwen/Qwen2.5-VL-7B-Instruct"


def protocol_of(benchmark, **options):
    return make_protocol(find_benchmark(benchmark), ProtocolOptions.parse(options))


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    folder = tmp_path_factory.mktemp("crossvid")
    crossvid.write_questions(folder, CC=[crossvid.row("CC", n) for n in (0, 1)])
    return crossvid.write_media(folder)


def test_crossvids_frames_are_those_of_the_papers_table(shared):
    with (shared / "crossvid/published.csv").open() as file:
        table = {row["model"]: row["frames"].replace("<", "under ") for row in csv.DictReader(file)}
    rows = find_benchmark("crossvid").published()
    assert {row.model: describe_frames(row) for row in rows} == table


@pytest.mark.parametrize("name", plugin_names("benchmark"))
def test_a_run_like_any_row_is_asked_as_that_row_was(name):
    benchmark = find_benchmark(name)
    rows = benchmark.published()
    for row in (row for row in rows if row.kind != "human"):
        own = {k: v for k, v in row.settings.items() if k in benchmark.card.settings}
        protocol = protocol_of(name, like=name_row(row, rows), settings=own)
        assert holds_for(row, benchmark, protocol)
        assert not compare_with_row(row, benchmark, protocol, 1).asked


def test_other_options_win_and_choose_among_a_models_rows():
    like = protocol_of("mmsi-video", like="qwen2.5-vl-7b")
    assert (like.frames, like.input, like.max_pixels) == (50, "video", 151_200)
    assert protocol_of("mmsi-video", like="GPT-4o", frames=300).max_pixels == 153_600
    assert protocol_of("crossview", like="Qwen2.5-7B", sampler="stitched").frames == 16
    assert protocol_of("crossvid", like="Qwen2.5-VL-7B", frames=8).frames == 8
    assert protocol_of("crossvid", like="GPT-4o", samples=3).generation.temperature > 0


@pytest.mark.parametrize(
    ("benchmark", "like", "message"),
    [
        ("crossvid", "Qwen2.5-VL-8B", "Did you mean 'Qwen2.5-VL-7B'"),
        ("custom", "GPT-4o", "no published rows"),
        ("egocross", "Gemini 3.1 Pro Preview", r'Name one of "Gemini 3.1 Pro Preview \(zero-shot'),
    ],
)
def test_a_row_is_never_guessed(benchmark, like, message):
    with pytest.raises(crosslens.InputError, match=message):
        protocol_of(benchmark, like=like)


def test_models_are_matched_by_name_and_size():
    assert is_same_model("QwenVL2.5-7B", QWEN) and is_same_model(
        "GPT-4o", "azure/gpt-4o-2024-08-06"
    )
    others = ("Qwen2.5-VL-72B", "Qwen2.5-Omni-7B", "Qwen2-VL-7B", "Qwen2.5-VL-7B-Instruct-AWQ")
    assert not any(is_same_model(other, QWEN) for other in others)


def test_check_judges_a_model_against_its_own_row(data):
    options = {"data": data, "model": QWEN, "base_url": "http://127.0.0.1:1/v1", "tasks": "CC"}
    usual = crosslens.check("crossvid", **options)
    assert usual.like.verdict == "asked differently (frames 128, not 256)"
    assert "Gemini-2.5-Pro" in usual.comparable and "Qwen2.5-VL-7B" not in usual.comparable
    published = crosslens.check("crossvid", frames=256, judge="openai/small", **options)
    assert published.like.verdict == "comparable" and "Gemini-2.5-Pro" not in published.comparable
    assert "judged by small, not GPT-4.1" in published.like.rest


def test_like_sends_the_rows_protocol_and_prints_both_scores(data, tmp_path):
    replies = iter(["B", "The answer is B."])
    with Server(lambda _: next(replies)) as server:
        command = "run", "crossvid", "--data", data, "--tasks", "CC", "--out", tmp_path / "run"
        command += "--model", "openai/m", "--base-url", server.url, "--like", "Qwen2.5-VL-7B"
        printed = cli(*command).stdout
        like = json.loads(cli(*command, "--json").stdout)["like"]
    assert {len(request.images) for request in server.requests} == {64 + 61 + 5 + 40}
    beside = printed.partition("Beside Qwen2.5-VL-7B")[2]
    assert "50.0" in beside and f"{100 * like['published']['CC']:.1f}" in beside
    assert like["asked"] == [] and "2 questions, not 9,015; prompts not in the authors'" in beside
