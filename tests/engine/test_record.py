"""A run stores what was really sent, to which weights, and a key goes only where it is due."""

import json
import threading
import time

import pytest

import crosslens
from crosslens.core import Protocol
from crosslens.core.options import RunOptions, ServerOptions
from crosslens.models.calls import Frames, merge_calls
from crosslens.models.registry import find_model, find_provider, locate_helper
from crosslens.runs.exposure import Marker, record_text
from crosslens.runs.folder import RunFolder
from tests.support.jobs import cli, id_in, looking, read_rows, write_json, write_rows
from tests.support.server import Server, completion, error

KEY = "sk-for-the-judge-0123456789"


def calls_of(folder):
    return list(merge_calls(RunFolder(folder).calls))


def refusing(request):
    if "temperature" in request.body:
        return error(400, "Unsupported parameter: 'temperature'.")
    return looking(request)


@pytest.mark.parametrize(
    ("script", "options", "sent"),
    [
        (looking, {}, 0.0),
        (refusing, {"temperature": 0}, None),
        (looking, {"model": "openai/gpt-5", "temperature": 0}, None),
        (looking, {"extra_body": {"temperature": 0.6}}, 0.6),
        (looking, {"extra_body": {"temperature": None}}, None),
    ],
)
def test_the_settings_on_record_are_those_on_the_wire(run, server, tmp_path, script, options, sent):
    server.script = script
    summary, body = run(**options), server.requests[-1].body
    server.script = looking
    run(out=tmp_path / "hot", temperature=1)

    assert summary.protocol.generation.temperature == body.get("temperature") == sent
    assert summary.protocol.generation.max_tokens == 4096 in body.values()
    assert {s.generation.temperature for s in RunFolder(tmp_path / "run").prompts} == {sent}
    (comparison,) = crosslens.compare(tmp_path / "run", tmp_path / "hot")
    assert comparison.protocol["temperature"] == (sent, 1)
    assert run(**options) == summary


def test_the_prompt_page_shows_the_settings_as_they_would_be_sent(data, tmp_path):
    page = tmp_path / "prompt.html"
    crosslens.check("custom", data=data, page=page, extra_body={"temperature": 0.6, "top_k": 5})
    assert "temperature 0.6" in page.read_text() and "top_k 5" in page.read_text()
    crosslens.check("custom", data=data, page=page, model="openai/gpt-5", temperature=0)
    assert "temperature" not in page.read_text()


def test_each_attempt_is_journaled_with_its_frames_and_its_time(run, server, tmp_path):
    server.script, server.delay = lambda r: looking(r) if r.number else error(500), 0.05
    run(limit=1)

    failed, answered = (call for call in calls_of(tmp_path / "run") if call.role == "model")
    assert "HTTP 500" in failed.error and answered.is_answered
    assert failed.seconds >= 0.05 and answered.started_at > failed.started_at
    frames = [p for p in answered.messages[0].content if not isinstance(p, str)]
    assert frames == [Frames("Video 1", [0, 1.9]), Frames("Video 2", [0, 1.9])]


def test_another_model_root_is_refused_even_with_nothing_left_to_ask(run, server, tmp_path):
    server.models = [{"id": "m", "root": "/ckpt/100"}]
    assert run().weights == {"root": "/ckpt/100"}
    server.models = [{"id": "m", "root": "/ckpt/200"}]

    for again in ({}, {"out": tmp_path / "new", "reuse": tmp_path / "run"}):
        with pytest.raises(crosslens.InputError, match=r"/ckpt/100.*/ckpt/200"):
            run(**again)
    run(out=tmp_path / "new")
    (comparison,) = crosslens.compare(tmp_path / "run", tmp_path / "new")
    assert comparison.protocol == {"root": ("/ckpt/100", "/ckpt/200")} and server.count == 24


@pytest.mark.parametrize("changed", ["base/model.safetensors", "lora/adapter_model.safetensors"])
def test_a_served_checkpoint_that_was_trained_on_is_refused(run, server, tmp_path, changed):
    write_json(tmp_path / "base/config.json", {})
    config = {"base_model_name_or_path": str(tmp_path / "base")}
    write_json(tmp_path / "lora/adapter_config.json", config)
    for name in ("base/model.safetensors", "lora/adapter_model.safetensors"):
        (tmp_path / name).write_bytes(bytes(1_000_000))
    server.models = [{"id": "m", "root": str(tmp_path / "lora")}]
    run()
    (tmp_path / changed).touch()
    assert run().complete

    (tmp_path / changed).write_bytes(bytes(600_000) + b"\1" * 20_000 + bytes(380_000))

    with pytest.raises(crosslens.InputError, match="weights of openai/m have changed"):
        run()
    assert server.count == 12


def test_a_served_adapter_brings_its_record_of_training(run, server, tmp_path):
    run(out=tmp_path / "base")
    taught = RunFolder(tmp_path / "base").job().questions
    (tmp_path / "adapter").mkdir()
    (tmp_path / "adapter/trained_on.toml").write_text(record_text(Marker(None).record(taught)))
    server.models = [{"id": "m", "root": str(tmp_path / "adapter")}]

    assert run().trained_on == 12


def test_a_server_that_comes_back_with_other_weights_stops_the_run(run, server, tmp_path):
    def restart():
        server.stop()
        server.models = [{"id": "m", "root": "/ckpt/200"}]
        time.sleep(0.5)
        server.start()

    def script(request):
        if request.number == 4:
            threading.Thread(target=restart).start()
            time.sleep(0.3)
        return looking(request)

    server.script, server.models = script, [{"id": "m", "root": "/ckpt/100"}]
    with pytest.raises(crosslens.RunStopped, match="Other weights") as stopped:
        run(concurrency=1)
    assert stopped.value.summary.counts["answered"] == 4


def test_replicas_with_different_weights_are_refused(run, server):
    with Server(looking) as other, pytest.raises(crosslens.CrosslensError, match="Other weights"):
        server.models, other.models = ([{"id": "m", "root": root}] for root in "ab")
        run(base_url=[server.url, other.url])
    assert server.count == other.count == 0


def test_a_setting_of_a_benchmark_hides_none_of_ours():
    one, other = (Protocol(frames=n, settings={"frames": "all"}) for n in (8, 16))
    assert one.differences(other) == {"frames": (8, 16)}


def test_an_empty_reply_is_asked_for_again_and_never_scored_0(run, server):
    def script(request):
        seen = sum(id_in(other) == id_in(request) for other in server.requests)
        return completion("") if seen < 2 or id_in(request) == "q1" else looking(request)

    server.script = script
    summary = run()
    assert (summary.counts["answered"], summary.counts["failed"]) == (11, 1)
    assert "empty" in next(iter(summary.problems))


def test_replies_that_would_not_be_read_are_not_paid_for(run, server):
    with pytest.raises(crosslens.InputError, match="`samples=5`"):
        run(extra_body={"n": 5})
    assert server.count == 0


class TestKeys:
    @pytest.fixture(autouse=True)
    def _open_question(self, data, server, monkeypatch):
        write_rows(data, [{"videos": ["cam0.mp4"], "question": "What passes?", "answer": "a van"}])
        monkeypatch.setenv("OPENAI_API_KEY", KEY)
        server.script = lambda request: "a lorry"

    @staticmethod
    def locked(key, reply='{"correct": true}'):
        return lambda request: reply if key in str(request.headers) else error(401)

    def test_a_server_that_asks_for_none_gets_none(self, run, server):
        with Server(self.locked(KEY)) as judge:
            assert run(judge="openai/j", judge_base_url=judge.url).complete
        assert KEY not in str(server.requests)

    def test_model_and_judge_have_keys_of_their_own(self, run, server, tmp_path, monkeypatch):
        monkeypatch.setenv("CLUSTER", "the-key-of-the-cluster")
        server.script = self.locked("the-key-of-the-cluster", "It is the-key-of-the-cluster")
        with Server(self.locked(KEY)) as judge:
            assert run(judge="openai/j", judge_base_url=judge.url, api_key_env="CLUSTER").complete
        assert KEY not in str(server.requests) and "cluster" not in str(judge.requests)
        stored = b"".join(path.read_bytes() for path in (tmp_path / "run").rglob("*.json*"))
        assert KEY.encode() not in stored and b"of-the-cluster" not in stored

    def test_a_key_that_is_for_the_makers_service_goes_to_no_other_server(self, server):
        options = {"judge": "openai/j", "judge_base_url": "https://api.openai.com/v1"}
        model = find_model("openai/m", RunOptions.parse({"base_url": server.url, **options}))
        assert model.read_key_headers() == {}

    def test_a_key_given_in_the_place_of_its_variable_is_not_printed(self, data, server, tmp_path):
        done = cli("run", "custom", "--data", data, "--model", "openai/m", "--base-url", server.url,
                   "--api-key-env", KEY, "--out", tmp_path / "run")  # fmt: skip
        assert done.returncode == 2 and KEY not in done.stderr

    @pytest.mark.parametrize(
        ("kind", "variable"),
        [("azure", "AZURE_OPENAI_ENDPOINT"), ("google", "GOOGLE_GEMINI_BASE_URL")],
    )
    def test_a_judge_goes_where_its_variable_says(self, monkeypatch, kind, variable):
        monkeypatch.setenv(variable, "http://127.0.0.1:2")
        model = find_provider(f"{kind}/m", ServerOptions(base_url=("127.0.0.1:1",)))
        judge = find_provider(f"{kind}/j", locate_helper(f"{kind}/j", ServerOptions(), model))
        assert judge.urls == ["http://127.0.0.1:2"]


def test_a_limited_run_of_format_1_goes_on_with_its_own_questions(run, server, data, tmp_path):
    rows, folder = read_rows(data), tmp_path / "run"
    server.script = lambda request: error(400) if id_in(request) == "q2" else looking(request)
    run(data=write_rows(data.with_name("first.jsonl"), rows[:4]))
    manifest = json.loads((folder / "manifest.json").read_text()) | {"format": 1, "weights": ""}
    for later in ("seed", "method", "samples", "varied"):
        del manifest["protocol"][later]
    manifest["protocol"]["limit"] = 4
    (folder / "manifest.json").write_text(json.dumps(manifest))
    server.script = looking

    assert run(limit=4).complete and run(limit=4).counts["total"] == 4
    assert [id_in(request) for request in server.requests[4:]] == ["q2"]
    with pytest.raises(crosslens.InputError, match="seed"):
        run(limit=4, seed=1)
