import time
from email.utils import formatdate

import orjson
import pytest

from crosslens.core import QuestionError, StopError, TransientError
from crosslens.models.failures import (
    Filtered,
    KeyRefused,
    TooLarge,
    Unavailable,
    http_failure,
    malformed,
)


def nested(message, **fields):
    return {"error": {"message": message, **fields}}


@pytest.mark.parametrize(
    ("status", "body", "kind", "words"),
    [
        (401, nested("Who?"), StopError, "key was refused (HTTP 401: Who?)"),
        (400, [nested("API key not valid.")], StopError, "key was refused"),
        (429, nested("Pay.", code="insufficient_quota"), StopError, "out of credit"),
        (400, nested("Your credit balance is too low"), StopError, "out of credit"),
        (404, {"detail": "Not Found"}, StopError, "/v1"),
        (400, nested("This model's maximum context length is 4096"), TooLarge, "--max-side"),
        (400, nested("longer than the maximum model length of 8192"), TooLarge, "context"),
        (400, nested("prompt is too long: 9 tokens > 8 maximum"), TooLarge, "context"),
        (400, nested("Over.", type="exceed_context_size_error"), TooLarge, "context"),
        (
            400,
            nested("count (9) exceeds the maximum number of tokens allowed"),
            TooLarge,
            "context",
        ),
        (400, {"object": "error", "message": "At most 1 image(s) may be"}, TooLarge, "more images"),
        (400, nested("Too many images in request: 51, maximum allowed: 50."), TooLarge, "--frames"),
        (400, nested("Exceeded maximum number of images (50)"), TooLarge, "--frames"),
        (
            400,
            nested("max_tokens=9 cannot be greater than max_model_len=8"),
            TooLarge,
            "Lower --max-tokens",
        ),
        (413, "<html>Too big</html>", TooLarge, "--frames"),
        (429, nested("Request too large for gpt-4o on tokens per min"), TooLarge, "--frames"),
        (400, {"error": "odd\x1b[2J"}, QuestionError, "HTTP 400: odd [2J"),
        (403, nested("Your input was flagged"), Filtered, "flagged"),
        (403, nested("Your account was flagged"), StopError, "key was refused"),
        (400, nested("Inappropriate content.", code="data_inspection_failed"), Filtered, "400"),
        (400, nested("Invalid prompt: your prompt was flagged as potentially"), Filtered, "400"),
        (429, nested("Your prepayment credits are depleted."), StopError, "out of credit"),
        (429, nested("Your project has exceeded its monthly spending cap."), StopError, "credit"),
        (501, nested("Unsupported"), QuestionError, "refused"),
        (429, nested("Quota exceeded, check your plan and billing details"), TransientError, "429"),
        (429, nested("Too many tokens per minute"), TransientError, "limiting"),
        (408, "", TransientError, "408"),
        (500, nested("x " * 9000), TransientError, "[...]"),
        (503, None, Unavailable, "503"),
    ],
)
def test_errors_are_sorted(status, body, kind, words):
    failure = http_failure(status, {}, orjson.dumps(body))
    assert type(failure) is kind or (kind, type(failure)) == (StopError, KeyRefused)
    assert words in str(failure) and len(str(failure)) < 800


@pytest.mark.parametrize(
    ("headers", "body", "seconds"),
    [
        ({"retry-after-ms": "1500", "retry-after": "9"}, b"", 1.5),
        ({"retry-after": "9"}, b"", 9),
        ({"retry-after": "-3"}, b"", 0),
        ({"retry-after": "soon"}, b"", None),
        ({}, b'{"error": {"details": [{"retryDelay": "31s"}]}}', 31),
    ],
)
def test_the_wait_that_a_server_asks_for(headers, body, seconds):
    assert http_failure(429, headers, body).wait_seconds == seconds


def test_a_wait_until_a_date():
    date = formatdate(time.time() + 1000, usegmt=True)
    assert 900 < http_failure(429, {"retry-after": date}, b"").wait_seconds <= 1000


def test_the_servers_advice_on_retrying_wins():
    assert type(http_failure(500, {"x-should-retry": "false"}, b"")) is QuestionError
    assert type(http_failure(400, {"x-should-retry": "true"}, b"")) is TransientError


def test_an_error_inside_a_success():
    assert type(malformed(orjson.dumps(nested("Pay.", code=402)))) is StopError
    assert type(malformed(b"\xff<html>")) is TransientError
