"""A server that loses frames is caught, and an honest one is never accused."""

import io
import random

import pytest
from PIL import Image as Pillow

from crosslens.core import Request, StopError
from crosslens.core.options import RunOptions
from crosslens.models.gateway import Gateway
from crosslens.models.registry import find_provider
from tests.models.asking import OpenModel, ask_all, image, question
from tests.support import server as scripted
from tests.support.server import completion, error

OLLAMA = [{"id": "test", "owned_by": "library"}]


class Server(scripted.Server):
    def start(self):
        self.hides_probes = False
        return super().start()

    __enter__ = start


def counting(count):
    """A script that reports `count(sizes, request)` tokens for images, and some for the text."""

    def script(request):
        sizes = [Pillow.open(io.BytesIO(data)).size for data in request.images]
        tokens = count(sizes, request) + len(request.text) // 4 + 5
        return completion("A", usage={"prompt_tokens": tokens, "completion_tokens": 1})

    return script


def net_of_cache():
    seen = set()

    def count(sizes, request):
        new = [data for data in request.images if data not in seen]
        seen.update(new)
        return 64 * len(new)

    return count


HONEST = {
    "Qwen3-VL": lambda: lambda sizes, _: sum(max(64, w * h // 1024) + 2 for w, h in sizes),
    "thrifty": lambda: lambda sizes, _: 16 * len(sizes),
    "hidden prompt": lambda: lambda sizes, _: 3000 + 64 * len(sizes),
    "tiles a lone image": lambda: lambda sizes, _: 7290 if len(sizes) == 1 else 729 * len(sizes),
    "fewer tiles for many": lambda: lambda s, _: len(s) * (1792 if len(s) < 8 else 250),
    "net of its cache": net_of_cache,
    "counts only text": lambda: lambda sizes, _: 0,
    "guesses from bytes": lambda: lambda sizes, request: len(request.raw) // 4,
    "random": lambda: lambda sizes, request: random.Random(request.number).randrange(5000),
}


@pytest.mark.parametrize("kind", HONEST)
def test_an_honest_server_is_not_accused_though_it_is_probed(connect, kind):
    rng = random.Random(0)
    requests = [
        question("camera " * rng.choice([1, 30, 500]), rng.choice([1, 2, 3, 8, 32]), size=size)
        for size in rng.choices([(64, 48), (360, 202)], k=16)
    ]
    with Server(counting(HONEST[kind]())) as server:
        assert ask_all(connect(server), requests, threads=1) == ["A"] * 16
    assert 16 < server.count <= 2 * 16 + 1


@pytest.mark.parametrize(
    "usage", [None, {}, {"prompt_tokens": 0}, {"prompt_tokens": 100_000}, "by the image"]
)
def test_a_plain_endpoint_gets_a_few_probes_and_each_question_once(connect, usage):
    with Server(
        lambda r: "A" if usage == "by the image" else completion("A", usage=usage)
    ) as server:
        requests = [question("Which? " * n, images=n) for n in (8, 4, 20, 128)]
        assert ask_all(connect(server), requests, threads=1) == ["A"] * 4
    assert sum("Which?" in request.text for request in server.requests) == 4
    assert server.count <= 8


@pytest.mark.parametrize("answer", [error(401), error(404), error(400), error(500), "constant"])
def test_a_script_that_knows_only_its_questions_is_not_stopped(connect, answer):
    def script(request):
        is_known = request.text == "Which?" or answer == "constant"
        return completion("A", usage={"prompt_tokens": 10}) if is_known else answer

    with Server(script) as server:
        assert ask_all(connect(server), [question(images=16)] * 12, threads=1) == ["A"] * 12
    assert server.count <= 12 + 9


@pytest.mark.parametrize(
    ("listed", "count", "frames", "kept"),
    [
        (None, lambda sizes, _: 64 * (len(sizes) - len(sizes) // 10), [10], 9),
        (None, lambda sizes, _: 16 * (len(sizes) - len(sizes) // 10), [128], 116),
        (OLLAMA, lambda sizes, _: 100 * (len(sizes) - len(sizes) // 10), [20], 18),
        (OLLAMA, lambda sizes, _: 64 * min(len(sizes), 5), [4, 8], 5),
        (None, lambda sizes, _: 64 * min(len(sizes), 5), [8], 5),
        (None, lambda sizes, _: 100 * min(len(sizes), 40), [45], 40),
        (None, lambda sizes, _: 256 * min(len(sizes), 9), [8, 32], 9),
        ([{"id": "test", "max_model_len": 3000}], lambda s, _: min(100 * len(s), 2975), [34], 30),
    ],
)
def test_a_loss_stops_the_run_with_the_remedy(connect, listed, count, frames, kept):
    with Server(counting(count)) as server:
        server.models = listed
        with pytest.raises(StopError, match=rf"about {kept} of the {frames[-1]} .*OLLAMA_CONTEXT"):
            ask_all(connect(server), [question(images=n) for n in frames], threads=1)


def test_losing_only_the_question_in_front_is_caught(connect):
    def script(request):
        text = len(request.text) // 4 if len(request.images) < 5 else 1
        tokens = 64 * min(len(request.images), 5) + text
        return completion("A", usage={"prompt_tokens": tokens})

    with Server(script) as server, pytest.raises(StopError, match="dropped"):
        server.models = OLLAMA
        connect(server).reply(Request(["Which camera? " * 90, *[image()] * 5, "Answer:"]))


def test_only_the_replica_that_drops_is_needed_to_stop(connect):
    with (
        Server(counting(lambda sizes, _: 64 * len(sizes))) as sound,
        Server(counting(lambda sizes, _: 64 * min(len(sizes), 5))) as small,
        pytest.raises(StopError, match="dropped"),
    ):
        sound.models = small.models = OLLAMA
        ask_all(connect(sound, small), [question(images=8)] * 4, threads=1)


def test_probes_are_charged_and_recorded_and_costs_are_not_probed_again():
    options, calls = RunOptions(price={"openai/test": "1000,0"}), []
    with Server() as server:
        server.models = OLLAMA
        for _ in range(2):
            gateway = Gateway(options)
            gateway.recall(call for call in calls if call.role == "probe")
            with gateway.reporting(calls.append):
                model = OpenModel("openai/test", server.url, gateway)
                ask_all(model, [question(images=8)] * 3)
                model.close()
    ended = [call for call in calls if call.seconds is not None]
    assert [call.role for call in ended].count("probe") == 4 == server.count - 6
    billed = sum(request.prompt_tokens for request in server.requests) / 1000
    assert sum(call.usage.dollars for call in ended) == pytest.approx(billed)


def test_a_survey_finds_what_tiles_cost_and_how_many_fit():
    with Server(
        counting(lambda sizes, _: sum(256 if w < 300 else 768 for w, _ in sizes))
    ) as server:
        server.models = [{"id": "test", "owned_by": "lmdeploy", "max_model_len": 8192}]
        options = RunOptions(base_url=(server.url,))
        provider = find_provider("openai/test", options)
        (found,) = Gateway(options).survey(provider, question(images=16), [(360, 202)]).values()
    assert (found.frame_tokens, found.fitting_frames) == ([((360, 202), 768)], 10)
    assert "--session-len" in found.problem
    assert provider.estimate_tokens(0, [(360, 202)] * 16, None) == pytest.approx(16 * 768, abs=20)
