"""Embedders as judges: the cache, failures, identity and cost, against a scripted endpoint."""

import os
import shutil
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

import crosslens
from crosslens import InputError, RunStopped
from crosslens.core import Usage
from crosslens.models.embeddings import embedders, pins
from crosslens.models.embeddings.embedders import unit_embedding
from crosslens.models.embeddings.texts import embed_once, expand_judges
from tests.support.embeddings import (
    PREDICTIONS,
    embeddings,
    texts_sent,
    word_counts,
    write_references,
)
from tests.support.jobs import write_json, write_rows
from tests.support.server import Server, error

JUDGE = "openai-embed/words"


@pytest.fixture
def score(tmp_path):
    data = write_references(tmp_path / "data")

    def judged(server, run="run", predictions=PREDICTIONS, judge=JUDGE, **options):
        return crosslens.import_replies(
            "clip-cc", data=data, replies=write_json(tmp_path / f"{run}.json", predictions),
            out=tmp_path / run, judge=judge, judge_base_url=server.url, **options,
        )  # fmt: skip

    return judged


def cached_files():
    return list(Path(os.environ["CROSSLENS_CACHE"]).glob("embeddings/**/*.npz"))


def test_each_text_is_embedded_once_and_another_model_adds_only_its_own(score):
    with Server(embeddings) as server:
        first = score(server)
        sent = texts_sent(server)
        assert len(sent) == len(set(sent)) == 16
        assert score(server, "same").scores == first.scores
        assert texts_sent(server) == sent
        score(server, "other", PREDICTIONS | {"003": "Night falls. A bird sings."})
    assert sorted(texts_sent(server)[17:]) == ["A bird sings.", "Night falls. A bird sings."]
    assert first.judge_usage.input_tokens == 160


def flip_a_bit(path):
    content = bytearray(path.read_bytes())
    content[len(content) // 2] ^= 64
    path.write_bytes(content)


@pytest.mark.parametrize(
    "harm",
    [
        flip_a_bit,
        lambda path: path.write_bytes(path.read_bytes()[:-200]),
        lambda path: path.write_bytes(b""),
        lambda path: shutil.rmtree(path.parent),
    ],
)
def test_a_damaged_or_deleted_cache_is_made_again(score, harm):
    with Server(embeddings) as server:
        first = score(server)
        harm(*cached_files())
        assert score(server, "again").scores == first.scores
    assert len(texts_sent(server)) == 32


def test_an_interruption_keeps_what_was_embedded():
    class Interrupted:
        identity, asked = "one", ()

        def about(self):
            return {}

        def embed(self, texts):
            self.asked = texts
            yield [unit_embedding(texts[0], word_counts(texts[0]))], Usage()
            if texts[1:]:
                raise KeyboardInterrupt

    embedder = Interrupted()
    with pytest.raises(KeyboardInterrupt):
        embed_once(embedder, ["first", "first "], "", print)
    found, _ = embed_once(embedder, ["first", "first "], "", print)
    assert (embedder.asked, set(found)) == (["first "], {"first", "first "})


def test_judges_add_to_a_run_one_at_a_time_and_are_averaged(score, tmp_path):
    with Server(embeddings) as server:
        score(server)
        both = crosslens.score(tmp_path / "run", judge="openai-embed/b", judge_base_url=server.url)
    one, other = (both.scores[f"{judge}/f1"].value for judge in (JUDGE, "openai-embed/b"))
    assert one != other
    assert both.scores["f1"].value == pytest.approx((one + other) / 2)
    assert both.protocol.judges[JUDGE]["splitter"] == "punkt-english-nltk-3.9"
    assert [request.model for request in server.requests] == ["words", "b"]


def test_another_endpoint_under_the_same_name_is_another_judge(score, tmp_path):
    def flat(request):
        return {"data": [{"embedding": [3.0, 4.0]} for _ in request.body["input"]]}

    with Server(embeddings) as server, Server(flat) as other:
        first, second = score(server), score(other)
        assert second.scores["hm_cf"].value == pytest.approx(1)
        assert second.protocol.judges != first.protocol.judges
        assert crosslens.score(tmp_path / "run").scores == second.scores
        assert score(server).scores == first.scores
    assert all(b"127.0.0.1" not in f.read_bytes() for f in (tmp_path / "run").rglob("*.json*"))


def test_a_text_that_cannot_be_embedded_leaves_its_clip_unjudged_not_zero(score):
    def limited(request):
        if PREDICTIONS["001"] in request.body["input"]:
            return error(400, "This model's maximum context length is 8 tokens.")
        return embeddings(request)

    with Server(limited) as server:
        partial = score(server)
        assert (partial.counts["answered"], partial.counts["unjudged"]) == (2, 1)
        assert partial.scores["hm_cf"].ceiling > partial.scores["hm_cf"].value
        (problem,) = partial.problems
        assert "longer than" in problem and "8 tokens" in problem and "--frames" not in problem
        server.script, server.requests = embeddings, []
        assert score(server).complete
    assert texts_sent(server)[1:] == [PREDICTIONS["001"]]  # after one that checks the cache


@pytest.mark.parametrize("vector", [[0, 0], [None, 1], []])
def test_an_embedding_with_no_direction_is_neither_scored_nor_cached(score, vector):
    with Server(lambda r: {"data": [{"embedding": vector} for _ in r.body["input"]]}) as server:
        assert score(server).counts["unjudged"] == 3
    assert not cached_files()


def test_a_passing_fault_and_a_short_answer_are_retried(score):
    faults = [error(500), {"data": [{"index": 0, "embedding": [1.0]}]}]
    with Server(lambda request: faults.pop() if faults else embeddings(request)) as server:
        assert score(server).complete
    assert server.count == 3


@pytest.mark.parametrize(
    "other", [lambda text: [1, 2], lambda text: word_counts(text, "new").tolist()]
)
def test_another_model_behind_the_same_address_is_never_mixed_in(score, other):
    with Server(embeddings) as server:
        score(server)
        server.script = lambda r: {"data": [{"embedding": other(t)} for t in r.body["input"]]}
        with pytest.raises(InputError, match="another model has taken"):
            score(server, "other", PREDICTIONS | {"003": "New."})


def test_a_refused_key_stops_the_run_and_is_not_repeated(score, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-very-secret")
    with Server(lambda request: error(401, "Bad key sk-very-secret")) as server:
        with pytest.raises(RunStopped, match="key was refused") as stopped:
            score(server)
        assert "very-secret" not in str(stopped.value)


def test_embeddings_count_towards_the_budget(score):
    price = {"openai/words": "1000,0"}
    with Server(embeddings) as server:
        with pytest.raises(RunStopped, match="`max_cost`"):
            score(server, price=price, max_cost=0.001)
        assert server.count == 0
        assert score(server, price=price, max_cost=1).judge_usage.dollars == pytest.approx(0.16)


def test_paper_is_the_five_presets_under_fixed_names():
    assert expand_judges(["KaLM", "Paper", "ST/Org/Model/", "openai/GPT"]) == [
        "kalm", "gte-qwen2-7b", "nemo", "nv-embed", "qwen3-8b", "st/Org/Model", "openai/GPT",
    ]  # fmt: skip


def test_a_judge_of_the_wrong_kind_is_refused_and_a_spare_one_is_passed_over(score, tmp_path):
    row = {"id": "q", "videos": ["a.mp4"], "question": "Who?", "options": ["x", "y"], "answer": "A"}
    questions = write_rows(tmp_path / "questions.jsonl", [row])
    with Server() as server:
        with pytest.raises(InputError, match="Descriptions need an embedder"):
            score(server, judge="openai/gpt")
        assert server.count == 0
        summary = crosslens.run(
            "custom", data=questions, model="openai/m", base_url=server.url,
            out=tmp_path / "choices", judge=["paper", JUDGE, "openai/gpt"], blind=True,
        )  # fmt: skip
    assert summary.complete and not summary.protocol.judges and server.count == 1


def test_each_kind_of_judge_takes_its_own_questions(tmp_path):
    asked = {"videos": ["a.mp4"], "question": "What happens?", "answer": "A man walks."}
    rows = [asked | {"id": kind, "kind": kind, "task": kind} for kind in ("open", "description")]
    replies = [
        {"id": "open", "reply": "He strolls."},
        {"id": "description", "reply": "A man walks."},
    ]

    def script(request):
        is_chat = "messages" in request.body
        return '{"correct": false}' if is_chat else embeddings(request)

    with Server(script) as server:
        summary = crosslens.import_replies(
            "custom", data=write_rows(tmp_path / "questions.jsonl", rows),
            replies=write_rows(tmp_path / "replies.jsonl", replies), out=tmp_path / "run",
            judge=[JUDGE, "openai/gpt"], judge_base_url=server.url,
        )  # fmt: skip
    assert summary.complete
    assert summary.scores[f"{JUDGE}/hm_cf"].value == pytest.approx(1)
    assert summary.scores["overall"].value == pytest.approx(0.5)


@pytest.mark.heavy
def test_paper_says_in_one_message_what_it_needs_before_any_download(score, tmp_path, monkeypatch):
    pytest.importorskip("torch")
    monkeypatch.setattr("huggingface_hub.hf_hub_download", lambda *_, **__: pytest.fail("download"))
    with Server() as server, pytest.raises(InputError) as refused:
        score(server, judge="paper")
    said, run = str(refused.value), tmp_path / "run"
    assert "run this command with --judge kalm --judge qwen3-8b" in said
    assert "transformers==4.51.3 sentence-transformers==3.1.1" in said and "==4.44.2" in said
    assert f"score {run} --judge gte-qwen2-7b --judge nemo\n" in said
    assert said.endswith(f"score {run} --judge nv-embed")


@pytest.mark.heavy
def test_a_preset_loads_its_pinned_commit_and_stored_verdicts_keep_theirs(
    score, tmp_path, monkeypatch
):
    torch = pytest.importorskip("torch")
    loaded, source = [], "nvidia/NV-Embed-v2"
    pin = pins.PINS[source]

    def load(recipe, revision):
        loaded.append(revision)
        return SimpleNamespace(
            tokenizer=None,
            device=torch.device("cpu"),
            encode=lambda texts, **_: torch.tensor(np.array([word_counts(t) for t in texts])),
        )

    monkeypatch.setattr(embedders, "_load", load)
    monkeypatch.setattr(embedders, "locate_commit", lambda *_: None)
    with Server() as server:
        with monkeypatch.context() as patched:
            patched.setattr(pins, "_is_installed", lambda library: True)
            score(server, "new", judge="nv-embed")
            patched.setitem(pins.PINS, source, replace(pin, revision="0" * 40))
            first = score(server, judge="nv-embed")
        assert first.complete and loaded == [pin.revision, "0" * 40]
        # This is the name that version 0.1.0 gave the preset at that commit.
        assert first.protocol.judges["nv-embed"]["identity"] == "a0d12dcb1267b59c"
        again = crosslens.score([tmp_path / "run", tmp_path / "new"], judge="nv-embed")[0]
        assert again.scores == first.scores and again.complete and len(loaded) == 2
    (verdicts,) = (tmp_path / "run/verdicts").glob("*.jsonl")
    verdicts.write_text("".join(verdicts.read_text().splitlines(keepends=True)[:-1]))
    shutil.rmtree(Path(os.environ["CROSSLENS_CACHE"], "embeddings"))
    partial = crosslens.score(tmp_path / "run", judge="nv-embed")
    assert partial.counts["unjudged"] == 1 and "transformers==4.44.2" in str(partial.problems)
