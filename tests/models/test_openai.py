import json
import random
import subprocess
import sys

import pytest

from crosslens.core import (
    Generation,
    Image,
    InputError,
    QuestionError,
    Reply,
    Request,
    StopError,
    Usage,
)
from tests.models.asking import OpenModel, image, question
from tests.support.server import Response, Server, completion, error


def locked(request):
    return "A" if {"authorization", "api-key"} & request.headers.keys() else error(401)


def test_a_request_arrives_exactly(connect):
    red, blue = image("red"), image("blue")
    settings = Generation(7, 0.0, 0.9, None, "low", {"top_k": 1})
    with Server() as server:
        connect(server, spec="OpenAI/Qwen/Qwen3-VL").reply(
            Request(('视频 "1":\n', red, blue, "Which?"), "Be brief.", settings)
        )
    (sent,) = server.requests
    assert sent.parts == ['视频 "1":\n', red.data, blue.data, "Which?"]
    assert sent.system == "Be brief."
    assert sent.body.pop("messages")[1]["content"][1]["image_url"]["detail"] == "low"
    assert sent.body == {
        "model": "Qwen/Qwen3-VL", "max_tokens": 7, "temperature": 0.0, "top_p": 0.9, "top_k": 1,
    }  # fmt: skip


def test_a_body_of_many_chunks_arrives_whole(connect):
    rng = random.Random(0)
    parts = [
        rng.choice(["\0", '\\u0000"', rng.randbytes(rng.randrange(1, 90_000))]) for _ in range(150)
    ]
    with Server(lambda request: completion("A", usage={})) as server:  # no count, so no probe
        connect(server).reply(Request(tuple(p if isinstance(p, str) else Image(p) for p in parts)))
    assert server.requests[0].parts == parts
    assert "transfer-encoding" not in server.requests[0].headers


USAGE = {"prompt_tokens": 9, "completion_tokens": 4, "prompt_tokens_details": {"cached_tokens": 2}}


@pytest.mark.parametrize(
    ("answer", "expected"),
    [
        (completion("B", usage=USAGE), Reply("B", usage=Usage(9, 4, 2))),
        (completion("B", usage={"prompt_tokens": None}), Reply("B")),
        (Response(200, b'{"choices": [{"message": {"content": "B \\ud83d"}}]}'), Reply("B \ufffd")),
        (
            Response(200, b'{"choices": [{"message": {"content": "B \xe8\xa7"}}]}'),
            Reply("B \ufffd"),
        ),
        (completion(None, "length", reasoning="Hm"), Reply("", "length", "Hm")),
        (completion(None, reasoning_content="So B"), Reply("", "stop", "So B")),
        (completion([{"type": "text", "text": "B"}], None), Reply("B")),
        (completion(None, refusal="No."), Reply("No.", "refused")),
        ({"choices": [{"finish_reason": "content_filter"}]}, Reply("", "refused")),
        (error(400, "Filtered.", code="content_filter"), Reply("", "refused")),
        (error(400, "No.", code="data_inspection_failed"), Reply("", "refused")),
        (error(403, "It requires moderation. Your input was flagged"), Reply("", "refused")),
        ({"error": {"code": 403, "message": "Input flagged by moderation"}}, Reply("", "refused")),
    ],
)
def test_replies_are_read(connect, answer, expected):
    with Server(lambda request: answer) as server:
        assert connect(server).reply(question()) == expected
    assert server.count == 1


def stream(*deltas, finish="stop"):
    chunks = [{"choices": [{"delta": delta}]} for delta in deltas]
    chunks += [{"choices": [{"delta": {}, "finish_reason": finish}]}] * bool(finish)
    chunks += [{"choices": [], "usage": USAGE}]
    events = "".join(f"data: {json.dumps(chunk)}\r\n\r\n" for chunk in chunks)
    body = ": keep-alive\n\n" + events + "data: [DONE]\n\n" * bool(finish)
    return Response(200, body.encode(), {"content-type": "text/event-stream"})


@pytest.mark.parametrize(
    "refusal",
    ["This model only support stream mode, please enable the stream parameter to access the model.",
     "Stream must be set to true", None],
)  # fmt: skip
def test_an_endpoint_that_only_streams(connect, refusal):
    def script(request):
        if refusal and not request.body.get("stream"):
            return error(400, refusal)
        return stream({"reasoning_content": "Hm"}, {"content": "答"}, {"content": " B"})

    with Server(script) as server:
        model = connect(server)
        for _ in range(2):
            assert model.reply(question()) == Reply("答 B", "stop", "Hm", Usage(9, 4, 2))
    assert server.count == 2 + bool(refusal)


def test_a_stream_that_breaks_off_is_asked_again(connect):
    with Server(
        lambda r: stream({"content": "AB"[r.number]}, finish=r.number and "stop")
    ) as server:
        assert connect(server).reply(question()).text == "B"


def test_lmdeploys_overflow_names_its_flag_and_is_not_retried(connect):
    said = "internal error happened, status code ResponseType.INPUT_LENGTH_ERROR"
    with Server(lambda request: completion(said, "error")) as server:
        server.models = [{"id": "test", "owned_by": "lmdeploy"}]
        with pytest.raises(QuestionError, match=r"--frames.*--session-len"):
            connect(server).reply(question(images=2))
    assert server.count == 1


@pytest.mark.parametrize(
    ("name", "reasons"),
    [("o3", True), ("o4-mini", True), ("gpt-5.2", True), ("gpt-5-chat-latest", False),
     ("gpt-4o", False), ("gpt-oss-20b", False), ("ovis2", False)],
)  # fmt: skip
def test_reasoning_models_get_their_own_settings(connect, name, reasons):
    with Server() as server:
        connect(server, spec=f"openai/{name}").reply(question(max_tokens=5, temperature=0))
    expected = {"max_completion_tokens"} if reasons else {"max_tokens", "temperature"}
    assert server.requests[0].body.keys() - {"model", "messages"} == expected


def test_a_reasoning_model_under_another_name_is_learnt_once(connect, capsys):
    def script(request):
        for name in ("max_tokens", "temperature", "top_p"):
            if name in request.body:
                return error(400, f"Unsupported parameter: '{name}'.", param=name)
        return str(request.body["max_completion_tokens"])

    with Server(script) as server:
        model = connect(server, spec="azure/mine")
        for _ in range(2):
            assert model.reply(question(max_tokens=5, temperature=0, top_p=1)).text == "5"
    assert server.count == 5
    assert "takes no temperature" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("typed", "path"),
    [
        ("127.0.0.1:{}", "/v1/chat/completions"),
        (" HTTP://127.0.0.1:{}/ ", "/v1/chat/completions"),
        ("http://127.0.0.1:{}/v1/", "/v1/chat/completions"),
        ("http://127.0.0.1:{}/v1/chat/completions", "/v1/chat/completions"),
        ("http://127.0.0.1:{}/api/v4?team=a", "/api/v4/chat/completions?team=a"),
    ],
)
def test_base_urls_as_people_type_them(connect, typed, path):
    with Server() as server:
        connect(typed.format(server.port)).reply(question())
    assert server.requests[0].path == path


def test_the_environment_names_the_server_and_no_proxy_gets_loopback_traffic(connect, monkeypatch):
    with Server(locked) as server, Server() as proxy:
        monkeypatch.setenv("OPENAI_BASE_URL", server.url)
        monkeypatch.setenv("OPENAI_API_KEY", "sk-mine\n")
        monkeypatch.setenv("http_proxy", proxy.url)
        monkeypatch.setenv("no_proxy", "")
        connect().reply(question())
    assert server.requests[-1].headers["authorization"] == "Bearer sk-mine"
    assert proxy.count == 0


@pytest.mark.parametrize(
    ("typed", "path"),
    [
        ("", "/openai/v1/chat/completions?api-version=v1"),
        ("/openai/v1/", "/openai/v1/chat/completions?api-version=v1"),
        (
            "/openai/deployments/eval/chat/completions?api-version=2024-10-21",
            "/openai/deployments/eval/chat/completions?api-version=2024-10-21",
        ),
    ],
)
def test_azure_takes_any_address_that_its_portal_shows(connect, monkeypatch, typed, path):
    monkeypatch.setenv("AZURE_OPENAI_API_KEY", "azure-key")
    monkeypatch.setenv("OPENAI_API_KEY", "sk-other")
    with Server(locked) as server:
        connect(f"http://127.0.0.1:{server.port}{typed}", spec="azure/eval").reply(question())
    _, sent = server.requests
    assert (sent.path, sent.model, sent.headers["api-key"]) == (path, "eval", "azure-key")
    assert "sk-other" not in str(sent.headers)


@pytest.mark.parametrize(
    ("spec", "urls", "message"),
    [
        ("opnai/gpt-4o", (), "Did you mean 'openai'"),
        ("Qwen/Qwen3-VL-8B", (), "openai/Qwen/Qwen3-VL-8B"),
        ("gpt-4o", (), "names no provider"),
        ("openai/", (), "has no name"),
        ("openai/gpt-4o", (), "OPENAI_API_KEY is not set"),
        ("anthropic/claude", (), "ANTHROPIC_API_KEY is not set"),
        ("google/gemini", (), "GOOGLE_API_KEY is not set"),
        ("azure/mine", (), "AZURE_OPENAI_ENDPOINT"),
        ("openai/a", ["ftp://127.0.0.1"], "not a base URL"),
        ("openai/a", ["127.0.0.1:port"], "not a base URL"),
        ("openai/a", ["http://127.0.0.1:1/v1,http://127.0.0.1:2/v1"], "repeat --base-url"),
        ("openai/a", [""], "not a base URL"),
    ],
)
def test_bad_input_is_refused_before_anything_is_sent(spec, urls, message):
    with pytest.raises(InputError, match=message):
        OpenModel(spec, urls)


@pytest.mark.parametrize("provider", ["openai", "azure", "anthropic", "google"])
class TestKeys:
    KEY = "sk-0123456789-abcdefghijklmnop"

    @pytest.fixture(autouse=True)
    def _keys(self, monkeypatch):
        for name in ("OPENAI", "AZURE_OPENAI", "ANTHROPIC", "GOOGLE"):
            monkeypatch.setenv(f"{name}_API_KEY", self.KEY)

    def test_a_redirect_is_not_followed(self, connect, provider):
        with Server() as elsewhere:
            moved = Response(307, headers={"location": f"{elsewhere.url}?key={self.KEY}"})
            with (
                Server(lambda r: moved if r.number else error(401)) as server,
                pytest.raises(StopError) as raised,
            ):
                connect(server, spec=f"{provider}/a").reply(question())
        assert elsewhere.count == 0
        assert self.KEY in str(server.requests[1].headers)
        assert "redirects" in str(raised.value) and self.KEY not in str(raised.value)

    def test_an_echoed_key_is_taken_out(self, connect, provider):
        def script(request):
            return error(401, f"Bad {request.path} {self.KEY}, in {request.headers}")

        with Server(script) as server, pytest.raises(StopError, match="key was refused") as raised:
            url = f"http://me:hunter22@127.0.0.1:{server.port}/v1?token=t0ps3cret"
            connect(url, spec=f"{provider}/a").reply(question())
        for secret in (self.KEY, "hunter22", "t0ps3cret", "bWU6aHVudGVyMjI"):
            assert secret not in str(raised.value)


@pytest.mark.parametrize(
    ("spec", "variable"),
    [("azure/a", "AZURE_OPENAI_AD_TOKEN"), ("anthropic/a", "ANTHROPIC_AUTH_TOKEN")],
)
def test_a_token_serves_in_place_of_a_key(connect, monkeypatch, spec, variable):
    monkeypatch.setenv(variable, "my-token")
    with Server(lambda request: error(401)) as server, pytest.raises(StopError):
        connect(server, spec=spec).reply(question())
    assert server.requests[1].headers["authorization"] == "Bearer my-token"


def test_a_key_in_a_reply_is_taken_out(connect, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", TestKeys.KEY)
    with Server(lambda request: request.headers.get("authorization", error(401))) as server:
        assert connect(server).reply(question()).text == "Bearer [key]"


@pytest.mark.heavy
@pytest.mark.parametrize("name", ["openai", "azure", "anthropic", "google"])
def test_the_path_and_the_key_are_those_of_the_makers_sdk(connect, monkeypatch, name):
    import anthropic
    import openai
    from google import genai

    monkeypatch.setenv("MY_KEY", "secret")
    turns = [{"role": "user", "content": "Hi"}]
    with Server(lambda request: error(404)) as server:
        root, usual = server.url.removesuffix("/v1"), {"api_key": "secret", "max_retries": 0}
        with pytest.raises(StopError):
            url = f"{root}?api-version=2024-10-21" if name == "azure" else root
            connect(url, spec=f"{name}/a", api_key_env="MY_KEY").reply(question())
        with pytest.raises(
            (openai.NotFoundError, anthropic.NotFoundError, genai.errors.ClientError)
        ):
            if name == "google":
                with genai.Client(api_key="secret", http_options={"base_url": root}) as client:
                    client.models.generate_content(model="a", contents="Hi")
            elif name == "anthropic":
                client = anthropic.Anthropic(base_url=root, **usual)
                client.messages.create(model="a", messages=turns, max_tokens=1)
            else:
                client = openai.OpenAI(base_url=server.url, **usual)
                if name == "azure":
                    client = openai.AzureOpenAI(
                        azure_endpoint=root, api_version="2024-10-21", **usual
                    )
                client.chat.completions.create(model="a", messages=turns)
    ours, theirs = server.requests
    assert ours.path == theirs.path and "secret" in str(ours.headers)
    for header in ours.headers.keys() & {
        "authorization",
        "api-key",
        "x-api-key",
        "x-goog-api-key",
        "anthropic-version",
    }:
        assert ours.headers[header] == theirs.headers[header]


def test_a_served_model_loads_no_heavy_library():
    code = """
import sys
from crosslens.core import Request
from crosslens.core.options import RunOptions
from crosslens.models import Gateway, find_provider
options = RunOptions(base_url=tuple(sys.argv[1:]))
with Gateway(options).open(find_provider("openai/gpt-4o", options)) as model:
    assert model.reply(Request(("Hi",))).text == "A"
assert not {"openai", "torch", "genai_prices", "PIL", "numpy"} & sys.modules.keys()
"""
    with Server() as server:
        subprocess.run([sys.executable, "-c", code, server.url], check=True)
