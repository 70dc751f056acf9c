"""Anthropic's and Google's wire formats, held against the types of their own SDKs."""

import base64
from dataclasses import replace

import pytest

from crosslens.core import Generation, Reply, Request, StopError, Usage
from tests.models.asking import image, question
from tests.support.server import DROP, MALFORMED, SILENCE, Response, Server, error

DATA = base64.b64encode(image().data).decode()


def message(*blocks, reason="end_turn", **usage):
    content = [{"type": kind, kind: text} for kind, text in blocks]
    return {"type": "message", "content": content, "stop_reason": reason, "usage": usage}


def candidate(*parts, reason="STOP", **usage):
    content = {"content": {"role": "model", "parts": parts}} if parts else {}
    return {"candidates": [{**content, "finishReason": reason}], "usageMetadata": usage}


@pytest.mark.heavy
def test_anthropic_request(connect):
    from anthropic.types.message_create_params import MessageCreateParamsNonStreaming as Params

    settings = Generation(64_000, reasoning_effort="low")
    with Server(lambda request: message(("text", "B"))) as server:
        model = connect(server, spec="anthropic/claude-x")
        model.reply(Request((image(), "\n", image(), "Which?"), "Be brief.", settings))
        model.reply(question())
    sent, bare = server.requests
    picture = {
        "type": "image",
        "source": {"type": "base64", "media_type": "image/jpeg", "data": DATA},
    }
    assert sent.path == "/v1/messages" and sent.headers["anthropic-version"]
    assert sent.body == {
        "model": "claude-x",
        "system": "Be brief.",
        "messages": [
            {"role": "user", "content": [picture, picture, {"type": "text", "text": "Which?"}]}
        ],
        "max_tokens": 64_000,
        "output_config": {"effort": "low"},
    }
    assert sent.body.keys() <= Params.__annotations__.keys()
    assert bare.body["max_tokens"] > 0


@pytest.mark.heavy
def test_google_request_is_what_the_sdk_would_build(connect, monkeypatch):
    from google import genai
    from google.genai import types

    monkeypatch.setenv("GOOGLE_GENAI_USE_VERTEXAI", "true")
    picture = types.Part.from_bytes(data=image().data, mime_type="image/jpeg")
    settings = Generation(9, 0.0, 0.5, "low", "low", {"topK": 3})
    with Server(lambda request: candidate({"text": "B"})) as server:
        root = server.url.removesuffix("/v1")
        connect(root, spec="google/gemini-3-pro").reply(
            Request((image(), "Which?"), "Be brief.", settings)
        )
        with genai.Client(vertexai=False, api_key="x", http_options={"base_url": root}) as client:
            client.models.generate_content(
                model="gemini-3-pro",
                contents=[picture, "Which?"],
                config={
                    "system_instruction": "Be brief.", "max_output_tokens": 9, "temperature": 0,
                    "top_p": 0.5, "top_k": 3, "thinking_config": {"thinking_level": "low"},
                    "media_resolution": "MEDIA_RESOLUTION_LOW",
                },
            )  # fmt: skip

    def understood(sent):
        contents = [types.Content.model_validate(c) for c in sent.body["contents"]]
        config = types.GenerationConfig.model_validate(sent.body["generationConfig"])
        return (
            sent.path,
            sent.body.keys(),
            contents,
            config,
            sent.body["systemInstruction"]["parts"],
        )

    ours, theirs = map(understood, server.requests)
    assert ours == theirs


@pytest.mark.parametrize(
    ("provider", "answer", "expected"),
    [
        (
            "anthropic",
            message(("thinking", "Hm"), ("text", "B"), input_tokens=1, output_tokens=8,
                    cache_creation_input_tokens=2, cache_read_input_tokens=4),
            Reply("B", "stop", "Hm", Usage(7, 8, 4, cache_write_tokens=2)),
        ),
        ("anthropic", message(reason="refusal"), Reply("", "refused")),
        ("anthropic", message(("text", "So"), reason="max_tokens"), Reply("So", "length")),
        (
            "google",
            candidate({"text": "Hm", "thought": True}, {"text": "B"}, promptTokenCount=7,
                      candidatesTokenCount=1, thoughtsTokenCount=2, cachedContentTokenCount=4),
            Reply("B", "stop", "Hm", Usage(7, 3, 4)),
        ),
        ("google", candidate(reason="MAX_TOKENS"), Reply("", "length")),
        ("google", {"usageMetadata": {"thoughtsTokenCount": 5}},
         Reply("", "length", "", Usage(0, 5))),
        ("google", candidate(reason="PROHIBITED_CONTENT"), Reply("", "refused")),
        ("google", {"promptFeedback": {"blockReason": "OTHER"}}, Reply("", "refused")),
    ],
)  # fmt: skip
def test_replies_are_read(connect, provider, answer, expected):
    with Server(lambda request: answer) as server:
        assert connect(server, spec=f"{provider}/unpriced").reply(question()) == expected


@pytest.mark.parametrize(
    ("provider", "good"),
    [("anthropic", message(("text", "B"))), ("google", candidate({"text": "B"}))],
)
def test_each_fault_costs_one_more_attempt(connect, provider, good):
    faults = [
        error(529),
        error(429),
        DROP,
        good,
        MALFORMED,
        Response(502, b"<html>"),
        SILENCE,
        good,
    ]
    with Server(lambda request: [*faults, error(404)][request.number]) as server:
        model = connect(server, spec=f"{provider}/a", timeout=1)
        assert [model.reply(question()).text for _ in range(2)] == ["B", "B"]
        with pytest.raises(StopError, match="unknown"):
            model.reply(question())
    assert server.count == len(faults) + 1
    with pytest.raises(StopError, match=f"No reply from {server.url}"):
        connect(server, spec=f"{provider}/a").reply(question())


def test_a_claude_that_refuses_a_temperature_is_asked_without(connect):
    def script(request):
        if "temperature" in request.body:
            return error(400, "`temperature` is deprecated for this model.")
        return message(("text", "B"), input_tokens=1000, output_tokens=100)

    with Server(script) as server:
        reply = connect(server, spec="anthropic/claude-opus-4-1").reply(question(temperature=0))
    assert replace(reply.usage, dollars=None) == Usage(1000, 100)
    assert reply.usage.dollars == pytest.approx(1000 * 15e-6 + 100 * 75e-6)
