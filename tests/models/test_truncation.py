import math
import random

import pytest

from crosslens.core import QuestionError, Usage
from crosslens.models._transport.truncation import TruncationCheck
from tests.models.asking import question
from tests.support.server import Server, completion

# Tokens for one of `n` images, as models count them.
HONEST = {
    "Qwen3-VL": lambda w, h, n: max(4, round(w / 32) * round(h / 32)) + 2,
    "Claude": lambda w, h, n: math.ceil(min(w * h / 750, 1600)),
    "SmolVLM without splitting": lambda w, h, n: 64,
    "GPT-4o at low detail": lambda w, h, n: 85,
    "LLaVA-OneVision": lambda w, h, n: 7290 if n == 1 else 729,
}


@pytest.mark.parametrize("model", HONEST)
@pytest.mark.parametrize("hidden_prompt", [0, 3000])
def test_an_honest_server_never_fails(model, hidden_prompt):
    rng = random.Random(0)
    refused = []
    for _ in range(6):
        check = TruncationCheck()
        sizes = rng.sample([(16, 16), (64, 48), (224, 126), (360, 202), (1280, 720)], 2)
        for _ in range(20):
            size, count = rng.choice(sizes), rng.choice([1, 2, 3, 8, 32])
            words = rng.choice([1, 30, 2000])
            tokens = hidden_prompt + words + count * HONEST[model](*size, count)
            try:
                check.check(question("camera " * words, count, size=size), Usage(tokens))
            except QuestionError:
                refused.append((size, count, words))
    assert not refused


def test_frames_dropped_to_fit_a_small_context_fail_the_question(connect, monkeypatch):
    with Server(lambda request: completion("A", usage={"prompt_tokens": 4000})) as server:
        with pytest.raises(QuestionError, match="4,000 prompt tokens for 128 images"):
            connect(server).reply(question(images=128))
        monkeypatch.setenv("CROSSLENS_CHECK_PROMPT_TOKENS", "0")
        assert connect(server).reply(question(images=128)).text == "A"


def test_earlier_replies_show_a_loss_above_the_floor():
    check = TruncationCheck()
    for count in (4, 8, 15):
        check.check(question(images=count), Usage(20 + 256 * count))
    with pytest.raises(QuestionError, match="dropped frames"):
        check.check(question(images=64), Usage(4096))


@pytest.mark.parametrize("usage", [None, {"prompt_tokens": 0}, {}])
def test_no_count_is_no_evidence(connect, usage):
    with Server(lambda request: completion("A", usage=usage)) as server:
        assert connect(server).reply(question(images=128)).text == "A"
