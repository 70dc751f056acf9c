"""Caches, the flex tier and image detail: what is sent, what is charged and what `check` says."""

import pytest

import crosslens
from crosslens.core import InputError, Message, Request
from crosslens.models import find_provider
from tests.models.asking import image, question
from tests.models.test_paid_providers import candidate, message
from tests.support.jobs import cli, write_questions
from tests.support.server import Server, completion, error

PARTS = ("Video 1:", image(), image("blue"), "\n", "Which?")


def marked(blocks, field):
    return [at for at, block in enumerate(blocks) if field in block]


@pytest.mark.heavy
def test_anthropic_marks_the_end_of_what_is_shared_and_else_writes_nothing(connect):
    from anthropic.types import ImageBlockParam

    turns = [Message("user", PARTS), Message("assistant", ("A",)), Message("user", ("Sure?",))]
    with Server(lambda request: message(("text", "B"))) as server:
        model = connect(server, spec="anthropic/claude-x")
        for request in (
            Request(PARTS, shared=4),
            Request(PARTS),
            Request(messages=turns, shared=7),
        ):
            model.reply(request)
    marks = [
        [marked(turn["content"], "cache_control") for turn in request.body["messages"]]
        for request in server.requests
    ]
    assert marks == [[[2]], [[]], [[], [0], []]]
    block = server.requests[0].body["messages"][0]["content"][2]
    assert block.keys() <= ImageBlockParam.__annotations__.keys()


@pytest.mark.heavy
@pytest.mark.parametrize(("name", "marks"), [("gpt-4.1", False), ("gpt-5.6-sol", True)])
def test_openai_gets_one_key_for_siblings_and_writes_only_what_they_read(connect, name, marks):
    from openai.types.chat import ChatCompletionContentPartImageParam as Block
    from openai.types.chat.completion_create_params import CompletionCreateParamsBase as Params

    with Server() as server:
        model = connect(server, spec=f"openai/{name}", tier="flex")
        for parts, shared in [(PARTS, 3), ((*PARTS[:3], "Who?"), 3), (PARTS[1:], 2), (PARTS, 0)]:
            model.reply(Request(parts, shared=shared))
    one, sibling, other, lone = (request.body for request in server.requests)
    assert one["prompt_cache_key"] == sibling["prompt_cache_key"] != other["prompt_cache_key"]
    assert "prompt_cache_key" not in lone and "prompt_cache_breakpoint" not in str(lone)
    assert lone.get("prompt_cache_options") == ({"mode": "explicit"} if marks else None)
    blocks = one["messages"][0]["content"]
    assert marked(blocks, "prompt_cache_breakpoint") == [2] * marks
    assert one.keys() <= Params.__annotations__.keys()
    assert blocks[2].keys() <= Block.__annotations__.keys()


def test_a_gateway_that_knows_no_cache_fields_goes_without(connect):
    def script(request):
        return error(400, "Unknown: prompt_cache_key") if b"prompt_cache" in request.raw else "A"

    with Server(script) as server:
        assert connect(server, spec="openai/gpt-6-sol").reply(Request(PARTS, shared=3)).text == "A"


@pytest.mark.parametrize(("served", "dollars"), [("flex", 0.5), (None, 0.5), ("default", 1)])
def test_flex_waits_for_room_and_costs_half_if_it_was_granted(connect, served, dollars):
    answer = completion("A", usage={"prompt_tokens": 1000}) | {"service_tier": served}
    busy = error(429, "Resource unavailable", headers={"retry-after-ms": "1"})
    with Server(lambda request: answer if request.number == 35 else busy) as server:
        model = connect(server, tier="flex", price={"openai/test": "1000,0"})
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr("crosslens.models._transport.client._LONGEST_PAUSE_SECONDS", 0.001)
            assert model.reply(question()).usage.dollars == pytest.approx(dollars)
    assert server.requests[0].body["service_tier"] == "flex"


@pytest.mark.heavy
def test_googles_flex_is_asked_for_as_its_sdk_does(connect):
    from google import genai

    answer = candidate({"text": "B"}, promptTokenCount=1000)
    with Server(lambda request: error(503) if request.number < 8 else answer) as server:
        root, spec = server.url.removesuffix("/v1"), "google/gemini-2.5-flash"
        flex = connect(root, spec=spec, tier="flex").reply(question()).usage.dollars
        options = {"base_url": root, "timeout": 900_000}
        with genai.Client(vertexai=False, api_key="x", http_options=options) as client:
            client.models.generate_content(model="a", contents="?", config={"service_tier": "flex"})
        assert connect(root, spec=spec).reply(question()).usage.dollars == pytest.approx(2 * flex)
    ours, theirs = server.requests[8:10]
    assert ours.body["serviceTier"] == theirs.body["serviceTier"]
    assert ours.headers["x-server-timeout"] == theirs.headers["x-server-timeout"]


@pytest.mark.parametrize(("spec", "tier"), [("anthropic/claude-x", "flex"), ("openai/a", "cheap")])
def test_a_tier_that_does_not_exist_is_refused(connect, spec, tier):
    with pytest.raises(InputError, match="flex"):
        connect(spec=spec, tier=tier)


@pytest.mark.parametrize(
    ("spec", "size", "detail", "tokens"),
    [
        ("openai/gpt-4o", (1024, 1024), "high", 765), ("openai/gpt-4o", (4096, 8192), "low", 85),
        ("openai/gpt-6-astra", (1024, 1024), "high", 1229),
        ("openai/gpt-6-astra", (1280, 720), None, 1104),
        ("openai/gpt-6-astra", (1024, 1024), "low", 307),
        ("google/gemini-3-pro", (640, 360), "medium", 560),
    ],
)  # fmt: skip
def test_detail_is_priced_by_the_published_rules(spec, size, detail, tokens):
    assert round(find_provider(spec).count_image_tokens(*size, detail)) == tokens


def test_check_foresees_what_the_caches_of_a_run_save(tmp_path):
    """The scripted server keeps a cache as Anthropic documents it, and counts as `check` does."""
    data, spec, written = write_questions(tmp_path, 40), "anthropic/claude-sonnet-4-5", set()

    def script(request):
        blocks = request.body["messages"][0]["content"]
        costs = [len(b["text"]) / 4 if "text" in b else 128 * 96 / 750 for b in blocks]
        (end,) = marked(blocks, "cache_control")
        field = "read" if (key := str(blocks[: end + 1])) in written else "creation"
        written.add(key)
        cached = {f"cache_{field}_input_tokens": round(sum(costs[: end + 1]))}
        return message(
            ("text", "A"), input_tokens=round(sum(costs[end + 1 :])), output_tokens=16, **cached
        )

    with Server(script) as server, pytest.MonkeyPatch.context() as patch:
        patch.setattr(
            type(find_provider(spec)), "cache_rule", crosslens.models.CacheRule(100, True)
        )
        options = {"data": data, "model": spec, "base_url": server.url, "frames": 40}
        found = crosslens.check("custom", **options)
        paid = crosslens.run("custom", out=tmp_path / "run", **options).usage.dollars
    caching, sample = found.savings
    assert found.expenses[spec].dollars - caching.dollars == pytest.approx(paid, rel=0.1)
    assert caching.dollars > paid and "--limit 10," in sample.how
    assert sample.dollars == pytest.approx(0.75 * found.expenses[spec].dollars)


def test_check_probes_a_server_that_only_counts(tmp_path):
    def script(request):
        tokens = 300 * min(len(request.images), 12) + len(request.text) // 4
        return completion("A", usage={"prompt_tokens": tokens})

    with Server(script) as server:
        server.hides_probes = False
        command = ["check", "custom", "--data", write_questions(tmp_path), "--model", "openai/m"]
        done = cli(*command, "--base-url", server.url, "--frames", 16, "--probe")
    assert done.returncode == 2 and "300 tokens at 128x96" in done.stdout
    assert "--frames 12 would fit" in done.stdout or "--frames 13 would fit" in done.stdout
